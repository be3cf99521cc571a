package deltaundo

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/deltalog/commit"
	"github.com/maintainer/maintainer/internal/deltalog/deltatable"
	"github.com/maintainer/maintainer/internal/deltalog/logpath"
	"github.com/maintainer/maintainer/internal/deltalog/presence"
	"github.com/maintainer/maintainer/internal/deltalog/protocols"
	"github.com/maintainer/maintainer/internal/operate/restore"
	"github.com/maintainer/maintainer/internal/operate/undo"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/internal/text/units"
	"github.com/maintainer/maintainer/policies"
)

// checkFiles leaves a bin unless the table has its outputs as they were committed, and none of its inputs.
func (u *undoer) checkFiles(bin *undo.Bin, live map[string]*table.File) {
	for _, output := range bin.Outputs {
		now := live[pathOf(output)]
		if now == nil || now.DeletionVector() != nil || now.BaseRowID() != output.BaseRowID() {
			bin.Leave(undo.OutputChanged)
		}
	}
	needsRowIDs := commit.GivesRowIDs(&u.snapshot.Protocol, &u.snapshot.Metadata)
	for _, input := range bin.Inputs {
		switch {
		case live[pathOf(input)] != nil:
			bin.Leave(undo.InputIsBack)
		case input.DeletionVector() != nil:
			bin.Leave(undo.HoldsDeleted)
		case needsRowIDs && input.BaseRowID() == table.Null:
			bin.Leave(undo.LacksRowIDs)
		}
	}
	if u.wasErased {
		bin.Leave("an erasure has begun since, which deletes its old files")
	}
}

// checkDefinition leaves a bin whose old files may not be valid in the table any more.
func (u *undoer) checkDefinition(bin *undo.Bin) {
	before := u.before[bin.Version]
	if dropped := protocols.Gained(u.snapshot.Protocol, before.Protocol); len(dropped) > 0 {
		bin.Leave("its old files may use the feature " + strings.Join(dropped, ", ") + ", which the table has dropped since")
	}
	// Rules that cannot be read fail the look at the files.
	then, _ := deltatable.OfState(before).FileRules()
	now, _ := deltatable.OfState(&u.snapshot.State).FileRules()
	if now.StoresPartitionColumns && !then.StoresPartitionColumns || then.AllowsShredding && !now.AllowsShredding {
		bin.Leave("the table has since changed what it asks of its files")
	}
}

// checkSafeFromVacuum leaves a bin if a vacuum has deleted one of its old files, or may be about to.
func (u *undoer) checkSafeFromVacuum(ctx context.Context, retention time.Duration) error {
	if err := undo.LeaveMissing(ctx, presence.FinderOf(u.snapshot.Table), undo.Open(u.result.Bins)); err != nil {
		return err
	}
	return u.checkTombstones(ctx, min(retention, u.vacuumRetention))
}

// checkTombstones leaves a bin if a vacuum may have one of its old files on its list.
func (u *undoer) checkTombstones(ctx context.Context, retention time.Duration) error {
	bins := undo.Open(u.result.Bins)
	if u.AllowShort || len(bins) == 0 {
		return nil
	}
	removedAt := map[string]int64{}
	for _, bin := range bins {
		for _, input := range bin.Inputs {
			removedAt[pathOf(input)] = 0
		}
	}
	err := u.snapshot.Replay(ctx, delta.Tombstones, func(action *delta.FileAction) error {
		path := logpath.Canonical(string(action.Path))
		if latest, isInput := removedAt[path]; isInput {
			removedAt[path] = max(latest, action.DeletionTimestamp)
		}
		return nil
	})
	cutoff := restore.VacuumCutoff(u.snapshot.Table.Clock.Now(), retention)
	isExposed := func(input *table.File) bool { return removedAt[pathOf(input)] <= cutoff.UnixMilli() }
	for _, bin := range bins {
		if slices.ContainsFunc(bin.Inputs, isExposed) {
			bin.Leave(fmt.Sprintf("its old files are at or past the end of the retention of %s, so a vacuum could be deleting them now; "+
				"make sure that none runs, then pass --allow-short-retention", units.Duration(retention)))
		}
	}
	return err
}

// checkContents compares the rows where the policy asks for it, or where the table may read them in another way by now.
func (u *undoer) checkContents(ctx context.Context, policy policies.Policy) error {
	definition := deltatable.OfState(&u.snapshot.State).Definition()
	check := undo.Check{
		Table:        deltatable.Of(u.snapshot),
		Policy:       policy,
		Resources:    u.Resources,
		Definition:   definition,
		ComparesRows: policy.Verify == policies.VerifyChecksum,
	}
	for _, before := range u.before {
		check.ComparesRows = check.ComparesRows || deltatable.OfState(before).Definition() != definition
	}
	return check.Run(ctx, u.result.Bins)
}
