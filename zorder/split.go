package zorder

import (
	"context"
	"slices"

	"github.com/maintainer/maintainer/internal/parquet"
	"github.com/maintainer/maintainer/internal/rewrite/engine"
)

// Buckets are cut by rows, from a sample of the keys alone. Where the large rows
// gather in a few of them, or a wide table has few buckets, those are scattered
// again, into parts that fit in memory.

// variesInSize reports whether the rows of a bucket's column can differ much in size once it is loaded.
// They cannot in a flat column of numbers or of indexes.
func (s *sorter) variesInSize(b *bucket, leaf *parquet.Node) bool {
	return leaf.Rep > 0 || leaf.Type.Width() == 0 && !b.columns[leaf.Column].indexed
}

// plainBytes is the size of all the buckets' columns, written out in full.
func (s *sorter) plainBytes(buckets ...bucket) int64 {
	var size int64
	for _, b := range buckets {
		for _, column := range b.columns {
			size += column.plainBytes
		}
	}
	return size
}

// bucketBytes is the size of the columns that vary in size.
func (s *sorter) bucketBytes(b *bucket) int64 {
	var size int64
	for _, leaf := range s.Leaves() {
		if s.variesInSize(b, leaf) {
			size += b.columns[leaf.Column].plainBytes
		}
	}
	return size
}

// maxBucketBytes lets an ordinary bucket through, since splitting costs another pass.
func (s *sorter) maxBucketBytes() int64 {
	// A large value is copied several times, and needs the room for that.
	if slices.Contains(s.hasLargeValues, true) {
		return 2 * s.WindowBytes
	}
	var total int64
	for i := range s.buckets {
		total += s.bucketBytes(&s.buckets[i])
	}
	twiceTheMean := 2 * total / int64(len(s.buckets))
	return min(max(twiceTheMean, 2*s.WindowBytes), 6*s.WindowBytes)
}

// A partLimit is the most that a part may hold, unless it is of one row.
type partLimit struct {
	bytes int64
	rows  int
}

// maxParts keeps the chains of a bucket's parts within two windows. A part that is still too large is split again.
func (s *sorter) maxParts() int64 {
	const (
		chainBytes = 32
		leastParts = 16
	)
	return max(2*s.WindowBytes/(chainBytes*int64(len(s.Leaves()))), leastParts)
}

// split cuts a bucket's order into parts, and renumbers it so that each part counts its own rows.
func (s *sorter) split(ctx context.Context, b *bucket, order []int32, limit partLimit) ([]bucket, error) {
	sizes, err := s.rowBytes(ctx, b)
	if err != nil {
		return nil, err
	}
	limit.bytes = max(limit.bytes, s.bucketBytes(b)/s.maxParts())
	limit.rows = max(limit.rows, b.rows/int(s.maxParts()))
	rowsOfPart := assignParts(order, sizes, limit)
	parts := make([]bucket, len(rowsOfPart))
	for i, rows := range rowsOfPart {
		parts[i] = bucket{rows: len(rows), columns: make([]chain, len(b.columns))}
	}
	leaves := s.Leaves()
	err = s.Parallel(ctx, len(leaves), func(worker *engine.Worker, i int) error {
		defer s.trim(worker)
		if s.hasLargeValues[i] {
			worker.TakeLargeTurn()
		}
		return s.splitColumn(ctx, &s.scratch[worker.ID], b, leaves[i], rowsOfPart, parts)
	})
	return parts, err
}

// splitColumn joins small fragments before it scatters them, or they would grow ever smaller.
func (s *sorter) splitColumn(ctx context.Context, scratch *scratch, b *bucket, leaf *parquet.Node, rowsOfPart [][]int32, parts []bucket) error {
	joined := &scratch.column
	joined.Reset(leaf.Type.Width())
	toParts := s.newDistributor(scratch, leaf, rowsOfPart, parts)
	flush := func() error {
		defer joined.Reset(leaf.Type.Width())
		return toParts.add(joined)
	}
	// The worker's own codec stores the new fragments, so another loads the old ones.
	err := s.eachFragment(ctx, &scratch.splitCodec, b, leaf, func(v *parquet.Vector) error {
		if v.Dict != joined.Dict || bufferedBytes(joined)+bufferedBytes(v) > toParts.partBytes {
			if err := flush(); err != nil {
				return err
			}
		}
		if bufferedBytes(v) > toParts.partBytes {
			return toParts.add(v)
		}
		joined.AppendRaw(v)
		return nil
	})
	if err != nil {
		return err
	}
	if err := flush(); err != nil {
		return err
	}
	return toParts.finish()
}

// assignParts lists each part's rows in order of arrival, and renumbers order by those lists.
func assignParts(order []int32, sizes []int64, limit partLimit) [][]int32 {
	partOfRow := make([]int32, len(order))
	var part int32
	var size int64
	rows := 0
	for _, row := range order {
		isFull := size+sizes[row] > limit.bytes || rows == limit.rows
		if rows > 0 && isFull {
			part++
			size = 0
			rows = 0
		}
		partOfRow[row] = part
		size += sizes[row]
		rows++
	}
	rowsOfPart := make([][]int32, part+1)
	numberInPart := make([]int32, len(order))
	for row, part := range partOfRow {
		numberInPart[row] = int32(len(rowsOfPart[part]))
		rowsOfPart[part] = append(rowsOfPart[part], int32(row))
	}
	for i, row := range order {
		order[i] = numberInPart[row]
	}
	return rowsOfPart
}

// rowBytes is each row's share of bucketBytes.
func (s *sorter) rowBytes(ctx context.Context, b *bucket) ([]int64, error) {
	var codec fragmentCodec
	sizes := make([]int64, b.rows)
	for _, leaf := range s.Leaves() {
		if !s.variesInSize(b, leaf) {
			continue
		}
		if err := s.eachFragment(ctx, &codec, b, leaf, sizeCounter(sizes, leaf)); err != nil {
			return nil, err
		}
	}
	return sizes, nil
}

// sizeCounter takes one column's vectors, and adds each row's bytes to sizes.
func sizeCounter(sizes []int64, leaf *parquet.Node) func(*parquet.Vector) error {
	lengthBytes := 0
	if leaf.Type.Width() == 0 {
		lengthBytes = 4
	}
	// Even a null takes a byte for each kind of level.
	levelBytes := int64(min(leaf.Rep, 1) + min(leaf.Def, 1))
	row := -1
	return func(v *parquet.Vector) error {
		nextValue := 0
		for entry := range v.Entries {
			if len(v.Rep) == 0 || v.Rep[entry] == 0 {
				row++
			}
			sizes[row] += levelBytes
			if isPresent(v, entry, leaf) {
				sizes[row] += int64(lengthBytes + len(v.Value(nextValue)))
				nextValue++
			}
		}
		return nil
	}
}
