package parquet

import (
	"io"
	"sync"

	"github.com/parquet-go/parquet-go/format"
)

// An EncodedChunk is a column chunk that is ready for a file.
type EncodedChunk struct {
	Rows   int64
	Bytes  int64
	Bounds Bounds
	// Nulls counts the rows in which the leaf is null, or for a leaf in a list
	// or map, those in which the outermost one is. It is -1 where unknown.
	Nulls int64

	meta        format.ColumnMetaData
	dataOffset  int64                 // from the chunk's start
	locations   []format.PageLocation // likewise
	columnIndex []byte
	bloomFilter []byte

	// The pages are in memory, or else still in the file that they are copied from.
	dictionary, pages []byte
	source            *File
	sourceOffset      int64
}

var pageBuffers sync.Pool

func getPageBuffer() []byte {
	if buffer, ok := pageBuffers.Get().(*[]byte); ok {
		return (*buffer)[:0]
	}
	return nil
}

func putPageBuffer(buffer []byte) { pageBuffers.Put(&buffer) }

func newEncodedChunk(leaf *Node, codec Codec) *EncodedChunk {
	return &EncodedChunk{
		meta:  format.ColumnMetaData{Type: leaf.Type.Physical, PathInSchema: leaf.path, Codec: codec},
		pages: getPageBuffer(),
	}
}

// count adds a page to the chunk's statistics.
func (c *EncodedChunk) count(leaf *Node, page *Vector, bounds Bounds) {
	c.Rows += int64(page.Rows())
	c.Bounds.Merge(leaf.Type, bounds)
	c.meta.NumValues += int64(page.Entries)
	c.meta.Statistics.NullCount += int64(page.Entries - page.Count())
	if leaf.Rep == 0 {
		c.Nulls = c.meta.Statistics.NullCount
		return
	}
	outermost := leaf
	for outermost.Rep > 0 {
		outermost = outermost.Parent
	}
	for level := range outermost.Def {
		c.Nulls += int64(CountLevel(page.Def, level))
	}
}

// Release gives up the chunk's pages.
func (c *EncodedChunk) Release() {
	if c.pages != nil {
		putPageBuffer(c.pages)
	}
	c.dictionary, c.pages, c.source = nil, nil, nil
}

func (c *EncodedChunk) writeTo(w io.Writer) error {
	defer c.Release()
	if c.source == nil {
		if _, err := w.Write(c.dictionary); err != nil {
			return err
		}
		_, err := w.Write(c.pages)
		return err
	}
	for done := int64(0); done < c.Bytes; {
		data, err := c.source.read(c.sourceOffset+done, min(c.Bytes-done, readAheadBytes/2), &c.pages)
		if err != nil {
			return err
		}
		if _, err := w.Write(data); err != nil {
			return err
		}
		done += int64(len(data))
	}
	return nil
}
