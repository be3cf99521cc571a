package zorder

import (
	"context"
	"slices"

	"github.com/maintainer/maintainer/internal/engine"
	"github.com/maintainer/maintainer/internal/parquet"
)

// locateRows is how many rows one thread locates at a time.
const locateRows = 16 << 10

// findBuckets gives each row of a window its key, and lists it under its bucket.
func (d *dealer) findBuckets(ctx context.Context, w *engine.Window) error {
	if err := d.readKeyColumns(ctx, w); err != nil {
		return err
	}
	rows := int(w.Rows)
	d.keys, d.bucketOf = slices.Grow(d.keys[:0], rows)[:rows], slices.Grow(d.bucketOf[:0], rows)[:rows]
	clear(d.keys)
	if d.curve == nil {
		joinKeys(d.keyLeaves, d.columns, func(row int, joined []byte) { d.keys[row] = linearPlace(d.joined, joined) })
	}
	err := d.Parallel(ctx, (rows+locateRows-1)/locateRows, func(_ *engine.Worker, i int) error {
		d.locate(i*locateRows, min((i+1)*locateRows, rows))
		return nil
	})
	if err != nil {
		return err
	}
	for i := range d.rowsOf {
		d.rowsOf[i] = d.rowsOf[i][:0]
	}
	for row, i := range d.bucketOf {
		d.rowsOf[i] = append(d.rowsOf[i], int32(row))
	}
	d.first += w.Rows
	return nil
}

// readKeyColumns keeps the ranks for a curve, and the values for a linear sort.
func (d *dealer) readKeyColumns(ctx context.Context, w *engine.Window) error {
	return d.LongestFirst(ctx, &d.reading, len(d.keyLeaves), func(worker *engine.Worker, i int) error {
		d.ranks[i] = d.ranks[i][:0]
		resetBuffer(&d.columns[i], d.keyLeaves[i])
		return w.Read(worker, d.keyLeaves[i], func(v *parquet.Vector) error {
			if d.curve == nil {
				d.columns[i].Append(clippedView(v, &d.scratch[worker.ID].column))
			} else {
				d.ranks[i] = d.rankers[i].appendRanks(d.ranks[i], v, d.keyLeaves[i].Def)
			}
			return nil
		})
	})
}

// locate completes the keys of some of the window's rows, and finds their buckets.
func (d *dealer) locate(from, to int) {
	keys, buckets := d.keys[from:to], d.bucketOf[from:to]
	for row := range keys {
		keys[row] |= d.arrival(d.first + int64(from+row))
	}
	if d.curve != nil {
		ranks := make([][]uint16, len(d.ranks))
		for i := range ranks {
			ranks[i] = d.ranks[i][from:to]
		}
		d.curve.place(keys, ranks)
	}
	for at := 0; at < len(keys); at += searchBatch {
		countEachBelow(buckets[at:], d.edges, keys[at:min(at+searchBatch, len(keys))])
	}
	for row, i := range buckets {
		if int(i) < len(d.edges) && d.edges[i] == keys[row] {
			buckets[row]++
		}
	}
}
