package engine

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/maintainer/maintainer/internal/parallel"
	"github.com/maintainer/maintainer/internal/parquet"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/internal/table/schema"
)

// A SampleOrder says what to take from one file.
type SampleOrder struct {
	File *table.File

	// Columns are primitives that are in no list or map, from any copy of the schema.
	Columns []*schema.Field
	Rows    int

	// GroupShare is the share of the row groups that the rows come from. At least one is read.
	GroupShare float64
	Random     *rand.Rand
}

// Sample reads some live rows of a file, and only the columns that are asked for. It shows
// them column by column, in the file's order, with nil for null. A value is valid during the call.
func (r *Rewriter) Sample(ctx context.Context, worker *Worker, order SampleOrder, visit func(column int, value []byte)) error {
	file := entry{File: order.File}
	// On a disk, reading only some columns costs less than reading even a small file whole.
	in, err := r.openFooter(ctx, file, r.remote && r.isSmall(file.Size()))
	if err != nil {
		return err
	}
	defer in.close()
	deleted, err := r.dataFiles.ReadDeletedRows(ctx, file.File, in.Rows)
	if err != nil {
		return r.fileError(file, err)
	}
	in.setDeleted(deleted)
	// A bin without a queue fetches nothing ahead, which would be every column.
	bin := &Bin{Rewriter: r, files: []entry{file}, nullable: true, mappings: map[*parquet.Schema]*mapping{}}
	if err := bin.mapInput(in); err != nil {
		return r.fileError(file, err)
	}
	var pieces []piece
	for rest := (waitingFile{in: in}); !rest.isDone(); {
		if next := rest.next(); next.liveRows() > 0 {
			pieces = append(pieces, next)
		}
	}
	window := &Window{bin: bin}
	groups := max(math.Round(order.GroupShare*float64(len(pieces))), 1)
	for _, i := range spreadOver(int64(len(pieces)), int(groups), order.Random) {
		window.add(pieces[i])
	}
	rows := spreadOver(window.Rows, order.Rows, order.Random)
	for column, field := range order.Columns {
		if err := ctx.Err(); err != nil {
			return err
		}
		own, err := r.schema.Find(field.Path())
		if err != nil {
			return err
		}
		if err := window.readRows(worker, bin.Leaf(own), rows, func(value []byte) { visit(column, value) }); err != nil {
			return err
		}
	}
	return nil
}

// spreadOver cuts the numbers below total into count stretches, and draws one from each.
func spreadOver(total int64, count int, random *rand.Rand) []int64 {
	drawn := make([]int64, min(int64(count), total))
	for i := range drawn {
		from := int64(i) * total / int64(len(drawn))
		to := int64(i+1) * total / int64(len(drawn))
		drawn[i] = from + random.Int64N(to-from)
	}
	return drawn
}

// readRows takes the rows' numbers in ascending order.
func (w *Window) readRows(worker *Worker, leaf *parquet.Node, rows []int64, visit func(value []byte)) error {
	if leaf == nil {
		// The file lacks a column that has a default, so the layout leaves it out.
		for range rows {
			visit(nil)
		}
		return nil
	}
	var firstRow int64
	return w.Read(worker, leaf, func(v *parquet.Vector) error {
		count, _ := slices.BinarySearch(rows, firstRow+int64(v.Entries))
		lastEntry, index := 0, 0
		for _, row := range rows[:count] {
			at := int(row - firstRow)
			index += v.ValuesIn(lastEntry, at, leaf.Def)
			lastEntry = at
			switch {
			case len(v.Def) > 0 && v.Def[at] != leaf.Def:
				visit(nil)
			case len(v.Value(index)) == 0:
				visit([]byte{})
			default:
				visit(v.Value(index))
			}
		}
		rows = rows[count:]
		firstRow += int64(v.Entries)
		return nil
	})
}

// TryShuffled encodes the first rows of some files of one partition in a random order, as a sort leaves
// all columns but its keys. It returns the share of their size that they keep, and writes nothing.
func (r *Rewriter) TryShuffled(ctx context.Context, files []*table.File, maxBytes int64) (share float64, err error) {
	defer parallel.Recover(&err)
	bin, err := r.openBin(ctx, entries(files), true)
	if err != nil {
		return 0, err
	}
	err = bin.write(ctx, func(ctx context.Context, bin *Bin) error {
		share, err = bin.shuffledShare(ctx, bin.queue.take(maxBytes, bin.maxReorderedRows(), neverStop))
		return err
	})
	return share, err
}

func (b *Bin) shuffledShare(ctx context.Context, window *Window) (float64, error) {
	if window.Rows == 0 {
		return 1, nil
	}
	order := make([]int32, window.Rows)
	for i, row := range rand.New(rand.NewPCG(1, 1)).Perm(len(order)) {
		order[i] = int32(row)
	}
	makeChunk := (&reorderer{Bin: b}).chunkMaker(window, order)
	room := NewGroupRoom(math.MaxInt64)
	err := b.EachLeaf(ctx, new(Costs), func(worker *Worker, leaf *parquet.Node) error {
		chunk, err := makeChunk(worker, room, leaf)
		if err == nil {
			chunk.Release()
		}
		return err
	})
	return float64(math.MaxInt64-room.left.Load()) / float64(max(window.Bytes, 1)), err
}
