package zstdframe

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// A sequence is some literals and then a match. Each of its three numbers is a
// code, which is entropy-coded, and some extra bits, which are not.
type sequence struct {
	extra uint64

	// packed has the codes and the number of extra bits, a byte each. One store of them all is faster than four.
	packed uint32
}

func (s sequence) literalCode() uint32 { return s.packed % maxCodes }
func (s sequence) matchCode() uint32   { return s.packed >> 8 % maxCodes }
func (s sequence) offsetCode() uint32  { return s.packed >> 16 % maxCodes }
func (s sequence) extraBits() uint32   { return s.packed >> 24 }

// repeatedOffset is the offset value that stands for the last offset, after at least one literal.
const repeatedOffset = 1

// A lengthCode covers the lengths from its base on that its extra bits can reach.
type lengthCode struct {
	base       int32
	code, bits uint8
}

// A lengthCodes has a kind of length's codes, and a table for looking up those of short ones.
type lengthCodes struct {
	all   []lengthCode
	short [256]lengthCode
}

// So many of the first codes stand for one length each.
const exactLiteralCodes, exactMatchCodes = 16, 32

var (
	literalCodes = newLengthCodes(0, exactLiteralCodes, 1, 1, 1, 1, 2, 2, 3, 3, 4, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16)
	matchCodes   = newLengthCodes(leastMatchBytes, exactMatchCodes, 1, 1, 1, 1, 2, 2, 3, 3, 4, 4, 5, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16)
)

// newLengthCodes takes the least length, how many codes have no extra bits, and the extra bits of the others.
func newLengthCodes(least int32, exactCodes int, extraBits ...uint8) *lengthCodes {
	codes := new(lengthCodes)
	base := least
	for code, bits := range slices.Concat(make([]uint8, exactCodes), extraBits) {
		codes.all = append(codes.all, lengthCode{base: base, code: uint8(code), bits: bits})
		base += 1 << bits
	}
	for length := least; int(length) < len(codes.short); length++ {
		codes.short[length] = codes.search(length)
	}
	return codes
}

func (c *lengthCodes) of(length int32) lengthCode {
	if uint32(length) < uint32(len(c.short)) {
		return c.short[length]
	}
	return c.search(length)
}

func (c *lengthCodes) search(length int32) lengthCode {
	i := len(c.all) - 1
	for c.all[i].base > length {
		i--
	}
	return c.all[i]
}

// shortLiterals is how many bytes are copied whatever their number, since the next ones overwrite the surplus.
const shortLiterals = 16

func (e *Encoder) roomForLiterals() []byte {
	if e.literals == nil {
		e.literals = make([]byte, maxBlockBytes+shortLiterals)
	}
	return e.literals
}

// splitBlock makes the sequences of a stretch of a page. It returns their
// literals, and the matches that reach beyond the stretch.
func (e *Encoder) splitBlock(page []byte, from, to int, matches []match) (literals []byte, later []match) {
	e.sequences = e.sequences[:0]
	if len(matches) == 0 {
		return page[from:to], nil
	}
	literals = e.roomForLiterals()
	sequences := e.sequences
	count := int32(0)
	at := int32(from)
	// A block may end up stored raw, so none counts on an offset from the block before.
	lastOffset := int32(0)
	for len(matches) > 0 && int(matches[0].start) < to {
		m := matches[0]
		start := max(m.start, at)
		end := min(m.end, int32(to))
		if end-start >= leastMatchBytes {
			length := start - at
			if length <= shortLiterals && int(at)+shortLiterals <= len(page) {
				*(*[shortLiterals]byte)(literals[count:]) = [shortLiterals]byte(page[at:])
			} else {
				copy(literals[count:], page[at:start])
			}
			switch matchCode := end - start - leastMatchBytes; {
			case m.offset != lastOffset || length == 0:
				sequences = append(sequences, newSequence(length, end-start, uint32(m.offset)+3))
			case length < exactLiteralCodes && matchCode < exactMatchCodes:
				// Nearly every number gives such a sequence, which has no extra bits.
				sequences = append(sequences, sequence{packed: uint32(length | matchCode<<8)})
			default:
				sequences = append(sequences, newSequence(length, end-start, repeatedOffset))
			}
			count += length
			at = end
			lastOffset = m.offset
		}
		if end < m.end {
			break
		}
		matches = matches[1:]
	}
	e.sequences = sequences
	return append(literals[:count], page[at:to]...), matches
}

func newSequence(literalBytes, matchBytes int32, offsetValue uint32) sequence {
	literal := literalCodes.of(literalBytes)
	matched := matchCodes.of(matchBytes)
	offsetCode := uint8(bits.Len32(offsetValue) - 1)
	extra := uint64(offsetValue ^ 1<<(offsetCode&31))
	extra = extra<<(matched.bits&63) | uint64(matchBytes-matched.base)
	extra = extra<<(literal.bits&63) | uint64(literalBytes-literal.base)
	extraBits := literal.bits + matched.bits + offsetCode
	packed := uint32(literal.code) | uint32(matched.code)<<8 | uint32(offsetCode)<<16 | uint32(extraBits)<<24
	return sequence{extra: extra, packed: packed}
}

// These are the finest scales that zstd allows, which a code that nearly every sequence has needs.
const (
	lengthAccuracy = 9
	offsetAccuracy = 8
)

func (e *Encoder) appendSequences(dst []byte) []byte {
	dst = appendSequenceCount(dst, len(e.sequences))
	if len(e.sequences) == 0 {
		return dst
	}
	var literalCounts, offsetCounts, matchCounts codeCounts
	for _, s := range e.sequences {
		literalCounts[s.literalCode()]++
		offsetCounts[s.offsetCode()]++
		matchCounts[s.matchCode()]++
	}
	e.literalLengths.fit(&literalCounts, lengthAccuracy)
	e.offsets.fit(&offsetCounts, offsetAccuracy)
	e.matchSizes.fit(&matchCounts, lengthAccuracy)

	dst = append(dst, e.literalLengths.mode()<<6|e.offsets.mode()<<4|e.matchSizes.mode()<<2)
	dst = e.literalLengths.appendDescription(dst)
	dst = e.offsets.appendDescription(dst)
	dst = e.matchSizes.appendDescription(dst)
	return e.appendBitstream(dst)
}

func appendSequenceCount(dst []byte, count int) []byte {
	const twoBytesFrom, threeBytesFrom = 0x80, 0x7F00
	switch {
	case count < twoBytesFrom:
		return append(dst, byte(count))
	case count < threeBytesFrom:
		return append(dst, byte(count>>8)+twoBytesFrom, byte(count))
	default:
		return binary.LittleEndian.AppendUint16(append(dst, 0xFF), uint16(count-threeBytesFrom))
	}
}

// appendBitstream writes the sequences from the last to the first, since a decoder reads backwards.
func (e *Encoder) appendBitstream(dst []byte) []byte {
	// A sequence has at most 26 bits of states and 49 extra ones.
	const maxSequenceBytes, flushFromBits = 10, 63 - 26
	w := newBitWriter(dst, maxSequenceBytes*(len(e.sequences)+1))
	last := e.sequences[len(e.sequences)-1]
	literalState := e.literalLengths.firstState(last.literalCode())
	offsetState := e.offsets.firstState(last.offsetCode())
	matchState := e.matchSizes.firstState(last.matchCode())
	pending := bitQueue{}.add(last.extra, last.extraBits())
	for _, s := range slices.Backward(e.sequences[:len(e.sequences)-1]) {
		if pending.count > flushFromBits {
			pending = w.flush(pending)
		}
		pending, offsetState = e.offsets.encode(pending, offsetState, s.offsetCode())
		pending, matchState = e.matchSizes.encode(pending, matchState, s.matchCode())
		pending, literalState = e.literalLengths.encode(pending, literalState, s.literalCode())
		if s.extraBits() > 0 {
			pending = w.flush(pending).add(s.extra, s.extraBits())
		}
	}
	pending = w.flush(pending)
	pending = e.matchSizes.finish(pending, matchState)
	pending = e.offsets.finish(pending, offsetState)
	pending = e.literalLengths.finish(pending, literalState)
	// A set bit shows the decoder where the stream ends.
	return w.close(pending.add(1, 1))
}
