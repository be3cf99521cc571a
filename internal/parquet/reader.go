package parquet

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/parquet-go/parquet-go/format"
)

const (
	readAheadBytes = 1 << 20

	// maxPageEntries is far above what writers put in a page. Runs let a few
	// bytes stand for any number of entries, and each takes memory.
	maxPageEntries = 1 << 27

	// batchRows keeps a vector in the processor's cache.
	batchRows = 8192
)

// A ChunkReader reads one column chunk after another, as vectors. It keeps its
// memory between them. Its zero value is ready.
type ChunkReader struct {
	file  *File
	chunk *Chunk
	leaf  *Node

	offset   int64 // of the next page
	window   []byte
	windowAt int64
	buffer   []byte

	decoder     pageDecoder
	entry       int   // the next one in the decoded page
	value       int   // likewise
	row         int64 // rows begun so far
	rows        int64
	entriesLeft int64 // in pages not yet decoded
	pageStart   Position
	view        Vector
}

// A Position lets a reader go on in a chunk without decoding its earlier pages.
// The zero Position is the chunk's start.
type Position struct {
	offset, row, entriesLeft int64
}

// Reset points the reader at the start of a leaf's chunk.
func (r *ChunkReader) Reset(file *File, rowGroup int, leaf *Node) {
	group := &file.RowGroups[rowGroup]
	r.file, r.chunk, r.leaf = file, &group.Chunks[leaf.Column], leaf
	r.offset, r.window, r.windowAt = r.chunk.offset, nil, 0
	r.row, r.rows, r.entriesLeft, r.pageStart = 0, group.Rows, r.chunk.Entries, Position{}
	r.entry, r.decoder.page.Entries = 0, 0
	r.decoder.dict.Values = Values{Offsets: r.decoder.dict.Offsets[:0]}
}

// Release drops the reader's hold on the file's memory.
func (r *ChunkReader) Release() {
	r.file, r.chunk, r.window, r.view, r.decoder.page.Values = nil, nil, nil, Vector{}, Values{}
}

// Position is a place at or before the next row.
func (r *ChunkReader) Position() Position { return r.pageStart }

// Seek moves a reader that was just reset to a row at or after a position.
func (r *ChunkReader) Seek(from Position, row int64) error {
	if from.offset > r.offset {
		h, body, err := r.nextPage()
		if err == nil && h.kind == format.DictionaryPage {
			err = r.decoder.decodeDictionary(&h, body, r.chunk.Codec, r.leaf)
		}
		if err != nil {
			return r.wrap(err)
		}
		r.offset, r.row, r.entriesLeft = from.offset, from.row, from.entriesLeft
	}
	if row == 0 {
		return nil
	}
	return r.Read(row-r.row, func(*Vector) error { return nil })
}

// Read passes the next rows to sink, as vectors that are valid during the call.
// A vector may begin or end inside a row, since a page may. Reading the last
// row also checks that the chunk ends there.
func (r *ChunkReader) Read(rows int64, sink func(*Vector) error) error {
	page := &r.decoder.page
	for {
		if r.entry == page.Entries {
			if r.entriesLeft == 0 || rows == 0 && r.leaf.Rep == 0 {
				break
			}
			if err := r.decodeNextPage(); err != nil {
				return r.wrap(err)
			}
			continue
		}
		end, begun := page.afterRows(r.entry, int(min(rows, batchRows)))
		if end == r.entry {
			break
		}
		values := page.ValuesIn(r.entry, end, r.leaf.Def)
		page.slice(&r.view, r.entry, end, r.value, r.value+values)
		r.entry, r.value, r.row, rows = end, r.value+values, r.row+int64(begun), rows-int64(begun)
		if err := sink(&r.view); err != nil {
			return err
		}
	}
	if rows > 0 || r.row == r.rows && (r.entry < page.Entries || r.entriesLeft > 0) {
		return r.wrap(fmt.Errorf("it does not hold the %d rows of its row group", r.rows))
	}
	return nil
}

func (r *ChunkReader) wrap(err error) error {
	return fmt.Errorf("column %s: %w", r.leaf.Path(), err)
}

func (r *ChunkReader) decodeNextPage() error {
	start := Position{r.offset, r.row, r.entriesLeft}
	h, body, err := r.nextPage()
	switch {
	case err != nil:
		return err
	case h.kind == format.DictionaryPage && start.offset == r.chunk.offset:
		return r.decoder.decodeDictionary(&h, body, r.chunk.Codec, r.leaf)
	case h.kind == format.IndexPage:
		return nil
	case h.kind != format.DataPage && h.kind != format.DataPageV2:
		return fmt.Errorf("unexpected page of type %d at offset %d", h.kind, start.offset)
	case h.entries > min(r.entriesLeft, maxPageEntries):
		return fmt.Errorf("the page at offset %d claims %d values, which is too many", start.offset, h.entries)
	}
	if err := r.decoder.decodePage(&h, body, r.chunk.Codec, r.leaf); err != nil {
		return fmt.Errorf("page at offset %d: %w", start.offset, err)
	}
	if r.entriesLeft == r.chunk.Entries && !r.decoder.page.StartsRow() {
		return errors.New("it begins in the middle of a row")
	}
	r.entry, r.value, r.entriesLeft, r.pageStart = 0, 0, r.entriesLeft-h.entries, start
	return nil
}

// nextPage returns a page whose body is valid until the next call.
func (r *ChunkReader) nextPage() (h pageHeader, body []byte, err error) {
	left := r.chunk.offset + r.chunk.Bytes - r.offset
	var headerBytes int64
	for want := min(left, 256); ; want = min(left, want*16) {
		data, err := r.peek(want, left)
		if err != nil {
			return h, nil, err
		}
		header := thriftReader{data: data}
		if h.read(&header); header.err == nil {
			headerBytes = int64(header.at)
			break
		}
		if !errors.Is(header.err, errThriftShort) || want == left {
			return h, nil, fmt.Errorf("page header at offset %d: %w", r.offset, header.err)
		}
	}
	if h.compressed > left-headerBytes {
		return h, nil, fmt.Errorf("page at offset %d: %w", r.offset, io.ErrUnexpectedEOF)
	}
	data, err := r.peek(headerBytes+h.compressed, left)
	if err != nil {
		return h, nil, err
	}
	if body = data[headerBytes : headerBytes+h.compressed]; h.hasCRC && crc32.ChecksumIEEE(body) != h.crc {
		return h, nil, fmt.Errorf("the page at offset %d fails its checksum", r.offset)
	}
	r.offset += headerBytes + h.compressed
	return h, body, nil
}

// peek returns at least n of the chunk's remaining bytes.
func (r *ChunkReader) peek(n, left int64) (_ []byte, err error) {
	if r.offset < r.windowAt || r.offset+n > r.windowAt+int64(len(r.window)) {
		r.windowAt = r.offset
		if r.window, err = r.file.read(r.offset, min(left, max(n+256, readAheadBytes)), &r.buffer); err != nil {
			return nil, err
		}
	}
	return r.window[r.offset-r.windowAt:], nil
}
