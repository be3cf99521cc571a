package hashed

import "math/bits"

const (
	// The hashes are kept in parts, so that a set of one part fits in the processor's cache.
	partCount = 256

	// A part grows by chunks, which leaves nothing for the collector.
	minChunkHashes = 4
	maxChunkHashes = 512
)

// Repeats finds the hashes that occur more than once. It takes a third of the
// memory of a set, and a fraction of the time of a sort. Its zero value is ready.
type Repeats struct{ parts [partCount]part }

type part struct {
	full [][]uint64
	open []uint64
}

// Add takes a hash whose bits are all as good as random.
func (r *Repeats) Add(hash uint64) {
	p := &r.parts[hash%partCount]
	if len(p.open) == cap(p.open) {
		p.startChunk()
	}
	p.open = append(p.open, hash)
}

func (p *part) startChunk() {
	if len(p.open) > 0 {
		p.full = append(p.full, p.open)
	}
	p.open = make([]uint64, 0, min(max(2*len(p.open), minChunkHashes), maxChunkHashes))
}

// Found returns the hashes that were added more than once.
func (r *Repeats) Found() map[uint64]bool {
	repeated := map[uint64]bool{}
	var all []uint64
	var slots []int32
	for i := range r.parts {
		all = append(all[:0], r.parts[i].open...)
		for _, chunk := range r.parts[i].full {
			all = append(all, chunk...)
		}
		// The slots are a hash table of places in all, counted from 1. It is at most half full.
		// A Map would grow anew for each part, and leave that memory to the collector.
		size := 2 << bits.Len(uint(len(all)))
		slots = append(slots[:0], make([]int32, size)...)
		for place, hash := range all {
			at := int(hash/partCount) & (size - 1)
			for slots[at] != 0 && all[slots[at]-1] != hash {
				at = (at + 1) & (size - 1)
			}
			if slots[at] != 0 {
				repeated[hash] = true
			}
			slots[at] = int32(place + 1)
		}
	}
	return repeated
}
