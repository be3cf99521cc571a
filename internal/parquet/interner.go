package parquet

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"slices"
)

const (
	firstSlotBits   = 8
	smallTableSlots = 1 << 16
	slotBytes       = 8
)

var internSeed = maphash.MakeSeed()

// interner builds a dictionary. It holds only values that a row uses: an entry
// left over from a deleted row would be a leak.
type interner struct {
	dict Dictionary

	// size is the number of entries in dict.
	size int32

	// slots is a hash table with open addressing, at most half full. A hash is
	// shifted right by shift to give a place in it.
	slots []slot
	shift uint

	// remap turns the indexes of the dictionary with sourceID into ours. It has
	// -1 for an entry that has not been used, and mapped counts the others.
	sourceID uint64
	remap    []int32
	mapped   int

	// The rest is working memory.
	fresh  []int32
	picked Values
	moved  []slot
}

// A slot has a value's hash, so that the table grows without reading the values, and rarely compares two that differ.
type slot struct {
	hash uint32

	// index is the entry's place in the dictionary plus one, so that 0 marks a free slot.
	index int32
}

func (in *interner) reset(width int) {
	in.dict.Reset(width)
	in.dict.Renew()
	in.sourceID = 0
	in.size = 0
	in.slots = in.slots[:0]
}

// start makes the hash table, which a column that never has a dictionary is spared.
func (in *interner) start() {
	if len(in.slots) == 0 {
		in.slots = resized(in.slots, 1<<firstSlotBits)
		in.shift = 32 - firstSlotBits
		clear(in.slots)
	}
}

// hashOfNumber is Fibonacci hashing.
func hashOfNumber(number uint64) uint32 {
	return uint32((number ^ number>>32) * 0x9E3779B97F4A7C15 >> 32)
}

// internBytes returns a value's index, and adds it to the dictionary if it is new.
func (in *interner) internBytes(value []byte) int32 {
	hash := uint32(maphash.Bytes(internSeed, value))
	slots := in.slots
	at := int(hash >> (in.shift & 31))
	for ; slots[at].index != 0; at = (at + 1) & (len(slots) - 1) {
		if s := slots[at]; s.hash == hash && bytes.Equal(in.dict.At(int(s.index-1)), value) {
			return s.index - 1
		}
	}
	in.dict.Append(value)
	return in.claim(at, hash)
}

// internNumber is internBytes for a value of four or eight bytes.
func internNumber[T uint32 | uint64](in *interner, value T) int32 {
	hash := hashOfNumber(uint64(value))
	slots := in.slots
	at := int(hash >> (in.shift & 31))
	for ; slots[at].index != 0; at = (at + 1) & (len(slots) - 1) {
		if s := slots[at]; s.hash == hash && As[T](in.dict.Data)[s.index-1] == value {
			return s.index - 1
		}
	}
	in.dict.Data = binary.LittleEndian.AppendUint64(withRoom(in.dict.Data, 8), uint64(value))[:len(in.dict.Data)+in.dict.Width]
	return in.claim(at, hash)
}

// claim gives a free slot to the dictionary's newest entry.
func (in *interner) claim(at int, hash uint32) int32 {
	in.size++
	in.slots[at] = slot{hash, in.size}
	if 2*int(in.size) > len(in.slots) {
		in.grow()
	}
	return in.size - 1
}

// grow uses the same memory if that has the room. A small table grows fourfold, which spares it half of the moves.
func (in *interner) grow() {
	in.moved = resized(in.moved, int(in.size)+1)
	var count int32
	for _, s := range in.slots {
		in.moved[count] = s
		count += oneIf(s.index != 0)
	}
	doublings := uint(1)
	if len(in.slots) < smallTableSlots {
		doublings = 2
	}
	size := len(in.slots) << doublings
	slots := slices.Grow(in.slots[:0], size)[:size]
	clear(slots)
	in.slots = slots
	in.shift -= doublings
	for _, s := range in.moved[:count] {
		at := int(s.hash >> (in.shift & 31))
		for slots[at].index != 0 {
			at = (at + 1) & (len(slots) - 1)
		}
		slots[at] = s
	}
}

// appendIndexes appends the index of each of src's values. An entry of src's
// dictionary is hashed once, however many rows use it.
func (in *interner) appendIndexes(dst []int32, src *Vector) []int32 {
	in.start()
	at := len(dst)
	dst = extended(dst, src.Count())
	out := dst[at:]
	if src.Dict == nil {
		in.internAll(out, &src.Values)
		return dst
	}
	if in.sourceID != src.Dict.ID {
		in.sourceID = src.Dict.ID
		in.remap = in.remap[:0]
		in.mapped = 0
	}
	if in.mapped < src.Dict.Len() {
		in.mapFresh(src, out)
	}
	pick(out, in.remap, src.Indexes)
	return dst
}

// mapFresh interns the entries that src is the first to use. It uses spare,
// which has a number for each of src's values, as working memory.
func (in *interner) mapFresh(src *Vector, spare []int32) {
	known := len(in.remap)
	in.remap = extended(in.remap, src.Dict.Len()-known)
	remap := in.remap
	for i := known; i < len(remap); i++ {
		remap[i] = -1
	}
	// Finding the new entries first leaves loops with no branch to mispredict.
	fresh := resized(in.fresh, len(spare)+1)
	var count int32
	for _, theirs := range src.Indexes {
		fresh[count] = theirs
		unseen := oneIf(remap[theirs] < 0)
		remap[theirs] += unseen
		count += unseen
	}
	in.picked.Reset(in.dict.Width)
	in.picked.AppendPicked(&src.Dict.Values, fresh[:count])
	in.internAll(spare[:count], &in.picked)
	for i, theirs := range fresh[:count] {
		remap[theirs] = spare[i]
	}
	in.fresh = fresh
	in.mapped += int(count)
}

func (in *interner) internAll(indexes []int32, values *Values) {
	switch in.dict.Width {
	case 4:
		for i, value := range As[uint32](values.Data) {
			indexes[i] = internNumber(in, value)
		}
	case 8:
		for i, value := range As[uint64](values.Data) {
			indexes[i] = internNumber(in, value)
		}
	default:
		for i := range indexes {
			indexes[i] = in.internBytes(values.At(i))
		}
	}
}
