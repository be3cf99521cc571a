package querylog

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"time"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/maintainer/maintainer/internal/queries/filter"
	"github.com/maintainer/maintainer/internal/queries/sqltext"
	"github.com/maintainer/maintainer/internal/text/units"
)

const (
	// headBytes is how much of a file tells its format.
	headBytes = 64 * units.KiB

	// requestBytes is how much is asked of a store at once.
	requestBytes = 4 * units.MiB
)

// A fileReader adds one file after another to a batch.
type fileReader struct {
	batch *Batch

	// These are reused from file to file.
	zstd   *zstd.Decoder
	stored *bufio.Reader
	sql    sqltext.Reader
	line   []byte

	// seenQueries has hashes of the ids of recent queries, which Trino reports twice and exports may share.
	seenQueries map[uint64]bool

	// These are of the current file. Its queries up to skipThrough have been read before.
	modified    time.Time
	skipThrough int64
	latest      int64
}

func newFileReader(batch *Batch) *fileReader {
	return &fileReader{batch: batch, zstd: newZstd(), seenQueries: map[uint64]bool{}}
}

func (r *fileReader) close() { r.zstd.Close() }

// read returns the new position. After an error it is one from which the next pass tries again.
func (r *fileReader) read(ctx context.Context, f file, from position) (position, error) {
	retry := from
	retry.Modified = 0
	if f.size == 0 {
		return position{Modified: f.modified.UnixMilli(), Latest: from.Latest}, nil
	}
	opened, err := f.store.Open(ctx, f.name)
	if errors.Is(err, fs.ErrNotExist) {
		// Spark has renamed or deleted it since the listing.
		return retry, nil
	}
	if err != nil {
		return retry, err
	}
	defer opened.Close()
	// Stopping at the listed size gives every table the same cursor.
	stored := io.NewSectionReader(opened, 0, min(f.size, opened.Size()))
	start := make([]byte, min(stored.Size(), headBytes))
	if _, err := io.ReadFull(stored, start); err != nil {
		return retry, err
	}

	r.modified = f.modified
	r.latest = from.Latest
	r.skipThrough = 0
	hasOnlyGrown := from.Offset > 0 && from.Size <= stored.Size() && from.Start == crc32.ChecksumIEEE(start[:min(from.Size, headBytes)])
	if !hasOnlyGrown {
		from.Offset = 0
		r.skipThrough = from.Latest
	}
	offset, err := r.readFrom(ctx, f.name, content{stored: stored, start: start}, from.Offset)
	r.batch.Files++
	next := position{Size: stored.Size(), Start: crc32.ChecksumIEEE(start), Offset: offset, Latest: r.latest}
	if err == nil {
		next.Modified = f.modified.UnixMilli()
	}
	return next, err
}

// content is a file as it is stored. start has its first bytes.
type content struct {
	stored *io.SectionReader
	start  []byte
}

// readFrom returns the offset at which to go on once the file has grown.
func (r *fileReader) readFrom(ctx context.Context, name string, c content, offset int64) (int64, error) {
	text, err := r.textAt(ctx, c, 0)
	if err != nil {
		return offset, err
	}
	head, err := io.ReadAll(io.LimitReader(text, headBytes))
	if err != nil {
		return offset, err
	}
	form, err := r.formatOf(name, head)
	if err != nil {
		return offset, err
	}
	offset = max(offset, form.headerBytes)
	if offset <= int64(len(head)) {
		text = io.MultiReader(bytes.NewReader(head[offset:]), text)
	} else if text, err = r.textAt(ctx, c, offset); err != nil {
		return offset, err
	}
	done, err := form.read(text)
	r.batch.Bytes += done
	if form.isWhole {
		return 0, err
	}
	return offset + done, err
}

// textAt returns a file's text in UTF-8, from an offset in that text.
func (r *fileReader) textAt(ctx context.Context, c content, offset int64) (io.Reader, error) {
	text := r.storedFrom(ctx, c, 0)
	plain, err := r.decompress(c.start, text)
	if err != nil {
		return nil, err
	}
	hasByteOrderMark := len(c.start) > 0 && c.start[0] >= 0xef
	if plain == nil && !hasByteOrderMark {
		return r.storedFrom(ctx, c, offset), nil
	}
	text = transform.NewReader(cutEndReader{cmp.Or(plain, text)}, unicode.BOMOverride(transform.Nop))
	if _, err := io.CopyN(io.Discard, text, offset); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return text, nil
}

func (r *fileReader) storedFrom(ctx context.Context, c content, offset int64) io.Reader {
	known := min(offset, int64(len(c.start)))
	restAt := max(offset, int64(len(c.start)))
	if wanted := int(min(c.stored.Size(), requestBytes)); r.stored == nil || r.stored.Size() < wanted {
		r.stored = bufio.NewReaderSize(nil, wanted)
	}
	r.stored.Reset(contextReader{ctx, io.NewSectionReader(c.stored, restAt, max(c.stored.Size()-restAt, 0))})
	return io.MultiReader(bytes.NewReader(c.start[known:]), r.stored)
}

// A contextReader stops a long file when its context ends.
type contextReader struct {
	ctx context.Context
	io.Reader
}

func (c contextReader) Read(dst []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.Reader.Read(dst)
}

// A cutEndReader takes a compressed stream that stops in the middle of a block, as a live log does, for one that has ended.
type cutEndReader struct{ io.Reader }

func (c cutEndReader) Read(dst []byte) (int, error) {
	n, err := c.Reader.Read(dst)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = io.EOF
	}
	return n, err
}

// isNew reports whether a query of that time has not been read before. A zero time is no time.
func (r *fileReader) isNew(at time.Time) bool {
	if at.IsZero() {
		return true
	}
	r.latest = max(r.latest, at.UnixMilli())
	return at.UnixMilli() > r.skipThrough
}

func (r *fileReader) add(scans []filter.Scan, at time.Time) {
	r.batch.AddQuery(scans, r.timeOf(at))
}

// timeOf dates a query that has no time of its own by its file.
func (r *fileReader) timeOf(at time.Time) time.Time {
	if at.IsZero() {
		return r.modified
	}
	return at
}
