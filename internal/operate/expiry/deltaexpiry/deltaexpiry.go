// Package deltaexpiry is a Delta table as an expiry of rows sees it.
package deltaexpiry

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/deltalog/commit"
	"github.com/maintainer/maintainer/internal/deltalog/deltatable"
	"github.com/maintainer/maintainer/internal/deltalog/stats"
	"github.com/maintainer/maintainer/internal/operate/expiry"
	"github.com/maintainer/maintainer/internal/parquet"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/internal/table/age"
	"github.com/maintainer/maintainer/internal/table/scalar"
	"github.com/maintainer/maintainer/internal/table/schema"
	"github.com/maintainer/maintainer/policies"
)

// errAllFound ends a replay, which gives the newest files first.
var errAllFound = errors.New("all found")

// A Table implements expiry.Table.
type Table struct {
	snapshot *delta.Snapshot
	admit    func(context.Context) (policies.Policy, error)

	// written are the vectors of the latest plan, which a plan after a lost race may use again.
	written *vectors
}

// New takes a snapshot, which it moves on. admit is asked about each of its versions.
func New(snapshot *delta.Snapshot, admit func(context.Context) (policies.Policy, error)) *Table {
	return &Table{snapshot: snapshot, admit: admit}
}

// Snapshot implements expiry.Table.
func (t *Table) Snapshot() table.Snapshot { return deltatable.Of(t.snapshot) }

// OtherFiles implements expiry.Table.
func (t *Table) OtherFiles() []*table.File { return nil }

// Admit implements expiry.Table.
func (t *Table) Admit(ctx context.Context) (policies.Policy, error) {
	if err := commit.RefuseAppendOnly(&t.snapshot.State); err != nil {
		return policies.Policy{}, err
	}
	return t.admit(ctx)
}

// Definition implements expiry.Table.
func (t *Table) Definition() string { return deltatable.OfState(&t.snapshot.State).Definition() }

// UsesVectors implements expiry.Table.
func (t *Table) UsesVectors() bool {
	return t.snapshot.Active("deletionVectors", "delta.enableDeletionVectors")
}

// ReadRecords implements expiry.Table.
func (t *Table) ReadRecords(ctx context.Context, limit *age.Limit, files map[string]*table.File, visit func(*table.File, expiry.Record)) error {
	decoder := stats.NewRangeDecoder([]*schema.Field{limit.Field})
	return t.eachAdd(ctx, files, func(file *table.File, add *delta.FileAction) error {
		visit(file, expiry.Record{Bounds: []age.Bounds{boundsOf(limit.Type, decoder.Spelled(add.Stats, 0), file)}})
		return nil
	})
}

// eachAdd visits the actions that added some live files, and reads the log no further than it must.
func (t *Table) eachAdd(ctx context.Context, files map[string]*table.File, visit func(*table.File, *delta.FileAction) error) error {
	left := len(files)
	err := t.snapshot.Replay(ctx, delta.Details, func(add *delta.FileAction) error {
		file := files[string(add.Path)]
		if file == nil || file.DeletionVector().ID() != add.DeletionVector.ID() {
			return nil
		}
		if err := visit(file, add); err != nil {
			return err
		}
		left--
		if left == 0 {
			return errAllFound
		}
		return nil
	})
	switch {
	case errors.Is(err, errAllFound):
		return nil
	case err == nil:
		return fmt.Errorf("version %d: %w", t.snapshot.Version, delta.ErrStale)
	default:
		return err
	}
}

// boundsOf holds for bounds that are not tight too: their count of nulls is still true where it is none or all.
func boundsOf(stored parquet.Type, spelled stats.Spelled, file *table.File) age.Bounds {
	bounds := age.Bounds{
		HasNoNulls:   spelled.Nulls == "0",
		HasOnlyNulls: file.Rows() > 0 && spelled.Nulls == strconv.FormatInt(file.Rows(), 10),
	}
	low, lowErr := scalar.Parse(nil, stored, spelled.Min)
	high, highErr := scalar.Parse(nil, stored, spelled.Max)
	if lowErr != nil || highErr != nil {
		return bounds
	}
	bounds.Min = low
	bounds.Max = high
	// A count of nulls beside bounds that it rules out is not to be believed.
	bounds.HasOnlyNulls = bounds.HasOnlyNulls && low == nil
	bounds.ZoneIsInDoubt = scalar.HasZone(spelled.Min) != stored.UTC || scalar.HasZone(spelled.Max) != stored.UTC
	return bounds
}
