package dv

import (
	"encoding/binary"
	"errors"
	"math"
	"strings"
)

const z85Digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"

var errZ85 = errors.New("it is not valid Z85 text")

func decodeZ85(text string) ([]byte, error) {
	if len(text)%5 != 0 {
		return nil, errZ85
	}
	data := make([]byte, 0, len(text)/5*4)
	for ; text != ""; text = text[5:] {
		var word uint64
		for _, c := range []byte(text[:5]) {
			digit := strings.IndexByte(z85Digits, c)
			if word = word*85 + uint64(digit); digit < 0 || word > math.MaxUint32 {
				return nil, errZ85
			}
		}
		data = binary.BigEndian.AppendUint32(data, uint32(word))
	}
	return data, nil
}

// encodeZ85 takes a multiple of four bytes.
func encodeZ85(data []byte) string {
	text := make([]byte, len(data)/4*5)
	for i := range len(data) / 4 {
		word := binary.BigEndian.Uint32(data[4*i:])
		for digit := 4; digit >= 0; digit-- {
			text[5*i+digit], word = z85Digits[word%85], word/85
		}
	}
	return string(text)
}
