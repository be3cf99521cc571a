package zorder

import (
	"context"
	"math"
	"math/bits"
	"slices"

	"github.com/maintainer/maintainer/internal/engine"
	"github.com/maintainer/maintainer/internal/parquet"
)

// A file may end anywhere between these shares of the target size, which
// leaves room to end it at the edge of a cell.
const (
	leastFill = 0.8
	mostFill  = 1.25

	gatherRows  = 4096
	maxAttempts = 4
)

// A slice is the rows of a sorted bucket that make one row group.
type slice struct {
	end      int
	endsFile bool
}

// writer writes the buckets in order.
type writer struct {
	*sorter
	bytesPerRow float64
	rowsLeft    int64 // after the current bucket
}

func (s *sorter) write(ctx context.Context) error {
	w := writer{sorter: s, bytesPerRow: float64(max(s.InputBytes, 1)) / float64(s.rows), rowsLeft: s.rows}
	for i := range s.buckets {
		if rows := s.buckets[i].rows; rows > 0 {
			w.rowsLeft -= int64(rows)
			if err := w.writeBucket(ctx, i); err != nil {
				return err
			}
			s.Advance(int64(float64(s.InputBytes) / 2 * float64(rows) / float64(s.rows)))
		}
		s.buckets[i] = bucket{}
	}
	return nil
}

func (w *writer) writeBucket(ctx context.Context, i int) error {
	var keys []uint64
	var codec fragmentCodec
	for _, f := range w.buckets[i].keys {
		v, err := codec.load(w.spill, f, &parquet.Node{Type: parquet.Int64Type}, nil)
		if err != nil {
			return err
		}
		keys = append(slices.Grow(keys, w.buckets[i].rows-len(keys)), parquet.As[uint64](v.Values.Data)...)
	}
	order := sortKeys(keys)
	if w.curve == nil {
		if err := w.sortExactly(&w.buckets[i], keys, order); err != nil {
			return err
		}
	}

	// Where files end depends on how well the sorted rows compress. If the
	// guess was far off, the bucket is encoded again.
	cuts := w.cut(i, keys)
	for attempt := 1; ; attempt++ {
		groups, size, err := w.encode(ctx, &w.buckets[i], order, cuts)
		if err != nil {
			return err
		}
		guess := w.bytesPerRow
		w.bytesPerRow = float64(size) / float64(len(keys))
		better := w.cut(i, keys)
		if math.Abs(w.bytesPerRow/guess-1) < 0.1 || slices.Equal(better, cuts) || attempt == maxAttempts {
			return w.writeGroups(ctx, groups, cuts)
		}
		for _, chunk := range slices.Concat(groups...) {
			chunk.Release()
		}
		cuts = better
	}
}

func (w *writer) sortExactly(b *bucket, keys []uint64, order []int32) error {
	var loader scratch
	columns := make([]parquet.Vector, len(w.keyLeaves))
	for i, leaf := range w.keyLeaves {
		if err := w.loadColumn(&loader, b.columns[leaf.Column], leaf); err != nil {
			return err
		}
		columns[i], loader.column = loader.column, parquet.Vector{}
	}
	var joined parquet.Values
	joinKeys(&joined, w.keyLeaves, columns)
	sortTies(keys, order, &joined)
	return nil
}

// cut divides a bucket's sorted keys into row groups.
func (w *writer) cut(i int, keys []uint64) []slice {
	var cuts []slice
	for from, written := 0, float64(w.FileBytes()); ; written = 0 {
		rowsUntil := func(fill float64) int {
			return max(int(min((fill*float64(w.TargetBytes)-written)/w.bytesPerRow, math.MaxInt32)), 1)
		}
		least, most, left := rowsUntil(leastFill), rowsUntil(mostFill), len(keys)-from
		if left <= most {
			restFits := int64(left)+w.rowsLeft <= int64(most)
			return append(cuts, slice{len(keys), left >= least && !restFits && !w.betterEdgeFollows(i, most-left)})
		}
		from, _ = cellBoundary(keys, from+least, from+most)
		cuts = append(cuts, slice{from, true})
	}
}

// betterEdgeFollows reports whether a larger cell ends within that many rows of bucket i's end.
func (w *writer) betterEdgeFollows(i, rows int) bool {
	for next := i + 1; next < len(w.edges); next++ {
		if rows -= w.buckets[next].rows; rows < 0 {
			break
		}
		if bits.TrailingZeros64(w.edges[next]) > bits.TrailingZeros64(w.edges[i]) {
			return true
		}
	}
	return false
}

// encode returns the chunks of each row group, and their size.
func (w *writer) encode(ctx context.Context, b *bucket, order []int32, cuts []slice) ([][]*parquet.EncodedChunk, int64, error) {
	leaves := w.Leaves()
	groups := make([][]*parquet.EncodedChunk, len(cuts))
	for g := range groups {
		groups[g] = make([]*parquet.EncodedChunk, len(leaves))
	}
	err := w.Parallel(ctx, len(leaves), func(worker *engine.Worker, i int) (err error) {
		scratch := &w.scratch[worker.ID]
		if err := w.loadColumn(scratch, b.columns[i], leaves[i]); err != nil {
			return err
		}
		from := 0
		for g, cut := range cuts {
			worker.Writer.Reset(leaves[i], w.Codec())
			for rows := range slices.Chunk(order[from:cut.end], gatherRows) {
				if err := worker.Writer.Write(scratch.gatherer.Take(rows)); err != nil {
					return err
				}
			}
			if groups[g][i], err = worker.Writer.Finish(); err != nil {
				return err
			}
			from = cut.end
		}
		return nil
	})
	if err != nil {
		return nil, 0, err
	}
	var size int64
	for _, chunk := range slices.Concat(groups...) {
		size += chunk.Bytes
	}
	return groups, size, nil
}

// loadColumn readies the worker's gatherer on one column of a bucket.
func (w *writer) loadColumn(scratch *scratch, fragments []fragment, leaf *parquet.Node) error {
	column := &scratch.column
	column.Reset(leaf.Type.Width())
	// A column that gave up its dictionary did so for all later fragments.
	allIndexed := fragments[len(fragments)-1].indexed
	for _, f := range fragments {
		v, err := scratch.codec.load(w.spill, f, leaf, w.buffers[leaf.Column].Dictionary())
		if err != nil {
			return err
		}
		if allIndexed {
			column.AppendRaw(v)
		} else {
			column.AppendPlain(v)
		}
	}
	scratch.gatherer.From(column, leaf)
	return nil
}

func (w *writer) writeGroups(ctx context.Context, groups [][]*parquet.EncodedChunk, cuts []slice) error {
	for g, chunks := range groups {
		for _, chunk := range chunks {
			if err := w.WriteChunk(ctx, chunk); err != nil {
				return err
			}
		}
		if cuts[g].endsFile {
			if err := w.CloseFile(); err != nil {
				return err
			}
		}
	}
	return nil
}
