package table

import "encoding/binary"

// A packedFile is a file's PackedPath and its numbers, each in as few bytes as it needs. Other files follow it.
//
// It has the file's time, its rows, and the path's length, which is negative if rare numbers follow the path.
type packedFile []byte

// rareNumbers are those that most files lack.
type rareNumbers struct{ hugeSize, baseRowID, rowVersion int64 }

var noRareNumbers = rareNumbers{hugeSize: Null, baseRowID: Null, rowVersion: Null}

func appendPackedFile(dst []byte, modified, rows int64, path []byte, rare rareNumbers) []byte {
	if rare == noRareNumbers {
		return append(appendNumbers(dst, modified, rows, int64(len(path))), path...)
	}
	dst = append(appendNumbers(dst, modified, rows, -int64(len(path))), path...)
	return appendNumbers(dst, rare.hugeSize, rare.baseRowID, rare.rowVersion)
}

func appendNumbers(dst []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		// Zigzag encoding makes Null the largest number, which then wraps round to take one byte.
		zigzag := uint64(n<<1) ^ uint64(n>>63)
		dst = binary.AppendUvarint(dst, zigzag+1)
	}
	return dst
}

func (p packedFile) modified() int64 {
	modified, _ := p.next()
	return modified
}

func (p packedFile) rows() int64 {
	rows, _ := p.skip(1).next()
	return rows
}

func (p packedFile) path() []byte {
	length, rest := p.skip(2).next()
	return rest[:max(length, -length)]
}

func (p packedFile) rare() (rare rareNumbers) {
	length, rest := p.skip(2).next()
	if length > 0 {
		return noRareNumbers
	}
	rare.hugeSize, rest = rest[-length:].next()
	rare.baseRowID, rest = rest.next()
	rare.rowVersion, _ = rest.next()
	return rare
}

func (p packedFile) next() (int64, packedFile) {
	stored, length := binary.Uvarint(p)
	zigzag := stored - 1
	return int64(zigzag>>1) ^ -int64(zigzag&1), p[length:]
}

func (p packedFile) skip(numbers int) packedFile {
	at := 0
	for ; numbers > 0; at++ {
		// Only a number's last byte lacks the highest bit.
		numbers -= 1 - int(p[at]>>7)
	}
	return p[at:]
}
