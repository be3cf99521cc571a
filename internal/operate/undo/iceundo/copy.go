package iceundo

import (
	"context"
	"fmt"
	"io"

	"github.com/apache/iceberg-go"

	"github.com/maintainer/maintainer/internal/iceberg/datapath"
	"github.com/maintainer/maintainer/internal/iceberg/icetable"
	"github.com/maintainer/maintainer/internal/operate/undo"
	"github.com/maintainer/maintainer/internal/parallel"
	"github.com/maintainer/maintainer/internal/rewrite/cube"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/internal/text/units"
)

// copiesAtOnce bounds the memory that uploads take.
const copiesAtOnce = 4

// copyInputs copies those that have no copy yet.
func (u *undoer) copyInputs(ctx context.Context, bins []*undo.Bin) error {
	var inputs []*table.File
	for _, bin := range bins {
		for _, input := range bin.Inputs {
			if u.copies[input] != nil {
				continue
			}
			entry, err := u.describeCopy(input)
			if err != nil {
				return err
			}
			inputs = append(inputs, input)
			u.copies[input] = entry
			u.written = append(u.written, entry.FilePath())
		}
	}
	opened := u.files.State().Table
	return parallel.Each(ctx, len(inputs), copiesAtOnce, func(ctx context.Context, i int) error {
		if err := copyFile(ctx, opened, inputs[i], u.copies[inputs[i]].FilePath()); err != nil {
			return fmt.Errorf("copy %s: %w", opened.FileName(inputs[i].Path()), err)
		}
		return nil
	})
}

// describeCopy repeats an input's entry under a new path.
func (u *undoer) describeCopy(input *table.File) (iceberg.DataFile, error) {
	original := u.entries[input].DataFile()
	spec := u.files.Spec(int(original.SpecID()))
	tuple, err := spec.Tuple(input.Partition())
	if err != nil {
		return nil, err
	}
	path := datapath.New(u.files.State().Metadata, spec.Folder(input.Partition()), cube.Label(cube.TagsOf(input)))
	entry, err := iceberg.NewDataFileBuilder(spec.Spec, iceberg.EntryContentData, path, iceberg.ParquetFile,
		tuple, nil, nil, original.Count(), original.FileSizeBytes())
	if err != nil {
		return nil, err
	}
	entry.ColumnSizes(original.ColumnSizes()).ValueCounts(original.ValueCounts())
	entry.NullValueCounts(original.NullValueCounts()).NaNValueCounts(original.NaNValueCounts())
	entry.LowerBoundValues(original.LowerBoundValues()).UpperBoundValues(original.UpperBoundValues())
	if offsets := original.SplitOffsets(); len(offsets) > 0 {
		entry.SplitOffsets(offsets)
	}
	if id := original.SortOrderID(); id != nil {
		entry.SortOrderID(*id)
	}
	// The rows keep their ids, which an old file may have only through its entry.
	if id := original.FirstRowID(); id != nil {
		entry.FirstRowID(*id)
	}
	return entry.Build(), nil
}

func copyFile(ctx context.Context, opened *icetable.Table, file *table.File, to string) error {
	store, name, err := opened.Locate(file.Path())
	if err != nil {
		return err
	}
	source, err := store.Open(ctx, name)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := opened.CreateFile(ctx, to)
	if err != nil {
		return err
	}
	defer target.Abort()

	// Each read of an object store is a request.
	const readBytes = 8 * units.MiB
	buffer := make([]byte, min(readBytes, max(file.Size(), 1)))
	copied, err := io.CopyBuffer(target, io.NewSectionReader(source, 0, source.Size()), buffer)
	if err != nil {
		return err
	}
	if copied != file.Size() {
		return fmt.Errorf("it has %d bytes, and its manifest says %d", copied, file.Size())
	}
	return target.Commit()
}
