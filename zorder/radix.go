package zorder

import "math/bits"

// A radix sort takes so many bits of a key at a time, which keeps its counts in the first cache.
const (
	digitBits = 11
	digitMask = 1<<digitBits - 1
)

// A keySorter keeps its working memory from bucket to bucket. Its zero value is ready.
type keySorter struct{ words, spare []uint64 }

// sort sorts keys that are in order of arrival, and returns where each
// came from. A radix sort is stable, so it can leave out the arrival bits.
//
// It also leaves out the bits that all keys share, and moves the rest together
// with the row's number as one word. Bits that do not fit in it take another round.
func (k *keySorter) sort(keys []uint64) (order []int32) {
	if len(keys) == 0 {
		return nil
	}
	var varying uint64
	for _, key := range keys {
		varying |= key ^ keys[0]
	}
	varying &^= 1<<arrivalBits - 1
	rowBits := bits.Len(uint(len(keys)))
	rowMask := uint64(1)<<rowBits - 1

	k.words = resize(k.words, len(keys))
	k.spare = resize(k.spare, len(keys))
	words, spare := k.words, k.spare
	for row := range words {
		words[row] = uint64(row)
	}
	for low, high := bits.TrailingZeros64(varying), bits.Len64(varying); low < high; low += 64 - rowBits {
		for i, word := range words {
			row := word & rowMask
			words[i] = keys[row]>>(low&63)<<(rowBits&63) | row
		}
		for shift := rowBits; shift < min(rowBits+high-low, 64); shift += digitBits {
			distributeByDigit(spare, words, shift)
			words, spare = spare, words
		}
	}
	order = make([]int32, len(keys))
	for i, word := range words {
		order[i] = int32(word & rowMask)
		spare[i] = keys[word&rowMask]
	}
	copy(keys, spare)
	return order
}

func distributeByDigit(dst, words []uint64, shift int) {
	shift &= 63
	var next [1 << digitBits]int32
	for _, word := range words {
		next[word>>shift&digitMask]++
	}
	// Each count becomes the place of the next word with that digit.
	var total int32
	for digit, count := range &next {
		next[digit] = total
		total += count
	}
	for _, word := range words {
		at := &next[word>>shift&digitMask]
		dst[*at] = word
		*at++
	}
}
