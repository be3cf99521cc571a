package status

import (
	"cmp"
	"time"

	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/observe/savings"
	"github.com/maintainer/maintainer/policies"
)

// Unseen is the status of a table that has not been looked at yet.
const Unseen reports.Status = "unseen"

// A Table is the latest on one table. Its JSON fields are public.
type Table struct {
	Table string `json:"table"`
	Name  string `json:"name,omitempty"`
	reports.Origin
	Entry    string        `json:"entry,omitempty"`
	Mode     policies.Mode `json:"mode"`
	Schedule string        `json:"schedule"`
	Timezone string        `json:"timezone"`

	// State sums the table up, and Status is how its last pass or preview ended.
	State   State           `json:"state"`
	Status  reports.Status  `json:"status"`
	Running bool            `json:"running"`
	Version *int64          `json:"version,omitempty"`
	Health  *reports.Health `json:"health,omitempty"`
	Pause   *reports.Pause  `json:"pause,omitempty"`

	Seen            time.Time `json:"seen,omitzero"`
	NextRun         time.Time `json:"next_run,omitzero"`
	LastRun         time.Time `json:"last_run,omitzero"`
	LastSuccess     time.Time `json:"last_success,omitzero"`
	RetryAt         time.Time `json:"retry_at,omitzero"`
	ErasureDeadline time.Time `json:"erasure_deadline,omitzero"`

	// Failures counts the passes in a row that failed.
	Failures    int       `json:"failures"`
	LastError   string    `json:"last_error,omitempty"`
	LastErrorAt time.Time `json:"last_error_at,omitzero"`

	// These are as in reports.Condition.
	Causes        []reports.Cause        `json:"causes,omitempty"`
	FilesSetAside int                    `json:"files_set_aside,omitempty"`
	SetAside      []reports.SetAsideFile `json:"set_aside,omitempty"`
	NeverFits     map[jobs.Name]string   `json:"never_fits,omitempty"`

	// Warnings are those of the last pass or preview that got to the jobs.
	Warnings []string `json:"warnings,omitempty"`

	// Plan has the jobs that were left, or not due, when the table was last seen.
	Plan         []*reports.Job `json:"plan"`
	BacklogFiles int64          `json:"backlog_files"`
	BacklogBytes int64          `json:"backlog_bytes"`

	// Runs has the last passes in which something happened, newest first.
	Runs []Run `json:"runs,omitempty"`

	// Trend is nil until the table's history has been read.
	Trend *savings.Trend `json:"history,omitempty"`

	Traffic    reports.Traffic         `json:"-"`
	Totals     map[jobs.Name]Totals    `json:"-"`
	JobSuccess map[jobs.Name]time.Time `json:"-"`

	// Causes are derived from these. outage is nil unless the store has failed to answer the last poll.
	reported []reports.Cause
	outage   *reports.Cause
}

// A Run is one pass over a table. Its JSON fields are public.
type Run struct {
	At      time.Time      `json:"at"`
	Status  reports.Status `json:"status"`
	Summary string         `json:"summary"`
	savings.Totals

	// isRecorded means that the table's history has the run too.
	isRecorded bool
}

// Totals add up the runs of one job.
type Totals struct {
	Failures, Conflicts        int64
	FilesRemoved, BytesRemoved int64
	FilesAdded, BytesAdded     int64
	Seconds                    float64
}

// Label is what to call the table.
func (t *Table) Label() string { return cmp.Or(t.Qualify(t.Name), t.Table) }

func (t *Table) smallFiles() int64 {
	if t.Health == nil {
		return 0
	}
	return t.Health.SmallFiles
}
