package delta

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/maintainer/maintainer/internal/deltalog/logdir"
	"github.com/maintainer/maintainer/internal/parquet"
	"github.com/maintainer/maintainer/internal/store/storekit"
	"github.com/maintainer/maintainer/storage"
)

const (
	blockBytes   = 1 << 20
	maxLineBytes = 64 << 20

	// nearBlockBytes is for a store whose reads cost little. Such a block stays in the processor's cache.
	nearBlockBytes = 256 << 10

	// keptBytes bounds the files that a State keeps from reading its own
	// actions, so that replaying their files fetches them no second time.
	keptBytes = 16 << 20

	// From a store whose reads cost little, a larger commit is read again sooner than it is copied.
	nearKeptFileBytes = 32 << 10
)

var (
	errLongLine = fmt.Errorf("a line is over the limit of %d MiB", maxLineBytes>>20)
	blocks      = sync.Pool{New: func() any { return new(block) }}
)

// logFiles reads log files. It takes JSON ones in blocks, from the end back, which is the
// order of replay. No commit is too large for memory.
type logFiles struct {
	store storage.Store

	// mu guards the small files that are kept, and their total size. None is kept while kept is nil.
	mu          sync.Mutex
	kept        map[string][]byte
	checkpoints map[string]*parquet.File
	size        int
}

// each hands visit the file's blocks. A block is visit's to return to the pool.
func (l *logFiles) each(ctx context.Context, name string, visit func(b *block, lines []byte) error) error {
	if err := l.read(ctx, name, visit); err != nil {
		return logdir.FileError{Name: name, Err: err}
	}
	return nil
}

func (l *logFiles) read(ctx context.Context, name string, visit func(b *block, lines []byte) error) error {
	l.mu.Lock()
	kept := l.kept[name]
	l.mu.Unlock()
	if kept != nil {
		return visit(blocks.Get().(*block), kept)
	}
	file, err := l.store.Open(ctx, name)
	if err != nil {
		return err
	}
	defer file.Close()
	if file.Size() == 0 {
		return damaged(errors.New("it is empty"))
	}
	for end := file.Size(); end > 0; {
		b := blocks.Get().(*block)
		lines, err := b.readLines(file, end, l.blockSize())
		if err != nil {
			return err
		}
		end -= int64(len(lines))
		if int64(len(lines)) == file.Size() {
			l.keep(name, lines)
		}
		if err := visit(b, lines); err != nil {
			return err
		}
	}
	return nil
}

func (l *logFiles) blockSize() int64 {
	if storekit.TraitsOf(l.store).HighLatency {
		return blockBytes
	}
	return nearBlockBytes
}

// readLines reads whole actions that stop at end. It reads more than size only for a longer line.
func (b *block) readLines(file storage.Reader, end, size int64) ([]byte, error) {
	for ; ; size = min(size*8, maxLineBytes+1) {
		n := min(size, end)
		b.buffer = slices.Grow(b.buffer[:0], int(n))[:n]
		if got, err := file.ReadAt(b.buffer, end-n); got < len(b.buffer) {
			return nil, err
		}
		if n == end {
			return b.buffer, nil
		}
		if cut := actionEnd(b.buffer); cut < len(b.buffer) {
			return b.buffer[cut:], nil
		}
		if size > maxLineBytes {
			return nil, errLongLine
		}
	}
}

func (l *logFiles) keep(name string, data []byte) {
	if len(data) > nearKeptFileBytes && !storekit.TraitsOf(l.store).HighLatency {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.kept != nil && l.size+len(data) <= keptBytes {
		l.kept[name] = bytes.Clone(data)
		l.size += len(data)
	}
}

// A damageError blames a log file's content. Any other error may pass, and says nothing of the file.
type damageError struct{ error }

func (e damageError) Unwrap() error { return e.error }

func isDamage(err error) bool { return errors.As(err, new(damageError)) }

func damaged(err error) error {
	if err == nil || errors.Is(err, errLongLine) {
		return err
	}
	return damageError{fmt.Errorf("the file is damaged or half written, and nothing is safe until it is repaired: %w", err)}
}

// changes reads the actions that name no data file.
func (l *logFiles) changes(ctx context.Context, name string) (*changes, error) {
	all := new(changes)
	return all, l.each(ctx, name, func(b *block, lines []byte) error {
		defer blocks.Put(b)
		var earlier changes
		err := b.parse(lines, onlyKind, &earlier)
		all.precede(&earlier)
		all.memoryForFiles += int64(len(lines))
		return damaged(err)
	})
}

// files visits the file actions, last to first.
func (l *logFiles) files(ctx context.Context, name string, visit func(batch) error) error {
	return l.each(ctx, name, func(b *block, lines []byte) error {
		if err := b.parse(lines, allFields, nil); err != nil {
			return damaged(err)
		}
		return b.drain(visit)
	})
}

// drain visits the block's file actions, last to first, and gives the block up.
func (b *block) drain(visit func(batch) error) error {
	defer blocks.Put(b)
	slices.Reverse(b.files)
	all := findKeys(b.files, b.keys)
	b.keys = all.keys
	return all.inParts(visit)
}
