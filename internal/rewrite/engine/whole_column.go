package engine

import (
	"errors"
	"slices"

	"github.com/maintainer/maintainer/internal/parquet"
)

// errColumnTooLarge means that one column of a window does not fit in memory, so its rows must keep their order.
var errColumnTooLarge = errors.New("a column is too large to reorder")

const (
	// A column is held about twice while it grows, and the row group's chunks need room too.
	budgetPerWholeColumn = 8

	// maxWholeColumnBytes keeps the values' offsets within 32 bits, whatever the budget.
	maxWholeColumnBytes = 1 << 30

	// leastReuse is how often a large dictionary's entries must be used, on average, for it to save memory.
	leastReuse = 4

	// Rows are gathered in batches of at most these sizes, even if all are as long as the longest.
	gatherRows     = 4096
	maxGatherBytes = 4 << 20
)

// A wholeColumn is one leaf of a window, in memory, whose rows can be taken in any order.
type wholeColumn struct {
	parquet.Buffer
	gatherer parquet.Gatherer
}

func (c *wholeColumn) bytes() int64 {
	// A row takes up to eight bytes more once the gatherer has found where it starts.
	const bytesPerEntry = 10
	return int64(len(c.Values.Data) + 4*(len(c.Values.Offsets)+len(c.Indexes)) + bytesPerEntry*c.Entries + c.DictionaryBytes())
}

// loadWhole returns a column that is valid until the worker's task ends.
func (b *Bin) loadWhole(worker *Worker, window *Window, leaf *parquet.Node) (*wholeColumn, error) {
	column := &worker.whole
	column.Reset(leaf.Type)
	makeRoom := func(bytes int64) error {
		if bytes > maxWholeColumnBytes || b.Memory.Bytes > 0 && bytes > b.Memory.Bytes/budgetPerWholeColumn {
			return errColumnTooLarge
		}
		worker.claim.reserve(2 * bytes)
		return nil
	}
	err := window.Read(worker, leaf, func(v *parquet.Vector) error {
		if column.Outgrown() && column.Reuse() < leastReuse {
			if err := makeRoom(column.bytes() + int64(column.PlainBytes())); err != nil {
				return err
			}
			column.GoPlain()
		}
		if err := makeRoom(column.bytes() + int64(v.PlainBytes())); err != nil {
			return err
		}
		column.Append(v)
		return nil
	})
	if err != nil {
		return nil, err
	}
	column.gatherer.From(&column.Vector, leaf)
	return column, nil
}

// feed passes on the given rows, in that order.
func (c *wholeColumn) feed(rows []int32) Feed {
	batchRows := min(gatherRows, 1+maxGatherBytes/(1+c.gatherer.LongestRow()))
	return func(sink func(*parquet.Vector) error) error {
		for batch := range slices.Chunk(rows, batchRows) {
			if err := sink(c.gatherer.Take(batch)); err != nil {
				return err
			}
		}
		return nil
	}
}
