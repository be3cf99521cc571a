package zorder

import (
	"bytes"
	"context"
	"math/rand/v2"
	"slices"

	"github.com/maintainer/maintainer/internal/parquet"
	"github.com/maintainer/maintainer/internal/rewrite/engine"
)

const (
	sampleRows  = 1 << 16
	sampleBytes = 8 << 20

	// maxKeyValueBytes is how much of a long value counts for the order.
	maxKeyValueBytes = 1 << 10
)

// A sample is some rows of the key columns.
type sample struct {
	// rows are the sampled rows' numbers in the bin, in order.
	rows []int64

	// columns holds each key column's values in those rows, with nil for null.
	columns [][][]byte
	bytes   int64

	// The gaps between rows are random, since a fixed one could fall in step with a pattern in the data.
	random  *rand.Rand
	meanGap int64
	nextRow int64
}

// takeSample reads the key columns of the whole bin, and so also counts its rows and windows.
func (s *sorter) takeSample(ctx context.Context) (*sample, error) {
	sampled := &sample{
		columns: make([][][]byte, len(s.keyLeaves)),
		random:  rand.New(rand.NewPCG(1, 2)),
		meanGap: (s.rows + sampleRows - 1) / sampleRows,
	}
	// Growing by steps would leave several times as much to the collector.
	expected := min(s.rows, sampleRows+sampleRows/16)
	for key := range sampled.columns {
		sampled.columns[key] = make([][]byte, 0, expected)
	}
	maxRows := s.maxRows
	if texts := countTexts(s.keyLeaves); texts > 0 {
		// No one window may overfill the sample, however long its values are.
		maxRows = min(maxRows, sampled.meanGap*sampleBytes/(texts*maxKeyValueBytes))
	}
	var rowsRead int64
	var costs engine.Costs
	sizes := keySizes{most: make([]int64, len(s.keyLeaves))}
	err := s.Scan(ctx, maxRows, func(window *engine.Window) error {
		alreadySampled := len(sampled.rows)
		sampled.chooseRowsBefore(rowsRead + window.Rows)
		err := s.eachKeyPart(ctx, &costs, window, func(worker *engine.Worker, key int, part *engine.Window) error {
			leaf := s.keyLeaves[key]
			keep := sampled.sink(key, leaf, rowsRead+part.First)
			return part.Read(worker, leaf, func(v *parquet.Vector) error {
				if s.isLinear() {
					sizes.note(key, v)
				}
				return keep(v)
			})
		})
		if err != nil {
			return err
		}
		rowsRead += window.Rows
		s.windows += window.Fill()
		sampled.bytes += sampled.bytesFrom(alreadySampled)
		sampled.thin()
		return nil
	})
	s.rows = max(rowsRead, 1)
	s.keyBytes = sizes.sum()
	return sampled, err
}

// chooseRowsBefore adds rows to the sample, and makes room for their values.
func (s *sample) chooseRowsBefore(end int64) {
	for s.nextRow < end {
		s.rows = append(s.rows, s.nextRow)
		s.nextRow += 1 + s.random.Int64N(2*s.meanGap-1)
	}
	for key, values := range s.columns {
		s.columns[key] = append(values, make([][]byte, len(s.rows)-len(values))...)
	}
}

// sink takes one key column's vectors from firstRow on, and keeps the values of the chosen rows.
func (s *sample) sink(key int, leaf *parquet.Node, firstRow int64) func(*parquet.Vector) error {
	next, _ := slices.BinarySearch(s.rows, firstRow)
	return func(v *parquet.Vector) error {
		endRow := firstRow + int64(v.Entries)
		lastEntry := 0
		value := 0
		for ; next < len(s.rows) && s.rows[next] < endRow; next++ {
			entry := int(s.rows[next] - firstRow)
			value += v.ValuesIn(lastEntry, entry, leaf.Def)
			lastEntry = entry
			if isPresent(v, entry, leaf) {
				s.columns[key][next] = bytes.Clone(clipped(v.Value(value)))
			}
		}
		firstRow = endRow
		return nil
	}
}

// thin halves the sample while it is too large. That happens where the values
// are long, or the estimate of rows was far too low.
func (s *sample) thin() {
	for s.bytes > sampleBytes || len(s.rows) > 2*sampleRows {
		s.meanGap *= 2
		s.rows = everyOther(s.rows)
		for key := range s.columns {
			s.columns[key] = everyOther(s.columns[key])
		}
		s.bytes = s.bytesFrom(0)
	}
}

func (s *sample) bytesFrom(index int) int64 {
	var size int64
	for _, column := range s.columns {
		for _, value := range column[index:] {
			size += int64(len(value))
		}
	}
	return size
}

func everyOther[T any](all []T) []T {
	var kept []T
	for i := 0; i < len(all); i += 2 {
		kept = append(kept, all[i])
	}
	return kept
}

// countTexts counts the leaves whose values have no fixed width.
func countTexts(leaves []*parquet.Node) int64 {
	var count int64
	for _, leaf := range leaves {
		if leaf.Type.Width() == 0 {
			count++
		}
	}
	return count
}

// isPresent reports whether an entry has a value, and is no null or empty list.
func isPresent(v *parquet.Vector, entry int, leaf *parquet.Node) bool {
	return len(v.Def) == 0 || v.Def[entry] == leaf.Def
}
