package engine

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"math"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/maintainer/maintainer/internal/parallel"
	"github.com/maintainer/maintainer/internal/parquet"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/internal/table/schema"
)

// FindRows numbers the stored rows of a file, deleted ones too, whose value in a field
// matches. A null matches nothing. The field must not be inside an array or a map.
func (r *Rewriter) FindRows(ctx context.Context, file *table.File, field *schema.Field, matches func(value []byte) bool) (found *roaring.Bitmap, storedRows int64, err error) {
	defer parallel.Recover(&err)
	noRows := func(*input) *roaring.Bitmap { return nil }
	bin, err := r.openBin(ctx, []entry{{File: file, skips: noRows}}, true)
	if err != nil {
		return nil, 0, err
	}
	defer bin.close()

	leaf := bin.Leaf(r.fieldWithPath(field.Path()))
	if leaf == nil {
		return nil, 0, r.fileError(entry{File: file}, fmt.Errorf("it lacks the column %s, and engines disagree on its default", field.Path()))
	}
	finder := rowFinder{leaf: leaf, matches: matches, found: roaring.New()}
	err = bin.Scan(ctx, maxGroupRows, func(window *Window) error {
		return r.Parallel(ctx, 1, func(worker *Worker, _ int) error { return window.Read(worker, leaf, finder.take) })
	})
	if err == nil && finder.rows != bin.queue.liveRows {
		err = r.fileError(entry{File: file}, fmt.Errorf("its column %s has %d values for %d rows", field.Path(), finder.rows, bin.queue.liveRows))
	}
	return finder.found, finder.rows, err
}

// fieldWithPath is needed since each copy of a schema has fields of its own.
func (r *Rewriter) fieldWithPath(path string) *schema.Field {
	// The caller's field is of the same version, so it is found.
	field, _ := r.schema.Find(path)
	return field
}

type rowFinder struct {
	leaf    *parquet.Node
	matches func(value []byte) bool
	found   *roaring.Bitmap
	rows    int64
}

func (f *rowFinder) take(v *parquet.Vector) error {
	if f.rows+int64(v.Entries) > math.MaxUint32 {
		return errors.New("it has more than 2^32 rows")
	}
	nextValue := 0
	for i := range v.Entries {
		if f.leaf.Def > 0 && v.Def[i] < f.leaf.Def {
			continue
		}
		if f.matches(v.Value(nextValue)) {
			f.found.Add(uint32(f.rows) + uint32(i))
		}
		nextValue++
	}
	f.rows += int64(v.Entries)
	return nil
}

// Split is the Method that writes some rows of a bin's one file to outputs of their own, after the others.
func Split(apart func(*table.File) *roaring.Bitmap) Method {
	return func(ctx context.Context, bin *Bin) error {
		file := bin.files[0].File
		chosen := apart(file)
		whole := bin.queue
		whole.close()

		skipsChosen := func(in *input) *roaring.Bitmap { return orDeleted(chosen, in) }
		skipsOthers := func(in *input) *roaring.Bitmap { return orDeleted(roaring.Flip(chosen, 0, uint64(in.Rows)), in) }
		for _, skips := range []func(*input) *roaring.Bitmap{skipsChosen, skipsOthers} {
			if err := bin.mergePart(ctx, entry{File: file, skips: skips}); err != nil {
				return err
			}
		}
		// The outputs are counted against the whole file.
		bin.queue = whole
		bin.isReordered = true
		return nil
	}
}

func orDeleted(rows *roaring.Bitmap, in *input) *roaring.Bitmap {
	if in.deleted == nil {
		return rows
	}
	return roaring.Or(rows, in.deleted)
}

func (b *Bin) mergePart(ctx context.Context, part entry) error {
	b.queue = newQueue(b)
	b.queue.unopened = []entry{part}
	defer b.queue.close()
	if err := Merge(ctx, b); err != nil {
		return err
	}
	return b.CloseFile()
}

// HoldSameRows reads two sets of live files, and reports whether their rows are equal, in any order.
func (r *Rewriter) HoldSameRows(ctx context.Context, these, those []*table.File) (same bool, err error) {
	defer parallel.Recover(&err)
	seed := maphash.MakeSeed()
	one, err := r.checksumOf(ctx, entries(these), true, seed)
	if err != nil {
		return false, err
	}
	other, err := r.checksumOf(ctx, entries(those), true, seed)
	return one.sum == other.sum, err
}
