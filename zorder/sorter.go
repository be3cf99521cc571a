package zorder

import (
	"bytes"
	"context"
	"math/rand/v2"
	"slices"

	"github.com/maintainer/maintainer/internal/engine"
	"github.com/maintainer/maintainer/internal/parquet"
	"github.com/maintainer/maintainer/internal/schema"
)

const (
	sampleRows       = 1 << 16
	sampleValueBytes = 1 << 10
	sampleBytes      = 8 << 20

	// cellsPerColumn is far more than a cube has files, and
	// keeps a scale in the processor's cache.
	cellsPerColumn = 1 << 12

	// bytesPerWindowRow limits the rows in a window or a bucket, which take
	// memory however well they compress.
	bytesPerWindowRow = 32
)

// A sorter sorts one bin.
type sorter struct {
	*engine.Bin
	keyLeaves []*parquet.Node
	rankers   []ranker
	curve     *curve // or nil for a linear sort,
	joined    *scale // which has this in place of rankers
	rows      int64  // estimated
	maxRows   int64
	windows   float64 // how many the bin fills

	// Bucket i holds the keys from edges[i-1] to below edges[i].
	edges   []uint64
	buckets []bucket
	buffers []parquet.Buffer // by leaf; they hold the dictionaries of the whole bin
	spill   *spill
	scratch []scratch // by worker
}

type bucket struct {
	rows    int
	keys    chain
	columns []chain
}

type scratch struct {
	gatherer parquet.Gatherer
	column   parquet.Vector
	codec    fragmentCodec
	rows     []int32
}

func newSorter(bin *engine.Bin, columns []*schema.Field, curve string, spill *spill) *sorter {
	s := &sorter{
		Bin: bin, rows: max(bin.EstimatedRows(), 1),
		maxRows: bin.WindowBytes / bytesPerWindowRow, spill: spill, scratch: make([]scratch, bin.Threads),
	}
	if curve != "linear" && len(columns) > 1 {
		s.curve = newCurve(len(columns), curve == "hilbert")
	}
	for _, column := range columns {
		s.keyLeaves = append(s.keyLeaves, bin.Leaf(column))
	}
	return s
}

func (s *sorter) run(ctx context.Context) error {
	sample, places, err := s.sample(ctx)
	if err != nil || len(places) == 0 {
		return err
	}
	if err := s.fit(ctx, sample, places); err != nil {
		return err
	}
	if err := s.scatter(ctx); err != nil {
		return err
	}
	return s.write(ctx)
}

// sample returns some rows of each key column, with nil for null, and the rows' numbers.
func (s *sorter) sample(ctx context.Context) (sample [][][]byte, places []int64, err error) {
	sample = make([][][]byte, len(s.keyLeaves))
	// A fixed stride could fall in step with a pattern in the data.
	random, stride := rand.New(rand.NewPCG(1, 2)), (s.rows+sampleRows-1)/sampleRows
	maxRows := s.maxRows
	if texts := countTexts(s.keyLeaves); texts > 0 {
		maxRows = min(maxRows, stride*sampleBytes/(texts*sampleValueBytes)) // so that no one window overfills the sample
	}
	var first, next, size int64
	var costs engine.Costs
	err = s.Scan(ctx, maxRows, func(w *engine.Window) error {
		known := len(places)
		for ; next < first+w.Rows; next += 1 + random.Int64N(2*stride-1) {
			places = append(places, next)
		}
		err := s.LongestFirst(ctx, &costs, len(s.keyLeaves), func(worker *engine.Worker, i int) error {
			wanted, row, leaf := places[known:], first, s.keyLeaves[i]
			return w.Read(worker, leaf, func(v *parquet.Vector) error {
				entry, value := 0, 0
				for ; len(wanted) > 0 && wanted[0] < row+int64(v.Entries); wanted = wanted[1:] {
					at := int(wanted[0] - row)
					entry, value = at, value+v.ValuesIn(entry, at, leaf.Def)
					sample[i] = append(sample[i], sampled(v, at, value, leaf))
				}
				row += int64(v.Entries)
				return nil
			})
		})
		if err != nil {
			return err
		}
		first, s.windows, size = first+w.Rows, s.windows+w.Fill(), size+bytesFrom(sample, known)
		// The values are long, or the estimate of rows was far too low.
		for ; size > sampleBytes || len(places) > 2*sampleRows; size = bytesFrom(sample, 0) {
			places, stride = everyOther(places), 2*stride
			for i := range sample {
				sample[i] = everyOther(sample[i])
			}
		}
		return nil
	})
	s.rows = max(first, 1)
	return sample, places, err
}

func countTexts(leaves []*parquet.Node) (count int64) {
	for _, leaf := range leaves {
		if leaf.Type.Width() == 0 {
			count++
		}
	}
	return count
}

func bytesFrom(sample [][][]byte, row int) (size int64) {
	for _, column := range sample {
		for _, value := range column[row:] {
			size += int64(len(value))
		}
	}
	return size
}

func everyOther[T any](all []T) (kept []T) {
	for i := 0; i < len(all); i += 2 {
		kept = append(kept, all[i])
	}
	return kept
}

func sampled(v *parquet.Vector, entry, value int, leaf *parquet.Node) []byte {
	if len(v.Def) > 0 && v.Def[entry] != leaf.Def {
		return nil
	}
	return bytes.Clone(clipped(v.Value(value)))
}

// clipped is as much of a value as the order depends on.
func clipped(value []byte) []byte { return value[:min(len(value), sampleValueBytes)] }

// arrival is the low bits of a row's key.
func (s *sorter) arrival(row int64) uint64 { return uint64(row << arrivalBits / s.rows) }

// placeSample makes the scales, and adds the sampled rows' places to their keys.
func (s *sorter) placeSample(ctx context.Context, sample [][][]byte, keys []uint64) error {
	if s.curve == nil {
		joined := make([][]byte, len(keys))
		for row := range joined {
			for i, leaf := range s.keyLeaves {
				joined[row] = appendOrdered(joined[row], leaf.Type, sample[i][row])
			}
			joined[row] = clipped(joined[row])
		}
		s.joined = newScale(parquet.BinaryType, joined, cellsPerColumn)
		for row := range keys {
			keys[row] |= linearPlace(s.joined, joined[row])
		}
		return nil
	}
	s.rankers = make([]ranker, len(sample))
	ranks := make([][]uint16, len(sample))
	err := s.Parallel(ctx, len(sample), func(_ *engine.Worker, i int) error {
		scale := newScale(s.keyLeaves[i].Type, sample[i], cellsPerColumn)
		s.rankers[i].scale, ranks[i] = scale, make([]uint16, len(keys))
		for row, value := range sample[i] {
			if ranks[i][row] = scale.nullRank; value != nil {
				ranks[i][row] = scale.rank(value)
			}
		}
		return nil
	})
	if err == nil {
		s.curve.place(keys, ranks)
	}
	return err
}

// fit cuts the curve into buckets.
func (s *sorter) fit(ctx context.Context, sample [][][]byte, places []int64) error {
	keys := make([]uint64, len(places))
	for i, row := range places {
		keys[i] = s.arrival(row)
	}
	if err := s.placeSample(ctx, sample, keys); err != nil {
		return err
	}
	slices.Sort(keys)
	share := min(1/max(s.windows, 1e-6), float64(s.maxRows)/float64(s.rows))
	for from := 0; ; {
		size := int(share * float64(len(keys)))
		if s.curve == nil {
			size = linearFit(s.joined, keys[from:], size, 2*s.WindowBytes*int64(len(keys))/s.rows)
		}
		if size = max(size, 3); len(keys)-from <= size*4/3 {
			break
		}
		// The range holds a power of two, so it holds a whole cell of an even curve.
		at, edge := cellBoundary(keys, from+size*2/3, from+size*4/3)
		s.edges, from = append(s.edges, edge), at
	}
	s.edges = slices.Compact(s.edges)
	s.buckets = make([]bucket, len(s.edges)+1)
	for i := range s.buckets {
		s.buckets[i].columns = make([]chain, len(s.Leaves()))
	}
	return nil
}
