package zorder

import (
	"cmp"
	"context"
	"slices"

	"github.com/maintainer/maintainer/internal/parquet"
	"github.com/maintainer/maintainer/internal/rewrite/engine"
)

// Rows are gathered in batches of at most these sizes: on average, and if all are as long as the longest.
const (
	gatherRows     = 4096
	gatherBytes    = 1 << 20
	maxGatherBytes = 4 << 20
)

// Columns of more than an eighth of the budget are loaded one at a time.
const budgetPerLargeColumn = 8

// encode makes a row group of each cut, or returns engine.ErrGroupFull. Beside
// that it writes out the waiting row groups, and sorts the next bucket.
func (w *writer) encode(ctx context.Context, b *bucket, order []int32, cuts []cut) ([]rowGroup, error) {
	leaves := w.Leaves()
	groups := make([]rowGroup, len(cuts))
	for i := range groups {
		groups[i] = rowGroup{chunks: make([]*parquet.EncodedChunk, len(leaves)), endsFile: cuts[i].endsFile}
	}
	var writeErr error
	otherTasks := []func(*engine.Worker) error{
		func(*engine.Worker) error {
			writeErr = w.writeWaiting(ctx)
			return writeErr
		},
		func(worker *engine.Worker) error {
			if w.nextHasLargeKeys() {
				return nil
			}
			return w.sortNext(ctx, worker)
		},
	}
	room := engine.NewGroupRoom(w.GroupBytes)
	w.loadedBytes.Store(0)
	err := w.LongestFirst(ctx, &w.costs, len(otherTasks)+len(leaves), func(worker *engine.Worker, task int) error {
		if task < len(otherTasks) {
			return otherTasks[task](worker)
		}
		defer w.trim(worker)
		leaf := leaves[task-len(otherTasks)]
		w.loadedBytes.Add(b.columns[leaf.Column].plainBytes)
		if err := w.loadColumn(ctx, worker, b, leaf); err != nil {
			return err
		}
		scratch := &w.scratch[worker.ID]
		scratch.gatherer.From(&scratch.column, leaf)
		batchRows := scratch.batchRows(b.rows)
		from := 0
		for i, cut := range cuts {
			chunk, err := w.Encode(worker, room, leaf, scratch.gather(ctx, order[from:cut.end], batchRows))
			if err != nil {
				return err
			}
			groups[i].chunks[leaf.Column] = chunk
			from = cut.end
		}
		return nil
	})
	// A full room is tried again, so it must not hide a write that failed at the same time.
	return groups, cmp.Or(writeErr, err)
}

// loadColumn reads one column of a bucket into the worker's scratch.
func (s *sorter) loadColumn(ctx context.Context, worker *engine.Worker, b *bucket, leaf *parquet.Node) error {
	stored := b.columns[leaf.Column]
	isLarge := s.variesInSize(b, leaf) && stored.plainBytes > s.Memory.Bytes/budgetPerLargeColumn
	if isLarge || s.hasLargeValues[leaf.Column] {
		worker.TakeLargeTurn()
	}
	scratch := &s.scratch[worker.ID]
	column := &scratch.column
	column.Reset(leaf.Type.Width())
	// Growing by steps would leave as much again to the collector.
	if !stored.indexed && int64(cap(column.Values.Data)) < stored.plainBytes {
		column.Values.Data = make([]byte, 0, stored.plainBytes+stored.plainBytes/8)
	}
	err := s.eachFragment(ctx, &scratch.codec, b, leaf, func(v *parquet.Vector) error {
		if stored.indexed {
			column.AppendRaw(v)
		} else {
			column.AppendPlain(v)
		}
		return nil
	})
	if worker.HasLargeTurn() {
		scratch.codec = fragmentCodec{}
	}
	return err
}

// batchRows is how many of the loaded column's rows are gathered at a time.
func (s *scratch) batchRows(rows int) int {
	byAverage := 1 + gatherBytes*rows/(1+len(s.column.Values.Data))
	byLongest := 1 + maxGatherBytes/(1+s.gatherer.LongestRow())
	return min(gatherRows, byAverage, byLongest)
}

// gather feeds the given rows of the loaded column.
func (s *scratch) gather(ctx context.Context, rows []int32, batchRows int) engine.Feed {
	return func(sink func(*parquet.Vector) error) error {
		for batch := range slices.Chunk(rows, batchRows) {
			if err := ctx.Err(); err != nil {
				return err
			}
			if err := sink(s.gatherer.Take(batch)); err != nil {
				return err
			}
		}
		return nil
	}
}

// eachFragment visits one column of a bucket, in order of arrival.
func (s *sorter) eachFragment(ctx context.Context, codec *fragmentCodec, b *bucket, leaf *parquet.Node, visit func(*parquet.Vector) error) error {
	dictionary := s.buffers[leaf.Column].Dictionary()
	return codec.each(s.spill, b.columns[leaf.Column], leaf, dictionary, func(v *parquet.Vector) error {
		if err := visit(v); err != nil {
			return err
		}
		return ctx.Err()
	})
}
