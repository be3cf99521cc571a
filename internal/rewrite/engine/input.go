package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/maintainer/maintainer/internal/parquet"
	"github.com/maintainer/maintainer/internal/store/storekit"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/storage"
)

// smallLocalBytes is the size up to which a file on disk is read at once.
const smallLocalBytes = 2 << 20

// isSmall reports whether a file of that size is best read at once, and not column by column.
func (r *Rewriter) isSmall(size int64) bool {
	if r.remote {
		return size <= rangeBytes
	}
	return size <= smallLocalBytes
}

// An entry is what the table records, or will record, of a data file.
type entry struct {
	*table.File

	// isOutput marks a file that is not committed yet, whose Path is its Output's Name.
	isOutput bool

	// skips, unless nil, returns the rows to leave out in place of the deleted ones.
	skips func(*input) *roaring.Bitmap
}

func entries(files []*table.File) []entry {
	list := make([]entry, len(files))
	for i, file := range files {
		list[i] = entry{File: file}
	}
	return list
}

func (r *Rewriter) locate(file entry) (store storage.Store, name string, err error) {
	if file.isOutput {
		return r.locateOutput(file.Path())
	}
	return r.dataFiles.Locate(file.Path())
}

func (r *Rewriter) locateOutput(outputName string) (store storage.Store, name string, err error) {
	if r.rules.NewPath != nil {
		return r.dataFiles.Locate(outputName)
	}
	return r.dataFiles.Store(), outputName, nil
}

// An input is an open data file.
type input struct {
	*parquet.File
	entry   entry
	mapping *mapping

	// deleted is nil where no row is. deletedBits holds the same rows, and is faster to test.
	deleted     *roaring.Bitmap
	deletedBits []uint64

	// A file that was read at once has a buffer, and any other a reader.
	reader storage.Reader
	buffer *[]byte
}

var fileBuffers = sync.Pool{New: func() any { return new([]byte) }}

// openInput opens a file to read its live rows.
func (r *Rewriter) openInput(ctx context.Context, file entry) (*input, error) {
	r.opening <- struct{}{}
	defer func() { <-r.opening }()
	in, err := r.openFooter(ctx, file, r.isSmall(file.Size()))
	if err != nil || file.isOutput {
		return in, err
	}
	deleted, err := r.dataFiles.ReadDeletedRows(ctx, file.File, in.Rows)
	if err != nil {
		in.close()
		return nil, r.fileError(file, err)
	}
	in.setDeleted(deleted)
	if file.skips != nil {
		in.setDeleted(file.skips(in))
	}
	return in, nil
}

// openFooter opens a file, and checks it against the table's record. With whole it reads all of it at once.
func (r *Rewriter) openFooter(ctx context.Context, file entry, whole bool) (*input, error) {
	in := &input{entry: file}
	store, name, err := r.locate(file)
	if err == nil {
		err = r.open(ctx, in, store, name, file.Size(), whole)
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w, but %s lists it as live; put it back from a backup", fs.ErrNotExist, r.recordName())
	}
	// Some converters record 0 rows for every file, so a 0 is not held against it.
	isCounted := file.Rows() > 0 || file.Rows() == 0 && r.rules.EnforcesRowCounts
	if err == nil && isCounted && file.Rows() != in.Rows {
		err = fmt.Errorf("it has %d rows, and %s says %d", in.Rows, r.recordName(), file.Rows())
	}
	if err != nil {
		in.close()
		return nil, r.fileError(file, err)
	}
	return in, nil
}

func (r *Rewriter) recordName() string { return cmp.Or(r.rules.RecordName, "the log") }

// getFileBuffer passes over a buffer that is far too large. Among files of mixed
// sizes, each would otherwise in time be as large as the largest.
func getFileBuffer(size int64) *[]byte {
	buffer := fileBuffers.Get().(*[]byte)
	if room := int64(cap(*buffer)); room < size || room > 2*size {
		*buffer = slices.Grow([]byte(nil), int(size))
	}
	*buffer = (*buffer)[:0]
	return buffer
}

func (r *Rewriter) open(ctx context.Context, in *input, store storage.Store, name string, recordedSize int64, whole bool) error {
	var size int64
	var err error
	if whole {
		in.buffer = getFileBuffer(recordedSize)
		*in.buffer, err = store.Read(ctx, name, *in.buffer)
		if err != nil {
			return err
		}
		size = int64(len(*in.buffer))
		in.File, err = parquet.OpenBytes(*in.buffer, &r.storedSchemas)
	} else {
		in.reader, err = store.Open(ctx, name)
		if err != nil {
			return err
		}
		if storekit.TraitsOf(store).HighLatency {
			in.reader = &prefetcher{Reader: in.reader}
		}
		size = in.reader.Size()
		in.File, err = r.readFooter(in)
	}
	// Some writers record a wrong size for a sound file, so the size only explains a failure.
	if err != nil && size != recordedSize {
		return fmt.Errorf("it has %d bytes, and %s says %d: %w", size, r.recordName(), recordedSize, err)
	}
	return err
}

func (r *Rewriter) readFooter(in *input) (*parquet.File, error) {
	footerClaim := r.newClaim()
	// Far more footers are read at once than there are threads.
	footerClaim.threadBytes = min(footerClaim.threadBytes, r.Memory.Bytes/int64(max(cap(r.opening), 1)))
	defer footerClaim.release()
	budget := r.budgetFor(&footerClaim)
	if in.entry.isOutput {
		// Its footer was in memory when it was written.
		budget.Bytes = 0
	}
	file, err := parquet.OpenWithin(budget, in.reader, in.reader.Size(), &r.storedSchemas)
	return file, r.adviseOnMemory(err)
}

// setDeleted takes nil where no row is deleted.
func (in *input) setDeleted(deleted *roaring.Bitmap) {
	in.deleted = deleted
	in.deletedBits = nil
	if deleted != nil {
		in.deletedBits = deleted.ToDense()
	}
}

// close may be called twice, and on nil.
func (in *input) close() {
	if in == nil {
		return
	}
	if in.reader != nil {
		// The file was only read, so a failure to close it loses nothing.
		_ = in.reader.Close()
		in.reader = nil
	}
	if in.buffer != nil {
		fileBuffers.Put(in.buffer)
		in.buffer = nil
	}
}

// liveRowsIn counts the rows of a range that are not deleted.
func (in *input) liveRowsIn(first, rows int64) int64 {
	if in.deleted == nil {
		return rows
	}
	return rows - int64(in.deleted.CardinalityInRange(uint64(first), uint64(first+rows)))
}

func (in *input) isDeleted(row int64) bool {
	word := row / 64
	return word < int64(len(in.deletedBits)) && in.deletedBits[word]>>(row%64)&1 == 1
}

// groupBytes returns a row group's bytes as stored and before compression.
func groupBytes(group *parquet.RowGroup) (stored, uncompressed int64) {
	for i := range group.Chunks {
		stored += group.Chunks[i].Bytes
		uncompressed += group.Chunks[i].UncompressedBytes
	}
	return stored, uncompressed
}
