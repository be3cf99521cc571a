package pass

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/rewrite"
	"github.com/maintainer/maintainer/internal/schedule/due"
	"github.com/maintainer/maintainer/internal/schedule/erasure"
	"github.com/maintainer/maintainer/internal/schedule/format"
	"github.com/maintainer/maintainer/internal/schedule/jobrunner"
	"github.com/maintainer/maintainer/internal/schedule/tablestate"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/policies"
)

// A turn is one pass over one table.
type turn struct {
	// Turn is the part that the chores see.
	due.Turn

	runner  *Runner
	options Options
	session *jobrunner.Session
	table   format.Table
	pause   pauseWatcher

	// sharesPartitions means that each shard rewrites some of the table's partitions.
	sharesPartitions bool

	// pausedAtStart means that the turn only looks at the table.
	pausedAtStart bool

	// trustsCache means that the state is the last turn's, and was not read again.
	trustsCache bool

	// faultsAtStart are those on record when the turn began.
	faultsAtStart tablestate.Faults

	// failedJobs have failed in this very turn.
	failedJobs []jobs.Name

	// attempts has what each rewrite has set out to do.
	attempts map[jobs.Name]*attempt

	// cachedVersion is the version whose files were last handed to the cache, or nil.
	cachedVersion *int64
}

func (r *Runner) newTurn(session *jobrunner.Session, options Options) *turn {
	stated := session.Registered.Settings.Stated()
	if stated.Mode == policies.PlanOnly {
		// A plan-only table must not draw on the shared budget.
		options.Budget = nil
	}
	t := &turn{
		runner:           r,
		options:          options,
		session:          session,
		table:            session.Table,
		pause:            pauseWatcher{table: session.Table},
		attempts:         map[jobs.Name]*attempt{},
		sharesPartitions: r.sharesPartitions(session.Registered),
	}
	t.Turn = due.Turn{
		Report:  session.Report,
		Clock:   session.Table.Clock(),
		Started: session.Table.Clock().Now(),
		Only:    options.Only,
		Owner:   !t.sharesPartitions || r.Shard.Owns(session.Registered.ID()),
		Force:   options.Force,
	}
	t.IgnoresEvery = options.IgnoresEvery
	session.Terms = jobrunner.Terms{
		Mode:        t.initialMode(),
		Scheduled:   true,
		MemoryBytes: options.MemoryBytes,
		Supervisor:  supervisor{t},

		KeepsStoredKeys: !t.Owner || options.Preview,
	}
	return t
}

func (t *turn) initialMode() jobrunner.Mode {
	switch {
	case t.options.Survey:
		return jobrunner.Survey
	case t.runner.storesState(t.session.Registered) && !t.options.Preview:
		return jobrunner.Apply
	default:
		return jobrunner.DryRun
	}
}

func (t *turn) isSurvey() bool { return t.session.Terms.Mode == jobrunner.Survey }

// savesRequests is true for a survey, which changes nothing and so can leave its checks to the turn that
// follows. No turn follows the survey of a dry run or a preview, and only those checks can end a failure.
func (t *turn) savesRequests() bool {
	return t.isSurvey() && !t.runner.DryRun && !t.options.Preview && t.State.Failure == nil
}

func (t *turn) erasures() erasure.Tracker {
	return erasure.Tracker{State: t.State, Policy: t.Policy}
}

// run reads the table, and takes its chores in order.
func (t *turn) run(ctx context.Context) error {
	if err := t.loadState(ctx); err != nil {
		return err
	}
	pauseErr := t.readPause(ctx)
	if err := cmp.Or(t.checkBackOff(), pauseErr); err != nil {
		return err
	}
	if t.pausedAtStart {
		defer t.Report.Defer(t.pause.seen.Load().String())
	}
	if err := t.readTable(ctx); err != nil {
		return err
	}
	t.erasures().FollowPolicy(t.Started)
	// A dry run keeps this deadline, since its jobs do nothing to move it.
	t.updateErasureDeadline()
	if err := t.reviewSetAside(ctx); err != nil {
		return err
	}
	err := t.runAllChores(ctx)
	if errors.Is(err, table.ErrOutcomeUnknown) {
		// Nothing may be deleted after that, so the turn has ended. The job's failure is on record.
		return nil
	}
	return err
}

func (t *turn) runAllChores(ctx context.Context) error {
	rewrites := t.rewriteChores()
	housekeeping := t.housekeepingChores()
	t.forgetJobsWithoutChore(slices.Concat(rewrites, housekeeping))
	if err := t.runChores(ctx, rewrites); err != nil {
		return err
	}
	// The list of files is the bulk of our memory, and housekeeping does not need it.
	t.cacheFiles()
	return t.runChores(ctx, housekeeping)
}

// readPause makes the turn a survey if the table is paused.
func (t *turn) readPause(ctx context.Context) error {
	// Between passes, serve looks for a pause by itself. A store that is down is not asked either.
	if t.trustsCache {
		return nil
	}
	pause, err := t.pause.read(ctx)
	t.Report.KnowsPause = err == nil
	if pause != nil {
		t.pausedAtStart = true
		t.Report.LeftAlone = true
		t.session.Terms.Mode = jobrunner.Survey
	}
	return err
}

func (t *turn) readTable(ctx context.Context) (err error) {
	if err := t.table.Read(ctx); err != nil {
		return err
	}
	if !t.savesRequests() {
		t.loadFilesEarly(ctx)
		if err := t.table.Verify(ctx); err != nil {
			return err
		}
	}
	t.Report.Version = new(t.table.Outline().Version())
	if err := t.table.CheckHousekeeping(); err != nil {
		return err
	}
	t.Policy, err = t.table.ResolvePolicy(t.session.Registered.Settings)
	if err != nil {
		return err
	}
	if t.IgnoresEvery {
		t.Policy.Checkpoint.Every = 1
	}
	if t.runner.Measure {
		_, err = t.session.LoadFiles(ctx)
	}
	return err
}

// loadFilesEarly loads the files if compaction is about to. The verification
// then goes by that reading of the log, and needs none of its own.
func (t *turn) loadFilesEarly(ctx context.Context) {
	policy, err := t.table.ResolvePolicy(t.session.Registered.Settings)
	if err != nil || t.table.CheckHousekeeping() != nil || !policy.Compact.Enabled || !t.Allows(jobs.Compact) {
		return
	}
	unverified := t.Turn
	unverified.Policy = policy
	if unverified.InWindow(unverified.Every(jobs.Compact, policy.Compact.Every)).Due {
		// The verification or the compaction meets any error again, and knows whose failure it is.
		_, _ = t.session.LoadFiles(ctx)
	}
}

// runChores returns only an error that ends the turn.
func (t *turn) runChores(ctx context.Context, chores []due.Chore) error {
	for _, chore := range chores {
		if err := t.runChore(ctx, chore); err != nil {
			return err
		}
	}
	return nil
}

func (t *turn) runChore(ctx context.Context, chore due.Chore) error {
	job := chore.Job()
	decision, err := chore.Decide(ctx)
	if err != nil {
		return t.goOnAfterFailure(ctx, job, err)
	}
	if decision == nil {
		// A turn has two chores for publishing, and the second must not forget the first one's failure.
		if t.Allows(job) && (job != jobs.Publish || !format.HasMirror(t.table)) {
			t.forget(job)
		}
		return nil
	}
	forbidden := t.table.Forbids(job)
	if forbidden != "" {
		decision.Verdict = due.No(forbidden)
	}
	run := t.runIfDue
	if t.options.Preview {
		run = t.previewJob
	}
	report, jobErr := run(ctx, *decision)
	t.Report.Warn(report, forbidden)
	t.Report.Warn(report, t.table.Warnings()...)
	badFiles, err := rewrite.SplitBadFiles(chore.Finish(ctx, *decision, report, jobErr))
	t.setAside(ctx, badFiles)
	if err != nil {
		endsTurn := t.goOnAfterFailure(ctx, job, err)
		t.noteForPreviews(ctx, decision.Order, err)
		return endsTurn
	}
	if t.endsFailure(*decision, report) {
		t.State.ClearJobFailure(job)
	}
	return nil
}

// forget drops what is on record against a job that is no longer needed.
func (t *turn) forget(job jobs.Name) {
	t.State.ClearJobFailure(job)
	t.State.SetNeverFits(job, "")
	t.State.SetShutOut(job, "")
}

// runIfDue adds a job to the report, and runs it if it is due and nothing holds it back.
func (t *turn) runIfDue(ctx context.Context, decision due.Decision) (*reports.Job, error) {
	job := decision.Order.Job
	if decision.AwaitsWindow {
		t.awaitWindow(ctx, decision.Order)
		return t.reportWithoutRunning(job, reports.Skipped, decision.Reason), nil
	}
	if !decision.Due {
		if !job.Rewrites() {
			// Someone else has done the work that was left over.
			t.State.ClearDeferred(job)
		}
		return t.reportWithoutRunning(job, reports.Skipped, decision.Reason), nil
	}
	if retryAt := t.backOffEnd(t.State.JobFailures[job]); !retryAt.IsZero() {
		return t.reportWithoutRunning(job, reports.BackingOff, "it keeps failing, and is next tried at "+retryAt.Format(time.RFC3339)), nil
	}
	if t.isSurvey() && !isCheapToPlan(job) {
		t.Report.Status = reports.Worst(t.Report.Status, reports.Planned)
		t.Report.Need.Due = true
		t.Report.Need.Urgent = t.Report.Need.Urgent || job == jobs.Purge
		return t.reportWithoutRunning(job, reports.Planned, decision.Reason), nil
	}
	if pause := t.pause.seen.Load(); pause != nil && !t.pausedAtStart {
		return t.reportWithoutRunning(job, reports.Deferred, pause.String()), nil
	}

	report, err := t.session.Run(ctx, decision.Order, decision.Reason)
	if report.Complete() {
		t.State.ClearDeferred(job)
	} else if report.Status == reports.Deferred || len(report.Versions) > 0 {
		t.State.RecordDeferred(job, t.Started)
	}
	if job.Rewrites() {
		t.judgeFit(report)
	}
	return report, err
}

// isCheapToPlan is true for the jobs that can be planned from the list of files alone, or from less.
func isCheapToPlan(job jobs.Name) bool {
	return job == jobs.Compact || job == jobs.ZOrder || job == jobs.Publish
}

func (t *turn) reportWithoutRunning(job jobs.Name, status reports.Status, reason string) *reports.Job {
	report := &reports.Job{Job: job, Status: status, Reason: reason}
	t.Report.Jobs = append(t.Report.Jobs, report)
	return report
}
