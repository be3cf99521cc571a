package zstdframe

import (
	"errors"

	"github.com/klauspost/compress/huff0"
)

// These are the low four bits of a literals header, each in its form with the longest sizes.
const (
	rawLiterals      = 0 | 3<<2
	repeatedLiteral  = 1 | 3<<2
	huffmanLiterals  = 2 | 3<<2
	plainHeaderBytes = 3
	codedHeaderBytes = 5
)

// leastHuffmanLiterals is the fewest that repay a table and four streams.
const leastHuffmanLiterals = 256

func (e *Encoder) appendLiterals(dst, literals []byte) []byte {
	size := uint64(len(literals)) << 4
	if len(literals) >= leastHuffmanLiterals {
		// Each block has its own table, and one that would save under a 64th is stored as it is.
		e.huffman.Reuse = huff0.ReusePolicyNone
		e.huffman.WantLogLess = 6
		coded, _, err := huff0.Compress4X(literals, &e.huffman)
		if err == nil {
			dst = appendLittleEndian(dst, huffmanLiterals|size|uint64(len(coded))<<22, codedHeaderBytes)
			return append(dst, coded...)
		}
		if errors.Is(err, huff0.ErrUseRLE) {
			dst = appendLittleEndian(dst, repeatedLiteral|size, plainHeaderBytes)
			return append(dst, literals[0])
		}
	}
	dst = appendLittleEndian(dst, rawLiterals|size, plainHeaderBytes)
	return append(dst, literals...)
}
