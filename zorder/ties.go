package zorder

import (
	"bytes"
	"context"
	"math/bits"
	"slices"

	"github.com/maintainer/maintainer/internal/parquet"
	"github.com/maintainer/maintainer/internal/rewrite/engine"
)

// joinedRows is how many rows one thread joins, or orders the ties of, at a time.
const joinedRows = 8 << 10

// joinedStrings are those of a bucket's rows, in parts of joinedRows.
type joinedStrings []parquet.Values

func (j joinedStrings) at(row int32) []byte { return j[row/joinedRows].At(int(row % joinedRows)) }

// sortExactly orders the rows of a linear sort that their keys leave tied.
func (s *sorter) sortExactly(ctx context.Context, b *bucket, sorted sortedKeys) error {
	joined, err := s.joinBucket(ctx, b)
	if err != nil {
		return err
	}
	// A task ends between two places, so that no two threads order the same rows.
	starts := []int{0}
	for at := 0; at < b.rows; {
		at = endOfPlace(sorted.keys, min(at+joinedRows, b.rows)-1)
		starts = append(starts, at)
	}
	return s.Parallel(ctx, len(starts)-1, func(_ *engine.Worker, task int) error {
		ties := tieSorter{joined: joined}
		for from := starts[task]; from < starts[task+1]; {
			to := endOfPlace(sorted.keys, from)
			ties.sort(sorted.order[from:to], 0)
			from = to
		}
		return nil
	})
}

// endOfPlace is where the keys end that share a place with the one at a position.
func endOfPlace(keys []uint64, at int) int {
	count, _ := slices.BinarySearch(keys[at:], (keys[at]>>arrivalBits+1)<<arrivalBits)
	return at + count
}

func (s *sorter) joinBucket(ctx context.Context, b *bucket) (joinedStrings, error) {
	// Growing by steps would leave several times the keys' size to the collector.
	const perValueBytes = 8
	mostBytes := int64(b.rows) * (maxKeyValueBytes + perValueBytes)
	columns := make([]parquet.Buffer, len(s.keyLeaves))
	err := s.Parallel(ctx, len(columns), func(worker *engine.Worker, i int) error {
		leaf := s.keyLeaves[i]
		if s.hasLargeValues[leaf.Column] {
			worker.TakeLargeTurn()
		}
		defer s.trim(worker)
		column := &columns[i].Vector
		column.Values.Data = make([]byte, 0, min(b.columns[leaf.Column].plainBytes, mostBytes))
		column.Reset(leaf.Type.Width())
		return s.eachFragment(ctx, &s.scratch[worker.ID].codec, b, leaf, func(v *parquet.Vector) error {
			appendClipped(column, v)
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	joined := make(joinedStrings, (b.rows+joinedRows-1)/joinedRows)
	err = s.Parallel(ctx, len(joined), func(worker *engine.Worker, part int) error {
		made := &s.scratch[worker.ID].joined
		rowJoiner := joiner{terms: s.terms}
		rowJoiner.joinRows(made, columns, s.keyLeaves, part*joinedRows, min((part+1)*joinedRows, b.rows))
		joined[part] = parquet.Values{Data: slices.Clone(made.Data), Offsets: slices.Clone(made.Offsets)}
		return nil
	})
	return joined, err
}

// A tieSorter orders rows by their strings, and keeps equal ones in the order that they have.
type tieSorter struct {
	joined joinedStrings

	// These are working memory, which a call has done with before it makes the next.
	strings [][]byte
	keys    []uint64
	spare   []int32
}

const (
	// Up to so many rows are sorted by comparing them.
	fewTies = 8

	maxTieDigitBits = 12
)

// sort takes rows whose strings share so many bytes. It distributes them by the
// first bits in which they differ, and then sorts each share in the same way.
func (t *tieSorter) sort(rows []int32, shared int) {
	if len(rows) <= fewTies {
		slices.SortStableFunc(rows, func(a, b int32) int { return bytes.Compare(t.joined.at(a)[shared:], t.joined.at(b)[shared:]) })
		return
	}
	shared = t.loadKeys(rows, shared)
	least := slices.Min(t.keys)
	span := slices.Max(t.keys) - least
	// No string is the start of another, so these are all the same.
	if span == 0 {
		return
	}
	shift := max(bits.Len64(span)-min(bits.Len(uint(len(rows))), maxTieDigitBits), 0)

	// Each count becomes the place of the next row with that digit, and last the end of those rows.
	ends := make([]int32, span>>shift+1)
	for _, key := range t.keys {
		ends[(key-least)>>shift]++
	}
	var total int32
	for digit, count := range ends {
		ends[digit] = total
		total += count
	}
	t.spare = append(t.spare[:0], rows...)
	for i, key := range t.keys {
		next := &ends[(key-least)>>shift]
		rows[*next] = t.spare[i]
		*next++
	}
	var from int32
	for _, to := range ends {
		if to-from > 1 {
			t.sort(rows[from:to], shared)
		}
		from = to
	}
}

// loadKeys returns how many bytes the rows' strings really share, and gives each row the eight that follow as its key.
func (t *tieSorter) loadKeys(rows []int32, shared int) int {
	t.strings = resize(t.strings, len(rows))
	for i, row := range rows {
		t.strings[i] = t.joined.at(row)[shared:]
	}
	prefix := t.strings[0]
	for _, value := range t.strings {
		prefix = parquet.SharedPrefix(prefix, value)
	}
	t.keys = resize(t.keys, len(rows))
	for i, value := range t.strings {
		t.keys[i] = parquet.PrefixKey(value[len(prefix):])
	}
	return shared + len(prefix)
}
