package zorder

import (
	"context"
	"slices"

	"github.com/maintainer/maintainer/internal/parquet"
	"github.com/maintainer/maintainer/internal/rewrite/engine"
)

// locateRows is how many rows one thread locates at a time.
const locateRows = 8 << 10

// findBuckets gives each row of a window its key, and lists it under its bucket.
func (s *scatterer) findBuckets(ctx context.Context, window *engine.Window) error {
	rows := int(window.Rows)
	s.bucketOfRow = resize(s.bucketOfRow, rows)
	s.keys = resize(s.keys, rows)
	clear(s.keys)

	readKeyColumns := s.readRanks
	if s.isLinear() {
		readKeyColumns = s.readKeyValues
	}
	if err := readKeyColumns(ctx, window); err != nil {
		return err
	}
	tasks := (rows + locateRows - 1) / locateRows
	err := s.Parallel(ctx, tasks, func(worker *engine.Worker, task int) error {
		from := task * locateRows
		s.locate(&s.scratch[worker.ID], from, min(from+locateRows, rows))
		return nil
	})
	if err != nil {
		return err
	}
	s.listRows()
	s.firstRow += window.Rows
	return nil
}

// listRows gives all buckets' lists one array. With one each, rows that arrive
// in order would grow every list to the size of a window.
func (s *scatterer) listRows() {
	counts := make([]int, len(s.rowsOfBucket))
	for _, i := range s.bucketOfRow {
		counts[i]++
	}
	s.listedRows = resize(s.listedRows, len(s.bucketOfRow))
	free := s.listedRows
	for i, count := range counts {
		s.rowsOfBucket[i] = free[:0:count]
		free = free[count:]
	}
	for row, i := range s.bucketOfRow {
		s.rowsOfBucket[i] = append(s.rowsOfBucket[i], int32(row))
	}
}

// readRanks reads the key columns as ranks, for a curve.
func (s *scatterer) readRanks(ctx context.Context, window *engine.Window) error {
	for key := range s.ranks {
		s.ranks[key] = resize(s.ranks[key], int(window.Rows))
	}
	return s.eachKeyPart(ctx, &s.keyCosts, window, func(worker *engine.Worker, key int, part *engine.Window) error {
		leaf := s.keyLeaves[key]
		columnRanker := ranker{scale: s.scales[key]}
		// Appending to this empty slice fills just the part's share of the window's ranks.
		ranks := s.ranks[key][part.First:][:0:part.Rows]
		return part.Read(worker, leaf, func(v *parquet.Vector) error {
			ranks = columnRanker.appendRanks(ranks, v, leaf.Def)
			return nil
		})
	})
}

// readKeyValues reads the key columns as they are, for a linear sort.
func (s *scatterer) readKeyValues(ctx context.Context, window *engine.Window) error {
	return s.LongestFirst(ctx, &s.keyCosts, s.joinedScale.columns, func(worker *engine.Worker, key int) error {
		column := &s.keyColumns[key]
		resetBuffer(column, s.keyLeaves[key])
		// Growing by steps would leave several times the column's size to the collector.
		column.Values.Data = slices.Grow(column.Values.Data, column.Values.Width*int(window.Rows))
		return window.Read(worker, s.keyLeaves[key], func(v *parquet.Vector) error {
			if column.Outgrown() {
				column.GoPlain()
			}
			column.Append(clippedView(v, &s.scratch[worker.ID].column))
			return nil
		})
	})
}

// locate completes the keys of some of the window's rows, and finds their buckets.
func (s *scatterer) locate(scratch *scratch, from, to int) {
	keys := s.keys[from:to]
	for row := range keys {
		keys[row] |= s.arrival(s.firstRow + int64(from+row))
	}
	if s.isLinear() {
		rowJoiner := joiner{terms: s.joinedScale.terms}
		rowJoiner.joinRows(&scratch.joined, s.keyColumns[:s.joinedScale.columns], s.keyLeaves, from, to)
		s.joinedScale.addPlaces(keys, &scratch.joined)
		if rowJoiner.hasClipped {
			s.hasClippedKeys.Store(true)
		}
	} else {
		ranks := make([][]uint16, len(s.ranks))
		for key := range ranks {
			ranks[key] = s.ranks[key][from:to]
		}
		s.curve.place(keys, ranks)
	}
	buckets := s.bucketOfRow[from:to]
	for at := 0; at < len(keys); at += searchBatch {
		s.amongEdges.countEachBelow(buckets[at:], keys[at:min(at+searchBatch, len(keys))])
	}
	// A key that equals an edge belongs to the bucket after it.
	for row, i := range buckets {
		if int(i) < len(s.edges) && s.edges[i] == keys[row] {
			buckets[row]++
		}
	}
}
