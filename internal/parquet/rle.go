package parquet

import (
	"encoding/binary"
	"errors"
	"math/bits"
	"slices"

	"github.com/parquet-go/bitpack"
	"github.com/parquet-go/bitpack/unsafecast"
)

// The decoders here know how many values to expect. parquet-go's take the
// count from the data, so one damaged byte could claim gigabytes.

var errBadRuns = errors.New("run-length data is damaged or ends too early")

// run is one stretch of the RLE/bit-packed hybrid.
type run struct {
	count  int
	packed bool

	// data is the packed values, or the one that is repeated.
	data []byte
}

// nextRun splits off a run, cut to at most limit values.
func nextRun(src []byte, width, limit int) (run, []byte, error) {
	header, n := binary.Uvarint(src)
	if n <= 0 || header > 1<<32 {
		return run{}, nil, errBadRuns
	}
	src = src[n:]
	r := run{count: min(int(header>>1), limit), packed: header&1 == 1}
	size := (width + 7) / 8
	if r.packed {
		r.count = min(int(header>>1)*8, limit)
		// Some writers leave out the last run's padding, so only the values count.
		size = (r.count*width + 7) / 8
	}
	if size > len(src) {
		return run{}, nil, errBadRuns
	}
	r.data = src[:size]
	return r, src[size:], nil
}

// decodeLevels fills dst, which must have levelSlack to spare.
func decodeLevels(dst []uint8, src []byte, maxLevel uint8) error {
	width := bits.Len8(maxLevel)
	for rest := dst; len(rest) > 0; {
		r, after, err := nextRun(src, width, len(rest))
		switch {
		case err != nil:
			return err
		case r.packed:
			if !unpackLevels(rest[:r.count], r.data, width, maxLevel) {
				return errBadRuns
			}
		case r.data[0] > maxLevel:
			return errBadRuns
		default:
			Fill(rest[:r.count], r.data[0])
		}
		rest = rest[r.count:]
		src = after
	}
	return nil
}

// splitSizedRuns returns the runs that follow their size at the start of data, and what follows them.
func splitSizedRuns(data []byte) (runs, rest []byte, err error) {
	if len(data) < 4 || int(binary.LittleEndian.Uint32(data)) > len(data)-4 {
		return nil, nil, errBadRuns
	}
	end := 4 + int(binary.LittleEndian.Uint32(data))
	return data[4:end], data[end:], nil
}

// decodeSizedLevels decodes the levels at the start of data, and returns what follows them.
func decodeSizedLevels(dst []uint8, data []byte, maxLevel uint8) ([]byte, error) {
	runs, rest, err := splitSizedRuns(data)
	if err != nil {
		return nil, err
	}
	return rest, decodeLevels(dst, runs, maxLevel)
}

// splitIndexes returns the runs of a page's indexes, which follow their width.
func splitIndexes(data []byte) (runStream, error) {
	if len(data) == 0 || data[0] > 32 {
		return runStream{}, errBadRuns
	}
	return runStream{src: data[1:], width: int(data[0])}, nil
}

// decodeIndexes fills dst with indexes into a dictionary of the given size.
func decodeIndexes(dst []int32, src []byte, size int) error {
	if len(dst) == 0 {
		return nil
	}
	runs, err := splitIndexes(src)
	if err != nil {
		return err
	}
	return decodeIndexRuns(dst, runs.src, runs.width, size)
}

func decodeIndexRuns(dst []int32, src []byte, width, size int) error {
	for rest := dst; len(rest) > 0; {
		r, after, err := nextRun(src, width, len(rest))
		switch {
		case err != nil:
			return err
		case width == 0:
			clear(rest[:r.count])
		case r.packed:
			unpackIndexes(rest[:r.count], r.data, width)
		default:
			var index [4]byte
			copy(index[:], r.data)
			for i := range rest[:r.count] {
				rest[i] = int32(binary.LittleEndian.Uint32(index[:]))
			}
		}
		rest = rest[r.count:]
		src = after
	}
	if !allBelow(dst, size) {
		return errors.New("an index points outside the dictionary")
	}
	return nil
}

// allBelow reports whether every index is in range. It takes two in each word, without
// a branch: a sign bit gathers every index that is negative, or that overflows with the excess added.
func allBelow(indexes []int32, size int) bool {
	const bothHalves, signBit = 1<<32 | 1, 1 << 31
	excess := uint64(signBit-size) * bothHalves
	var faults uint64
	pairs := unsafecast.Slice[uint64](indexes)
	for ; len(pairs) >= 4; pairs = pairs[4:] {
		a, b, c, d := pairs[0], pairs[1], pairs[2], pairs[3]
		faults |= a | b | c | d | (a + excess) | (b + excess) | (c + excess) | (d + excess)
	}
	isStray := func(index int32) bool { return index < 0 || int(index) >= size }
	return faults&(signBit*bothHalves) == 0 && !slices.ContainsFunc(indexes[len(indexes)&^7:], isStray)
}

func unpackIndexes(dst []int32, src []byte, width int) {
	// The vector kernels read a little past their input.
	if cap(src)-len(src) < decodeSlack {
		src = append(make([]byte, 0, len(src)+decodeSlack), src...)
	}
	bitpack.Unpack(dst, src[:len(src)+decodeSlack], uint(width))
}
