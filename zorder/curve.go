package zorder

import "github.com/maintainer/maintainer/internal/rewrite/curves"

// A key's high bits are a row's place on the curve. The low ones tell how far
// through the input it came, so that a mass of equal rows can still be cut.
const (
	curveBits   = curves.PlaceBits
	arrivalBits = 64 - curveBits
)

// A curve places rows by the ranks of their keys.
type curve struct{ *curves.Curve }

// newCurve gives the columns equal shares unless it has weights for them.
func newCurve(columns int, hilbert bool, weights ...int) *curve {
	return &curve{curves.New(columns, weights, hilbert)}
}

// place adds the rows' places on the curve to their keys. It may change the ranks.
func (c *curve) place(keys []uint64, ranks [][]uint16) { c.Place(keys, ranks) }

// A radix sort takes a key's place on the curve as so many digits.
const (
	digitBits = 12
	digits    = curveBits / digitBits
)

// digit counts a key's digits from the lowest.
func digit(key uint64, d int) uint64 { return key >> (arrivalBits + d*digitBits) & (1<<digitBits - 1) }

// sortKeys sorts keys that are in order of arrival, and returns where each
// came from. A radix sort is stable, so it can leave out the arrival bits.
func sortKeys(keys []uint64) (order []int32) {
	if len(keys) == 0 {
		return nil
	}
	var counts [digits][1 << digitBits]int32
	order = make([]int32, len(keys))
	for row, key := range keys {
		order[row] = int32(row)
		for d := range digits {
			counts[d][digit(key, d)]++
		}
	}
	sorted := keys
	spareKeys := make([]uint64, len(keys))
	spareOrder := make([]int32, len(keys))
	for d := range digits {
		areAllEqual := int(counts[d][digit(sorted[0], d)]) == len(keys)
		if areAllEqual {
			continue
		}
		// Each count becomes the place of the next key with that digit.
		next := &counts[d]
		var total int32
		for i, count := range next {
			next[i] = total
			total += count
		}
		for row, key := range sorted {
			at := &next[digit(key, d)]
			spareKeys[*at] = key
			spareOrder[*at] = order[row]
			*at++
		}
		sorted, spareKeys = spareKeys, sorted
		order, spareOrder = spareOrder, order
	}
	copy(keys, sorted)
	return order
}
