package zorder

import (
	"bytes"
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

// A spill holds fragments in memory while it has room, and then in a file.
type spill struct {
	dir string

	mu   sync.Mutex
	room int64
	file *os.File
	size int64
}

// hold reports whether that many more bytes may stay in memory.
func (s *spill) hold(size int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.room < int64(size) {
		return false
	}
	s.room -= int64(size)
	return true
}

func (s *spill) write(data []byte) (offset int64, err error) {
	s.mu.Lock()
	if s.file == nil {
		if s.file, err = os.CreateTemp(s.dir, spillPrefix); err == nil {
			// Without a name it goes away however the process ends. Windows
			// refuses this, and is served by close.
			_ = os.Remove(s.file.Name())
		}
	}
	offset, s.size = s.size, s.size+int64(len(data))
	s.mu.Unlock()
	if err == nil {
		_, err = s.file.WriteAt(data, offset)
	}
	if err != nil {
		return 0, fmt.Errorf("the sort cannot spill to %s; make room there, give --spill-dir a larger disk, or lower zorder.cube_size: %w", s.dir, err)
	}
	return offset, nil
}

func (s *spill) close() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
	}
}

// A fragment is one window's rows of one column in one bucket: its values or
// their indexes, then its levels.
type fragment struct {
	held             []byte
	offset           int64
	length, checksum uint32
	entries, values  int32
	indexed          bool
}

// fragmentCodec is one worker's memory for storing and loading fragments.
type fragmentCodec struct {
	raw, packed []byte
	view        parquet.Vector
}

func (c *fragmentCodec) store(to *spill, v *parquet.Vector) (f fragment, err error) {
	f = fragment{entries: int32(v.Entries), values: int32(v.Count()), indexed: v.Dict != nil}
	values := v.Values.Plain()
	if f.indexed {
		values = unsafecast.Slice[byte](v.Indexes)
	}
	c.raw = append(append(append(c.raw[:0], values...), v.Rep...), v.Def...)
	if to.hold(len(c.raw)) {
		f.held = bytes.Clone(c.raw)
		return f, nil
	}
	c.packed = s2.EncodeSnappy(c.packed[:cap(c.packed)], c.raw)
	f.length, f.checksum = uint32(len(c.packed)), crc32.ChecksumIEEE(c.packed)
	f.offset, err = to.write(c.packed)
	return f, err
}

// load returns a vector that is valid until the next call.
func (c *fragmentCodec) load(from *spill, f fragment, leaf *parquet.Node, dict *parquet.Dictionary) (_ *parquet.Vector, err error) {
	data := f.held
	if f.length > 0 {
		c.packed = slices.Grow(c.packed[:0], int(f.length))[:f.length]
		if _, err = from.file.ReadAt(c.packed, f.offset); err == nil && crc32.ChecksumIEEE(c.packed) != f.checksum {
			err = errors.New("it fails its checksum")
		}
		if err == nil {
			c.raw, err = s2.Decode(c.raw[:cap(c.raw)], c.packed)
		}
		if data = c.raw; err != nil {
			return nil, fmt.Errorf("read back what the sort spilled to %s: %w", from.dir, err)
		}
	}
	v := &c.view
	*v = parquet.Vector{Entries: int(f.entries), Values: parquet.Values{Offsets: v.Values.Offsets}}
	if cut := len(data) - v.Entries; leaf.Def > 0 {
		data, v.Def = data[:cut], data[cut:]
	}
	if cut := len(data) - v.Entries; leaf.Rep > 0 {
		data, v.Rep = data[:cut], data[cut:]
	}
	if f.indexed {
		v.Dict, v.Indexes = dict, parquet.As[int32](data)
		return v, nil
	}
	return v, v.Values.View(leaf.Type.Width(), data, int(f.values))
}
