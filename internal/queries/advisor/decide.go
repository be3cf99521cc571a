package advisor

import (
	"fmt"
	"math"
	"strconv"

	"github.com/maintainer/maintainer/internal/queries/querylog"
	"github.com/maintainer/maintainer/internal/queries/simulate"
	"github.com/maintainer/maintainer/internal/text/units"
)

const (
	// A rewrite reads, sorts and writes every column, and a scan reads only a few.
	// So it is taken to cost as much as this many scans of the same files.
	scansPerRewrite = 10

	// A pass changes the keys only if a month's saving repays the rewrite this many times.
	repayMargin = 2

	// A pattern counts as helped only if it reads less than this share of what it did. A smaller gain may be the simulation's error.
	clearlyLess = 0.8

	// A change must save the scans that it helps this many times what it costs the others, so that only a large
	// shift can undo it. The margin is narrow for the first keys that a user asks for, and wide soon after a pass's change.
	firstKeysMargin  = 1.1
	usualMargin      = 2
	soonAfterMargin  = 4
	soonAfterAChange = querylog.HalfLife

	// leastSaving is the share of all that is read below which a sort is not worth a user's while.
	leastSaving = 0.02

	// A layout that reads over this many times as much as the best is never chosen.
	nearlyBest = 1.25
)

// An effect is what a change does to the share of the table that a scan reads, on average.
type effect struct{ gain, loss float64 }

func (r *review) effectOf(before, after simulate.Reads) effect {
	var e effect
	for i := range before {
		change := r.Frequency(i) * (after[i] - before[i])
		if change > 0 {
			e.loss += change
		} else if after[i] < clearlyLess*before[i] {
			e.gain -= change
		}
	}
	return e
}

// baseline is what a change has to beat: the files as they are, or as they will be once all are in the current order.
func (r *review) baseline() simulate.Reads {
	if r.current != nil && r.current.Mean < r.Mean(r.Now) {
		return r.current.Reads
	}
	return r.Now
}

func (r *review) margin() float64 {
	switch {
	case !r.table.IsPass && r.current == nil:
		return firstKeysMargin
	case r.table.IsPass && r.table.Now.Sub(r.Record.ChosenAt) < soonAfterAChange:
		return soonAfterMargin
	default:
		return usualMargin
	}
}

// decide returns the layout to change to, or nil, and the reason. Where keys are declared, that layout is only advice.
func (r *review) decide(ranked []*simulate.Prediction) (chosen *simulate.Prediction, verdict string) {
	if len(ranked) == 0 {
		return nil, r.whyNoLayouts()
	}
	before := r.baseline()
	for _, candidate := range ranked {
		isCurrent := r.current != nil && candidate.Equal(r.current.Layout)
		if isCurrent || candidate.Mean > nearlyBest*ranked[0].Mean {
			break
		}
		objection := r.objectionTo(candidate, before)
		if objection == "" {
			return candidate, r.caseFor(candidate, before)
		}
		if verdict == "" {
			verdict = objection
		}
	}
	if verdict == "" {
		verdict = r.noneIsBetter()
	}
	return nil, verdict
}

func (r *review) whyNoLayouts() string {
	switch {
	case r.columns.IsClustered && len(r.columns.ClusteringKeys) == 0:
		return "the table is a clustered one without keys, and only ALTER TABLE ... CLUSTER BY can give it some"
	case r.table.IsPass && r.HasDeclaredKeys():
		return "the keys are declared"
	case r.isRefused:
		return "the table cannot be rewritten, so no layout was tried"
	case len(r.Candidates()) == 0:
		return "clustering would not help: no query filters on a column that it could be sorted by, in a way that bounds can serve"
	default:
		return fmt.Sprintf("clustering would not help: no partition fills two files of %s, so there is none to skip", units.Size(r.TargetBytes))
	}
}

func (r *review) noneIsBetter() string {
	if r.current != nil {
		return "no layout is clearly better than the current one"
	}
	return "clustering would not help: no layout reads clearly less than the files as they are"
}

// objectionTo is "" for a layout that is worth changing to.
func (r *review) objectionTo(candidate *simulate.Prediction, before simulate.Reads) string {
	e := r.effectOf(before, candidate.Reads)
	cost := r.rewriteBytes(candidate.Layout)
	saving := r.monthlyBytes(e.gain - e.loss)
	keys := keysOf(candidate.Layout)
	switch {
	case e.gain <= e.loss || !r.table.IsPass && e.gain-e.loss < leastSaving*r.Mean(before):
		return r.noneIsBetter()
	case e.gain < r.margin()*e.loss:
		return fmt.Sprintf("%s would save some queries only %.1f times what it costs others, and a change takes %g times", keys, e.gain/e.loss, r.margin())
	case r.table.IsPass && float64(saving) < repayMargin*scansPerRewrite*float64(cost):
		return fmt.Sprintf("%s would save about %s of reads a month, and a rewrite of %s takes %s to be worth it",
			keys, units.Size(saving), units.Size(cost), units.Size(repayMargin*scansPerRewrite*cost))
	default:
		return ""
	}
}

func (r *review) caseFor(chosen *simulate.Prediction, before simulate.Reads) string {
	saving := r.Mean(before) - chosen.Mean
	text := fmt.Sprintf("a scan would read about %s of the table in place of %s", percent(chosen.Mean), percent(r.Mean(before)))
	cost := r.rewriteBytes(chosen.Layout)
	switch {
	case r.HasDeclaredKeys():
		return fmt.Sprintf("the declared keys stay, though by %s %s", keysOf(chosen.Layout), text)
	case r.table.IsPass:
		return fmt.Sprintf("%s, which saves %s a month for a rewrite of %s", text, units.Size(r.monthlyBytes(saving)), units.Size(cost))
	default:
		return fmt.Sprintf("%s, which repays a rewrite of %s within %s", text, units.Size(cost), units.Count(r.repaidAfter(chosen), "scan"))
	}
}

// percent keeps two digits, since a well-sorted large table is read in very small shares.
func percent(share float64) string {
	digits := max(1-int(math.Floor(math.Log10(max(100*share, 1e-6)))), 0)
	return strconv.FormatFloat(100*share, 'f', digits, 64) + "%"
}

// repaidAfter counts scans. It is 0 for a layout that saves nothing.
func (r *review) repaidAfter(p *simulate.Prediction) int64 {
	savedBytes := (r.Mean(r.baseline()) - p.Mean) * float64(r.bytes)
	if savedBytes < 1 {
		return 0
	}
	return int64(scansPerRewrite*float64(r.rewriteBytes(p.Layout))/savedBytes) + 1
}

// monthlyBytes turns a share of the table for each scan into bytes for the next month's.
func (r *review) monthlyBytes(share float64) int64 {
	return cappedBytes(share * float64(r.bytes) * r.Record.Workload.PerMonth())
}

func cappedBytes(bytes float64) int64 { return int64(min(bytes, 1<<62)) }
