package zorder

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync/atomic"

	"github.com/maintainer/maintainer/internal/parquet"
	"github.com/maintainer/maintainer/internal/rewrite/curves"
	"github.com/maintainer/maintainer/internal/rewrite/engine"
)

// A bucket is encoded again, up to maxAttempts times, while the guess of its
// size was off by more than this share.
const (
	maxSizeError = 0.1
	maxAttempts  = 4
)

// maxGrowth is far more than encoding adds to rows that are written out in full.
const maxGrowth = 4

// A rowGroup is encoded, and waits to be written out.
type rowGroup struct {
	// chunks has an entry for each leaf.
	chunks   []*parquet.EncodedChunk
	endsFile bool
}

func sizeOfGroups(groups ...rowGroup) int64 {
	var size int64
	for _, group := range groups {
		for _, chunk := range group.chunks {
			size += chunk.BytesInFile()
		}
	}
	return size
}

func release(groups []rowGroup) {
	for _, group := range groups {
		for _, chunk := range group.chunks {
			chunk.Release()
		}
	}
}

// A writer writes the buckets in order. While it encodes one, it writes out the
// one before and sorts the one after, since neither can keep two threads busy.
type writer struct {
	*sorter
	costs engine.Costs

	// bytesPerRow is what the last rows took once they were encoded.
	bytesPerRow float64

	// outputPerPlain is the same size, as a share of those rows written out in full.
	// It starts at 0, since sorted rows may take far less room than their inputs.
	outputPerPlain float64

	// loadedBytes counts the columns that the last encode started on, written out in full.
	loadedBytes atomic.Int64

	// rowsLeft counts the rows after those that are being encoded.
	rowsLeft int64

	// splitAboveBytes is the size of the largest bucket that is written whole.
	splitAboveBytes int64

	// nextBucket is the one after that which is being written, and next has its keys once they are sorted.
	next         sortedKeys
	nextBucket   int
	isNextSorted bool
	keySorter    keySorter

	// fileBytes is the size of the unfinished file, with the waiting row groups.
	waiting   []rowGroup
	fileBytes int64
}

// sortedKeys are a bucket's keys in order, and the row that each belongs to.
type sortedKeys struct {
	keys  []uint64
	order []int32
}

func (s *sorter) write(ctx context.Context) error {
	w := writer{
		sorter:          s,
		bytesPerRow:     float64(max(s.InputBytes, 1)) / float64(s.rows),
		rowsLeft:        s.rows,
		splitAboveBytes: s.maxBucketBytes(),
	}
	for i := range s.buckets {
		// Mostly this was done while the bucket before was encoded.
		err := s.Parallel(ctx, 1, func(worker *engine.Worker, _ int) error { return w.sortNext(ctx, worker) })
		if err != nil {
			return err
		}
		w.nextBucket++
		w.isNextSorted = false
		if err := w.writeBucket(ctx, i, w.next); err != nil {
			return err
		}
	}
	return w.writeWaiting(ctx)
}

// sortNext does nothing if it has succeeded before, or after the last bucket.
func (w *writer) sortNext(ctx context.Context, worker *engine.Worker) error {
	if w.isNextSorted || w.nextBucket == len(w.buckets) {
		return nil
	}
	defer w.trim(worker)
	b := &w.buckets[w.nextBucket]
	keys := make([]uint64, 0, b.rows)
	err := w.scratch[worker.ID].codec.each(w.spill, b.keys, keyLeaf, nil, func(v *parquet.Vector) error {
		keys = append(keys, parquet.As[uint64](v.Values.Data)...)
		return nil
	})
	if err != nil {
		return err
	}
	w.next = sortedKeys{keys: keys, order: w.keySorter.sort(keys)}
	if w.isLinear() {
		err = w.sortExactly(ctx, worker, b, w.next)
	}
	w.isNextSorted = err == nil
	return err
}

func (w *writer) writeBucket(ctx context.Context, i int, sorted sortedKeys) error {
	rows := len(sorted.keys)
	if rows == 0 {
		return nil
	}
	b := &w.buckets[i]
	if err := w.writeRows(ctx, i, b, sorted); err != nil {
		return err
	}
	w.Advance(int64(float64(w.InputBytes) / 2 * float64(rows) / float64(w.rows)))
	*b = bucket{}
	return nil
}

// writeRows writes bucket i, or a part of it, in as many parts as memory requires.
func (w *writer) writeRows(ctx context.Context, i int, b *bucket, sorted sortedKeys) error {
	plainBytes := float64(max(w.plainBytes(*b), 1))
	mayFit := w.bucketBytes(b) <= w.splitAboveBytes && plainBytes*w.outputPerPlain <= float64(w.GroupBytes)
	if mayFit {
		w.rowsLeft -= int64(b.rows)
		err := w.writeSorted(ctx, i, b, sorted)
		if !errors.Is(err, engine.ErrGroupFull) {
			return err
		}
		w.rowsLeft += int64(b.rows)
		// The room was filled by the columns that were loaded, and perhaps by a small part of them.
		filledBy := min(float64(max(w.loadedBytes.Load(), 1)), plainBytes/2)
		w.outputPerPlain = float64(w.GroupBytes) / filledBy
	}
	if b.rows == 1 {
		return w.writeLargeRow(ctx, b)
	}
	// The parts aim well inside the room, since one that overflows is encoded in vain.
	const aim = 0.7
	partsByOutput := math.Ceil(plainBytes * w.outputPerPlain / (aim * float64(w.GroupBytes)))
	rows := int(math.Ceil(float64(b.rows) / max(partsByOutput, 1)))
	return w.writeInParts(ctx, i, b, sorted, partLimit{bytes: w.splitAboveBytes / 2, rows: rows})
}

func (w *writer) writeInParts(ctx context.Context, i int, b *bucket, sorted sortedKeys, limit partLimit) error {
	parts, err := w.split(ctx, b, sorted.order, limit)
	if err != nil {
		return err
	}
	from := 0
	for _, part := range parts {
		to := from + part.rows
		if err := w.writeRows(ctx, i, &part, sortedKeys{keys: sorted.keys[from:to], order: sorted.order[from:to]}); err != nil {
			return err
		}
		from = to
	}
	return nil
}

// writeLargeRow writes a part of one row, which is too large to wait in memory.
func (w *writer) writeLargeRow(ctx context.Context, b *bucket) error {
	if err := w.writeWaiting(ctx); err != nil {
		return err
	}
	w.rowsLeft--
	err := w.WriteOneRow(ctx, func(worker *engine.Worker, room *engine.GroupRoom, leaf *parquet.Node) (*parquet.EncodedChunk, error) {
		defer w.trim(worker)
		if err := w.loadColumn(ctx, worker, b, leaf); err != nil {
			return nil, err
		}
		column := &w.scratch[worker.ID].column
		return w.Encode(worker, room, leaf, func(sink func(*parquet.Vector) error) error { return sink(column) })
	})
	if err != nil {
		return err
	}
	if float64(w.FileBytes()) >= curves.LeastFill*float64(w.TargetBytes) || w.FooterIsFull() {
		err = w.CloseFile()
	}
	w.fileBytes = w.FileBytes()
	return err
}

// writeSorted writes bucket i, or a part of it. Where files end depends on how
// well the sorted rows compress, which is known only once they are encoded.
func (w *writer) writeSorted(ctx context.Context, i int, b *bucket, sorted sortedKeys) error {
	plainBytes := float64(max(w.plainBytes(*b), 1))
	// After a few huge rows, the guess for small ones would end a file at every row.
	w.bytesPerRow = min(w.bytesPerRow, maxGrowth*plainBytes/float64(b.rows))
	cuts := w.chooseCuts(i, sorted.keys)
	for attempt := 1; ; attempt++ {
		groups, err := w.encode(ctx, b, sorted.order, cuts)
		if err != nil {
			return err
		}
		guess := w.bytesPerRow
		w.bytesPerRow = float64(sizeOfGroups(groups...)) / float64(len(sorted.keys))
		wasClose := math.Abs(w.bytesPerRow/guess-1) < maxSizeError
		betterCuts := w.chooseCuts(i, sorted.keys)
		if wasClose || slices.Equal(betterCuts, cuts) || attempt == maxAttempts {
			w.outputPerPlain = min(float64(sizeOfGroups(groups...))/plainBytes, 1)
			w.enqueue(groups)
			return nil
		}
		release(groups)
		cuts = betterCuts
	}
}

func (w *writer) enqueue(groups []rowGroup) {
	for _, group := range groups {
		w.fileBytes += sizeOfGroups(group)
		if group.endsFile {
			w.fileBytes = 0
		}
	}
	w.waiting = append(w.waiting, groups...)
}

func (w *writer) writeWaiting(ctx context.Context) error {
	groups := w.waiting
	w.waiting = nil
	for _, group := range groups {
		for _, chunk := range group.chunks {
			if err := w.WriteChunk(ctx, chunk); err != nil {
				return err
			}
		}
		if group.endsFile || w.FooterIsFull() {
			if err := w.CloseFile(); err != nil {
				return err
			}
		}
	}
	return nil
}
