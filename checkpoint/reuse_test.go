package checkpoint_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/maintainer/maintainer/checkpoint"
	"github.com/maintainer/maintainer/internal/deltalog/logdir"
	"github.com/maintainer/maintainer/internal/testutil/tabletest"
	"github.com/maintainer/maintainer/internal/text/units"
)

// requireNoticed fails if a checkpoint is written as though all were well.
func requireNoticed(t *testing.T, table *tabletest.Table) {
	t.Helper()
	result, err := checkpoint.Write(t.Context(), stateOf(t, table.Open(nil)), false)
	if err == nil && result.Warning == "" {
		t.Errorf("got %+v, with %d sidecars reused", result, countReused(t, table))
	}
}

func TestReuseDoesNotPassOnDamagedMetadata(t *testing.T) {
	table := newV2(t)
	name := logdir.CheckpointName(8)
	// A Parquet footer has no checksum, and a column under another name reads as null.
	table.Put(name, bytes.ReplaceAll(table.Get(name), []byte("partitionColumns"), []byte("partitionColumnr")))
	requireNoticed(t, table)
}

func TestReuseNoticesACommitOverwrittenAtTheSameSize(t *testing.T) {
	table := newV2(t)
	table.Clock.Advance(time.Second)
	path := table.Actions(8, "add")[0]["path"].(string)
	rivals := "q" + path[1:]
	table.Put(rivals, table.Get(path))
	table.Edit(logdir.CommitName(8), path, rivals)
	requireNoticed(t, table)
}

func TestReuseNoticesACheckpointUnderAnotherVersionsName(t *testing.T) {
	checkpoint.LimitSidecars(t, 4)
	table := tabletest.New(t, tabletest.Options{Features: []string{"v2Checkpoint"}})
	// All the commits that a checkpoint notes have the same size and time.
	appendAlike := func() {
		path := fmt.Sprintf("%03d.parquet", table.Version)
		table.Put(path, []byte("x"))
		table.Commit(tabletest.Add{Path: path, Size: 1}.Action())
	}
	for range 210 {
		appendAlike()
	}
	writeAfresh(t, table)
	appendAlike()
	table.Put(logdir.CheckpointName(211), table.Get(logdir.CheckpointName(210)))
	appendAlike()
	requireNoticed(t, table)
}

func TestOurSidecarsOfSparksTableAreReused(t *testing.T) {
	tried := 0
	for _, fixture := range tabletest.Fixtures(t) {
		if !strings.HasPrefix(fixture.Name, "spark-v2-checkpoint") {
			continue
		}
		tried++
		table := fixture.Load(t, tabletest.NewClock())
		var named [2][]string
		for i := range named {
			add := fmt.Sprintf(`{"add":{"path":"%d.parquet","size":1,"partitionValues":{}}}`, i)
			must(t, table.Store.PutIfAbsent(t.Context(), logdir.CommitName(stateOf(t, table).Version+1), []byte(add)))
			result, err := checkpoint.Write(t.Context(), stateOf(t, table), false)
			must(t, err)
			named[i], err = table.Sidecars(t.Context(), logdir.CheckpointName(result.Version))
			must(t, err)
		}
		if !slices.Contains(named[1], named[0][0]) {
			t.Errorf("%s has the sidecars %v", fixture.Name, named)
		}
	}
	if tried == 0 {
		t.Error("no fixture has V2 checkpoints")
	}
}

func TestAWriterKilledOnceItHasPublishedBesideACleanUp(t *testing.T) {
	for name, change := range map[string]func(*tabletest.Table){
		"with a new file": func(table *tabletest.Table) { table.Append("a", 1) },
		"with no new file": func(table *tabletest.Table) {
			table.Commit(table.Metadata(map[string]string{"a": "b"}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			checkpoint.LimitSidecars(t, 4)
			table := tabletest.New(t, tabletest.Options{Partitioned: true, Features: []string{"v2Checkpoint"}})
			for range 8 {
				table.Append("a", 1)
			}
			write(t, table)
			change(table)
			state := contest(t, table, change)
			ctx, kill := context.WithCancel(t.Context())
			defer kill()
			state.Table = table.Open(tabletest.Hooked{Store: table.Store, Hook: func(call tabletest.Call, proceed func() error) error {
				if ctx.Err() != nil {
					return ctx.Err()
				}
				if call.Method != "Commit" || call.Name != logdir.CheckpointName(10) {
					return proceed()
				}
				defer kill()
				for range 2 {
					_, err := checkpoint.CleanLog(t.Context(), stateOf(t, table.Open(nil)), hasty)
					must(t, err)
				}
				return proceed()
			}})
			_, _ = checkpoint.Write(ctx, state, false)
			if countReused(t, table) == 0 || slices.Contains(table.Names(logdir.Dir), logdir.CheckpointName(8)) {
				t.Fatal("the writer and the clean-up did not meet")
			}
			if snapshot := table.Snapshot(); snapshot.CheckpointVersion != 10 || len(snapshot.Doubts) > 0 {
				t.Errorf("the checkpoint of version %d was read, with the doubts %v", snapshot.CheckpointVersion, snapshot.Doubts)
			}
		})
	}
}

func TestAnAbandonedCheckpointHoldsSidecarsBackOnlyWhileItIsYoung(t *testing.T) {
	table, _ := newContested(t)
	old := sidecarsOf(t, table, 8)[0]
	table.Put(logdir.Sidecars+"/00000000000000000010.checkpoint.abandoned.parquet", table.Get(old))
	for _, isYoung := range []bool{true, false} {
		result, err := checkpoint.CleanLog(t.Context(), stateOf(t, table.Open(nil)), hasty)
		must(t, err)
		if stays := slices.Contains(table.Names(logdir.Sidecars), old); stays != isYoung || (len(result.Warnings) > 0) != isYoung {
			t.Errorf("got %+v", result)
		}
		table.Clock.Advance(2 * units.Day)
	}
}

func TestACheckpointIsReplacedIfAnotherEngineTakesItsSidecars(t *testing.T) {
	table := newV2(t)
	taken := append(sidecarsOf(t, table, 8), logdir.CheckpointName(8))
	opened := table.Open(tabletest.Hooked{Store: table.Store, Hook: func(call tabletest.Call, proceed func() error) error {
		if call.Method == "Commit" && call.Name == logdir.CheckpointName(9) {
			table.Drop(taken...)
			taken = nil
		}
		return proceed()
	}})
	_, err := checkpoint.Write(t.Context(), stateOf(t, opened), false)
	must(t, err)
	requireSound(t, table)
}

func TestAFailedLookDoesNotReplaceAPublishedCheckpoint(t *testing.T) {
	table := newV2(t)
	name := logdir.CheckpointName(9)
	var published []byte
	opened := table.Open(tabletest.Hooked{Store: table.Store, Hook: func(call tabletest.Call, proceed func() error) error {
		if published != nil && call.Name == logdir.CheckpointName(8) {
			return errors.New("planted")
		}
		err := proceed()
		if call.Method == "Commit" && call.Name == name && published == nil {
			published = table.Get(name)
		}
		return err
	}})
	_, err := checkpoint.Write(t.Context(), stateOf(t, opened), false)
	if err != nil || !bytes.Equal(published, table.Get(name)) {
		t.Errorf("got %v, or the checkpoint was replaced", err)
	}
}
