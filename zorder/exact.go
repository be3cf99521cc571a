package zorder

import (
	"context"
	"slices"

	"github.com/maintainer/maintainer/internal/parquet"
	"github.com/maintainer/maintainer/internal/rewrite/engine"
)

// sortExactly orders the rows of a linear sort that their keys leave tied. It takes
// one term after another, and loads a term's column only if some rows are still tied.
func (w *writer) sortExactly(ctx context.Context, worker *engine.Worker, b *bucket, sorted sortedKeys) error {
	tied := tiesOfPlaces(sorted)
	for i := 0; i < len(w.terms) && len(tied) > 0; i++ {
		column, err := w.loadKeyColumn(ctx, worker, b, w.keyLeaves[w.terms[i].column])
		if err != nil {
			return err
		}
		ties := tieSorter{term: &w.terms[i], column: column, order: sorted.order, isLast: i == len(w.terms)-1}
		tied = ties.sortAll(tied)
		if ties.joiner.hasClipped {
			w.hasClippedKeys.Store(true)
		}
	}
	return nil
}

// nextHasLargeKeys reports that the next bucket's exact sort needs too much memory to run beside an encoding.
func (w *writer) nextHasLargeKeys() bool {
	isLarge := func(leaf *parquet.Node) bool {
		return w.buckets[w.nextBucket].columns[leaf.Column].plainBytes > w.WindowBytes
	}
	return w.isLinear() && w.nextBucket < len(w.buckets) && slices.ContainsFunc(w.keyLeaves, isLarge)
}

// tiesOfPlaces leaves out the rows that equal their cell's limit, which keep their order of arrival.
func tiesOfPlaces(sorted sortedKeys) []tie {
	var tied []tie
	for from := 0; from < len(sorted.keys); {
		key := sorted.keys[from]
		count, _ := slices.BinarySearch(sorted.keys[from:], (key>>arrivalBits+1)<<arrivalBits)
		if count > 1 && key&equalsLimitBit == 0 {
			tied = append(tied, tie{int32(from), int32(from + count)})
		}
		from += count
	}
	return tied
}

// A keyColumn gives the value of any row of a leaf in no list.
type keyColumn struct {
	values *parquet.Values

	// places has the place of each row's value, or -1 for a null. It is nil where no row is null.
	places []int32
}

func newKeyColumn(v *parquet.Vector, leaf *parquet.Node) keyColumn {
	column := keyColumn{values: &v.Values}
	if v.Count() == v.Entries {
		return column
	}
	column.places = slices.Repeat([]int32{-1}, v.Entries)
	var next int32
	for row := range column.places {
		if isPresent(v, row, leaf) {
			column.places[row] = next
			next++
		}
	}
	return column
}

// placeOf returns -1 for a null.
func (c *keyColumn) placeOf(row int32) int32 {
	if c.places == nil {
		return row
	}
	return c.places[row]
}

// loadKeyColumn reads one into the worker's scratch, with long values cut short.
func (s *sorter) loadKeyColumn(ctx context.Context, worker *engine.Worker, b *bucket, leaf *parquet.Node) (keyColumn, error) {
	if s.hasLargeValues[leaf.Column] {
		worker.TakeLargeTurn()
	}
	scratch := &s.scratch[worker.ID]
	column := &scratch.column
	column.Reset(leaf.Type.Width())
	// Growing by steps would leave several times the column's size to the collector.
	const perValueBytes = 8
	size := min(b.columns[leaf.Column].plainBytes, int64(b.rows)*(maxKeyValueBytes+perValueBytes))
	column.Values.Data = slices.Grow(column.Values.Data, int(size))
	err := s.eachFragment(ctx, &scratch.codec, b, leaf, func(v *parquet.Vector) error {
		appendClipped(column, v)
		return nil
	})
	return newKeyColumn(column, leaf), err
}
