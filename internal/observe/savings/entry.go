package savings

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/text/units"
)

// An Entry is one pass over a table, or several that were merged. It holds no
// error and no path, since those may spell values that have to be erased.
type Entry struct {
	// At is when the last of the passes ended.
	At time.Time `json:"at"`

	// These are empty in a day's entry.
	Status  reports.Status `json:"status,omitempty"`
	Summary string         `json:"summary,omitempty"`

	Totals
	Versions   []int64             `json:"versions,omitempty"`
	ReadShares []reports.ReadShare `json:"read_shares,omitempty"`

	// Live is the table afterwards, or nil where no job had to list its files.
	Live *Size `json:"live,omitempty"`
}

// A Size counts a table's live files.
type Size struct {
	Files int64 `json:"files"`
	Bytes int64 `json:"bytes"`
}

// EntryOf sums up a pass that ended at a time.
func EntryOf(report *reports.Table, at time.Time) Entry {
	entry := Entry{
		At:      at.UTC().Truncate(time.Millisecond),
		Status:  report.Status,
		Summary: strings.Join(Events(report), "; "),
		Totals:  Done(report),
	}
	for _, job := range report.Jobs {
		if len(job.Versions) > 0 {
			entry.Versions = append(entry.Versions, job.Versions...)
			entry.ReadShares = joinShares(entry.ReadShares, job.ReadShares)
		}
	}
	if report.Health != nil {
		entry.Live = &Size{Files: report.Health.Files, Bytes: report.Health.Bytes}
	}
	return entry
}

// merge takes in an entry that is no older.
func (e *Entry) merge(later Entry) {
	e.At = later.At
	e.Add(later.Totals)
	e.Versions = slices.Concat(e.Versions, later.Versions)
	e.ReadShares = joinShares(e.ReadShares, later.ReadShares)
	if later.Live != nil {
		e.Live = later.Live
	}
}

// joinShares keeps, for each column, the share before the first sort and that after the last.
func joinShares(earlier, later []reports.ReadShare) []reports.ReadShare {
	joined := slices.Clone(earlier)
	for _, share := range later {
		i := slices.IndexFunc(joined, func(known reports.ReadShare) bool { return known.Column == share.Column })
		if i < 0 {
			joined = append(joined, share)
		} else {
			joined[i].After = share.After
		}
	}
	return joined
}

// HasRun is false for a job that was not due, had nothing to do, or was only planned.
func HasRun(job *reports.Job) bool {
	return job.Status != reports.Skipped && job.Status != reports.Planned && job.Status != reports.BackingOff
}

// Events words each job of a pass that has run.
func Events(report *reports.Table) []string {
	var events []string
	for _, job := range report.Jobs {
		if HasRun(job) {
			events = append(events, summarize(job))
		}
	}
	return events
}

func summarize(job *reports.Job) string {
	switch {
	case len(job.Versions) > 0:
		return fmt.Sprintf("%s %s → %s, %s → %s", job.Job,
			units.Number(job.Files), units.Count(job.FilesAdded, "file"), units.Size(job.Bytes), units.Size(job.BytesAdded))
	case job.Status == reports.Done && job.Job == jobs.CleanLog && job.Files == 0:
		// An expiry of snapshots deletes no file.
		return fmt.Sprintf("%s %s: %s", job.Job, job.Status, job.DecisiveReason())
	case job.Status == reports.Done && job.Job.Deletes():
		return fmt.Sprintf("%s deleted %s, %s", job.Job, units.Count(job.Files, "file"), units.Size(job.Bytes))
	default:
		return fmt.Sprintf("%s %s", job.Job, job.Status)
	}
}
