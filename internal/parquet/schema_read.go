package parquet

import (
	"errors"
	"fmt"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

var errSchemaShape = errors.New("the schema's elements do not form a tree")

// stored is a schema element with its children, as the file spells it.
type stored struct {
	*schemaElement
	children []stored
	def, rep uint8
}

func (s stored) repeated() bool { return s.RepetitionType.V == format.Repeated }

func (s stored) is(converted deprecated.ConvertedType) bool {
	return s.ConvertedType.Valid && s.ConvertedType.V == converted
}

// parseSchema decodes a footer's list of schema elements.
func parseSchema(raw []byte) (*Schema, error) {
	s := new(Schema)
	if err := thrift.Unmarshal(new(thrift.CompactProtocol), raw, &s.elements); err != nil {
		return nil, fmt.Errorf("schema: %w", err)
	}
	if len(s.elements) == 0 {
		return nil, errSchemaShape
	}
	s.elements[0].RepetitionType.V = format.Required // whatever the root claims
	root, rest, err := nest(s.elements, 0, 0, 0)
	if err != nil {
		return nil, err
	}
	if len(rest) > 0 {
		return nil, errSchemaShape
	}
	s.Root = &Node{Name: root.Name, Kind: Struct}
	return s, s.addFields(s.Root, root.children)
}

func nest(elements []schemaElement, depth int, def, rep uint8) (stored, []schemaElement, error) {
	if len(elements) == 0 {
		return stored{}, nil, errSchemaShape
	}
	if depth >= maxLevel {
		return stored{}, nil, fmt.Errorf("the schema is nested more than %d deep", maxLevel-1)
	}
	s, rest := stored{schemaElement: &elements[0], def: def, rep: rep}, elements[1:]
	if s.RepetitionType.V != format.Required {
		s.def++
	}
	if s.repeated() {
		s.rep++
	}
	for range s.NumChildren.V {
		child, after, err := nest(rest, depth+1, s.def, s.rep)
		if err != nil {
			return s, nil, err
		}
		s.children, rest = append(s.children, child), after
	}
	return s, rest, nil
}

func (s *Schema) addFields(parent *Node, fields []stored) error {
	for _, field := range fields {
		owner := parent
		if field.repeated() { // a bare repeated field is a required list of itself
			owner = newNode(parent, field)
			owner.Kind, owner.Def, owner.Rep = List, field.def-1, field.rep-1
		}
		if err := s.add(owner, field); err != nil {
			return err
		}
	}
	return nil
}

func newNode(parent *Node, from stored) *Node {
	n := &Node{
		Name: from.Name, ID: from.FieldID.V, HasID: from.FieldID.Valid,
		Optional: from.RepetitionType.V == format.Optional,
		Parent:   parent, Def: from.def, Rep: from.rep,
	}
	parent.Children = append(parent.Children, n)
	return n
}

// add appends one element, taken as not repeated, to parent. It follows the
// compatibility rules of Parquet's LogicalTypes.md.
func (s *Schema) add(parent *Node, from stored) (err error) {
	n := newNode(parent, from)
	if len(from.children) == 0 && from.Type.Valid {
		n.Column, n.element, s.Leaves = len(s.Leaves), from.schemaElement, append(s.Leaves, n)
		n.Type, err = typeOf(from.schemaElement)
		return err
	}
	_, isList := from.LogicalType.Value.(*format.ListType)
	_, isMap := from.LogicalType.Value.(*format.MapType)
	_, n.Variant = from.LogicalType.Value.(*format.VariantType)
	isList = isList || from.is(deprecated.List)
	isMap = isMap || from.is(deprecated.Map) || from.is(deprecated.MapKeyValue)
	if !isList && !isMap {
		n.Kind = Struct
		return s.addFields(n, from.children)
	}
	if len(from.children) != 1 || !from.children[0].repeated() {
		return fmt.Errorf("column %s is marked as a list or map but is not shaped like one", n.Path())
	}
	entries := from.children[0]
	if isMap {
		if n.Kind = Map; len(entries.children) < 1 || len(entries.children) > 2 {
			return fmt.Errorf("map %s has %d parts in each entry", n.Path(), len(entries.children))
		}
		return s.addFields(n, entries.children)
	}
	n.Kind = List
	twoLevel := len(entries.children) != 1 || entries.children[0].repeated() ||
		entries.Name == "array" || entries.Name == from.Name+"_tuple"
	if twoLevel {
		return s.add(n, entries)
	}
	return s.add(n, entries.children[0])
}
