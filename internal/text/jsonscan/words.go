package jsonscan

import (
	"encoding/binary"
	"math/bits"
)

// This file reads strings a word of eight bytes at a time. A mask has the highest bit set in each byte that it marks.

const (
	wordBytes = 8
	lowBits   = 0x0101010101010101
	highBits  = 0x8080808080808080
)

// marks returns the masks of the bytes that are special in a string.
func marks(word uint64) (quotes, backslashes, controls uint64) {
	// With their highest bits off, no sum carries from one byte into the next.
	low := word &^ highBits
	ascii := highBits &^ word
	quotes = ascii &^ ((low ^ lowBits*'"') + lowBits*0x7f)
	backslashes = ascii &^ ((low ^ lowBits*'\\') + lowBits*0x7f)
	controls = ascii &^ (low + lowBits*(0x80-' '))
	return quotes, backslashes, controls
}

// plainEnd returns where the first special byte is from a place on, or the length of data.
func plainEnd(data []byte, at int) int {
	for ; at+wordBytes <= len(data); at += wordBytes {
		quotes, backslashes, controls := marks(binary.LittleEndian.Uint64(data[at : at+wordBytes]))
		if mask := quotes | backslashes | controls; mask != 0 {
			return at + bits.TrailingZeros64(mask)/8
		}
	}
	for at < len(data) && !special[data[at]] {
		at++
	}
	return at
}

// quotedLength measures the start of a string in which the only escapes are those of
// quotes, as in a file's statistics. It counts whole words, but never ends inside an escape.
func quotedLength(data []byte) int {
	// carried marks the first byte of a word where the last word ended in a backslash.
	var carried uint64
	rest := data
	for ; len(rest) >= wordBytes; rest = rest[wordBytes:] {
		quotes, backslashes, controls := marks(binary.LittleEndian.Uint64(rest))
		escaped := backslashes<<8 | carried
		if (quotes^escaped)|controls != 0 {
			break
		}
		carried = backslashes >> 56
	}
	return len(data) - len(rest) - int(carried>>7)
}

// dropBackslashes copies the other bytes to out, which is no shorter than text, and counts them.
func dropBackslashes(out, text []byte) int {
	n := 0
	for ; len(text) >= wordBytes; text = text[wordBytes:] {
		word := binary.LittleEndian.Uint64(text)
		_, backslashes, _ := marks(word)
		kept := wordBytes
		for ; backslashes != 0; kept-- {
			// The bytes after the first backslash move down over it.
			earlier := (backslashes&-backslashes)>>7 - 1
			word = word&earlier | (word>>8)&^earlier
			backslashes = (backslashes & (backslashes - 1)) >> 8
		}
		binary.LittleEndian.PutUint64(out[n:], word)
		n += kept
	}
	for _, c := range text {
		if c != '\\' {
			out[n] = c
			n++
		}
	}
	return n
}
