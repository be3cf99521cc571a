package hashed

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
	seen := map[uint64]struct{}{}
	note := func(hashes []uint64) {
		for _, hash := range hashes {
			// Counting the hashes spares a second look-up for each.
			known := len(seen)
			seen[hash] = struct{}{}
			if len(seen) == known {
				repeated[hash] = true
			}
		}
	}
	for i := range r.parts {
		clear(seen)
		for _, chunk := range r.parts[i].full {
			note(chunk)
		}
		note(r.parts[i].open)
	}
	return repeated
}
