package vacuum

import (
	"context"
	"time"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/deltalog/erasing"
	"github.com/maintainer/maintainer/internal/deltalog/ledger"
	"github.com/maintainer/maintainer/internal/deltalog/logdir"
	"github.com/maintainer/maintainer/internal/text/units"
)

// prepareErasure makes every removal count as past the retention, however far ahead a writer's or the
// store's clock is. It returns all the commits, since a checkpoint may have forgotten a recent removal.
func (v *vacuum) prepareErasure(ctx context.Context) ([]logdir.Dated, error) {
	if !erasing.IsOn(ctx) {
		return nil, nil
	}
	v.cutoff = v.now.Add(units.Forever)
	v.ledger = ledger.New(v.root, v.cutoff)
	// No folder counts as idle, since a writer may just have made it.
	v.orphanCutoff = time.Time{}

	// A tombstone need not say when its file was removed.
	err := v.state.Replay(ctx, delta.Tombstones, func(action *delta.FileAction) error {
		if action.Kind != delta.Remove {
			return nil
		}
		return v.ledger.Raise(action, ledger.Expired)
	})
	if err != nil {
		return nil, err
	}
	return v.commitsFrom(ctx, 0)
}

// spareUntrackedInErasure leaves to an ordinary vacuum all that the log has not removed, whatever time the store gives it.
func (v *vacuum) spareUntrackedInErasure(ctx context.Context) error {
	if erasing.IsOn(ctx) {
		v.spare(isUntracked, "")
	}
	return nil
}
