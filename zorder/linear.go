package zorder

import (
	"bytes"
	"hash/crc32"
	"sync"

	"github.com/maintainer/maintainer/internal/parquet"
)

// A linear sort, and any sort by one column, is exact. A row's first key columns,
// as many as tell the rows apart, are joined into one string that orders as they do.
// That string is ranked like any column, and rows of equal rank are then sorted term by term.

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

// In a linear sort, a key holds the row's cell from linearCellShift up. The bit
// below says that the row equals the cell's limit in all its terms, as far as they count.
const (
	linearCellShift = 2*arrivalBits + 1
	equalsLimitBit  = 1 << (linearCellShift - 1)
)

// A linearScale gives rows their places in a linear sort.
type linearScale struct {
	*scale

	// terms are the first ones of the sort, and use so many of its key columns.
	terms       []term
	columns     int
	hasAllTerms bool

	// keyBytes has, for each cell, what all the key columns of a row take on average.
	keyBytes []int64
}

// newLinearScale also adds the sampled rows' places to their keys. It leaves out
// the terms that would part no more than the rows within one cell.
func newLinearScale(terms []term, sampled *sample, keys []uint64) *linearScale {
	s := new(linearScale)
	var joined parquet.Values
	for !s.hasAllTerms {
		s.terms = terms[:len(s.terms)+1]
		s.columns = max(s.columns, s.terms[len(s.terms)-1].column+1)
		s.hasAllTerms = len(s.terms) == len(terms)
		joinSample(&joined, s.terms, sampled)
		if !hasFrequentValue(&joined) {
			break
		}
	}
	strings := make([][]byte, len(keys))
	for row := range strings {
		strings[row] = joined.At(row)
	}
	s.scale = newScale(parquet.BinaryType, strings, cellsPerColumn)
	s.addPlaces(keys, &joined)
	s.measureCells(sampled, keys)
	return s
}

func joinSample(joined *parquet.Values, terms []term, sampled *sample) {
	values := make([][]byte, len(sampled.columns))
	rowJoiner := joiner{terms: terms}
	joined.Reset(0)
	for row := range sampled.rows {
		for i := range values {
			values[i] = sampled.columns[i][row]
		}
		joined.Data = rowJoiner.appendJoined(startString(joined), values)
		endString(joined)
	}
}

// hasFrequentValue reports whether some value has more than a cell's share of the rows.
func hasFrequentValue(values *parquet.Values) bool {
	share := max(values.Len()/cellsPerColumn, 1)
	counts := map[uint32]int{}
	for i := range values.Len() {
		hash := crc32.ChecksumIEEE(values.At(i))
		counts[hash]++
		if counts[hash] > share {
			return true
		}
	}
	return false
}

func (s *linearScale) measureCells(sampled *sample, keys []uint64) {
	s.keyBytes = make([]int64, len(s.limits)+1)
	rows := make([]int64, len(s.keyBytes))
	for row, key := range keys {
		cell := key >> linearCellShift
		rows[cell]++
		for _, column := range sampled.columns {
			s.keyBytes[cell] += int64(len(column[row]))
		}
	}
	for cell, count := range rows {
		s.keyBytes[cell] /= max(count, 1)
	}
}

// fit lowers a count of sampled keys until their key columns take about that many bytes.
func (s *linearScale) fit(keys []uint64, count int, room int64) int {
	for i, key := range keys[:min(count, len(keys))] {
		room -= s.keyBytes[key>>linearCellShift]
		if room < 0 {
			return i
		}
	}
	return count
}

// addPlaces adds the rows' places to their keys. It keeps a frequent value apart
// from the rare ones in its cell, so that cutting its rows by arrival keeps the order.
func (s *linearScale) addPlaces(keys []uint64, joined *parquet.Values) {
	s.eachCells(joined, func(from int, cells []int32) {
		for i, cell := range cells {
			place := uint64(cell) << linearCellShift
			if s.hasAllTerms && int(cell) < len(s.limits) && bytes.Equal(joined.At(from+i), s.limits[cell]) {
				place |= equalsLimitBit
			}
			keys[from+i] |= place
		}
	})
}

// exactEdge moves a bucket's edge out of the rare values of a cell, which only sortExactly puts in order.
func exactEdge(edge uint64) uint64 {
	if edge&equalsLimitBit != 0 {
		return edge
	}
	return edge >> arrivalBits << arrivalBits
}
