package reports

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/maintainer/maintainer/internal/catalog"
	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/store/address"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/policies"
)

// A Table is what was done to one table.
type Table struct {
	Table string `json:"table"`
	Name  string `json:"name,omitempty"`
	Origin
	Status Status `json:"status"`

	// Version is the last one that was seen.
	Version *int64 `json:"version,omitempty"`

	Reason string `json:"reason,omitempty"`
	Error  string `json:"error,omitempty"`
	Jobs   []*Job `json:"jobs"`
	Traffic

	// Only a pass fills in the rest. Rank counts from 1 among the tables with work.
	Rank            int       `json:"rank,omitempty"`
	Health          *Health   `json:"health,omitempty"`
	Pause           *Pause    `json:"pause,omitempty"`
	ErasureDeadline time.Time `json:"erasure_deadline,omitzero"`
	Condition

	// KnowsCondition and KnowsPause are false where the pass did not read them, so that empty says nothing.
	KnowsCondition bool `json:"-"`
	KnowsPause     bool `json:"-"`

	// LeftAlone means that no job was tried, because the table is off, paused or backing off.
	LeftAlone bool `json:"-"`

	// IsRecorded means that the pass was added to the table's history.
	IsRecorded bool `json:"-"`

	// Found means that a glob found the table, and nobody named it.
	Found     bool                    `json:"-"`
	NotATable bool                    `json:"-"`
	LastRun   map[jobs.Name]time.Time `json:"-"`
	Need      Need                    `json:"-"`
}

// An Origin is empty unless a catalog named the table, or its folder turned out to hold an Iceberg table.
type Origin struct {
	Catalog string         `json:"catalog,omitempty"`
	Format  catalog.Format `json:"format,omitempty"`

	// IsAmbiguous means that another catalog has a table of the same name.
	IsAmbiguous bool `json:"-"`
}

// Qualify adds the catalog to a table's name where that alone would not tell the table.
func (o Origin) Qualify(name string) string {
	if o.IsAmbiguous {
		return o.Catalog + ":" + name
	}
	return name
}

// IsIceberg reports whether the table's versions are the ids of Iceberg snapshots.
func (o Origin) IsIceberg() bool { return o.Format == catalog.Iceberg }

// RecordName names what says which of the table's files are live.
func (o Origin) RecordName() string {
	if o.IsIceberg() {
		return "the metadata"
	}
	return "the log"
}

// VersionName spells one of the table's versions in its format's words.
func (o Origin) VersionName(version int64) string {
	switch {
	case !o.IsIceberg():
		return "version " + strconv.FormatInt(version, 10)
	case version == -1:
		return "no snapshot"
	default:
		return "snapshot " + strconv.FormatInt(version, 10)
	}
}

func originOf(registered policies.Table) Origin {
	binding := registered.Binding
	if binding == nil {
		return Origin{}
	}
	hasOwnName := registered.Name != binding.Table.Name.String()
	return Origin{Catalog: binding.Config.Name, Format: binding.Table.Format, IsAmbiguous: binding.IsAmbiguous && !hasOwnName}
}

// A Need is the work that a survey found, by which the tables of a lake are ranked.
type Need struct {
	Due      bool
	Priority int

	// Urgent marks an erasure, or work that has waited for max_defer.
	Urgent bool

	// Waited is the time since the work was deferred, or last made progress.
	Waited time.Duration

	// Gain is about how many files fewer a query would have to open afterwards.
	Gain float64

	// SavedBytes is what the table's readers would save in a month, or 0 where no queries tell.
	SavedBytes int64

	// Bytes is what the rewrites would read.
	Bytes int64

	// ListBytes is the memory that the table's list of files takes.
	ListBytes int64
}

// A Pause holds every pass off a table. It is also stored, in the table's pause file.
type Pause struct {
	Until  time.Time `json:"until"`
	Reason string    `json:"reason,omitempty"`
	By     string    `json:"by"`
}

func (p *Pause) String() string {
	text := fmt.Sprintf("paused by %s until %s", p.By, p.Until.Format(time.RFC3339))
	if p.Reason != "" {
		text += " (" + p.Reason + ")"
	}
	return text
}

// Traffic is what went to and from an object store, retries included.
type Traffic struct {
	Requests     int64 `json:"requests,omitempty"`
	BytesRead    int64 `json:"bytes_read,omitempty"`
	BytesWritten int64 `json:"bytes_written,omitempty"`
}

// Add counts more traffic.
func (t *Traffic) Add(more Traffic) {
	t.Requests += more.Requests
	t.BytesRead += more.BytesRead
	t.BytesWritten += more.BytesWritten
}

// New starts the report of a table. A password or a token makes a location
// invalid, and is left out so that the report of that does not spread it.
func New(registered policies.Table) *Table {
	return &Table{
		Table:  address.Redact(registered.Location),
		Name:   registered.Name,
		Origin: originOf(registered),
		Found:  registered.Found,
		Status: Skipped,
		Jobs:   []*Job{},
	}
}

// Label is what to call the table.
func (t *Table) Label() string {
	if t.Name != "" {
		return t.Qualify(t.Name)
	}
	return t.Table
}

// Touched reports whether any job changed the table.
func (t *Table) Touched() bool {
	return slices.ContainsFunc(t.Jobs, func(job *Job) bool {
		return job.Status == Done || len(job.Versions) > 0
	})
}

// Defer turns the work that a survey planned into work that waits.
func (t *Table) Defer(reason string) {
	t.Need.Due = false
	t.Reason = reason
	for _, job := range t.Jobs {
		if job.isPlan() {
			job.deferPlan(reason)
			t.Status = Worst(t.Status, Deferred)
		}
	}
}

// Fail records why the work on the table ended early.
func (t *Table) Fail(err error) {
	status := StatusOf(err)
	t.Status = Worst(t.Status, status)
	t.NotATable = errors.Is(err, table.ErrNotATable)
	t.Need.Due = false
	if status == Deferred {
		t.Reason = err.Error()
	} else if t.Error == "" {
		t.Error = ErrorText(err)
	}
}

// Warnings are those of all the table's jobs.
func (t *Table) Warnings() []string {
	var warnings []string
	for _, job := range t.Jobs {
		warnings = append(warnings, job.Warnings...)
	}
	return warnings
}

// Warn adds to one of the table's jobs the warnings that none of them has given yet.
func (t *Table) Warn(job *Job, warnings ...string) {
	for _, warning := range warnings {
		given := slices.ContainsFunc(t.Jobs, func(other *Job) bool { return slices.Contains(other.Warnings, warning) })
		if warning != "" && !given {
			job.Warnings = append(job.Warnings, warning)
		}
	}
}
