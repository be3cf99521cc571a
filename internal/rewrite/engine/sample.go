package engine

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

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
	in, err := r.openInput(ctx, file)
	if err != nil {
		return err
	}
	defer in.close()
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
