package merge

import (
	"context"
	"errors"

	"github.com/maintainer/maintainer/internal/catalog"
	"github.com/maintainer/maintainer/internal/iceberg/draft"
	"github.com/maintainer/maintainer/internal/iceberg/icetable"
	"github.com/maintainer/maintainer/internal/iceberg/manifests"
	"github.com/maintainer/maintainer/internal/iceberg/metadata"
	"github.com/maintainer/maintainer/internal/jobs"
)

// maxPlans is how often a merge starts, while other writers replace the manifests that it has read.
const maxPlans = 3

const errOvertaken = jobs.Deferral("other writers keep committing first")

// A Result is what a merge did, or in a dry run would do.
type Result struct {
	// Replaced counts the old manifests, and Files the live files in them.
	Replaced int
	Files    int64

	// Written and Bytes are about the new manifests. They are 0 in a dry run.
	Written int
	Bytes   int64

	// Committed is the table with the new snapshot, or nil.
	Committed  *icetable.State
	SnapshotID int64

	Races    int
	Warnings []string
}

// Run merges the manifests of the main branch in one commit. With nothing to merge, it writes nothing.
func Run(ctx context.Context, state *icetable.State, options Options) (Result, error) {
	for range maxPlans {
		result, err := runOnce(ctx, state, options)
		if !errors.Is(err, draft.ErrGone) {
			return result, err
		}
		state, err = state.Reload(ctx)
		if err != nil {
			return Result{}, err
		}
	}
	return Result{}, errOvertaken
}

func runOnce(ctx context.Context, state *icetable.State, options Options) (Result, error) {
	if err := state.CheckChange(); err != nil {
		return Result{}, err
	}
	plan, err := Choose(ctx, state, options)
	if err != nil {
		return Result{}, err
	}
	result := Result{Warnings: plan.Warnings}
	for _, group := range plan.Groups {
		result.Replaced += len(group)
		result.Files += liveCount(group)
	}
	if options.DryRun || result.Replaced == 0 {
		return result, nil
	}
	snapshot := draft.New(state, metadata.Replace)
	defer snapshot.Close(ctx)
	for _, group := range plan.Groups {
		merged, err := rewriteGroup(ctx, state, snapshot, group, options)
		if err != nil {
			return Result{}, err
		}
		snapshot.ReplaceManifests(group, merged)
		result.Written += len(merged)
		for _, manifest := range merged {
			result.Bytes += manifest.Length()
		}
	}
	result.SnapshotID = snapshot.SnapshotID()
	result.Committed, result.Races, err = commit(ctx, state, snapshot)
	return result, err
}

// commit offers the same manifests to each newer version, since an append leaves the old ones as they are.
func commit(ctx context.Context, state *icetable.State, snapshot *draft.Draft) (_ *icetable.State, races int, _ error) {
	for ; races < draft.MaxRaces; races++ {
		latest, err := snapshot.Commit(ctx, state)
		if err == nil {
			return latest, races, nil
		}
		if !errors.Is(err, catalog.ErrConflict) || latest == nil {
			return nil, races, err
		}
		if err := draft.Pause(ctx, state.Table.Clock, races); err != nil {
			return nil, races, err
		}
		state, err = latest.Reload(ctx)
		if err != nil {
			return nil, races, err
		}
		if err := CheckParent(ctx, state); err != nil {
			return nil, races, err
		}
	}
	return nil, races, errOvertaken
}

// CheckParent asks of a rival's version what was asked of the one that the plan was made from.
func CheckParent(ctx context.Context, state *icetable.State) error {
	if err := state.CheckChange(); err != nil {
		return err
	}
	list, err := manifests.List(ctx, state.Table, state.Current())
	if err != nil || state.Current() == nil {
		return err
	}
	return manifests.CheckCurrentList(ctx, state, list)
}

func liveCount(list []manifests.Manifest) (count int64) {
	for _, manifest := range list {
		count += manifests.LiveCount(manifest)
	}
	return count
}
