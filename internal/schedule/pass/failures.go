package pass

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/schedule/due"
	"github.com/maintainer/maintainer/internal/schedule/jobrunner"
	"github.com/maintainer/maintainer/internal/schedule/tablestate"
	"github.com/maintainer/maintainer/internal/table"
)

// backOffEnd is zero where this turn may try again after a failure, which may be nil.
func (t *turn) backOffEnd(failure *tablestate.Failure) time.Time {
	if t.Force || t.options.Preview {
		return time.Time{}
	}
	return failure.RetryAt(t.Started, t.runner.PolicyHash)
}

// checkBackOff ends the turn of a table that passes keep failing to read.
func (t *turn) checkBackOff() error {
	if t.backOffEnd(t.State.Failure).IsZero() {
		return nil
	}
	t.Report.LeftAlone = true
	condition := t.State.Condition(t.Started, t.runner.PolicyHash)
	return standingError{text: condition.Explain(), isBackingOff: true}
}

// A standingError words failures that have not ended.
type standingError struct {
	text         string
	isBackingOff bool
}

func (e standingError) Error() string { return e.text }

func (e standingError) Is(target error) bool { return e.isBackingOff && target == jobs.ErrBackingOff }

// goOnAfterFailure records a job's failure. It returns the error if the turn must end there.
func (t *turn) goOnAfterFailure(ctx context.Context, job jobs.Name, err error) error {
	// A refusal and a bad policy promise an untouched table, so no later job may run.
	isJobsOwn := reports.StatusOf(jobs.DeferralOr(ctx, err)) == reports.Failed && !errors.Is(err, table.ErrNotATable)
	isUnknown := errors.Is(err, table.ErrOutcomeUnknown)
	if !isJobsOwn && !isUnknown {
		return err
	}
	t.failedJobs = append(t.failedJobs, job)
	known := t.State.JobFailures[job]
	t.State.RecordJobFailure(job, err, t.Clock.Now(), t.runner.PolicyHash)
	t.uncount(t.State.JobFailures[job], known)
	if isUnknown {
		return err
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if job.Rewrites() || job == jobs.Expire {
		// The job may have left the list of files half refreshed.
		t.table.UnloadFiles()
		if err := t.readTable(ctx); err != nil {
			// The whole table is at fault then, and not this job.
			t.State.RestoreJobFailure(job, known)
			return err
		}
	}
	return nil
}

// anyJobFailed reports whether a job has failed in this very turn.
func (t *turn) anyJobFailed() bool { return len(t.failedJobs) > 0 }

// countsFailures is false for a turn that only looks, since that is no further failed pass.
func (t *turn) countsFailures() bool { return t.mayStore() && !t.options.Preview }

// uncount leaves a failure that was just recorded with only its new error, unless the turn counts failures.
func (t *turn) uncount(recorded, known *tablestate.Failure) {
	if t.countsFailures() {
		return
	}
	if known == nil {
		recorded.Count = 0
		return
	}
	text := recorded.Error
	*recorded = *known
	recorded.Error = text
}

// endsFailure reports whether a job without an error has succeeded, or is no longer needed.
func (t *turn) endsFailure(decision due.Decision, report *reports.Job) bool {
	failure := t.State.JobFailures[decision.Order.Job]
	switch {
	case failure == nil || decision.AwaitsWindow:
		return false
	case !decision.Due || len(report.Versions) > 0:
		return true
	case t.session.Terms.Mode == jobrunner.Apply:
		return report.Complete()
	case report.Status == reports.Skipped && report.Job.Rewrites():
		return true
	case t.isSurvey():
		// A survey's plan makes fewer checks than a dry run.
		return false
	case failure.DryRun == reports.Failed:
		return report.Status == reports.Planned || report.Status == reports.Skipped
	default:
		return failure.DryRun == reports.Planned && report.Status == reports.Skipped
	}
}

// forgetJobsWithoutChore is for failures that another release has stored, and that no pass of ours could end.
func (t *turn) forgetJobsWithoutChore(chores []due.Chore) {
	for job := range t.State.JobFailures {
		if !slices.ContainsFunc(chores, func(chore due.Chore) bool { return chore.Job() == job }) {
			t.forget(job)
		}
	}
}

// reportCondition puts the table's condition in the report, and returns the error that it gives the turn.
func (t *turn) reportCondition() error {
	condition := t.State.Condition(t.Clock.Now(), t.runner.PolicyHash)
	if err := t.options.Cached.saveErr; err != nil {
		cause := reports.Cause{Summary: "the table cannot be written", Error: err.Error(), At: t.Clock.Now()}
		condition.Causes = append(condition.Causes, cause)
		condition.Failures = max(condition.Failures, 1)
	}
	t.Report.Condition = condition
	t.Report.KnowsCondition = true

	// A plan and a paused pass try nothing, so they answer only for what went wrong in themselves.
	onlyLooks := t.pausedAtStart || !t.runner.storesState(t.session.Registered)
	if onlyLooks && !t.anyJobFailed() {
		return nil
	}
	own := reports.Condition{Causes: slices.DeleteFunc(slices.Clone(condition.Causes), t.isAboutOtherJobs)}
	if !own.IsFailing() {
		return nil
	}
	isTried := func(cause reports.Cause) bool { return cause.RetryAt.IsZero() }
	return standingError{text: own.Explain(), isBackingOff: !t.anyJobFailed() && !slices.ContainsFunc(own.Causes, isTried)}
}

// isAboutOtherJobs is true for a cause that concerns none of the jobs which this turn was asked to run.
func (t *turn) isAboutOtherJobs(cause reports.Cause) bool {
	if cause.OfFiles {
		return !t.allowsRewrites()
	}
	return cause.Job != "" && !t.Allows(cause.Job) && !slices.Contains(t.failedJobs, cause.Job)
}

func (t *turn) allowsRewrites() bool {
	return t.Allows(jobs.Purge) || t.Allows(jobs.ZOrder) || t.Allows(jobs.Compact)
}
