package vacuum

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/logdir"
	"github.com/maintainer/maintainer/internal/tempname"
)

// commitsFrom returns the unbroken run of commits up to the state's, from a version at the earliest.
func (v *vacuum) commitsFrom(ctx context.Context, first int64) ([]logdir.Dated, error) {
	listing, err := logdir.List(ctx, v.state.Table.Store, first)
	if err != nil {
		return nil, err
	}
	return listing.DatedCommits(v.state.Version)
}

// readCommits notes the removed files and change files of a run of commits.
func (v *vacuum) readCommits(ctx context.Context, commits []logdir.Dated) error {
	if len(commits) == 0 {
		return nil
	}
	first := commits[0].Version
	return v.state.History(ctx, first, v.state.Version, func(version int64, a *delta.FileAction) error {
		if a.Kind == delta.Add {
			return nil
		}
		return v.ledger.note(a, commits[version-first].Time)
	})
}

// dateUntracked looks in the commits for the files that the state does not
// know. A checkpoint may have forgotten their removal: it goes by the table's
// retention at its own time, and ours may be longer.
func (v *vacuum) dateUntracked(ctx context.Context, candidates []candidate) ([]candidate, error) {
	if !slices.ContainsFunc(candidates, func(c candidate) bool { return !c.tracked }) {
		return candidates, nil
	}
	if claimed, err := v.commitMayBeClaimed(ctx); err != nil || claimed {
		tracked := slices.DeleteFunc(slices.Clone(candidates), func(c candidate) bool { return !c.tracked })
		v.result.Undated = len(candidates) - len(tracked)
		return tracked, err
	}
	commits, err := v.commitsFrom(ctx, 0)
	if err != nil {
		return nil, err
	}
	within := slices.IndexFunc(commits, func(c logdir.Dated) bool { return c.Time.After(v.cutoff) })
	reachesBack := len(commits) > 0 && (within != 0 || commits[0].Version == 0)
	// File times are not exact, so the commit before the cutoff is read too.
	if within < 0 {
		within = len(commits)
	}
	if err := v.readCommits(ctx, commits[max(within-1, 0):]); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(candidates, func(c candidate) bool {
		s := v.ledger.of(c.name)
		byAgeAlone := strings.HasPrefix(c.name, changeFolder+"/") || tempname.Is(path.Base(c.name))
		if s == untracked && !reachesBack && v.result.Retention > v.own && !byAgeAlone {
			v.result.Undated++
			return true
		}
		return s > expired
	}), nil
}

// commitMayBeClaimed reports that a writer with a DynamoDB lock has staged a
// version that the log lacks. If it got the lock, that version is committed, and
// its files only look like orphans.
func (v *vacuum) commitMayBeClaimed(ctx context.Context) (bool, error) {
	staged, err := v.state.Table.Store.List(ctx, logdir.Dir+"/.tmp", fmt.Sprintf("%020d", v.state.Version+1))
	return len(staged) > 0, err
}
