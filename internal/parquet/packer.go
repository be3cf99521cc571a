package parquet

import (
	"encoding/binary"
	"math/bits"
)

// Equal values become a run from so many bits of packed ones.
const (
	shortRunBits = 32
	longRunBits  = 128
)

// A Packer packs levels and indexes as a page holds them, keeping its memory
// from call to call. Its zero value is ready.
type Packer struct {
	// HasLongRuns leaves short runs packed, which is faster, and smaller after Huffman coding.
	HasLongRuns bool

	rep, def []uint8
	indexes  []int32
}

func (p *Packer) leastRunBits() int {
	if p.HasLongRuns {
		return longRunBits
	}
	return shortRunBits
}

// Append adds all of a vector but its plain values.
func (p *Packer) Append(dst []byte, v *Vector, leaf *Node) []byte {
	dst = p.appendAllLevels(dst, v, leaf)
	if v.Dict != nil {
		dst = p.appendIndexes(dst, v, false)
	}
	return dst
}

func (p *Packer) appendAllLevels(dst []byte, v *Vector, leaf *Node) []byte {
	dst = p.appendLevels(dst, v.Rep, leaf.Rep)
	return p.appendLevels(dst, v.Def, leaf.Def)
}

func (p *Packer) appendLevels(dst []byte, levels []uint8, maxLevel uint8) []byte {
	if maxLevel == 0 {
		return dst
	}
	// The size is filled in below.
	dst = binary.LittleEndian.AppendUint32(dst, 0)
	start := len(dst)
	dst = appendRuns(dst, levels, runLayout{width: bits.Len8(maxLevel), leastRunBits: p.leastRunBits()})
	binary.LittleEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
	return dst
}

// appendIndexes writes their width even where there are none, since readers expect it.
func (p *Packer) appendIndexes(dst []byte, v *Vector, isAligned bool) []byte {
	width := max(widthOf(v.Indexes), 1)
	if isAligned {
		width = alignedWidth(width)
	}
	isInStep := len(v.Rep) == 0 && len(v.Indexes) == v.Entries
	return appendRuns(append(dst, byte(width)), v.Indexes, runLayout{width, p.leastRunBits(), isInStep})
}

// Unpack fills in a vector that has its Entries and its Dict. The vector is
// valid until the next call.
func (p *Packer) Unpack(v *Vector, data []byte, leaf *Node) (err error) {
	v.Rep = nil
	v.Def = nil
	if leaf.Rep > 0 {
		p.rep = resized(p.rep, v.Entries+levelSlack)
		v.Rep = p.rep[:v.Entries]
		data, err = decodeSizedLevels(v.Rep, data, leaf.Rep)
	}
	if leaf.Def > 0 && err == nil {
		p.def = resized(p.def, v.Entries+levelSlack)
		v.Def = p.def[:v.Entries]
		data, err = decodeSizedLevels(v.Def, data, leaf.Def)
	}
	if v.Dict == nil || err != nil {
		return err
	}
	p.indexes = resized(p.indexes, v.ValuesIn(0, v.Entries, leaf.Def))
	v.Indexes = p.indexes
	return decodeIndexes(v.Indexes, data, v.Dict.Len())
}
