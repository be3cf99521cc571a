package pass

import (
	"context"
	"errors"
	"slices"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/policies"
)

// A Job is one kind of work, named as its command is.
type Job string

// The jobs, in the order of a pass.
const (
	Purge      Job = "purge"
	ZOrder     Job = "zorder"
	Compact    Job = "compact"
	Vacuum     Job = "vacuum"
	Checkpoint Job = "checkpoint"
	CleanLog   Job = "clean-log"
)

// Jobs lists them all.
var Jobs = []Job{Purge, ZOrder, Compact, Vacuum, Checkpoint, CleanLog}

// A Status is how a job or a table ended.
type Status string

// The statuses, from the least to the most that a reader should know of.
const (
	Skipped     Status = "skipped" // not due, or nothing to do
	Planned     Status = "planned"
	Done        Status = "done"
	Deferred    Status = "deferred"
	Refused     Status = "refused"
	Invalid     Status = "invalid"
	Interrupted Status = "interrupted"
	Failed      Status = "failed"
)

var weights = []Status{Skipped, Planned, Done, Deferred, Refused, Invalid, Interrupted, Failed}

// Worst returns the status that matters more.
func Worst(a, b Status) Status {
	if slices.Index(weights, b) > slices.Index(weights, a) {
		return b
	}
	return a
}

// StatusOf classifies an error.
func StatusOf(err error) Status {
	switch {
	case errors.Is(err, context.Canceled):
		return Interrupted
	case errors.Is(err, delta.ErrRefused):
		return Refused
	case errors.Is(err, policies.ErrInvalid), errors.Is(err, delta.ErrShortRetention):
		return Invalid
	default:
		return Failed
	}
}

// A TableReport is what was done to one table. Its JSON fields are public.
type TableReport struct {
	Table   string       `json:"table"`
	Name    string       `json:"name,omitempty"`
	Status  Status       `json:"status"`
	Version *int64       `json:"version,omitempty"` // the last one seen
	Reason  string       `json:"reason,omitempty"`
	Error   string       `json:"error,omitempty"`
	Jobs    []*JobReport `json:"jobs"`
	Traffic
}

// Traffic is what went to and from an object store, retries included.
type Traffic struct {
	Requests     int64 `json:"requests,omitempty"`
	BytesRead    int64 `json:"bytes_read,omitempty"`
	BytesWritten int64 `json:"bytes_written,omitempty"`
}

// A JobReport is what one job did, or would do. Its JSON fields are public.
type JobReport struct {
	Job    Job    `json:"job"`
	Status Status `json:"status"`
	Reason string `json:"reason,omitempty"`
	Error  string `json:"error,omitempty"`

	// Files and Bytes are what the job replaced or deleted. For a checkpoint
	// they are the live files that it lists, and its own size.
	Files int64 `json:"files"`
	Bytes int64 `json:"bytes"`

	FilesAdded    int64   `json:"files_added,omitempty"`
	BytesAdded    int64   `json:"bytes_added,omitempty"`
	Rows          int64   `json:"rows,omitempty"`
	RowsPurged    int64   `json:"rows_purged,omitempty"`
	FilesDeferred int64   `json:"files_deferred,omitempty"`
	Versions      []int64 `json:"versions,omitempty"`
	Seconds       float64 `json:"seconds"`
	Traffic

	ReadShares []ReadShare `json:"read_shares,omitempty"`

	Warnings []string    `json:"warnings,omitempty"`
	Bins     []BinReport `json:"bins,omitempty"`  // of a planned rewrite
	Paths    []string    `json:"paths,omitempty"` // of a planned deletion
}

// A ReadShare is the share of the table's bytes that a point query on a column
// must read. In a plan, After is an estimate.
type ReadShare struct {
	Column string  `json:"column"`
	Before float64 `json:"before"`
	After  float64 `json:"after"`
}

// A BinReport is files that would be rewritten together.
type BinReport struct {
	Partition string `json:"partition"`
	Files     int    `json:"files"`
	Bytes     int64  `json:"bytes"`
}

// Label is what to call the table.
func (t *TableReport) Label() string {
	if t.Name != "" {
		return t.Name
	}
	return t.Table
}

// Touched reports whether any job changed the table.
func (t *TableReport) Touched() bool {
	return slices.ContainsFunc(t.Jobs, func(j *JobReport) bool { return j.Status == Done || len(j.Versions) > 0 })
}

func (t *TableReport) fail(err error) {
	t.Status = Worst(t.Status, StatusOf(err))
	if t.Error == "" {
		t.Error = describe(err)
	}
}

func describe(err error) string {
	if errors.Is(err, context.Canceled) {
		return "interrupted; what was finished is kept, and the rest was removed"
	}
	return err.Error()
}
