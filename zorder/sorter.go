package zorder

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/maintainer/maintainer/internal/parquet"
	"github.com/maintainer/maintainer/internal/rewrite/engine"
	"github.com/maintainer/maintainer/internal/table/schema"
)

const (
	// cellsPerColumn is far more than a cube has files, and
	// keeps a scale in the processor's cache.
	cellsPerColumn = 1 << 12

	// bytesPerWindowRow limits the rows in a window or a bucket, which take
	// memory however well they compress.
	bytesPerWindowRow = 32

	// minBucketSamples is the fewest sampled keys that a bucket is sized from.
	minBucketSamples = 3

	// Each window is scattered into a fragment for each column of each bucket.
	// Where those would be smaller than this, it is quicker to split a few large buckets afterwards.
	leastFragmentBytes  = 512
	leastWindowsToSplit = 3

	// Where files are small, buckets are too, but not so small or so many that scattering slows down.
	// A bucket is large enough once it has either the least bytes or the least rows.
	filesPerBucket   = 2
	leastBucketBytes = 8 << 20
	leastBucketRows  = 64 << 10
	mostSmallBuckets = 64
)

// A sorter sorts one bin.
type sorter struct {
	*engine.Bin
	keyLeaves []*parquet.Node

	// A sort along a curve has a scale for each key column. A linear sort has no
	// curve, and one scale for its first columns joined together.
	curve       *curve
	scales      []*scale
	joinedScale *linearScale

	// terms are what a linear sort compares. ownOrder is nil unless they are the table's own.
	terms    []term
	ownOrder *schema.SortOrder

	// hasClippedKeys means that some row's key was too long to be compared whole.
	hasClippedKeys atomic.Bool

	// rows is an estimate until the sample has counted them.
	rows int64

	// maxRows is the most rows in a window or a bucket.
	maxRows int64

	// keyBytes is, for a linear sort, the most that a row's key columns take on average in any stretch of rows.
	keyBytes int64

	// windows is how many windows the bin fills.
	windows float64

	// Bucket i holds the keys from edges[i-1] to below edges[i].
	edges   []uint64
	buckets []bucket
	spill   *spill

	// buffers hold each leaf's dictionary for the whole bin.
	buffers []parquet.Buffer

	// hasLargeValues marks the leaves that took more than a thread's part of the memory to read.
	hasLargeValues []bool

	// scratch has an entry for each worker.
	scratch []scratch
}

// A bucket is the rows of one stretch of the curve, in order of arrival.
type bucket struct {
	rows    int
	keys    chain
	columns []chain
}

// A scratch is the memory that one worker reuses.
type scratch struct {
	gatherer parquet.Gatherer
	column   parquet.Vector
	rows     []int32
	joined   parquet.Values

	// waiting has the unfinished fragment of each bucket.
	waiting []parquet.Vector

	codec, splitCodec fragmentCodec
}

// trim gives up the memory that a large column has grown, which would in time be kept by every worker.
func (s *sorter) trim(worker *engine.Worker) {
	used := &s.scratch[worker.ID]
	column := &used.column
	size := cap(column.Values.Data) + 4*cap(column.Values.Offsets) + 4*cap(column.Indexes) + cap(column.Rep) + cap(column.Def)
	size += cap(used.joined.Data)
	if worker.HasLargeTurn() || int64(size) > min(2*s.WindowBytes, s.Memory.ThreadBytes) {
		*used = scratch{}
	}
}

func newSorter(bin *engine.Bin, keys []*schema.Field, curveName string, weights []int, spilled *spill) *sorter {
	s := &sorter{
		Bin:     bin,
		rows:    max(bin.EstimatedRows(), 1),
		maxRows: bin.WindowBytes / bytesPerWindowRow,
		spill:   spilled,
		scratch: make([]scratch, bin.Threads),

		hasLargeValues: make([]bool, len(bin.Leaves())),
	}
	if curveName != "linear" && len(keys) > 1 {
		s.curve = newCurve(len(keys), curveName == "hilbert", weights...)
	}
	for _, key := range keys {
		s.keyLeaves = append(s.keyLeaves, bin.Leaf(key))
	}
	s.ownOrder = bin.Schema().OwnOrder(keys, curveName)
	s.terms = termsOf(keys, s.ownOrder)
	return s
}

func (s *sorter) isLinear() bool { return s.curve == nil }

// run holds largeWrite while it writes a bin that is large once it is decoded.
// Bins run side by side only if they are small as stored, which says little of that.
func (s *sorter) run(ctx context.Context, largeWrite *sync.Mutex) error {
	sampled, err := s.takeSample(ctx)
	if err != nil {
		return err
	}
	if len(sampled.rows) == 0 {
		return nil
	}
	keys, err := s.fitScales(ctx, sampled)
	if err != nil {
		return err
	}
	s.chooseBuckets(keys)
	if err := s.scatter(ctx); err != nil {
		return err
	}
	if s.plainBytes(s.buckets...) > 2*s.WindowBytes {
		largeWrite.Lock()
		defer largeWrite.Unlock()
	}
	if err := s.write(ctx); err != nil {
		return err
	}
	if s.ownOrder != nil && !s.hasClippedKeys.Load() {
		s.SortOrderID = s.ownOrder.ID
	}
	return nil
}

// A keyPartReader reads one key column of one part of a window.
type keyPartReader func(worker *engine.Worker, key int, part *engine.Window) error

// eachKeyPart calls read for each key column of each part of a window. Whole
// columns would leave threads idle, since a string takes far longer than a number.
func (s *sorter) eachKeyPart(ctx context.Context, costs *engine.Costs, window *engine.Window, read keyPartReader) error {
	const partsPerThread = 2
	parts := window.Parts(partsPerThread * s.Threads)
	keys := len(s.keyLeaves)
	return s.LongestFirst(ctx, costs, keys*partsPerThread*s.Threads, func(worker *engine.Worker, task int) error {
		part := task / keys
		if part >= len(parts) {
			return nil
		}
		return read(worker, task%keys, parts[part])
	})
}

// clipped is as much of a value as the order depends on.
func clipped(value []byte) []byte { return value[:min(len(value), maxKeyValueBytes)] }

// arrival is the low bits of a row's key.
func (s *sorter) arrival(row int64) uint64 { return uint64(row << arrivalBits / s.rows) }

// resize returns a slice of that length, in the same memory if it fits. Its contents are undefined.
func resize[T any](buffer []T, length int) []T { return slices.Grow(buffer[:0], length)[:length] }

// fitScales makes the scales, and returns the sampled rows' keys in order.
func (s *sorter) fitScales(ctx context.Context, sampled *sample) ([]uint64, error) {
	keys := make([]uint64, len(sampled.rows))
	for i, row := range sampled.rows {
		keys[i] = s.arrival(row)
	}
	if s.isLinear() {
		s.joinedScale = newLinearScale(s.terms, sampled, keys)
	} else if err := s.fitColumnScales(ctx, sampled, keys); err != nil {
		return nil, err
	}
	slices.Sort(keys)
	return keys, nil
}

// fitColumnScales also adds the sampled rows' places to their keys.
func (s *sorter) fitColumnScales(ctx context.Context, sampled *sample, keys []uint64) error {
	s.scales = make([]*scale, len(s.keyLeaves))
	ranks := make([][]uint16, len(s.keyLeaves))
	err := s.Parallel(ctx, len(s.keyLeaves), func(_ *engine.Worker, i int) error {
		fitted := newScale(s.keyLeaves[i].Type, sampled.columns[i], cellsPerColumn)
		s.scales[i] = fitted
		ranks[i] = make([]uint16, len(keys))
		for row, value := range sampled.columns[i] {
			if value == nil {
				ranks[i][row] = fitted.nullRank
			} else {
				ranks[i][row] = fitted.rank(value)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	s.curve.place(keys, ranks)
	return nil
}

// bucketShare is the share of the bin's rows that a bucket gets. In a wide table, a
// bucket for each window would make the time grow with the square of the columns.
func (s *sorter) bucketShare(leaves int) float64 {
	byRows := min(float64(s.maxRows)/float64(s.rows), 1)
	fragmentBytes := float64(s.WindowBytes) / (s.windows * float64(leaves))
	if s.windows > leastWindowsToSplit && fragmentBytes < leastFragmentBytes {
		return byRows
	}
	// No row group is larger than its file, and a smaller bucket is gathered from the processor's cache.
	inputBytes := float64(max(s.InputBytes, 1))
	byFiles := float64(filesPerBucket*s.TargetBytes) / inputBytes
	least := min(leastBucketBytes/inputBytes, leastBucketRows/float64(s.rows))
	return min(byRows, 1/max(s.windows, 1e-6), max(byFiles, least, 1.0/mostSmallBuckets))
}

// chooseBuckets cuts the curve into buckets of about a window each, by the sample's sorted keys.
func (s *sorter) chooseBuckets(keys []uint64) {
	shareOfBin := s.bucketShare(len(s.Leaves()))
	from := 0
	for {
		size := int(shareOfBin * float64(len(keys)))
		if s.isLinear() {
			sampledBytes := 2 * s.WindowBytes * int64(len(keys)) / s.rows
			size = s.joinedScale.fit(keys[from:], size, sampledBytes)
		}
		size = max(size, minBucketSamples)
		if len(keys)-from <= size*4/3 {
			break
		}
		// The range holds a power of two, so it holds a whole cell of an even curve.
		end, edge := cellBoundary(keys, from+size*2/3, from+size*4/3)
		if s.ownOrder != nil {
			edge = exactEdge(edge)
		}
		s.edges = append(s.edges, edge)
		from = end
	}
	s.edges = slices.Compact(s.edges)
	s.buckets = make([]bucket, len(s.edges)+1)
	for i := range s.buckets {
		s.buckets[i].columns = make([]chain, len(s.Leaves()))
	}
}
