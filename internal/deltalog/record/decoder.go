package record

import (
	"github.com/maintainer/maintainer/internal/parallel"
	"github.com/maintainer/maintainer/internal/parquet"
)

// A decoder turns the pages of a Reader's columns into one batch after another.
type decoder struct {
	file    *parquet.File
	columns []*column

	// The current row group has rowsLeft rows that no batch has held yet.
	group    int
	rowsLeft int64
}

type column struct {
	leaf  *parquet.Node
	chunk parquet.ChunkReader
	batch parquet.Vector
}

// A decodedBatch has no rows at the end of the file.
type decodedBatch struct {
	rows int
	err  error
}

func (d *decoder) hasMore() bool { return d.rowsLeft > 0 || d.group+1 < len(d.file.RowGroups) }

// next fills each column's batch.
func (d *decoder) next() (decoded decodedBatch) {
	defer parallel.Recover(&decoded.err)
	startsRowGroup := d.rowsLeft == 0
	for d.rowsLeft == 0 {
		if !d.hasMore() {
			return decodedBatch{}
		}
		d.group++
		d.rowsLeft = d.file.RowGroups[d.group].Rows
	}
	rows := min(d.rowsLeft, batchRows)
	d.rowsLeft -= rows
	for _, c := range d.columns {
		if startsRowGroup {
			c.chunk.Reset(d.file, d.group, c.leaf)
		}
		c.batch.Reset(c.leaf.Type.Width())
		err := c.chunk.Read(rows, func(v *parquet.Vector) error {
			c.batch.AppendPlain(v)
			return nil
		})
		if err != nil {
			return decodedBatch{err: err}
		}
	}
	return decodedBatch{rows: int(rows)}
}
