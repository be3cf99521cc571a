package zorder

import (
	"math/bits"
	"slices"
)

// A key's high bits are a row's place on the curve. The low ones tell how far
// through the input it came, so that a mass of equal rows can still be cut.
const (
	arrivalBits = 16
	curveBits   = 64 - arrivalBits
)

// A curve interleaves the bits of ranks, the first column's highest. That is a
// Z-order, and after hilbertTranspose a Hilbert curve.
type curve struct {
	hilbert bool
	bits    int              // of each rank
	spread  [][2][256]uint64 // by column, for the high and the low byte of a rank
}

func newCurve(columns int, hilbert bool) *curve {
	c := &curve{hilbert: hilbert, bits: min(rankBits, curveBits/columns), spread: make([][2][256]uint64, columns)}
	for column := range c.spread {
		for bit := range c.bits { // from the highest
			for value := range 256 {
				if value>>(7-bit%8)&1 == 1 {
					c.spread[column][bit/8][value] |= 1 << (63 - bit*columns - column)
				}
			}
		}
	}
	return c
}

// place adds the rows' places on the curve to their keys. It may change the ranks.
func (c *curve) place(keys []uint64, ranks [][]uint16) {
	if c.hilbert {
		point := make([]uint16, len(ranks))
		for row := range keys {
			for column := range point {
				point[column] = ranks[column][row]
			}
			hilbertTranspose(point, c.bits)
			for column, rank := range point {
				ranks[column][row] = rank
			}
		}
	}
	for column := range c.spread {
		spread := &c.spread[column]
		for row, rank := range ranks[column] {
			keys[row] |= spread[0][rank>>8] | spread[1][rank&0xff]
		}
	}
}

// cellBoundary returns the place from lo to hi at which sorted keys pass the
// edge of the largest cell, and the first key beyond that edge. A file that
// ends there has tighter bounds than one that straddles it.
func cellBoundary(keys []uint64, lo, hi int) (at int, edge uint64) {
	differing := bits.Len64(keys[lo-1] ^ keys[hi])
	if differing == 0 {
		return (lo + hi) / 2, keys[hi]
	}
	edge = keys[hi] >> (differing - 1) << (differing - 1)
	at, _ = slices.BinarySearch(keys[lo:hi], edge)
	return lo + at, edge
}

// sortKeys sorts keys that are in order of arrival, and returns where each
// came from. A radix sort is stable, so it can leave out the arrival bits.
func sortKeys(keys []uint64) (order []int32) {
	const digitBits, digits = 12, curveBits / 12
	digit := func(key uint64, d int) uint64 { return key >> (arrivalBits + d*digitBits) & (1<<digitBits - 1) }
	var counts [digits][1 << digitBits]int32
	order = make([]int32, len(keys))
	for row, key := range keys {
		order[row] = int32(row)
		for d := range digits {
			counts[d][digit(key, d)]++
		}
	}
	sorted, spareKeys, spareOrder := keys, make([]uint64, len(keys)), make([]int32, len(keys))
	for d := range digits {
		if len(keys) == 0 || int(counts[d][digit(sorted[0], d)]) == len(keys) {
			continue
		}
		next, total := &counts[d], int32(0)
		for i, count := range next {
			next[i], total = total, total+count
		}
		for row, key := range sorted {
			at := &next[digit(key, d)]
			spareKeys[*at], spareOrder[*at] = key, order[row]
			*at++
		}
		sorted, spareKeys, order, spareOrder = spareKeys, sorted, spareOrder, order
	}
	copy(keys, sorted)
	return order
}
