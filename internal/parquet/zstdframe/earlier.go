package zstdframe

import (
	"encoding/binary"
	"math/bits"
)

// Doubles with few decimals, such as prices and coordinates, have few patterns in their
// low bytes. The library's faster levels look for five equal bytes or more, and miss most of them.

const (
	doubleBytes   = 8
	lowBytesSlots = 1 << 14
)

// AppendByLowBytes appends a frame of PLAIN doubles. It matches each with the last one that had the same four low bytes.
func (e *Encoder) AppendByLowBytes(dst, page []byte, valuesAt int) []byte {
	if e.lastWithLowBytes == nil {
		e.lastWithLowBytes = new([lowBytesSlots]int32)
	}
	clear(e.lastWithLowBytes[:])
	e.matches = matchLowBytes(e.matches[:0], page, valuesAt, e.lastWithLowBytes)
	return e.appendFrame(dst, page, valuesAt, e.matches)
}

// matchLowBytes extends each match back over the high bytes of the value before, which neighbours often share.
func matchLowBytes(matches []match, page []byte, valuesAt int, lastAt *[lowBytesSlots]int32) []match {
	matchedTo := valuesAt
	for at := valuesAt + doubleBytes; at+doubleBytes <= len(page); at += doubleBytes {
		value := binary.LittleEndian.Uint64(page[at:])
		slot := &lastAt[uint32(value)*0x9E3779B1>>16%lowBytesSlots]
		earlier := int(*slot)
		*slot = int32(at)
		if earlier == 0 || at-earlier >= maxBlockBytes {
			continue
		}
		changed := value ^ binary.LittleEndian.Uint64(page[earlier:])
		if uint32(changed) != 0 {
			continue
		}
		changedBefore := binary.LittleEndian.Uint64(page[at-doubleBytes:]) ^ binary.LittleEndian.Uint64(page[earlier-doubleBytes:])
		start := max(at-bits.LeadingZeros64(changedBefore)/8, matchedTo)
		matchedTo = at + bits.TrailingZeros64(changed)/8
		matches = addMatch(matches, start, matchedTo, at-earlier)
	}
	return matches
}
