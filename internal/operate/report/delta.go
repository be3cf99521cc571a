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
	"github.com/maintainer/maintainer/internal/operate/undo/deltaundo"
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
	found, err := findOurs(ctx, latest, inLog, period)
	if err != nil {
		return savings.Log{}, err
	}

	oldest := found.oldest
	ours := map[int64]savings.Committed{}
	for _, version := range found.versions {
		commit, err := table.ReadCommit(ctx, version)
		if errors.Is(err, fs.ErrNotExist) || err == nil && isBlank(commit) {
			// A clean-up or an erasure has just taken this commit, and all before it.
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
	return savings.Log{Ours: ours, Has: has, IsUndone: found.undone.has}, nil
}

// ourCommits are those that we made in a period.
type ourCommits struct {
	// versions has the newest first.
	versions []int64
	undone   undoneLists

	// oldest is the first version, of any engine, whose actions the log still has.
	oldest int64
}

func findOurs(ctx context.Context, latest *delta.State, inLog []logdir.Dated, period savings.Period) (ourCommits, error) {
	found := ourCommits{oldest: latest.Version + 1 - int64(len(inLog))}
	first := slices.IndexFunc(inLog, func(commit logdir.Dated) bool { return commit.Time.After(period.Since.Add(-clockSkew)) })
	if first < 0 {
		return found, nil
	}
	err := latest.Recent(ctx, len(inLog)-first, func(commit *delta.Commit) bool {
		if isBlank(commit) {
			found.oldest = commit.Version + 1
			return false
		}
		if version.IsOurEngineInfo(commit.Info.EngineInfo) && period.Holds(commit.Time()) {
			found.versions = append(found.versions, commit.Version)
			found.undone.add(deltaundo.UndoneBy(commit))
		}
		return true
	})
	return found, err
}

func isBlank(commit *delta.Commit) bool { return commit.Info.Operation == logdir.BlankOperation }

// countFiles leaves out a file that is removed and added again, since it only gets another deletion vector.
func countFiles(commit *delta.Commit) savings.Committed {
	added := map[string]bool{}
	removed := map[string]bool{}
	for _, file := range commit.Files {
		switch file.Kind {
		case delta.Add:
			added[string(file.Path)] = true
		case delta.Remove:
			removed[string(file.Path)] = true
		}
	}
	committed := savings.Committed{Commits: 1}
	for _, file := range commit.Files {
		// A remove may leave out its size.
		size := max(file.Size, 0)
		switch {
		case file.Kind == delta.Add && !removed[string(file.Path)]:
			committed.FilesAdded++
			committed.BytesAdded += size
		case file.Kind == delta.Remove && !added[string(file.Path)]:
			committed.FilesRemoved++
			committed.BytesRemoved += size
		}
	}
	return committed
}
