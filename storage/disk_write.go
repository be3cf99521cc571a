package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/maintainer/maintainer/internal/store/tempname"
)

// writebackBytes is how much is written before the disk is asked to start on
// it, which leaves little for the final fsync to wait for.
const writebackBytes = 4 << 20

// earlySyncBytes is the same for the disk's own cache, which only an fsync empties.
const earlySyncBytes = 16 << 20

type diskWriter struct {
	file *os.File

	// publish moves the file into place. It is nil for a file that is written there.
	publish func() error

	// folders are those whose entries must be durable too.
	folders []string

	written int64
	flushed int64
	synced  int64
	done    bool

	// earlySync runs one fsync at a time, and keeps the first error, since Linux reports a lost write only once.
	earlySync errgroup.Group
}

func (d *disk) Create(ctx context.Context, name string) (Writer, error) {
	w, err := d.create(ctx, d.path(name))
	if err != nil {
		return nil, err
	}
	// Another writer may have made these folders without syncing them.
	for dir := d.path(name); dir != d.root && dir != filepath.Dir(dir); {
		dir = filepath.Dir(dir)
		w.folders = append(w.folders, dir)
	}
	return w, nil
}

func (d *disk) Replace(ctx context.Context, name string) (Writer, error) {
	return d.createAside(ctx, name, func(temp, final string) error {
		// Hadoop keeps a checksum beside each local file, and rejects a file
		// that no longer matches it.
		stale := filepath.Join(filepath.Dir(final), "."+filepath.Base(final)+".crc")
		if err := os.Remove(stale); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return asPathError(os.Rename(temp, final))
	})
}

// CreateIfAbsent starts a file that appears whole, or fails with fs.ErrExist where one is there by then.
func (d *disk) CreateIfAbsent(ctx context.Context, name string) (Writer, error) {
	return d.createAside(ctx, name, moveIfAbsent)
}

func (d *disk) PutIfAbsent(ctx context.Context, name string, data []byte) error {
	mayBeLinked := false
	w, err := d.createAside(ctx, name, func(temp, final string) error {
		err := moveIfAbsent(temp, final)
		// NFS can report a failure after a success, but not a refusal.
		refused := errors.Is(err, fs.ErrPermission) || errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.ENOSPC)
		mayBeLinked = !refused
		return err
	})
	if err == nil {
		err = writeAndCommit(w, data)
	}
	if err != nil && !mayBeLinked {
		return fmt.Errorf("%w: %w", ErrNotWritten, err)
	}
	return err
}

func writeAndCommit(w Writer, data []byte) error {
	defer w.Abort()
	if _, err := w.Write(data); err != nil {
		return err
	}
	return w.Commit()
}

// createAside starts a file under a temporary name, which its Commit moves into place.
func (d *disk) createAside(ctx context.Context, name string, move func(temp, final string) error) (Writer, error) {
	final := d.path(name)
	temp := filepath.Join(filepath.Dir(final), tempname.New())
	w, err := d.create(ctx, temp)
	if err != nil {
		return nil, err
	}
	w.folders = []string{filepath.Dir(final)}
	w.publish = func() error { return move(temp, final) }
	return w, nil
}

func (d *disk) create(ctx context.Context, path string) (*diskWriter, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	// A vacuum may remove the empty folder between the two calls.
	for tries := 0; ; tries++ {
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if err == nil {
			w := &diskWriter{file: file}
			w.earlySync.SetLimit(1)
			return w, nil
		}
		if !errors.Is(err, fs.ErrNotExist) || tries == 3 {
			return nil, err
		}
		if err := d.makeFolder(filepath.Dir(path)); err != nil {
			return nil, err
		}
	}
}

// makeFolder makes a folder of the store, and those above it.
func (d *disk) makeFolder(dir string) error {
	if !d.neverMakesRoot {
		return os.MkdirAll(dir, 0o777)
	}
	if len(dir) <= len(d.root) {
		return d.requireRoot()
	}
	if err := d.makeFolder(filepath.Dir(dir)); err != nil {
		return err
	}
	// Where the folder above has just gone, the caller tries again.
	err := os.Mkdir(dir, 0o777)
	if errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (d *disk) requireRoot() error {
	_, err := os.Stat(d.root)
	if errors.Is(err, fs.ErrNotExist) {
		cause := fmt.Errorf("the table's folder is gone, and is not made again: %w", fs.ErrNotExist)
		return &fs.PathError{Op: "write in", Path: d.root, Err: cause}
	}
	return err
}

func (w *diskWriter) Write(data []byte) (int, error) {
	n, err := w.file.Write(data)
	w.written += int64(n)
	if w.written-w.flushed >= writebackBytes {
		startWriteback(w.file, w.flushed, w.written-w.flushed)
		w.flushed = w.written
	}
	if w.written-w.synced >= earlySyncBytes && w.earlySync.TryGo(w.file.Sync) {
		w.synced = w.written
	}
	return n, err
}

func (w *diskWriter) Commit() error {
	if err := errors.Join(w.file.Sync(), w.earlySync.Wait(), w.file.Close()); err != nil {
		return err
	}
	if w.publish != nil {
		if err := w.publish(); err != nil {
			return err
		}
	}
	for _, dir := range w.folders {
		if err := syncFolder(dir); err != nil {
			return err
		}
	}
	w.done = true
	return nil
}

func (w *diskWriter) Abort() {
	if !w.done {
		w.done = true
		_ = w.earlySync.Wait()
		_ = w.file.Close()
		// If the file is left behind, it is untracked and vacuum collects it.
		_ = os.Remove(w.file.Name())
	}
}

func syncFolder(dir string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	// Some network file systems cannot sync a folder, and need not.
	err = folder.Sync()
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}
