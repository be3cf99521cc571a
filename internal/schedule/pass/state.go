package pass

import (
	"cmp"
	"context"
	"errors"
	"maps"

	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/schedule/jobrunner"
	"github.com/maintainer/maintainer/internal/schedule/tablestate"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/policies"
)

// loadState sets the turn's State, even where it returns an error.
func (t *turn) loadState(ctx context.Context) (err error) {
	cached := t.options.Cached
	if !t.runner.storesState(t.session.Registered) {
		// Nothing will be written, so it no longer matters that nothing could be.
		cached.unsaved = nil
		cached.saveErr = nil
	}
	if t.session.Terms.Mode == jobrunner.Apply {
		cached.refusal = hiddenRefusal{}
	}
	switch {
	case cached.unsaved != nil && !cached.unsaved.WasRead() && !t.backOffEnd(cached.unsaved.Failure).IsZero():
		// A store that is down is left alone too.
		t.State = cached.unsaved
		t.trustsCache = true
	case cached.state != nil && t.options.Survey && !t.options.Preview:
		// Work goes by the file, which others may have written since.
		t.State = cached.state
		t.trustsCache = true
	default:
		t.State, err = t.readState(ctx)
	}
	cached.state = nil
	if t.session.Registered.Settings.Stated().Mode == policies.PlanOnly {
		t.State.ForgetJobFailures()
	}
	t.faultsAtStart = t.State.CopyOfFaults()
	t.Report.LastRun = maps.Clone(t.State.LastRun)
	return err
}

// readState returns the stored state, with the faults that the store did not take.
func (t *turn) readState(ctx context.Context) (*tablestate.State, error) {
	share := ""
	if t.sharesPartitions {
		share = t.runner.Shard.String()
	}
	state, err := tablestate.Load(ctx, t.table.Store(), t.runner.stateFile(t.session.Registered))
	state.SetShard(share)
	if unsaved := t.options.Cached.unsaved; unsaved != nil {
		state.TakeFaultsOf(unsaved)
	}
	return state, err
}

// mayStore reports whether the turn may write the state file.
func (t *turn) mayStore() bool { return t.runner.storesState(t.session.Registered) && !t.pausedAtStart }

// finish stores and reports the state after a turn that ended with runErr, and returns the turn's error.
func (t *turn) finish(ctx context.Context, runErr error) error {
	if t.session.Terms.Mode != jobrunner.DryRun {
		t.updateErasureDeadline()
	}
	hadFailure := t.State.Failure != nil
	t.judgeReading(ctx, runErr)
	failureEnded := hadFailure && t.State.Failure == nil

	// A survey that found work leaves the state, and any error, to the turn that follows it.
	turnFollows := runErr == nil && t.Report.Need.Due
	switch {
	case !t.mayStore() || turnFollows:
	case t.options.Preview:
		t.storeEndedFaults(ctx)
	case failureEnded || runErr == nil || !t.mustLeaveUntouched(runErr):
		t.storeState(ctx, runErr)
	}
	t.cacheState()
	t.reportState()
	standingErr := t.reportCondition()
	switch {
	case turnFollows:
		t.options.Cached.standingErr = standingErr
		return nil
	case runErr != nil:
		return t.errorOfEndedTurn(runErr, standingErr)
	case standingErr != nil || t.Refusal != nil:
		return cmp.Or(standingErr, t.Refusal)
	case t.countsFailures():
		// A missed deadline is no failure of this pass, so it is not counted towards a back-off.
		return t.erasures().CheckNotMissed(t.Clock.Now())
	default:
		return nil
	}
}

// errorOfEndedTurn keeps a job's failure in sight where something else then ended the turn.
func (t *turn) errorOfEndedTurn(runErr, standingErr error) error {
	status := reports.StatusOf(runErr)
	switch {
	case standingErr == nil || status == reports.Failed || status == reports.BackingOff:
		return runErr
	case status == reports.Deferred:
		t.Report.Reason = runErr.Error()
		return standingErr
	case t.anyJobFailed():
		return standingError{text: standingErr.Error() + "\n" + reports.ErrorText(runErr)}
	default:
		return runErr
	}
}

// judgeReading notes whether the turn got to its jobs. One that was cut short says nothing of that.
func (t *turn) judgeReading(ctx context.Context, runErr error) {
	status := reports.Done
	if runErr != nil {
		status = reports.StatusOf(runErr)
	}
	switch {
	case status == reports.Failed:
		known := t.State.Failure
		t.State.RecordFailure(runErr, t.Clock.Now(), t.runner.PolicyHash)
		t.uncount(t.State.Failure, known)
	case status != reports.BackingOff && ctx.Err() == nil:
		t.State.ClearFailure()
	}
}

// cacheState leaves the state for the next survey, unless a dry run has made it say what did not happen.
func (t *turn) cacheState() {
	isTrue := t.State.WasRead() && t.session.Terms.Mode != jobrunner.DryRun
	isQuiet := !t.State.HasFaults() && t.options.Cached.unsaved == nil && t.pause.seen.Load() == nil
	if isTrue && isQuiet {
		t.options.Cached.state = t.State
	}
}

func (t *turn) updateErasureDeadline() {
	// Without the table's policy, the stored deadline is the best that is known.
	if t.Policy.Mode == "" {
		return
	}
	deadline := t.erasures().Deadline(t.Owner)
	if !deadline.Equal(t.State.EraseBy) {
		t.State.EraseBy = deadline
		t.State.MarkChanged()
	}
}

func (t *turn) storeState(ctx context.Context, runErr error) {
	if runErr == nil && t.allowsRewrites() {
		t.State.CountSetAside(t.Clock.Now())
	}
	var findingsErr error
	if runErr == nil && !t.anyJobFailed() && t.Owner {
		findingsErr = t.table.SaveFindings(ctx)
	}
	t.save(ctx, t.State, cmp.Or(findingsErr, t.session.SaveQueries(ctx)))
}

// save writes a state, and remembers it for the next turn if the store does not take it.
func (t *turn) save(ctx context.Context, state *tablestate.State, earlierErr error) {
	cached := t.options.Cached
	cached.saveErr = cmp.Or(earlierErr, t.saveInTable(ctx, state))
	cached.unsaved = nil
	if cached.saveErr != nil || !state.WasRead() {
		cached.unsaved = state
	}
}

// saveInTable does not bring back the folder of a table that was dropped during the turn.
func (t *turn) saveInTable(ctx context.Context, state *tablestate.State) error {
	if !state.NeedsSaving() {
		return nil
	}
	// The state is written even after an interrupt, to record the work that was finished.
	// Any other error is left for the write to meet.
	err := t.table.CheckExists(context.WithoutCancel(ctx))
	if errors.Is(err, table.ErrNotATable) {
		return nil
	}
	return state.Save(ctx, t.table.Store())
}

// mustLeaveUntouched reports whether a turn that ended with an error may not even write its state.
func (t *turn) mustLeaveUntouched(runErr error) bool {
	status := reports.StatusOf(runErr)
	switch {
	case errors.Is(runErr, table.ErrNotATable), status == reports.BackingOff:
		return true
	case len(t.Report.Jobs) == 0 && status != reports.Failed:
		return true
	default:
		// A refused table is left as it was, but an erasure's clock must go on for its alerts.
		return status == reports.Refused && !t.Report.Touched() && !t.anyJobFailed() && !t.erasures().IsPromised()
	}
}

func (t *turn) reportState() {
	report := t.Report
	state := t.State
	report.Pause = t.pause.seen.Load()
	report.ErasureDeadline = state.EraseBy
	// A dry run's state has runs that did not happen.
	if t.session.Terms.Mode == jobrunner.Apply {
		report.LastRun = maps.Clone(state.LastRun)
	}

	need := &report.Need
	need.Priority = t.Policy.Priority
	for _, job := range report.Jobs {
		report.Warn(job, state.WhyNeverFits(job.Job))
		job.DeferredSince = state.DeferredSince[job.Job]
		if job.DeferredSince.IsZero() || job.Status == reports.Skipped {
			continue
		}
		// Progress starts the wait anew.
		waited := min(t.Started.Sub(job.DeferredSince), t.Started.Sub(state.LastRun[job.Job]))
		need.Waited = max(need.Waited, waited)
		need.Urgent = need.Urgent || need.Waited >= t.Policy.MaxDefer
	}
}
