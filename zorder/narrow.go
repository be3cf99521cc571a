package zorder

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/parquet-go/bitpack"

	"github.com/maintainer/maintainer/internal/parquet"
)

// Integers are spilled as their distances from the least, in as few bits as the
// greatest needs. That is several times as fast as a compressor, and smaller.

const (
	// The distances follow the least integer and their width, in eight bytes each.
	narrowHeaderBytes = 16

	// The vector kernels work on whole groups, and reach a little past their data.
	narrowGroup = 8
	narrowSlack = 64
)

// appendNarrow returns false, and dst as it was, where the integers span too much of their range to gain.
func appendNarrow[T int32 | int64](dst []byte, values []T, spare *[]byte) ([]byte, bool) {
	least, greatest := values[0], values[0]
	for _, value := range values {
		least = min(least, value)
		greatest = max(greatest, value)
	}
	valueBytes := binary.Size(least)
	width := max(bits.Len64(uint64(int64(greatest)-int64(least))), 1)
	if float64(width) > poorCompression*float64(8*valueBytes) {
		return dst, false
	}
	padded := (len(values) + narrowGroup - 1) / narrowGroup * narrowGroup
	*spare = resize(*spare, padded*valueBytes)
	distances := parquet.As[T](*spare)
	for i, value := range values {
		distances[i] = value - least
	}
	clear(distances[len(values):])

	dst = binary.LittleEndian.AppendUint64(dst, uint64(least))
	dst = binary.LittleEndian.AppendUint64(dst, uint64(width))
	size := padded * width / 8
	dst = slices.Grow(dst, size+narrowSlack)
	bitpack.Pack(dst[len(dst):cap(dst)], distances, uint(width))
	return dst[:len(dst)+size], true
}

// widen is the reverse of appendNarrow. It may read the memory behind data.
func widen[T int32 | int64](values []T, data []byte) {
	least := T(binary.LittleEndian.Uint64(data))
	width := binary.LittleEndian.Uint64(data[8:])
	data = slices.Grow(data[narrowHeaderBytes:], narrowSlack)
	bitpack.Unpack(values, data[:len(data)+narrowSlack], uint(width))
	for i := range values {
		values[i] += least
	}
}
