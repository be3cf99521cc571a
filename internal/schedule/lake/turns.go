package lake

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/maintainer/maintainer/internal/observe/reports"
)

// A candidate is a table with work.
type candidate struct {
	index int

	// survey found that work. It is nil for the only table of a pass.
	survey *reports.Table
}

// work gives candidates their turns until the run time is over, and defers the others.
func (r *run) work(ctx, runTime context.Context, candidates []candidate) {
	slices.SortFunc(candidates, func(a, b candidate) int {
		return cmp.Or(compareNeeds(a.survey.Need, b.survey.Need), cmp.Compare(a.index, b.index))
	})
	left := r.takeTurns(runTime, candidates)
	r.forEach(len(left), func(i int) { r.giveUp(ctx, left[i]) })
}

// takeTurns returns the candidates for which the pass ended too soon.
func (r *run) takeTurns(ctx context.Context, candidates []candidate) []candidate {
	var turns sync.WaitGroup
	defer turns.Wait()
	atOnce := cmp.Or(r.Limits.TablesAtOnce, defaultTablesAtOnce)
	if !r.Recurring {
		atOnce = min(atOnce, len(candidates))
	}
	for place, next := range candidates {
		options := r.optionsFor(next.index)
		options.Budget = r.Budget
		options.RewritesStart = r.rewritesStart
		options.RewritesEnd = r.rewritesEnd
		options.OutOfTime = r.outOfTime
		heldBytes := r.memory.turns
		if next.survey != nil {
			r.ranked++
			next.survey.Rank = r.ranked
			options.MemoryBytes, heldBytes = r.memory.forTurn(atOnce, next.survey.Need.ListBytes)
		}
		release, err := r.lake.turnMemory.take(ctx, heldBytes, r.memory.turns)
		if err != nil {
			return candidates[place:]
		}

		claimed := make(chan struct{})
		options.Claimed = sync.OnceFunc(func() { close(claimed) })
		turns.Go(func() {
			defer release()
			member := r.tables[next.index]
			report := next.addSurveyTo(r.passOver(ctx, next.index, options))
			// The next table need not wait for the history to be written.
			options.Claimed()
			r.Runner.Record(ctx, member.Table, member.Cached, report)
			r.finish(next.index, report)
		})
		// The budget goes by rank, and not to whoever plans fastest.
		if r.Budget != nil && next.mayRewrite() {
			<-claimed
		}
	}
	return nil
}

// mayRewrite is also true for a purge, whose size a survey does not know.
func (c candidate) mayRewrite() bool {
	return c.survey != nil && (c.survey.Need.Bytes > 0 || c.survey.Need.Urgent)
}

func (c candidate) addSurveyTo(report *reports.Table) *reports.Table {
	if c.survey != nil {
		report.Rank = c.survey.Rank
		report.Health = cmp.Or(report.Health, c.survey.Health)
		report.Add(c.survey.Traffic)
	}
	return report
}

// giveUp reports a candidate that got no turn, because of an interrupt or the run time.
func (r *run) giveUp(ctx context.Context, left candidate) {
	member := r.tables[left.index]
	switch {
	case ctx.Err() != nil:
		r.finish(left.index, left.addSurveyTo(r.reportUnreached(ctx, left.index)))
	case left.survey == nil:
		report := reports.New(member.Table)
		report.Fail(r.outOfTime)
		r.finish(left.index, report)
	default:
		r.Runner.Defer(ctx, member.Table, member.Cached, left.survey, r.outOfTime)
		r.finish(left.index, left.survey)
	}
}
