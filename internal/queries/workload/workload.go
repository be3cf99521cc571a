// Package workload is what is kept of a table's queries: which columns they filter and how, how much
// of the table that matches, and how often they come. It is stored in tables, so its JSON is
// kept for good, and has no literal: only shares, and roughly where in a column's order they lie.
package workload

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/maintainer/maintainer/internal/queries/filter"
	"github.com/maintainer/maintainer/internal/queries/querylog"
	"github.com/maintainer/maintainer/internal/text/units"
)

const (
	// Month is the time over which a saving is counted.
	Month = 30 * units.Day

	// maxPatterns bounds what is stored, and the work of a simulation.
	maxPatterns = 128

	// A pattern is forgotten once its share of all scans is below leastShare.
	leastShare = 1e-5
)

// A Workload is a table's scans, in which older ones count less. The zero value has none.
type Workload struct {
	// At is the time for which the weights hold, and Since that of the first scan.
	At    time.Time `json:"at,omitzero"`
	Since time.Time `json:"since,omitzero"`

	// Patterns are in order from the heaviest.
	Patterns []*Pattern `json:"patterns,omitempty"`
}

// A Pattern is scans that differ only in their values.
type Pattern struct {
	// Branches is the filter, as an OR of ANDs. It is empty for scans of the whole table.
	Branches [][]Term `json:"filter,omitempty"`

	Count  int64   `json:"count"`
	Weight float64 `json:"weight"`

	// Unmeasured is the part of the weight that has come since the Examples were drawn.
	Unmeasured float64 `json:"unmeasured,omitempty"`

	// Examples each have a Match for every term that can skip files, in the order of the Branches.
	Examples [][]Match `json:"examples,omitempty"`

	// fresh has those terms of some new scans, with their literals. They last until Measure, and are never stored.
	fresh []freshExamples
}

// A Term is a column, as users write it, and how it is tested.
type Term struct {
	Column string    `json:"column"`
	Op     filter.Op `json:"op"`
}

// Terms returns the terms of all branches.
func (p *Pattern) Terms() []Term { return slices.Concat(p.Branches...) }

// Weight is that of all scans.
func (w *Workload) Weight() float64 { return w.sum(func(p *Pattern) float64 { return p.Weight }) }

// Unmeasured is the weight of the scans that have come since Measure was last called.
func (w *Workload) Unmeasured() float64 {
	return w.sum(func(p *Pattern) float64 { return p.Unmeasured })
}

// Count is the number of scans, whatever their age.
func (w *Workload) Count() int64 {
	return int64(w.sum(func(p *Pattern) float64 { return float64(p.Count) }))
}

func (w *Workload) sum(of func(*Pattern) float64) (total float64) {
	for _, p := range w.Patterns {
		total += of(p)
	}
	return total
}

// PerMonth is how many scans the next month will bring, if they go on as they have.
func (w *Workload) PerMonth() float64 {
	// A short record is taken to be all that came in a half-life, so that one busy hour does not pass for a habit.
	span := max(w.At.Sub(w.Since), querylog.HalfLife)
	// This is the weight that one scan a month would have come to in that time.
	weightOfOne := float64(querylog.HalfLife) / math.Ln2 / float64(Month) * (1 - querylog.Decay(span))
	return w.Weight() / weightOfOne
}

// Age moves the weights on to a later time.
func (w *Workload) Age(now time.Time) {
	if !now.After(w.At) {
		return
	}
	decay := querylog.Decay(now.Sub(w.At))
	for _, p := range w.Patterns {
		p.Weight *= decay
		p.Unmeasured *= decay
	}
	w.At = now
}

// Tidy sorts the patterns, and forgets the filters of the lightest. Their scans still count, as ones that skip nothing.
func (w *Workload) Tidy() {
	w.Patterns = slices.DeleteFunc(w.Patterns, func(p *Pattern) bool { return p == nil || p.Weight <= 0 })
	slices.SortStableFunc(w.Patterns, func(a, b *Pattern) int { return cmp.Compare(b.Weight, a.Weight) })
	least := leastShare * w.Weight()
	w.Patterns = slices.DeleteFunc(w.Patterns, func(p *Pattern) bool { return p.Weight < least })
	if len(w.Patterns) <= maxPatterns {
		return
	}
	lightest := slices.Clone(w.Patterns[maxPatterns-1:])
	w.Patterns = w.Patterns[:maxPatterns-1]
	unfiltered := w.pattern(nil)
	for _, p := range lightest {
		unfiltered.Count += p.Count
		unfiltered.Weight += p.Weight
	}
}

// pattern finds the pattern with a filter, or adds it.
func (w *Workload) pattern(branches [][]Term) *Pattern {
	for _, p := range w.Patterns {
		if slices.EqualFunc(p.Branches, branches, slices.Equal) {
			return p
		}
	}
	added := &Pattern{Branches: branches}
	w.Patterns = append(w.Patterns, added)
	return added
}

// Clone returns a copy that can be measured by itself.
func (w *Workload) Clone() *Workload {
	clone := &Workload{At: w.At, Since: w.Since}
	for _, p := range w.Patterns {
		clone.Patterns = append(clone.Patterns, new(*p))
	}
	return clone
}
