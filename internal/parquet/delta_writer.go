package parquet

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// parquet-go's encoder counts a last block's padding among its differences, which
// makes that block as wide as the values. It also cannot round widths up to whole bytes.

// These are parquet-java's sizes, which every reader has met.
const (
	deltaBlockValues = 128
	deltaMiniblocks  = 4
	miniblockValues  = deltaBlockValues / deltaMiniblocks
)

// appendDeltas writes DELTA_BINARY_PACKED. Differences wrap round, as the format requires.
func appendDeltas[T int32 | int64](dst []byte, values []T, isAligned bool) []byte {
	dst = binary.AppendUvarint(dst, deltaBlockValues)
	dst = binary.AppendUvarint(dst, deltaMiniblocks)
	dst = binary.AppendUvarint(dst, uint64(len(values)))
	if len(values) == 0 {
		return binary.AppendVarint(dst, 0)
	}
	previous := values[0]
	dst = binary.AppendVarint(dst, int64(previous))
	var deltas [deltaBlockValues]T
	for block := range slices.Chunk(values[1:], deltaBlockValues) {
		for i, value := range block {
			deltas[i] = value - previous
			previous = value
		}
		dst = appendDeltaBlock(dst, &deltas, len(block), isAligned)
	}
	return dst
}

func appendDeltaBlock[T int32 | int64](dst []byte, deltas *[deltaBlockValues]T, count int, isAligned bool) []byte {
	least := slices.Min(deltas[:count])
	for i := range count {
		deltas[i] -= least
	}
	clear(deltas[count:])
	dst = binary.AppendVarint(dst, int64(least))
	widthsAt := len(dst)
	dst = append(dst, make([]byte, deltaMiniblocks)...)
	for i := 0; i*miniblockValues < count; i++ {
		miniblock := deltas[i*miniblockValues:][:miniblockValues]
		width := widthOf(miniblock)
		if isAligned {
			width = alignedWidth(width)
		}
		dst[widthsAt+i] = byte(width)
		dst = appendPacked(dst, miniblock, width)
	}
	return dst
}

// widthOf is how many bits the largest of some numbers has, if they are read without a sign.
func widthOf[T int32 | int64](numbers []T) int {
	var all T
	for ; len(numbers) >= 8; numbers = numbers[8:] {
		all |= numbers[0] | numbers[1] | numbers[2] | numbers[3] | numbers[4] | numbers[5] | numbers[6] | numbers[7]
	}
	for _, number := range numbers {
		all |= number
	}
	if is32Bits := T(1)<<31 < 0; is32Bits {
		return bits.Len32(uint32(all))
	}
	return bits.Len64(uint64(all))
}

// alignedWidth rounds a width up until no value straddles two bytes without
// filling them. Compressors work on bytes, and only then see which values are frequent.
func alignedWidth(width int) int {
	switch {
	case width <= 2:
		return width
	case width <= 4:
		return 4
	default:
		return (width + 7) &^ 7
	}
}

// A deltaWriter writes DELTA_BYTE_ARRAY. Its zero value is ready.
type deltaWriter struct{ prefixes, lengths []int32 }

// appendLengths writes the lengths of the prefixes, which are 0 without sharesPrefixes, and of what follows them.
func (w *deltaWriter) appendLengths(dst []byte, values *Values, sharesPrefixes, isAligned bool) []byte {
	w.prefixes = resized(w.prefixes, values.Len())
	w.lengths = resized(w.lengths, values.Len())
	var previous []byte
	for i := range w.lengths {
		value := values.At(i)
		shared := len(SharedPrefix(previous, value))
		w.prefixes[i] = int32(shared)
		w.lengths[i] = int32(len(value) - shared)
		if sharesPrefixes {
			previous = value
		}
	}
	dst = appendDeltas(dst, w.prefixes, isAligned)
	return appendDeltas(dst, w.lengths, isAligned)
}

// appendSuffixes follows appendLengths with what the prefixes leave of the same values.
func (w *deltaWriter) appendSuffixes(dst []byte, values *Values) []byte {
	dst = slices.Grow(dst, len(values.Plain()))
	for i, shared := range w.prefixes {
		dst = append(dst, values.At(i)[shared:]...)
	}
	return dst
}
