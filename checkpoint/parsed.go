package checkpoint

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/deltalog/stats"
	"github.com/maintainer/maintainer/internal/parquet"
	"github.com/maintainer/maintainer/internal/table/schema"
)

// parsedFields are the statistics and partition values in their own types.
func parsedFields(state *delta.State, columns *schema.Schema, collations []string) []fileField {
	indexed := map[*schema.Field]bool{}
	for _, f := range columns.Indexed() {
		indexed[f] = true
	}
	section := func(name string, nodeOf func(*schema.Field) *parquet.Node) *parquet.Node {
		return shapedLike(name, columns.Fields, func(f *schema.Field) *parquet.Node {
			if !indexed[f] {
				return nil
			}
			return nodeOf(f)
		})
	}
	// Bounds of variants came with shredding, and readers without it do not expect them.
	variantBounds := state.Protocol.Has("variantShredding") || state.Protocol.Has("variantShredding-preview")
	bound := func(f *schema.Field) *parquet.Node {
		if f.Type == schema.Variant && variantBounds {
			return variantBound(f)
		}
		return plainBound(f)
	}
	var collated []*parquet.Node
	for _, collation := range collations {
		collated = append(collated, structOf(collation, section("minValues", stringBound), section("maxValues", stringBound)))
	}
	parsed := structOf("stats_parsed",
		long("numRecords"),
		section("minValues", bound),
		section("maxValues", bound),
		section("nullCount", func(f *schema.Field) *parquet.Node { return long(f.Physical) }),
		boolean("tightBounds"),
		structOf("statsWithCollation", collated...))
	fields := []fileField{{node: parsed, fill: fillParsedStats}}
	if values := shapedLike("partitionValues_parsed", columns.Partitions, primitive); values != nil {
		fields = append(fields, fileField{node: values, fill: fillParsedPartition})
	}
	return fields
}

// collatedStats is the part of a file's statistics that names collations.
type collatedStats struct {
	Collations map[string]struct{} `json:"statsWithCollation"`
}

// collationsInUse reads the live files' statistics for the collations that they
// have bounds by. The schema names no versions, and writers need not list them.
func collationsInUse(ctx context.Context, state *delta.State) ([]string, error) {
	if !state.Protocol.Has("collations") && !state.Protocol.Has("collations-preview") {
		return nil, nil
	}
	var found collatedStats
	names := map[string]struct{}{}
	err := state.Replay(ctx, delta.Details, func(a *delta.FileAction) error {
		clear(found.Collations)
		// Statistics that cannot be read name no collation.
		_ = json.Unmarshal(a.Stats, &found)
		maps.Copy(names, found.Collations)
		return nil
	})
	return slices.Sorted(maps.Keys(names)), err
}

func primitive(f *schema.Field) *parquet.Node {
	t, known := f.Primitive()
	if !known {
		return nil
	}
	return parquet.NewLeaf(f.Physical, t)
}

func plainBound(f *schema.Field) *parquet.Node {
	leaf := primitive(f)
	if leaf == nil || !stats.HasBounds(leaf.Type) {
		return nil
	}
	return leaf
}

func stringBound(f *schema.Field) *parquet.Node {
	leaf := primitive(f)
	if leaf == nil || leaf.Type != parquet.StringType {
		return nil
	}
	return leaf
}

// variantBound has the VARIANT annotation, since Spark takes the type of
// stats_parsed from the checkpoint and not from the table.
func variantBound(f *schema.Field) *parquet.Node {
	node := parquet.NewStruct(f.Physical,
		&parquet.Node{Name: "metadata", Type: parquet.BinaryType}, &parquet.Node{Name: "value", Type: parquet.BinaryType})
	node.Variant = true
	return node
}

// shapedLike returns a struct shaped like the fields, with the nodes that nodeOf
// gives, or nil where it gives none.
func shapedLike(name string, fields []*schema.Field, nodeOf func(*schema.Field) *parquet.Node) *parquet.Node {
	var children []*parquet.Node
	for _, f := range fields {
		if f.Type == schema.Struct {
			children = append(children, shapedLike(f.Physical, f.Children, nodeOf))
		} else {
			children = append(children, nodeOf(f))
		}
	}
	return structOf(name, children...)
}

// structOf leaves out nil fields. It returns nil where none remains, since Parquet has no empty struct.
func structOf(name string, fields ...*parquet.Node) *parquet.Node {
	fields = slices.DeleteFunc(fields, func(field *parquet.Node) bool { return field == nil })
	if len(fields) == 0 {
		return nil
	}
	return parquet.NewStruct(name, fields...)
}
