package table

import "encoding/binary"

// A packedFile begins with a file's numbers, each in as few bytes as it needs,
// and goes on with its PackedPath. Other files follow it.
type packedFile []byte

// These are the places of the numbers. Those that are read most come first.
const (
	sizeNumber = iota
	modifiedNumber
	rowsNumber
	baseRowIDNumber
	rowVersionNumber
	pathBytesNumber
	numberCount
)

func appendPackedFile(dst []byte, numbers [numberCount]int64, packedPath []byte) []byte {
	for _, n := range numbers {
		// Zigzag encoding makes Null the largest number, which then wraps round to take one byte.
		zigzag := uint64(n<<1) ^ uint64(n>>63)
		dst = binary.AppendUvarint(dst, zigzag+1)
	}
	return append(dst, packedPath...)
}

func (p packedFile) number(place int) int64 {
	n, _ := p.skip(place).next()
	return n
}

func (p packedFile) path() []byte {
	length, rest := p.skip(pathBytesNumber).next()
	return rest[:length]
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
