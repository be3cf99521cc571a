package parquet

import "hash/crc32"

// Whether a dictionary pays shows only after compression, and only once enough
// rows share its cost. So a chunk's first entries are held back as indexes, and
// are cut into pages when it has been judged.

// judging is how far a chunk has got with that.
type judging uint8

const (
	// followsLast is for a chunk that goes by an earlier judgement, or at the Fast effort by none.
	followsLast judging = iota

	// probing is for one that is to have no dictionary, unless its first values say otherwise.
	probing
	holding
	judged
)

// maxHeldEntries is enough to judge any dictionary that a chunk may keep.
const maxHeldEntries = 256 << 10

// A dictionary of up to so many entries has indexes of a byte at most, which no other encoding beats by much.
const smallDictionaryValues = 256

// dictionaryLeaf describes a dictionary page, which has no levels.
func dictionaryLeaf(leaf *Node) *Node { return &Node{Type: leaf.Type} }

func (w *ChunkWriter) trialOfPages() trial {
	return trial{Style: w.style, leaf: w.leaf, encoder: &w.encoder}
}

// trialOfDictionary allows no delta encoding, since a dictionary must be PLAIN.
func (w *ChunkWriter) trialOfDictionary() trial {
	style := Style{Codec: w.style.Codec, Effort: w.style.Effort}
	return trial{Style: style, leaf: dictionaryLeaf(w.leaf), encoder: &w.encoder}
}

func pageOf(dict *Dictionary) *Vector { return &Vector{Entries: dict.Len(), Values: dict.Values} }

// followJudgement starts a chunk as the last judgement says, or holds its entries for a new one.
func (w *ChunkWriter) followJudgement() {
	switch {
	case w.page.Dict == nil:
	case w.tuner.entriesToJudge <= 0:
		w.judging = holding
	case !w.tuner.keepsDictionary:
		w.judging = probing
	}
}

// probeEntries is how many of a chunk's first values show whether a column without a dictionary has begun to repeat.
const probeEntries = 1024

// probe drops the dictionary as the last judgement says, unless a chunk's first values repeat far more than those did.
func (w *ChunkWriter) probe(first *Vector) {
	if distinctShareOf(first) < w.tuner.distinctShare/2 {
		w.judging = holding
		return
	}
	w.judging = followsLast
	w.page.GoPlain()
}

// distinctShareOf is about the share of a vector's first values that have not come before.
func distinctShareOf(v *Vector) float64 {
	const slots = 8 * probeEntries
	var seen [slots / 64]uint64
	count := min(v.Count(), probeEntries)
	distinct := 0
	for i := range count {
		value := v.Value(i)
		slot := crc32.ChecksumIEEE(value[:min(len(value), longValueBytes)]) % slots
		distinct += int(^seen[slot/64] >> (slot % 64) & 1)
		seen[slot/64] |= 1 << (slot % 64)
	}
	return float64(distinct+1) / float64(count+1)
}

// holdsEnough is asked before next is added, since a large value must not be held too.
func (w *ChunkWriter) holdsEnough(next *Vector) bool {
	return w.page.Entries >= maxHeldEntries || w.page.Outgrown() || isLargeValue(next)
}

// judgeDictionary ends the holding, and writes the held entries with or without their dictionary.
func (w *ChunkWriter) judgeDictionary() {
	w.judging = followsLast
	keepsDictionary := true
	if w.page.Count() > 0 {
		keepsDictionary = w.dictionaryPays()
		w.tuner.noteJudgement(keepsDictionary, w.page.Entries)
		w.tuner.distinctShare = distinctShareOf(&w.page.Vector)
		w.judging = judged
	}
	held := w.page.TakeEntries(w.spare)
	if !keepsDictionary {
		w.page.GoPlain()
	}
	w.rows = 0
	var view Vector
	for entry, value := 0, 0; entry < held.Entries; {
		rows := held.batch(&view, entry, value, w.rowsThatFit(&held), w.leaf.Def)
		if view.StartsRow() && w.pageIsFull() {
			w.closePage()
		}
		w.page.Append(&view)
		entry += view.Entries
		value += view.Count()
		w.rows += rows
	}
	w.spare = held
}

// dictionaryPays compares the held entries' sizes after compression, with and without it.
func (w *ChunkWriter) dictionaryPays() bool {
	held := &w.page.Vector
	dict := held.Dict
	if w.page.isMostlyDistinct() {
		return false
	}
	const leastReuse = 16
	if dict.Len() <= smallDictionaryValues && held.Count() >= leastReuse*dict.Len() {
		return true
	}
	pages := w.trialOfPages()
	entries := w.trialOfDictionary().best(pageOf(dict))
	indexes := pages.best(held)
	values := pages.bestFor(pages.sampleOf(held, held.PlainBytes(), true))
	if entries.sampled == 0 || values.sampled == 0 {
		// The values are too large to sample, so any that repeats is worth its entry.
		return dict.Len() < held.Count()
	}
	w.tuner.dictionary.replace(entries)
	w.tuner.indexes.replace(indexes)
	w.tuner.values.replace(values)
	with := entries.bytesPerEntry*float64(dict.Len()) + indexes.bytesPerEntry*float64(held.Entries)
	without := values.bytesPerEntry * float64(held.Entries)
	return with <= without*(1+termsOf[w.style.Effort].forNoDictionary)
}
