package checkpoint

import (
	"context"
	"slices"

	"github.com/maintainer/maintainer/internal/deltalog/erasing"
	"github.com/maintainer/maintainer/internal/deltalog/logdir"
	"github.com/maintainer/maintainer/internal/deltalog/ratified"
)

// erasureStart is findStart for an erasure, whose log starts at its own version or nowhere.
func (c *cleaner) erasureStart(version, latestStart int64) (start int64, found bool, _ error) {
	parts, err := c.listing.Checkpoint(version)
	return version, version <= latestStart && len(parts) > 0 && parts[0].Version == version, err
}

// prepareErasure follows the collecting of commits. All else that was there when the erasure began can go, however young.
func (c *collector) prepareErasure(ctx context.Context) error {
	if !erasing.IsOn(ctx) {
		return nil
	}
	store := c.state.Table.Store
	begun, err := store.Stat(ctx, logdir.CommitName(c.start))
	if err != nil {
		return err
	}
	c.dayAgo = begun.ModTime()

	// A writer may yet try the name of a recent commit, unless a catalog gives out the
	// names, so the erasure blanks those. Nobody tries the first, and readers could start there.
	if ratified.Of(store) == nil {
		c.found.recentCommits = slices.DeleteFunc(c.found.recentCommits, func(file logFile) bool { return file.name != logdir.CommitName(0) })
	}
	return nil
}
