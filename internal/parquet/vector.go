package parquet

import (
	"bytes"
	"sync/atomic"
)

// A Dictionary is the distinct values that a Vector's indexes point to.
type Dictionary struct {
	Values
	// ID changes whenever the memory is reused for other values, so what was
	// worked out from a dictionary can be kept under its ID.
	ID uint64

	// Repeats means that rows use the entries more than once, on average.
	Repeats bool

	// longest is the size of the longest among so many of the first entries.
	longest  int
	measured int
}

var lastDictionaryID atomic.Uint64

// Renew gives the dictionary a new ID.
func (d *Dictionary) Renew() { *d = Dictionary{Values: d.Values, ID: lastDictionaryID.Add(1)} }

// longestValue measures only the entries that are new since its last call.
func (d *Dictionary) longestValue() int {
	d.longest = max(d.longest, d.longestFrom(d.measured))
	d.measured = d.Len()
	return d.longest
}

// A Vector is a run of one leaf's entries. An entry is a value, or marks a null
// or an empty list somewhere on the path to the leaf.
type Vector struct {
	Entries int

	// Rep is the repetition levels. It is empty where the leaf is in no list.
	Rep []uint8

	// Def is the definition levels. It is empty where nothing on the path is optional.
	Def []uint8

	// The values are in Values, or else in Dict by Indexes.
	Values  Values
	Dict    *Dictionary
	Indexes []int32
}

// Reset empties the vector for plain values, and keeps its memory.
func (v *Vector) Reset(width int) {
	v.Entries = 0
	v.Rep = v.Rep[:0]
	v.Def = v.Def[:0]
	v.Dict = nil
	v.Indexes = v.Indexes[:0]
	v.Values.Reset(width)
}

// Count is the number of values.
func (v *Vector) Count() int {
	if v.Dict != nil {
		return len(v.Indexes)
	}
	return v.Values.Len()
}

// Value returns the i-th value, not counting nulls.
func (v *Vector) Value(i int) []byte {
	if v.Dict != nil {
		return v.Dict.At(int(v.Indexes[i]))
	}
	return v.Values.At(i)
}

// HasValueOver reports whether a value is longer than so many bytes.
func (v *Vector) HasValueOver(bytes int) bool {
	if v.Dict == nil {
		return v.Values.longestFrom(0) > bytes
	}
	// Several threads may share the dictionary, so its own record of the longest is left alone.
	for _, i := range v.Indexes {
		if len(v.Dict.At(int(i))) > bytes {
			return true
		}
	}
	return false
}

// Rows is the number of rows that begin in the vector.
func (v *Vector) Rows() int {
	if len(v.Rep) == 0 {
		return v.Entries
	}
	return CountLevel(v.Rep, 0)
}

// StartsRow reports whether the first entry begins a row.
func (v *Vector) StartsRow() bool { return len(v.Rep) == 0 || v.Rep[0] == 0 }

// CountLevel counts the entries at one level.
func CountLevel(levels []uint8, level uint8) int { return bytes.Count(levels, []byte{level}) }

// ValuesIn counts the values among some entries.
func (v *Vector) ValuesIn(from, to int, maxDef uint8) int {
	if len(v.Def) == 0 {
		return to - from
	}
	return CountLevel(v.Def[from:to], maxDef)
}

// slice makes dst a view of some entries and their values.
func (v *Vector) slice(dst *Vector, from, to, firstValue, endValue int) {
	*dst = Vector{Entries: to - from, Dict: v.Dict}
	if len(v.Rep) > 0 {
		dst.Rep = v.Rep[from:to]
	}
	if len(v.Def) > 0 {
		dst.Def = v.Def[from:to]
	}
	if v.Dict != nil {
		dst.Indexes = v.Indexes[firstValue:endValue]
	} else {
		dst.Values = v.Values.Slice(firstValue, endValue)
	}
}

// PlainBytes is the size of the entries with their values written out in full.
func (v *Vector) PlainBytes() int {
	size := len(v.Rep) + len(v.Def)
	switch {
	case v.Dict == nil:
		return size + len(v.Values.Plain())
	case v.Dict.Width > 0:
		return size + v.Dict.Width*len(v.Indexes)
	}
	for _, i := range v.Indexes {
		size += int(v.Dict.Offsets[i+1] - v.Dict.Offsets[i])
	}
	return size
}

// AppendPlain adds src's entries, with their values written out in full.
func (v *Vector) AppendPlain(src *Vector) {
	v.appendLevels(src)
	if src.Dict != nil {
		v.Values.AppendPicked(&src.Dict.Values, src.Indexes)
	} else {
		v.Values.AppendAll(&src.Values)
	}
}

func (v *Vector) appendLevels(src *Vector) {
	v.Entries += src.Entries
	v.Rep = append(withRoom(v.Rep, len(src.Rep)), src.Rep...)
	v.Def = append(withRoom(v.Def, len(src.Def)), src.Def...)
}

// AppendRaw adds src's entries as they are. Both vectors must have the same
// dictionary, or none.
func (v *Vector) AppendRaw(src *Vector) {
	if src.Dict == nil {
		v.AppendPlain(src)
		return
	}
	v.appendLevels(src)
	v.Dict = src.Dict
	v.Indexes = append(withRoom(v.Indexes, len(src.Indexes)), src.Indexes...)
}

// AppendNull adds an entry without a value to a column of leaf.
func (v *Vector) AppendNull(leaf *Node, rep, def uint8) {
	v.Entries++
	if leaf.Rep > 0 {
		v.Rep = append(v.Rep, rep)
	}
	if leaf.Def > 0 {
		v.Def = append(v.Def, def)
	}
}

// AppendValue adds a plain value to a column of leaf.
func (v *Vector) AppendValue(leaf *Node, rep uint8, value []byte) {
	v.AppendNull(leaf, rep, leaf.Def)
	v.Values.Append(value)
}

// Fill sets every level.
func Fill(levels []uint8, level uint8) {
	if len(levels) <= 16 {
		for i := range levels {
			levels[i] = level
		}
		return
	}
	for i := range levels[:16] {
		levels[i] = level
	}
	// Doubling by copies is quicker than a loop over bytes.
	for done := 16; done < len(levels); done *= 2 {
		copy(levels[done:], levels[:done])
	}
}
