package engine

import (
	"context"
	"errors"
	"math"
	"sync/atomic"

	"github.com/maintainer/maintainer/internal/parquet"
)

// ErrGroupFull means that rows take more room than there is once they are
// encoded. No footer tells that beforehand, so a Method tries again with fewer.
var ErrGroupFull = errors.New("the rows do not fit in one row group")

// A GroupRoom is the memory for the chunks of a row group, which threads encode side by side.
type GroupRoom struct{ left atomic.Int64 }

// NewGroupRoom has room for so many bytes.
func NewGroupRoom(bytes int64) *GroupRoom {
	room := new(GroupRoom)
	room.left.Store(bytes)
	return room
}

// A Feed passes one leaf's entries to a sink.
type Feed func(sink func(*parquet.Vector) error) error

// Encode makes a chunk of what feed gives. It stops with ErrGroupFull as soon as the room is used up.
func (b *Bin) Encode(worker *Worker, room *GroupRoom, leaf *parquet.Node, feed Feed) (*parquet.EncodedChunk, error) {
	var taken int64
	takeUpTo := func(bytes int64) error {
		left := room.left.Add(taken - bytes)
		taken = bytes
		if left < 0 {
			return ErrGroupFull
		}
		return nil
	}
	writer := &worker.Writer
	writer.ResetTo(leaf, b.style(), &b.tuning.tuners[leaf.Column])
	err := feed(func(v *parquet.Vector) error {
		if err := writer.Write(v); err != nil {
			return err
		}
		held := writer.HeldBytes()
		if held == taken {
			return nil
		}
		return takeUpTo(held)
	})
	if err != nil {
		return nil, err
	}
	chunk, err := writer.Finish()
	if err != nil {
		return nil, err
	}
	return chunk, takeUpTo(chunk.BytesInFile())
}

// A ChunkMaker makes one leaf's chunk of some row group.
type ChunkMaker func(worker *Worker, room *GroupRoom, leaf *parquet.Node) (*parquet.EncodedChunk, error)

// WriteOneRow writes a row group that cannot be made smaller. It holds one
// chunk at a time, so only each value must fit in memory, and not the whole row.
func (b *Bin) WriteOneRow(ctx context.Context, makeChunk ChunkMaker) error {
	room := NewGroupRoom(math.MaxInt64)
	for _, leaf := range b.Leaves() {
		err := b.Parallel(ctx, 1, func(worker *Worker, _ int) error {
			chunk, err := makeChunk(worker, room, leaf)
			if err != nil {
				return err
			}
			return b.WriteChunk(ctx, chunk)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
