package pass

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/maintainer/maintainer/compact"
	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/rewrite"
	"github.com/maintainer/maintainer/internal/stores"
	"github.com/maintainer/maintainer/planner"
	"github.com/maintainer/maintainer/policies"
	"github.com/maintainer/maintainer/zorder"
)

// maxRounds bounds how often a job plans again, before it leaves the rest to faster writers.
const maxRounds = 4

func (v *visit) loadSnapshot(ctx context.Context) (err error) {
	if p := v.round; p != nil && v.snapshot == nil {
		if p.Admit != nil {
			if err := p.Admit(ctx, p.state.MemoryForFiles()); err != nil {
				return err
			}
		}
		if v.snapshot, err = p.state.WithFiles(ctx); !errors.Is(err, fs.ErrNotExist) { // or the log was cleaned meanwhile
			return err
		}
	}
	if v.snapshot == nil {
		v.snapshot, err = v.table.Snapshot(ctx)
	}
	if err == nil {
		v.saw(&v.snapshot.State)
	}
	return err
}

func (v *visit) resources() compact.Options {
	options := v.Resources
	if v.round != nil {
		options.MemoryBytes = cmp.Or(v.round.MemoryBytes, options.MemoryBytes)
	}
	return options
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
	if p := v.round; p != nil {
		if request.Policy.ZOrder.CubeBytes = p.Budget.capCube(policy.ZOrder.CubeBytes); p.spread {
			request.Owns = func(partition string) bool { return v.Shard.Owns(v.id + "\x00" + partition) }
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
		dropped, err := compact.WithDroppedColumns(ctx, request, v.resources())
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
	var waiting []backlog
	defer func() {
		for _, left := range waiting {
			report.leave(left)
		}
	}()
	if err := v.leaveToWriters(ctx, order.Job, order.Job, &plan, &waiting); err != nil || len(plan.Bins) == 0 {
		return err
	}
	if p := v.round; p != nil && p.Survey {
		describePlan(plan, report)
		need := &v.report.Need
		need.Due, need.Gain, need.Bytes = true, need.Gain+plan.Gain(), need.Bytes+report.Bytes
		return nil
	}
	if p := v.round; p != nil && !p.RewritesEnd.IsZero() && time.Until(p.RewritesEnd) <= 0 {
		waiting = append(waiting, backlogOf(plan.Bins, string(p.OutOfTime)))
		return nil
	}
	if _, err := rewrite.NewRewriter(plan.Request, v.resources()); err != nil { // which may refuse
		return err
	}
	if err := v.mayCommit(ctx, &plan.Snapshot.State, plan.Policy); err != nil {
		return err
	}
	if waiting = append(waiting, v.claim(&plan)); len(plan.Bins) == 0 {
		return nil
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
	if err := v.carryOut(ctx, order, plan, report, &waiting); err != nil {
		report.ReadShares = nil
		return err
	}
	// The work is committed, so a log that was cleaned meanwhile costs only this figure.
	if err := measure(&v.snapshot.State); err != nil {
		report.ReadShares, report.Warnings = nil, append(report.Warnings, "could not measure what queries read: "+describe(err))
	}
	return nil
}

// leaveToWriters is round.leaveBusy for a job that waits for them, which an erasure does not.
func (v *visit) leaveToWriters(ctx context.Context, job, remember Job, plan *planner.Rewrite, waiting *[]backlog) error {
	if v.round == nil || job == Purge {
		return nil
	}
	busy, err := v.round.leaveBusy(ctx, remember, plan)
	*waiting = append(*waiting, busy)
	return err
}

func (v *visit) claim(plan *planner.Rewrite) backlog {
	if v.round == nil {
		return backlog{}
	}
	if v.round.Claimed != nil {
		defer v.round.Claimed()
	}
	return v.round.Budget.claim(plan)
}

// carryOut runs a plan, and then plans again for the partitions where a bin was
// lost, or where several bins may each have left a file part full.
func (v *visit) carryOut(ctx context.Context, order Order, plan planner.Rewrite, report *JobReport, waiting *[]backlog) error {
	var left []error
	for round := 1; len(plan.Bins) > 0; round++ {
		result, err := v.execute(ctx, order.Job, plan)
		report.add(result)
		if left = append(left, result.Left...); err != nil {
			files, bytes := plan.Files()
			report.FilesDeferred, report.BytesDeferred = int64(files-result.FilesRemoved), bytes-result.BytesRemoved
			return err
		}
		again := result.DeferredPartitions
		if len(again) == 0 && order.Job == Compact && len(result.Versions) > 0 && len(left) == 0 {
			again, order.Full = crowded(plan), false
		}
		overBudget := slices.ContainsFunc(*waiting, func(b backlog) bool { return b.overBudget })
		if len(again) == 0 || round == maxRounds || overBudget {
			break
		}
		if err := v.snapshot.Refresh(ctx); err != nil {
			v.snapshot = nil
			return err
		}
		if plan, err = v.plan(ctx, order); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			// Not a refusal any more, which would promise an untouched table.
			return fmt.Errorf("the table changed during the job: %s", err.Error())
		}
		slices.Sort(again)
		plan.Bins = slices.DeleteFunc(plan.Bins, func(bin planner.Bin) bool {
			_, found := slices.BinarySearch(again, bin.Partition)
			return !found && order.Job != Purge
		})
		// Whoever won the race may be a MERGE that will come again.
		report.FilesDeferred, report.BytesDeferred = 0, 0
		if err := v.leaveToWriters(ctx, order.Job, "", &plan, waiting); err != nil {
			return err
		}
		*waiting = append(*waiting, v.claim(&plan))
	}
	v.saw(&v.snapshot.State)
	return conclude(order, report, left)
}

func (v *visit) execute(ctx context.Context, job Job, plan planner.Rewrite) (compact.Result, error) {
	if p := v.round; p != nil {
		var stop func()
		if !p.RewritesEnd.IsZero() {
			ctx, stop = context.WithDeadlineCause(ctx, p.RewritesEnd, p.OutOfTime)
			defer stop()
		}
		ctx, stop = p.watchBrake(ctx)
		defer stop()
	}
	_, bytes := plan.Files()
	bar, options := v.bar(job, bytes, true), v.resources()
	defer bar.Close()
	run := compact.Run
	if options.Progress = bar.Add; job == ZOrder {
		run = zorder.Run
	}
	result, err := run(ctx, plan, options)
	return result, putOffBy(ctx, err)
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
	j.BytesDeferred, j.Conflicts = result.BytesDeferred, j.Conflicts+int64(result.Conflicts)
}
