package orphans

import (
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/maintainer/maintainer/internal/iceberg/icetable"
	"github.com/maintainer/maintainer/internal/iceberg/manifests"
	"github.com/maintainer/maintainer/internal/iceberg/metadata"
	"github.com/maintainer/maintainer/internal/iceberg/retention"
)

// clockSkew is how far ahead of ours a store's clock may be.
const clockSkew = time.Hour

// Remaining names the data and delete files that the store still has, although
// they are older than a time and the main branch has not had them since then.
// They may hold rows that were deleted before that time. A file that only a tag
// or another branch has is one of them, since no purge reaches it.
//
// withMetadata adds the manifests, lists and statistics, whose bounds hold values too. It deletes nothing.
func Remaining(ctx context.Context, state *icetable.State, before time.Time, withMetadata bool) ([]string, error) {
	now := state.Table.Clock.Now()
	recent, err := recentOnMain(ctx, state, before)
	if err != nil {
		return nil, err
	}
	inUse := newReach(state.Table)
	inUse.walker.visit = func(recorded string, manifest manifests.Manifest) error {
		// The entry of a removed file keeps that file's bounds.
		if manifest == nil || manifest.DeletedDataFiles() <= 0 {
			inUse.keep(recorded)
		}
		return nil
	}
	if err := inUse.keepRemains(ctx, recent); err != nil {
		return nil, err
	}
	for _, statistics := range statisticsOf(state.Metadata) {
		if slices.ContainsFunc(recent, func(snapshot *metadata.Snapshot) bool { return snapshot.ID == statistics.SnapshotID }) {
			inUse.keep(statistics.Path)
		}
	}
	held, err := reachOfOlder(ctx, state, before)
	if err != nil {
		return nil, err
	}
	found, err := list(ctx, state, inUse, time.Time{}, func(f file) bool {
		// An old snapshot proves a file's age, whatever its time in the store.
		isOld := !f.modified.After(before) || f.modified.After(now.Add(clockSkew)) || held.of(f.name)&kept != 0
		return isOld && !IsMetadataFile(f.name) && (withMetadata || !liesWithMetadata(state, f.name))
	})
	// No vacuum deletes anything in those folders.
	remaining := foldersOutside(state, dataPathProperties...)
	if withMetadata {
		remaining = append(remaining, foldersOutside(state, metadataPathProperty)...)
	}
	for _, f := range found.candidates {
		remaining = append(remaining, f.name)
	}
	slices.Sort(remaining)
	return remaining, err
}

// recentOnMain returns the snapshots that have been current since a time, with those whose files wait for their last readers.
func recentOnMain(ctx context.Context, state *icetable.State, since time.Time) ([]*metadata.Snapshot, error) {
	past, err := readHistory(ctx, state, nil)
	if err != nil {
		return nil, err
	}
	w, err := past.witnessSince(ctx, state.Table.Clock.Now().Add(-retention.AfterExpiry))
	if err != nil {
		return nil, err
	}
	w.add(state.Snapshots, nil)
	var recent []*metadata.Snapshot
	for snapshot := state.Current(); snapshot != nil && len(recent) < len(w.snapshots); snapshot = w.snapshots[*snapshot.ParentID] {
		recent = append(recent, snapshot)
		if snapshot.ParentID == nil || !snapshot.Time().After(since) {
			break
		}
	}
	return recent, nil
}

func reachOfOlder(ctx context.Context, state *icetable.State, before time.Time) (*reach, error) {
	isYoung := func(snapshot *metadata.Snapshot) bool { return snapshot.Time().After(before) }
	older := slices.DeleteFunc(slices.Clone(state.Snapshots), isYoung)
	held := newReach(state.Table)
	return held, held.keepRemains(ctx, older)
}

// liesWithMetadata reports that a file is in the folder of the manifests, unless the table keeps its data there too.
func liesWithMetadata(state *icetable.State, name string) bool {
	example, _ := state.Table.Name(state.MetadataPath("file"))
	folder := path.Dir(name)
	if isDataPath(state, folder) {
		return false
	}
	return folder == "metadata" || (folder == path.Dir(example) && folder != ".")
}

// isDataPath reports whether a property sends new data files to one of the table's folders.
func isDataPath(state *icetable.State, folder string) bool {
	return slices.ContainsFunc(dataPathProperties, func(property string) bool {
		example, isInside := state.Table.Name(strings.TrimRight(state.Properties[property], "/") + "/file")
		return isInside && path.Dir(example) == folder
	})
}
