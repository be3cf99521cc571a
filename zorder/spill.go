package zorder

import (
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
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

// hold keeps a copy of a record's two parts in memory, if there is room.
func (s *spill) hold(head, values []byte) (link, bool) {
	const overhead = 48
	s.mu.Lock()
	defer s.mu.Unlock()
	size := int64(len(head)+len(values)) + overhead
	if s.room < size {
		return link{}, false
	}
	s.room, s.held = s.room-size, append(s.held, slices.Concat(head, values))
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
