package zorder

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"github.com/maintainer/maintainer/internal/parquet"
)

// rankBits is the width of a rank.
const rankBits = 16

// A scale maps a column's values to ranks, evenly over a sample, so that skew
// and shared prefixes cost the curve no bits. Nulls rank first and NaN last.
type scale struct {
	kind     parquet.Type
	nullRank uint16

	// Cell i holds the values above limits[i-1], up to limits[i].
	limits [][]byte

	// keys holds the key of each limit.
	keys     []uint64
	searcher *searcher

	// ranks holds each cell's rank, and one more for the values above all limits.
	ranks []uint16

	// shared is the prefix of all limits, which keys leave out.
	shared []byte
}

// newScale takes a sample in which nil is null, and at most about that many cells.
func newScale(kind parquet.Type, sample [][]byte, cells int) *scale {
	values := slices.DeleteFunc(slices.Clone(sample), func(value []byte) bool { return value == nil })
	s := &scale{kind: kind}
	s.sort(values)
	nulls := len(sample) - len(values)
	// A cell ranks at its middle, so two values always part at the top bit.
	middle := func(from, to int) uint16 { return uint16(((from + to) << (rankBits - 1)) / max(len(sample), 1)) }
	s.nullRank = middle(0, nulls)
	step := max(len(values)/cells, 1)
	for from := 0; from < len(values); {
		to := cellEnd(kind, values, from, step)
		s.limits = append(s.limits, values[to-1])
		s.ranks = append(s.ranks, middle(nulls+from, nulls+to))
		from = to
	}
	s.ranks = append(s.ranks, math.MaxUint16)
	if kind.Physical == format.ByteArray && len(values) > 0 {
		s.shared = parquet.SharedPrefix(s.limits[0], s.limits[len(s.limits)-1])
	}
	for _, limit := range s.limits {
		s.keys = append(s.keys, s.key(limit))
	}
	s.searcher = newSearcher(s.keys)
	return s
}

// sort compares values by their keys first, which is several times as fast.
func (s *scale) sort(values [][]byte) {
	type keyed struct {
		key   uint64
		place int
	}
	byPrefix := scale{kind: s.kind}
	if s.kind.Physical == format.ByteArray && len(values) > 0 {
		byPrefix.shared = values[0]
		for _, value := range values {
			byPrefix.shared = parquet.SharedPrefix(byPrefix.shared, value)
		}
	}
	unsorted := slices.Clone(values)
	order := make([]keyed, len(values))
	for place, value := range values {
		order[place] = keyed{byPrefix.key(value), place}
	}
	slices.SortFunc(order, func(a, b keyed) int {
		if a.key != b.key || !s.hasInexactKeys() {
			return cmp.Compare(a.key, b.key)
		}
		return s.kind.Compare(unsorted[a.place], unsorted[b.place])
	})
	for i, sorted := range order {
		values[i] = unsorted[sorted.place]
	}
}

// cellEnd never parts equal values, and gives a frequent one a cell of its own.
func cellEnd(kind parquet.Type, values [][]byte, from, step int) int {
	last := values[min(from+step, len(values))-1]
	first, _ := slices.BinarySearchFunc(values, last, kind.Compare)
	end := first
	for end < len(values) && kind.Compare(values[end], last) == 0 {
		end++
	}
	if first > from && end-first > step {
		return first
	}
	return end
}

const signBit = 1 << 63

// key keeps the order of values. For strings and long decimals it is not exact.
func (s *scale) key(value []byte) uint64 {
	switch s.kind.Physical {
	case format.Int32, format.Int64:
		return uint64(parquet.Integer(value)) ^ signBit
	case format.Float, format.Double:
		switch number := parquet.Float(value); {
		case math.IsNaN(number):
			return math.MaxUint64
		case number < 0:
			return ^math.Float64bits(number)
		default:
			return math.Float64bits(number) | signBit
		}
	case format.FixedLenByteArray:
		if s.kind.Logical != parquet.Decimal {
			return parquet.PrefixKey(value)
		}
		return parquet.PrefixKey(value) ^ signBit
	default:
		return parquet.PrefixKey(value[len(s.shared):])
	}
}

// hasInexactKeys reports whether two values may share a key.
func (s *scale) hasInexactKeys() bool { return s.kind.Physical >= format.ByteArray }

func (s *scale) isLimitKey(cell int, key uint64) bool {
	return cell < len(s.keys) && s.keys[cell] == key
}

func (s *scale) rank(value []byte) uint16 { return s.ranks[s.cell(value)] }

func (s *scale) cell(value []byte) int {
	if !bytes.HasPrefix(value, s.shared) {
		if bytes.Compare(value, s.shared) < 0 {
			return 0
		}
		return len(s.limits)
	}
	key := s.key(value)
	cell, _ := slices.BinarySearch(s.keys, key)
	if s.hasInexactKeys() && s.isLimitKey(cell, key) {
		end := len(s.keys)
		if key < math.MaxUint64 {
			end, _ = slices.BinarySearch(s.keys, key+1)
		}
		further, _ := slices.BinarySearchFunc(s.limits[cell:end], value, s.kind.Compare)
		cell += further
	}
	return cell
}

// eachCells finds the cell of each of the values, and visits them a batch at a time.
func (s *scale) eachCells(values *parquet.Values, visit func(from int, cells []int32)) {
	var keyRoom [searchBatch]uint64
	var cellRoom [searchBatch]int32
	for from, count := 0, values.Len(); from < count; from += searchBatch {
		batch := values.Slice(from, min(from+searchBatch, count))
		keys := keyRoom[:batch.Len()]
		cells := cellRoom[:len(keys)]
		s.keysOf(keys, &batch)
		s.searcher.countEachBelow(cells, keys)
		if s.hasInexactKeys() {
			s.settleTies(cells, keys, &batch)
		}
		visit(from, cells)
	}
}

func (s *scale) keysOf(keys []uint64, values *parquet.Values) {
	if s.kind.Physical == format.Int64 {
		for i, number := range parquet.As[uint64](values.Data) {
			keys[i] = number ^ signBit
		}
		return
	}
	for i := range keys {
		if value := values.At(i); len(value) >= len(s.shared) {
			keys[i] = s.key(value)
		}
	}
}

// settleTies is for strings, whose keys settle neither a tie nor another prefix.
func (s *scale) settleTies(cells []int32, keys []uint64, values *parquet.Values) {
	for i, cell := range cells {
		value := values.At(i)
		hasPrefix := bytes.HasPrefix(value, s.shared)
		if hasPrefix && (!s.isLimitKey(int(cell), keys[i]) || bytes.Equal(value, s.limits[cell])) {
			continue
		}
		cells[i] = int32(s.cell(value))
	}
}

// rankAll is rank for each of the values.
func (s *scale) rankAll(ranks []uint16, values *parquet.Values) {
	s.eachCells(values, func(from int, cells []int32) {
		for i, cell := range cells {
			ranks[from+i] = s.ranks[cell]
		}
	})
}

// A ranker ranks the rows of a column that is in no list.
type ranker struct {
	*scale

	// byIndex holds the ranks of the entries of the dictionary with that ID.
	dictionary uint64
	byIndex    []uint16
}

func (r *ranker) appendRanks(dst []uint16, v *parquet.Vector, maxDef uint8) []uint16 {
	dst = slices.Grow(dst, v.Entries)[:len(dst)+v.Entries]
	rows := dst[len(dst)-v.Entries:]
	count := v.Count()
	if v.Dict == nil {
		r.rankAll(rows[:count], &v.Values)
	} else {
		if v.Dict.ID != r.dictionary {
			r.dictionary = v.Dict.ID
			r.byIndex = resize(r.byIndex, v.Dict.Len())
			r.rankAll(r.byIndex, &v.Dict.Values)
		}
		for i, index := range v.Indexes {
			rows[i] = r.byIndex[index]
		}
	}
	// The values' ranks move back to their rows, until no null is left before them.
	for row := len(rows) - 1; row >= count; row-- {
		if v.Def[row] == maxDef {
			count--
			rows[row] = rows[count]
		} else {
			rows[row] = r.nullRank
		}
	}
	return dst
}
