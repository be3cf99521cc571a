package zorder

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"github.com/maintainer/maintainer/internal/parquet"
)

// A linear sort, and any sort by one column, is exact. A row's key columns are
// joined into one string that orders as they do, one after the other. That
// string is ranked like any column, and rows of equal rank are then sorted by it.

// appendOrdered appends a value, or nil for null, so that the bytes order as
// the values do and none is the start of another.
func appendOrdered(dst []byte, kind parquet.Type, value []byte) []byte {
	if value == nil {
		return append(dst, 0)
	}
	switch dst = append(dst, 1); kind.Physical {
	case format.ByteArray:
		for {
			part, rest, more := bytes.Cut(value, []byte{0})
			if dst = append(append(dst, part...), 0); !more {
				return append(dst, 0)
			}
			dst, value = append(dst, 0xff), rest
		}
	case format.FixedLenByteArray:
		return append(append(dst, value[0]^0x80), value[1:]...)
	default:
		return binary.BigEndian.AppendUint64(dst, (&scale{kind: kind}).key(value))
	}
}

// joinKeys visits each row's string, which is valid during the call.
func joinKeys(leaves []*parquet.Node, columns []parquet.Buffer, visit func(row int, joined []byte)) {
	next := make([]int, len(columns))
	var joined []byte
	for row := range columns[0].Entries {
		joined = joined[:0]
		for i, leaf := range leaves {
			var value []byte
			if v := &columns[i]; len(v.Def) == 0 || v.Def[row] == leaf.Def {
				value, next[i] = clipped(v.Value(next[i])), next[i]+1
			}
			joined = appendOrdered(joined, leaf.Type, value)
		}
		visit(row, clipped(joined))
	}
}

// appendClipped adds the entries of a key column, with long values cut short.
func appendClipped(dst, src *parquet.Vector) {
	if dst.Values.Width > 0 {
		dst.AppendPlain(src)
		return
	}
	dst.Entries, dst.Def = dst.Entries+src.Entries, append(dst.Def, src.Def...)
	for i := range src.Count() {
		dst.Values.Append(clipped(src.Value(i)))
	}
}

// clippedView cuts long plain values short, in spare. Indexed ones cost little as they are.
func clippedView(v, spare *parquet.Vector) *parquet.Vector {
	if v.Dict != nil || len(v.Values.Plain()) <= v.Count()*sampleValueBytes {
		return v
	}
	spare.Reset(0)
	appendClipped(spare, v)
	return spare
}

// linearFit lowers a count of sampled keys until their strings take about that many bytes.
func linearFit(s *scale, keys []uint64, count int, room int64) int {
	for i, key := range keys[:min(count, len(keys))] {
		cell := min(int(key>>(2*arrivalBits+1)), len(s.limits)-1)
		if room -= int64(len(s.limits[cell])); room < 0 {
			return i
		}
	}
	return count
}

// linearPlace keeps a frequent value apart from the rare ones in its cell, so
// that cutting its rows by arrival keeps the order.
func linearPlace(s *scale, joined []byte) uint64 {
	cell := s.cell(joined)
	place := uint64(cell) << 1
	if cell < len(s.limits) && bytes.Equal(joined, s.limits[cell]) {
		place++
	}
	return place << (2 * arrivalBits)
}

// sortTies orders the rows that share a place.
func sortTies(keys []uint64, order []int32, joined *parquet.Values) {
	for from, to := 0, 0; from < len(keys); from = to {
		for to < len(keys) && keys[to]>>arrivalBits == keys[from]>>arrivalBits {
			to++
		}
		slices.SortFunc(order[from:to], func(a, b int32) int {
			if order := bytes.Compare(joined.At(int(a)), joined.At(int(b))); order != 0 {
				return order
			}
			return int(a - b)
		})
	}
}
