package delta

import (
	"bytes"
	"strconv"

	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/internal/table/schema"
	"github.com/maintainer/maintainer/internal/text/jsonscan"
)

// A File is a live data file. A table may have millions, so one takes about 50
// bytes with its path, and has no statistics. A *File has these methods:
//
//	Path() string                     its URI, as the log spells it
//	Size() int64                      in bytes
//	ModificationTime() int64          in milliseconds since 1970
//	Rows() int64                      the stored rows, deleted ones too, or Null
//	DeletedRows() int64               how many of those are deleted
//	DeletionVector() *DeletionVector  nil where no row is deleted
//	Partition() *Partition            shared by the files whose values are spelled alike
//	BaseRowID() int64                 the fresh id of the first row, or Null
//	DefaultRowCommitVersion() int64   the version that first added the file, or Null
//	ClusteringProvider() string       what clustered the file, or ""
//	Tag(key string) string            a tag whose key begins with "maintainer.", or ""
//
// Some converters log 0 rows for every file, so only the file can confirm a 0.
type File = table.File

// A DeletionVector says where to find the deleted rows of a file. Its fields
// are the protocol's, and are spelled as in the log when it is encoded as JSON:
//
//	StorageType    string
//	PathOrInlineDv string
//	Offset         *int32
//	SizeInBytes    int32
//	Cardinality    int64
//
// Its method ID() string tells the vectors of one file apart, and is empty for nil.
type DeletionVector = table.DeletionVector

// A Partition is a file's partition values. Callers only read it. It has one field and one method:
//
//	Values map[string]*string    by physical column name, as the log spells them; nil is null
//	Value(column string) string  a column's value, or "" for null
//
// Only Values tells null from an empty string, as Spark and delta-rs do.
type Partition = schema.Partition

// A Pair is a map's entry, with the fields Key and Value of type []byte. A nil Value is null.
type Pair = table.Pair

// Partition returns a copy of the action's partition values.
func (a *FileAction) Partition() *Partition { return table.NewPartition(a.PartitionValues) }

// spareFiles is how many removed files a small snapshot may hold on to, since they cost less than reading it again.
const spareFiles = 1024

// A fileBuilder makes Files from add actions.
type fileBuilder struct {
	table.FileBuilder
	scanner jsonscan.Scanner
}

func (b *fileBuilder) build(add *FileAction) *File {
	return b.Build(&table.FileRecord{
		Path:                    add.Path,
		Size:                    add.Size,
		ModificationTime:        add.ModificationTime,
		Rows:                    b.numRecords(add.Stats),
		PartitionValues:         add.PartitionValues,
		DeletionVector:          add.DeletionVector,
		BaseRowID:               add.BaseRowID,
		DefaultRowCommitVersion: add.DefaultRowCommitVersion,
		ClusteringProvider:      add.ClusteringProvider,
		Tags:                    add.Tags,
	})
}

// numRecords returns Null where the statistics give no valid count.
func (b *fileBuilder) numRecords(stats []byte) int64 {
	if rows, isFound := leadingNumRecords(stats); isFound {
		return rows
	}
	scanner := &b.scanner
	scanner.Arena = scanner.Arena[:0]
	scanner.Reset(stats)
	// A scanner that kept its input would keep a whole block of the log alive.
	defer scanner.Reset(nil)

	if len(stats) == 0 || !scanner.Object() {
		return Null
	}
	for key := scanner.Key(); key != nil; key = scanner.Key() {
		if string(key) != "numRecords" {
			scanner.Skip()
			continue
		}
		rows := scanner.Int(Null)
		if scanner.Err() == nil && rows >= 0 {
			return rows
		}
	}
	return Null
}

// appendRowCount appends statistics that have only the row count of the given ones. Empty ones stay empty.
func (b *fileBuilder) appendRowCount(dst, stats []byte) []byte {
	rows := b.numRecords(stats)
	switch {
	case len(stats) == 0:
		return dst
	case rows == Null:
		return append(dst, "{}"...)
	default:
		return append(strconv.AppendInt(append(dst, numRecordsFirst...), rows, 10), '}')
	}
}

const numRecordsFirst = `{"numRecords":`

// leadingNumRecords reads the count where nearly every writer puts it, which needs no scanner.
func leadingNumRecords(stats []byte) (rows int64, isFound bool) {
	const maxDigits = 18
	digits, isFirst := bytes.CutPrefix(stats, []byte(numRecordsFirst))
	for i := 0; isFirst && i < len(digits) && i <= maxDigits; i++ {
		digit := digits[i] - '0'
		if digit > 9 {
			return rows, i > 0 && (digits[i] == ',' || digits[i] == '}') && digits[0] != '0'
		}
		rows = 10*rows + int64(digit)
	}
	return 0, false
}

// appendPath appends a file's Path to dst without an allocation.
func appendPath(dst []byte, f *File) []byte { return table.AppendPath(dst, f) }
