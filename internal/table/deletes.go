package table

import (
	"context"
	"errors"

	"github.com/RoaringBitmap/roaring/v2"
)

// ErrInDataFile marks a failure to find a file's deleted rows that lies in the data file itself.
var ErrInDataFile = errors.New("its columns are needed to find its deleted rows")

// Means are what the reading of delete files may use. The zero value is valid.
type Means struct {
	// MemoryBytes is 0 for a small default.
	MemoryBytes int64

	// SpillDir is "" for the temporary folder.
	SpillDir string
}

// Deletes are those of a file whose table does not always count them, since
// they may lie in files that many data files share, or name rows by their values.
type Deletes struct {
	// Known is the file's DeletionVector. It counts only the rows that are known to be deleted.
	Known DeletionVector

	// Possible estimates how many deletes a reader has to check the file against. It is at least 1 wherever a row may be deleted.
	Possible int64

	// Read is ReadDeletedRows at the version that listed the file.
	Read func(ctx context.Context, file *File, storedRows int64) (*roaring.Bitmap, error)
}

// WithDeletes returns a file with those deletes, or for nil with none. It makes a copy unless the file
// has them already. Files with the same counts may share their deletes.
func WithDeletes(file *File, deletes *Deletes) *File {
	if file.traits.deletes == deletes {
		return file
	}
	return SetDeletes(new(*file), deletes)
}

// SetDeletes is WithDeletes for a file that nobody else holds yet, and so needs no copy.
func SetDeletes(file *File, deletes *Deletes) *File {
	if file.traits.deletes == deletes {
		return file
	}
	own := *file.traits
	own.deletes = deletes
	own.vector = nil
	if deletes != nil {
		own.vector = &deletes.Known
	}
	file.traits = &own
	return file
}

// DeletesOf returns nil unless the file was given some.
func DeletesOf(file *File) *Deletes { return file.traits.deletes }

// PossibleDeletes is a file's DeletedRows, or an estimate where its table does not count them.
func PossibleDeletes(file *File) int64 {
	if file.traits.deletes == nil {
		return file.DeletedRows()
	}
	return file.traits.deletes.Possible
}

// DeleteFiles is implemented by a Snapshot whose files may have Deletes.
type DeleteFiles interface {
	// CountDeletedRows makes the DeletedRows of some files exact, and reads each delete file
	// once for all of them. A file whose deletes cannot be read counts as having a deleted
	// row, so that its rewrite is tried and reports the cause.
	CountDeletedRows(ctx context.Context, files []*File, means Means) error

	// SpentDeleteFiles counts the delete files that are known to match no row.
	// Every commit of a Txn drops those, even a commit without replacements.
	SpentDeleteFiles() int

	// OtherFilesWithDeletes counts the live files that may hold deleted rows, and are not among the Files since no rewrite can take them.
	OtherFilesWithDeletes() int
}

// DeleteFilesOf returns nil for a snapshot whose counts of deleted rows are always exact.
func DeleteFilesOf(snapshot Snapshot) DeleteFiles {
	if part, isPart := snapshot.(narrowed); isPart {
		return DeleteFilesOf(part.Snapshot)
	}
	deletes, _ := snapshot.(DeleteFiles)
	return deletes
}
