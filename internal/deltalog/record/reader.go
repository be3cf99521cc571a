// Package record reads and writes Parquet a row at a time. It is for
// checkpoints, whose rows are actions; table data never comes this way.
package record

import (
	"math"

	"github.com/parquet-go/parquet-go/format"

	"github.com/maintainer/maintainer/internal/parquet"
)

const batchRows = 1024

// ValidBatches is how many of a Reader's latest batches have values that are valid, so that another goroutine
// can work on them. Several let it go on while a page is decompressed, which takes as long as a few batches.
const ValidBatches = 4

// Null stands for an integer that is not there.
const Null = math.MinInt64

// A Reader reads some of a file's columns in batches of rows. For each row, the
// caller takes every selected leaf once, by any of the methods. A nil node
// stands for a column that the file lacks, and reads as null.
type Reader struct {
	// BinaryIsText makes AppendJSON spell binary values as strings, and not leave them out.
	BinaryIsText bool

	file *parquet.File

	// cursors has one for each leaf column, which is nil where that is not selected.
	cursors []*cursor

	// The current row group has rowsLeft rows that no batch has held yet.
	group    int
	rowsLeft int64

	// oldest is a place in each cursor's earlier batches.
	oldest int
}

// A cursor is a leaf's place in the batch. Entries count nulls too, and values do not.
type cursor struct {
	leaf         *parquet.Node
	chunk        parquet.ChunkReader
	batch        parquet.Vector
	entry, value int

	// earlier are the other valid batches. Each new one takes the memory of the oldest.
	earlier [ValidBatches - 1]parquet.Vector

	// ahead, unless nil, gives the batches in place of chunk.
	ahead *ahead
}

// NewReader selects the leaves under the given nodes.
func NewReader(file *parquet.File, nodes ...*parquet.Node) *Reader {
	r := &Reader{file: file, cursors: make([]*cursor, len(file.Schema.Leaves)), group: -1}
	for _, node := range nodes {
		eachLeaf(node, func(leaf *parquet.Node) { r.cursors[leaf.Column] = &cursor{leaf: leaf} })
	}
	return r
}

func eachLeaf(node *parquet.Node, visit func(*parquet.Node)) {
	if node == nil {
		return
	}
	if node.Kind == parquet.Leaf {
		visit(node)
	}
	for _, child := range node.Children {
		eachLeaf(child, visit)
	}
}

// Next loads a batch and returns its size, or 0 at the end.
func (r *Reader) Next() (int, error) {
	startsRowGroup := r.rowsLeft == 0
	for r.rowsLeft == 0 {
		r.group++
		if r.group >= len(r.file.RowGroups) {
			return 0, nil
		}
		r.rowsLeft = r.file.RowGroups[r.group].Rows
	}
	rows := min(r.rowsLeft, batchRows)
	r.rowsLeft -= rows
	r.oldest = (r.oldest + 1) % (ValidBatches - 1)
	for _, c := range r.cursors {
		if c == nil {
			continue
		}
		if startsRowGroup {
			c.chunk.Reset(r.file, r.group, c.leaf)
		}
		if err := c.load(rows, r.oldest); err != nil {
			return 0, err
		}
	}
	return int(rows), nil
}

func (c *cursor) load(rows int64, oldest int) error {
	c.entry = 0
	c.value = 0
	if c.ahead != nil {
		return c.ahead.next(&c.batch)
	}
	c.batch, c.earlier[oldest] = c.earlier[oldest], c.batch
	c.batch.Reset(c.leaf.Type.Width())
	return c.chunk.Read(rows, func(v *parquet.Vector) error {
		c.batch.AppendPlain(v)
		return nil
	})
}

// def is the next entry's level. Past the end, where the leaves of a damaged
// file can lead each other, everything is null.
func (c *cursor) def() int {
	switch {
	case c.entry >= c.batch.Entries:
		return -1
	case c.leaf.Def == 0:
		return 0
	default:
		return int(c.batch.Def[c.entry])
	}
}

// continues reports whether the next entry adds to a list at least this deep.
func (c *cursor) continues(rep uint8) bool {
	return c.entry < len(c.batch.Rep) && c.batch.Rep[c.entry] >= rep
}

func (c *cursor) next() []byte {
	present := c.def() == int(c.leaf.Def)
	c.entry++
	if !present {
		return nil
	}
	c.value++
	return c.batch.Values.At(c.value - 1)
}

// anyCursor returns that of any selected leaf under a node, or nil. All of them agree on whether the node is null.
func (r *Reader) anyCursor(node *parquet.Node) *cursor {
	if node == nil {
		return nil
	}
	if node.Kind == parquet.Leaf {
		return r.cursors[node.Column]
	}
	for _, child := range node.Children {
		if c := r.anyCursor(child); c != nil {
			return c
		}
	}
	return nil
}

// AnyPresent reports whether a node is not null somewhere in the batch.
func (r *Reader) AnyPresent(node *parquet.Node) bool {
	c := r.anyCursor(node)
	if c == nil {
		return false
	}
	nulls := 0
	for level := range node.Def {
		nulls += parquet.CountLevel(c.batch.Def, level)
	}
	return nulls < c.batch.Entries
}

// Present reports whether a node is not null, without taking it.
func (r *Reader) Present(node *parquet.Node) bool {
	c := r.anyCursor(node)
	return c != nil && c.def() >= int(node.Def)
}

// Skip takes a node and drops it.
func (r *Reader) Skip(node *parquet.Node) {
	if node != nil {
		r.skip(node, node.Rep+1)
	}
}

// skip drops one entry of each leaf, and those after it that repeat at the level innerRep or deeper.
func (r *Reader) skip(node *parquet.Node, innerRep uint8) {
	if node.Kind != parquet.Leaf {
		for _, child := range node.Children {
			r.skip(child, innerRep)
		}
		return
	}
	c := r.cursors[node.Column]
	if c == nil {
		return
	}
	c.next()
	for c.continues(innerRep) {
		c.next()
	}
}

// Bytes takes a leaf. It is nil only for a null.
func (r *Reader) Bytes(leaf *parquet.Node) []byte {
	if leaf == nil {
		return nil
	}
	return r.take(leaf)
}

// take is apart from Bytes, which is then short enough to be inlined for the columns that a file lacks.
func (r *Reader) take(leaf *parquet.Node) []byte {
	if leaf.Kind != parquet.Leaf {
		r.Skip(leaf)
		return nil
	}
	return r.cursors[leaf.Column].next()
}

// Int takes an integer, or Null.
func (r *Reader) Int(leaf *parquet.Node) int64 {
	value := r.Bytes(leaf)
	if value == nil || leaf.Type.Physical != format.Int32 && leaf.Type.Physical != format.Int64 {
		return Null
	}
	return parquet.Integer(value)
}

// Bool takes a boolean. A null is false.
func (r *Reader) Bool(leaf *parquet.Node) bool {
	value := r.Bytes(leaf)
	return len(value) == 1 && value[0] == 1
}

// Entries takes a list or map, calling take for each entry. It reports
// whether the node was not null.
func (r *Reader) Entries(node *parquet.Node, take func()) bool {
	c := r.anyCursor(node)
	if c == nil {
		return false
	}
	def := c.def()
	if def <= int(node.Def) {
		r.Skip(node)
		return def == int(node.Def)
	}
	take()
	for c.continues(node.Rep + 1) {
		take()
	}
	return true
}
