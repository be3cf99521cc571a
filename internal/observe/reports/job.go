package reports

import (
	"cmp"
	"time"

	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/queries/findings"
)

// A Job is what one job did, or would do.
type Job struct {
	Job    jobs.Name `json:"job"`
	Status Status    `json:"status"`
	Reason string    `json:"reason,omitempty"`
	Error  string    `json:"error,omitempty"`

	// Files and Bytes are what the job replaced or deleted. For a checkpoint
	// they are the live files that it lists, and its own size.
	Files int64 `json:"files"`
	Bytes int64 `json:"bytes"`

	FilesAdded      int64   `json:"files_added,omitempty"`
	BytesAdded      int64   `json:"bytes_added,omitempty"`
	Rows            int64   `json:"rows,omitempty"`
	RowsPurged      int64   `json:"rows_purged,omitempty"`
	RowsLost        int64   `json:"rows_lost,omitempty"`
	RowsExpired     int64   `json:"rows_expired,omitempty"`
	RowsDiscarded   int64   `json:"rows_discarded,omitempty"`
	WritesDiscarded int64   `json:"writes_discarded,omitempty"`
	FilesDeferred   int64   `json:"files_deferred,omitempty"`
	BytesDeferred   int64   `json:"bytes_deferred,omitempty"`
	Conflicts       int64   `json:"conflicts,omitempty"`
	FilesDiscarded  int64   `json:"files_discarded,omitempty"`
	Versions        []int64 `json:"versions,omitempty"`
	Seconds         float64 `json:"seconds"`
	Traffic

	ExpiredBefore   time.Time `json:"expired_before,omitzero"`
	RestoredVersion *int64    `json:"restored_version,omitempty"`
	DeferredSince   time.Time `json:"deferred_since,omitzero"`

	ReadShares []ReadShare `json:"read_shares,omitempty"`
	Warnings   []string    `json:"warnings,omitempty"`

	// Queries is set for a sort that has compared layouts, and KeyChange where a pass gives the table other keys.
	Queries   *findings.Findings  `json:"queries,omitempty"`
	KeyChange *findings.KeyChange `json:"key_change,omitempty"`

	// UndoneVersions are the commits that an undo has taken back, but for the bins in NotUndone.
	UndoneVersions []int64   `json:"undone_versions,omitempty"`
	NotUndone      []BinLeft `json:"not_undone,omitempty"`

	Erasure *Erasure `json:"erasure,omitempty"`

	// Bins is set for a rewrite that was only planned.
	Bins []Bin `json:"bins,omitempty"`

	// Paths is set for a deletion that was only planned, and for a repair.
	Paths []string `json:"paths,omitempty"`

	// Overdue names the files that a vacuum spared although they are past the retention.
	Overdue []string `json:"-"`

	// DamagedCheckpoint means that the job had to pass over a checkpoint, so a new one is due.
	DamagedCheckpoint bool `json:"-"`

	// decisive is the part of Reason that decided the status, once Reason has several.
	decisive string
}

// AddReason adds a reason that overrules the earlier ones, such as why work that is due has to wait.
func (j *Job) AddReason(reason string) {
	j.Reason = JoinReasons(j.Reason, reason)
	j.decisive = reason
}

// AddBackground puts before the job's own reasons one that matters less, such as why it was due.
func (j *Job) AddBackground(reason string) {
	j.decisive = j.DecisiveReason()
	j.Reason = JoinReasons(reason, j.Reason)
}

// DecisiveReason is the one reason that decided the job's status. Reason has them all.
func (j *Job) DecisiveReason() string { return cmp.Or(j.decisive, j.Reason) }

// A ReadShare is the share of the table's bytes that a point query on a column
// must read. In a plan, After is an estimate.
type ReadShare struct {
	Column string  `json:"column"`
	Before float64 `json:"before"`
	After  float64 `json:"after"`
}

// A Bin is files that would be rewritten together.
type Bin struct {
	Partition string `json:"partition"`
	Files     int    `json:"files"`
	Bytes     int64  `json:"bytes"`
}

// A BinLeft is files that a rewrite replaced together, and that an undo could not put back.
type BinLeft struct {
	Partition string `json:"partition"`
	Files     int    `json:"files"`
	Reason    string `json:"reason"`
}

// Complete reports whether the job left nothing to do.
func (j *Job) Complete() bool {
	return j.Status == Done || j.Status == Skipped
}

// Backlog is the files and bytes that the job has still to rewrite or delete.
func (j *Job) Backlog() (files, bytes int64) {
	if j.isPlan() && j.Job != jobs.Checkpoint {
		return j.Files + j.FilesDeferred, j.Bytes + j.BytesDeferred
	}
	return j.FilesDeferred, j.BytesDeferred
}

// isPlan is also true for a planned rewrite of which a part was deferred.
func (j *Job) isPlan() bool {
	return j.Status == Planned || len(j.Bins) > 0
}

func (j *Job) deferPlan(reason string) {
	j.FilesDeferred, j.BytesDeferred = j.Backlog()
	j.Status = Deferred
	j.AddReason(reason)
	j.Files = 0
	j.Bytes = 0
	j.Bins = nil
}
