// Package schema describes a table's columns in any format: the names and ids
// under which files store them, and which of them partition the table, cluster
// it and have statistics.
package schema

import (
	"slices"
	"strings"

	"github.com/maintainer/maintainer/internal/parquet"
)

// These are the values of Field.Type that are no primitives.
const (
	Struct  = "struct"
	Array   = "array"
	Map     = "map"
	Variant = "variant"
	Void    = "void"
)

// Mapping is how files identify columns.
type Mapping int

const (
	// NoMapping means that files store a column under its name, so none is ever renamed or dropped.
	NoMapping Mapping = iota

	// ByName means that files store a column under its physical name.
	ByName

	// ByID means that files mark a column with its id.
	ByID

	// ByIDOrNameMapping is ByID, where the Schema's NameMapping gives ids to the
	// files that have none. A column's name then says nothing of what it is.
	ByIDOrNameMapping
)

// UsesIDs reports whether a stored column's id decides which field it is.
func (m Mapping) UsesIDs() bool { return m == ByID || m == ByIDOrNameMapping }

// DefaultPrefixLength is how many characters of a string a bound keeps, as in Spark.
const DefaultPrefixLength = 32

// Schema is a table's columns.
type Schema struct {
	Fields     []*Field
	Partitions []*Field
	Mapping    Mapping

	// HasHiddenPartitions means that the Partitions are no columns, but values derived
	// from columns. They are those of all the ways in which the table has been
	// partitioned, from the newest, and each Partition names only its own.
	HasHiddenPartitions bool

	// NameMapping is nil where the table has none.
	NameMapping NameMapping

	// GeneratedPrefix begins the physical names that writers make up. A column
	// that is older than its table's mapping keeps its first name instead.
	GeneratedPrefix string

	// Ambiguous means that readers disagree on the names under which files store the columns.
	Ambiguous bool

	// MayHaveDroppedColumns is false where it is certain that no column was ever dropped.
	MayHaveDroppedColumns bool

	// IsClustered means that the table itself says what it is sorted by. Its
	// ClusteringKeys may still be empty.
	IsClustered    bool
	ClusteringKeys []*Field

	// SortOrder, unless nil, is what the table asks to be sorted by where its user names no columns.
	SortOrder *SortOrder

	// DeclaresOrder is true with a SortOrder, and also with an order that we cannot sort by.
	DeclaresOrder bool

	// BloomFilters are the leaves for which the table itself asks for one.
	BloomFilters []*Field

	// PrefixLength is how many characters of a string the table's bounds keep.
	PrefixLength int

	// HowToIndex tells a user how to give a column statistics.
	HowToIndex string
}

// A Field is a column, a struct's field, an array's element, or a map's key or value.
type Field struct {
	Name     string
	Physical string
	ID       int32
	HasID    bool
	Nullable bool
	Children []*Field

	// Parent is nil for a column at the top.
	Parent *Field

	// Type is one of this package's constants, or else the format's own name for the type.
	Type string

	// Stored is how we write a primitive. It is nil for any other field, and for a type that we do not know.
	Stored *parquet.Type

	// HasStats means that new files get statistics for this leaf.
	HasStats bool

	// HasOnlyCounts means that those statistics have no bounds.
	HasOnlyCounts bool

	// Buckets is set for a hidden partition that is a hash, into so many buckets, of the column with SourceID.
	Buckets  int
	SourceID int32

	// BloomSize is what the table asks of this leaf's Bloom filters, if it gets any.
	BloomSize parquet.BloomSize

	// Default, unless nil, is what every engine reads where a file lacks the field.
	Default *Default

	// HasDisputedDefault means that where a file lacks the field, Spark reads a
	// default value, and other engines null.
	HasDisputedDefault bool
}

// A Default is a field's value in the files that are older than the field. That of a list
// or a map is empty, and that of a struct has the defaults of its own fields.
type Default struct {
	// Value is a primitive's, as we store it.
	Value []byte

	// IsUnknown marks a default that we cannot write.
	IsUnknown bool
}

// IsPartition reports whether a field is a partition column.
func (s *Schema) IsPartition(f *Field) bool { return slices.Contains(s.Partitions, f) }

// Primitive returns how we store the field, or false if it is no known primitive.
func (f *Field) Primitive() (parquet.Type, bool) {
	if f.Stored == nil {
		return parquet.Type{}, false
	}
	return *f.Stored, true
}

// Path is the field's name as users write it.
func (f *Field) Path() string {
	name := f.Name
	if strings.ContainsAny(name, ".,` ") {
		name = Quote(name)
	}
	if f.Parent == nil {
		return name
	}
	return f.Parent.Path() + "." + name
}

// Paths returns the Path of each field.
func Paths(fields []*Field) []string {
	var paths []string
	for _, f := range fields {
		paths = append(paths, f.Path())
	}
	return paths
}

// List names fields for people, with commas between them.
func List(fields []*Field) string { return strings.Join(Paths(fields), ", ") }

// PhysicalPath is the field's names in files and statistics, from the top.
func (f *Field) PhysicalPath() []string {
	if f.Parent == nil {
		return []string{f.Physical}
	}
	return append(f.Parent.PhysicalPath(), f.Physical)
}

// Leaves returns the fields as statistics see them: structs are entered, and
// arrays and maps are not.
func Leaves(fields []*Field) []*Field {
	var leaves []*Field
	for _, f := range fields {
		if f.Type == Struct {
			leaves = append(leaves, Leaves(f.Children)...)
		} else if f.Type != Void {
			leaves = append(leaves, f)
		}
	}
	return leaves
}
