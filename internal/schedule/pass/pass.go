// Package pass gives one table its turn: it decides which jobs are due, has the
// job runner run them, and records that in the table's state. It knows no table format.
package pass

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/observe/notify"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/schedule/jobrunner"
	"github.com/maintainer/maintainer/internal/schedule/shard"
	"github.com/maintainer/maintainer/internal/schedule/tablestate"
	"github.com/maintainer/maintainer/policies"
)

// A Runner makes passes, and runs single jobs too.
type Runner struct {
	jobrunner.Runner

	Shard shard.Shard

	// PolicyHash tells a new policy from the one under which a table failed, or was cached.
	PolicyHash string

	// Measure makes a pass report each table's Health, even where no job needs its files.
	Measure bool

	// Notifier is nil where no hook is to be told of passes.
	Notifier *notify.Notifier
}

// Options are the terms of one table's turn. The zero value does all that is due.
type Options struct {
	// Only lists the jobs that may run. Nil stands for all.
	Only []jobs.Name

	// Force ignores a back-off.
	Force bool

	// IgnoresEvery takes each job as due, however lately it ran.
	IgnoresEvery bool

	// Cached, unless nil, carries the table from one turn to the next.
	Cached *CachedTable

	// Survey only finds out what is due. Where nothing is, it is the table's whole pass.
	Survey bool

	// Preview shows what a pass would do now, as a dry run does, and finds out
	// which failures have ended. That is all that it stores.
	Preview bool

	// Recurring says that the passes come at the ticks of the table's schedule, with previews between them.
	Recurring bool

	// ReserveMemory, unless nil, is called before the list of files is loaded, and may wait.
	ReserveMemory func(ctx context.Context, bytes int64) error

	// MemoryBytes, unless 0, replaces the runner's memory for rewrites.
	MemoryBytes int64

	Budget *Budget

	// Claimed, unless nil, is called whenever the turn has drawn on the budget.
	Claimed func()

	// RewritesEnd, unless zero, is when rewrites stop for the reason OutOfTime.
	// RewritesStart is when the first table's could begin.
	RewritesStart time.Time
	RewritesEnd   time.Time
	OutOfTime     jobs.Deferral
}

// Takes reports whether the runner's shard has any work on a table.
func (r *Runner) Takes(registered policies.Table) bool {
	return r.Shard.Owns(registered.ID()) || registered.Settings.Stated().ShardByPartition
}

// Pass runs every job that is due on a table. A job that fails does not hold
// back the others, since each makes its own checks before it changes anything.
func (r *Runner) Pass(ctx context.Context, registered policies.Table, options Options) *reports.Table {
	options.Cached = cmp.Or(options.Cached, new(CachedTable))
	options.Cached.usePolicy(r.PolicyHash)
	return r.WithOpened(ctx, registered, options.Cached.table, func(session *jobrunner.Session) error {
		// After an error or a panic, the cached table may be half refreshed.
		isSound := false
		defer func() {
			if !isSound {
				options.Cached.Drop()
			}
		}()
		if registered.Settings.Stated().Mode == policies.Off {
			session.Report.Reason = "its mode is off"
			session.Report.LeftAlone = true
			return nil
		}
		t := r.newTurn(session, options)
		err := jobs.DeferralOr(ctx, t.run(ctx))
		t.cacheFiles()
		isSound = err == nil || reports.StatusOf(err) == reports.BackingOff
		return t.finish(ctx, err)
	})
}

// Defer gives up the work that a survey found, and records in the table since when it waits.
func (r *Runner) Defer(ctx context.Context, registered policies.Table, cached *CachedTable, survey *reports.Table, reason jobs.Deferral) {
	survey.Defer(string(reason))
	if cached.standingErr != nil {
		survey.Fail(cached.standingErr)
	}
	isNews := slices.ContainsFunc(survey.Jobs, func(job *reports.Job) bool {
		return job.Status == reports.Deferred && job.DeferredSince.IsZero()
	})
	if !isNews || !r.storesState(registered) {
		return
	}
	recording := r.WithOpened(ctx, registered, cached.table, func(session *jobrunner.Session) error {
		t := r.newTurn(session, Options{Cached: cached})
		if err := t.loadState(ctx); err != nil {
			return err
		}
		for _, job := range survey.Jobs {
			if job.Status == reports.Deferred {
				t.State.RecordDeferred(job.Job, t.Started)
				job.DeferredSince = t.State.DeferredSince[job.Job]
			}
		}
		return t.saveInTable(ctx, t.State)
	})
	survey.Add(recording.Traffic)
	if recording.Error != "" {
		slog.Warn("could not note that the table waits", "table", survey.Label(), "error", recording.Error)
	}
}

// storesState reports whether passes may write their state into a table.
func (r *Runner) storesState(registered policies.Table) bool {
	return !r.DryRun && registered.Settings.Stated().Mode == policies.Apply
}

// stateFile is the file in which the runner's shard keeps its state of a table.
func (r *Runner) stateFile(registered policies.Table) string {
	if r.sharesPartitions(registered) && !r.Shard.Owns(registered.ID()) {
		return tablestate.ShardFile(r.Shard.Index)
	}
	return tablestate.OwnerFile
}

// sharesPartitions reports whether each shard rewrites some of a table's partitions.
func (r *Runner) sharesPartitions(registered policies.Table) bool {
	return r.Shard.Count > 1 && registered.Settings.Stated().ShardByPartition
}
