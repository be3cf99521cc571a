// Package zstdframe writes standard zstd frames (RFC 8878) of Parquet pages,
// without searching for matches.
//
// Most of zstd's time goes into that search. Random ids and packed indexes have
// no matches worth having, so Huffman coding alone serves them. Numbers and many
// strings have their best match in the value just before them. Taking only that
// one is faster than a search, and gives a smaller frame too, since an offset
// that repeats costs no bits. For doubles, one look into a small table does as much.
package zstdframe

import (
	"encoding/binary"

	"github.com/klauspost/compress/huff0"
)

const (
	magic = 0xFD2FB528

	// The frame gives its size in four bytes, and has a window of one block.
	frameDescriptor  = 2 << 6
	windowDescriptor = (17 - 10) << 3
	maxBlockBytes    = 128 << 10

	blockHeaderBytes          = 3
	rawBlock, compressedBlock = 0, 2

	// leastLevelBytes is the size from which a page's levels repay a Huffman table of their own.
	leastLevelBytes = 512
)

// An Encoder keeps its memory from frame to frame. Its zero value is ready.
//
// Its methods take a page that is not empty, and whose values begin at valuesAt.
type Encoder struct {
	// matches are those of the whole page, and the rest belongs to one block.
	matches   []match
	literals  []byte
	sequences []sequence

	// lastWithLowBytes is a hash table of places in the page.
	lastWithLowBytes *[lowBytesSlots]int32

	huffman                             huff0.Scratch
	literalLengths, offsets, matchSizes fseTable
}

// A match says that the bytes from start to end are those that lie offset bytes earlier.
type match struct{ start, end, offset int32 }

// AppendHuffman appends a frame without matches.
func (e *Encoder) AppendHuffman(dst, page []byte, valuesAt int) []byte {
	return e.appendFrame(dst, page, valuesAt, nil)
}

// AppendByPrevious appends a frame of PLAIN values of a width, or for 0 of byte
// arrays. It matches what each value shares with the one before.
func (e *Encoder) AppendByPrevious(dst, page []byte, valuesAt, width int) []byte {
	switch width {
	case 0:
		e.matches = matchArrayPrefixes(e.matches[:0], page, valuesAt)
	case 4:
		e.matches = matchNumbers[uint32](e.matches[:0], page, valuesAt)
	case 8:
		e.matches = matchNumbers[uint64](e.matches[:0], page, valuesAt)
	default:
		e.matches = matchFixedPrefixes(e.matches[:0], page, valuesAt, width)
	}
	return e.appendFrame(dst, page, valuesAt, e.matches)
}

func (e *Encoder) appendFrame(dst, page []byte, valuesAt int, matches []match) []byte {
	dst, _ = e.appendBlocks(appendFrameHeader(dst, len(page)), page, valuesAt, len(page), matches)
	return dst
}

func appendFrameHeader(dst []byte, pageBytes int) []byte {
	dst = binary.LittleEndian.AppendUint32(dst, magic)
	dst = append(dst, frameDescriptor, windowDescriptor)
	return binary.LittleEndian.AppendUint32(dst, uint32(pageBytes))
}

// appendBlocks appends a page up to some end, and reports whether the last block was compressed.
func (e *Encoder) appendBlocks(dst, page []byte, valuesAt, end int, matches []match) (_ []byte, isCompressed bool) {
	for from := 0; from < end; {
		to := blockEnd(from, end)
		if from < valuesAt && valuesAt >= leastLevelBytes {
			to = blockEnd(from, valuesAt)
		}
		var literals []byte
		literals, matches = e.splitBlock(page, from, to, matches)
		start := len(dst)
		dst = append(dst, make([]byte, blockHeaderBytes)...)
		dst = e.appendLiterals(dst, literals)
		dst = e.appendSequences(dst)
		dst, isCompressed = finishBlock(dst, start, page[from:to], to == len(page))
		from = to
	}
	return dst, isCompressed
}

// blockEnd cuts a stretch into blocks of equal size, since a small last one would not repay its tables.
func blockEnd(from, end int) int {
	blocks := (end - from + maxBlockBytes - 1) / maxBlockBytes
	return from + (end-from+blocks-1)/blocks
}

// finishBlock fills in the header of the block that dst has from start on. Where
// its literals and sequences save nothing, it stores the block as it is instead.
func finishBlock(dst []byte, start int, block []byte, isLast bool) (_ []byte, isCompressed bool) {
	kind := compressedBlock
	size := len(dst) - start - blockHeaderBytes
	if size >= len(block) {
		kind = rawBlock
		size = len(block)
		dst = append(dst[:start+blockHeaderBytes], block...)
	}
	header := kind<<1 | size<<3
	if isLast {
		header |= 1
	}
	dst[start] = byte(header)
	binary.LittleEndian.PutUint16(dst[start+1:], uint16(header>>8))
	return dst, kind == compressedBlock
}

func appendLittleEndian(dst []byte, n uint64, size int) []byte {
	return binary.LittleEndian.AppendUint64(dst, n)[:len(dst)+size]
}
