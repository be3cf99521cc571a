package engine

import (
	"slices"
	"sync"

	"github.com/maintainer/maintainer/internal/parquet"
)

// A tuning is what a bin has learnt of its columns. The partitions of a table
// are often alike, and a small one would spend a quarter of its time learning
// the same again. So a bin goes on from an earlier one that looks like it.
type tuning struct {
	of binLooks

	// These have an entry for each leaf.
	tuners     []parquet.Tuner
	mergeCosts Costs
}

// binLooks is what is known of a bin before its rows are read.
type binLooks struct {
	leaves []*parquet.Node
	style  parquet.Style
	rows   float64

	// sizes has an entry for each leaf.
	sizes []leafSize
}

// A leafSize is what a leaf takes for each row, in the inputs that are open.
// The two together show how long its values are, and how much they repeat.
type leafSize struct{ stored, uncompressed float64 }

// Bins, and their leaves, are alike if they differ by no more than these factors.
const (
	alikeRows = 2
	alikeSize = 1.1
)

func (b *Bin) looks() binLooks {
	looks := binLooks{leaves: b.Leaves(), style: b.style(), rows: float64(b.EstimatedRows())}
	looks.sizes = make([]leafSize, len(looks.leaves))
	var openRows float64
	for i := range b.queue.pieces {
		openRows += float64(b.queue.pieces[i].rows)
	}
	for _, p := range b.queue.pieces {
		for column, from := range p.in.mapping.sources {
			if from.stored != nil {
				chunk := &p.in.RowGroups[p.group].Chunks[from.stored.Column]
				looks.sizes[column].stored += float64(chunk.Bytes) / openRows
				looks.sizes[column].uncompressed += float64(chunk.UncompressedBytes) / openRows
			}
		}
	}
	return looks
}

func (l binLooks) isLike(other binLooks) bool {
	isSameLeaf := func(a, b *parquet.Node) bool { return a.Type == b.Type && a.Path() == b.Path() }
	return l.style == other.style && isNear(alikeRows, l.rows, other.rows) && slices.EqualFunc(l.leaves, other.leaves, isSameLeaf)
}

func (s leafSize) isLike(other leafSize) bool {
	return isNear(alikeSize, s.stored, other.stored) && isNear(alikeSize, s.uncompressed, other.uncompressed)
}

func isNear(factor, a, b float64) bool { return a <= factor*b && b <= factor*a }

// forgetUnlike starts afresh on each leaf that looks different in the next bin.
func (t *tuning) forgetUnlike(next binLooks) {
	for column, size := range next.sizes {
		if !size.isLike(t.of.sizes[column]) {
			t.tuners[column] = parquet.Tuner{}
			t.of.sizes[column] = size
		}
	}
}

// maxSpareTunings bounds their memory, in a table whose partitions all differ.
const maxSpareTunings = 8

// spareTunings holds those of the bins that finished last, the oldest first. Its zero value is ready.
type spareTunings struct {
	mu   sync.Mutex
	list []*tuning
}

// take returns a tuning that no other bin uses. At the Smallest effort it is a new one, since time counts for less there.
func (s *spareTunings) take(looks binLooks) *tuning {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, spare := range slices.Backward(s.list) {
		if looks.style.Effort != parquet.Smallest && spare.of.isLike(looks) {
			s.list = slices.Delete(s.list, i, i+1)
			spare.forgetUnlike(looks)
			return spare
		}
	}
	return newTuning(looks)
}

func newTuning(looks binLooks) *tuning {
	return &tuning{of: looks, tuners: make([]parquet.Tuner, len(looks.leaves))}
}

func (s *spareTunings) put(used *tuning) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.list) == maxSpareTunings {
		s.list = slices.Delete(s.list, 0, 1)
	}
	s.list = append(s.list, used)
}
