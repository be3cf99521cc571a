package zorder

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/klauspost/compress/s2"

	"github.com/maintainer/maintainer/internal/parquet"
)

// A chain is one column of one bucket, as fragments of whole rows. Each one's
// record links to the one before. There are windows times buckets times columns
// of them, so a list in memory would grow with the square of the cube's size.
type chain struct {
	last      link
	fragments int32
	indexed   bool // the last one, and so all: a column never takes its dictionary up again

	rawFor int8 // fragments, since the last that was compressed hardly shrank

	plainBytes int64
}

// A record is a header, a fragment's packed levels and indexes, and last its
// plain values. In the file those are compressed, unless that saves little.
const headerBytes = 32 // padded, so that numbers stay aligned

type header struct {
	previous                     link
	entries, values, packedBytes uint32
	indexed, compressed          bool
}

func (h header) put(record []byte) {
	binary.LittleEndian.PutUint64(record, uint64(h.previous.offset))
	for i, n := range []uint32{h.previous.length, h.previous.checksum, h.entries, h.values, h.packedBytes} {
		binary.LittleEndian.PutUint32(record[8+4*i:], n)
	}
	for i, flag := range []bool{h.indexed, h.compressed} {
		if record[28+i] = 0; flag {
			record[28+i] = 1
		}
	}
}

func headerOf(record []byte) header {
	word := func(at int) uint32 { return binary.LittleEndian.Uint32(record[at:]) }
	return header{link{int64(binary.LittleEndian.Uint64(record)), word(8), word(12)}, word(16), word(20), word(24), record[28] == 1, record[29] == 1}
}

func (h header) valuesAt() int { return headerBytes + int(h.packedBytes+7)&^7 }

// fragmentCodec is one worker's memory for storing and loading fragments.
type fragmentCodec struct {
	packer      parquet.Packer
	record, raw []byte
	view        parquet.Vector
}

func (c *fragmentCodec) store(to *spill, onto *chain, v *parquet.Vector, leaf *parquet.Node) (err error) {
	if c.record, err = c.packer.Append(append(c.record[:0], make([]byte, headerBytes)...), v, leaf); err != nil {
		return err
	}
	h := header{previous: onto.last, entries: uint32(v.Entries), values: uint32(v.Count()), indexed: v.Dict != nil}
	h.packedBytes = uint32(len(c.record) - headerBytes)
	c.record = append(c.record, make([]byte, h.valuesAt()-len(c.record))...)
	var values []byte
	if !h.indexed {
		values = v.Values.Plain()
	}
	onto.fragments, onto.indexed, onto.plainBytes = onto.fragments+1, h.indexed, onto.plainBytes+int64(v.PlainBytes())
	h.put(c.record)
	var held bool
	if onto.last, held = to.hold(c.record, values); held {
		return nil
	}
	if h.compressed, err = c.appendValues(values, onto); err != nil {
		return err
	}
	h.put(c.record)
	onto.last, err = to.write(c.record)
	return err
}

func (c *fragmentCodec) appendValues(values []byte, onto *chain) (compressed bool, err error) {
	const rawAbove, rawFragments = 0.75, 15
	if onto.rawFor > 0 || len(values) == 0 {
		c.record, onto.rawFor = append(c.record, values...), max(onto.rawFor-1, 0)
		return false, nil
	}
	most := s2.MaxEncodedLen(len(values))
	if most < 0 {
		return false, errors.New("a row is too large to sort")
	}
	c.record = slices.Grow(c.record, most)
	packed := s2.EncodeSnappy(c.record[len(c.record):cap(c.record)], values) // which is in place already
	if c.record = append(c.record, packed...); float64(len(packed)) > rawAbove*float64(len(values)) {
		onto.rawFor = rawFragments
	}
	return true, nil
}

// each visits a chain's fragments in order, as vectors that are valid during the call.
func (c *fragmentCodec) each(from *spill, of chain, leaf *parquet.Node, dict *parquet.Dictionary, visit func(*parquet.Vector) error) error {
	wrap := func(err error) error { return fmt.Errorf("read back what the sort spilled to %s: %w", from.dir, err) }
	// A link is checked later, with the record that holds it.
	links := append(make([]link, 0, of.fragments), of.last)
	for len(links) < int(of.fragments) {
		record, err := from.read(links[len(links)-1], headerBytes, &c.record)
		if err != nil {
			return wrap(err)
		}
		links = append(links, headerOf(record).previous)
	}
	for _, at := range slices.Backward(links[:of.fragments]) {
		if err := c.load(from, at, leaf, dict); err != nil {
			return wrap(err)
		}
		if err := visit(&c.view); err != nil {
			return err
		}
	}
	return nil
}

func (c *fragmentCodec) load(from *spill, at link, leaf *parquet.Node, dict *parquet.Dictionary) error {
	record, err := from.read(at, at.length, &c.record)
	if err != nil {
		return err
	}
	if at.offset >= 0 && crc32.ChecksumIEEE(record) != at.checksum {
		return errDamaged
	}
	h, v := headerOf(record), &c.view
	if *v = (parquet.Vector{Entries: int(h.entries), Values: parquet.Values{Offsets: v.Values.Offsets}}); h.indexed {
		v.Dict = dict
	}
	if err := c.packer.Unpack(v, record[headerBytes:][:h.packedBytes], leaf); err != nil || h.indexed {
		return err
	}
	values := record[h.valuesAt():]
	if h.compressed {
		if c.raw, err = s2.Decode(c.raw[:cap(c.raw)], values); err != nil {
			return err
		}
		values = c.raw
	}
	return v.Values.View(leaf.Type.Width(), values, int(h.values))
}
