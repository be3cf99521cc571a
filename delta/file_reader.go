package delta

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/maintainer/maintainer/internal/deltalog/record"
	"github.com/maintainer/maintainer/internal/parallel"
	"github.com/maintainer/maintainer/internal/parquet"
)

// readFiles visits a checkpoint's adds, and its removes if they are wanted. It reads the next ones meanwhile.
func readFiles(ctx context.Context, file *parquet.File, want Want, visit func(batch) error) error {
	r, err := newFileReader(file, want)
	if err != nil {
		return err
	}
	if stats := r.columns[0].stats; stats != nil && want&onlyRowCounts != 0 {
		// The statistics take longer to decompress than all the rest.
		stop := r.ReadShortened(ctx, stats, new(fileBuilder).appendRowCount)
		defer stop()
	}
	ctx, cancel := context.WithCancel(ctx)
	// Beside those that wait, one batch is visited and one is filled. The values of all must be valid.
	batches := make(chan batch, record.ValidBatches-2)
	var reading errgroup.Group
	reading.Go(func() (err error) {
		defer close(batches)
		defer parallel.Recover(&err)
		return r.sendAll(ctx, batches)
	})
	defer func() {
		cancel()
		_ = reading.Wait()
	}()
	for b := range batches {
		if err := b.inParts(visit); err != nil {
			return err
		}
	}
	return reading.Wait()
}

// A fileReader turns a checkpoint's rows into batches of actions.
type fileReader struct {
	*record.Reader
	columns []*fileColumns

	// batchMemory is that of the batch that is being filled, and sent that of the valid ones before it, oldest first.
	batchMemory
	sent [record.ValidBatches - 1]batchMemory
}

type batchMemory struct {
	actions []FileAction
	keys    []fileKey
	pairs   []Pair
	json    []byte
}

func newFileReader(file *parquet.File, want Want) (*fileReader, error) {
	names := map[FileKind]string{Add: "add", Remove: "remove"}
	r := new(fileReader)
	var selected []*parquet.Node
	for _, kind := range []FileKind{Add, Remove} {
		if kind == Remove && want&Tombstones == 0 {
			continue
		}
		c, err := newFileColumns(kind, file.Schema.Root.Child(names[kind]), want)
		if err != nil {
			return nil, err
		}
		r.columns = append(r.columns, c)
		selected = append(selected, c.selected...)
	}
	r.Reader = record.NewReader(file, selected...)
	return r, nil
}

func (r *fileReader) sendAll(ctx context.Context, batches chan<- batch) error {
	return eachBatch(ctx, r.Reader, func(rows int) error {
		spare := r.sent[0]
		copy(r.sent[:], r.sent[1:])
		r.sent[len(r.sent)-1] = r.batchMemory
		r.batchMemory = batchMemory{actions: spare.actions[:0], keys: spare.keys, pairs: spare.pairs[:0], json: spare.json[:0]}
		for _, c := range r.columns {
			if err := r.readRows(c, rows); err != nil {
				return err
			}
		}
		next := findKeys(r.actions, r.keys)
		r.keys = next.keys
		select {
		case batches <- next:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
}

func (r *fileReader) readRows(c *fileColumns, rows int) error {
	if !r.AnyPresent(c.root) {
		return nil
	}
	c = c.filledIn(r.Reader)
	r.actions = slices.Grow(r.actions, rows)
	for range rows {
		if !r.Present(c.root) {
			r.Skip(c.root)
			continue
		}
		r.actions = r.actions[:len(r.actions)+1]
		action := &r.actions[len(r.actions)-1]
		r.read(c, action)
		if err := action.validate(); err != nil {
			return err
		}
	}
	return nil
}

// read sets every field, one by one, which spares a copy of the whole action.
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
	a.DataChange = false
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
