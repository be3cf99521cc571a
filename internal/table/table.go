// Package table is what every table format has: a list of files, a schema, and
// a way to replace files beside other writers. The planner and the rewrites are
// written against it, and each format implements Snapshot and Txn.
package table

import (
	"context"
	"errors"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/maintainer/maintainer/internal/table/schema"
	"github.com/maintainer/maintainer/storage"
)

// ErrRefused marks a table that a job cannot safely touch, and did not.
var ErrRefused = errors.New("refused")

// ErrNotATable marks a location that holds no table.
var ErrNotATable = errors.New("not a table")

// ErrLiveFileMissing marks a live file that the store lacks. The table's record of its files may then be wrong.
var ErrLiveFileMissing = errors.New("a live file is missing")

// ErrOutcomeUnknown marks a commit that may yet turn out to have landed. Nothing may be deleted after it.
var ErrOutcomeUnknown = errors.New("the outcome of the commit is unknown")

// A Clock tells the time and waits.
type Clock interface {
	Now() time.Time
	After(time.Duration) <-chan time.Time
}

// SystemClock is the real time.
type SystemClock struct{}

// Now implements Clock.
func (SystemClock) Now() time.Time { return time.Now() }

// After implements Clock.
func (SystemClock) After(d time.Duration) <-chan time.Time { return time.After(d) }

// A Snapshot is one version of a table. A Txn that was begun on it moves it on
// to later versions, and while that Txn is at work only the methods that say so may be called.
type Snapshot interface {
	DataFiles
	BoundsReader

	// Version changes with each commit of files. It need not grow: in Iceberg it is the snapshot's id.
	Version() int64

	// Files are the live files, oldest first. Callers only read the list.
	Files() []*File

	// Clock is the time that jobs on the table go by. It may be called at any time.
	Clock() Clock

	// CheckRewrite returns ErrRefused, with the reason, unless files may be rewritten.
	CheckRewrite() error

	// Begin starts a transaction, or returns ErrRefused.
	Begin(operation Operation) (Txn, error)
}

// DataFiles says how one version's data files are read and written. All its
// methods but Schema and FileRules may be called at any time, and concurrently.
type DataFiles interface {
	// Schema returns a new copy on each call.
	Schema() (*schema.Schema, error)

	// FileRules fails where no new file would be sure to be read rightly.
	FileRules() (FileRules, error)

	// Store holds the table's own files, and takes the new ones.
	Store() storage.Store

	// Locate finds the file with a given Path, which may lie in another store.
	Locate(path string) (store storage.Store, name string, err error)

	// FileName turns a Path into a name for people. All spellings of one path give the same name.
	FileName(path string) string

	// ReadDeletedRows returns the numbers of a file's deleted rows, or nil where
	// it has none. It fails if one is not below storedRows.
	ReadDeletedRows(ctx context.Context, file *File, storedRows int64) (*roaring.Bitmap, error)

	// PartitionFolder is where a partition's new files go, under the store's root.
	PartitionFolder(columns *schema.Schema, partition *schema.Partition) string
}

// FileRules are what a table asks of a new data file.
type FileRules struct {
	// StoresPartitionColumns asks for the partition columns in each file, after the others.
	StoresPartitionColumns bool

	// OnlyV1Pages forbids Parquet's second kind of data page, and the delta encodings that came with it.
	// AllowsDeltaEncodings means that the table's readers are known to read those.
	OnlyV1Pages          bool
	AllowsDeltaEncodings bool

	// RandomFolders asks for a short random folder in place of the partition's.
	RandomFolders bool

	// AllowsShredding permits shredded variants. ShreddingSetting names the setting that decides it.
	AllowsShredding  bool
	ShreddingSetting string

	// RowIDColumn and RowVersionColumn keep each row's id and last change through
	// a rewrite. Both are empty where the table does not track rows.
	RowIDColumn      string
	RowVersionColumn string

	// RowIDField and RowVersionField are the ids of those columns, or 0 where files name them.
	// With ids, a file need have no BaseRowID: its rows get their ids when the output is committed.
	RowIDField      int32
	RowVersionField int32

	// HiddenColumns are those that writers store beside the table's own, and so are no dropped columns.
	HiddenColumns []string

	// AnnotatesVariants asks for Parquet's annotation even where the inputs lack it.
	AnnotatesVariants bool

	// IgnoresCalendars means that no reader shifts ancient dates, whatever a footer says.
	IgnoresCalendars bool

	// EnforcesNotNull makes a file unfit that has a null in a required column, since readers refuse such a file.
	EnforcesNotNull bool

	// EnforcesRowCounts makes a file unfit that is recorded as empty and is not, since some readers skip such a file.
	EnforcesRowCounts bool

	// RecordName is what messages call the place where a file is listed. It is "" for the log.
	RecordName string

	// PartitionValue, unless nil, returns what all rows of a partition hold in a leaf, with nil
	// for null, or false if the partition does not say. It serves the files that lack the leaf's id.
	PartitionValue func(partition *schema.Partition, leaf *schema.Field) (value []byte, isGiven bool)

	// NewPath, unless nil, gives each output a Path, which may lie in another store.
	// cube is "", or else a label that the file's name must keep.
	NewPath func(partition *schema.Partition, cube string) string
}
