package engine

import (
	"context"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/parallel"
	"github.com/maintainer/maintainer/internal/parquet"
)

// A piece is consecutive rows of one input row group.
type piece struct {
	in       *input
	group    int
	first    int64 // the first row's number in the file
	skipped  int64 // the row group's rows before the piece
	rows     int64
	bytes    int64 // its share of the file's size
	unpacked int64 // its size before compression

	// Where each output leaf's reader starts, and where it stopped. They are
	// nil at the ends of the row group.
	start, end []parquet.Position
}

func (p *piece) liveRows() int64 { return p.rows - p.in.deletedIn(p.first, p.rows) }

// cut splits off the first rows, and leaves the rest in p.
func (p *piece) cut(rows int64, leaves int) piece {
	share := float64(rows) / float64(p.rows)
	head := *p
	head.rows, head.bytes, head.unpacked = rows, int64(share*float64(p.bytes)), int64(share*float64(p.unpacked))
	head.end = make([]parquet.Position, leaves)
	p.first, p.skipped, p.rows = p.first+rows, p.skipped+rows, p.rows-rows
	p.bytes, p.unpacked, p.start = p.bytes-head.bytes, p.unpacked-head.unpacked, head.end
	return head
}

// A queue opens a bin's files as they are needed, and hands out their rows.
type queue struct {
	bin      *Bin
	unopened []*delta.File
	opened   []*input
	pieces   []piece // of the opened files, not yet handed out
	left     int64   // bytes not yet handed out
	liveRows int64   // in all the files opened so far
}

func newQueue(b *Bin) *queue { return &queue{bin: b, unopened: b.files, left: b.InputBytes} }

func (q *queue) close() {
	for _, in := range q.opened {
		in.close()
	}
	q.opened, q.pieces = nil, nil
}

// fill closes the files whose rows were all handed out, and opens more until
// there are that many bytes. It leaves no pieces only at the end of the bin.
func (q *queue) fill(ctx context.Context, bytes int64) error {
	for {
		for len(q.opened) > 0 && (len(q.pieces) == 0 || q.opened[0] != q.pieces[0].in) {
			q.opened[0].close()
			q.opened[0], q.opened = nil, q.opened[1:]
		}
		missing, n := max(bytes, 1), 0
		for i := range q.pieces {
			missing -= max(q.pieces[i].bytes, 1)
		}
		for ; n < len(q.unopened) && missing > 0; n++ {
			missing -= max(q.unopened[n].Size(), 1)
		}
		if n == 0 {
			return nil
		}
		if err := q.open(ctx, n); err != nil {
			return err
		}
	}
}

func (q *queue) open(ctx context.Context, n int) error {
	inputs := make([]*input, n)
	err := parallel.Each(ctx, n, q.bin.Threads, func(_ context.Context, i int) (err error) {
		inputs[i], err = q.bin.openInput(ctx, q.unopened[i]) // its reader outlives the group's context
		return err
	})
	q.opened, q.unopened = append(q.opened, inputs...), q.unopened[n:]
	for _, in := range inputs {
		if err == nil {
			err = q.bin.admit(in)
		}
		if err == nil {
			q.addPieces(in)
		}
	}
	return err
}

func (q *queue) addPieces(in *input) {
	var total, first int64
	for g := range in.RowGroups {
		stored, _ := sizes(&in.RowGroups[g])
		total += stored
	}
	q.left -= in.entry.Size()
	q.liveRows += in.Rows - in.deletedIn(0, in.Rows)
	for g := range in.RowGroups {
		stored, unpacked := sizes(&in.RowGroups[g])
		p := piece{in: in, group: g, first: first, rows: in.RowGroups[g].Rows, unpacked: unpacked}
		p.bytes = max(stored, int64(float64(in.entry.Size())*float64(stored)/float64(max(total, 1))))
		if first += p.rows; p.liveRows() > 0 {
			q.pieces, q.left = append(q.pieces, p), q.left+p.bytes
		}
	}
}

// maxExpansion bounds a window's size before compression, as a multiple of its budget.
const maxExpansion = 4

// take hands out pieces up to a budget, but at least one row. It stops before
// any but the first for which stop is true. A piece is split only where it
// would overshoot the budget by much.
func (q *queue) take(bytes, rows int64, stop func(*piece) bool) *Window {
	w := &Window{bin: q.bin}
	unpacked := maxExpansion * q.bin.WindowBytes
	for len(q.pieces) > 0 {
		p := &q.pieces[0]
		if len(w.pieces) > 0 && (w.Bytes >= bytes || w.Rows >= rows || w.unpacked >= unpacked || stop(p)) {
			break
		}
		share := min(fraction(bytes, w.Bytes, p.bytes), fraction(rows, w.Rows, p.rows), fraction(unpacked, w.unpacked, p.unpacked))
		if keep := max(int64(share*float64(p.rows)), 1); keep >= p.rows {
			w.add(*p)
			q.pieces[0], q.pieces = piece{}, q.pieces[1:]
		} else {
			w.add(p.cut(keep, len(q.bin.layout.Leaves)))
			break
		}
	}
	q.left -= w.Bytes
	return w
}

// takeWhole hands out the next piece, whatever its size.
func (q *queue) takeWhole() *Window {
	w := &Window{bin: q.bin}
	w.add(q.pieces[0])
	q.pieces[0], q.pieces, q.left = piece{}, q.pieces[1:], q.left-w.Bytes
	return w
}

// fraction is the share of a piece that fits in what is left of a budget. It
// is 1 where the whole piece overshoots by under a twelfth.
func fraction(budget, used, size int64) float64 {
	if used+size <= budget+budget/12 {
		return 1
	}
	return float64(budget-used) / float64(size)
}

// A Window is consecutive rows of a bin, less the deleted ones.
type Window struct {
	Rows  int64
	Bytes int64 // of input

	bin      *Bin
	pieces   []piece
	unpacked int64
}

func (w *Window) add(p piece) {
	w.pieces = append(w.pieces, p)
	w.Rows, w.Bytes, w.unpacked = w.Rows+p.liveRows(), w.Bytes+p.bytes, w.unpacked+p.unpacked
}

// Read passes one output leaf's entries to sink, in vectors that are valid
// during the call and that sink must not change.
func (w *Window) Read(worker *Worker, leaf *parquet.Node, sink func(*parquet.Vector) error) error {
	defer worker.reader.Release()
	f := feed{Worker: worker, bin: w.bin, leaf: leaf, sink: sink}
	for i := range w.pieces {
		if err := f.read(&w.pieces[i]); err != nil {
			return fileError(w.pieces[i].in.entry, err)
		}
	}
	return nil
}
