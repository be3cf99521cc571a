package report

import (
	"context"
	"errors"
	"io/fs"
	"sync"

	"github.com/apache/iceberg-go"

	"github.com/maintainer/maintainer/internal/iceberg/draft"
	"github.com/maintainer/maintainer/internal/iceberg/icetable"
	"github.com/maintainer/maintainer/internal/iceberg/manifests"
	"github.com/maintainer/maintainer/internal/iceberg/metadata"
	"github.com/maintainer/maintainer/internal/observe/savings"
	"github.com/maintainer/maintainer/internal/operate/undo/iceundo"
	"github.com/maintainer/maintainer/internal/parallel"
)

const snapshotsAtOnce = 8

// Iceberg reports on an Iceberg table, by its snapshots.
func Iceberg(ctx context.Context, table *icetable.Table, period savings.Period) (savings.Summary, error) {
	return summarize(ctx, table.Store, period, func() (savings.Log, error) { return readSnapshots(ctx, table, period) })
}

func readSnapshots(ctx context.Context, table *icetable.Table, period savings.Period) (savings.Log, error) {
	latest, err := table.Load(ctx)
	if err != nil {
		return savings.Log{}, err
	}
	ours := map[int64]savings.Committed{}
	var undone undoneLists
	var withDeletes []*metadata.Snapshot
	for _, snapshot := range latest.Snapshots {
		if snapshot.Summary["engine-name"] != draft.Engine || !period.Holds(snapshot.Time()) {
			continue
		}
		undone.add(iceundo.UndoneBy(snapshot))
		committed := savings.Committed{
			FilesRemoved: count(snapshot, "deleted-data-files"),
			FilesAdded:   count(snapshot, "added-data-files"),
			BytesRemoved: count(snapshot, "removed-files-size"),
			BytesAdded:   count(snapshot, "added-files-size"),
		}
		// A merge of manifests changes no file, and so counts no more than a checkpoint does.
		if committed != (savings.Committed{}) {
			committed.Commits = 1
			ours[snapshot.ID] = committed
		}
		if count(snapshot, "added-delete-files")+count(snapshot, "removed-delete-files") > 0 {
			withDeletes = append(withDeletes, snapshot)
		}
	}

	// A summary's sizes include the delete files, which a job's do not.
	var mu sync.Mutex
	err = parallel.Each(ctx, len(withDeletes), snapshotsAtOnce, func(ctx context.Context, i int) error {
		committed, err := countDataFiles(ctx, table, withDeletes[i])
		if errors.Is(err, fs.ErrNotExist) {
			// The snapshot has just expired, so its summary must do.
			return nil
		}
		mu.Lock()
		defer mu.Unlock()
		ours[withDeletes[i].ID] = committed
		return err
	})
	if err != nil {
		return savings.Log{}, err
	}
	has := func(id int64) bool { return latest.Snapshot(id) != nil }
	return savings.Log{Ours: ours, Has: has, IsUndone: undone.has}, nil
}

// count gives 0 for a missing key, since a summary leaves out the counts that are zero.
func count(snapshot *metadata.Snapshot, key string) int64 {
	n, _ := snapshot.Count(key)
	return n
}

// countDataFiles goes by the manifests that a snapshot wrote.
func countDataFiles(ctx context.Context, table *icetable.Table, snapshot *metadata.Snapshot) (savings.Committed, error) {
	committed := savings.Committed{Commits: 1}
	list, err := manifests.List(ctx, table, snapshot)
	if err != nil {
		return committed, err
	}
	for _, manifest := range list {
		if manifest.SnapshotID() != snapshot.ID || manifest.ManifestContent() != iceberg.ManifestContentData {
			continue
		}
		err := manifests.ReadAll(ctx, table, manifest, manifests.Bare, func(entry manifests.Entry) error {
			switch entry.Status() {
			case iceberg.EntryStatusADDED:
				committed.FilesAdded++
				committed.BytesAdded += entry.DataFile().FileSizeBytes()
			case iceberg.EntryStatusDELETED:
				committed.FilesRemoved++
				committed.BytesRemoved += entry.DataFile().FileSizeBytes()
			}
			return nil
		})
		if err != nil {
			return committed, err
		}
	}
	return committed, nil
}
