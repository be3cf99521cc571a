package delta

import (
	"context"
	"fmt"

	"github.com/maintainer/maintainer/internal/deltalog/record"
	"github.com/maintainer/maintainer/internal/parquet"
)

// eachBatch calls read for every batch of a reader.
func eachBatch(ctx context.Context, r *record.Reader, read func(rows int) error) error {
	for {
		rows, err := r.Next()
		if err != nil || rows == 0 {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := read(rows); err != nil {
			return err
		}
	}
}

// readChanges reads a checkpoint's actions that name no data file. They are
// few, so they go through JSON and share the commits' decoder.
func readChanges(ctx context.Context, file *parquet.File, into *changes) error {
	var columns []*parquet.Node
	for _, kind := range []string{"protocol", "metaData", "txn", "domainMetadata", "sidecar", "checkpointMetadata"} {
		columns = append(columns, file.Schema.Root.Child(kind))
	}
	r := record.NewReader(file, columns...)
	// Some writers leave the annotation off their strings.
	r.BinaryIsText = true
	return eachBatch(ctx, r, func(rows int) error {
		for _, column := range columns {
			if !r.AnyPresent(column) {
				continue
			}
			for range rows {
				if raw, ok := r.AppendJSON(nil, column); ok {
					if err := into.add(column.Name, raw); err != nil {
						return err
					}
				}
			}
		}
		return nil
	})
}

// fileColumns are the parts of a checkpoint's add or remove column.
type fileColumns struct {
	kind FileKind
	root *parquet.Node

	path, partitionValues, size, modificationTime, deletionTimestamp, extended *parquet.Node
	stats, parsedStats, tags, vector, baseRowID, rowVersion, provider          *parquet.Node
	storageType, vectorPath, vectorOffset, vectorSize, cardinality             *parquet.Node

	selected []*parquet.Node
}

func newFileColumns(kind FileKind, root *parquet.Node, want Want) (*fileColumns, error) {
	c := &fileColumns{kind: kind, root: root}
	var err error
	// part selects a column for reading. Of the vector's struct, only the known leaves are selected.
	part := func(parent *parquet.Node, name string, shape parquet.Kind) *parquet.Node {
		node := parent.Child(name)
		switch {
		case node == nil || node.Kind == parquet.Leaf && node.Type.Logical == parquet.AlwaysNull:
			return nil
		case node.Kind != shape || shape == parquet.Map && len(node.Children) != 2:
			err = fmt.Errorf("column %s does not have the type that the protocol gives it", node.Path())
		case name != "deletionVector":
			c.selected = append(c.selected, node)
		}
		return node
	}
	leaf := func(parent *parquet.Node, name string) *parquet.Node { return part(parent, name, parquet.Leaf) }
	c.path = leaf(root, "path")
	c.size = leaf(root, "size")
	c.modificationTime = leaf(root, "modificationTime")
	c.deletionTimestamp = leaf(root, "deletionTimestamp")
	c.vector = part(root, "deletionVector", parquet.Struct)
	c.storageType = leaf(c.vector, "storageType")
	c.vectorPath = leaf(c.vector, "pathOrInlineDv")
	c.vectorOffset = leaf(c.vector, "offset")
	c.vectorSize = leaf(c.vector, "sizeInBytes")
	c.cardinality = leaf(c.vector, "cardinality")
	details := want&Details != 0
	if details {
		c.partitionValues = part(root, "partitionValues", parquet.Map)
		c.extended = leaf(root, "extendedFileMetadata")
		c.baseRowID = leaf(root, "baseRowId")
		c.rowVersion = leaf(root, "defaultRowCommitVersion")
	}
	if want.hasStats() && kind == Add {
		c.stats = leaf(root, "stats")
		c.parsedStats = part(root, "stats_parsed", parquet.Struct)
	}
	if details && kind == Add {
		c.tags = part(root, "tags", parquet.Map)
		c.provider = leaf(root, "clusteringProvider")
	}
	if root != nil && c.path == nil && root.Kind == parquet.Struct {
		err = fmt.Errorf("column %s has no path", root.Name)
	}
	return c, err
}

// filledIn leaves out the parts that are null all through a batch, as most of these are in most tables.
func (c fileColumns) filledIn(r *record.Reader) *fileColumns {
	for _, part := range []**parquet.Node{&c.parsedStats, &c.tags, &c.vector, &c.baseRowID, &c.rowVersion, &c.provider} {
		if !r.AnyPresent(*part) {
			*part = nil
		}
	}
	return &c
}
