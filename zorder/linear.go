package zorder

import (
	"bytes"
	"sync"

	"github.com/maintainer/maintainer/internal/parquet"
)

// A linear sort, and any sort by one column, is exact. A row's key columns are
// joined into one string that orders as they do, one after the other. That
// string is ranked like any column, and rows of equal rank are then sorted by it.

// appendClipped adds the entries of a key column, with long values cut short.
func appendClipped(dst, src *parquet.Vector) {
	if dst.Values.Width > 0 || !src.HasValueOver(maxKeyValueBytes) {
		dst.AppendPlain(src)
		return
	}
	dst.Entries += src.Entries
	dst.Def = append(dst.Def, src.Def...)
	for i := range src.Count() {
		dst.Values.Append(clipped(src.Value(i)))
	}
}

// clippedView cuts long values short, in spare.
func clippedView(v, spare *parquet.Vector) *parquet.Vector {
	if v.PlainBytes() <= v.Entries*maxKeyValueBytes || v.Count() == 0 {
		return v
	}
	spare.Reset(0)
	appendClipped(spare, v)
	return spare
}

// keySizes finds the most that each key column takes for a row, on average over any one vector.
type keySizes struct {
	mu   sync.Mutex
	most []int64
}

func (k *keySizes) note(key int, v *parquet.Vector) {
	size := int64(min(v.PlainBytes()/v.Entries, maxKeyValueBytes))
	k.mu.Lock()
	defer k.mu.Unlock()
	k.most[key] = max(k.most[key], size)
}

func (k *keySizes) sum() int64 {
	var sum int64
	for _, size := range k.most {
		sum += size
	}
	return sum
}

// In a linear sort, a key holds the row's cell from this bit up. The bit below
// says that the row's value is the cell's limit.
const linearCellShift = 2*arrivalBits + 1

// linearFit lowers a count of sampled keys until their strings take about that many bytes.
func linearFit(s *scale, keys []uint64, count int, room int64) int {
	for i, key := range keys[:min(count, len(keys))] {
		cell := min(int(key>>linearCellShift), len(s.limits)-1)
		room -= int64(len(s.limits[cell]))
		if room < 0 {
			return i
		}
	}
	return count
}

// addLinearPlaces adds the rows' places to their keys. It keeps a frequent value apart
// from the rare ones in its cell, so that cutting its rows by arrival keeps the order.
func addLinearPlaces(keys []uint64, s *scale, joined *parquet.Values) {
	s.eachCells(joined, func(from int, cells []int32) {
		for i, cell := range cells {
			place := uint64(cell) << linearCellShift
			if int(cell) < len(s.limits) && bytes.Equal(joined.At(from+i), s.limits[cell]) {
				place |= 1 << (linearCellShift - 1)
			}
			keys[from+i] |= place
		}
	})
}

// exactEdge moves a bucket's edge out of the rare values of a cell, which only sortExactly puts in order.
func exactEdge(edge uint64) uint64 {
	if isAmongEqualValues := edge&(1<<(linearCellShift-1)) != 0; isAmongEqualValues {
		return edge
	}
	return edge >> arrivalBits << arrivalBits
}
