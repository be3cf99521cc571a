package iceerase

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/maintainer/maintainer/internal/iceberg/icetable"
	"github.com/maintainer/maintainer/internal/iceberg/metadata"
	"github.com/maintainer/maintainer/internal/iceberg/orphans"
	"github.com/maintainer/maintainer/internal/operate/erase"
	"github.com/maintainer/maintainer/internal/parallel"
	"github.com/maintainer/maintainer/internal/schedule/format"
)

// An earlier metadata file has the summaries of the snapshots that have since expired.
// Where a table sets write.summary.partition-limit, those name the partitions that changed.

const metadataAtOnce = 8

func namesPartitions(snapshot *metadata.Snapshot) bool {
	for key := range snapshot.Summary {
		if strings.HasPrefix(key, "partitions.") && strings.Contains(key, "=") {
			return true
		}
	}
	return false
}

// tellingMetadata returns the earlier metadata files of the table that name partitions in a snapshot which it no longer has.
func (e *Erasure) tellingMetadata(ctx context.Context, files []erase.File, latest *icetable.State) ([]erase.File, error) {
	current, _ := e.table.Name(latest.Pointer.Location)
	files = slices.DeleteFunc(slices.Clone(files), func(file erase.File) bool { return !orphans.IsMetadataFile(file.Name) || file.Name == current })
	tells := make([]bool, len(files))
	err := parallel.Each(ctx, len(files), metadataAtOnce, func(ctx context.Context, i int) error {
		text, err := e.table.Store.Read(ctx, files[i].Name, nil)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil {
			return err
		}
		earlier, err := metadata.Parse(text)
		// A file that is not older may be a writer's, on its way to the catalog, and so may one that is not whole.
		if err != nil || earlier.UUID != latest.UUID || !isEarlier(earlier, latest) {
			return nil
		}
		tells[i] = slices.ContainsFunc(earlier.Snapshots, func(snapshot *metadata.Snapshot) bool {
			return namesPartitions(snapshot) && latest.Snapshot(snapshot.ID) == nil && snapshot.SequenceNumber <= latest.LastSequenceNumber
		})
		return nil
	})
	var telling []erase.File
	for i, file := range files {
		if tells[i] {
			telling = append(telling, file)
		}
	}
	return telling, err
}

// isEarlier reports that a version does not descend from the latest, and so can never become current.
func isEarlier(other *metadata.Metadata, latest *icetable.State) bool {
	isLatest := func(entry metadata.MetadataLogEntry) bool { return entry.File == latest.Pointer.Location }
	return latest.Pointer.Location != "" && !slices.ContainsFunc(other.MetadataLog, isLatest) &&
		other.LastUpdatedMs <= latest.LastUpdatedMs && other.LastSequenceNumber <= latest.LastSequenceNumber
}

// deleteTellingMetadata leaves their names in the metadata log, as an engine's own clean-up may.
func (e *Erasure) deleteTellingMetadata(ctx context.Context, job *format.Job, all *orphans.Result) error {
	files, err := erase.List(ctx, e.table.Store)
	if err != nil {
		return err
	}
	latest, err := e.table.Load(ctx)
	if err != nil {
		return err
	}
	telling, err := e.tellingMetadata(ctx, files, latest)
	if err != nil {
		return err
	}
	for _, file := range telling {
		names := []string{file.Name}
		if err := e.table.Ask(ctx, names); err != nil {
			return err
		}
		if err := e.table.Store.Delete(ctx, names); err != nil {
			return err
		}
		all.Names = append(all.Names, file.Name)
		all.Bytes += file.Size
		job.ReportDeleted(all.Names, all.Bytes)
	}
	return nil
}
