package parquet

import (
	"math"

	"github.com/parquet-go/parquet-go/format"
)

// At the Fast effort there are no trials. A page is Huffman-coded alone where the last search for matches did not pay.

// A smaller page is not worth judging.
const leastHuffmanBytes = 4 << 10

// huffmanRatio guesses from a sample how much of a page Huffman coding would leave.
func huffmanRatio(src []byte) float64 {
	var counts [256]int
	// Runs of 64 bytes show every byte of a number alike.
	const run, runs = 64, 128
	total := 0
	step := max(len(src)/runs, run)
	for at := 0; at+run <= len(src); at += step {
		total += run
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

// A matchSearch is what the last search for matches showed of one column's pages of one kind.
type matchSearch struct {
	// ratio is the huffmanRatio of the page that was searched.
	ratio float64

	// pagesLeft is how many pages are only Huffman-coded before the next search.
	pagesLeft int
}

const (
	pagesPerSearch = 16

	// A search takes several times as long as the coding, so it must save this share of a page.
	leastSaving = 0.1

	// A change of this much in the ratio shows that the data is of another sort.
	drift = 0.03
)

// compressAdaptively is compress for zstd, and for leastHuffmanBytes or more. It
// leaves out the search for matches where the last one did not pay.
func (c *compressor) compressAdaptively(last *matchSearch, src []byte) ([]byte, error) {
	ratio := huffmanRatio(src)
	if last.pagesLeft > 0 && math.Abs(ratio-last.ratio) < drift {
		last.pagesLeft--
		c.out = c.frames.AppendHuffman(c.out[:0], src, 0)
		return c.out, nil
	}
	frame, err := c.compress(format.Zstd, src)
	*last = matchSearch{ratio: ratio}
	searchPaid := float64(len(frame)) < (1-leastSaving)*ratio*float64(len(src))
	if !searchPaid {
		last.pagesLeft = pagesPerSearch
	}
	return frame, err
}
