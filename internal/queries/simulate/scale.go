package simulate

import (
	"bytes"
	"cmp"
	"math"
	"math/bits"
	"slices"

	"github.com/maintainer/maintainer/internal/parquet"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/internal/table/skipping"
)

// nullCode comes before the code of any value, as null does in a sort.
const nullCode = -1

// A file's bytes are spread over the values within its bounds, in these proportions.
// So sampled values take nearly all, and where there are none, the middle of the bounds does.
const (
	sampledMass = 1
	middleMass  = 1e-4
	boundMass   = 1e-6
)

// A scale numbers a column's known values in their order. Those numbers are their codes.
type scale struct {
	values []table.Bound

	// below has, for each code and one more, the share of the table's rows that have a lower one.
	below []float64

	// chanceOfEqual is how likely two sampled rows are to have the same value.
	chanceOfEqual float64
}

func compareBounds(a, b table.Bound) int {
	return cmp.Or(cmp.Compare(a.Number, b.Number), bytes.Compare(a.Text, b.Text))
}

// A sighting is a value that the scale must have, and where its code goes.
type sighting struct {
	value table.Bound
	mass  float64
	code  *int32
}

// fitScales gives every column its scale, and every file, group and sampled row its codes.
func (m *model) fitScales(samples []*cubeSample) {
	for _, g := range m.groups {
		g.box = make(box, len(m.columns))
		for _, f := range g.files {
			f.box = make(box, len(m.columns))
		}
	}
	for i, c := range m.columns {
		seen := m.sightings(i)
		for _, sample := range samples {
			seen = sample.appendSightings(seen, i)
		}
		var masses []float64
		c.scale, masses = newScale(seen)
		c.scale.below = m.spread(i, masses)
		for _, g := range m.groups {
			g.box[i] = noCodes
			for _, f := range g.files {
				g.box[i] = g.box[i].with(f.box[i])
			}
		}
	}
}

func (m *model) sightings(i int) []sighting {
	c := m.columns[i]
	var seen []sighting
	for _, g := range m.groups {
		for _, f := range g.files {
			switch bounds := &f.ranges[i]; {
			case f.isNull[i]:
				f.box[i] = noCodes
			case !bounds.Known:
				f.box[i] = allCodes
			default:
				seen = append(seen,
					sighting{value: c.clipped(bounds.Min), mass: boundMass, code: &f.box[i].low},
					sighting{value: c.clipped(bounds.Max), mass: boundMass, code: &f.box[i].high})
				if compareBounds(bounds.Min, bounds.Max) < 0 {
					seen = append(seen, sighting{value: c.clipped(skipping.Middle(c.kind, bounds)), mass: middleMass})
				}
			}
		}
	}
	return seen
}

// newScale sets the codes of the sightings, and returns the mass of each code.
func newScale(seen []sighting) (_ *scale, masses []float64) {
	s := &scale{values: make([]table.Bound, 0, len(seen))}
	masses = make([]float64, 0, len(seen))
	var sampled, equalPairs, ofThisValue float64
	for _, i := range sortedOrder(seen) {
		next := &seen[i]
		if len(s.values) == 0 || compareBounds(s.values[len(s.values)-1], next.value) != 0 {
			s.values = append(s.values, next.value)
			masses = append(masses, 0)
			ofThisValue = 0
		}
		code := len(s.values) - 1
		masses[code] += next.mass
		if next.code != nil {
			*next.code = int32(code)
		}
		if next.mass == sampledMass {
			equalPairs += ofThisValue
			ofThisValue++
			sampled++
		}
	}
	s.chanceOfEqual = equalPairs / max(sampled*(sampled-1)/2, 1)
	return s, masses
}

// sortedOrder sorts numbers that have a value's first bits above its index, and compares whole values only where those bits are equal.
func sortedOrder(seen []sighting) []uint64 {
	indexMask := uint64(1)<<bits.Len(uint(len(seen))) - 1
	order := make([]uint64, len(seen))
	for i := range seen {
		order[i] = orderKey(seen[i].value)&^indexMask | uint64(i)
	}
	slices.Sort(order)
	for from, to := 0, 0; from < len(order); from = to {
		firstBits := order[from] &^ indexMask
		for ; to < len(order) && order[to]&^indexMask == firstBits; to++ {
			order[to] &= indexMask
		}
		slices.SortFunc(order[from:to], func(a, b uint64) int { return compareBounds(seen[a].value, seen[b].value) })
	}
	return order
}

func orderKey(value table.Bound) uint64 {
	switch {
	case len(value.Text) > 0:
		return 1<<63 | parquet.PrefixKey(value.Text)>>1
	case value.Number < 0:
		return ^math.Float64bits(value.Number)
	default:
		return math.Float64bits(value.Number) | 1<<63
	}
}

// spread returns a scale's shares. The sample may come from a few cubes only, so each file's bytes go to the values within its bounds.
func (m *model) spread(column int, masses []float64) (below []float64) {
	massBelow := runningTotals(masses)
	// Each entry is how much the bytes for each unit of mass change at that code.
	steps := make([]float64, len(masses)+1)
	for _, g := range m.groups {
		standsFor := g.standsFor * float64(g.bytes) / float64(max(sizeOf(g.files), 1))
		for _, f := range g.files {
			low := max(int(f.box[column].low), 0)
			end := min(int(f.box[column].high)+1, len(masses))
			if low < end {
				density := standsFor * float64(f.Size()) / (massBelow[end] - massBelow[low])
				steps[low] += density
				steps[end] -= density
			}
		}
	}
	weights := make([]float64, len(masses))
	var density float64
	for code, mass := range masses {
		density += steps[code]
		weights[code] = max(density, 0) * mass
	}
	below = runningTotals(weights)
	if total := below[len(weights)]; total > 0 {
		for i := range below {
			below[i] /= total
		}
	}
	return below
}

func sizeOf(files []*file) (size int64) {
	for _, f := range files {
		size += f.Size()
	}
	return size
}

// runningTotals has one more entry than it is given, and begins with 0.
func runningTotals(numbers []float64) []float64 {
	totals := make([]float64, len(numbers)+1)
	for i, number := range numbers {
		totals[i+1] = totals[i] + number
	}
	return totals
}

// placesOf returns the shares of the rows that are below a value, and that are not above it.
func (s *scale) placesOf(value table.Bound) (from, to float64) {
	code, isThere := slices.BinarySearchFunc(s.values, value, compareBounds)
	if isThere {
		return s.below[code], s.below[code+1]
	}
	return s.below[code], s.below[code]
}

// codeAt returns the code of the rows at a place in the order.
func (s *scale) codeAt(place float64) int32 {
	after, isAtStart := slices.BinarySearch(s.below, place)
	if !isAtStart {
		after--
	}
	return int32(max(min(after, len(s.values)-1), 0))
}

func (s *scale) shareOf(code int32) float64 { return s.below[code+1] - s.below[code] }

// edgeNear returns the code whose rows begin nearest to a place, or one more than the last code.
func (s *scale) edgeNear(place float64) int32 {
	code := s.codeAt(place)
	if place-s.below[code] > s.shareOf(code)/2 {
		return code + 1
	}
	return code
}
