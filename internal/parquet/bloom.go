package parquet

import (
	"math"
	"slices"

	"github.com/parquet-go/parquet-go/bloom"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// bloomBitsPerValue gives about one false match in a hundred.
const bloomBitsPerValue = 10.5

// bloomBuilder collects a chunk's hashes, so that its filter can be sized from
// the number of distinct values.
type bloomBuilder struct{ hashes []uint64 }

func (b *bloomBuilder) add(values *Values) {
	for i := range values.Len() {
		b.hashes = append(b.hashes, bloom.XXH64{}.Sum64(values.At(i)))
	}
}

// finish returns the filter with its header, or nil for a chunk of nulls.
func (b *bloomBuilder) finish() ([]byte, error) {
	slices.Sort(b.hashes)
	distinct := slices.Compact(b.hashes)
	if b.hashes = b.hashes[:0]; len(distinct) == 0 {
		return nil, nil
	}
	// Arrow's reader takes only sizes that are powers of two.
	blocks := float64(len(distinct)) * bloomBitsPerValue / (8 * bloom.BlockSize)
	filter := make(bloom.SplitBlockFilter, 1<<max(int(math.Ceil(math.Log2(blocks))), 0))
	filter.InsertBulk(distinct)
	header, err := thrift.Marshal(new(thrift.CompactProtocol), &format.BloomFilterHeader{
		NumBytes:    int32(len(filter.Bytes())),
		Algorithm:   format.BloomFilterAlgorithm{Value: &format.SplitBlockAlgorithm{}},
		Hash:        format.BloomFilterHash{Value: &format.XxHash{}},
		Compression: format.BloomFilterCompression{Value: &format.BloomFilterUncompressed{}},
	})
	return append(header, filter.Bytes()...), err
}
