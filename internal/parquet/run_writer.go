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
	for from := 0; from < len(values); {
		at := nextLongRun(values, from, leastRun)
		if at == len(values) && runLength(values[from:]) == len(values)-from {
			// A short run is smaller too, if nothing else is left.
			at = from
		}
		appendPackedRuns(from, at)
		if at == len(values) {
			break
		}
		run := runLength(values[at:])
		dst = binary.AppendUvarint(dst, uint64(run)<<1)
		dst = appendLittleEndian(dst, uint64(values[at]), (width+7)/8)
		from = at + run
	}
	return dst
}

// nextLongRun returns the first place, whole groups after from, at which so many equal values
// begin, or else the end. It looks at a run's last values first, and so passes most others unread.
func nextLongRun[T uint8 | int32](values []T, from, leastRun int) int {
	data := unsafecast.Slice[byte](values)
	valueBytes := len(unsafecast.Slice[byte](values[:1]))
	for at := from; at+leastRun <= len(values); {
		stretch := data[at*valueBytes : (at+leastRun)*valueBytes]
		unequal := bytesBeforeLastRun(stretch, valueBytes)
		if unequal == 0 {
			return at
		}
		groupBytes := groupValues * valueBytes
		at += (unequal + groupBytes - 1) >> bits.TrailingZeros(uint(groupBytes)) * groupValues
	}
	return len(values)
}

// bytesBeforeLastRun is the place after the last byte that differs from the one a value further on, or 0.
func bytesBeforeLastRun(data []byte, valueBytes int) int {
	end := len(data) - valueBytes
	for ; end >= 8; end -= 8 {
		if changed := binary.LittleEndian.Uint64(data[end-8:]) ^ binary.LittleEndian.Uint64(data[end-8+valueBytes:]); changed != 0 {
			return end - bits.LeadingZeros64(changed)/8
		}
	}
	for end > 0 && data[end-1] == data[end-1+valueBytes] {
		end--
	}
	return end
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

func appendLittleEndian(dst []byte, n uint64, size int) []byte {
	return binary.LittleEndian.AppendUint64(dst, n)[:len(dst)+size]
}
