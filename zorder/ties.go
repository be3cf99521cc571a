package zorder

import (
	"math/bits"

	"github.com/maintainer/maintainer/internal/parquet"
)

// A tie is a stretch of a bucket's order whose rows are equal in all the terms so far.
type tie struct{ from, to int32 }

// A tieSorter orders tied rows by one term, and keeps equal ones in the order that they have.
type tieSorter struct {
	term   *term
	column keyColumn
	order  []int32

	// stillTied collects the ties that the term leaves, unless it is the last.
	stillTied []tie
	isLast    bool

	// These belong to the tie that is being sorted.
	rows  []tiedRow
	nulls []int32
	texts parquet.Values

	// The rest is working memory.
	joiner joiner
	places []int32
	picked parquet.Values
	spare  []tiedRow
	counts []int32
}

type tiedRow struct {
	// key is all of a number, or eight bytes of the text that has a place in texts.
	key  uint64
	text int32
	row  int32
}

// sortAll returns the ties that are left.
func (t *tieSorter) sortAll(tied []tie) []tie {
	for _, one := range tied {
		t.sortTie(one)
	}
	return t.stillTied
}

func (t *tieSorter) sortTie(one tie) {
	t.load(t.order[one.from:one.to])
	nullsAt := one.from
	valuesAt := one.from + int32(len(t.nulls))
	if t.term.NullsLast {
		nullsAt = one.from + int32(len(t.rows))
		valuesAt = one.from
	}
	copy(t.order[nullsAt:], t.nulls)
	t.noteTie(nullsAt, len(t.nulls))

	if t.term.isNumber() {
		t.sortByKeys(t.rows)
		eachEqualKeys(t.rows, func(at int, equal []tiedRow) { t.noteTie(valuesAt+int32(at), len(equal)) })
	} else if len(t.rows) > 1 {
		t.sortByTexts(t.rows, valuesAt, 0)
	}
	for i, sorted := range t.rows {
		t.order[int(valuesAt)+i] = sorted.row
	}
}

// load parts the rows with a null from the others, which get their key or their text.
func (t *tieSorter) load(rows []int32) {
	t.rows = resize(t.rows, len(rows))[:0]
	t.places = resize(t.places, len(rows))[:0]
	t.nulls = t.nulls[:0]
	for _, row := range rows {
		if place := t.column.placeOf(row); place < 0 {
			t.nulls = append(t.nulls, row)
		} else {
			t.rows = append(t.rows, tiedRow{text: int32(len(t.rows)), row: row})
			t.places = append(t.places, place)
		}
	}
	// The values lie all over the column, and a loop that only copies waits for many of them at once.
	t.picked.Reset(t.column.values.Width)
	t.picked.AppendPicked(t.column.values, t.places)
	t.texts.Reset(0)
	for i := range t.rows {
		value := t.joiner.compared(t.term, t.picked.At(i))
		if t.term.isNumber() {
			t.rows[i].key = t.term.numberKey(value)
		} else {
			t.texts.Data = t.term.appendValue(startString(&t.texts), value)
			endString(&t.texts)
		}
	}
}

func (t *tieSorter) noteTie(from int32, rows int) {
	if rows > 1 && !t.isLast {
		t.stillTied = append(t.stillTied, tie{from, from + int32(rows)})
	}
}

// sortByTexts takes rows whose texts share so many bytes, and which will go to a place in the order.
func (t *tieSorter) sortByTexts(rows []tiedRow, place int32, shared int) {
	first := t.texts.At(int(rows[0].text))
	prefix := first[shared:]
	for _, r := range rows {
		prefix = parquet.SharedPrefix(prefix, t.texts.At(int(r.text))[shared:])
	}
	shared += len(prefix)
	// No text is the start of another, so these are all the same.
	if shared == len(first) {
		t.noteTie(place, len(rows))
		return
	}
	for i, r := range rows {
		rows[i].key = parquet.PrefixKey(t.texts.At(int(r.text))[shared:])
	}
	t.sortByKeys(rows)
	eachEqualKeys(rows, func(at int, equal []tiedRow) { t.sortByTexts(equal, place+int32(at), shared) })
}

// eachEqualKeys visits each stretch of two or more sorted rows with one key. visit may change their keys.
func eachEqualKeys(rows []tiedRow, visit func(at int, equal []tiedRow)) {
	for from := 0; from < len(rows); {
		to := from + 1
		for to < len(rows) && rows[to].key == rows[from].key {
			to++
		}
		if to-from > 1 {
			visit(from, rows[from:to])
		}
		from = to
	}
}

const (
	// Up to so many rows are sorted by comparing them.
	fewTies = 16

	maxTieDigitBits = 12
)

// sortByKeys distributes rows by the first bits in which their keys differ, and then sorts each share in the same way.
func (t *tieSorter) sortByKeys(rows []tiedRow) {
	if len(rows) <= fewTies {
		sortFew(rows)
		return
	}
	least, greatest := rows[0].key, rows[0].key
	for _, r := range rows {
		least = min(least, r.key)
		greatest = max(greatest, r.key)
	}
	if least == greatest {
		return
	}
	shift := max(bits.Len64(greatest-least)-min(bits.Len(uint(len(rows))), maxTieDigitBits), 0) & 63
	t.distribute(rows, least, shift, int((greatest-least)>>shift)+1)
	for from := 0; from < len(rows) && shift > 0; {
		digit := (rows[from].key - least) >> shift
		to := from + 1
		for to < len(rows) && (rows[to].key-least)>>shift == digit {
			to++
		}
		if to-from > 1 {
			t.sortByKeys(rows[from:to])
		}
		from = to
	}
}

// distribute orders rows by the distance of their keys from the least, without its low bits.
func (t *tieSorter) distribute(rows []tiedRow, least uint64, shift, digits int) {
	shift &= 63
	t.counts = resize(t.counts, digits)
	next := t.counts
	clear(next)
	for _, r := range rows {
		next[(r.key-least)>>shift]++
	}
	// Each count becomes the place of the next row with that digit.
	var total int32
	for digit, count := range next {
		next[digit] = total
		total += count
	}
	t.spare = append(t.spare[:0], rows...)
	for _, r := range t.spare {
		at := &next[(r.key-least)>>shift]
		rows[*at] = r
		*at++
	}
}

// sortFew is an insertion sort, without the library's call for each comparison.
func sortFew(rows []tiedRow) {
	for i, next := range rows {
		for ; i > 0 && rows[i-1].key > next.key; i-- {
			rows[i] = rows[i-1]
		}
		rows[i] = next
	}
}
