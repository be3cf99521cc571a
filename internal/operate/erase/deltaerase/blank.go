package deltaerase

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync/atomic"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/deltalog/commit"
	"github.com/maintainer/maintainer/internal/deltalog/logdir"
	"github.com/maintainer/maintainer/internal/parallel"
	"github.com/maintainer/maintainer/internal/store/storekit"
)

// A writer commits under the name that follows the version it has read. If an
// erasure freed that name meanwhile, the commit would succeed where no reader
// looks, and its rows would be lost. So a recent commit keeps its name, and
// loses its contents. What it holds instead fails that writer, and any reader of it.

const commitsAtOnce = 16

// blankRecentCommits blanks those that the clean-up has left before the start, and counts them.
func (e *Erasure) blankRecentCommits(ctx context.Context) (int, error) {
	listing, err := logdir.List(ctx, e.table.Store, 0)
	if err != nil {
		return 0, err
	}
	var versions []int64
	for _, file := range listing {
		if file.Kind == logdir.Other || file.Version >= e.start.Version {
			continue
		}
		// No reader may be able to start before a blank commit.
		if file.Kind != logdir.Commit || file.Version == 0 {
			return 0, fmt.Errorf("the log could not be cleaned, and still has %s", file.Path())
		}
		versions = append(versions, file.Version)
	}
	var blanked atomic.Int64
	err = parallel.Each(ctx, len(versions), commitsAtOnce, func(ctx context.Context, i int) error {
		old, err := e.table.ReadCommit(ctx, versions[i])
		if errors.Is(err, fs.ErrNotExist) || err == nil && isBlank(old) {
			return nil
		}
		if err != nil {
			return err
		}
		blanked.Add(1)
		return e.blank(ctx, old)
	})
	return int(blanked.Load()), err
}

func isBlank(c *delta.Commit) bool {
	return c.Info.Operation == logdir.BlankOperation && len(c.Files) == 0
}

// blank keeps only when the commit was made, and by which engine.
func (e *Erasure) blank(ctx context.Context, old *delta.Commit) error {
	features := []string{logdir.BlankFeature}
	lines, err := commit.Lines(
		commit.Action{Info: &commit.Info{
			InCommitTimestamp: old.Info.InCommitTimestamp,
			Timestamp:         old.Info.Timestamp,
			Operation:         logdir.BlankOperation,
			Parameters:        map[string]any{},
			IsolationLevel:    "Serializable",
			EngineInfo:        old.Info.EngineInfo,
		}},
		// Some engines look only at another writer's protocol, and some only at its metadata.
		commit.Action{Protocol: &delta.Protocol{
			MinReaderVersion: 3, MinWriterVersion: 7, ReaderFeatures: features, WriterFeatures: features,
		}},
		commit.Action{Metadata: &delta.Metadata{
			ID:               e.start.Metadata.ID,
			Format:           delta.Format{Provider: "parquet", Options: map[string]*string{}},
			SchemaString:     `{"type":"struct","fields":[]}`,
			PartitionColumns: []string{},
			// The change feed of delta-rs looks at neither, and passes over a version unless it is switched off there.
			Configuration: map[string]*string{"delta.enableChangeDataFeed": new("false")},
		}},
	)
	if err != nil {
		return err
	}
	name := logdir.CommitName(old.Version)
	if err := e.table.Permit(ctx, nil); err != nil {
		return err
	}
	if err := storekit.WriteFile(ctx, e.table.Store, name, lines); err != nil {
		return fmt.Errorf("blank %s: %w", name, err)
	}
	return nil
}
