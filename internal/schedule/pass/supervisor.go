package pass

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/schedule/jobrunner"
	"github.com/maintainer/maintainer/internal/schedule/tablestate"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/internal/text/units"
	"github.com/maintainer/maintainer/planner"
)

// A supervisor holds a turn's jobs to its limits: the pause, the shard's
// partitions, other writers, the time and the budget.
type supervisor struct{ turn *turn }

func (s supervisor) Permit(ctx context.Context) error { return s.turn.pause.deferIfPaused(ctx) }

func (s supervisor) BeforeLoadingFiles(ctx context.Context) error {
	reserve := s.turn.options.ReserveMemory
	if reserve == nil {
		return nil
	}
	return reserve(ctx, s.turn.table.MemoryToLoadFiles())
}

func (s supervisor) Narrow(job jobs.Name, request *planner.Request) {
	t := s.turn
	request.Policy.ZOrder.CubeBytes = t.options.Budget.capCube(request.Policy.ZOrder.CubeBytes)
	if maxBytes := t.maxBinBytes(job); maxBytes > 0 {
		request.Policy.ZOrder.CubeBytes = min(request.Policy.ZOrder.CubeBytes, maxBytes)
	}
	if t.sharesPartitions {
		id := t.session.Registered.ID()
		request.Owns = func(partition string) bool { return t.runner.Shard.Owns(id + "\x00" + partition) }
	}
}

func (s supervisor) FooterCheck() tablestate.FooterCheck { return s.turn.State.Footers }

func (s supervisor) RecordFooterCheck(check tablestate.FooterCheck) {
	s.turn.State.SetFooterCheck(check)
}

func (s supervisor) Postpone(ctx context.Context, job jobs.Name, plan *planner.Rewrite, isFirst bool) ([]jobrunner.Backlog, error) {
	t := s.turn
	var backlogs []jobrunner.Backlog
	// An erasure has a deadline, so it does not wait for writers.
	if job != jobs.Purge {
		busy, waiting, err := s.leaveBusyPartitions(ctx, job, plan)
		if err != nil {
			return nil, err
		}
		// A later plan covers only some partitions, and says nothing of the others.
		if isFirst {
			t.State.SetWaiting(job, waiting)
		}
		backlogs = append(backlogs, busy)
	}
	end := t.options.RewritesEnd
	if isFirst && !t.isSurvey() && !end.IsZero() && time.Until(end) <= 0 {
		backlogs = append(backlogs, jobrunner.BacklogOf(plan.Bins, string(t.options.OutOfTime)))
		plan.Bins = nil
	}
	return backlogs, nil
}

// leaveBusyPartitions takes out of a plan the partitions that an UPDATE, DELETE
// or MERGE has lately read, since our commit there would fail the next one. It
// returns what it took out, and since when each busy partition has waited.
func (s supervisor) leaveBusyPartitions(ctx context.Context, job jobs.Name, plan *planner.Rewrite) (jobrunner.Backlog, map[string]time.Time, error) {
	quiet := plan.Policy.WriterQuiet
	if quiet == 0 || len(plan.Bins) == 0 {
		return jobrunner.Backlog{}, nil, nil
	}
	isBusy, err := s.turn.table.BusyPartitions(ctx, plan.Now.Add(-quiet))
	if err != nil {
		return jobrunner.Backlog{}, nil, err
	}
	columns, err := plan.Table.Schema()
	if err != nil {
		return jobrunner.Backlog{}, nil, err
	}
	waitedBefore := s.turn.State.Waiting[job]
	waiting := map[string]time.Time{}
	var left []planner.Bin
	plan.Bins = slices.DeleteFunc(plan.Bins, func(bin planner.Bin) bool {
		partition := bin.Files[0].Partition()
		if !isBusy(partition) {
			return false
		}
		key := columns.PartitionKey(partition)
		// The first release stored the partition's label in place of its key.
		since := cmp.Or(waitedBefore[key], waitedBefore[bin.Partition], plan.Now)
		// An overdue partition stays on the list until it has been rewritten.
		waiting[key] = since
		if plan.Now.Sub(since) >= plan.Policy.MaxDefer {
			return false
		}
		left = append(left, bin)
		return true
	})
	reason := "an update, delete or merge read their partitions within " + units.Duration(quiet)
	return jobrunner.BacklogOf(left, reason), waiting, nil
}

func (s supervisor) Claim(job jobs.Name, plan *planner.Rewrite) []jobrunner.Backlog {
	t := s.turn
	// A sort has been planned in cubes of that size.
	if maxBytes := t.maxBinBytes(job); maxBytes > 0 && job != jobs.ZOrder {
		splitBins(plan, maxBytes)
	}
	tooLarge := t.options.Budget.takeOutTooLarge(plan)
	unaffordable := t.options.Budget.claim(plan)
	if t.options.Claimed != nil {
		t.options.Claimed()
	}
	t.noteAttempt(job, *plan, t.options.Budget.warningOf(tooLarge))
	return []jobrunner.Backlog{tooLarge, unaffordable}
}

func (s supervisor) Afford(files []*table.File) ([]*table.File, string) {
	return s.turn.options.Budget.claimFiles(files)
}

func (s supervisor) Watch(ctx context.Context) (context.Context, func()) {
	options := s.turn.options
	if options.RewritesEnd.IsZero() {
		return s.turn.pause.watch(ctx)
	}
	ctx, cancelDeadline := context.WithDeadlineCause(ctx, options.RewritesEnd, options.OutOfTime)
	ctx, stopWatching := s.turn.pause.watch(ctx)
	return ctx, func() {
		stopWatching()
		cancelDeadline()
	}
}
