package record

import (
	"slices"

	"github.com/maintainer/maintainer/internal/parquet"
	"github.com/maintainer/maintainer/internal/table/scalar"
	"github.com/maintainer/maintainer/internal/text/jsonscan"
)

// A Batch collects rows that each fill one top-level column. After Begin, the
// caller gives every leaf of that column once, by any of the methods.
type Batch struct {
	schema  *parquet.Schema
	vectors []parquet.Vector
	rows    int

	// current is the top-level column of the last row, and so has all the rows. filled counts those of the others.
	current *parquet.Node
	filled  map[*parquet.Node]int

	scratch []byte
	scanner jsonscan.Scanner
}

func newBatch(schema *parquet.Schema) *Batch {
	b := &Batch{schema: schema, vectors: make([]parquet.Vector, len(schema.Leaves)), filled: map[*parquet.Node]int{}}
	b.reset()
	return b
}

func (b *Batch) reset() {
	for i := range b.vectors {
		b.vectors[i].Reset(b.schema.Leaves[i].Type.Width())
	}
	b.rows = 0
	b.current = nil
	clear(b.filled)
}

func (b *Batch) begin(column *parquet.Node) {
	if column != b.current {
		b.pad(column)
		b.filled[b.current] = b.rows
		b.current = column
	}
	b.rows++
	b.scanner.Arena = b.scanner.Arena[:0]
}

// pad gives a column its nulls for the rows that other columns filled.
func (b *Batch) pad(column *parquet.Node) {
	missing := b.rows - b.filled[column]
	if missing == 0 || column == b.current {
		return
	}
	eachLeaf(column, func(leaf *parquet.Node) {
		v := &b.vectors[leaf.Column]
		v.Entries += missing
		v.Def = append(v.Def, make([]uint8, missing)...)
		if leaf.Rep > 0 {
			v.Rep = append(v.Rep, make([]uint8, missing)...)
		}
	})
}

func (b *Batch) absent(node *parquet.Node, rep, def uint8) {
	if node.Kind == parquet.Leaf {
		b.vectors[node.Column].AppendNull(node, rep, def)
		return
	}
	for _, child := range node.Children {
		if child.Kind == parquet.Leaf {
			// Most rows have a dozen of these, and a call costs more than the null.
			b.vectors[child.Column].AppendNull(child, rep, def)
		} else {
			b.absent(child, rep, def)
		}
	}
}

// Null gives an optional node a null.
func (b *Batch) Null(node *parquet.Node) { b.absent(node, 0, node.Def-1) }

// Empty gives a list or map no entries.
func (b *Batch) Empty(node *parquet.Node) { b.absent(node, 0, node.Def) }

// Bytes gives a leaf a value, or a null for nil.
func (b *Batch) Bytes(leaf *parquet.Node, value []byte) { b.Entry(leaf, 0, value) }

// Entry is Bytes for the i-th entry of a list or map.
func (b *Batch) Entry(leaf *parquet.Node, i int, value []byte) {
	v := &b.vectors[leaf.Column]
	// Every entry after the first repeats the list.
	rep := uint8(min(i, 1))
	if value == nil && leaf.Optional {
		v.AppendNull(leaf, rep, leaf.Def-1)
	} else {
		v.AppendValue(leaf, rep, value)
	}
}

// Int gives a leaf an integer, or a null for Null.
func (b *Batch) Int(leaf *parquet.Node, value int64) {
	if value == Null {
		b.Null(leaf)
		return
	}
	b.scratch = scalar.AppendInteger(b.scratch[:0], leaf.Type, value)
	b.Bytes(leaf, b.scratch)
}

// Bool gives a leaf a boolean.
func (b *Batch) Bool(leaf *parquet.Node, value bool) {
	b.scratch = append(b.scratch[:0], 0)
	if value {
		b.scratch[0] = 1
	}
	b.Bytes(leaf, b.scratch)
}

// Text gives a leaf the value that text spells, or else a null.
func (b *Batch) Text(leaf *parquet.Node, text []byte) { b.textEntry(leaf, 0, text) }

func (b *Batch) textEntry(leaf *parquet.Node, i int, text []byte) {
	if text == nil || leaf.Type.Width() == 0 {
		b.Entry(leaf, i, text)
		return
	}
	value, err := scalar.Parse(b.scratch[:0], leaf.Type, string(text))
	b.scratch = value
	if err != nil {
		value = nil
	}
	b.Entry(leaf, i, value)
}

// JSON gives a node what raw holds for it. Whatever is missing or does not fit
// its type is null. Lists and maps may hold only leaves.
func (b *Batch) JSON(node *parquet.Node, raw []byte) {
	s := &b.scanner
	s.Reset(raw)
	switch {
	case len(raw) == 0:
		b.Null(node)
	case node.Kind == parquet.Leaf && raw[0] != '{' && raw[0] != '[':
		b.Text(node, s.Text())
	case isVariant(node):
		b.variant(node, raw)
	case node.Kind == parquet.Struct && s.Object():
		b.fields(node)
	case node.Kind == parquet.List && s.Array():
		b.elements(node)
	case node.Kind == parquet.Map && s.Object():
		b.entries(node)
	default:
		b.Null(node)
	}
}

// elements gives a list the rest of the array that the scanner is in.
func (b *Batch) elements(list *parquet.Node) {
	s := &b.scanner
	count := 0
	for s.Element() {
		b.textEntry(list.Children[0], count, s.Text())
		count++
	}
	if count == 0 {
		b.Empty(list)
	}
}

// entries gives a map the rest of the object that the scanner is in.
func (b *Batch) entries(node *parquet.Node) {
	s := &b.scanner
	count := 0
	for key := s.Key(); key != nil; key = s.Key() {
		b.Entry(node.Children[0], count, key)
		b.textEntry(node.Children[1], count, s.Text())
		count++
	}
	if count == 0 {
		b.Empty(node)
	}
}

// fields gives a struct the rest of the object that the scanner is in.
func (b *Batch) fields(node *parquet.Node) {
	s := &b.scanner
	fields := make([][]byte, len(node.Children))
	i := 0
	for key := s.Key(); key != nil; key = s.Key() {
		// Fields mostly come in the schema's order.
		if i >= len(fields) || node.Children[i].Name != string(key) {
			i = slices.IndexFunc(node.Children, func(child *parquet.Node) bool { return child.Name == string(key) })
		}
		value := s.Skip()
		if i >= 0 {
			fields[i] = value
		}
		i++
	}
	if s.End() != nil {
		b.Null(node)
		return
	}
	for i, child := range node.Children {
		b.JSON(child, fields[i])
	}
}
