package table

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/maintainer/maintainer/internal/table/schema"
	"github.com/maintainer/maintainer/storage"
)

// SplitPrefix begins the Predicate of a rewrite that only sets old rows apart, for an expiry to delete.
const SplitPrefix = "split at "

// An Operation describes a rewrite, for the table's history and for judging conflicts.
type Operation struct {
	// Predicate chose the partitions, or is empty.
	Predicate string

	// SortKeys are what the outputs are sorted by. Without any, the outputs hold
	// their inputs' live rows in the same order, unless their Replacement IsReordered.
	SortKeys []*schema.Field

	// Auto means that a pass started the rewrite, and Full that every file was asked for.
	Auto bool
	Full bool

	// NotAfter, unless zero, is the time from which no commit is sent.
	NotAfter time.Time
}

// A Txn replaces files by others with the same rows, in any number of commits,
// beside other writers. Only Lost and Overtaken may be called concurrently with other methods.
type Txn interface {
	// Replace adds to the next commit. The Txn takes over the outputs.
	Replace(replacement Replacement)

	// Commit commits the replacements that are not lost, moves the snapshot on,
	// and refreshes whatever readers use in place of the table. It deletes the
	// outputs that are known not to be committed. Its Outcome holds even with an error.
	Commit(ctx context.Context) (Outcome, error)

	// Discard drops the replacements that wait for a commit, and deletes their outputs.
	Discard(ctx context.Context)

	// OmitTotals keeps later commits from recording totals of the whole table. It is for a
	// table with a bad file, where the list of files may be what is wrong, and may yet be put right.
	OmitTotals()

	// CatchUp learns what other writers have committed.
	CatchUp(ctx context.Context) error

	// Lost reports whether, as far as is known, these files can no longer be replaced.
	Lost(inputs []*File) bool

	// Overtaken reports whether the files are Lost to another writer, and not only to the deadline.
	Overtaken(inputs []*File) bool
}

// A Replacement is files of one partition, and the outputs that hold exactly their live rows.
type Replacement struct {
	Inputs    []*File
	Outputs   []Output
	Partition *schema.Partition

	// InputRows counts the rows that each input stores, deleted ones too.
	InputRows []int64

	// CubeTags mark the outputs as clustered by us. They are nil for other outputs.
	CubeTags map[string]string

	// SortOrderID is that of the table's SortOrder if the rows were put exactly in that order, and else 0.
	SortOrderID int

	// IsReordered means that a merge has changed the order of the rows. As after a
	// sort, a row's place in an input then says nothing of its place in an output.
	IsReordered bool

	// UsedNameMapping means that some input has no ids, so that its rows depend on the table's NameMapping.
	UsedNameMapping bool
}

// An Output is a new data file, durable but not yet committed.
type Output struct {
	// Name is the file's name in the table's store, or else what FileRules.NewPath gave.
	Name string
	Size int64
	Rows int64

	// Stats cover the indexed columns, in the schema's order.
	Stats []ColumnStats

	// LeafBytes has the stored size of each leaf that has an id.
	LeafBytes       map[int32]int64
	RowGroupOffsets []int64
}

// CheckOutput fails unless a new file is in its store, with the size that was written.
func CheckOutput(ctx context.Context, store storage.Store, name string, size int64) error {
	info, err := store.Stat(ctx, name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("the new file %s was deleted before it could be committed; "+
			"is a vacuum running with a short retention?", name)
	case err != nil:
		return err
	case info.Size() != size:
		return fmt.Errorf("the new file %s has %d bytes, and %d were written", name, info.Size(), size)
	default:
		return nil
	}
}

// Status says what became of a commit.
type Status int

const (
	// Lost means that nothing was committed.
	Lost Status = iota

	// Landed means that the commit is part of the table.
	Landed

	// Unknown means that the commit may or may not be part of the table, so its outputs must be kept.
	Unknown
)

// An Outcome says what a commit holds. Its replacements give only their
// inputs, and their outputs' names, sizes and rows.
type Outcome struct {
	Status Status

	// Version and Committed are set where the commit has Landed.
	Version   int64
	Committed []Replacement

	// GivenUp are the other replacements. The Txn does not try them again.
	GivenUp []Replacement

	// Races counts the versions that another writer took first.
	Races int
}
