package parquet

import (
	"math"
	"math/bits"
	"slices"

	"github.com/parquet-go/parquet-go/bloom"
	"github.com/parquet-go/parquet-go/format"
)

// bloomBitsPerValue gives about one false match in a hundred.
const bloomBitsPerValue = 10.5

// A BloomSize is how large a leaf's filters are. The zero value is for one false match in a hundred.
type BloomSize struct {
	// FalseMatches is the share of absent values that a filter may let through.
	FalseMatches float64

	// MaxBytes, unless 0, comes first.
	MaxBytes int
}

// blocks returns a power of two, since Arrow's reader takes only such sizes.
func (s BloomSize) blocks(values int) int {
	bitsPerValue := bloomBitsPerValue
	if s.FalseMatches > 0 {
		// Each value sets eight bits. Blocks fill unevenly, which costs about a twelfth more.
		const bitsSet, unevenness = 8, 1.08
		bitsPerValue = -bitsSet * unevenness / math.Log1p(-math.Pow(s.FalseMatches, 1.0/bitsSet))
	}
	doublings := int(math.Ceil(math.Log2(float64(values) * bitsPerValue / (8 * bloom.BlockSize))))
	if s.MaxBytes > 0 {
		doublings = min(doublings, bits.Len(uint(s.MaxBytes/bloom.BlockSize))-1)
	}
	return 1 << max(doublings, 0)
}

// bloomBuilder collects a chunk's hashes, so that its filter can be sized from
// the number of distinct values.
type bloomBuilder struct{ hashes []uint64 }

func (b *bloomBuilder) add(values *Values) {
	for i := range values.Len() {
		b.hashes = append(b.hashes, bloom.XXH64{}.Sum64(values.At(i)))
	}
}

// finish returns the filter with its header, or nil for a chunk of nulls.
func (b *bloomBuilder) finish(size BloomSize) ([]byte, error) {
	slices.Sort(b.hashes)
	distinct := slices.Compact(b.hashes)
	b.hashes = b.hashes[:0]
	if 8*cap(b.hashes) > keptBufferBytes {
		b.hashes = nil
	}
	if len(distinct) == 0 {
		return nil, nil
	}
	filter := make(bloom.SplitBlockFilter, size.blocks(len(distinct)))
	filter.InsertBulk(distinct)
	header, err := marshal(&format.BloomFilterHeader{
		NumBytes:    int32(len(filter.Bytes())),
		Algorithm:   format.BloomFilterAlgorithm{Value: &format.SplitBlockAlgorithm{}},
		Hash:        format.BloomFilterHash{Value: &format.XxHash{}},
		Compression: format.BloomFilterCompression{Value: &format.BloomFilterUncompressed{}},
	})
	return append(header, filter.Bytes()...), err
}

// maxBloomHeaderBytes is several times what a filter's header takes.
const maxBloomHeaderBytes = 128

// HasBloomFilter reports whether the footer names a filter for the chunk.
func (c *Chunk) HasBloomFilter() bool { return c.hasBloomFilter }

// LacksBloomFilter reports whether some chunk of a leaf has no filter, and may hold a value.
func (f *File) LacksBloomFilter(leaf *Node) (bool, error) {
	for _, group := range f.RowGroups {
		chunk := &group.Chunks[leaf.Column]
		if group.Rows == 0 || chunk.HasBloomFilter() {
			continue
		}
		details, err := f.details(chunk)
		if err != nil || details.nulls != chunk.Entries {
			return true, err
		}
	}
	return false, nil
}

// readBloomFilter returns a chunk's filter with its header, or nil where it has
// none that is whole. Readers do without one.
func (f *File) readBloomFilter(c *chunkDetails) ([]byte, error) {
	room := f.size - c.bloomFilter.offset
	if !c.HasBloomFilter() || room <= 0 {
		return nil, nil
	}
	start, err := f.read(c.bloomFilter.offset, min(room, maxBloomHeaderBytes), new([]byte))
	if err != nil {
		return nil, err
	}
	header := thriftReader{data: start}
	var filterBytes int64
	for current := (field{}); header.next(&current); {
		if current == (field{1, tI32}) {
			filterBytes = header.int()
		} else {
			header.skip(current.kind)
		}
	}
	length := int64(header.at) + filterBytes
	fits := filterBytes > 0 && filterBytes <= room-int64(header.at) && filterBytes%bloom.BlockSize == 0
	agrees := c.bloomFilter.length == 0 || c.bloomFilter.length == length
	if header.err == nil && fits && agrees {
		filter, err := f.read(c.bloomFilter.offset, length, new([]byte))
		return slices.Clone(filter), err
	}
	return nil, nil
}
