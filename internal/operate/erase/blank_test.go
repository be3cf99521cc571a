package erase_test

import (
	"errors"
	"fmt"
	"io/fs"
	"testing"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/deltalog/logdir"
	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/testutil/passtest"
	"github.com/maintainer/maintainer/internal/testutil/tabletest"
	"github.com/maintainer/maintainer/internal/text/units"
)

// blankCommit returns what an erasure leaves of a recent commit.
func blankCommit(t *testing.T) []byte {
	s := deltaWithDeletedRows(t)
	passtest.Succeed(t, s, nil, erase)
	return s.Table.Get(logdir.CommitName(1))
}

func TestAKeptSnapshotDoesNotFollowBlankCommits(t *testing.T) {
	s := passtest.NewDelta(t, true)
	s.Append("a", 1)
	kept := s.Table.Snapshot()
	tail := kept.Tail()
	s.Append("a", 2)
	s.Append("a", 3)
	s.Append("a", 4)
	passtest.Succeed(t, s, nil, jobs.Order{Job: jobs.Checkpoint})
	s.Table.Commit(tabletest.Protocol("deletionVectors"), s.Table.Metadata(nil))
	// Commits are blanked in any order, so the one that a reader last saw may be as it was.
	s.Table.Put(logdir.CommitName(kept.Version+1), blankCommit(t))

	if _, err := tail.Next(t.Context()); !errors.Is(err, delta.ErrStale) {
		t.Errorf("following the log gives %v", err)
	}
	tabletest.Must(t, kept.Refresh(t.Context()))
	if len(kept.Files) != 4 {
		t.Errorf("the snapshot has %d of 4 files", len(kept.Files))
	}
}

func TestAStateThatWasReadEarlierLosesNoFileToABlankCommit(t *testing.T) {
	s := passtest.NewDelta(t, true)
	s.Append("a", 1)
	// A state keeps small commits in memory, and reads a large one again.
	actions := []object{s.Table.Write("a", 2).Action()}
	for i := range 2000 {
		actions = append(actions, object{"txn": object{"appId": fmt.Sprintf("%01000d", i), "version": 1}})
	}
	s.Table.Commit(actions...)
	state, err := s.Table.Open(nil).State(t.Context())
	tabletest.Must(t, err)
	passtest.Succeed(t, s, nil, erase)

	if files, err := state.CountFiles(t.Context()); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the state has %d of 2 files, with the error %v", files, err)
	}
}

func TestAClockThatIsAheadFreesNoRecentName(t *testing.T) {
	s := deltaWithDeletedRows(t)
	last := s.Version()
	table := s.Table.Open(nil)
	ahead := tabletest.NewClock()
	ahead.Advance(5 * units.Day)
	table.Clock = ahead
	if report := passtest.RunnerFor(table).Do(t.Context(), s.Registered(), erase); report.Status != reports.Done {
		t.Fatal(report.Error)
	}
	if s.Table.Get(logdir.CommitName(last)) == nil {
		t.Error("a writer could commit again under the name of a version that is a second old")
	}
}

func TestABlankCommitEndsTheChangeFeed(t *testing.T) {
	s := deltaWithDeletedRows(t)
	last := s.Version()
	passtest.Succeed(t, s, nil, erase)
	blank, err := s.Table.Open(nil).ReadCommit(t.Context(), last)
	tabletest.Must(t, err)
	if value, _ := blank.Metadata.Property("delta.enableChangeDataFeed"); value != "false" {
		t.Errorf("the property is %q, so delta-rs would pass over the version in silence", value)
	}
}
