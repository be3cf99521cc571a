package delta

import (
	"context"
	"fmt"
	"slices"

	"github.com/maintainer/maintainer/internal/deltalog/record"
	"github.com/maintainer/maintainer/internal/parquet"
)

// eachBatch calls read for every batch of a reader, and closes it.
func eachBatch(ctx context.Context, r *record.Reader, read func(rows int) error) error {
	defer r.Close()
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

// readFiles visits a checkpoint's adds, and its removes if they are wanted.
func readFiles(ctx context.Context, file *parquet.File, want Want, visit func(batch) error) error {
	kinds := map[FileKind]string{Add: "add", Remove: "remove"}
	var columns []*fileColumns
	var selected []*parquet.Node
	for _, kind := range []FileKind{Add, Remove} {
		if kind == Remove && want&Tombstones == 0 {
			continue
		}
		c, err := newFileColumns(kind, file.Schema.Root.Child(kinds[kind]), want)
		if err != nil {
			return err
		}
		columns = append(columns, c)
		selected = append(selected, c.selected...)
	}
	r := &fileReader{Reader: record.NewReader(file, selected...), visit: visit}
	return eachBatch(ctx, r.Reader, func(rows int) error {
		for _, c := range columns {
			if !r.AnyPresent(c.root) {
				continue
			}
			if err := r.readRows(c.filledIn(r.Reader), rows); err != nil {
				return err
			}
		}
		return nil
	})
}

// A fileReader turns a checkpoint's rows into batches of actions.
type fileReader struct {
	*record.Reader
	visit func(batch) error

	// These are the memory of the batch that is being filled.
	actions []FileAction
	keys    []fileKey
	pairs   []Pair
	json    []byte
}

func (r *fileReader) readRows(c *fileColumns, rows int) error {
	for range rows {
		if !r.Present(c.root) {
			r.Skip(c.root)
			continue
		}
		r.actions = append(r.actions, FileAction{})
		action := &r.actions[len(r.actions)-1]
		r.read(c, action)
		if err := action.validate(); err != nil {
			return err
		}
		if len(r.actions) < batchActions {
			continue
		}
		if err := r.flush(); err != nil {
			return err
		}
	}
	return r.flush()
}

func (r *fileReader) flush() error {
	full := findKeys(r.actions, r.keys)
	r.actions = r.actions[:0]
	r.keys = full.keys
	r.pairs = r.pairs[:0]
	r.json = r.json[:0]
	return r.visit(full)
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

// read sets the fields one by one, which spares a copy of the whole action.
func (r *fileReader) read(c *fileColumns, a *FileAction) {
	a.Kind = c.kind
	a.Path = r.Bytes(c.path)
	a.Size = r.Int(c.size)
	a.PartitionValues = r.readPairs(c.partitionValues)
	a.Tags = r.readPairs(c.tags)
	a.Stats = r.readStats(c)
	a.ClusteringProvider = r.Bytes(c.provider)
	a.ModificationTime = r.Int(c.modificationTime)
	a.DeletionTimestamp = r.Int(c.deletionTimestamp)
	a.BaseRowID = r.Int(c.baseRowID)
	a.DefaultRowCommitVersion = r.Int(c.rowVersion)
	a.ExtendedFileMetadata = r.Bool(c.extended)
	a.DeletionVector = r.readVector(c)
}

func (r *fileReader) readStats(c *fileColumns) []byte {
	text := r.Bytes(c.stats)
	if len(text) > 0 || c.parsedStats == nil {
		r.Skip(c.parsedStats)
		return text
	}
	start := len(r.json)
	json, ok := r.AppendJSON(r.json, c.parsedStats)
	if !ok {
		return text
	}
	r.json = json
	return slices.Clip(json[start:])
}

func (r *fileReader) readVector(c *fileColumns) *DeletionVector {
	if !r.Present(c.vector) {
		r.Skip(c.vector)
		return nil
	}
	v := &DeletionVector{
		StorageType:    string(r.Bytes(c.storageType)),
		PathOrInlineDv: string(r.Bytes(c.vectorPath)),
		SizeInBytes:    narrow(r.Int(c.vectorSize)),
		Cardinality:    r.Int(c.cardinality),
	}
	setOffset(v, r.Int(c.vectorOffset))
	// Some releases of delta-rs wrote a struct of blanks for "no vector".
	if v.StorageType == "" && v.PathOrInlineDv == "" {
		return nil
	}
	return v
}

func (r *fileReader) readPairs(node *parquet.Node) []Pair {
	if node == nil {
		return nil
	}
	first := len(r.pairs)
	present := r.Entries(node, func() {
		key := r.Bytes(node.Children[0])
		value := r.Bytes(node.Children[1])
		r.pairs = append(r.pairs, Pair{Key: key, Value: value})
	})
	if !present {
		return nil
	}
	return pairsFrom(r.pairs, first)
}
