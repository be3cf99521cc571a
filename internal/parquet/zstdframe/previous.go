package zstdframe

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/parquet-go/bitpack/unsafecast"
)

// This file finds what each value shares with the one before it. Every match
// comes from a comparison of the page's own bytes, so a page that is not laid
// out as claimed only compresses badly.

const (
	leastMatchBytes = 3

	// lengthBytes is the size of the length before a byte array.
	lengthBytes = 4
)

// matchNumbers takes the high bytes that a little-endian number shares with the
// one before, together with the low bytes that the next one shares.
func matchNumbers[T uint32 | uint64](matches []match, page []byte, valuesAt int) []match {
	numbers := unsafecast.Slice[T](page[valuesAt:])
	if len(numbers) == 0 {
		return matches
	}
	width := int32(bits.Len64(uint64(^T(0))) / 8)
	matches = slices.Grow(matches, len(numbers))
	previous := numbers[0]
	at := int32(valuesAt) + width
	start := at
	for _, number := range numbers[1:] {
		if changed := uint64(number ^ previous); changed != 0 {
			end := at + int32(bits.TrailingZeros64(changed)>>3)
			if end-start >= leastMatchBytes {
				matches = append(matches, match{start, end, width})
			}
			start = at + int32((bits.Len64(changed)+7)>>3)
		}
		previous = number
		at += width
	}
	return addMatch(matches, int(start), int(at), int(width))
}

func matchFixedPrefixes(matches []match, page []byte, valuesAt, width int) []match {
	for at := valuesAt + width; at+width <= len(page); at += width {
		shared := sharedBytes(page[at-width:], page[at:], width)
		matches = addMatch(matches, at, at+shared, width)
	}
	return matches
}

// matchArrayPrefixes takes a length along with the prefix. Two lengths that
// differ mostly do so in their first byte alone, so the match then starts behind it.
func matchArrayPrefixes(matches []match, page []byte, valuesAt int) []match {
	previousSize := 0
	for at := valuesAt; at+lengthBytes <= len(page); {
		size := lengthBytes + int(binary.LittleEndian.Uint32(page[at:]))
		if size > len(page)-at {
			break
		}
		if previousSize > 0 {
			start := at
			if size != previousSize {
				start++
			}
			shared := sharedBytes(page[start-previousSize:], page[start:], at+min(size, previousSize)-start)
			matches = addMatch(matches, start, start+shared, previousSize)
		}
		previousSize = size
		at += size
	}
	return matches
}

// addMatch joins a match to the last one where it can, as it does for a run of equal values.
func addMatch(matches []match, start, end, offset int) []match {
	if last := len(matches) - 1; last >= 0 && int(matches[last].end) == start && int(matches[last].offset) == offset {
		matches[last].end = int32(end)
		return matches
	}
	if end-start < leastMatchBytes || offset >= maxBlockBytes {
		return matches
	}
	return append(matches, match{int32(start), int32(end), int32(offset)})
}

// sharedBytes is the length of the prefix that a and b share, up to a limit that both reach.
func sharedBytes(a, b []byte, limit int) int {
	n := 0
	for ; n < limit && n+8 <= len(b) && n+8 <= len(a); n += 8 {
		if changed := binary.LittleEndian.Uint64(a[n:]) ^ binary.LittleEndian.Uint64(b[n:]); changed != 0 {
			return min(n+bits.TrailingZeros64(changed)>>3, limit)
		}
	}
	for n < limit && a[n] == b[n] {
		n++
	}
	return min(n, limit)
}
