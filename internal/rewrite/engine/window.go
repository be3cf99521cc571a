package engine

import (
	"slices"

	"github.com/maintainer/maintainer/internal/parquet"
)

// maxExpansion bounds a window's size before compression, as a multiple of its budget.
const maxExpansion = 4

// A Window is consecutive rows of a bin, less the deleted ones.
type Window struct {
	Rows int64

	// Bytes is the size of the input that it covers.
	Bytes int64

	// First is, for one of a window's Parts, how many rows of the whole come before it.
	First int64

	bin               *Bin
	pieces            []piece
	uncompressedBytes int64

	// uncut, unless nil, is the piece that the last one was cut from, as it was before.
	uncut *piece
}

// take hands out pieces up to a budget, but at least one row. It stops before
// any but the first for which stop is true. A piece is split only where it
// would overshoot the budget by much.
func (q *queue) take(maxBytes, maxRows int64, stop func(taken *Window, next *piece) bool) *Window {
	w := &Window{bin: q.bin}
	maxUncompressed := maxExpansion * q.bin.WindowBytes
	for len(q.pieces) > 0 {
		next := &q.pieces[0]
		isFull := w.Bytes >= maxBytes || w.Rows >= maxRows || w.uncompressedBytes >= maxUncompressed
		if len(w.pieces) > 0 && (isFull || stop(w, next)) {
			break
		}
		share := min(
			shareThatFits(maxBytes, w.Bytes, next.bytes),
			shareThatFits(maxRows, w.Rows, next.rows),
			shareThatFits(maxUncompressed, w.uncompressedBytes, next.uncompressedBytes),
		)
		rows := max(int64(share*float64(next.rows)), 1)
		if rows < next.rows {
			w.uncut = new(*next)
			w.add(next.cut(rows, len(q.bin.layout.Leaves)))
			break
		}
		w.add(q.pop())
	}
	q.pieceBytes -= w.Bytes
	return w
}

func neverStop(*Window, *piece) bool { return false }

// takeWhole hands out the next piece, whatever its size.
func (q *queue) takeWhole() *Window {
	w := &Window{bin: q.bin}
	w.add(q.pop())
	q.pieceBytes -= w.Bytes
	return w
}

// putBack undoes the last take.
func (q *queue) putBack(w *Window) {
	pieces := w.pieces
	if w.uncut != nil {
		pieces = pieces[:len(pieces)-1]
		q.pieces[0] = *w.uncut
	}
	q.pieces = slices.Concat(pieces, q.pieces)
	q.pieceBytes += w.Bytes
}

func (q *queue) pop() piece {
	first := q.pieces[0]
	// The slice's memory would otherwise keep the piece's file alive.
	q.pieces[0] = piece{}
	q.pieces = q.pieces[1:]
	return first
}

// shareThatFits is the share of a piece that fits in what is left of a budget.
// It is 1 where the whole piece overshoots by under a twelfth.
func shareThatFits(budget, used, size int64) float64 {
	if used+size <= budget+budget/12 {
		return 1
	}
	return float64(budget-used) / float64(size)
}

func (w *Window) add(p piece) {
	w.pieces = append(w.pieces, p)
	w.Rows += p.liveRows()
	w.Bytes += p.bytes
	w.uncompressedBytes += p.uncompressedBytes
}

// Fill is the share of its budget that the window takes, as stored or before compression.
func (w *Window) Fill() float64 {
	return float64(max(w.Bytes, w.uncompressedBytes/maxExpansion)) / float64(w.bin.WindowBytes)
}

// Parts divides the window into at most n, of about equal rows, which threads
// can read side by side. A row group stays in one part.
func (w *Window) Parts(n int) []*Window {
	var parts []*Window
	var rows int64
	for _, p := range w.pieces {
		partsAreFull := rows*int64(n) >= w.Rows*int64(len(parts))
		if partsAreFull && len(parts) < n {
			parts = append(parts, &Window{bin: w.bin, First: rows})
		}
		parts[len(parts)-1].add(p)
		rows += p.liveRows()
	}
	return parts
}

// Read passes one output leaf's entries to sink, in vectors that are valid
// during the call and that sink must not change.
func (w *Window) Read(worker *Worker, leaf *parquet.Node, sink func(*parquet.Vector) error) error {
	defer worker.reader.Release()
	reader := leafReader{Worker: worker, bin: w.bin, leaf: leaf, sink: sink}
	for i := range w.pieces {
		if err := reader.read(&w.pieces[i]); err != nil {
			return w.bin.fileError(w.pieces[i].in.entry, w.bin.adviseOnMemory(err))
		}
	}
	return nil
}
