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
