package restore

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/deltalog/commit"
	"github.com/maintainer/maintainer/internal/deltalog/erasing"
	"github.com/maintainer/maintainer/internal/parallel"
	"github.com/maintainer/maintainer/internal/text/units"
)

// Discards are the writes that a restore takes back.
type Discards struct {
	// Writes name the commits that changed rows, newest first.
	Writes []string

	// AppendedRows counts the rows of those that only added some, as far as they are counted.
	AppendedRows int64

	// RowsNow and RowsThen count the table's rows. They are nil where it does not tell.
	RowsNow, RowsThen *int64
}

// warning is "" where no write is lost.
func (d Discards) warning() string {
	if len(d.Writes) == 0 {
		return ""
	}
	text := fmt.Sprintf("this discards %s (%s)", units.Count(len(d.Writes), "later write"), units.FirstFew(d.Writes))
	if d.AppendedRows > 0 {
		text += ", with " + units.Count(d.AppendedRows, "appended row")
	}
	if d.RowsNow != nil && d.RowsThen != nil {
		text += fmt.Sprintf("; the table goes from %s to %s", units.Number(*d.RowsNow), units.Count(*d.RowsThen, "row"))
	}
	return text + "; to take back only a rewrite and keep later writes, use `maintainer undo`"
}

// readDiscards looks at each commit after the target once. It fails for no fault of theirs, since that may be why a table is restored.
func (r *restore) readDiscards(ctx context.Context) {
	found := &r.discards
	found.RowsNow = liveRows(r.current.Files)
	found.RowsThen = liveRows(r.target.Files)

	first := max(r.seenThrough, r.target.Version) + 1
	r.seenThrough = r.current.Version
	writes := make([]write, max(r.current.Version+1-first, 0))
	// The only error is that of the context, which ends the restore too.
	_ = parallel.Each(ctx, len(writes), commitsAtOnce, func(ctx context.Context, i int) error {
		writes[i] = readWrite(ctx, r.current.Table, first+int64(i))
		return nil
	})
	var names []string
	for _, w := range slices.Backward(writes) {
		if w.name != "" {
			names = append(names, w.name)
		}
		found.AppendedRows += w.appendedRows
		r.wasErased = r.wasErased || w.beginsErasure
	}
	found.Writes = append(names, found.Writes...)
}

const commitsAtOnce = 8

// A write has no name unless its commit may have changed rows.
type write struct {
	name          string
	appendedRows  int64
	beginsErasure bool
}

func readWrite(ctx context.Context, table *delta.Table, version int64) write {
	c, err := table.ReadCommit(ctx, version)
	if err != nil {
		return write{name: fmt.Sprintf("version %d, which cannot be read", version)}
	}
	w := write{beginsErasure: erasing.IsMarker(c)}
	removesRows := false
	for i := range c.Files {
		action := &c.Files[i]
		if !action.DataChange {
			continue
		}
		w.name = fmt.Sprintf("%s in version %d", cmp.Or(c.Info.Operation, "a write"), version)
		removesRows = removesRows || action.Kind == delta.Remove
		if stats, err := commit.ParseStats(string(action.Stats)); err == nil && stats.NumRecords != nil {
			w.appendedRows += *stats.NumRecords
		}
	}
	// The rows that any other write adds are in part copies of earlier ones.
	if removesRows {
		w.appendedRows = 0
	}
	return w
}

func liveRows(files []*delta.File) *int64 {
	var rows int64
	for _, file := range files {
		if file.Rows() == delta.Null {
			return nil
		}
		rows += file.Rows() - file.DeletedRows()
	}
	return &rows
}
