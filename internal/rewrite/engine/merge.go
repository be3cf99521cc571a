package engine

import (
	"context"
	"errors"

	"github.com/maintainer/maintainer/internal/parallel"
	"github.com/maintainer/maintainer/internal/parquet"
)

const (
	// copyBytes is the size from which a row group is worth keeping as it is.
	copyBytes = 8 << 20

	// leastGroupRoom keeps a tiny target size from making row groups of a few rows.
	leastGroupRoom = 1 << 20
)

// errGroupUnfinished means that a row group outgrew its room after a part of it was written.
var errGroupUnfinished = errors.New("a row group grew too large while it was written")

// Merge is the Method that writes the rows in their order, unless the bin MayReorder.
// Merged files shrink, so it closes an output on the bytes written, not on those read.
func Merge(ctx context.Context, bin *Bin) error {
	m := merger{
		Bin:             bin,
		reorderer:       newReorderer(bin),
		holdsGroups:     bin.hasOverflowed.Load(),
		outputPerInput:  1,
		maxRows:         maxGroupRows,
		maxFileBytes:    bin.TargetBytes + bin.TargetBytes/20,
		lastWindowBytes: bin.WindowBytes + bin.WindowBytes/4,
	}
	for {
		if err := bin.queue.fill(ctx, m.lastWindowBytes); err != nil {
			return err
		}
		if len(bin.queue.pieces) == 0 {
			return nil
		}
		if m.fileIsFull() || m.FooterIsFull() {
			if err := bin.CloseFile(); err != nil {
				return err
			}
		}
		if err := m.writeRowGroup(ctx); err != nil {
			return err
		}
	}
}

type merger struct {
	*Bin

	// reorderer is nil where the rows keep their order.
	reorderer *reorderer

	// holdsGroups means that no row group is written until all of it is known to fit.
	holdsGroups bool

	// outputPerInput is the bytes written for each byte read, in the last row group.
	outputPerInput float64

	// maxRows falls below maxGroupRows once rows have grown too much in being encoded.
	maxRows int64

	// mustEncode means that the next row group was too large for memory as a copy, since some column is encoded again.
	mustEncode bool

	// A file may pass the target size, and the last window its budget, up to
	// these sizes. That avoids a tiny last file or row group.
	maxFileBytes    int64
	lastWindowBytes int64
}

// restFits reports whether all the input that is left is expected to fit in the current file.
func (m *merger) restFits() bool {
	expected := int64(float64(m.queue.bytesLeft()) * m.outputPerInput)
	return m.FileBytes()+expected <= m.maxFileBytes
}

func (m *merger) fileIsFull() bool {
	size := m.FileBytes()
	// A file that ended here would be merged again.
	if size < m.SmallBytes {
		return false
	}
	next := &m.queue.pieces[0]
	fitsOnlyInNewFile := size+next.bytes > m.maxFileBytes && next.bytes <= m.maxFileBytes
	if fitsOnlyInNewFile && m.isCopyable(next) {
		return true
	}
	isNearTarget := size >= m.TargetBytes-m.TargetBytes/20
	return isNearTarget && !m.restFits()
}

// nextWindow takes the rows of the next row group, and says whether they are an input's that can be copied.
func (m *merger) nextWindow() (window *Window, isCopy bool) {
	next := &m.queue.pieces[0]
	if m.isCopyable(next) && !m.mustEncode && m.FileBytes()+next.bytes <= m.maxFileBytes {
		return m.queue.takeWhole(), true
	}
	maxRows := m.maxRows
	if m.reorderer != nil {
		maxRows = min(maxRows, m.maxReorderedRows())
	}
	beforeCopy := func(_ *Window, next *piece) bool { return m.isCopyable(next) }
	return m.queue.take(m.windowBudget(), maxRows, beforeCopy), false
}

// windowBudget is how many bytes of input the next row group should take.
func (m *merger) windowBudget() int64 {
	switch {
	case !m.restFits():
		room := max(m.TargetBytes-m.FileBytes(), m.TargetBytes/20)
		return min(m.WindowBytes, int64(float64(room)/m.outputPerInput))
	case m.queue.bytesLeft() <= m.lastWindowBytes:
		return m.queue.bytesLeft() + 1
	default:
		return m.WindowBytes
	}
}

// groupRoom is the most that the next row group may take, in memory and in the file.
func (m *merger) groupRoom() int64 {
	inFile := max(m.TargetBytes+m.TargetBytes/4-m.FileBytes(), m.TargetBytes/4, leastGroupRoom)
	if m.GroupBytes == 0 {
		return inFile
	}
	return min(inFile, max(m.GroupBytes, leastGroupRoom))
}

// writeRowGroup writes the next rows, or else finds that it must try fewer.
func (m *merger) writeRowGroup(ctx context.Context) error {
	sizeBefore := m.FileBytes()
	roomBytes := m.groupRoom()
	window, isCopy := m.nextWindow()
	makeChunk := func(worker *Worker, room *GroupRoom, leaf *parquet.Node) (*parquet.EncodedChunk, error) {
		if isCopy {
			return m.keepChunk(worker, room, window, leaf)
		}
		return m.encodeChunk(worker, room, window, leaf, false)
	}
	var err error
	switch {
	case window.Rows == 0:
		m.Advance(window.Bytes)
		return nil
	case window.Rows == 1:
		err = m.WriteOneRow(ctx, makeChunk)
	case m.reorderer != nil && !isCopy:
		err = m.writeInBestOrder(ctx, window, NewGroupRoom(roomBytes), makeChunk)
	default:
		err = m.writeRows(ctx, NewGroupRoom(roomBytes), makeChunk)
	}
	if errors.Is(err, errColumnTooLarge) {
		m.queue.putBack(window)
		m.reorderer = nil
		return nil
	}
	m.mustEncode = errors.Is(err, ErrGroupFull)
	if m.mustEncode {
		m.queue.putBack(window)
		m.maxRows = max(window.Rows/4, 1)
		return nil
	}
	if err != nil {
		return err
	}
	m.Advance(window.Bytes)
	m.learnFrom(window, m.FileBytes()-sizeBefore)
	return nil
}

// writeInBestOrder uses inOrder where the rows do best as they are.
func (m *merger) writeInBestOrder(ctx context.Context, window *Window, room *GroupRoom, inOrder ChunkMaker) error {
	order, err := m.reorderer.orderOf(ctx, window)
	if err != nil {
		return err
	}
	if order == nil {
		return m.writeRows(ctx, room, inOrder)
	}
	// Nothing is written early, since any column may yet prove too large to reorder.
	err = m.writeRowsIfTheyFit(ctx, room, m.reorderer.chunkMaker(window, order))
	if err == nil {
		m.isReordered = true
	}
	return err
}

// learnFrom sizes the next row group by the last.
func (m *merger) learnFrom(window *Window, writtenBytes int64) {
	if window.Bytes > 0 {
		m.outputPerInput = float64(writtenBytes) / float64(window.Bytes)
	}
	if m.maxRows < maxGroupRows {
		// The aim is well inside the room, since a row group that overflows is encoded in vain.
		const aim = 0.75
		fitting := aim * float64(m.groupRoom()) / float64(writtenBytes) * float64(window.Rows)
		m.maxRows = max(int64(min(fitting, float64(2*m.maxRows), maxGroupRows)), 1)
	}
}

// writeRows writes each chunk as soon as it is next, which saves holding the row
// group. If the rows then prove too many, the output cannot be finished.
func (m *merger) writeRows(ctx context.Context, room *GroupRoom, makeChunk ChunkMaker) error {
	if m.holdsGroups {
		return m.writeRowsIfTheyFit(ctx, room, makeChunk)
	}
	hasWritten := false
	inOrder := parallel.InOrder[*parquet.EncodedChunk]{Take: func(_ int, chunk *parquet.EncodedChunk) error {
		hasWritten = true
		return m.WriteChunk(ctx, chunk)
	}}
	err := m.EachLeaf(ctx, &m.tuning.mergeCosts, func(worker *Worker, leaf *parquet.Node) error {
		chunk, err := makeChunk(worker, room, leaf)
		if err != nil {
			return err
		}
		return inOrder.Put(leaf.Column, chunk)
	})
	if !errors.Is(err, ErrGroupFull) {
		return err
	}
	m.hasOverflowed.Store(true)
	m.holdsGroups = true
	if hasWritten {
		return errGroupUnfinished
	}
	return err
}

// writeRowsIfTheyFit writes nothing until every chunk is encoded.
func (m *merger) writeRowsIfTheyFit(ctx context.Context, room *GroupRoom, makeChunk ChunkMaker) error {
	chunks := make([]*parquet.EncodedChunk, len(m.Leaves()))
	err := m.EachLeaf(ctx, &m.tuning.mergeCosts, func(worker *Worker, leaf *parquet.Node) (err error) {
		chunks[leaf.Column], err = makeChunk(worker, room, leaf)
		return err
	})
	if err != nil {
		return err
	}
	for _, chunk := range chunks {
		if err := m.WriteChunk(ctx, chunk); err != nil {
			return err
		}
	}
	return nil
}

// encodeChunk encodes one column of a window. With addBloom it gets a Bloom filter even if none was asked for.
func (b *Bin) encodeChunk(worker *Worker, room *GroupRoom, window *Window, leaf *parquet.Node, addBloom bool) (*parquet.EncodedChunk, error) {
	encoded := *leaf
	encoded.Bloom = leaf.Bloom || addBloom
	return b.Encode(worker, room, &encoded, func(sink func(*parquet.Vector) error) error {
		return window.Read(worker, leaf, sink)
	})
}
