package vacuum

import (
	"context"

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
	return v.commitsFrom(ctx, 0)
}
