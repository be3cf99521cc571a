package engine

import (
	"context"
	"slices"
	"sync"

	"github.com/maintainer/maintainer/internal/parquet"
)

// Sorting a row group by its columns of few values turns those, and the columns
// that follow them, into runs. It also scatters whatever came in order. Either
// may weigh more, so a few orders are tried on samples. No row leaves its row
// group, so the bounds of files and row groups stay as they would have been.

const (
	// bytesPerReorderedRow is for a row's keys and its places, beside the window itself.
	bytesPerReorderedRow = 32

	// Fewer rows have too little to gain.
	leastReorderedRows = 256

	// A sample is stretches of the sorted rows, since runs show only among neighbours.
	sampleStretches   = 8
	sampleStretchRows = 1024

	// leastReorderSaving is well above a sample's error.
	leastReorderSaving = 0.03

	// groupsPerChoice is how many row groups are sorted by the keys that were chosen for the first.
	groupsPerChoice = 8
)

// keyCounts are how many of the keys are tried. With none, the rows stay as they are.
var keyCounts = []int{0, 2, 4, 6, maxReorderKeys}

// A reorderer chooses the order of the rows in each of a bin's row groups.
type reorderer struct {
	*Bin

	// keys are the last choice, which serves groupsLeft more row groups.
	keys       []*parquet.Node
	groupsLeft int
}

// newReorderer returns nil where the rows must keep their order.
func newReorderer(b *Bin) *reorderer {
	hasDeclaredOrder := b.schema.IsClustered || b.schema.DeclaresOrder
	if b.effort != parquet.Smallest || !b.MayReorder || hasDeclaredOrder {
		return nil
	}
	return &reorderer{Bin: b}
}

func (r *Rewriter) maxReorderedRows() int64 {
	return max(r.WindowBytes/bytesPerReorderedRow, leastReorderedRows)
}

// orderOf returns a window's rows in the order to write them in, or nil for the one that they have.
func (r *reorderer) orderOf(ctx context.Context, window *Window) ([]int32, error) {
	if window.Rows < leastReorderedRows || slices.ContainsFunc(window.pieces, isSorted) {
		return nil, nil
	}
	isChosen := r.groupsLeft > 0
	leaves := r.keys
	if !isChosen {
		leaves = r.Leaves()
		r.groupsLeft = groupsPerChoice
	}
	r.groupsLeft--
	keys, err := r.readKeys(ctx, window, leaves)
	if err == nil && !isChosen {
		keys, err = r.choose(ctx, window, keys)
	}
	if err != nil || len(keys) == 0 {
		return nil, err
	}
	return sortByKeys(int(window.Rows), keys), nil
}

// isSorted reports whether a piece's writer has declared an order for it.
func isSorted(p piece) bool { return len(p.in.RowGroups[p.group].SortedBy) > 0 }

// choose returns as many of the first keys as give the smallest samples, and remembers them.
func (r *reorderer) choose(ctx context.Context, window *Window, keys []reorderKey) ([]reorderKey, error) {
	r.keys = nil
	if len(keys) == 0 {
		return nil, nil
	}
	var counts []int
	var samples [][]int32
	for _, count := range keyCounts {
		count = min(count, len(keys))
		if !slices.Contains(counts, count) {
			counts = append(counts, count)
			samples = append(samples, stretchesOf(sortByKeys(int(window.Rows), keys[:count])))
		}
	}
	sizes, err := r.estimate(ctx, window, samples)
	if err != nil {
		return nil, err
	}
	best := slices.Index(sizes, slices.Min(sizes))
	if float64(sizes[best]) > (1-leastReorderSaving)*float64(sizes[0]) {
		return nil, nil
	}
	keys = keys[:counts[best]]
	for _, key := range keys {
		r.keys = append(r.keys, key.leaf)
	}
	return keys, nil
}

func stretchesOf(order []int32) []int32 {
	step := len(order) / sampleStretches
	if step <= sampleStretchRows {
		return order
	}
	var sample []int32
	for stretch := range sampleStretches {
		sample = append(sample, order[stretch*step+(step-sampleStretchRows)/2:][:sampleStretchRows]...)
	}
	return sample
}

// estimate adds up each sample's size over all columns.
func (r *reorderer) estimate(ctx context.Context, window *Window, samples [][]int32) ([]int, error) {
	var mu sync.Mutex
	sizes := make([]int, len(samples))
	leaves := r.Leaves()
	err := r.Parallel(ctx, len(leaves), func(worker *Worker, i int) error {
		column, err := r.loadWhole(worker, window, leaves[i])
		if err != nil {
			return err
		}
		for n, rows := range samples {
			err := column.feed(rows)(func(v *parquet.Vector) error {
				size, err := worker.estimator.Bytes(v, leaves[i], r.style())
				mu.Lock()
				defer mu.Unlock()
				sizes[n] += size
				return err
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
	return sizes, err
}

// chunkMaker makes a window's chunks with its rows in the given order.
func (r *reorderer) chunkMaker(window *Window, order []int32) ChunkMaker {
	return func(worker *Worker, room *GroupRoom, leaf *parquet.Node) (*parquet.EncodedChunk, error) {
		column, err := r.loadWhole(worker, window, leaf)
		if err != nil {
			return nil, err
		}
		return r.Encode(worker, room, leaf, column.feed(order))
	}
}
