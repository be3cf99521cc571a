package orphans

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/maintainer/maintainer/internal/iceberg/icetable"
	"github.com/maintainer/maintainer/internal/iceberg/manifests"
	"github.com/maintainer/maintainer/internal/iceberg/metadata"
)

// Named returns the recorded paths of all that some snapshots name, as far as their manifests are still there.
// The manifest is nil for any other kind of file.
func Named(ctx context.Context, t *icetable.Table, snapshots []*metadata.Snapshot) (map[string]manifests.Manifest, error) {
	var mu sync.Mutex
	named := map[string]manifests.Manifest{}
	w := newWalker(t, func(recorded string, manifest manifests.Manifest) error {
		mu.Lock()
		defer mu.Unlock()
		named[recorded] = manifest
		return nil
	})
	return named, w.walkRemains(ctx, snapshots)
}

// HadSince returns the snapshots and the statistics files that a table has had since a time, as far as its metadata files tell.
func HadSince(ctx context.Context, state *icetable.State, since time.Time) (_ []*metadata.Snapshot, statistics []string, _ error) {
	past, err := readHistory(ctx, state, nil)
	if err != nil {
		return nil, nil, err
	}
	w := &witness{snapshots: map[int64]*metadata.Snapshot{}}
	w.add(state.Snapshots, statisticsOf(state.Metadata))
	last := past.currentAt(since)
	if last < 0 {
		last = len(past.versions) - 1
	}
	// A table that deletes its old metadata files has only the later ones.
	for ; last > 0; last /= 2 {
		err := past.addVersions(ctx, w, last)
		if err == nil {
			break
		}
		if !errors.Is(err, errGone) {
			return nil, nil, err
		}
	}
	return slices.Collect(maps.Values(w.snapshots)), w.files, nil
}
