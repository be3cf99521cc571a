package delta

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/maintainer/maintainer/storage"
)

const (
	blockBytes   = 1 << 20
	maxLineBytes = 64 << 20

	// keptBytes bounds the commits that a State keeps from reading its own
	// actions, so that replaying their files fetches them no second time.
	keptBytes = 16 << 20
)

var (
	errLongLine = fmt.Errorf("a line is over the limit of %d MiB", maxLineBytes>>20)
	blocks      = sync.Pool{New: func() any { return new(block) }}
)

// jsonFiles reads JSON log files in blocks, from the end back, which is the
// order of replay. No commit is too large for memory.
type jsonFiles struct {
	store storage.Store

	mu   sync.Mutex
	kept map[string][]byte
	size int
}

// each hands visit the file's blocks. A block is visit's to return to the pool.
func (j *jsonFiles) each(ctx context.Context, name string, visit func(b *block, lines []byte) error) error {
	if err := j.read(ctx, name, visit); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func (j *jsonFiles) read(ctx context.Context, name string, visit func(b *block, lines []byte) error) error {
	j.mu.Lock()
	kept := j.kept[name]
	j.mu.Unlock()
	if kept != nil {
		return visit(blocks.Get().(*block), kept)
	}
	file, err := j.store.Open(ctx, name)
	if err != nil {
		return err
	}
	defer file.Close()
	if file.Size() == 0 {
		return damaged(errors.New("it is empty"))
	}
	for end := file.Size(); end > 0; {
		b := blocks.Get().(*block)
		lines, err := b.readLines(file, end)
		if err != nil {
			return err
		}
		if end -= int64(len(lines)); int64(len(lines)) == file.Size() {
			j.keep(name, lines)
		}
		if err := visit(b, lines); err != nil {
			return err
		}
	}
	return nil
}

// readLines reads whole lines that stop at end.
func (b *block) readLines(file storage.Reader, end int64) ([]byte, error) {
	for size := int64(blockBytes); ; size = min(size*8, maxLineBytes+1) {
		n := min(size, end)
		b.buffer = slices.Grow(b.buffer[:0], int(n))[:n]
		if got, err := file.ReadAt(b.buffer, end-n); got < len(b.buffer) {
			return nil, err
		}
		if n == end {
			return b.buffer, nil
		}
		if cut := bytes.IndexByte(b.buffer[:n-1], '\n'); cut >= 0 {
			return b.buffer[cut+1:], nil
		}
		if size > maxLineBytes {
			return nil, errLongLine
		}
	}
}

func (j *jsonFiles) keep(name string, data []byte) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.kept != nil && j.size+len(data) <= keptBytes {
		j.kept[name], j.size = bytes.Clone(data), j.size+len(data)
	}
}

func damaged(err error) error {
	if err == nil || errors.Is(err, errLongLine) {
		return err
	}
	return fmt.Errorf("the file is damaged or half written, and nothing is safe until it is repaired: %w", err)
}

// changes reads the actions that name no data file.
func (j *jsonFiles) changes(ctx context.Context, name string) (*changes, error) {
	all := new(changes)
	return all, j.each(ctx, name, func(b *block, lines []byte) error {
		defer blocks.Put(b)
		var earlier changes
		err := b.parse(lines, false, &earlier)
		all.precede(&earlier)
		all.weight += int64(len(lines))
		return damaged(err)
	})
}

// files visits the file actions, last to first.
func (j *jsonFiles) files(ctx context.Context, name string, visit func(*FileAction) error) error {
	return j.each(ctx, name, func(b *block, lines []byte) error {
		if err := b.parse(lines, true, nil); err != nil {
			return damaged(err)
		}
		return b.drain(visit)
	})
}

// drain visits the block's file actions, last to first, and gives the block up.
func (b *block) drain(visit func(*FileAction) error) error {
	defer blocks.Put(b)
	for i := len(b.files) - 1; i >= 0; i-- {
		if err := visit(&b.files[i]); err != nil {
			return err
		}
	}
	return nil
}
