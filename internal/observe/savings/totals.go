// Package savings adds up what maintenance did, and keeps a bounded history of it.
// Its JSON fields are in results and in stored files, and so are promised.
package savings

import (
	"math"

	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/observe/reports"
)

// Committed is what some commits did to the list of live files.
type Committed struct {
	Commits      int64 `json:"commits"`
	FilesRemoved int64 `json:"files_removed"`
	FilesAdded   int64 `json:"files_added"`
	BytesRemoved int64 `json:"bytes_removed"`
	BytesAdded   int64 `json:"bytes_added"`
}

func (c *Committed) add(more Committed) {
	c.Commits += more.Commits
	c.FilesRemoved += more.FilesRemoved
	c.FilesAdded += more.FilesAdded
	c.BytesRemoved += more.BytesRemoved
	c.BytesAdded += more.BytesAdded
}

// Totals are what some jobs changed, and what they cost.
type Totals struct {
	Committed

	// FilesFreed and BytesFreed were deleted from the store for good.
	FilesFreed int64 `json:"files_freed"`
	BytesFreed int64 `json:"bytes_freed"`

	Seconds  float64 `json:"seconds"`
	Requests int64   `json:"requests"`
}

// Add counts more work.
func (t *Totals) Add(more Totals) {
	t.add(more.Committed)
	t.FilesFreed += more.FilesFreed
	t.BytesFreed += more.BytesFreed
	// Rounding keeps the errors of binary fractions out of the results.
	t.Seconds = math.Round((t.Seconds+more.Seconds)*1000) / 1000
	t.Requests += more.Requests
}

// HasChanges is false where nothing was committed or deleted.
func (t Totals) HasChanges() bool { return t.Committed != Committed{} || t.FilesFreed > 0 }

// Done adds up what jobs did to some tables. Work that was only planned does not count.
func Done(tables ...*reports.Table) Totals { return sum(tables, doneBy) }

// OfPass is Done, or for a dry run what its jobs would do. What a rewrite would write is not known.
func OfPass(isDryRun bool, tables ...*reports.Table) Totals {
	if isDryRun {
		return sum(tables, plannedBy)
	}
	return Done(tables...)
}

func sum(tables []*reports.Table, changesOf func(*reports.Job) Totals) Totals {
	var totals Totals
	for _, table := range tables {
		totals.Requests += table.Requests
		for _, job := range table.Jobs {
			changes := changesOf(job)
			changes.Seconds = job.Seconds
			totals.Add(changes)
		}
	}
	return totals
}

// doneBy goes by what a job reports and not by its status, since one that fails may have done a part.
func doneBy(job *reports.Job) Totals {
	wasOnlyPlanned := job.Status == reports.Planned || len(job.Paths) > 0
	switch {
	case job.Job == jobs.EmptyCommit:
		// It changes no file, so a report does not count it in the log either.
		return Totals{}
	case len(job.Versions) > 0:
		return Totals{Committed: committedBy(job)}
	case job.Job.Deletes() && !wasOnlyPlanned:
		return Totals{FilesFreed: job.Files, BytesFreed: job.Bytes}
	default:
		return Totals{}
	}
}

func plannedBy(job *reports.Job) Totals {
	switch {
	case job.Status != reports.Planned && len(job.Bins) == 0:
		return Totals{}
	case job.Job.Deletes():
		return Totals{FilesFreed: job.Files, BytesFreed: job.Bytes}
	case job.Job.Commits():
		return Totals{Committed: committedBy(job)}
	default:
		return Totals{}
	}
}

func committedBy(job *reports.Job) Committed {
	return Committed{
		Commits:      int64(len(job.Versions)),
		FilesRemoved: job.Files,
		FilesAdded:   job.FilesAdded,
		BytesRemoved: job.Bytes,
		BytesAdded:   job.BytesAdded,
	}
}
