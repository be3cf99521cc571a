package icefiles

import (
	"context"
	"slices"
	"sync"

	"github.com/apache/iceberg-go"

	"github.com/maintainer/maintainer/internal/iceberg/metrics"
	"github.com/maintainer/maintainer/internal/iceberg/partitions"
	"github.com/maintainer/maintainer/internal/parallel"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/internal/table/schema"
)

const statsAtOnce = 32

// A txn implements table.Txn.
type txn struct {
	snapshot  *Snapshot
	operation table.Operation

	// planned is the version whose rows the outputs hold, and these are its columns and modes.
	planned *listing
	columns *schema.Schema
	modes   metrics.Modes

	waiting []*bin

	// mu guards what follows, which says what other writers have taken.
	mu      sync.Mutex
	lost    fileSet
	lostAll bool
}

// A bin is a replacement whose outputs have been described for a manifest.
type bin struct {
	table.Replacement
	entries []iceberg.DataFile

	// err, unless nil, is why they could not be.
	err error
}

// Begin starts a transaction, or returns table.ErrRefused.
func (s *Snapshot) Begin(operation table.Operation) (table.Txn, error) {
	planned := s.current.Load()
	if err := planned.checkRewrite(); err != nil {
		return nil, err
	}
	columns, err := s.Schema()
	if err != nil {
		return nil, err
	}
	return &txn{
		snapshot:  s,
		operation: operation,
		planned:   planned,
		columns:   columns,
		modes:     metrics.ModesOf(planned.state.Metadata),
		lost:      fileSet{},
	}, nil
}

// Replace describes the outputs at once, since their exact statistics hold whole strings and take more memory.
func (t *txn) Replace(replacement table.Replacement) {
	b := &bin{Replacement: replacement}
	b.entries, b.err = t.describe(replacement)
	b.Outputs = nil
	for _, output := range replacement.Outputs {
		b.Outputs = append(b.Outputs, table.Output{Name: output.Name, Size: output.Size, Rows: output.Rows})
	}
	t.waiting = append(t.waiting, b)
}

func (t *txn) describe(replacement table.Replacement) ([]iceberg.DataFile, error) {
	spec := t.planned.specs[partitions.SpecID(replacement.Partition)]
	tuple, err := spec.Tuple(replacement.Partition)
	if err != nil {
		return nil, err
	}
	var entries []iceberg.DataFile
	for _, output := range replacement.Outputs {
		entry, err := iceberg.NewDataFileBuilder(spec.Spec, iceberg.EntryContentData, output.Name, iceberg.ParquetFile,
			tuple, nil, nil, output.Rows, output.Size)
		if err != nil {
			return nil, err
		}
		t.modes.Describe(entry, t.columns, output)
		if id := t.sortOrderOf(replacement); id != 0 {
			entry.SortOrderID(id)
		}
		entries = append(entries, entry.Build())
	}
	return entries, nil
}

// sortOrderOf is 0 for merged files, since one sorted run after another is not sorted.
func (t *txn) sortOrderOf(replacement table.Replacement) int {
	keepsOrder := len(t.operation.SortKeys) == 0 && !replacement.IsReordered
	if keepsOrder && len(replacement.Inputs) == 1 {
		return SortOrderID(replacement.Inputs[0])
	}
	return replacement.SortOrderID
}

// OmitTotals does nothing, since a snapshot's totals are those of its manifests, whatever has become of a file.
func (t *txn) OmitTotals() {}

func (t *txn) Discard(ctx context.Context) {
	t.discard(ctx, t.waiting)
	t.waiting = nil
}

// discard deletes outputs that are known not to be committed.
func (t *txn) discard(ctx context.Context, bins []*bin) {
	outputs := outputsOf(bins)
	// Discard reports no failure, since vacuum collects what stays.
	_ = parallel.Each(context.WithoutCancel(ctx), len(outputs), statsAtOnce, func(ctx context.Context, i int) error {
		t.snapshot.table.Discard(ctx, outputs[i].Name)
		return nil
	})
}

func outputsOf(bins []*bin) []table.Output {
	var outputs []table.Output
	for _, b := range bins {
		outputs = append(outputs, b.Outputs...)
	}
	return outputs
}

// checkOutputs guards against a clean-up with a short retention, which takes files that are not committed yet for orphans.
func (t *txn) checkOutputs(ctx context.Context, bins []*bin) error {
	outputs := outputsOf(bins)
	return parallel.Each(ctx, len(outputs), statsAtOnce, func(ctx context.Context, i int) error {
		store, name, err := t.snapshot.Locate(outputs[i].Name)
		if err != nil {
			return err
		}
		return table.CheckOutput(ctx, store, name, outputs[i].Size)
	})
}

func (t *txn) Lost(inputs []*table.File) bool {
	deadline := t.operation.NotAfter
	isTooLate := !deadline.IsZero() && !t.snapshot.Clock().Now().Before(deadline)
	return isTooLate || t.Overtaken(inputs)
}

func (t *txn) Overtaken(inputs []*table.File) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.lostAll || slices.ContainsFunc(inputs, t.lost.has)
}

func (t *txn) lose(files []*table.File) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lost.add(files)
}

func (t *txn) loseAll() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lostAll = true
}
