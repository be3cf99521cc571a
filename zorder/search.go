package zorder

import (
	"math"
	"math/bits"
	"slices"
)

// searchBatch is how many keys are searched for together. They stay in the first cache.
const searchBatch = 512

// maxSliceBits keeps a searcher's table in the processor's cache.
const maxSliceBits = 10

// A searcher finds where keys belong among some sorted ones. A table gives the
// first steps of the binary search at once. It divides the distances from the
// least key into powers of two, and each of those into equal slices, which suits
// keys that are spread evenly as well as those that crowd near the least.
type searcher struct {
	// padded has the sorted keys, and then as many of the greatest number as a search may step over.
	padded []uint64

	sliceBits int

	// before counts, for each slice, the keys in the slices before it. No slice has more than mostInSlice.
	before      []int32
	mostInSlice int
}

func newSearcher(sorted []uint64) *searcher {
	s := &searcher{
		padded:    append(slices.Clone(sorted), math.MaxUint64),
		sliceBits: min(bits.Len(uint(len(sorted)/2)), maxSliceBits),
		before:    []int32{0},
	}
	for i, key := range sorted {
		slice := sliceOf(key, sorted[0], s.sliceBits)
		for len(s.before) <= slice {
			s.before = append(s.before, int32(i))
		}
		s.mostInSlice = max(s.mostInSlice, i+1-int(s.before[slice]))
	}
	s.before = append(s.before, int32(len(sorted)))
	s.padded = append(s.padded, slices.Repeat([]uint64{math.MaxUint64}, s.mostInSlice)...)
	return s
}

// sliceOf never falls as the key rises.
func sliceOf(key, least uint64, sliceBits int) int {
	distance := max(key, least) - least
	dropped := bits.Len64(distance>>(sliceBits&63)|1) - 1
	return dropped<<(sliceBits&63) + int(distance>>(dropped&63))
}

// countEachBelow counts, for each key, the sorted ones that are less. It takes each
// step for all keys, so that no load waits for the one before, and has no branch to mispredict.
func (s *searcher) countEachBelow(counts []int32, keys []uint64) {
	counts = counts[:len(keys)]
	before := s.before
	least := s.padded[0]
	for i, key := range keys {
		counts[i] = before[min(sliceOf(key, least, s.sliceBits), len(before)-1)]
	}
	for n := s.mostInSlice; n > 0; n -= (n + 1) / 2 {
		half := (n + 1) / 2
		probes := s.padded[half-1:]
		for i, key := range keys {
			_, less := bits.Sub64(probes[counts[i]], key, 0)
			// This adds half where less is 1, and nothing where it is 0.
			counts[i] += int32(half) & -int32(less)
		}
	}
}
