package lake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/parallel"
	"github.com/maintainer/maintainer/internal/schedule/pass"
	"github.com/maintainer/maintainer/internal/text/units"
)

// A run is a pass that is under way.
type run struct {
	Pass
	lake   *Lake
	tables []Table
	memory memoryPlan

	// ranked counts the tables that have been given a rank.
	ranked int

	// These are zero where the pass has no run time.
	outOfTime     jobs.Deferral
	rewritesStart time.Time
	rewritesEnd   time.Time
}

// Run makes a pass, and returns when it is through with every table.
func (l *Lake) Run(ctx context.Context, terms Pass, tables []Table) {
	r := &run{Pass: terms, lake: l, tables: tables, memory: planMemory(terms.Limits.MemoryBytes, terms.Recurring)}
	r.Budget = cmp.Or(r.Budget, r.NewBudget())
	l.cache.Capacity.Store(r.memory.cache)

	runTime, cancel := r.limitRunTime(ctx)
	defer cancel()

	if r.Preview {
		r.previewEach(runTime)
		return
	}
	// A lone table has nothing to be ranked against, so it needs no survey.
	if len(tables) == 1 && !r.Recurring {
		r.work(ctx, runTime, []candidate{{index: 0}})
		return
	}
	unsurveyed := r.surveyOrder()
	for len(unsurveyed) > 0 {
		var candidates []candidate
		candidates, unsurveyed = r.survey(runTime, unsurveyed)
		r.work(ctx, runTime, candidates)
	}
}

// limitRunTime returns a context that ends with limits.run_time.
func (r *run) limitRunTime(ctx context.Context) (context.Context, context.CancelFunc) {
	limit := r.Limits.RunTime
	if limit == 0 || r.Preview {
		return context.WithCancel(ctx)
	}
	r.rewritesStart = cmp.Or(r.Started, time.Now())
	end := r.rewritesStart.Add(limit)
	r.outOfTime = jobs.Deferral(fmt.Sprintf("limits.run_time of %s ran out", units.Duration(limit)))
	// The last tenth is for the vacuums and checkpoints behind a rewrite that would take all the time there is.
	r.rewritesEnd = end.Add(-limit / 10)
	return context.WithDeadlineCause(ctx, end, r.outOfTime)
}

// forEach does as many things at once as there may be surveys.
func (r *run) forEach(count int, do func(i int)) {
	// Every table must get a report, so nothing cuts this short.
	_ = parallel.Each(context.Background(), count, r.memory.surveysAtOnce, func(_ context.Context, i int) error {
		do(i)
		return nil
	})
}

func (r *run) optionsFor(index int) pass.Options {
	member := r.tables[index]
	return pass.Options{
		Only:         r.Only,
		Force:        member.Force,
		IgnoresEvery: member.IgnoresEvery,
		Cached:       member.Cached,
		Preview:      r.Preview,
		Recurring:    r.Recurring,
	}
}

// passOver gives a table a survey or a turn, which ends early if the table is revoked.
func (r *run) passOver(ctx context.Context, index int, options pass.Options) *reports.Table {
	ctx, stop := r.untilRevoked(ctx, index)
	defer stop()
	return r.Runner.Pass(ctx, r.tables[index].Table, options)
}

// untilRevoked returns a context that also ends when a table is revoked.
func (r *run) untilRevoked(ctx context.Context, index int) (_ context.Context, stop func()) {
	revoked := r.tables[index].Revoked
	if revoked == nil {
		return ctx, func() {}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	revoke := func() { cancel(context.Cause(revoked)) }
	stopWatching := context.AfterFunc(revoked, revoke)
	// AfterFunc calls from another goroutine, which would be a moment too late.
	if revoked.Err() != nil {
		revoke()
	}
	return ctx, func() {
		stopWatching()
		cancel(nil)
	}
}

func (r *run) finish(index int, report *reports.Table) {
	if !r.Recurring {
		r.tables[index].Cached.Drop()
	}
	if !r.Preview {
		r.Runner.Notify(r.tables[index].Table, report)
	}
	r.Done(index, report)
}

// reportUnreached is for a table that the pass ended before.
func (r *run) reportUnreached(ctx context.Context, index int) *reports.Table {
	report := reports.New(r.tables[index].Table)
	if deferral, ok := errors.AsType[jobs.Deferral](context.Cause(ctx)); ok {
		report.Status = reports.Deferred
		report.Reason = string(deferral)
		return report
	}
	report.Status = reports.Interrupted
	report.Reason = "the pass was interrupted before its turn"
	return report
}
