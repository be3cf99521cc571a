package parquet

import "github.com/parquet-go/parquet-go/format"

const (
	maxDictionaryBytes  = 1 << 20
	maxDictionaryValues = 1 << 16

	// Long values that repeat would take many times the room without their
	// dictionary, so it may grow larger.
	longValueBytes         = 256
	maxLongDictionaryBytes = 8 << 20

	// A dictionary that is judged by a trial may grow to what its hash table holds before it must grow again.
	maxTriedDictionaryValues = 120 << 10

	// trialValues is how many values are seen before a dictionary is judged.
	trialValues = 8192
)

// A Buffer collects one leaf's entries. It merges their values into a single
// dictionary for as long as that pays, and holds them plain from then on.
type Buffer struct {
	Vector
	interner interner

	// interned counts the values that have gone through the dictionary since Reset.
	interned int

	// isTried means that a trial judges the dictionary, so it is given up later.
	isTried bool
}

// Reset starts a new column, with a new dictionary.
func (b *Buffer) Reset(t Type) {
	b.Vector.Reset(t.Width())
	b.interner.reset(t.Width())
	b.interned = 0
	b.isTried = false
	if t.Physical != format.Boolean {
		b.Dict = &b.interner.dict
	}
}

// Drain drops the entries and keeps the dictionary.
func (b *Buffer) Drain() {
	dict := b.Dict
	b.Vector.Reset(b.Values.Width)
	b.Dict = dict
}

// TakeEntries hands over the entries, and goes on with the same dictionary in the memory of spare.
func (b *Buffer) TakeEntries(spare Vector) Vector {
	taken := b.Vector
	b.Vector = Vector{Rep: spare.Rep, Def: spare.Def, Indexes: spare.Indexes, Values: taken.Values, Dict: taken.Dict}
	b.Drain()
	taken.Values = Values{Width: taken.Values.Width}
	return taken
}

// Append adds entries.
func (b *Buffer) Append(src *Vector) {
	if b.Dict == nil {
		b.AppendPlain(src)
		return
	}
	if src.Dict == b.Dict {
		b.AppendRaw(src)
		return
	}
	b.appendLevels(src)
	b.Indexes = b.interner.appendIndexes(b.Indexes, src)
	b.interned += src.Count()
	if src.Count() > 0 {
		b.Dict.Repeats = src.Dict != nil && src.Dict.Repeats
	}
}

// TakeUnfinishedRow removes the row that next goes on with, if any, and returns it written out
// in full. The buffer must have its dictionary.
func (b *Buffer) TakeUnfinishedRow(next *Vector, leaf *Node) *Vector {
	unfinished := new(Vector)
	unfinished.Reset(b.Values.Width)
	if !next.StartsRow() {
		before, last := b.splitLastRow(leaf.Def)
		unfinished.AppendPlain(&last)
		before.Values = b.Values
		b.Vector = before
	}
	return unfinished
}

// Outgrown reports that the dictionary is too large, or that nine values in ten are distinct.
func (b *Buffer) Outgrown() bool {
	return b.Dict != nil && (b.isMostlyDistinct() || b.isLarge())
}

func (b *Buffer) isMostlyDistinct() bool {
	least := trialValues
	if b.isTried {
		// Values may come round again, as the same days do for one shop after another.
		least *= 4
	}
	return b.interned >= least && b.Dict.Len()*10 > b.interned*9
}

// isLarge reports that a chunk would not keep a dictionary of this size.
func (b *Buffer) isLarge() bool {
	d := b.Dict
	maxBytes := maxDictionaryBytes
	if d.Repeats && len(d.Data) >= longValueBytes*d.Len() {
		maxBytes = maxLongDictionaryBytes
	}
	maxValues := maxDictionaryValues
	// One batch of a list can add enough entries to make the hash table grow after all.
	if b.isTried && len(b.Rep) == 0 {
		maxValues = maxTriedDictionaryValues
	}
	return len(d.Data) > maxBytes || d.Len() > maxValues
}

// DictionaryBytes is the memory of the dictionary and of its hash table.
func (b *Buffer) DictionaryBytes() int {
	dict := b.Dictionary()
	return len(dict.Data) + 4*len(dict.Offsets) + slotBytes*len(b.interner.slots)
}

// Trim gives up the working memory, for a buffer that is one of many. After
// GoPlain, that includes the hash table.
func (b *Buffer) Trim() {
	kept := interner{dict: b.interner.dict, size: b.interner.size}
	if b.Dict != nil {
		kept.slots = b.interner.slots
		kept.shift = b.interner.shift
	}
	b.interner = kept
}

// Seal keeps only the dictionary's values. Nothing may be added afterwards.
func (b *Buffer) Seal() {
	b.Vector = Vector{}
	b.Trim()
}

// Reuse is how often the average entry of the dictionary was used.
func (b *Buffer) Reuse() int { return b.interned / max(b.Dictionary().Len(), 1) }

// GoPlain writes the buffered values out in full, as all later ones will be.
// The dictionary stays valid, for entries that were drained.
func (b *Buffer) GoPlain() {
	b.Values.AppendPicked(&b.Dict.Values, b.Indexes)
	b.Dict = nil
	b.Indexes = b.Indexes[:0]
}

// Dictionary is the dictionary built so far, even after GoPlain.
func (b *Buffer) Dictionary() *Dictionary { return &b.interner.dict }
