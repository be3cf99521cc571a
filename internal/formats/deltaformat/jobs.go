package deltaformat

import (
	"context"
	"fmt"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/schedule/format"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/policies"
)

// Run implements format.Housekeeper.
func (t *Table) Run(ctx context.Context, job *format.Job) error {
	switch job.Order.Job {
	case jobs.Vacuum:
		return t.vacuum(ctx, job)
	case jobs.Checkpoint:
		return t.checkpoint(ctx, job)
	case jobs.CleanLog:
		return t.cleanLog(ctx, job)
	case jobs.Expire:
		return t.expireRows(ctx, job)
	case jobs.Undo:
		return t.undo(ctx, job)
	case jobs.Restore:
		return t.restore(ctx, job)
	case jobs.Repair:
		return t.repair(ctx, job)
	case jobs.EmptyCommit:
		return t.commitNothing(ctx, job)
	case jobs.Publish:
		return t.publish(ctx, job)
	default:
		return fmt.Errorf("%w: a Delta table has no job %s", table.ErrRefused, job.Order.Job)
	}
}

// readAfresh reads the latest version for one job, and the policy that goes with it.
func (t *Table) readAfresh(ctx context.Context, job *format.Job, needs delta.Job) (*delta.State, policies.Policy, error) {
	state, err := t.stateFor(ctx, job)
	if err != nil {
		return nil, policies.Policy{}, err
	}
	policy, err := admit(job, state, needs)
	if err == nil {
		warnOfOverrides(job, state, policy)
	}
	return state, policy, err
}

// stateFor lets the dry runs of a turn share the version that the turn has just read and verified.
func (t *Table) stateFor(ctx context.Context, job *format.Job) (*delta.State, error) {
	t.isFresh = t.isFresh && job.Scheduled && job.DryRun
	if t.isFresh {
		return t.state, nil
	}
	return t.delta.State(ctx)
}

// admit returns the table's policy, unless the job must refuse the table.
func admit(job *format.Job, state *delta.State, needs delta.Job) (policies.Policy, error) {
	job.ReportVersion(state.Version)
	if err := state.Check(needs); err != nil {
		return policies.Policy{}, err
	}
	return job.Settings.Resolve(&state.Metadata)
}
