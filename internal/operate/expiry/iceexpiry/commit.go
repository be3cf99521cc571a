package iceexpiry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/puffin"

	"github.com/maintainer/maintainer/internal/iceberg/datapath"
	"github.com/maintainer/maintainer/internal/iceberg/draft"
	"github.com/maintainer/maintainer/internal/iceberg/icetable"
	"github.com/maintainer/maintainer/internal/iceberg/manifests"
	"github.com/maintainer/maintainer/internal/iceberg/metadata"
	"github.com/maintainer/maintainer/internal/iceberg/partitions"
	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/operate/expiry"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/internal/table/rowset"
)

// expiredKey in a snapshot's summary says which rows it deleted.
const expiredKey = "maintainer.expired"

// A vector is a deletion vector that no snapshot names yet.
type vector struct {
	deleted *roaring.Bitmap
	entry   iceberg.DataFile
}

// Commit implements expiry.Table.
func (t *Table) Commit(ctx context.Context, notAfter time.Time, plan func() (*expiry.Plan, error)) (*int64, error) {
	first := t.files.State()
	outcome, err := draft.Apply(ctx, first, notAfter, func(state *icetable.State) (*draft.Change, error) {
		if err := t.files.MoveTo(ctx, state); err != nil {
			return nil, err
		}
		planned, err := plan()
		if err != nil || planned == nil {
			return nil, err
		}
		return t.changeOf(ctx, planned)
	})
	outcome.DiscardUnused(ctx, first.Table, t.written)
	switch {
	case outcome.Landed != nil:
		return &outcome.SnapshotID, err
	case errors.Is(err, draft.ErrOvertaken) || errors.Is(err, draft.ErrTooLate):
		return nil, jobs.Deferral(err.Error())
	default:
		return nil, err
	}
}

func (t *Table) changeOf(ctx context.Context, plan *expiry.Plan) (*draft.Change, error) {
	change := &draft.Change{Operation: metadata.Delete, Summary: map[string]string{expiredKey: plan.Limit.String()}}
	// A file's own deletes go with it, and a new vector takes their place.
	removeDeletesOf := func(file *table.File) {
		for _, own := range t.files.Deletes().OwnedBy(file.Path()) {
			change.Removed = append(change.Removed, own.Key())
		}
	}
	for _, file := range plan.Whole {
		change.Removed = append(change.Removed, manifests.Key{Path: file.Path()})
		removeDeletesOf(file)
	}
	for _, cut := range plan.Cuts {
		entry, err := t.vectorFor(ctx, cut)
		if err != nil {
			return nil, fmt.Errorf("write a deletion vector for %s: %w", t.files.FileName(cut.File.Path()), err)
		}
		change.Added = append(change.Added, draft.Addition{File: entry})
		removeDeletesOf(cut.File)
	}
	return change, nil
}

// vectorFor gives each vector a file of its own, so that no engine deletes one with another that has been replaced.
func (t *Table) vectorFor(ctx context.Context, cut expiry.Cut) (iceberg.DataFile, error) {
	if known, wasWritten := t.vectors[cut.File.Path()]; wasWritten && known.deleted.Equals(cut.Deleted) {
		return known.entry, nil
	}
	content, blob, err := puffinOf(cut)
	if err != nil {
		return nil, err
	}
	partition := cut.File.Partition()
	spec := t.files.Spec(partitions.SpecID(partition))
	tuple, err := spec.Tuple(partition)
	if err != nil {
		return nil, err
	}
	state := t.files.State()
	path := strings.TrimSuffix(datapath.New(state.Metadata, spec.Folder(partition), ""), ".parquet") + "-deletes.puffin"
	entry, err := iceberg.NewDataFileBuilder(spec.Spec, iceberg.EntryContentPosDeletes, path, iceberg.PuffinFile,
		tuple, nil, nil, int64(cut.Deleted.GetCardinality()), int64(len(content)))
	if err != nil {
		return nil, err
	}
	entry.ReferencedDataFile(cut.File.Path()).ContentOffset(blob.Offset).ContentSizeInBytes(blob.Length)

	t.written = append(t.written, path)
	if err := state.Table.WriteFile(ctx, path, content); err != nil {
		return nil, err
	}
	t.vectors[cut.File.Path()] = vector{deleted: cut.Deleted, entry: entry.Build()}
	return t.vectors[cut.File.Path()].entry, nil
}

func puffinOf(cut expiry.Cut) (content []byte, blob puffin.BlobMetadata, _ error) {
	framed, err := rowset.AppendFramed(nil, cut.Deleted)
	if err != nil {
		return nil, blob, err
	}
	var file bytes.Buffer
	writer, err := puffin.NewWriter(&file)
	if err != nil {
		return nil, blob, err
	}
	blob, err = writer.AddBlob(puffin.BlobMetadataInput{
		Type:           puffin.BlobTypeDeletionVector,
		SnapshotID:     -1,
		SequenceNumber: -1,
		Fields:         []int32{},
		Properties: map[string]string{
			"referenced-data-file": cut.File.Path(),
			"cardinality":          strconv.FormatUint(cut.Deleted.GetCardinality(), 10),
		},
	}, framed)
	if err == nil {
		err = writer.Finish()
	}
	return file.Bytes(), blob, err
}
