package parquet

import (
	"io"
	"math"
	"slices"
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
	NaNs  int64
	// SortedBy, on the first chunk of a row group, is the order of its rows.
	SortedBy []format.SortingColumn

	meta        format.ColumnMetaData
	columnIndex []byte
	bloomFilter []byte

	// These offsets count from the chunk's start.
	dataOffset int64
	locations  []format.PageLocation

	// The pages of a chunk that was encoded are in memory: the dictionary, and
	// then the data pages, which run on from one block to the next.
	dictionary []byte
	blocks     [][]byte

	// The pages of a chunk that is copied are still in their file.
	source       *File
	sourceOffset int64
}

// BytesInFile is what the chunk adds to a file: its pages and its Bloom filter.
func (c *EncodedChunk) BytesInFile() int64 { return c.Bytes + int64(len(c.bloomFilter)) }

// Blocks are all of one size, so that any can be used again and none is copied to grow.
const blockBytes = 128 << 10

// keptBufferBytes is the largest buffer that a writer uses again.
const keptBufferBytes = 4 << 20

var (
	spareBlocks = sync.Pool{New: func() any { return new([blockBytes]byte) }}
	copyBuffers = sync.Pool{New: func() any { return new([]byte) }}
)

func newEncodedChunk(leaf *Node, codec Codec) *EncodedChunk {
	return &EncodedChunk{meta: format.ColumnMetaData{Type: leaf.Type.Physical, PathInSchema: leaf.path, Codec: codec}}
}

// addPage keeps a copy of a data page.
func (c *EncodedChunk) addPage(header, body []byte) {
	c.addBytes(header)
	c.addBytes(body)
}

func (c *EncodedChunk) addBytes(data []byte) {
	for len(data) > 0 {
		if len(c.blocks) == 0 || len(c.blocks[len(c.blocks)-1]) == blockBytes {
			c.blocks = append(c.blocks, spareBlocks.Get().(*[blockBytes]byte)[:0])
		}
		last := &c.blocks[len(c.blocks)-1]
		fitting := min(len(data), blockBytes-len(*last))
		*last = append(*last, data[:fitting]...)
		data = data[fitting:]
	}
}

// trimPages moves the last bytes out of a block that they leave mostly empty,
// since a row group may have thousands of small chunks.
func (c *EncodedChunk) trimPages() {
	if len(c.blocks) == 0 {
		return
	}
	last := &c.blocks[len(c.blocks)-1]
	if len(*last) < blockBytes/2 {
		roomy := *last
		*last = slices.Clone(roomy)
		releaseBlock(roomy)
	}
}

// releaseBlock leaves a trimmed block to the collector.
func releaseBlock(block []byte) {
	if cap(block) == blockBytes {
		spareBlocks.Put((*[blockBytes]byte)(block[:blockBytes]))
	}
}

// count adds a page to the chunk's statistics.
func (c *EncodedChunk) count(leaf *Node, page *Vector, bounds Bounds) {
	c.Rows += int64(page.Rows())
	c.Bounds.Merge(leaf.Type, bounds.clipped(leaf.Type))
	if bounds.NaN {
		c.NaNs += countNaNs(page)
	}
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

func countNaNs(page *Vector) (count int64) {
	for i := range page.Count() {
		if math.IsNaN(Float(page.Value(i))) {
			count++
		}
	}
	return count
}

// Release gives up the chunk's pages.
func (c *EncodedChunk) Release() {
	for _, block := range c.blocks {
		releaseBlock(block)
	}
	c.dictionary = nil
	c.blocks = nil
	c.source = nil
	c.bloomFilter = nil
}

func (c *EncodedChunk) writeTo(w io.Writer) error {
	defer c.Release()
	if c.source == nil {
		for _, buffer := range slices.Concat([][]byte{c.dictionary}, c.blocks) {
			if _, err := w.Write(buffer); err != nil {
				return err
			}
		}
		return nil
	}
	buffer := copyBuffers.Get().(*[]byte)
	defer copyBuffers.Put(buffer)
	for done := int64(0); done < c.Bytes; {
		data, err := c.source.read(c.sourceOffset+done, min(c.Bytes-done, readAheadBytes/2), buffer)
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
