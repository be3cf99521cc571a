// Package icerestore makes one of an Iceberg table's snapshots the current one
// again, as Spark's set_current_snapshot does: it moves the branch main, and makes no new snapshot.
package icerestore

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/maintainer/maintainer/internal/iceberg/expire"
	"github.com/maintainer/maintainer/internal/iceberg/icetable"
	"github.com/maintainer/maintainer/internal/iceberg/metadata"
	"github.com/maintainer/maintainer/internal/iceberg/retention"
	"github.com/maintainer/maintainer/internal/operate/restore"
	"github.com/maintainer/maintainer/internal/text/invalid"
	"github.com/maintainer/maintainer/internal/text/units"
)

// Options say how to restore.
type Options struct {
	DryRun bool

	// Retention, unless nil, is the age at which our own passes expire snapshots.
	Retention *time.Duration

	// AllowShort restores a snapshot that is past that age, or the table's own.
	AllowShort bool
}

// Run moves main from where base has it to the target. The result's Settings say what else a user must know.
func Run(ctx context.Context, base *icetable.State, target *metadata.Snapshot, options Options) (restore.Result, error) {
	if target.ID == base.Version() {
		return restore.Result{}, nil
	}
	wanted, err := requireFiles(ctx, base.Table, target)
	if err != nil {
		return restore.Result{}, fmt.Errorf("the snapshot %d cannot be restored, and nothing was changed: %w; "+
			"`maintainer history` shows which snapshots can still be read", target.ID, err)
	}
	if !options.AllowShort {
		if err := checkRetention(base, target, options); err != nil {
			return restore.Result{}, err
		}
	}
	result := restore.Result{Changes: true, Settings: consequences(base, target), Discards: discardsOf(base, target)}
	if err := countChanges(ctx, base, wanted, &result); err != nil {
		// A damaged snapshot is a good reason to go back.
		result.Settings = append(result.Settings, "the files that change are not counted, since the current snapshot cannot be read: "+err.Error())
	}
	if options.DryRun {
		return result, ctx.Err()
	}
	if err := moveMain(ctx, base, target); err != nil {
		return restore.Result{}, err
	}
	result.Committed = true
	result.Version = target.ID
	if _, lost := requireFiles(context.WithoutCancel(ctx), base.Table, target); lost != nil {
		return result, fmt.Errorf("the snapshot %d was made current, but then %w; `maintainer restore --version %d` undoes it", target.ID, lost, base.Version())
	}
	return result, nil
}

// checkRetention fails where an expiry may have the target on its list. A REST catalog
// lets such an expiry land after our commit, and other engines then delete the files at once.
func checkRetention(base *icetable.State, target *metadata.Snapshot, options Options) error {
	if !retention.AllowsDeletes(base.Properties) {
		return nil
	}
	// A retention that cannot be read could be anything, so it counts as 0.
	limits, _ := retention.Read(base.Properties)
	age := limits.SnapshotAge
	if options.Retention != nil {
		age = min(age, *options.Retention)
	}
	// An expiry may start between this look and the commit.
	soon := base.Table.Clock.Now().Add(min(age/10, time.Hour))
	plan, err := expire.Choose(base.Metadata, expire.Options{Age: age, IgnoreWriters: true, IgnoreReaders: true}, soon)
	if err == nil && !slices.Contains(plan.Snapshots, target.ID) {
		return nil
	}
	return invalid.Mark(fmt.Errorf("the snapshot %d is at or past the end of the retention of %s, so an expiry could be removing it now; "+
		"make sure that none runs, then pass --allow-short-retention", target.ID, units.Duration(age)))
}

// consequences says what a restore leaves as it is, and whom it surprises.
func consequences(base *icetable.State, target *metadata.Snapshot) (notes []string) {
	undone := takenOffMain(base, target)
	if len(undone) > 0 {
		notes = append(notes, fmt.Sprintf("this takes %s off main; `maintainer restore --version %d` goes forward again, until that expires",
			units.Count(len(undone), "snapshot"), base.Version()))
	}
	if len(undone) > 0 && !slices.Contains(base.Ancestry(base.Current()), target) {
		notes = append(notes, fmt.Sprintf("the snapshot %d is not known to be an ancestor of the current one, so it may be another branch's, or staged", target.ID))
	}
	if target.SchemaID != nil && *target.SchemaID != base.CurrentSchemaID {
		notes = append(notes, "the schema has changed since, and stays as it is now")
	}
	for _, stream := range expire.Streams(undone) {
		notes = append(notes, stream+" wrote some of those snapshots, and the table now has an older record of its progress; "+
			"it does not write the removed rows again unless it is restarted from an earlier position, and any restart may commit its last batch again")
	}
	return notes
}

// takenOffMain returns the snapshots that main has, and the target does not, newest first.
func takenOffMain(base *icetable.State, target *metadata.Snapshot) []*metadata.Snapshot {
	stays := map[int64]bool{}
	for _, snapshot := range base.Ancestry(target) {
		stays[snapshot.ID] = true
	}
	return slices.DeleteFunc(base.Ancestry(base.Current()), func(snapshot *metadata.Snapshot) bool { return stays[snapshot.ID] })
}

func discardsOf(base *icetable.State, target *metadata.Snapshot) restore.Discards {
	found := restore.Discards{RowsNow: rowsOf(base.Current()), RowsThen: rowsOf(target)}
	for _, snapshot := range takenOffMain(base, target) {
		if snapshot.Operation() != metadata.Replace {
			found.Writes = append(found.Writes, fmt.Sprintf("%s in snapshot %d", cmp.Or(snapshot.Operation(), "a write"), snapshot.ID))
		}
		if added, isCounted := snapshot.Count("added-records"); isCounted && snapshot.Operation() == metadata.Append {
			found.AppendedRows += added
		}
	}
	return found
}

// rowsOf is nil for a snapshot with delete files, whose total takes in the deleted rows.
func rowsOf(snapshot *metadata.Snapshot) *int64 {
	if snapshot == nil {
		return nil
	}
	rows, isCounted := snapshot.Count("total-records")
	if deleteFiles, _ := snapshot.Count("total-delete-files"); !isCounted || deleteFiles > 0 {
		return nil
	}
	return &rows
}
