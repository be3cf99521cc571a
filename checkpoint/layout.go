package checkpoint

import (
	"slices"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/parquet"
	"github.com/maintainer/maintainer/internal/record"
	"github.com/maintainer/maintainer/internal/schema"
	"github.com/maintainer/maintainer/internal/stats"
)

func text(name string) *parquet.Node    { return parquet.NewLeaf(name, parquet.StringType) }
func long(name string) *parquet.Node    { return parquet.NewLeaf(name, parquet.Int64Type) }
func integer(name string) *parquet.Node { return parquet.NewLeaf(name, parquet.Int32Type) }
func boolean(name string) *parquet.Node { return parquet.NewLeaf(name, parquet.BooleanType) }
func texts(name string) *parquet.Node   { return parquet.NewList(name, text("")) }
func textMap(name string) *parquet.Node { return parquet.NewMap(name, text(""), text("")) }

// A fileField is a field of the add or remove column, and how to fill it.
type fileField struct {
	node *parquet.Node
	fill func(b *record.Batch, node *parquet.Node, a *delta.FileAction)
}

type fileColumn struct {
	node   *parquet.Node
	fields []fileField
}

func newFileColumn(name string, fields ...fileField) fileColumn {
	column := fileColumn{parquet.NewStruct(name), fields}
	for _, field := range fields {
		column.node.Children = append(column.node.Children, field.node)
	}
	return column
}

// A layout is the Parquet schema of a table's checkpoints.
type layout struct {
	*parquet.Schema
	add, remove fileColumn
	structStats bool
	v2          bool
}

func newLayout(state *delta.State) (*layout, error) {
	// Spark writes the struct unless told not to, so a table that only switches
	// JSON off counts on it, and would lose its statistics for good.
	jsonStats := state.Metadata.Flag("delta.checkpoint.writeStatsAsJson", true)
	l := &layout{
		structStats: state.Metadata.Flag("delta.checkpoint.writeStatsAsStruct", !jsonStats),
		v2:          wantsV2(state),
	}
	adds := []fileField{
		pathField(), partitionValuesField(), sizeField(),
		number("modificationTime", func(a *delta.FileAction) int64 { return max(a.ModificationTime, 0) }),
		dataChangeField(), pairs("tags", func(a *delta.FileAction) []delta.Pair { return a.Tags }),
		vectorField(), baseRowIDField(), rowVersionField(),
		bytesField("clusteringProvider", func(a *delta.FileAction) []byte { return a.ClusteringProvider }),
	}
	if jsonStats {
		adds = append(adds, bytesField("stats", func(a *delta.FileAction) []byte { return a.Stats }))
	}
	columns, err := schema.Of(state)
	if err != nil {
		return nil, err
	}
	if l.structStats {
		adds = append(adds, parsedFields(columns)...)
	}
	l.add = newFileColumn("add", adds...)
	l.remove = newFileColumn("remove",
		pathField(), number("deletionTimestamp", func(a *delta.FileAction) int64 { return a.DeletionTimestamp }),
		dataChangeField(), extendedField(), partitionValuesField(), sizeField(), vectorField(), baseRowIDField(), rowVersionField())

	top := []*parquet.Node{
		parquet.NewStruct("txn", text("appId"), long("version"), long("lastUpdated")),
		l.add.node, l.remove.node,
		parquet.NewStruct("metaData", text("id"), text("name"), text("description"),
			parquet.NewStruct("format", text("provider"), textMap("options")),
			text("schemaString"), texts("partitionColumns"), textMap("configuration"), long("createdTime")),
		parquet.NewStruct("protocol", integer("minReaderVersion"), integer("minWriterVersion"),
			texts("readerFeatures"), texts("writerFeatures")),
		parquet.NewStruct("domainMetadata", text("domain"), text("configuration"), boolean("removed")),
	}
	if l.v2 {
		top = append(top, parquet.NewStruct("checkpointMetadata", long("version"), textMap("tags")),
			parquet.NewStruct("sidecar", text("path"), long("sizeInBytes"), long("modificationTime"), textMap("tags")))
	}
	l.Schema, err = parquet.NewSchema(top...)
	return l, err
}

// wantsV2 holds unless the table has the feature but asks for classic checkpoints.
func wantsV2(state *delta.State) bool {
	policy, _ := state.Metadata.Property("delta.checkpointPolicy")
	return state.Protocol.Has("v2Checkpoint") && policy != "classic"
}

// parsedFields are the statistics and partition values in their own types.
func parsedFields(columns *schema.Schema) []fileField {
	indexed := columns.Indexed()
	bound := func(f *schema.Field) (parquet.Type, bool) {
		t, primitive := f.Primitive()
		return t, primitive && stats.HasBounds(t) && slices.Contains(indexed, f)
	}
	count := func(f *schema.Field) (parquet.Type, bool) { return parquet.Int64Type, slices.Contains(indexed, f) }
	parsed := parquet.NewStruct("stats_parsed", long("numRecords"))
	for _, section := range []*parquet.Node{
		mirror("minValues", columns.Fields, bound), mirror("maxValues", columns.Fields, bound), mirror("nullCount", columns.Fields, count),
	} {
		if section != nil {
			parsed.Children = append(parsed.Children, section)
		}
	}
	parsed.Children = append(parsed.Children, boolean("tightBounds"))
	fields := []fileField{{parsed, func(b *record.Batch, node *parquet.Node, a *delta.FileAction) { b.JSON(node, a.Stats) }}}
	if values := mirror("partitionValues_parsed", columns.Partitions, (*schema.Field).Primitive); values != nil {
		fields = append(fields, fileField{values, fillParsedPartition})
	}
	return fields
}

// mirror returns a struct shaped like the fields, with the leaves that typeOf
// accepts, or nil where it accepts none.
func mirror(name string, fields []*schema.Field, typeOf func(*schema.Field) (parquet.Type, bool)) *parquet.Node {
	node := parquet.NewStruct(name)
	for _, f := range fields {
		if f.Type == schema.Struct {
			if inner := mirror(f.Physical, f.Children, typeOf); inner != nil {
				node.Children = append(node.Children, inner)
			}
		} else if t, ok := typeOf(f); ok {
			node.Children = append(node.Children, parquet.NewLeaf(f.Physical, t))
		}
	}
	if len(node.Children) == 0 {
		return nil
	}
	return node
}
