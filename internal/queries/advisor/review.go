package advisor

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/maintainer/maintainer/internal/planned"
	"github.com/maintainer/maintainer/internal/queries/findings"
	"github.com/maintainer/maintainer/internal/queries/simulate"
	"github.com/maintainer/maintainer/internal/rewrite/cube"
	"github.com/maintainer/maintainer/internal/rewrite/curves"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/internal/table/schema"
	"github.com/maintainer/maintainer/internal/text/units"
	"github.com/maintainer/maintainer/planner"
)

// shownLayouts is how many of the best the findings list.
const shownLayouts = 3

// A review is one comparison of layouts.
type review struct {
	*Advisor
	*simulate.Simulation

	// bytes is the table's size, and sortableBytes that of the files which the policy lets a sort take.
	bytes, sortableBytes int64

	// bytesAfter is the table's size once those are rewritten.
	bytesAfter float64

	// sortedBytes has, of those, the ones that are in each order already.
	sortedBytes map[cube.Layout]int64

	// current is nil where the table has no keys, chosen or declared.
	current *simulate.Prediction

	// isRefused means that the table cannot be rewritten, and so was not sampled.
	isRefused bool
}

// Review simulates the workload on the table, completes the findings, and puts any better keys in the record.
func (a *Advisor) Review(ctx context.Context) error {
	if len(a.Record.Workload.Patterns) == 0 || table.SizeOf(a.table.Snapshot.Files()) == 0 {
		a.Findings.Verdict = a.whyNothingToReview()
		return nil
	}
	r, err := a.simulate(ctx)
	if err != nil {
		return err
	}
	var ranked []*simulate.Prediction
	// A pass has no use for layouts that it may not choose.
	if !a.table.IsPass || !a.HasDeclaredKeys() {
		ranked = r.Search(a.table.Policy.ZOrder.Curve)
	}
	chosen, verdict := r.decide(ranked)
	r.describe(ranked, chosen)
	a.Findings.Verdict = verdict
	r.record(chosen)
	return nil
}

func (a *Advisor) whyNothingToReview() string {
	switch {
	case len(a.Record.Workload.Patterns) > 0:
		return "the table has no files"
	case a.Findings.OfNamesakes > 0:
		return "no query reads this table; one with its name, at another location or in another database, has " + units.Count(a.Findings.OfNamesakes, "scan")
	case a.Findings.Read.Queries > 0:
		return "no query names this table by its location, its name in a catalog or the policy, or its folder's name"
	default:
		return "no query of this table is known; give some with --queries, or `queries` in the policy"
	}
}

// Verdict is why the table has the keys that it has, or none, as of the last review.
func (a *Advisor) Verdict() string {
	switch {
	case a.Findings.Verdict != "":
		return a.Findings.Verdict
	case a.Record.LastReview.Verdict != "":
		return a.Record.LastReview.Verdict
	default:
		return a.whyNothingToReview()
	}
}

func (a *Advisor) simulate(ctx context.Context) (*review, error) {
	request := planner.Request{Table: a.table.Snapshot, Policy: a.table.Policy, Now: a.table.Now, Pass: true, Full: true}
	whole, keys, err := a.planWholeSort(request)
	if err != nil {
		return nil, err
	}
	r := &review{Advisor: a, bytes: table.SizeOf(a.table.Snapshot.Files()), sortedBytes: map[cube.Layout]int64{}}
	for _, bin := range whole.Bins {
		for _, f := range bin.Files {
			_, tags := cube.Of(f)
			r.sortedBytes[tags] += f.Size()
			r.sortableBytes += f.Size()
		}
	}
	rewriter, err := planned.NewRewriter(request, a.table.Resources)
	r.isRefused = errors.Is(err, table.ErrRefused)
	if err != nil && !r.isRefused {
		return nil, err
	}
	input := a.inputFor(whole)
	if rewriter != nil {
		input.Shrink = findShrink(ctx, rewriter, whole.Bins, r.sortableBytes)
	}
	r.bytesAfter = float64(r.bytes - r.sortableBytes)
	for _, files := range input.Cubes {
		r.bytesAfter += input.BytesAfter(files)
	}
	current, hasKeys := a.layoutOf(keys)
	if hasKeys {
		input.Needed = current.Keys
	}
	r.Simulation, err = simulate.New(ctx, input, rewriter)
	if err != nil {
		return nil, err
	}
	if len(r.Unread) > 0 {
		a.Warnings = append(a.Warnings, "left "+units.Count(len(r.Unread), "file")+" out of the sample of rows; `maintainer check` says what is wrong")
	}
	if hasKeys {
		reads := r.Predict(current)
		r.current = &simulate.Prediction{Layout: current, Reads: reads, Mean: r.Mean(reads)}
	}
	return r, nil
}

// planWholeSort finds the cubes that a sort of every file would make, which do not depend on its keys.
// It also returns the table's keys, declared or chosen, or nil.
func (a *Advisor) planWholeSort(request planner.Request) (planner.Rewrite, *findings.Keys, error) {
	if a.columns.IsClustered && len(a.columns.ClusteringKeys) == 0 {
		return planner.Rewrite{}, nil, nil
	}
	if a.HasDeclaredKeys() {
		plan, err := planner.Cluster(request)
		order := plan.Policy.ZOrder
		return plan, &findings.Keys{By: order.By, Curve: order.Curve, Weights: order.Weights}, err
	}
	likely := a.likelyKeys()
	switch {
	case a.Record.Keys != nil:
		Apply(*a.Record.Keys, &request.Policy)
	case likely != nil:
		Apply(findings.Keys{By: schema.Paths(likely[:1]), Curve: curves.ZOrder}, &request.Policy)
	default:
		return planner.Rewrite{}, nil, nil
	}
	plan, err := planner.Cluster(request)
	return plan, a.Record.Keys, err
}

func (a *Advisor) inputFor(plan planner.Rewrite) simulate.Input {
	input := simulate.Input{
		Table:       a.table.Snapshot,
		Columns:     a.columns,
		Workload:    &a.Record.Workload,
		TargetBytes: a.table.Policy.Compact.TargetBytes,
	}
	for _, bin := range plan.Bins {
		input.Cubes = append(input.Cubes, bin.Files)
	}
	return input
}

func (r *review) rewriteBytes(layout simulate.Layout) int64 {
	return r.sortableBytes - r.sortedBytes[r.tagsOf(layout)]
}

func (r *review) record(chosen *simulate.Prediction) {
	record := r.Record
	now := r.table.Now.UTC()
	record.IsChanged = true
	record.LastReview = Review{At: now, Files: len(r.table.Snapshot.Files()), Bytes: r.bytes, Verdict: r.Findings.Verdict, ReadRatio: 1}
	if kept := r.inForce(chosen); kept != nil && r.Mean(r.Reach) > 0 {
		record.LastReview.ReadRatio = rounded(kept.Mean / r.Mean(r.Reach))
	}
	if chosen == nil || r.HasDeclaredKeys() {
		return
	}
	change := &findings.KeyChange{From: record.Keys, To: keysOf(chosen.Layout), Reason: r.Findings.Verdict}
	if record.Unreported != nil {
		// No sort has begun on those keys, so the table still has the ones before.
		change.From = record.Unreported.From
	}
	record.Previous = change.From
	record.Keys = &change.To
	record.ChosenAt = now
	record.Unreported = change
}

// inForce is the layout that the table is to have after the review, or nil.
func (r *review) inForce(chosen *simulate.Prediction) *simulate.Prediction {
	if chosen == nil || r.HasDeclaredKeys() {
		return r.current
	}
	return chosen
}

func (r *review) describe(ranked []*simulate.Prediction, chosen *simulate.Prediction) {
	found := &r.Findings
	found.Now = new(readsOf(r.Mean(r.Now), float64(r.bytes)))
	found.Columns = r.describeColumns()
	found.BloomFilters = r.adviseBloomFilters(r.inForce(chosen))

	// Other weights for the same columns would crowd out the layouts that differ in what they serve.
	var shown []*simulate.Prediction
	for _, next := range ranked {
		isLikeShown := slices.ContainsFunc(shown, func(p *simulate.Prediction) bool { return hasSameColumns(p.Layout, next.Layout) })
		if len(shown) < shownLayouts && !isLikeShown || next == chosen {
			shown = append(shown, next)
		}
	}
	if r.current != nil && !slices.ContainsFunc(shown, func(p *simulate.Prediction) bool { return p.Equal(r.current.Layout) }) {
		shown = append(shown, r.current)
	}
	for _, p := range shown {
		found.Layouts = append(found.Layouts, r.describeLayout(p))
	}
	if chosen != nil && !r.HasDeclaredKeys() {
		found.Chosen = new(r.describeLayout(chosen))
	}
}

// hasSameColumns takes equal weights for a layout of its own, since that is what a person would have chosen.
func hasSameColumns(a, b simulate.Layout) bool {
	isMissing := func(key *schema.Field) bool { return !slices.Contains(b.Keys, key) }
	return len(a.Keys) == len(b.Keys) && !slices.ContainsFunc(a.Keys, isMissing) && (a.Weights == nil || b.Weights != nil)
}

func (r *review) describeLayout(p *simulate.Prediction) findings.Layout {
	return findings.Layout{
		Keys:         keysOf(p.Layout),
		Reads:        readsOf(p.Mean, r.bytesAfter),
		RewriteBytes: r.rewriteBytes(p.Layout),
		RepaidAfter:  r.repaidAfter(p),
		IsCurrent:    r.current != nil && p.Equal(r.current.Layout),
	}
}

func readsOf(share, tableBytes float64) findings.Reads {
	return findings.Reads{ReadShare: rounded(share), ReadBytes: int64(share * tableBytes)}
}

func rounded(share float64) float64 { return math.Round(share*1e6) / 1e6 }
