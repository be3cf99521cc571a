package zorder

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/bitpack/unsafecast"

	"github.com/maintainer/maintainer/internal/parquet"
)

const spillPrefix = "maintainer-sort-"

// removeLeftovers deletes the spill files of runs that were killed before they
// could unlink them. A running sort has unlinked its own, or holds it open.
func removeLeftovers(dir string) {
	entries, _ := os.ReadDir(dir) // a spill will say what is wrong with the folder
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), spillPrefix) && entry.Type().IsRegular() {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

// A spill holds records in memory while it has room, and then in a file.
type spill struct {
	dir string

	mu   sync.Mutex
	room int64
	held [][]byte
	file *os.File
	size int64
}

// A link says where a record is.
type link struct {
	offset           int64 // in the file, or ^i for held[i]
	length, checksum uint32
}

// hold keeps a copy of a record in memory, if there is room.
func (s *spill) hold(record []byte) (link, bool) {
	const overhead = 48
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.room < int64(len(record))+overhead {
		return link{}, false
	}
	s.room, s.held = s.room-int64(len(record))-overhead, append(s.held, bytes.Clone(record))
	return link{offset: ^int64(len(s.held) - 1)}, true
}

func (s *spill) write(record []byte) (at link, err error) {
	at = link{length: uint32(len(record)), checksum: crc32.ChecksumIEEE(record)}
	s.mu.Lock()
	if s.file == nil {
		if s.file, err = os.CreateTemp(s.dir, spillPrefix); err == nil {
			// Without a name it goes away however the process ends. Windows
			// refuses this, and is served by close.
			_ = os.Remove(s.file.Name())
		}
	}
	at.offset, s.size = s.size, s.size+int64(len(record))
	s.mu.Unlock()
	if err == nil {
		_, err = s.file.WriteAt(record, at.offset)
	}
	if err != nil {
		return at, fmt.Errorf("the sort cannot spill to %s; make room there, give --spill-dir a larger disk, or lower zorder.cube_size: %w", s.dir, err)
	}
	return at, nil
}

var errDamaged = errors.New("it is damaged")

// read returns at least the first n bytes of a record.
func (s *spill) read(at link, n uint32, buffer *[]byte) ([]byte, error) {
	s.mu.Lock()
	held, file, size := s.held, s.file, s.size
	s.mu.Unlock()
	switch {
	case at.offset < 0 && ^at.offset < int64(len(held)):
		return held[^at.offset], nil
	case at.offset < 0 || at.length < headerBytes || at.offset > size-int64(at.length):
		return nil, errDamaged
	}
	*buffer = slices.Grow((*buffer)[:0], int(n))[:n]
	_, err := file.ReadAt(*buffer, at.offset)
	return *buffer, err
}

func (s *spill) close() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
	}
}

// A chain is one column of one bucket, as fragments of whole rows. Each one's
// record links to the one before. There are windows times buckets times columns
// of them, so a list in memory would grow with the square of the cube's size.
type chain struct {
	last      link
	fragments int32
	indexed   bool // the last one, and so all: a column never takes its dictionary up again

	plainBytes int64
}

// A record is a header, then a fragment's values or their indexes, then its
// levels. In the file, all but the header is compressed.
const headerBytes = 32 // padded, so that numbers stay aligned

type header struct {
	previous        link
	entries, values uint32
	indexed         bool
}

func (h header) append(dst []byte) []byte {
	dst = binary.LittleEndian.AppendUint64(dst, uint64(h.previous.offset))
	var indexed uint32
	if h.indexed {
		indexed = 1
	}
	for _, n := range []uint32{h.previous.length, h.previous.checksum, h.entries, h.values, indexed, 0} {
		dst = binary.LittleEndian.AppendUint32(dst, n)
	}
	return dst
}

func headerOf(record []byte) header {
	word := func(at int) uint32 { return binary.LittleEndian.Uint32(record[at:]) }
	return header{link{int64(binary.LittleEndian.Uint64(record)), word(8), word(12)}, word(16), word(20), word(24) == 1}
}

// fragmentCodec is one worker's memory for storing and loading fragments.
type fragmentCodec struct {
	raw, packed []byte
	view        parquet.Vector
}

func (c *fragmentCodec) store(to *spill, onto *chain, v *parquet.Vector) (err error) {
	h := header{onto.last, uint32(v.Entries), uint32(v.Count()), v.Dict != nil}
	values := v.Values.Plain()
	if h.indexed {
		values = unsafecast.Slice[byte](v.Indexes)
	}
	c.raw = append(append(append(h.append(c.raw[:0]), values...), v.Rep...), v.Def...)
	at, held := to.hold(c.raw)
	if !held {
		body := c.raw[headerBytes:]
		most := s2.MaxEncodedLen(len(body))
		if most < 0 {
			return errors.New("a row is too large to sort")
		}
		c.packed = slices.Grow(h.append(c.packed[:0]), most)
		body = s2.EncodeSnappy(c.packed[headerBytes:cap(c.packed)], body)
		at, err = to.write(append(c.packed, body...)) // the body is in place already
	}
	*onto = chain{at, onto.fragments + 1, h.indexed, onto.plainBytes + int64(v.PlainBytes())}
	return err
}

// each visits a chain's fragments in order, as vectors that are valid during the call.
func (c *fragmentCodec) each(from *spill, of chain, leaf *parquet.Node, dict *parquet.Dictionary, visit func(*parquet.Vector) error) error {
	wrap := func(err error) error { return fmt.Errorf("read back what the sort spilled to %s: %w", from.dir, err) }
	// A link is checked later, with the record that holds it.
	links := append(make([]link, 0, of.fragments), of.last)
	for len(links) < int(of.fragments) {
		record, err := from.read(links[len(links)-1], headerBytes, &c.packed)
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
	record, err := from.read(at, at.length, &c.packed)
	if err != nil {
		return err
	}
	h, data := headerOf(record), record[headerBytes:]
	if at.offset >= 0 {
		if crc32.ChecksumIEEE(record) != at.checksum {
			return errDamaged
		}
		if c.raw, err = s2.Decode(c.raw[:cap(c.raw)], data); err != nil {
			return err
		}
		data = c.raw
	}
	v := &c.view
	*v = parquet.Vector{Entries: int(h.entries), Values: parquet.Values{Offsets: v.Values.Offsets}}
	if cut := len(data) - v.Entries; leaf.Def > 0 {
		data, v.Def = data[:cut], data[cut:]
	}
	if cut := len(data) - v.Entries; leaf.Rep > 0 {
		data, v.Rep = data[:cut], data[cut:]
	}
	if h.indexed {
		v.Dict, v.Indexes = dict, parquet.As[int32](data)
		return nil
	}
	return v.Values.View(leaf.Type.Width(), data, int(h.values))
}
