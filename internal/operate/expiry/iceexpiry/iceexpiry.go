// Package iceexpiry is an Iceberg table as an expiry of rows sees it.
package iceexpiry

import (
	"bytes"
	"context"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/maintainer/maintainer/internal/iceberg/icefiles"
	"github.com/maintainer/maintainer/internal/iceberg/icetable"
	"github.com/maintainer/maintainer/internal/iceberg/manifests"
	"github.com/maintainer/maintainer/internal/iceberg/values"
	"github.com/maintainer/maintainer/internal/operate/expiry"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/internal/table/age"
	"github.com/maintainer/maintainer/policies"
)

const firstFormatWithVectors = 3

// A Table implements expiry.Table.
type Table struct {
	files *icefiles.Snapshot
	admit func(*icetable.State) (policies.Policy, error)

	// others keeps each of the OtherFiles the same from one plan to the next.
	others  map[icefiles.OtherFile]*table.File
	builder table.FileBuilder

	// vectors has the latest that was written for each data file, and written the paths of all.
	vectors map[string]vector
	written []string
}

// New takes a snapshot, which it moves on. admit is asked about each of its versions.
func New(files *icefiles.Snapshot, admit func(*icetable.State) (policies.Policy, error)) *Table {
	return &Table{files: files, admit: admit, others: map[icefiles.OtherFile]*table.File{}, vectors: map[string]vector{}}
}

// Snapshot implements expiry.Table.
func (t *Table) Snapshot() table.Snapshot { return t.files }

// OtherFiles implements expiry.Table.
func (t *Table) OtherFiles() []*table.File {
	var files []*table.File
	for _, other := range t.files.OtherFiles() {
		if t.others[other] == nil {
			t.others[other] = t.builder.Build(&table.FileRecord{Path: []byte(other.Path), Size: other.Size, Rows: other.Rows})
		}
		files = append(files, t.others[other])
	}
	return files
}

// Admit implements expiry.Table.
func (t *Table) Admit(context.Context) (policies.Policy, error) {
	if err := t.files.CheckRewrite(); err != nil {
		return policies.Policy{}, err
	}
	return t.admit(t.files.State())
}

// Definition implements expiry.Table.
func (t *Table) Definition() string { return t.files.Definition() }

// UsesVectors implements expiry.Table.
func (t *Table) UsesVectors() bool {
	state := t.files.State()
	return state.FormatVersion >= firstFormatWithVectors && !strings.EqualFold(state.Properties["write.delete.mode"], "copy-on-write")
}

// ReadRecords implements expiry.Table.
func (t *Table) ReadRecords(ctx context.Context, limit *age.Limit, files map[string]*table.File, visit func(*table.File, expiry.Record)) error {
	return t.files.VisitEntries(ctx, files, manifests.WithBounds, func(file *table.File, entry manifests.Entry) {
		record := t.recordOfPartition(limit, entry.DataFile())
		record.Bounds = append(record.Bounds, boundsOfMetrics(limit, entry.DataFile()))
		visit(file, record)
	})
}

// recordOfPartition has what the partition's fields say of the column that they derive from.
func (t *Table) recordOfPartition(limit *age.Limit, file iceberg.DataFile) (record expiry.Record) {
	spec := t.files.Spec(int(file.SpecID()))
	if spec == nil {
		return record
	}
	// A partition that cannot be read says nothing.
	fields, _ := spec.Values(file.Partition())
	for _, field := range fields {
		if field.SourceID() != int(limit.Field.ID) || field.IsVoid() {
			continue
		}
		first, last, isKnown := field.Span(limit.Type)
		switch {
		case field.Plain == nil:
			record.Bounds = append(record.Bounds, age.Bounds{HasOnlyNulls: true})
		case isKnown && bytes.Equal(first, last):
			record.Value = first
		case isKnown:
			record.Bounds = append(record.Bounds, age.Bounds{Min: first, Max: last, HasNoNulls: true})
		}
	}
	return record
}

func boundsOfMetrics(limit *age.Limit, file iceberg.DataFile) (bounds age.Bounds) {
	id := int(limit.Field.ID)
	lower, hasLower := file.LowerBoundValues()[id]
	upper, hasUpper := file.UpperBoundValues()[id]
	if hasLower && hasUpper {
		// A bound that cannot be decoded is nil.
		bounds.Min, _ = values.Decode(limit.Type, lower)
		bounds.Max, _ = values.Decode(limit.Type, upper)
	}
	// Only Parquet's own counts are sure to take in the rows whose struct is null.
	nulls, isCounted := file.NullValueCounts()[id]
	if isCounted && (limit.Field.Parent == nil || manifests.HasFormat(file, iceberg.ParquetFile)) {
		bounds.HasNoNulls = nulls == 0
		bounds.HasOnlyNulls = nulls == file.Count() && nulls > 0 && !hasLower
	}
	return bounds
}
