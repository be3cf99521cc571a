package checkpoint

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/parquet-go/parquet-go/format"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/deltalog/deltaschema"
	"github.com/maintainer/maintainer/internal/deltalog/record"
	"github.com/maintainer/maintainer/internal/parquet"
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

// A layout is the Parquet schema of a table's checkpoints, or of their sidecars.
type layout struct {
	*parquet.Schema
	add, remove fileColumn
	settings
}

// settings are all that a layout is made from.
type settings struct {
	codec       parquet.Codec
	jsonStats   bool
	structStats bool
	v2          bool

	// parsedFields makes new nodes on each call, since a node belongs to one schema.
	parsedFields func() []fileField
}

func newLayout(ctx context.Context, state *delta.State) (*layout, error) {
	columns, err := deltaschema.Of(state)
	if err != nil {
		return nil, err
	}
	// Spark writes the struct unless told not to, so a table that only switches
	// JSON off counts on it, and would lose its statistics for good.
	jsonStats := state.Metadata.Flag("delta.checkpoint.writeStatsAsJson", true)
	s := settings{
		codec:       codecOf(&state.Metadata),
		jsonStats:   jsonStats,
		structStats: state.Metadata.Flag("delta.checkpoint.writeStatsAsStruct", !jsonStats),
		v2:          wantsV2(state),
	}
	if s.structStats {
		collations, err := collationsInUse(ctx, state)
		if err != nil {
			return nil, err
		}
		s.parsedFields = func() []fileField { return parsedFields(state, columns, collations) }
	}
	l := s.fileColumns()
	l.Schema, err = parquet.NewSchema(l.topColumns()...)
	return l, err
}

// forSidecars returns the layout that has only the file actions.
func (s settings) forSidecars() (_ *layout, err error) {
	l := s.fileColumns()
	l.Schema, err = parquet.NewSchema(l.add.node, l.remove.node)
	return l, err
}

// fingerprint is equal for layouts in which the same actions give the same file.
func (l *layout) fingerprint() string {
	hash := sha256.New()
	fmt.Fprintln(hash, l.codec)
	for _, leaf := range l.Leaves {
		// Quotes tell a column with a dot in its name from a nested one.
		for node := leaf; node != nil; node = node.Parent {
			fmt.Fprintf(hash, "%q", node.Name)
		}
		fmt.Fprintf(hash, "%#v\n", leaf.Type)
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

// fileColumns returns a layout that lacks its schema.
func (s settings) fileColumns() *layout {
	l := &layout{settings: s}
	adds := []fileField{
		pathField(),
		partitionValuesField(),
		sizeField(),
		numberField("modificationTime", func(a *delta.FileAction) int64 { return max(a.ModificationTime, 0) }),
		dataChangeField(),
		pairsField("tags", func(a *delta.FileAction) []delta.Pair { return a.Tags }),
		vectorField(),
		baseRowIDField(),
		rowVersionField(),
		bytesField("clusteringProvider", func(a *delta.FileAction) []byte { return a.ClusteringProvider }),
	}
	if s.jsonStats {
		adds = append(adds, bytesField("stats", func(a *delta.FileAction) []byte { return a.Stats }))
	}
	if s.structStats {
		adds = append(adds, s.parsedFields()...)
	}
	l.add = newFileColumn("add", adds...)
	l.remove = newFileColumn("remove",
		pathField(),
		numberField("deletionTimestamp", func(a *delta.FileAction) int64 { return a.DeletionTimestamp }),
		dataChangeField(),
		extendedField(),
		partitionValuesField(),
		sizeField(),
		vectorField(),
		baseRowIDField(),
		rowVersionField(),
	)
	return l
}

// topColumns are one for each kind of action.
func (l *layout) topColumns() []*parquet.Node {
	top := []*parquet.Node{
		parquet.NewStruct("txn", text("appId"), long("version"), long("lastUpdated")),
		l.add.node,
		l.remove.node,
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
	return top
}

// wantsV2 holds unless the table has the feature but asks for classic checkpoints.
func wantsV2(state *delta.State) bool {
	policy, _ := state.Metadata.Property("delta.checkpointPolicy")
	return state.Protocol.Has("v2Checkpoint") && policy != "classic"
}

func codecOf(metadata *delta.Metadata) parquet.Codec {
	name, _ := metadata.Property("delta.parquet.compression.codec")
	if codec, ok := parquet.CodecByName(strings.ToLower(name)); ok {
		return codec
	}
	return format.Snappy
}
