package traces_test

import (
	"strings"
	"testing"
	"time"

	"github.com/maintainer/maintainer/checkpoint"
	"github.com/maintainer/maintainer/internal/deltalog/logdir"
	"github.com/maintainer/maintainer/internal/deltalog/traces"
	"github.com/maintainer/maintainer/internal/table/logtrace"
	"github.com/maintainer/maintainer/internal/testutil/tabletest"
)

func review(t *testing.T, table *tabletest.Table, progress logtrace.Progress) *traces.Review {
	t.Helper()
	r, err := traces.Read(t.Context(), &table.Snapshot().State, progress)
	tabletest.Must(t, err)
	return r
}

func TestDroppedColumnLastsUntilThePurge(t *testing.T) {
	table := tabletest.New(t, tabletest.Options{})
	table.Append("", 1)
	table.CommitAs(tabletest.Object{"operation": "DROP COLUMNS"}, table.Metadata(nil))
	progress := review(t, table, logtrace.Progress{}).Progress
	if progress.ColumnDropped != 2 {
		t.Fatalf("the progress is %+v", progress)
	}

	table.CommitAs(tabletest.Object{"operation": "OPTIMIZE"})
	progress.Purge = &logtrace.Purge{From: 3, Through: 3}
	after := review(t, table, progress)
	if after.ColumnDropped != 0 || after.Newest().Version != 3 {
		t.Errorf("after the purge the progress is %+v", after.Progress)
	}
}

func TestPostdatedTombstoneDatesTheTrace(t *testing.T) {
	table := tabletest.New(t, tabletest.Options{})
	file := table.Append("", 1)
	claimed := table.Clock.Advance(1000 * time.Hour)
	remove := table.Remove(file)
	table.Clock.Advance(-1000 * time.Hour)
	table.Commit(remove)
	if got := review(t, table, logtrace.Progress{}).Newest().Time; !got.Equal(claimed) {
		t.Errorf("the trace is dated %s, and its tombstone %s", got, claimed)
	}
}

func TestEachCommitIsReadOnce(t *testing.T) {
	table := tabletest.New(t, tabletest.Options{})
	table.Commit(table.Remove(table.Append("", 1)))
	progress := review(t, table, logtrace.Progress{}).Progress
	table.Append("", 1)

	state := table.Snapshot().State
	state.Table = table.Open(tabletest.Hooked{Store: table.Store, Hook: func(call tabletest.Call, proceed func() error) error {
		if strings.HasSuffix(call.Name, ".json") && !strings.HasSuffix(call.Name, "3.json") {
			t.Errorf("%s was read again", call.Name)
		}
		return proceed()
	}})
	r, err := traces.Read(t.Context(), &state, progress)
	tabletest.Must(t, err)
	if r.Newest().Version != 2 {
		t.Errorf("the newest trace is %+v", r.Newest())
	}
}

func TestASidecarThatOutlivesItsCheckpointIsATrace(t *testing.T) {
	table := tabletest.New(t, tabletest.Options{Features: []string{"v2Checkpoint"}})
	write := func() {
		_, err := checkpoint.Write(t.Context(), &table.Snapshot().State, false)
		tabletest.Must(t, err)
	}
	erased := table.Append("", 1)
	write()
	stray := table.Names(logdir.Sidecars)
	table.Commit(table.Remove(erased))
	trace := review(t, table, logtrace.Progress{}).Newest()
	table.Clock.Advance(8 * 24 * time.Hour)
	// The log comes to start at a checkpoint that reuses an older one's sidecar, which is no trace.
	for range 2 {
		table.Append("", 1)
		write()
	}
	table.Append("", 1)
	table.DropCommitsBefore(4)
	table.Drop(logdir.CheckpointName(1), logdir.CheckpointName(3))
	if !review(t, table, logtrace.Progress{}).Holds(trace) {
		t.Errorf("%v was overlooked", stray)
	}
	table.Commit(tabletest.Protocol("deletionVectors"))
	if !review(t, table, logtrace.Progress{}).Holds(trace) {
		t.Errorf("%v was overlooked once the table had dropped the feature", stray)
	}
	table.Drop(stray...)
	if r := review(t, table, logtrace.Progress{}); r.Holds(trace) || r.Holds(logtrace.Trace{Version: 3, Time: trace.Time}) {
		t.Errorf("a trace is said to be in %v", table.Names(logdir.Dir))
	}
}
