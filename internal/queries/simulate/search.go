package simulate

import (
	"cmp"
	"math"
	"slices"

	"github.com/maintainer/maintainer/internal/rewrite/curves"
	"github.com/maintainer/maintainer/internal/table/schema"
)

const (
	// Beyond maxKeys columns, a cube of a few dozen files has under one halving for each.
	maxKeys = 4

	// A layout must read this much less, for each key, weight or slower curve that it adds, to be ranked above a plainer one.
	// That allows for the error of a prediction, and for rows in a finer mix compressing worse.
	plainness = 0.015
)

// A Prediction is what the workload would read under one layout.
type Prediction struct {
	Layout
	Reads Reads

	// Mean is the share of the table's bytes that a scan reads on average.
	Mean float64
}

func (p *Prediction) score() float64 {
	extras := len(p.Keys) - 1
	if p.Weights != nil {
		extras++
	}
	if p.Curve == curves.Hilbert {
		extras += 2
	}
	return p.Mean * (1 + plainness*float64(extras))
}

// A search tries layouts, each once.
type search struct {
	*Simulation
	curve string
	tried []*Prediction
}

// Search returns the layouts that it tried, from the best. A curve other than "" is the only one that is tried.
//
// It tries each column alone, and the best few together, as a person would. Then it shares out the halvings
// that make a cube's files, moving one at a time to another column for as long as that helps.
func (s *Simulation) Search(curve string) []*Prediction {
	columns := s.Candidates()
	if !s.CanSort() || len(columns) == 0 {
		return nil
	}
	t := &search{Simulation: s, curve: cmp.Or(curve, curves.ZOrder)}
	alone := map[*schema.Field]float64{}
	for _, column := range columns {
		alone[column] = t.try(Layout{Keys: []*schema.Field{column}, Curve: t.curve}).Mean
	}
	slices.SortStableFunc(columns, func(a, b *schema.Field) int { return cmp.Compare(alone[a], alone[b]) })
	t.tryTogether(nil, columns[:min(len(columns), maxKeys)])
	if t.curve != curves.Linear {
		t.climb(columns)
	}
	if curve == "" {
		t.tryOtherCurves()
	}
	t.rank()
	return t.tried
}

func (t *search) rank() {
	slices.SortStableFunc(t.tried, func(a, b *Prediction) int { return cmp.Compare(a.score(), b.score()) })
}

func (t *search) try(layout Layout) *Prediction {
	if i := slices.IndexFunc(t.tried, func(p *Prediction) bool { return p.Equal(layout) }); i >= 0 {
		return t.tried[i]
	}
	reads := t.Predict(layout)
	tried := &Prediction{Layout: layout, Reads: reads, Mean: t.Mean(reads)}
	t.tried = append(t.tried, tried)
	return tried
}

// tryTogether tries, with equal weights, every way to add some of the others to the keys.
func (t *search) tryTogether(keys, others []*schema.Field) {
	for i, next := range others {
		more := append(slices.Clip(keys), next)
		t.try(Layout{Keys: more, Curve: t.curve})
		t.tryTogether(more, others[i+1:])
	}
}

// climb starts from the best layout so far. A column's number of halvings is also its weight.
func (t *search) climb(columns []*schema.Field) {
	t.rank()
	best := t.tried[0]
	halvings := make([]int, len(columns))
	for i := range t.halvings() {
		halvings[slices.Index(columns, best.Keys[i%len(best.Keys)])]++
	}
	// Each step has to gain, so this limit only bounds the work.
	for range t.halvings() {
		var next []int
		for _, moved := range moves(halvings) {
			if tried := t.try(t.layoutOf(columns, moved)); tried.Mean < best.Mean {
				best = tried
				next = moved
			}
		}
		if next == nil {
			return
		}
		halvings = next
	}
}

// halvings is how often the sampled cubes are halved on average to make their files.
func (s *Simulation) halvings() int {
	var sum, weight float64
	for _, sample := range s.samples {
		sum += sample.weight * math.Log2(max(sample.outputs, 1))
		weight += sample.weight
	}
	return max(int(math.Ceil(sum/weight-math.Log2(curves.MostFill))), 2)
}

// moves returns each way to give one halving to another column.
func moves(halvings []int) [][]int {
	var all [][]int
	for from, count := range halvings {
		for to := range halvings {
			if count == 0 || to == from {
				continue
			}
			moved := slices.Clone(halvings)
			moved[from]--
			moved[to]++
			if keys := slices.DeleteFunc(slices.Clone(moved), func(n int) bool { return n == 0 }); len(keys) <= maxKeys {
				all = append(all, moved)
			}
		}
	}
	return all
}

// layoutOf puts the heaviest column first.
func (t *search) layoutOf(columns []*schema.Field, halvings []int) Layout {
	layout := Layout{Curve: t.curve}
	for count := slices.Max(halvings); count > 0; count-- {
		for i, column := range columns {
			if halvings[i] == count {
				layout.Keys = append(layout.Keys, column)
				layout.Weights = append(layout.Weights, count)
			}
		}
	}
	layout.Weights = curves.Reduced(layout.Weights)
	return layout
}

// tryOtherCurves takes the best layout of several columns. A linear sort suits it where the first of them have few values.
func (t *search) tryOtherCurves() {
	t.rank()
	i := slices.IndexFunc(t.tried, func(p *Prediction) bool { return len(p.Keys) > 1 })
	if i < 0 {
		return
	}
	best := t.tried[i].Layout
	t.try(Layout{Keys: best.Keys, Curve: curves.Hilbert, Weights: best.Weights})
	t.try(Layout{Keys: best.Keys, Curve: curves.Hilbert})
	fewestFirst := slices.SortedStableFunc(slices.Values(best.Keys), func(a, b *schema.Field) int {
		return cmp.Compare(t.columnOf(b).scale.chanceOfEqual, t.columnOf(a).scale.chanceOfEqual)
	})
	// Where the first column has a value or more for each file, the others would change nothing.
	if filesPerValue := t.columnOf(fewestFirst[0]).scale.chanceOfEqual * math.Exp2(float64(t.halvings())); filesPerValue > 1 {
		t.try(Layout{Keys: fewestFirst, Curve: curves.Linear})
	}
}
