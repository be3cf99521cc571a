package engine

import (
	"context"
	"errors"
	"math"

	"github.com/maintainer/maintainer/internal/parallel"
	"github.com/maintainer/maintainer/internal/parquet"
	"github.com/maintainer/maintainer/internal/table"
)

// A Way is a codec and an effort to try.
type Way struct {
	Codec  parquet.Codec
	Effort parquet.Effort
}

// A Tryout is what some rows take now, and would take if they were rewritten.
type Tryout struct {
	// StoredBytes is the live rows' share of their files.
	StoredBytes int64

	// Bytes has an entry for each way.
	Bytes []int64
}

// CodecOf reads a file's footer for its codec.
func (r *Rewriter) CodecOf(ctx context.Context, file *table.File) (parquet.Codec, error) {
	in, err := r.openFooter(ctx, entry{File: file}, false)
	if err != nil {
		return 0, r.fileError(entry{File: file}, err)
	}
	defer in.close()
	return in.codec(), nil
}

// Try encodes the first rows of some files of one partition in several ways, and writes nothing.
func (r *Rewriter) Try(ctx context.Context, files []*table.File, maxBytes int64, mayReorder bool, ways []Way) (_ Tryout, err error) {
	defer parallel.Recover(&err)
	bin, err := r.openBin(ctx, entries(files), true)
	if err != nil {
		return Tryout{}, err
	}
	defer bin.close()
	bin.MayReorder = mayReorder
	tryout := Tryout{Bytes: make([]int64, len(ways))}
	window := bin.queue.take(maxBytes, bin.maxReorderedRows(), neverStop)
	if window.Rows == 0 {
		return tryout, nil
	}
	for _, p := range window.pieces {
		tryout.StoredBytes += int64(float64(p.bytes) * float64(p.liveRows()) / float64(p.rows))
	}
	for i, way := range ways {
		bin.codec = way.Codec
		bin.effort = way.Effort
		bin.tuning = newTuning(binLooks{leaves: bin.Leaves()})
		tryout.Bytes[i], err = bin.encodedBytes(ctx, window)
		if errors.Is(err, errColumnTooLarge) {
			bin.MayReorder = false
			tryout.Bytes[i], err = bin.encodedBytes(ctx, window)
		}
		if err != nil {
			return Tryout{}, err
		}
	}
	return tryout, nil
}

// encodedBytes is the size of the row group that a merge would make of a window.
func (b *Bin) encodedBytes(ctx context.Context, window *Window) (int64, error) {
	makeChunk := func(worker *Worker, room *GroupRoom, leaf *parquet.Node) (*parquet.EncodedChunk, error) {
		return b.encodeChunk(worker, room, window, leaf, false)
	}
	if reorder := newReorderer(b); reorder != nil {
		order, err := reorder.orderOf(ctx, window)
		if err != nil {
			return 0, err
		}
		if order != nil {
			makeChunk = reorder.chunkMaker(window, order)
		}
	}
	room := NewGroupRoom(math.MaxInt64)
	err := b.EachLeaf(ctx, new(Costs), func(worker *Worker, leaf *parquet.Node) error {
		chunk, err := makeChunk(worker, room, leaf)
		if err == nil {
			chunk.Release()
		}
		return err
	})
	return math.MaxInt64 - room.left.Load(), err
}
