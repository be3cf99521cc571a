package pass

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/observe/savings"
	"github.com/maintainer/maintainer/internal/schedule/jobrunner"
	"github.com/maintainer/maintainer/internal/schedule/tablestate"
	"github.com/maintainer/maintainer/policies"
)

// Record adds a finished turn to the table's history, unless it did nothing. The work stands either way, so an error is only logged.
func (r *Runner) Record(ctx context.Context, registered policies.Table, cached *CachedTable, report *reports.Table) {
	if !r.storesState(registered) || !isWorthRecording(report) {
		return
	}
	// What was finished before an interrupt is recorded too.
	ctx = context.WithoutCancel(ctx)
	recording := r.WithOpened(ctx, registered, cached.table, func(session *jobrunner.Session) error {
		// The folder of a table that was dropped meanwhile must not come back.
		if err := session.Table.CheckExists(ctx); err != nil {
			return err
		}
		entry := savings.EntryOf(report, session.Table.Clock().Now())
		return tablestate.AddToHistory(ctx, session.Table.Store(), tablestate.HistoryFile(r.stateFile(registered)), entry)
	})
	report.IsRecorded = recording.Error == ""
	if !report.IsRecorded && !recording.NotATable {
		slog.Warn("could not add the pass to the table's history", "table", report.Label(), "error", recording.Error)
	}
}

func isWorthRecording(report *reports.Table) bool {
	if report.Touched() || savings.Done(report).HasChanges() {
		return true
	}
	// A refusal and a bad policy promise an untouched table.
	if report.LeftAlone || report.Status == reports.Refused || report.Status == reports.Invalid {
		return false
	}
	return slices.ContainsFunc(report.Jobs, func(job *reports.Job) bool {
		searchedInVain := job.Job.Deletes() && job.Status == reports.Skipped && job.Requests > 0
		return job.Status == reports.Failed || searchedInVain
	})
}

// History returns what passes have recorded in a table, the oldest first. It may be called while a turn has the table.
func (r *Runner) History(ctx context.Context, registered policies.Table) (entries []savings.Entry, _ reports.Traffic, _ error) {
	report := r.With(ctx, registered, func(session *jobrunner.Session) (err error) {
		entries, err = tablestate.LoadHistory(ctx, session.Table.Store())
		return err
	})
	if report.Error != "" {
		return nil, report.Traffic, errors.New(report.Error)
	}
	return entries, report.Traffic, nil
}
