package engine

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/maintainer/maintainer/internal/parallel"
	"github.com/maintainer/maintainer/internal/parquet"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/internal/table/scalar"
	"github.com/maintainer/maintainer/internal/table/schema"
)

const (
	// maxGroupRows limits row groups of data that compresses to almost nothing.
	maxGroupRows = 4 << 20

	// maxSyncing is how many finished outputs may wait for the disk or the network at once.
	maxSyncing = 4
)

// A Bin is one attempt at rewriting some files. A Method reads its rows by Scan
// and writes them by WriteChunk.
type Bin struct {
	*Rewriter
	InputBytes int64

	// CubeTags, unless nil, put the outputs in a cube. They are set before any row is written.
	CubeTags map[string]string

	// SortOrderID is set by a Method that has put the rows exactly in the table's own order.
	SortOrderID int

	// MayReorder allows a merge to put the rows of a row group in any order. isReordered means that it has.
	MayReorder  bool
	isReordered bool

	files []entry

	// nullable means that the outputs disregard NOT NULL.
	nullable bool
	effort   parquet.Effort

	// The inputs settle these as they are opened.
	layout    *layout
	mappings  map[*parquet.Schema]*mapping
	shredding string
	codec     parquet.Codec
	calendar  binCalendar

	// inputEncodings are those of the inputs that have been opened so far.
	inputEncodings parquet.Encodings

	// tuning is set once the bin is being written.
	tuning *tuning

	// letNextStart, unless nil, is for the first window to call.
	letNextStart func()

	queue   *queue
	scanned bool

	// reported is the progress so far, in bytes of input.
	reported int64

	current *openOutput
	outputs []table.Output
	syncing errgroup.Group
}

func (r *Rewriter) openBin(ctx context.Context, files []entry, nullable bool) (*Bin, error) {
	nullable = nullable && !r.rules.EnforcesNotNull
	b := &Bin{Rewriter: r, files: files, nullable: nullable, effort: r.Effort, mappings: map[*parquet.Schema]*mapping{}}
	for _, file := range files {
		b.InputBytes += file.Size()
	}
	b.queue = newQueue(b)
	b.syncing.SetLimit(maxSyncing)
	if err := b.queue.fill(ctx, r.WindowBytes); err != nil {
		b.close()
		return nil, err
	}
	return b, nil
}

func (b *Bin) close() { b.queue.close() }

// write runs a method, and closes the inputs.
func (b *Bin) write(ctx context.Context, method Method) (err error) {
	defer b.close()
	defer parallel.Recover(&err)
	b.codec, err = b.chooseCodec(ctx)
	if err != nil {
		return err
	}
	b.tuning = b.spareTunings.take(b.looks())
	if err := method(ctx, b); err != nil {
		return err
	}
	b.spareTunings.put(b.tuning)
	return nil
}

// mapInput gives an input its mapping. The first one settles the bin's layout.
func (b *Bin) mapInput(in *input) error {
	if err := b.schema.CheckPartitionKeys(in.entry.Partition()); err != nil {
		return leaveFile("%w; commit it again with the right key", err)
	}
	if b.mappings[in.Schema] == nil {
		if err := b.addMapping(in.Schema); err != nil {
			return err
		}
	}
	in.mapping = b.mappings[in.Schema]
	b.inputEncodings |= in.Encodings()
	return nil
}

func (b *Bin) addMapping(stored *parquet.Schema) error {
	if err := b.checkNames(stored); err != nil {
		return leaveFile("%w; %s", err, b.remedyForNames())
	}
	if b.layout == nil {
		first, err := b.newLayout(stored, b.nullable)
		if err != nil {
			return err
		}
		b.layout = first
	}
	if !slices.Equal(b.absentDefaults(stored), b.layout.absent) {
		return fmt.Errorf("it differs in which columns with a default it lacks: %w", errKeepApart)
	}
	mapped, err := b.newMapping(b.layout, stored, b.files[0].Partition())
	if err != nil {
		return err
	}
	if mapped.shredding != "" && !b.rules.AllowsShredding {
		return fmt.Errorf("it holds shredded variants, and %s is off: %w", b.rules.ShreddingSetting, errKeepApart)
	}
	if mapped.shreddedOtherwise {
		return fmt.Errorf("its variants are shredded in another way: %w", errKeepApart)
	}
	b.mappings[stored] = mapped
	b.shredding = mapped.shredding
	return nil
}

func (b *Bin) usedNameMapping() bool {
	for _, mapped := range b.mappings {
		if mapped.usesNames {
			return true
		}
	}
	return false
}

// EachLeaf is LongestFirst over the leaves.
func (b *Bin) EachLeaf(ctx context.Context, costs *Costs, do func(worker *Worker, leaf *parquet.Node) error) error {
	leaves := b.Leaves()
	letNextStart := b.letNextStart
	b.letNextStart = nil
	var started atomic.Int64
	return b.LongestFirst(ctx, costs, len(leaves), func(worker *Worker, i int) error {
		isLast := started.Add(1) == int64(len(leaves))
		if isLast && letNextStart != nil {
			time.AfterFunc(shortTail, letNextStart)
		}
		return do(worker, leaves[i])
	})
}

// Leaves are the outputs' leaves, in order.
func (b *Bin) Leaves() []*parquet.Node { return b.layout.Leaves }

// Leaf is the output leaf of a primitive field.
func (b *Bin) Leaf(f *schema.Field) *parquet.Node { return b.layout.nodes[f] }

// EstimatedRows must be called before any scan. It is exact where the table counts every file's rows.
func (b *Bin) EstimatedRows() int64 {
	openedBytes := float64(b.InputBytes)
	for _, file := range b.queue.unopened {
		openedBytes -= float64(file.Size())
	}
	rows := float64(b.queue.liveRows)
	rowsPerByte := rows / max(openedBytes, 1)
	for _, file := range b.queue.unopened {
		if file.Rows() == table.Null || file.Rows() == 0 {
			rows += rowsPerByte * float64(file.Size())
		} else {
			rows += float64(file.Rows() - file.DeletedRows())
		}
	}
	return int64(rows)
}

// Scan visits all the rows, in windows of about maxRows at most. Every scan
// gives the rows in the same order.
func (b *Bin) Scan(ctx context.Context, maxRows int64, visit func(*Window) error) error {
	if b.scanned {
		b.queue.close()
		b.queue = newQueue(b)
	}
	b.scanned = true
	// A row group that is cut has its dictionary and a page decoded twice, so a window that is well filled ends before it.
	beforeCut := func(taken *Window, next *piece) bool {
		const wellFilled = 0.7
		isCut := shareThatFits(b.WindowBytes, taken.Bytes, next.bytes) < 1
		return isCut && taken.Fill() >= wellFilled
	}
	for {
		if err := b.queue.fill(ctx, b.WindowBytes); err != nil {
			return err
		}
		if len(b.queue.pieces) == 0 {
			return nil
		}
		window := b.queue.take(b.WindowBytes, maxRows, beforeCut)
		if window.Rows == 0 {
			continue
		}
		if err := visit(window); err != nil {
			return err
		}
	}
}

// Advance reports progress, in bytes of input.
func (b *Bin) Advance(bytes int64) {
	bytes = min(bytes, b.InputBytes-b.reported)
	b.reported += bytes
	if b.Progress != nil {
		b.Progress(bytes)
	}
}

// partitionValue returns what a leaf holds if it is a partition column that
// files must store too, with nil for null. Otherwise isGiven is false, and the file is read.
func (b *Bin) partitionValue(leaf *parquet.Node, file entry, from *source) (value []byte, isGiven bool, err error) {
	// An output is read back to see what it really stores.
	if !b.rules.StoresPartitionColumns || file.isOutput {
		return nil, false, nil
	}
	column := b.layout.fields[leaf]
	if !b.schema.IsPartition(column) {
		return nil, false, nil
	}
	text := column.PartitionValue(file.Partition())
	if text == nil {
		return nil, true, nil
	}
	// Where a timestamp is recorded without a zone, only the file itself has its instant.
	if leaf.Type.Logical == parquet.Timestamp && !scalar.HasZone(*text) && from.stored != nil {
		return nil, false, nil
	}
	// An empty value must not come out as nil, so it is appended to an empty slice.
	value, err = scalar.Parse([]byte{}, leaf.Type, *text)
	if err != nil {
		return nil, false, fmt.Errorf("partition column %s: %w", column.Path(), err)
	}
	return value, true, nil
}
