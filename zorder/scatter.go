package zorder

import (
	"context"
	"slices"

	"github.com/parquet-go/bitpack/unsafecast"
	"github.com/parquet-go/parquet-go/format"

	"github.com/maintainer/maintainer/internal/engine"
	"github.com/maintainer/maintainer/internal/parquet"
)

// minReuse is how often a large dictionary's entries must be used, on average,
// for it to be kept: writing long, repeated values out in full could take far
// more memory than they did in the file.
const minReuse = 8

// scatter deals every row to its bucket.
func (s *sorter) scatter(ctx context.Context) error {
	leaves := s.Leaves()
	s.buffers = make([]parquet.Buffer, len(leaves))
	for i, leaf := range leaves {
		// A number is no larger than its index.
		if s.buffers[i].Reset(leaf.Type); leaf.Type.Physical != format.ByteArray && s.buffers[i].Dict != nil {
			s.buffers[i].GoPlain()
		}
	}
	d := dealer{
		sorter: s, columns: make([]parquet.Vector, len(s.keyLeaves)),
		ranks: make([][]uint16, len(s.keyLeaves)), rowsOf: make([][]int32, len(s.buckets)),
	}
	return s.Scan(ctx, s.maxRows, func(w *engine.Window) error {
		if err := d.findBuckets(ctx, w); err != nil {
			return err
		}
		defer s.Advance(w.Bytes / 2)
		return s.Parallel(ctx, len(leaves)+1, func(worker *engine.Worker, i int) error {
			if i == len(leaves) {
				return d.dealKeys(&s.scratch[worker.ID])
			}
			return d.dealColumn(worker, w, leaves[i])
		})
	})
}

// A dealer deals one window after another.
type dealer struct {
	*sorter
	first  int64 // the window's first row
	ranks  [][]uint16
	keys   []uint64
	rowsOf [][]int32 // by bucket
	picked []uint64

	// For a linear sort.
	columns []parquet.Vector
	strings parquet.Values
}

// place adds the rows' places to their keys.
func (d *dealer) place(ctx context.Context, w *engine.Window) error {
	err := d.Parallel(ctx, len(d.keyLeaves), func(worker *engine.Worker, i int) error {
		d.ranks[i] = d.ranks[i][:0]
		d.columns[i].Reset(d.keyLeaves[i].Type.Width())
		return w.Read(worker, d.keyLeaves[i], func(v *parquet.Vector) error {
			if d.curve == nil {
				d.columns[i].AppendPlain(v)
			} else {
				d.ranks[i] = d.rankers[i].appendRanks(d.ranks[i], v, d.keyLeaves[i].Def)
			}
			return nil
		})
	})
	switch {
	case err != nil:
	case d.curve != nil:
		d.curve.place(d.keys, d.ranks)
	default:
		joinKeys(&d.strings, d.keyLeaves, d.columns)
		for row := range d.keys {
			d.keys[row] |= linearPlace(d.joined, d.strings.At(row))
		}
	}
	return err
}

func (d *dealer) findBuckets(ctx context.Context, w *engine.Window) error {
	d.keys = slices.Grow(d.keys[:0], int(w.Rows))[:w.Rows]
	for row := range d.keys {
		d.keys[row] = d.arrival(d.first + int64(row))
	}
	d.first += w.Rows
	if err := d.place(ctx, w); err != nil {
		return err
	}
	for i := range d.rowsOf {
		d.rowsOf[i] = d.rowsOf[i][:0]
	}
	for row, key := range d.keys {
		i := countBelow(d.edges, key)
		if i < len(d.edges) && d.edges[i] == key {
			i++
		}
		d.rowsOf[i] = append(d.rowsOf[i], int32(row))
	}
	return nil
}

func (d *dealer) dealKeys(scratch *scratch) error {
	for i, rows := range d.rowsOf {
		if len(rows) == 0 {
			continue
		}
		d.picked = d.picked[:0]
		for _, row := range rows {
			d.picked = append(d.picked, d.keys[row])
		}
		keys := parquet.Vector{Entries: len(rows), Values: parquet.Values{Width: 8, Data: unsafecast.Slice[byte](d.picked)}}
		stored, err := scratch.codec.store(d.spill, &keys)
		if err != nil {
			return err
		}
		d.buckets[i].rows, d.buckets[i].keys = d.buckets[i].rows+len(rows), append(d.buckets[i].keys, stored)
	}
	return nil
}

func (d *dealer) dealColumn(worker *engine.Worker, w *engine.Window, leaf *parquet.Node) error {
	scratch, buffer := &d.scratch[worker.ID], &d.buffers[leaf.Column]
	// The buffer borrows the worker's memory, and keeps only its dictionary.
	scratch.column.Reset(leaf.Type.Width())
	scratch.column.Dict = buffer.Dict
	buffer.Vector = scratch.column
	defer func() { scratch.column, buffer.Vector = buffer.Vector, parquet.Vector{Dict: buffer.Dict} }()

	err := w.Read(worker, leaf, func(v *parquet.Vector) error {
		if buffer.Append(v); buffer.Outgrown() && buffer.Reuse() < minReuse {
			buffer.GoPlain()
		}
		return nil
	})
	if err != nil {
		return err
	}
	scratch.gatherer.From(&buffer.Vector, leaf)
	for i, rows := range d.rowsOf {
		if len(rows) == 0 {
			continue
		}
		stored, err := scratch.codec.store(d.spill, scratch.gatherer.Take(rows))
		if err != nil {
			return err
		}
		fragments := &d.buckets[i].columns[leaf.Column]
		*fragments = append(*fragments, stored)
	}
	return nil
}
