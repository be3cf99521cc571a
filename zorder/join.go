package zorder

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/parquet-go/parquet-go/format"

	"github.com/maintainer/maintainer/internal/parquet"
)

// Each term of a joined string begins with a mark. A null has only that, and it is below or above any value's.
const (
	firstMark = 0
	valueMark = 0x80
	lastMark  = 0xff
)

// A joiner makes the strings of one row after another.
type joiner struct {
	terms []term

	// hasClipped means that a value or a string may have been cut short.
	hasClipped bool

	transformed []byte
}

// appendJoined takes a value for each key column, with nil for null.
func (j *joiner) appendJoined(dst []byte, values [][]byte) []byte {
	start := len(dst)
	for i := range j.terms {
		t := &j.terms[i]
		value := values[t.column]
		if value == nil {
			dst = append(dst, t.nullMark())
			continue
		}
		if t.isInteger() && t.Transform == nil && !t.Descending {
			// Most terms are such, and the calls below would take longer than the work.
			dst = appendOrderedInteger(dst, parquet.Integer(value))
			continue
		}
		dst = t.appendValue(dst, j.compared(t, value))
	}
	if len(dst)-start > maxKeyValueBytes {
		j.hasClipped = true
		return dst[:start+maxKeyValueBytes]
	}
	return dst
}

// compared returns what a term compares of a value. It is valid until the next call.
func (j *joiner) compared(t *term, value []byte) []byte {
	if len(value) >= maxKeyValueBytes {
		j.hasClipped = true
		value = clipped(value)
	}
	if t.Transform == nil {
		return value
	}
	j.transformed = t.Transform.Append(j.transformed[:0], value)
	return j.transformed
}

// joinRows sets joined to the strings of the rows from one to before another.
func (j *joiner) joinRows(joined *parquet.Values, columns []parquet.Buffer, leaves []*parquet.Node, from, to int) {
	nextValue := make([]int, len(columns))
	for i := range columns {
		nextValue[i] = from
		if columns[i].Count() < columns[i].Entries {
			nextValue[i] = columns[i].ValuesIn(0, from, leaves[i].Def)
		}
	}
	values := make([][]byte, len(columns))
	joined.Reset(0)
	for row := from; row < to; row++ {
		for i := range columns {
			values[i] = nil
			if column := &columns[i].Vector; isPresent(column, row, leaves[i]) {
				values[i] = column.Value(nextValue[i])
				nextValue[i]++
			}
		}
		joined.Data = j.appendJoined(startString(joined), values)
		endString(joined)
	}
}

// startString returns the data for the caller to append a string to. Nothing
// reads the length that Values keeps before each string, so it is left as 0.
func startString(all *parquet.Values) []byte { return append(all.Data, 0, 0, 0, 0) }

func endString(all *parquet.Values) { all.Offsets = append(all.Offsets, uint32(len(all.Data))) }

func (t *term) isInteger() bool {
	return t.kind.Physical == format.Int32 || t.kind.Physical == format.Int64
}
func (t *term) isNumber() bool { return t.isInteger() || t.kind.IsFloat() }

// numberKey orders as the term does.
func (t *term) numberKey(value []byte) uint64 {
	var key uint64
	if t.isInteger() {
		key = uint64(parquet.Integer(value)) ^ signBit
	} else {
		key = t.ascendingKey(value)
	}
	if t.Descending {
		return ^key
	}
	return key
}

// ascendingKey is for a float or a boolean.
func (t *term) ascendingKey(value []byte) uint64 {
	numbers := scale{kind: t.kind}
	key := numbers.key(value)
	if t.partsZeros && isNegativeZero(parquet.Float(value)) {
		key--
	}
	return key
}

func (t *term) nullMark() byte {
	if t.NullsLast {
		return lastMark
	}
	return firstMark
}

func (t *term) appendValue(dst, value []byte) []byte {
	start := len(dst)
	dst = t.appendAscending(dst, value)
	if t.Descending {
		for i := start; i < len(dst); i++ {
			dst[i] = ^dst[i]
		}
	}
	return dst
}

// appendAscending appends bytes that order as the values do, of which none is the start of another.
func (t *term) appendAscending(dst, value []byte) []byte {
	switch t.kind.Physical {
	case format.Int32, format.Int64:
		return appendOrderedInteger(dst, parquet.Integer(value))
	case format.ByteArray:
		return appendOrderedText(append(dst, valueMark), value)
	case format.FixedLenByteArray:
		dst = append(dst, valueMark)
		dst = append(dst, value...)
		if t.kind.Logical == parquet.Decimal {
			// A decimal's first bit is its sign.
			dst[len(dst)-len(value)] ^= 0x80
		}
		return dst
	default:
		return binary.BigEndian.AppendUint64(append(dst, valueMark), t.ascendingKey(value))
	}
}

func isNegativeZero(number float64) bool { return number == 0 && math.Signbit(number) }

// appendOrderedInteger leaves out the high bytes that only repeat the sign, and has the mark count the others.
// The first eight bytes of a string, which settle most comparisons, then reach further into it.
func appendOrderedInteger(dst []byte, number int64) []byte {
	sign := number >> 63
	size := (bits.Len64(uint64(number^sign)) + 7) / 8
	dst = append(dst, byte(valueMark+int64(size)^sign))
	dst = binary.BigEndian.AppendUint64(dst, uint64(number)<<(64-8*size))
	return dst[:len(dst)-8+size]
}

// appendOrderedText ends a text with two zero bytes, and puts 0xff after each zero byte inside it.
func appendOrderedText(dst, text []byte) []byte {
	for {
		zero := bytes.IndexByte(text, 0)
		if zero < 0 {
			return append(append(dst, text...), 0, 0)
		}
		dst = append(dst, text[:zero]...)
		dst = append(dst, 0, 0xff)
		text = text[zero+1:]
	}
}
