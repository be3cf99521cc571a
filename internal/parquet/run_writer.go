package parquet

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/parquet-go/bitpack"
	"github.com/parquet-go/bitpack/unsafecast"
)

// parquet-go's encoder starts a run for any eight equal values. Each run puts
// headers among the packed bytes, which costs more after Huffman coding than it
// saves, and slows every reader. So here the caller says how long a run must be.

// groupValues is how many values are bit-packed together.
const groupValues = 8

// A reader whose batch ends inside a packed run may unpack the rest of that run slowly, as DuckDB
// does. So a run has at most this many values, unless it keeps step with the rows of its page.
const maxPackedValues = 480

// A runLayout says how values are cut into runs.
type runLayout struct {
	width int

	// Equal values become a run where they would take leastRunBits if packed.
	leastRunBits int

	// isInStep means that there is one value for each row.
	isInStep bool
}

// appendRuns writes the RLE/bit-packed hybrid.
func appendRuns[T uint8 | int32](dst []byte, values []T, layout runLayout) []byte {
	width := layout.width
	leastRun := max(layout.leastRunBits/width, groupValues)
	appendPackedRuns := func(from, to int) {
		most := maxPackedValues
		// Narrow values are quick to unpack anyway, and would pay most for the headers.
		if layout.isInStep && from == 0 || width <= 2 {
			most = len(values) + 1
		}
		for run := range slices.Chunk(values[from:to], most) {
			dst = appendPackedRun(dst, run, width)
		}
	}
	packedFrom := 0
	for at := 0; at < len(values); {
		// Most groups fail this test, which is far quicker than measuring their run.
		if last := at + groupValues - 1; last < len(values) && !startsRun(values[at:last+1]) {
			at += groupValues
			continue
		}
		run := runLength(values[at:])
		isAllThatIsLeft := run == len(values)-packedFrom
		if run < leastRun && !isAllThatIsLeft {
			at += max(run&^(groupValues-1), groupValues)
			continue
		}
		appendPackedRuns(packedFrom, at)
		dst = binary.AppendUvarint(dst, uint64(run)<<1)
		dst = appendLittleEndian(dst, uint64(values[at]), (width+7)/8)
		at += run
		packedFrom = at
	}
	appendPackedRuns(packedFrom, len(values))
	return dst
}

// startsRun takes one group, and tests it without a branch.
func startsRun[T uint8 | int32](g []T) bool {
	first := g[0]
	return (g[7]^first)|(g[1]^first)|(g[2]^first)|(g[3]^first)|(g[4]^first)|(g[5]^first)|(g[6]^first) == 0
}

// runLength counts the values that equal the first. It compares their bytes with those one value further on.
func runLength[T uint8 | int32](values []T) int {
	data := unsafecast.Slice[byte](values)
	shifted := unsafecast.Slice[byte](values[1:])
	valueBytes := len(data) - len(shifted)
	equal := 0
	for ; equal+8 <= len(shifted); equal += 8 {
		if changed := binary.LittleEndian.Uint64(data[equal:]) ^ binary.LittleEndian.Uint64(shifted[equal:]); changed != 0 {
			equal += bits.TrailingZeros64(changed) / 8
			return 1 + equal>>bits.TrailingZeros(uint(valueBytes))
		}
	}
	for equal < len(shifted) && data[equal] == shifted[equal] {
		equal++
	}
	return 1 + equal/valueBytes
}

// appendPackedRun fills the last group with zeros, which only a page's last run may need.
func appendPackedRun[T uint8 | int32](dst []byte, values []T, width int) []byte {
	groups := (len(values) + groupValues - 1) / groupValues
	dst = binary.AppendUvarint(dst, uint64(groups)<<1|1)
	whole := len(values) &^ (groupValues - 1)
	dst = appendGroups(dst, values[:whole], width)
	if whole < len(values) {
		var last [groupValues]T
		copy(last[:], values[whole:])
		dst = appendGroups(dst, last[:], width)
	}
	return dst
}

func appendGroups[T uint8 | int32](dst []byte, values []T, width int) []byte {
	if isLevels := ^T(0) > 0; isLevels {
		return appendPackedLevels(dst, unsafecast.Slice[uint8](values), width)
	}
	return appendPacked(dst, unsafecast.Slice[int32](values), width)
}

// appendPacked takes whole groups of numbers.
func appendPacked[T int32 | int64](dst []byte, values []T, width int) []byte {
	at := len(dst)
	end := at + len(values)*width/8
	// The vector kernels may store a little past their output.
	dst = extended(dst, end-at+decodeSlack)
	if end > at {
		bitpack.Pack(dst[at:], values, uint(width))
	}
	return dst[:end]
}

// appendPackedLevels is the reverse of unpackLevels, and takes whole groups.
func appendPackedLevels(dst []byte, levels []uint8, width int) []byte {
	const lanes8, lanes16, lanes32 = 0x00FF00FF00FF00FF, 0x0000FFFF0000FFFF, 0x00000000FFFFFFFF
	w := uint(width) & 15
	at := len(dst)
	dst = extended(dst, len(levels)*width/8+8)
	for ; len(levels) >= groupValues; levels = levels[groupValues:] {
		word := binary.LittleEndian.Uint64(levels)
		word = word&lanes8 | (word>>8&lanes8)<<w
		word = word&lanes16 | (word>>16&lanes16)<<(2*w)
		word = word&lanes32 | word>>32<<(4*w)
		binary.LittleEndian.PutUint64(dst[at:], word)
		at += width
	}
	return dst[:at]
}

func appendLittleEndian(dst []byte, n uint64, size int) []byte {
	return binary.LittleEndian.AppendUint64(dst, n)[:len(dst)+size]
}
