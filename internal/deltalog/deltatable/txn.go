package deltatable

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/maintainer/maintainer/conflict"
	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/deltalog/commit"
	"github.com/maintainer/maintainer/internal/deltalog/manifest"
	"github.com/maintainer/maintainer/internal/deltalog/stats"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/internal/table/schema"
)

// A txn spells replacements as Delta's add actions need them, and leaves the commit to conflict.
type txn struct {
	transaction *conflict.Transaction
	snapshot    *delta.Snapshot
	waiting     []conflict.Bin
	omitsTotals bool

	// These hold for the whole transaction, since a change to them loses every bin.
	spelling        stats.Spelling
	isClustered     bool
	icebergCompatV2 bool
}

func (s snapshot) Begin(operation table.Operation) (table.Txn, error) {
	transaction, err := conflict.Begin(s.underlying, conflict.Operation{
		Predicate:  operation.Predicate,
		ZOrderBy:   schema.Paths(operation.SortKeys),
		Auto:       operation.Auto,
		Full:       operation.Full,
		KeepsOrder: len(operation.SortKeys) == 0,
		NotAfter:   operation.NotAfter,
	})
	if err != nil {
		return nil, err
	}
	columns, err := s.Schema()
	if err != nil {
		return nil, err
	}
	return &txn{
		transaction: transaction,
		snapshot:    s.underlying,
		spelling: stats.Spelling{
			PrefixLength: columns.PrefixLength,
			TightBounds:  s.state.Protocol.Has("deletionVectors"),
		},
		isClustered:     columns.IsClustered,
		icebergCompatV2: keepsIcebergCompatV2(s.state),
	}, nil
}

func (t *txn) CatchUp(ctx context.Context) error   { return t.transaction.CatchUp(ctx) }
func (t *txn) Lost(inputs []*table.File) bool      { return t.transaction.Lost(inputs) }
func (t *txn) Overtaken(inputs []*table.File) bool { return t.transaction.Overtaken(inputs) }

// Replace spells the statistics at once, since the typed ones hold whole strings and take more memory.
func (t *txn) Replace(replacement table.Replacement) {
	bin := conflict.Bin{
		Inputs:          replacement.Inputs,
		InputRows:       replacement.InputRows,
		PartitionValues: replacement.Partition.Values,
		Tags:            t.withIcebergTag(replacement.CubeTags),
	}
	if replacement.IsReordered {
		// Deletes are moved by position, and without these counts a delete costs the bin instead.
		bin.InputRows = nil
	}
	if replacement.CubeTags != nil && t.isClustered {
		bin.ClusteringProvider = table.OwnProvider
	}
	for _, output := range replacement.Outputs {
		bin.Outputs = append(bin.Outputs, conflict.Output{
			Name:  output.Name,
			Size:  output.Size,
			Rows:  output.Rows,
			Stats: t.spelling.Encode(output.Rows, output.Stats),
		})
	}
	t.waiting = append(t.waiting, bin)
}

// withIcebergTag marks new files as Spark does, since its REORG ... UPGRADE
// UNIFORM rewrites every file without the mark. Version 1 has no mark.
func (t *txn) withIcebergTag(tags map[string]string) map[string]string {
	if !t.icebergCompatV2 {
		return tags
	}
	all := map[string]string{"ICEBERG_COMPAT_VERSION": "2"}
	maps.Copy(all, tags)
	return all
}

func (t *txn) OmitTotals() { t.omitsTotals = true }

func (t *txn) Discard(ctx context.Context) {
	t.transaction.Discard(ctx, t.waiting)
	t.waiting = nil
}

func (t *txn) Commit(ctx context.Context) (table.Outcome, error) {
	if t.omitsTotals {
		ctx = commit.WithoutChecksum(ctx)
	}
	result, err := t.transaction.Commit(ctx, t.waiting)
	t.waiting = nil
	outcome := table.Outcome{
		Status:    statusOf(result, err),
		Version:   result.Version,
		Committed: replacementsOf(result.Committed),
		GivenUp:   replacementsOf(result.Lost),
		Races:     result.Races,
	}
	if err != nil || outcome.Status != table.Landed {
		return outcome, err
	}
	return outcome, t.refreshManifests(ctx, result.Committed)
}

func statusOf(result conflict.Outcome, err error) table.Status {
	switch {
	case len(result.Committed) > 0:
		return table.Landed
	case errors.Is(err, commit.ErrOutcomeUnknown):
		return table.Unknown
	default:
		return table.Lost
	}
}

func replacementsOf(bins []conflict.Bin) []table.Replacement {
	var replacements []table.Replacement
	for _, bin := range bins {
		replacement := table.Replacement{Inputs: bin.Inputs}
		for _, output := range bin.Outputs {
			replacement.Outputs = append(replacement.Outputs, table.Output{Name: output.Name, Size: output.Size, Rows: output.Rows})
		}
		replacements = append(replacements, replacement)
	}
	return replacements
}

// refreshManifests brings the symlink manifests of the rewritten partitions up to date.
func (t *txn) refreshManifests(ctx context.Context, committed []conflict.Bin) error {
	if !manifest.Enabled(&t.snapshot.State) {
		return nil
	}
	var partitions []*delta.Partition
	for _, bin := range committed {
		for _, input := range bin.Inputs {
			partitions = append(partitions, input.Partition())
		}
	}
	// The update moves its snapshot on, and only the transaction may move ours.
	latest, err := t.snapshot.Table.Snapshot(ctx)
	if err != nil {
		return err
	}
	return manifest.Update(ctx, latest, slices.Compact(partitions))
}
