package parquet

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/klauspost/compress/huff0"
	"github.com/parquet-go/parquet-go/format"
)

// Most of zstd's time goes into looking for matches, and random ids, measures
// and packed indexes have none worth having. For those pages this file writes
// zstd frames (RFC 8878) of Huffman-coded literals alone.

const (
	zstdMagic      = 0xFD2FB528
	zstdBlockBytes = 128 << 10

	// The frame gives its size in four bytes, and has a window of one block.
	frameDescriptor  = 2 << 6
	windowDescriptor = (17 - 10) << 3

	rawBlock, compressedBlock = 0, 2

	// Huffman-coded in four streams, with both sizes in 18 bits.
	literalsKind        = 2 | 3<<2
	literalsHeaderBytes = 5

	// A smaller page is not worth judging, nor a smaller block a table.
	leastHuffmanBytes = 4 << 10
)

// appendHuffmanFrame takes a src that is not empty.
func appendHuffmanFrame(dst, src []byte, scratch *huff0.Scratch) []byte {
	dst = append(binary.LittleEndian.AppendUint32(dst, zstdMagic), frameDescriptor, windowDescriptor)
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(src)))
	blocks := (len(src) + zstdBlockBytes - 1) / zstdBlockBytes
	for block := range slices.Chunk(src, (len(src)+blocks-1)/blocks) {
		var last uint64
		if src = src[len(block):]; len(src) == 0 {
			last = 1
		}
		// Each block has its own table, and one that would save under a 64th is stored as it is.
		scratch.Reuse, scratch.WantLogLess = huff0.ReusePolicyNone, 6
		if coded, _, err := huff0.Compress4X(block, scratch); err != nil || len(block) < leastHuffmanBytes {
			dst = append(appendLittleEndian(dst, last|rawBlock<<1|uint64(len(block))<<3, 3), block...)
		} else {
			dst = appendLittleEndian(dst, last|compressedBlock<<1|uint64(literalsHeaderBytes+len(coded)+1)<<3, 3)
			dst = appendLittleEndian(dst, literalsKind|uint64(len(block))<<4|uint64(len(coded))<<22, literalsHeaderBytes)
			dst = append(append(dst, coded...), 0) // and no sequences
		}
	}
	return dst
}

func appendLittleEndian(dst []byte, n uint64, size int) []byte {
	return binary.LittleEndian.AppendUint64(dst, n)[:len(dst)+size]
}

// huffmanRatio guesses from a sample how much of a page Huffman coding would leave.
func huffmanRatio(src []byte) float64 {
	var counts [256]int
	// Runs of 64 bytes show every byte of a number alike.
	const run, runs = 64, 128
	total := 0
	for at := 0; at+run <= len(src); at, total = at+max(len(src)/runs, run), total+run {
		for _, b := range src[at : at+run] {
			counts[b]++
		}
	}
	bits := 0.0
	for _, count := range counts {
		if count > 0 {
			bits += float64(count) * max(math.Log2(float64(total)/float64(count)), 1)
		}
	}
	return bits / float64(8*total)
}

// A habit is what the last search for matches showed of one column's pages of one kind.
type habit struct {
	ratio float64 // its huffmanRatio
	left  int     // pages until the next search
}

const (
	pagesPerSearch = 16

	// A search takes several times as long as the coding, so it must save this share of a page.
	leastSaving = 0.1

	// A change of this much in the ratio shows that the data is of another sort.
	drift = 0.03
)

// compressByHabit is compress for zstd, and for leastHuffmanBytes or more.
func (c *compressor) compressByHabit(h *habit, src []byte) ([]byte, error) {
	ratio := huffmanRatio(src)
	if h.left > 0 && math.Abs(ratio-h.ratio) < drift {
		h.left--
		c.out = appendHuffmanFrame(c.out[:0], src, &c.huffman)
		return c.out, nil
	}
	frame, err := c.compress(format.Zstd, src)
	if *h = (habit{ratio: ratio}); float64(len(frame)) >= (1-leastSaving)*ratio*float64(len(src)) {
		h.left = pagesPerSearch
	}
	return frame, err
}
