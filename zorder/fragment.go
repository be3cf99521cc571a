package zorder

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go/format"

	"github.com/maintainer/maintainer/internal/parquet"
)

// After a fragment that compresses to more than this share of its size, so many are stored uncompressed.
const (
	poorCompression      = 0.75
	skipCompressionCount = 15
)

// Fewer bytes of values do not repay the header of a packing.
const leastPackedBytes = 128

// A small record costs no more to read than its header, so up to so many bytes of them are read only once.
const (
	smallRecordBytes     = 4 << 10
	maxSmallRecordsBytes = 256 << 10
)

// A chain is one column of one bucket, as fragments of whole rows. Each one's
// record links to the one before. There are windows times buckets times columns
// of them, so a list in memory would grow with the square of the cube's size.
type chain struct {
	last      link
	fragments int32

	// indexed means that the last fragment uses the column's dictionary. Then all
	// do, since a column never takes its dictionary up again.
	indexed bool

	// skipCompression counts the next fragments that are stored uncompressed.
	skipCompression int8

	plainBytes int64
}

// A record is a header, a fragment's packed levels and indexes, and last its
// plain values. Those have a packing of their type if one fits. Otherwise
// they are compressed in the file, unless that saves little.
type header struct {
	previous    link
	entries     uint32
	values      uint32
	packedBytes uint32
	indexed     bool
	packing     packing
}

// A packing is how a record holds its plain values.
type packing uint8

const (
	asTheyAre packing = iota
	withSnappy
	narrowed
	stripped
)

// These are the places of a header's fields. It is padded, so that numbers stay aligned.
const (
	previousOffsetAt   = 0
	previousLengthAt   = 8
	previousChecksumAt = 12
	entriesAt          = 16
	valuesAt           = 20
	packedBytesAt      = 24
	indexedAt          = 28
	packingAt          = 29
	headerBytes        = 32
)

func (h header) put(record []byte) {
	binary.LittleEndian.PutUint64(record[previousOffsetAt:], uint64(h.previous.offset))
	binary.LittleEndian.PutUint32(record[previousLengthAt:], h.previous.length)
	binary.LittleEndian.PutUint32(record[previousChecksumAt:], h.previous.checksum)
	binary.LittleEndian.PutUint32(record[entriesAt:], h.entries)
	binary.LittleEndian.PutUint32(record[valuesAt:], h.values)
	binary.LittleEndian.PutUint32(record[packedBytesAt:], h.packedBytes)
	record[indexedAt] = byteOf(h.indexed)
	record[packingAt] = byte(h.packing)
}

func byteOf(flag bool) byte {
	if flag {
		return 1
	}
	return 0
}

func headerOf(record []byte) header {
	return header{
		previous: link{
			offset:   int64(binary.LittleEndian.Uint64(record[previousOffsetAt:])),
			length:   binary.LittleEndian.Uint32(record[previousLengthAt:]),
			checksum: binary.LittleEndian.Uint32(record[previousChecksumAt:]),
		},
		entries:     binary.LittleEndian.Uint32(record[entriesAt:]),
		values:      binary.LittleEndian.Uint32(record[valuesAt:]),
		packedBytes: binary.LittleEndian.Uint32(record[packedBytesAt:]),
		indexed:     record[indexedAt] == 1,
		packing:     packing(record[packingAt]),
	}
}

// valuesOffset is where the plain values begin, at a multiple of 8.
func (h header) valuesOffset() int { return headerBytes + int(h.packedBytes+7)&^7 }

// A fragmentCodec is one worker's memory for storing and loading fragments.
type fragmentCodec struct {
	packer       parquet.Packer
	record       []byte
	small        []byte
	decompressed []byte
	distances    []byte
	loaded       parquet.Vector
}

// store adds a vector to a chain, in memory if the spill has room there.
func (c *fragmentCodec) store(to *spill, onto *chain, v *parquet.Vector, leaf *parquet.Node) (err error) {
	h := c.startRecord(v, leaf)
	h.previous = onto.last
	var values []byte
	if !h.indexed {
		values = v.Values.Plain()
	}
	onto.fragments++
	onto.indexed = h.indexed
	onto.plainBytes += int64(v.PlainBytes())

	if len(values) > leastPackedBytes {
		h.packing = c.appendPacked(&v.Values, leaf)
	}
	if h.packing != asTheyAre {
		values = nil
	}

	h.put(c.record)
	if at, isHeld := to.hold(c.record, values); isHeld {
		onto.last = at
		return nil
	}
	if len(values) > 0 {
		h.packing, err = c.appendValues(values, onto)
	}
	if err != nil {
		return err
	}
	h.put(c.record)
	onto.last, err = to.write(c.record)
	return err
}

// startRecord leaves room for the header, and packs the levels and indexes after it.
func (c *fragmentCodec) startRecord(v *parquet.Vector, leaf *parquet.Node) header {
	c.record = append(c.record[:0], make([]byte, headerBytes)...)
	c.packer.HasLongRuns = true
	c.record = c.packer.Append(c.record, v, leaf)
	h := header{
		entries:     uint32(v.Entries),
		values:      uint32(v.Count()),
		packedBytes: uint32(len(c.record) - headerBytes),
		indexed:     v.Dict != nil,
	}
	padding := h.valuesOffset() - len(c.record)
	c.record = append(c.record, make([]byte, padding)...)
	return h
}

// appendPacked tries the packing that suits the leaf's type and needs no compressor. It returns asTheyAre if it has added nothing.
func (c *fragmentCodec) appendPacked(values *parquet.Values, leaf *parquet.Node) packing {
	tried := narrowed
	isDone := false
	switch leaf.Type.Physical {
	case format.Int32:
		c.record, isDone = appendNarrow(c.record, parquet.As[int32](values.Data), &c.distances)
	case format.Int64:
		c.record, isDone = appendNarrow(c.record, parquet.As[int64](values.Data), &c.distances)
	case format.ByteArray:
		tried = stripped
		c.record, isDone = appendStripped(c.record, values)
	default:
	}
	if !isDone {
		return asTheyAre
	}
	return tried
}

func (c *fragmentCodec) appendValues(values []byte, onto *chain) (packing, error) {
	if onto.skipCompression > 0 {
		c.record = append(c.record, values...)
		onto.skipCompression--
		return asTheyAre, nil
	}
	maxBytes := s2.MaxEncodedLen(len(values))
	if maxBytes < 0 {
		return asTheyAre, errors.New("a row is too large to sort")
	}
	// The values are encoded into the record's spare room, so the append moves nothing.
	c.record = slices.Grow(c.record, maxBytes)
	encoded := s2.EncodeSnappy(c.record[len(c.record):cap(c.record)], values)
	c.record = append(c.record, encoded...)
	if float64(len(encoded)) > poorCompression*float64(len(values)) {
		onto.skipCompression = skipCompressionCount
	}
	return withSnappy, nil
}

// each visits a chain's fragments in order, as vectors that are valid during the call.
func (c *fragmentCodec) each(from *spill, of chain, leaf *parquet.Node, dict *parquet.Dictionary, visit func(*parquet.Vector) error) error {
	records, err := c.recordsOf(from, of)
	if err != nil {
		return readBackError(from, err)
	}
	for _, found := range slices.Backward(records) {
		if err := c.load(from, found, leaf, dict); err != nil {
			return readBackError(from, err)
		}
		if err := visit(&c.loaded); err != nil {
			return err
		}
	}
	return nil
}

func readBackError(from *spill, err error) error {
	return fmt.Errorf("read back what the sort spilled to %s: %w", from.dir, err)
}

// A foundRecord has its data if that was small enough to be read along with its header.
type foundRecord struct {
	at   link
	data []byte
}

// recordsOf lists a chain's records from the last to the first. It checks no
// link, since load checks each with the whole record that holds it.
func (c *fragmentCodec) recordsOf(from *spill, of chain) ([]foundRecord, error) {
	records := make([]foundRecord, of.fragments)
	c.small = c.small[:0]
	at := of.last
	for i := range records {
		records[i].at = at
		if i == len(records)-1 {
			break
		}
		isKept := !at.isInMemory() && at.length <= smallRecordBytes && len(c.small) < maxSmallRecordsBytes
		length := uint32(headerBytes)
		if isKept {
			length = at.length
		}
		record, err := from.read(at, length, &c.record)
		if err != nil {
			return nil, err
		}
		if isKept {
			records[i].data = c.keepSmall(record)
		}
		at = headerOf(record).previous
	}
	return records, nil
}

// keepSmall copies a record to a multiple of 8, so that its numbers stay aligned.
func (c *fragmentCodec) keepSmall(record []byte) []byte {
	start := len(c.small)
	c.small = append(c.small, record...)
	c.small = append(c.small, make([]byte, -len(record)&7)...)
	return c.small[start : start+len(record)]
}

// load reads one fragment into c.loaded.
func (c *fragmentCodec) load(from *spill, found foundRecord, leaf *parquet.Node, dict *parquet.Dictionary) (err error) {
	at := found.at
	record := found.data
	if record == nil {
		record, err = from.read(at, at.length, &c.record)
		if err != nil {
			return err
		}
	}
	if !at.isInMemory() && crc32.ChecksumIEEE(record) != at.checksum {
		return errDamaged
	}
	h := headerOf(record)
	v := &c.loaded
	*v = parquet.Vector{Entries: int(h.entries), Values: parquet.Values{Offsets: v.Values.Offsets}}
	if h.indexed {
		v.Dict = dict
	}
	if err := c.packer.Unpack(v, record[headerBytes:][:h.packedBytes], leaf); err != nil {
		return err
	}
	if h.indexed {
		return nil
	}
	values, err := c.unpackValues(record[h.valuesOffset():], h, leaf.Type.Width())
	if err != nil {
		return err
	}
	return v.Values.View(leaf.Type.Width(), values, int(h.values))
}

func (c *fragmentCodec) unpackValues(stored []byte, h header, width int) (_ []byte, err error) {
	switch h.packing {
	case withSnappy:
		c.decompressed, err = s2.Decode(c.decompressed[:cap(c.decompressed)], stored)
	case narrowed:
		c.decompressed = resize(c.decompressed, width*int(h.values))
		if width == 4 {
			widen(parquet.As[int32](c.decompressed), stored)
		} else {
			widen(parquet.As[int64](c.decompressed), stored)
		}
	case stripped:
		c.decompressed = restoreStripped(c.decompressed, stored, int(h.values))
	default:
		return stored, nil
	}
	return c.decompressed, err
}
