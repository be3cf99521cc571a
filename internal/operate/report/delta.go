package report

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/deltalog/logdir"
	"github.com/maintainer/maintainer/internal/observe/savings"
	"github.com/maintainer/maintainer/internal/version"
)

// clockSkew is how far a store's clock may lag behind the one that dated a commit.
const clockSkew = time.Hour

// Delta reports on a Delta table. It reads every commit since the period began.
func Delta(ctx context.Context, table *delta.Table, period savings.Period) (savings.Summary, error) {
	return summarize(ctx, table.Store, period, func() (savings.Log, error) { return readDeltaLog(ctx, table, period) })
}

func readDeltaLog(ctx context.Context, table *delta.Table, period savings.Period) (savings.Log, error) {
	latest, err := table.State(ctx)
	if err != nil {
		return savings.Log{}, err
	}
	listing, err := logdir.List(ctx, table.Store, 0)
	if err != nil {
		return savings.Log{}, err
	}
	inLog, err := listing.DatedCommits(latest.Version)
	if err != nil {
		return savings.Log{}, err
	}
	versions, err := ourVersions(ctx, latest, inLog, period)
	if err != nil {
		return savings.Log{}, err
	}

	oldest := latest.Version + 1 - int64(len(inLog))
	ours := map[int64]savings.Committed{}
	for _, version := range versions {
		commit, err := table.ReadCommit(ctx, version)
		if errors.Is(err, fs.ErrNotExist) {
			// A clean-up has just taken this commit, and all before it.
			oldest = version + 1
			break
		}
		if err != nil {
			return savings.Log{}, err
		}
		if len(commit.Files) > 0 {
			ours[version] = countFiles(commit)
		}
	}
	has := func(version int64) bool { return oldest <= version && version <= latest.Version }
	return savings.Log{Ours: ours, Has: has}, nil
}

// ourVersions returns those that we committed in the period, the newest first.
func ourVersions(ctx context.Context, latest *delta.State, inLog []logdir.Dated, period savings.Period) ([]int64, error) {
	first := slices.IndexFunc(inLog, func(commit logdir.Dated) bool { return commit.Time.After(period.Since.Add(-clockSkew)) })
	if first < 0 {
		return nil, nil
	}
	var versions []int64
	err := latest.Recent(ctx, len(inLog)-first, func(commit *delta.Commit) bool {
		if version.IsOurEngineInfo(commit.Info.EngineInfo) && period.Holds(commit.Time()) {
			versions = append(versions, commit.Version)
		}
		return true
	})
	return versions, err
}

func countFiles(commit *delta.Commit) savings.Committed {
	committed := savings.Committed{Commits: 1}
	for _, file := range commit.Files {
		// A remove may leave out its size.
		size := max(file.Size, 0)
		switch file.Kind {
		case delta.Add:
			committed.FilesAdded++
			committed.BytesAdded += size
		case delta.Remove:
			committed.FilesRemoved++
			committed.BytesRemoved += size
		}
	}
	return committed
}
