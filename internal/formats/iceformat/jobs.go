package iceformat

import (
	"context"
	"fmt"
	"time"

	"github.com/maintainer/maintainer/internal/iceberg/expire"
	"github.com/maintainer/maintainer/internal/iceberg/icetable"
	"github.com/maintainer/maintainer/internal/iceberg/merge"
	"github.com/maintainer/maintainer/internal/iceberg/orphans"
	"github.com/maintainer/maintainer/internal/iceberg/retention"
	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/policycheck"
	"github.com/maintainer/maintainer/internal/schedule/format"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/internal/text/units"
	"github.com/maintainer/maintainer/policies"
)

// Run implements format.Housekeeper.
func (t *Table) Run(ctx context.Context, job *format.Job) error {
	switch job.Order.Job {
	case jobs.Checkpoint:
		return t.mergeManifests(ctx, job)
	case jobs.CleanLog:
		return t.expireSnapshots(ctx, job)
	case jobs.Vacuum:
		return t.vacuum(ctx, job)
	case jobs.Expire:
		return t.expireRows(ctx, job)
	case jobs.Undo:
		return t.undo(ctx, job)
	case jobs.Restore:
		return t.restore(ctx, job)
	case jobs.Repair:
		return t.repair(ctx, job)
	default:
		return fmt.Errorf("%w: an Iceberg table has no job %s", table.ErrRefused, job.Order.Job)
	}
}

// readAfresh reads the latest version for one job, and the policy that goes with it.
func (t *Table) readAfresh(ctx context.Context, job *format.Job) (*icetable.State, policies.Policy, error) {
	state, err := t.ice.Load(ctx)
	if err != nil {
		return nil, policies.Policy{}, err
	}
	policy, err := admit(job, state)
	return state, policy, err
}

// admit returns the table's policy, unless the job must refuse the table.
func admit(job *format.Job, state *icetable.State) (policies.Policy, error) {
	job.ReportVersion(state.Version())
	if err := state.CheckChange(); err != nil {
		return policies.Policy{}, err
	}
	// Where --retain takes the policy's place, only what becomes of the flag matters.
	if job.Order.Retention.Period == nil {
		job.Warn(policycheck.IcebergOverrides(job.Settings, state.Properties)...)
	}
	return job.Settings.ResolveIceberg(state.Properties)
}

func (t *Table) mergeManifests(ctx context.Context, job *format.Job) error {
	state, policy, err := t.readAfresh(ctx, job)
	if err != nil {
		return err
	}
	result, err := merge.Run(ctx, state, merge.Options{DropRemoved: policy.Purge.EraseLog, DryRun: job.DryRun})
	job.Warn(result.Warnings...)
	report := job.Report
	report.Conflicts = int64(result.Races)
	if err != nil {
		return err
	}
	if result.Replaced == 0 {
		report.Reason = "no two small manifests can be merged"
		return nil
	}
	job.ReportWork()
	report.Files = result.Files
	report.Bytes = result.Bytes
	report.Reason = units.Count(result.Replaced, "manifest") + " to merge"
	if result.Committed != nil {
		report.Reason = fmt.Sprintf("%s merged into %s", units.Count(result.Replaced, "manifest"), units.Number(result.Written))
		job.ReportVersion(result.Committed.Version())
	}
	return nil
}

// ExpiryOptions are those of a pass, for a policy that the settings have resolved to.
func ExpiryOptions(policy policies.Policy, settings policies.Settings) expire.Options {
	options := expire.Options{
		Keep: policy.Vacuum.KeepVersions,
		// On an idle table, the last snapshot that changed rows is the one that still has the deleted ones.
		IgnoreReaders: policy.Purge.EraseWithin > 0,
	}
	// The period is nil where the table's limits cannot be read, which stops the expiry.
	if period := policy.Checkpoint.RetainLog.Period; period != nil {
		options.Age = *period
	}
	if stated := settings.Stated().Checkpoint.RetainLog.Period; stated != nil {
		options.AtLeast = *stated
	}
	return options
}

// expiryOptionsOf adds a job's flags to the policy.
func expiryOptionsOf(job *format.Job, state *icetable.State) (expire.Options, error) {
	policy, err := admit(job, state)
	if err != nil {
		return expire.Options{}, err
	}
	limits, err := retention.Read(state.Properties)
	if err != nil {
		return expire.Options{}, err
	}
	flags := job.Order.Retention
	tablesOwn := func() (time.Duration, error) { return limits.SnapshotAge, nil }
	options := ExpiryOptions(policy, job.Settings)
	options.Age, err = policycheck.JoinRetentions(flags, policy.Checkpoint.RetainLog, tablesOwn).Resolve(limits.SnapshotAge)
	if err != nil {
		return options, err
	}
	job.Warn(policycheck.RetainFlagOverride(flags, options.Age))
	if flags.Period != nil {
		options.AtLeast = options.Age
	}
	options.IgnoreWriters = flags.AllowShort
	options.IgnoreReaders = options.IgnoreReaders || flags.AllowShort
	options.DryRun = job.DryRun
	return options, nil
}

func (t *Table) expireSnapshots(ctx context.Context, job *format.Job) error {
	var options expire.Options
	result, err := expire.Run(ctx, t.ice, func(state *icetable.State) (_ expire.Options, err error) {
		options, err = expiryOptionsOf(job, state)
		return options, err
	})
	job.Report.Conflicts = int64(result.Races)
	if err != nil {
		return err
	}
	job.Warn(result.Holds...)
	job.Warn(result.Warnings...)
	job.Report.Reason = describeExpiry(result.Plan, options)
	if !result.IsEmpty() {
		job.ReportWork()
	}
	return nil
}

func describeExpiry(plan expire.Plan, options expire.Options) string {
	if plan.IsEmpty() {
		return "no snapshot can expire at a retention of " + units.Duration(options.Age)
	}
	reason := fmt.Sprintf("%s past the retention of %s", units.Count(len(plan.Snapshots), "snapshot"), units.Duration(options.Age))
	if len(plan.Refs) > 0 {
		reason += fmt.Sprintf(", and %s (%s)", units.Count(len(plan.Refs), "aged ref"), units.FirstFew(plan.Refs))
	}
	return reason
}

// vacuum lists the table even when it is asked to be lite, since no metadata names the files that an expiry has freed.
func (t *Table) vacuum(ctx context.Context, job *format.Job) error {
	state, policy, err := t.readAfresh(ctx, job)
	if err != nil {
		return err
	}
	options, err := vacuumOptionsOf(job, policy)
	if err != nil {
		return err
	}
	progress := format.LazyBar{Job: job}
	options.Progress = progress.Show
	result, err := orphans.Run(ctx, state, options)
	progress.Close()
	job.ReportDeleted(result.Names, result.Bytes)
	job.Warn(result.Warnings...)
	if err != nil {
		return err
	}
	job.Report.Reason = fmt.Sprintf("%s past the retention of %s", units.Count(len(result.Names), "unreachable file"), units.Duration(options.Retention))
	if result.Waiting > 0 {
		job.Report.Reason += fmt.Sprintf(", and %s more that must wait %s after an expiry", units.Number(result.Waiting), units.Duration(options.AfterExpiry))
	}
	job.WarnOverLimit(policy)
	return nil
}

func vacuumOptionsOf(job *format.Job, policy policies.Policy) (orphans.Options, error) {
	flags := job.Order.Retention
	tablesOwn := func() (time.Duration, error) { return retention.Orphans, nil }
	period, err := policycheck.JoinRetentions(flags, policy.Vacuum.Retain, tablesOwn).Resolve(retention.Orphans)
	if err != nil {
		return orphans.Options{}, err
	}
	job.Warn(policycheck.RetainFlagOverride(flags, period))
	options := orphans.Options{
		Retention:      period,
		AfterExpiry:    min(retention.AfterExpiry, period),
		Keep:           policy.Vacuum.KeepVersions,
		Remember:       job.Scheduled,
		MaxDeleteBytes: job.DeleteLimit(policy),
		DryRun:         job.DryRun,
	}
	if flags.AllowShort {
		options.AfterExpiry = 0
	}
	return options, nil
}

// RemainingFiles implements format.History. It lists the table, and so needs neither a start nor suspects.
func (t *Table) RemainingFiles(ctx context.Context, _, to time.Time, _ []string) ([]string, error) {
	latest, err := t.ice.Load(ctx)
	if err != nil {
		return nil, err
	}
	return orphans.Remaining(ctx, latest, to, t.settings.Stated().Purge.EraseLog)
}
