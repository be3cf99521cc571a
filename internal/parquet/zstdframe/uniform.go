package zstdframe

import (
	"encoding/binary"
	"math/bits"
)

// In many pages, all values have one size and differ only in the same few bytes.
// Every value then gives the same sequence, which zstd stores once for a whole
// block. What is left to do is to pick out the bytes that differ.

const (
	// maxUniformBytes is the size of the longest value that is looked at in this way.
	maxUniformBytes = 256

	// The first values go into a block of the usual kind, which sets the offset for the others to repeat.
	headValues = 64
)

// A layout says that values lie stride bytes apart, and differ only from their byte low to before high.
type layout struct{ stride, low, high int }

func (l layout) literalBytes() int { return l.high - l.low }
func (l layout) matchBytes() int   { return l.stride - l.literalBytes() }

// AppendUniform appends a frame of PLAIN values of a width, or for 0 of byte arrays.
// It returns false, and dst as it was, unless all values have the same size and some bytes in common.
func (e *Encoder) AppendUniform(dst, page []byte, valuesAt, width int) ([]byte, bool) {
	values := page[valuesAt:]
	stride := width
	if width == 0 && len(values) >= lengthBytes {
		stride = lengthBytes + int(binary.LittleEndian.Uint32(values))
	}
	if stride == 0 || stride > maxUniformBytes || len(values)%stride != 0 || len(values) < 2*headValues*stride {
		return dst, false
	}
	l := layoutOf(values, stride)
	if l.literalBytes() <= 0 || l.matchBytes() < leastMatchBytes {
		return dst, false
	}
	frame := appendFrameHeader(dst, len(page))
	frame, at, isOffsetSet := e.appendHead(frame, page, valuesAt, l)
	if !isOffsetSet {
		return dst, false
	}
	// The last value has no next one for its match to run into, so it is left as literals.
	left := len(values)/stride - headValues - 1
	perBlock := maxBlockBytes/stride - 1
	for blocks := (left + perBlock - 1) / perBlock; blocks > 0; blocks-- {
		count := left / blocks
		end := at + count*stride
		if blocks == 1 {
			end = len(page)
		}
		frame = e.appendUniformBlock(frame, page[at:], end-at, count, l)
		at = end
		left -= count
	}
	return frame, true
}

// layoutOf compares all values with the first, eight bytes at a time.
func layoutOf(values []byte, stride int) layout {
	l := layout{stride: stride, low: stride}
	for from := 0; from < stride; from += 8 {
		first := wordAt(values, from)
		var changed uint64
		at := from
		for ; at+8 <= len(values); at += stride {
			changed |= binary.LittleEndian.Uint64(values[at:]) ^ first
		}
		for ; at < len(values); at += stride {
			changed |= wordAt(values, at) ^ first
		}
		// The last word may reach into the next value.
		changed &= ^uint64(0) >> (8 * max(from+8-stride, 0))
		if changed != 0 {
			l.low = min(l.low, from+bits.TrailingZeros64(changed)/8)
			l.high = from + (bits.Len64(changed)+7)/8
		}
	}
	return l
}

// wordAt pads with zeros at the end of the data.
func wordAt(data []byte, at int) uint64 {
	var word [8]byte
	copy(word[:], data[at:])
	return binary.LittleEndian.Uint64(word[:])
}

// appendHead appends the levels and the first values, up to where a value's literals begin.
// Only a block that is compressed sets the offset.
func (e *Encoder) appendHead(dst, page []byte, valuesAt int, l layout) (_ []byte, end int, isOffsetSet bool) {
	e.matches = e.matches[:0]
	for i := 1; i < headValues; i++ {
		start := valuesAt + i*l.stride + l.high
		end = start + l.matchBytes()
		e.matches = append(e.matches, match{int32(start), int32(end), int32(l.stride)})
	}
	dst, isOffsetSet = e.appendBlocks(dst, page, valuesAt, end, e.matches)
	return dst, end, isOffsetSet
}

// appendUniformBlock makes a block of the first size bytes of rest: count sequences, and then any literals that are left.
func (e *Encoder) appendUniformBlock(dst, rest []byte, size, count int, l layout) []byte {
	literals := e.pickLiterals(rest, count, l)
	literals = append(literals, rest[count*l.stride:size]...)

	start := len(dst)
	dst = append(dst, make([]byte, blockHeaderBytes)...)
	dst = e.appendLiterals(dst, literals)
	dst = appendSequenceCount(dst, count)
	s := newSequence(int32(l.literalBytes()), int32(l.matchBytes()), repeatedOffset)
	dst = append(dst, repeatedCodeMode<<6|repeatedCodeMode<<4|repeatedCodeMode<<2)
	dst = append(dst, byte(s.literalCode()), byte(s.offsetCode()), byte(s.matchCode()))

	// Lengths of up to maxUniformBytes have under two bytes of extra bits.
	w := newBitWriter(dst, 2*count+1)
	var pending bitQueue
	if s.extraBits() > 0 {
		for range count {
			pending = w.flush(pending.add(s.extra, s.extraBits()))
		}
	}
	dst = w.close(pending.add(1, 1))
	dst, _ = finishBlock(dst, start, rest[:size], size == len(rest))
	return dst
}

// pickLiterals copies a fixed number of bytes where it can, since the next value's overwrite the surplus.
func (e *Encoder) pickLiterals(values []byte, count int, l layout) []byte {
	size := l.literalBytes()
	literals := e.roomForLiterals()
	from, to := 0, 0
	end := count * l.stride
	if size <= 8 {
		for limit := min(end, len(values)-7); from < limit; from, to = from+l.stride, to+size {
			binary.LittleEndian.PutUint64(literals[to:], binary.LittleEndian.Uint64(values[from:]))
		}
	}
	for ; from < end; from, to = from+l.stride, to+size {
		copy(literals[to:to+size], values[from:])
	}
	return literals[:to]
}
