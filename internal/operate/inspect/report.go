package inspect

import (
	"time"

	"github.com/maintainer/maintainer/internal/catalog"
	"github.com/maintainer/maintainer/internal/deltalog/writers"
	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/queries/findings"
	"github.com/maintainer/maintainer/policies"
)

// A Report is what is known of one table. Its JSON fields, and those of its parts, are public.
type Report struct {
	Table string `json:"table"`
	Name  string `json:"name,omitempty"`
	reports.Origin
	Status  reports.Status `json:"status"`
	Version *int64         `json:"version,omitempty"`

	// Rank counts from 1 for the worst table under a root.
	Rank int `json:"rank,omitempty"`

	// Reason is the table's state in one line.
	Reason string `json:"reason,omitempty"`
	Error  string `json:"error,omitempty"`

	// Findings is nil where the table could not be read.
	*Findings

	// Outcome is how the reading ended, which decides the exit code.
	Outcome *reports.Table `json:"-"`

	// binding is nil unless a catalog named the table.
	binding *catalog.Binding

	trouble trouble
}

// Findings describe one version of a table.
type Findings struct {
	LatestVersion int64 `json:"latest_version"`

	Health     *reports.Health `json:"health"`
	SmallBelow int64           `json:"small_below"`

	// Rows counts the live rows. It is null where the metadata does not count them all.
	Rows *int64 `json:"rows"`

	Partitions *Partitions `json:"partitions,omitempty"`
	Clustering Clustering  `json:"clustering"`
	Log        Log         `json:"log"`

	// Savings is nil where no sample was taken. askedCompression is the codec that the table or its policy names, if any.
	Savings          *Savings `json:"savings,omitempty"`
	askedCompression string

	// Queries is nil unless some were given, or the table's own commits have filters.
	Queries *findings.Findings `json:"queries,omitempty"`

	// Iceberg is nil for a Delta table.
	Iceberg *Iceberg `json:"iceberg,omitempty"`

	Protocol Protocol `json:"protocol"`
	Refusal  *Refusal `json:"refusal,omitempty"`

	Writers writers.Writers `json:"writers"`

	// CommitModes is set only on S3.
	CommitModes []CommitMode `json:"commit_modes,omitempty"`

	// SparkOnDisk means that Spark writes the table on a plain disk, where it can overwrite another writer's commit.
	SparkOnDisk bool `json:"-"`

	// These are of the present, and left out at an earlier version.
	Vacuum    *Vacuum        `json:"vacuum,omitempty"`
	Erasure   *Erasure       `json:"erasure,omitempty"`
	Pause     *reports.Pause `json:"pause,omitempty"`
	LastError string         `json:"last_error,omitempty"`
	reports.Condition

	Advice   []Advice `json:"advice"`
	Warnings []string `json:"warnings,omitempty"`

	// Record names what says which files are live, such as "the log".
	Record string `json:"-"`

	// Withheld says why there is no advice, whatever the table's state.
	Withheld string `json:"-"`

	habits habits

	// advisedKeys are those that the queries call for, or nil.
	advisedKeys *findings.Keys
}

// An Amount is some files.
type Amount struct {
	Files int64 `json:"files"`
	Bytes int64 `json:"bytes"`
}

func (a *Amount) add(bytes int64) {
	a.Files++
	a.Bytes += bytes
}

// Partitions are those that have live files.
type Partitions struct {
	Columns []string    `json:"columns"`
	Count   int         `json:"count"`
	Worst   []Partition `json:"worst"`
}

// A Partition has files to merge, or deleted rows.
type Partition struct {
	Partition string `json:"partition"`
	Amount
	SmallFiles  int64 `json:"small_files"`
	DeletedRows int64 `json:"deleted_rows"`
}

// Clustering is how well the files' order serves queries.
type Clustering struct {
	By               []string `json:"by"`
	ClusteredBytes   int64    `json:"clustered_bytes"`
	UnclusteredBytes int64    `json:"unclustered_bytes"`
	Columns          []Column `json:"columns"`
}

// A Column has the share of the table's bytes that a point query on it reads.
type Column struct {
	Column    string  `json:"column"`
	ReadShare float64 `json:"read_share"`
}

// Log is the files of _delta_log up to the version. For Iceberg it has the
// number of snapshots, and the bytes of the metadata and of the version's manifests.
type Log struct {
	Commits                int64  `json:"commits"`
	Bytes                  int64  `json:"bytes"`
	CheckpointVersion      *int64 `json:"checkpoint_version"`
	CommitsSinceCheckpoint int64  `json:"commits_since_checkpoint"`

	// Expired is what clean-log would delete.
	Expired Amount `json:"expired"`
}

// Protocol has the features that are listed, or that an older version implies. For Iceberg both versions are the format's.
type Protocol struct {
	ReaderVersion int      `json:"reader_version"`
	WriterVersion int      `json:"writer_version"`
	Features      []string `json:"features"`

	// InUse leaves out the features that engines list by default, unless the table has switched them on.
	InUse []string `json:"-"`
}

// A Refusal is why some jobs will not touch the table.
type Refusal struct {
	Jobs   []jobs.Name `json:"jobs"`
	Reason string      `json:"reason"`
}

// A CommitMode is allowed unless the history speaks against it.
type CommitMode struct {
	Mode     policies.CommitMode `json:"mode"`
	Allowed  bool                `json:"allowed"`
	Declared bool                `json:"declared"`
	Reason   string              `json:"reason"`
}

// Vacuum is the files that the table no longer reads.
type Vacuum struct {
	RetentionSeconds int64 `json:"retention_seconds"`

	// Exact means that the table was listed. Otherwise an earlier vacuum may have taken some of Expired.
	Exact   bool   `json:"exact"`
	Expired Amount `json:"expired"`

	// Retained files are within the retention, or are needed by a kept version.
	Retained Amount `json:"retained"`

	// Orphans are past the retention too, but the log does not name them.
	Orphans *Amount `json:"orphans,omitempty"`
}

// Freed is all that a vacuum would delete now.
func (v *Vacuum) Freed() Amount {
	switch {
	case v == nil:
		return Amount{}
	case v.Orphans == nil:
		return v.Expired
	default:
		return Amount{Files: v.Expired.Files + v.Orphans.Files, Bytes: v.Expired.Bytes + v.Orphans.Bytes}
	}
}

// An ErasureStatus says whether purge.erase_within is being kept.
type ErasureStatus string

// The statuses.
const (
	NoErasure  ErasureStatus = "none"
	NotStarted ErasureStatus = "not-started"

	// Met means that all that was deleted has been seen to be gone.
	Met ErasureStatus = "met"

	// Pending means that some is still there, and no deadline is in danger.
	Pending ErasureStatus = "pending"

	AtRisk ErasureStatus = "at-risk"
	Missed ErasureStatus = "missed"
)

// isInTime reports whether no deadline is in danger.
func (s ErasureStatus) isInTime() bool { return s == Met || s == Pending }

// Words spells a status for people.
func (s ErasureStatus) Words() string {
	switch s {
	case NotStarted:
		return "not started"
	case Pending:
		return "on track"
	case AtRisk:
		return "at risk"
	default:
		return string(s)
	}
}

// Erasure has the time at which the promise breaks, unless further jobs succeed.
type Erasure struct {
	Status        ErasureStatus `json:"status"`
	WithinSeconds int64         `json:"within_seconds,omitempty"`
	Deadline      time.Time     `json:"deadline,omitzero"`
	Reason        string        `json:"reason,omitempty"`

	// EraseLog means that Status and Deadline cover the log too.
	EraseLog  bool          `json:"erase_log,omitempty"`
	LogStatus ErasureStatus `json:"log_status"`

	// LogUntil is zero where the log is clean, or is never cleaned.
	LogUntil time.Time `json:"log_until,omitzero"`

	LogReason string `json:"log_reason,omitempty"`
}

// logIsLate reports whether the deadline covers the log, and is in danger there.
func (e *Erasure) logIsLate() bool { return e.EraseLog && !e.LogStatus.isInTime() }

// Advice has no command where the next step is a decision.
type Advice struct {
	Reason  string `json:"reason"`
	Command string `json:"command,omitempty"`
}
