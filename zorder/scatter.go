package zorder

import (
	"context"

	"github.com/parquet-go/bitpack/unsafecast"
	"github.com/parquet-go/parquet-go/format"

	"github.com/maintainer/maintainer/internal/parquet"
	"github.com/maintainer/maintainer/internal/rewrite/engine"
)

// minReuse is how often a large dictionary's entries must be used, on average,
// for it to be worth its memory.
const minReuse = 8

// keyLeaf describes the column of the rows' keys.
var keyLeaf = &parquet.Node{Type: parquet.Int64Type}

// A scatterer sends the rows of one window after another to their buckets.
type scatterer struct {
	*sorter

	// These describe the current window. firstRow is a number in the bin.
	firstRow     int64
	keys         []uint64
	bucketOfRow  []int32
	rowsOfBucket [][]int32
	listedRows   []int32

	// amongEdges finds the bucket of a key.
	amongEdges *searcher

	// A sort along a curve reads each key column into ranks. A linear sort reads
	// it into a buffer, whose dictionary holds a long repeated value only once.
	ranks      [][]uint16
	keyColumns []parquet.Buffer

	keysOfBucket          []uint64
	keyCosts, columnCosts engine.Costs

	// These count the leaves that share the memory for dictionaries.
	textLeaves, floatLeaves int64
}

// scatter sends every row to its bucket.
func (s *sorter) scatter(ctx context.Context) error {
	leaves := s.Leaves()
	s.buffers = make([]parquet.Buffer, len(leaves))
	for i, leaf := range leaves {
		resetBuffer(&s.buffers[i], leaf)
	}
	work := &scatterer{
		sorter:       s,
		amongEdges:   newSearcher(s.edges),
		rowsOfBucket: make([][]int32, len(s.buckets)),
		ranks:        make([][]uint16, len(s.keyLeaves)),
		keyColumns:   make([]parquet.Buffer, len(s.keyLeaves)),
		textLeaves:   countTexts(leaves),
	}
	for _, leaf := range leaves {
		if leaf.Type.IsFloat() {
			work.floatLeaves++
		}
	}
	// A linear sort holds a window's key columns.
	maxRows := min(s.maxRows, 2*s.WindowBytes/max(s.keyBytes, 1))
	err := s.Scan(ctx, max(maxRows, 1), func(window *engine.Window) error { return work.scatterWindow(ctx, window) })
	for i := range s.buffers {
		s.buffers[i].Seal()
	}
	return err
}

// resetBuffer keeps no dictionary for integers, which are spilled nearly as small and as fast without one.
func resetBuffer(buffer *parquet.Buffer, leaf *parquet.Node) {
	buffer.Reset(leaf.Type)
	if buffer.Dict != nil && leaf.Type.Physical != format.ByteArray && !leaf.Type.IsFloat() {
		buffer.GoPlain()
	}
}

// maxDictionaryBytes limits one column's dictionary, with its hash table. Those of strings save the most, and get the most.
func (s *scatterer) maxDictionaryBytes(leaf *parquet.Node) int {
	if leaf.Type.IsFloat() {
		return int(s.WindowBytes / 4 / s.floatLeaves)
	}
	return int(2 * s.WindowBytes / max(s.textLeaves, 1))
}

func (s *scatterer) scatterWindow(ctx context.Context, window *engine.Window) error {
	if err := s.findBuckets(ctx, window); err != nil {
		return err
	}
	// Scattering counts as half of the progress, and writing as the other half.
	defer s.Advance(window.Bytes / 2)
	return s.EachLeaf(ctx, &s.columnCosts, func(worker *engine.Worker, leaf *parquet.Node) error {
		defer s.trim(worker)
		// The keys are no leaf, so they go along with the first key column.
		if leaf == s.keyLeaves[0] {
			if err := s.scatterKeys(&s.scratch[worker.ID]); err != nil {
				return err
			}
		}
		return s.scatterColumn(ctx, worker, window, leaf)
	})
}

func (s *scatterer) scatterKeys(scratch *scratch) error {
	for i, rows := range s.rowsOfBucket {
		if len(rows) == 0 {
			continue
		}
		s.keysOfBucket = s.keysOfBucket[:0]
		for _, row := range rows {
			s.keysOfBucket = append(s.keysOfBucket, s.keys[row])
		}
		values := parquet.Values{Width: 8, Data: unsafecast.Slice[byte](s.keysOfBucket)}
		keys := parquet.Vector{Entries: len(rows), Values: values}
		if err := scratch.codec.store(s.spill, &s.buckets[i].keys, &keys, keyLeaf); err != nil {
			return err
		}
		s.buckets[i].rows += len(rows)
	}
	return nil
}

// scatterColumn works in parts, since a window that is small with its dictionaries
// may be huge without them.
func (s *scatterer) scatterColumn(ctx context.Context, worker *engine.Worker, window *engine.Window, leaf *parquet.Node) error {
	scratch := &s.scratch[worker.ID]
	buffer := &s.buffers[leaf.Column]

	// The buffer borrows the worker's memory, and keeps only its dictionary.
	scratch.column.Reset(leaf.Type.Width())
	scratch.column.Dict = buffer.Dict
	buffer.Vector = scratch.column
	defer func() {
		scratch.column = buffer.Vector
		buffer.Vector = parquet.Vector{Dict: buffer.Dict}
		buffer.Trim()
	}()

	toBuckets := s.newDistributor(scratch, leaf, s.rowsOfBucket, s.buckets)
	flush := func() error {
		defer buffer.Drain()
		return toBuckets.add(&buffer.Vector)
	}
	err := window.Read(worker, leaf, func(v *parquet.Vector) error {
		if s.shouldDropDictionary(buffer, leaf, v) {
			unfinished := buffer.TakeUnfinishedRow(v, leaf)
			if err := flush(); err != nil {
				return err
			}
			buffer.GoPlain()
			buffer.Append(unfinished)
		}
		if v.StartsRow() && bufferedBytes(&buffer.Vector) >= toBuckets.partBytes {
			if err := flush(); err != nil {
				return err
			}
		}
		buffer.Append(v)
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	if worker.HasLargeTurn() {
		s.hasLargeValues[leaf.Column] = true
	}
	if err := flush(); err != nil {
		return err
	}
	if buffer.Dict != nil && buffer.DictionaryBytes() > s.maxDictionaryBytes(leaf) {
		buffer.GoPlain()
	}
	return toBuckets.finish()
}

// shouldDropDictionary is asked before next is added, since that alone might overfill it.
func (s *scatterer) shouldDropDictionary(buffer *parquet.Buffer, leaf *parquet.Node, next *parquet.Vector) bool {
	if buffer.Dict == nil {
		return false
	}
	if buffer.Outgrown() && buffer.Reuse() < minReuse {
		return true
	}
	room := s.maxDictionaryBytes(leaf) - buffer.DictionaryBytes()
	if next.Dict != nil && len(next.Dict.Data) <= room {
		return false
	}
	return next.PlainBytes() > room
}
