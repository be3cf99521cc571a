package parquet

import "encoding/binary"

// Levels are packed and unpacked a group of eight at a time, as the bytes of one word.
// Nearly all have one or two bits, so those widths have loops of their own.

// levelSlack is spare capacity behind levels, which are stored eight at a time.
const levelSlack = 8

// These give the levels that each packed byte holds.
var oneBitLevels, twoBitLevels = levelsOfBytes(1), levelsOfBytes(2)

func levelsOfBytes(width int) *[256]uint64 {
	table := new([256]uint64)
	for packed := range table {
		for i := range 8 / width {
			table[packed] |= uint64(packed>>(i*width)&(1<<width-1)) << (8 * i)
		}
	}
	return table
}

// unpackLevels reports whether all the levels are in range. dst must have levelSlack to spare.
func unpackLevels(dst []uint8, src []byte, width int, maxLevel uint8) bool {
	switch width {
	case 1:
		for i, packed := range src[:(len(dst)+7)/8] {
			binary.LittleEndian.PutUint64(dst[8*i:8*i+8], oneBitLevels[packed])
		}
	case 2:
		for i, packed := range src[:(len(dst)+3)/4] {
			binary.LittleEndian.PutUint32(dst[4*i:4*i+4], uint32(twoBitLevels[packed]))
		}
	default:
		unpackWideLevels(dst, src, width)
	}
	for level := int(maxLevel) + 1; level < 1<<width; level++ {
		if CountLevel(dst, uint8(level)) > 0 {
			return false
		}
	}
	return true
}

func unpackWideLevels(dst []uint8, src []byte, width int) {
	const lanes16, lanes32 = 0x0001000100010001, 0x0000000100000001
	w := uint(width)
	// Each mask keeps one, two or four levels in each lane of a word.
	mask1 := (uint64(1)<<w - 1) * lanes16
	mask2 := (uint64(1)<<(2*w) - 1) * lanes32
	mask4 := uint64(1)<<(4*w) - 1
	// Whole words may be read from behind the run, since those bits are masked off.
	src = src[:min(cap(src), len(src)+8)]
	for at, from := 0, 0; at < len(dst); at, from = at+8, from+width {
		var word uint64
		if from+8 <= len(src) {
			word = binary.LittleEndian.Uint64(src[from:])
		} else {
			var tail [8]byte
			copy(tail[:], src[from:])
			word = binary.LittleEndian.Uint64(tail[:])
		}
		word = word&mask4 | (word>>(4*w)&mask4)<<32
		word = word&mask2 | (word>>(2*w)&mask2)<<16
		word = word&mask1 | (word>>w&mask1)<<8
		binary.LittleEndian.PutUint64(dst[at:at+8], word)
	}
}

// appendPackedLevels is the reverse of unpackLevels, and takes whole groups.
func appendPackedLevels(dst []byte, levels []uint8, width int) []byte {
	at := len(dst)
	end := at + len(levels)*width/8
	dst = extended(dst, end-at+8)
	out := dst[at:]
	switch width {
	case 1:
		// The product has each byte's lowest bit in its highest byte.
		for i := range len(levels) / groupValues {
			out[i] = byte(binary.LittleEndian.Uint64(levels[8*i:8*i+8]) * 0x0102040810204080 >> 56)
		}
	case 2:
		// The same is done for pairs of levels, once each pair is in one byte.
		for i := range len(levels) / groupValues {
			word := binary.LittleEndian.Uint64(levels[8*i : 8*i+8])
			pairs := (word | word>>6) & 0x000F000F000F000F
			binary.LittleEndian.PutUint16(out[2*i:2*i+2], uint16(pairs*0x0001001001001000>>48))
		}
	default:
		packWideLevels(out, levels, width)
	}
	return dst[:end]
}

// packWideLevels stores whole words, so dst needs one to spare.
func packWideLevels(dst []byte, levels []uint8, width int) {
	const lanes8, lanes16, lanes32 = 0x00FF00FF00FF00FF, 0x0000FFFF0000FFFF, 0x00000000FFFFFFFF
	w := uint(width) & 15
	for ; len(levels) >= groupValues; levels, dst = levels[groupValues:], dst[width:] {
		word := binary.LittleEndian.Uint64(levels)
		word = word&lanes8 | (word>>8&lanes8)<<w
		word = word&lanes16 | (word>>16&lanes16)<<(2*w)
		word = word&lanes32 | word>>32<<(4*w)
		binary.LittleEndian.PutUint64(dst, word)
	}
}
