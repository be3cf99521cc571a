package parquet

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go/format"
)

// maxWaitingBloomBytes is how much of the Bloom filters waits for the end of the
// file. Beyond it they follow their row group, which Parquet allows too.
const maxWaitingBloomBytes = 8 << 20

// A Writer assembles a file from encoded chunks, given in the schema's order,
// one row group after another.
type Writer struct {
	out    *bufio.Writer
	schema *Schema
	size   int64
	groups []writtenGroup
	rows   int64

	// pending means that the last row group still lacks chunks.
	pending bool

	footerBytes       int64
	waitingBlooms     []*bloomFilter
	waitingBloomBytes int
}

type writtenGroup struct {
	fields rowGroupFields
	chunks []writtenChunk
}

// A writtenChunk is what the end of the file says of a chunk. It is kept in its
// stored form, which is several times smaller, since a wide file has very many.
type writtenChunk struct {
	// stored is the chunk's metadata, then its column index, and then its offset index.
	stored                       []byte
	columnIndexAt, offsetIndexAt int32

	bloom *bloomFilter

	// hasEncodingStats says which field of the metadata is its last.
	hasEncodingStats bool
}

func (c *writtenChunk) metadata() []byte    { return c.stored[:c.columnIndexAt] }
func (c *writtenChunk) columnIndex() []byte { return c.stored[c.columnIndexAt:c.offsetIndexAt] }
func (c *writtenChunk) offsetIndex() []byte { return c.stored[c.offsetIndexAt:] }

// A bloomFilter has its data until it is written, and then its place.
type bloomFilter struct {
	data  []byte
	place bloomFields
}

// NewWriter starts a file with a schema from NewSchema.
func NewWriter(out io.Writer, schema *Schema) *Writer {
	w := &Writer{out: bufio.NewWriterSize(out, 64<<10), schema: schema}
	w.write([]byte(magic))
	return w
}

// write leaves errors to Flush, for which bufio keeps them.
func (w *Writer) write(data []byte) {
	_, _ = w.out.Write(data)
	w.size += int64(len(data))
}

// Size is the number of bytes written so far, with the Bloom filters that are still to be.
func (w *Writer) Size() int64 { return w.size + int64(w.waitingBloomBytes) }

// FooterBytes is about what the footer and the page indexes take so far. They are in memory until Close.
func (w *Writer) FooterBytes() int64 { return w.footerBytes }

// Rows is the number of rows written so far.
func (w *Writer) Rows() int64 { return w.rows }

// RowGroupOffsets say where each row group so far begins. Close forgets them.
func (w *Writer) RowGroupOffsets() []int64 {
	offsets := make([]int64, len(w.groups))
	for i := range w.groups {
		offsets[i] = w.groups[i].fields.Offset
	}
	return offsets
}

// WriteChunk writes the next leaf's chunk, and releases it.
func (w *Writer) WriteChunk(chunk *EncodedChunk) error {
	if !w.pending {
		w.startGroup(chunk)
	}
	group := &w.groups[len(w.groups)-1]
	leaf := w.schema.Leaves[len(group.chunks)]
	if chunk.Rows != group.fields.Rows || chunk.Rows == 0 {
		return fmt.Errorf("column %s has %d rows in a row group of %d", leaf.Path(), chunk.Rows, group.fields.Rows)
	}
	written, err := w.describe(chunk, leaf)
	if err != nil {
		return err
	}
	if chunk.bloomFilter != nil {
		written.bloom = &bloomFilter{data: chunk.bloomFilter}
		w.waitingBlooms = append(w.waitingBlooms, written.bloom)
		w.waitingBloomBytes += len(chunk.bloomFilter)
	}
	group.chunks = append(group.chunks, written)
	w.footerBytes += int64(len(written.stored))
	group.fields.UncompressedBytes += chunk.meta.TotalUncompressedSize
	group.fields.Bytes += chunk.Bytes
	w.size += chunk.Bytes
	w.pending = len(group.chunks) < len(w.schema.Leaves)
	if err := chunk.writeTo(w.out); err != nil {
		return err
	}
	if !w.pending && w.waitingBloomBytes > maxWaitingBloomBytes {
		w.writeBloomFilters()
	}
	return nil
}

func (w *Writer) startGroup(first *EncodedChunk) {
	w.groups = append(w.groups, writtenGroup{
		fields: rowGroupFields{
			Rows:     first.Rows,
			Offset:   w.size,
			Ordinal:  int16(len(w.groups)),
			SortedBy: first.SortedBy,
		},
		chunks: make([]writtenChunk, 0, len(w.schema.Leaves)),
	})
	w.rows += first.Rows
}

// describe is for a chunk that is written next.
func (w *Writer) describe(chunk *EncodedChunk, leaf *Node) (writtenChunk, error) {
	meta := &chunk.meta
	meta.TotalCompressedSize = chunk.Bytes
	meta.DataPageOffset = w.size + chunk.dataOffset
	if chunk.dataOffset > 0 {
		meta.DictionaryPageOffset = w.size
	}
	meta.Statistics.MinValue, meta.Statistics.MaxValue, _ = chunk.Bounds.stored(leaf.Type)
	metadata, err := marshal(meta)
	if err != nil {
		return writtenChunk{}, err
	}
	var offsetIndex []byte
	if chunk.locations != nil {
		for i := range chunk.locations {
			chunk.locations[i].Offset += w.size
		}
		offsetIndex, err = marshal(&format.OffsetIndex{PageLocations: chunk.locations})
	}
	return writtenChunk{
		stored:           slices.Concat(metadata, chunk.columnIndex, offsetIndex),
		columnIndexAt:    int32(len(metadata)),
		offsetIndexAt:    int32(len(metadata) + len(chunk.columnIndex)),
		hasEncodingStats: len(meta.EncodingStats) > 0,
	}, err
}

func (w *Writer) writeBloomFilters() {
	for _, filter := range w.waitingBlooms {
		filter.place = bloomFields{Offset: w.size, Length: int32(len(filter.data))}
		w.write(filter.data)
		filter.data = nil
	}
	w.waitingBlooms = nil
	w.waitingBloomBytes = 0
}

// Close writes the bloom filters, the page indexes and the footer. It keeps the
// indexes of each kind together, so that a reader can fetch them at once.
func (w *Writer) Close(createdBy string, metadata map[string]string) error {
	if w.pending {
		return errors.New("the last row group lacks columns")
	}
	w.writeBloomFilters()
	footer := footerWriter{Writer: w}
	footer.nextColumnIndex = w.writeEach((*writtenChunk).columnIndex)
	footer.nextOffsetIndex = w.writeEach((*writtenChunk).offsetIndex)
	if err := footer.writeFooter(createdBy, metadata); err != nil {
		return err
	}
	w.groups = nil
	return w.out.Flush()
}

// writeEach writes one part of every chunk, and returns where the first begins.
func (w *Writer) writeEach(part func(*writtenChunk) []byte) int64 {
	start := w.size
	for _, group := range w.groups {
		for i := range group.chunks {
			w.write(part(&group.chunks[i]))
		}
	}
	return start
}
