package checkpoint

import (
	"context"
	"slices"

	"github.com/maintainer/maintainer/internal/deltalog/logdir"
	"github.com/maintainer/maintainer/internal/deltalog/ratified"
	"github.com/maintainer/maintainer/internal/text/units"
)

// erasureStart is findStart for an erasure, whose log starts at its own version or nowhere.
func (c *cleaner) erasureStart(version, latestStart int64) (start int64, found bool, _ error) {
	parts, err := c.listing.Checkpoint(version)
	return version, version <= latestStart && len(parts) > 0 && parts[0].Version == version, err
}

// collectErasedCommits is collectCommits for an erasure. All else that was there when that began can then go, however young.
func (c *collector) collectErasedCommits(ctx context.Context) error {
	store := c.state.Table.Store
	begun, err := store.Stat(ctx, logdir.CommitName(c.start))
	if err != nil {
		return err
	}
	// The store has dated the commits, so a clock of ours that is ahead must not make them old.
	if storesDayAgo := begun.ModTime().Add(-units.Day); storesDayAgo.Before(c.dayAgo) {
		c.dayAgo = storesDayAgo
	}
	if err := c.collectCommits(); err != nil {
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
