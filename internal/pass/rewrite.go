package pass

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/maintainer/maintainer/compact"
	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/rewrite"
	"github.com/maintainer/maintainer/internal/stores"
	"github.com/maintainer/maintainer/internal/units"
	"github.com/maintainer/maintainer/planner"
	"github.com/maintainer/maintainer/policies"
	"github.com/maintainer/maintainer/zorder"
)

// maxRounds bounds how often a job plans again, before it leaves the rest to faster writers.
const maxRounds = 4

func (v *visit) loadSnapshot(ctx context.Context) (err error) {
	if v.snapshot == nil {
		v.snapshot, err = v.table.Snapshot(ctx)
	}
	if err == nil {
		v.saw(&v.snapshot.State)
	}
	return err
}

func (v *visit) plan(ctx context.Context, order Order) (planner.Rewrite, error) {
	if err := v.loadSnapshot(ctx); err != nil {
		return planner.Rewrite{}, err
	}
	if err := v.snapshot.Check(delta.Rewrite); err != nil {
		return planner.Rewrite{}, err
	}
	policy, err := v.settings.Resolve(&v.snapshot.Metadata)
	if err != nil {
		return planner.Rewrite{}, err
	}
	request := planner.Request{Snapshot: v.snapshot, Policy: policy, Now: v.table.Clock.Now(), Pass: v.round != nil, Full: order.Full}
	if v.round != nil || policy.Commit == policies.Exclusive && stores.IsS3(v.table.Store.Location()) {
		var open bool
		if open, request.NotAfter = policy.Window.Open(request.Now.In(policy.Zone)); !open {
			request.NotAfter = request.Now
		}
	}
	if !order.Full && (order.Job == ZOrder || clusters(&v.snapshot.State, policy)) {
		if request.SortedElsewhere, err = v.sortedBySpark(ctx); err != nil {
			return planner.Rewrite{}, err
		}
	}
	switch order.Job {
	case ZOrder:
		return planner.Cluster(request)
	case Purge:
		dropped, err := compact.WithDroppedColumns(ctx, request, v.Resources)
		if err != nil {
			return planner.Rewrite{}, err
		}
		return planner.Purge(request, dropped)
	default:
		return planner.Compact(request)
	}
}

func (v *visit) rewrite(ctx context.Context, order Order, report *JobReport) error {
	plan, err := v.plan(ctx, order)
	if report.Reason = plan.Reason; err != nil {
		return err
	}
	// An erasure deadline does not wait for writers.
	if v.round != nil && order.Job != Purge {
		busy, err := v.round.leaveBusy(ctx, order.Job, &plan)
		if err != nil {
			return err
		}
		defer reportBusy(report, busy, plan.Policy.WriterQuiet)
	}
	if len(plan.Bins) == 0 {
		return nil
	}
	if _, err := rewrite.NewRewriter(plan.Request, v.Resources); err != nil { // which may refuse
		return err
	}
	if err := v.mayCommit(ctx, &plan.Snapshot.State, plan.Policy); err != nil {
		return err
	}
	measure := func(*delta.State) error { return nil }
	if order.Job == ZOrder {
		if measure, err = prove(ctx, plan, report); err != nil {
			return err
		}
	}
	if v.dryRun {
		describePlan(plan, report)
		return nil
	}
	if err := v.carryOut(ctx, order, plan, report); err != nil {
		report.ReadShares = nil
		return err
	}
	// The work is committed, so a log that was cleaned meanwhile costs only this figure.
	if err := measure(&v.snapshot.State); err != nil {
		report.ReadShares, report.Warnings = nil, append(report.Warnings, "could not measure what queries read: "+describe(err))
	}
	return nil
}

func reportBusy(report *JobReport, files int64, quiet time.Duration) {
	if files > 0 {
		report.Status, report.FilesDeferred = Deferred, report.FilesDeferred+files
		report.Reason += fmt.Sprintf("; an update, delete or merge read the partitions of %s within %s",
			units.Count(files, "file"), units.Duration(quiet))
	}
}

// carryOut runs a plan, and then plans again for the partitions where a bin was
// lost, or where several bins may each have left a file part full.
func (v *visit) carryOut(ctx context.Context, order Order, plan planner.Rewrite, report *JobReport) error {
	var left []error
	for round := 1; len(plan.Bins) > 0; round++ {
		result, err := v.execute(ctx, order.Job, plan)
		report.add(result)
		if left = append(left, result.Left...); err != nil {
			return err
		}
		again := result.DeferredPartitions
		if len(again) == 0 && order.Job == Compact && len(result.Versions) > 0 && len(left) == 0 {
			again, order.Full = crowded(plan), false
		}
		if len(again) == 0 || round == maxRounds {
			break
		}
		if err := v.snapshot.Refresh(ctx); err != nil {
			return err
		}
		if plan, err = v.plan(ctx, order); err != nil {
			// Not a refusal any more, which would promise an untouched table.
			return fmt.Errorf("the table changed during the job: %s", err.Error())
		}
		slices.Sort(again)
		plan.Bins = slices.DeleteFunc(plan.Bins, func(bin planner.Bin) bool {
			_, found := slices.BinarySearch(again, bin.Partition)
			return !found && order.Job != Purge
		})
		// Whoever won the race may be a MERGE that will come again.
		if report.FilesDeferred = 0; v.round != nil && order.Job != Purge {
			busy, err := v.round.leaveBusy(ctx, "", &plan)
			if err != nil {
				return err
			}
			defer reportBusy(report, busy, plan.Policy.WriterQuiet)
		}
	}
	v.saw(&v.snapshot.State)
	return conclude(order, report, left)
}

func (v *visit) execute(ctx context.Context, job Job, plan planner.Rewrite) (compact.Result, error) {
	_, bytes := plan.Files()
	bar, options := v.bar(job, bytes, true), v.Resources
	defer bar.Close()
	if options.Progress = bar.Add; job == ZOrder {
		return zorder.Run(ctx, plan, options)
	}
	return compact.Run(ctx, plan, options)
}

// crowded returns the partitions that have several bins.
func crowded(plan planner.Rewrite) []string {
	var partitions []string
	for i := 1; i < len(plan.Bins); i++ {
		if plan.Bins[i].Partition == plan.Bins[i-1].Partition {
			partitions = append(partitions, plan.Bins[i].Partition)
		}
	}
	return partitions
}

var errNotPurged = errors.New("some deleted data could not be purged")

func conclude(order Order, report *JobReport, left []error) error {
	for _, reason := range left {
		report.Warnings = append(report.Warnings, "left as it is: "+reason.Error())
	}
	switch {
	case order.Job == Purge && len(left) > 0:
		return fmt.Errorf("%w: %w", errNotPurged, errors.Join(left...))
	case report.FilesDeferred > 0:
		report.Status = Deferred
	case len(report.Versions) > 0:
		report.Status = Done
	default:
		report.Reason = "the files that were due cannot be merged, or another writer replaced them"
	}
	return nil
}

func describePlan(plan planner.Rewrite, report *JobReport) {
	report.Status = Planned
	for _, bin := range plan.Bins {
		files, bytes := planner.Rewrite{Bins: []planner.Bin{bin}}.Files()
		report.Bins = append(report.Bins, BinReport{bin.Partition, files, bytes})
		report.Files, report.Bytes = report.Files+int64(files), report.Bytes+bytes
	}
}

func (j *JobReport) add(result compact.Result) {
	j.Files, j.Bytes = j.Files+int64(result.FilesRemoved), j.Bytes+result.BytesRemoved
	j.FilesAdded, j.BytesAdded = j.FilesAdded+int64(result.FilesAdded), j.BytesAdded+result.BytesAdded
	j.Rows, j.RowsPurged = j.Rows+result.Rows, j.RowsPurged+result.RowsPurged
	j.Versions, j.FilesDeferred = append(j.Versions, result.Versions...), int64(result.FilesDeferred)
}
