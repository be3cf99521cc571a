package zstdframe

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// A bitQueue is up to 63 bits that wait to be written, from the lowest on. It is passed by value, so that it stays in registers.
type bitQueue struct {
	bits  uint64
	count uint32
}

// add takes a value that has no bit set beyond the given number.
func (q bitQueue) add(value uint64, count uint32) bitQueue {
	return bitQueue{q.bits | value<<(q.count&63), q.count + count}
}

// addAtMost adds a number from 0 to a limit. The lowest ones take a bit less than the others.
func (q bitQueue) addAtMost(value, limit int32) bitQueue {
	shortBits := uint32(bits.Len32(uint32(limit)) - 1)
	half := int32(1) << shortBits
	shortValues := 2*half - 1 - limit
	switch {
	case value < shortValues:
		return q.add(uint64(value), shortBits)
	case value < half:
		return q.add(uint64(value), shortBits+1)
	default:
		return q.add(uint64(value+shortValues), shortBits+1)
	}
}

// addRepeats adds a count below maxCodes, as parts of two bits of which all but the last are 3.
func (q bitQueue) addRepeats(count int) bitQueue {
	for ; count >= 0; count -= 3 {
		q = q.add(uint64(min(count, 3)), 2)
	}
	return q
}

// A bitWriter appends whole bytes of a queue.
type bitWriter struct {
	out []byte
	at  int
}

func newBitWriter(dst []byte, maxBytes int) bitWriter {
	// A flush stores a whole word, however few bits are waiting.
	out := slices.Grow(dst, maxBytes+8)
	return bitWriter{out: out[:cap(out)], at: len(dst)}
}

// flush returns the bits that do not fill a byte.
func (w *bitWriter) flush(q bitQueue) bitQueue {
	binary.LittleEndian.PutUint64(w.out[w.at:], q.bits)
	w.at += int(q.count >> 3)
	return bitQueue{q.bits >> (q.count & 56), q.count & 7}
}

func (w *bitWriter) close(q bitQueue) []byte {
	q = w.flush(q)
	return w.out[:w.at+int(min(q.count, 1))]
}
