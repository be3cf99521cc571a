package workload

import (
	"math"
	"slices"
	"strconv"

	"github.com/maintainer/maintainer/internal/queries/filter"
	"github.com/maintainer/maintainer/internal/queries/querylog"
	"github.com/maintainer/maintainer/internal/table/schema"
)

// A Match is the rows that one term of one scan matched, among those that have a value in its column.
// The zero value says that nothing is known, as of a parameter.
type Match struct {
	// Zone counts, from 1, the stretch of the column's order in which they begin.
	Zone int `json:"zone,omitempty"`

	// Share is their share of the rows. For a list, Span is the share from its least value to its greatest.
	Share float64 `json:"share,omitempty"`
	Span  float64 `json:"span,omitempty"`

	// Values counts those of a list.
	Values int `json:"values,omitempty"`
}

// zoneEnds cut a column's order into sixteenths, and the last of them more finely, since queries favour the newest data.
var zoneEnds = func() []float64 {
	var ends []float64
	for sixteenths := 1.0; sixteenths < 16; sixteenths++ {
		ends = append(ends, sixteenths/16)
	}
	return append(ends, 1-1.0/32, 1-1.0/64, 1-1.0/128, 1-1.0/256, 1)
}()

// NewMatch keeps only the zone of a place in the order, and two digits of a share, so that neither gives a value away.
func NewMatch(place, share, span float64) Match {
	zone, isAtEnd := slices.BinarySearch(zoneEnds, place)
	if isAtEnd {
		zone++
	}
	return Match{Zone: min(zone+1, len(zoneEnds)), Share: twoDigits(share), Span: twoDigits(span)}
}

func twoDigits(share float64) float64 {
	// What was just formatted can be parsed.
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(share, 'e', 1, 64), 64)
	return rounded
}

// IsKnown is false where the scan's values were not.
func (m Match) IsKnown() bool { return 1 <= m.Zone && m.Zone <= len(zoneEnds) }

// Stretch returns the part of the column's order in which the rows begin.
func (m Match) Stretch() (from, to float64) {
	switch {
	case !m.IsKnown():
		return 0, 1
	case m.Zone == 1:
		return 0, zoneEnds[0]
	default:
		return zoneEnds[m.Zone-2], zoneEnds[m.Zone-1]
	}
}

// Measure turns the literals of the new scans into matches, and forgets them.
// Those take the place of older examples as far as the new scans outweigh the old ones.
func (w *Workload) Measure(match func(*schema.Field, filter.Term) Match) {
	total := w.Weight()
	for _, p := range w.Patterns {
		// A rare pattern needs only a few examples, and a table may have many such.
		room := min(querylog.MaxExamples, 4+int(math.Ceil(16*querylog.MaxExamples*p.Weight/total)))
		var measured [][]Match
		for _, example := range p.drawFresh(room) {
			matches := make([]Match, len(example))
			for i, term := range example {
				matches[i] = match(term.field, term.Term)
			}
			measured = append(measured, matches)
		}
		p.Examples = mixed(measured, p.Examples, p.Unmeasured/p.Weight, room)
		p.Unmeasured = 0
		p.fresh = nil
	}
}

// drawFresh takes from each shape in proportion to its weight. The examples of one are in random order already.
func (p *Pattern) drawFresh(room int) [][]boundTerm {
	var weight float64
	for _, shape := range p.fresh {
		weight += shape.weight
	}
	var drawn [][]boundTerm
	for _, shape := range p.fresh {
		count := int(math.Ceil(float64(room) * shape.weight / weight))
		drawn = append(drawn, shape.examples[:min(count, len(shape.examples))]...)
	}
	return slices.DeleteFunc(drawn, func(terms []boundTerm) bool { return len(terms) == 0 })
}

// mixed puts the new examples first, so that the oldest are the next to go.
func mixed(fresh, old [][]Match, freshShare float64, room int) [][]Match {
	freshCount := min(len(fresh), max(int(math.Ceil(freshShare*float64(room))), room-len(old)))
	oldCount := min(len(old), room-min(freshCount, room))
	return slices.Concat(fresh[:freshCount], old[:oldCount])
}
