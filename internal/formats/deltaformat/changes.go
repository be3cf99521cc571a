package deltaformat

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/deltalog/commit"
	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/operate/expiry"
	"github.com/maintainer/maintainer/internal/operate/expiry/deltaexpiry"
	"github.com/maintainer/maintainer/internal/operate/history"
	"github.com/maintainer/maintainer/internal/operate/repair"
	"github.com/maintainer/maintainer/internal/operate/restore"
	"github.com/maintainer/maintainer/internal/operate/undo/deltaundo"
	"github.com/maintainer/maintainer/internal/schedule/format"
	"github.com/maintainer/maintainer/policies"
)

const emptyCommitOperation = "EMPTY COMMIT"

func (t *Table) expireRows(ctx context.Context, job *format.Job) error {
	if _, err := t.LoadFiles(ctx); err != nil {
		return err
	}
	job.Warn(t.Warnings()...)
	return expiry.Run(ctx, deltaexpiry.New(t.snapshot, func(ctx context.Context) (policies.Policy, error) {
		policy, err := admit(job, t.state, delta.Change)
		if err != nil {
			return policy, err
		}
		return policy, job.WarnIfOnlyPlanned(policy, t.CheckCommit(ctx, policy, job.DryRun))
	}), job)
}

func (t *Table) restore(ctx context.Context, job *format.Job) error {
	latest, policy, err := t.readAfresh(ctx, job, delta.Change)
	if err != nil {
		return err
	}
	latest, err = latest.Verify(ctx)
	if err != nil {
		return err
	}
	target, err := history.StateAt(ctx, latest, job.Order.AsOf, policy.Zone)
	if err != nil {
		return err
	}
	target, err = target.Verify(ctx)
	if err != nil {
		return err
	}
	job.Warn(warningsOf(target)...)
	job.Warn(warningsOf(latest)...)
	current, err := latest.WithFiles(ctx)
	if err != nil {
		return err
	}
	result, err := restore.Run(ctx, current, target, restore.Options{
		AsOf:       job.Order.AsOf,
		DryRun:     job.DryRun,
		AllowShort: job.Order.Retention.AllowShort,
		NotAfter:   job.CommitsEnd(),
		Admit: func(state *delta.State) (time.Duration, error) {
			_, retention, err := t.admitReturn(ctx, job, state, delta.Change)
			return retention, err
		},
	})
	// An error may also come after the commit, which must then be reported.
	if err != nil && !result.Committed {
		return err
	}
	result.Report(job, target.Version)
	return err
}

// admitReturn is for a job that brings removed files back. It returns the shorter
// of the table's retention, which other engines go by, and the policy's.
func (t *Table) admitReturn(ctx context.Context, job *format.Job, state *delta.State, needs delta.Job) (policies.Policy, time.Duration, error) {
	policy, err := admit(job, state, needs)
	if err != nil {
		return policy, 0, err
	}
	// A retention that cannot be read could be anything, so it counts as 0.
	retention, _ := state.Metadata.FileRetention()
	if ours := policy.Vacuum.Retain.Period; ours != nil {
		retention = min(retention, *ours)
	}
	return policy, retention, t.checkCommit(ctx, state, policy, job.DryRun)
}

func (t *Table) undo(ctx context.Context, job *format.Job) error {
	if _, err := t.LoadFiles(ctx); err != nil {
		return err
	}
	job.Warn(t.Warnings()...)
	result, err := deltaundo.Run(ctx, t.snapshot, deltaundo.Options{
		Version:    job.Order.AsOf.Version,
		DryRun:     job.DryRun,
		Resources:  job.Resources,
		AllowShort: job.Order.Retention.AllowShort,
		NotAfter:   job.CommitsEnd(),
		Admit: func(state *delta.State) (policies.Policy, time.Duration, error) {
			return t.admitReturn(ctx, job, state, delta.Rewrite)
		},
	})
	return result.Report(job, err)
}

func (t *Table) repair(ctx context.Context, job *format.Job) error {
	if _, err := t.LoadFiles(ctx); err != nil {
		return err
	}
	job.ReportVersion(t.snapshot.Version)
	loss, committed, err := repair.Run(ctx, t.snapshot, repair.Options{
		NotAfter: job.CommitsEnd(),
		Approve: func(state *delta.State, loss repair.Loss) (bool, error) {
			return t.approveRepair(ctx, job, state, loss)
		},
	})
	loss.Report(job)
	if committed {
		job.Report.Versions = []int64{t.snapshot.Version}
		job.ReportVersion(t.snapshot.Version)
	}
	return err
}

func (t *Table) approveRepair(ctx context.Context, job *format.Job, state *delta.State, loss repair.Loss) (bool, error) {
	policy, err := admit(job, state, delta.Change)
	if err != nil {
		return false, err
	}
	if err := loss.CheckConfirmed(job); err != nil {
		return false, err
	}
	if err := t.checkCommit(ctx, state, policy, job.DryRun); err != nil {
		return false, err
	}
	if job.DryRun {
		return false, nil
	}
	slog.Warn("giving up "+loss.String(), "table", job.TableReport.Label())
	return true, nil
}

// commitNothing commits a version that changes no row, unless a writer has committed since it was ordered.
func (t *Table) commitNothing(ctx context.Context, job *format.Job) error {
	if _, err := t.LoadFiles(ctx); err != nil {
		return err
	}
	committed, err := commit.Apply(ctx, t.snapshot, job.CommitsEnd(), func() (*commit.Change, error) {
		return t.planEmptyCommit(ctx, job)
	})
	if committed {
		job.ReportWork()
		job.Report.Versions = []int64{t.snapshot.Version}
		job.ReportVersion(t.snapshot.Version)
	}
	// The jobs that follow read the table afresh, and after an error the snapshot may be half refreshed.
	t.UnloadFiles()
	if errors.Is(err, commit.ErrWindowClosed) {
		return jobs.Deferral(commit.ErrWindowClosed.Error())
	}
	return err
}

func (t *Table) planEmptyCommit(ctx context.Context, job *format.Job) (*commit.Change, error) {
	if t.state.Version > job.Order.AfterVersion {
		job.Report.Reason = "another writer has made the commit"
		return nil, nil
	}
	kind := delta.Change
	if t.isManaged() {
		// It changes no row, and is a step of a purge.
		kind = delta.Rewrite
	}
	policy, err := admit(job, t.state, kind)
	if err != nil {
		return nil, err
	}
	if err := t.CheckCommit(ctx, policy, job.DryRun); err != nil {
		return nil, err
	}
	if job.DryRun {
		job.ReportWork()
		return nil, nil
	}
	return &commit.Change{Operation: emptyCommitOperation, Parameters: map[string]any{}}, nil
}
