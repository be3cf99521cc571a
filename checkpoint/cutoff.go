package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"time"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/deltalog/erasing"
	"github.com/maintainer/maintainer/internal/deltalog/logdir"
	"github.com/maintainer/maintainer/internal/text/units"
)

const (
	// harmlessShift is how far a clean-up may move an expired version's time.
	harmlessShift = time.Second

	// harmlessSkew is how far a writer's clock may be ahead of ours without a warning.
	harmlessSkew = time.Hour
)

// cutoffOf rounds down to midnight as the protocol says, unless the operator
// has asked for less than the table's retention and so means it exactly.
func cutoffOf(state *delta.State, asked delta.Retention) (cutoff time.Time, retention time.Duration, err error) {
	tableRetention, err := state.Metadata.LogRetention()
	if err != nil {
		return time.Time{}, 0, err
	}
	retention, err = asked.Resolve(tableRetention)
	if err != nil {
		return time.Time{}, 0, err
	}
	cutoff = state.Table.Clock.Now().Add(-retention)
	if retention >= tableRetention {
		cutoff = cutoff.UTC().Truncate(units.Day)
	}
	return cutoff, retention, nil
}

// findStart returns the version of the checkpoint that the log should start at, up to latestStart.
func (c *cleaner) findStart(ctx context.Context, cutoff time.Time, latestStart int64) (start int64, found bool, _ error) {
	if version, isErasing := erasing.Version(ctx); isErasing {
		return c.erasureStart(version, latestStart)
	}
	commits := c.listing.Commits(c.state.Version)
	expired, err := c.dateCommits(ctx, commits, cutoff, latestStart)
	if errors.Is(err, fs.ErrNotExist) {
		// A rival is cleaning the log.
		return 0, false, nil
	}
	if err != nil {
		return 0, false, err
	}
	c.futureCommit = expired.futureCommit
	for upTo := expired.last; upTo >= 0; upTo = start - 1 {
		parts, err := c.listing.Checkpoint(upTo)
		if err != nil || len(parts) == 0 {
			return 0, false, err
		}
		start = parts[0].Version
		if start < commits[0].Version {
			break
		}
		if !expired.wouldShift[start] {
			return start, true, nil
		}
	}
	return 0, false, nil
}

// expiredVersions says where among the expired versions the log may start.
//
// Readers make commit times rise by moving a time that does not to just after
// the one before. Deleting the start of such a run would change the times of
// the rest, and so what a query by timestamp reads.
type expiredVersions struct {
	// last is the newest expired version that ends a run, or -1.
	last int64

	// wouldShift holds the versions whose own time is well behind an earlier version's.
	wouldShift map[int64]bool

	// futureCommit is nil unless the first version that has not expired is dated in the future.
	futureCommit *datedCommit
}

type datedCommit struct {
	logdir.File
	time time.Time
}

func (c *cleaner) dateCommits(ctx context.Context, commits []logdir.File, cutoff time.Time, latestStart int64) (expiredVersions, error) {
	expired := expiredVersions{last: -1, wouldShift: map[int64]bool{}}
	var timeForReaders, latestOwnTime time.Time
	for i, commit := range commits {
		ownTime, err := c.timeOf(ctx, commit)
		if err != nil {
			return expired, err
		}
		beginsRun := ownTime.After(timeForReaders)
		if beginsRun {
			timeForReaders = ownTime
		} else {
			timeForReaders = timeForReaders.Add(time.Millisecond)
		}
		if beginsRun && i > 0 {
			expired.last = commit.Version - 1
		}
		if commit.Version > latestStart {
			break
		}
		if timeForReaders.After(cutoff) {
			if ownTime.Sub(c.state.Table.Clock.Now()) > harmlessSkew {
				expired.futureCommit = &datedCommit{File: commit, time: ownTime}
			}
			break
		}
		expired.wouldShift[commit.Version] = latestOwnTime.Sub(ownTime) > harmlessShift
		if ownTime.After(latestOwnTime) {
			latestOwnTime = ownTime
		}
		if i == len(commits)-1 {
			expired.last = commit.Version
		}
	}
	return expired, nil
}

// timeOf is a commit's in-commit timestamp where the table has those, and else its file's time.
func (c *cleaner) timeOf(ctx context.Context, commit logdir.File) (time.Time, error) {
	if !c.holdsItsTime(commit) {
		info, err := commit.Info()
		if err != nil {
			return time.Time{}, err
		}
		return info.ModTime().Truncate(time.Millisecond), nil
	}
	read, err := c.state.Table.ReadCommit(ctx, commit.Version)
	if err != nil {
		return time.Time{}, err
	}
	if read.Info.InCommitTimestamp == 0 {
		return time.Time{}, fmt.Errorf("%s lacks the inCommitTimestamp that the table requires, so its age is unknown", commit.Path())
	}
	return time.UnixMilli(read.Info.InCommitTimestamp), nil
}

func (c *cleaner) holdsItsTime(commit logdir.File) bool {
	text, _ := c.state.Metadata.Property("delta.inCommitTimestampEnablementVersion")
	// Without that property, the table has had in-commit timestamps from version 0.
	since, _ := strconv.ParseInt(text, 10, 64)
	return c.state.Active("inCommitTimestamp", "delta.enableInCommitTimestamps") && commit.Version >= since
}

// blameFutureCommit names a commit whose date, and not the retention, keeps the later versions.
func (c *cleaner) blameFutureCommit() {
	commit := c.futureCommit
	if commit == nil {
		return
	}
	c.reason = fmt.Sprintf("version %d is dated in the future, so it and all later ones stay", commit.Version)
	source := "its modification time"
	remedy := "set the file's time to one between its neighbours', or on an object store wait"
	if c.holdsItsTime(commit.File) {
		source = "its inCommitTimestamp"
		remedy = "that cannot be changed, so correct the writer's clock and wait"
	}
	c.warn(fmt.Sprintf("the log cannot be cleaned past %s: %s, %s, is in the future, and readers date every later version after it. "+
		"If this machine's clock is right, %s", commit.Path(), source, commit.time.UTC().Format(time.RFC3339), remedy))
}
