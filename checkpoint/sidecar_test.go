package checkpoint_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/maintainer/maintainer/checkpoint"
	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/deltalog/logdir"
	"github.com/maintainer/maintainer/internal/testutil/tabletest"
	"github.com/maintainer/maintainer/internal/text/units"
)

// newV2 returns a table whose checkpoint has two full sidecars, and one commit after that.
func newV2(t *testing.T) *tabletest.Table {
	checkpoint.LimitSidecars(t, 4)
	table := tabletest.New(t, tabletest.Options{Partitioned: true, Features: []string{"v2Checkpoint", "deletionVectors"}})
	for range 8 {
		table.Append("a", 3)
	}
	write(t, table)
	table.Append("a", 3)
	return table
}

func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("writes hundreds of checkpoints")
	}
}

func stateOf(t *testing.T, table *delta.Table) *delta.State {
	t.Helper()
	state, err := table.State(t.Context())
	must(t, err)
	return state
}

// writeAfresh checkpoints as the command does, from a state that nothing has verified.
func writeAfresh(t *testing.T, table *tabletest.Table) checkpoint.Result {
	t.Helper()
	result, err := checkpoint.Write(t.Context(), stateOf(t, table.Open(nil)), false)
	must(t, err)
	return result
}

func sidecarsOf(t *testing.T, table *tabletest.Table, version int64) []string {
	t.Helper()
	names, err := table.Open(nil).Sidecars(t.Context(), logdir.CheckpointName(version))
	must(t, err)
	return names
}

func countReused(t *testing.T, table *tabletest.Table) (reused int) {
	for _, name := range sidecarsOf(t, table, table.Version) {
		if !strings.Contains(name, fmt.Sprintf("%020d", table.Version)) {
			reused++
		}
	}
	return reused
}

// A checkpointRow is what another reader finds in a checkpoint or a sidecar.
type checkpointRow struct {
	Add *struct {
		Path string `parquet:"path,optional"`
	} `parquet:"add,optional"`
	Sidecar *struct {
		Path  string `parquet:"path,optional"`
		Bytes int64  `parquet:"sizeInBytes,optional"`
	} `parquet:"sidecar,optional"`
	Metadata *struct {
		Tags map[string]string `parquet:"tags,optional"`
	} `parquet:"checkpointMetadata,optional"`
}

func rowsOf(t *testing.T, data []byte) []checkpointRow {
	t.Helper()
	rows, err := parquet.Read[checkpointRow](bytes.NewReader(data), int64(len(data)))
	must(t, err)
	return rows
}

// requireTrueCounts holds the latest checkpoint's counts and its hint against its files.
func requireTrueCounts(t *testing.T, table *tabletest.Table) {
	t.Helper()
	top := table.Get(logdir.CheckpointName(table.Version))
	var tags map[string]string
	var actions, adds, size int64
	for _, row := range rowsOf(t, top) {
		if row.Metadata != nil {
			tags = row.Metadata.Tags
		}
		if row.Sidecar == nil {
			continue
		}
		data := table.Get(logdir.Sidecars + "/" + row.Sidecar.Path)
		if int64(len(data)) != row.Sidecar.Bytes {
			t.Fatalf("%s has %d bytes, and not %d", row.Sidecar.Path, len(data), row.Sidecar.Bytes)
		}
		size += row.Sidecar.Bytes
		for _, action := range rowsOf(t, data) {
			actions++
			if action.Add != nil {
				adds++
			}
		}
	}
	stated := fmt.Sprintln(tags["sidecarNumActions"], tags["numOfAddFiles"], tags["sidecarSizeInBytes"])
	if stated != fmt.Sprintln(actions, adds, size) || adds != int64(len(table.Live())) {
		t.Fatalf("the tags are %v, for %d actions, %d adds and %d bytes", tags, actions, adds, size)
	}
	want := logdir.Hint{Version: table.Version, Size: actions + int64(len(rowsOf(t, top))), SizeInBytes: size + int64(len(top)), NumOfAddFiles: adds}
	// A hint for a checkpoint that was there already has only the counts that it must have.
	short := logdir.Hint{Version: want.Version, Size: want.Size}
	if hint, _ := logdir.ReadHint(t.Context(), table.Store); hint != want && hint != short {
		t.Fatalf("the hint is %+v, and not %+v", hint, want)
	}
}

// requireSound holds the latest checkpoint against the table's own record of its files.
func requireSound(t *testing.T, table *tabletest.Table) {
	t.Helper()
	snapshot := table.Snapshot()
	if snapshot.CheckpointVersion != table.Version || len(snapshot.Doubts) > 0 || len(snapshot.Files) != len(table.Live()) {
		t.Fatalf("%d of %d files were read from the checkpoint of version %d, with the doubts %v",
			len(snapshot.Files), len(table.Live()), snapshot.CheckpointVersion, snapshot.Doubts)
	}
	requireTrueCounts(t, table)
}

// unexpired is what a checkpoint of the state must hold, no more and no less.
func unexpired(t *testing.T, state *delta.State) []string {
	var expired []string
	must(t, state.Replay(t.Context(), delta.Tombstones, func(a *delta.FileAction) error {
		if a.Kind == delta.Remove && a.DeletionTimestamp < state.Table.Clock.Now().Add(-7*units.Day).UnixMilli() {
			expired = append(expired, fmt.Sprint(" ", a.DeletionTimestamp, " "))
		}
		return nil
	}))
	return slices.DeleteFunc(fileActions(t, state), func(line string) bool {
		return strings.HasPrefix(line, fmt.Sprint(delta.Remove)) && slices.ContainsFunc(expired, func(at string) bool { return strings.Contains(line, at) })
	})
}

func TestReusedSidecarsHoldWhatAWholeCheckpointWould(t *testing.T) {
	skipIfShort(t)
	reused := 0
	for seed := range uint64(4) {
		random := rand.New(rand.NewPCG(seed, 0))
		table := newV2(t)
		var removed []tabletest.Add
		for range 50 {
			live := table.Live()
			file := live[random.IntN(len(live))]
			switch step := random.IntN(8); {
			case step == 0 && len(live) > 1:
				table.Commit(table.Remove(file))
				removed = append(removed, file)
			case step == 1 && len(removed) > 0:
				table.Commit(removed[0].Action())
				removed = removed[1:]
			case step == 2 && file.DeletionVector == nil:
				table.DeleteRows(file, 1)
			case step == 3:
				file.Stats = fmt.Sprintf(`{"numRecords":3,"nullCount":{"id":%d}}`, table.Version)
				table.Commit(file.Action())
			default:
				table.Append("b", 3)
			}
			table.Clock.Advance(time.Duration(random.IntN(40)) * time.Hour)
			if random.IntN(2) == 0 {
				continue
			}
			table.PutChecksum()
			want := unexpired(t, stateOf(t, table.Open(nil)))
			writeAfresh(t, table)
			_, err := clean(t, table.Open(nil), false)
			must(t, err)
			requireSound(t, table)
			if got := fileActions(t, stateOf(t, table.Open(nil))); !slices.Equal(got, want) {
				t.Fatalf("with seed %d, version %d has\n%v\nand not\n%v", seed, table.Version, got, want)
			}
			reused += countReused(t, table)
		}
	}
	if reused < 200 {
		t.Errorf("only %d sidecars were reused", reused)
	}
}

func TestWhatCostsASidecarItsReuse(t *testing.T) {
	property := func(key, value string) func(*tabletest.Table, []string) {
		return func(table *tabletest.Table, _ []string) { table.Commit(table.Metadata(map[string]string{key: value})) }
	}
	for name, c := range map[string]struct {
		change func(table *tabletest.Table, sidecars []string)
		reused int
		warns  bool
	}{
		"only appends":     {change: func(*tabletest.Table, []string) {}, reused: 2},
		"another property": {change: property("a", "b"), reused: 2},
		"a removed file": {reused: 1, change: func(table *tabletest.Table, sidecars []string) {
			path := rowsOf(t, table.Get(sidecars[0]))[0].Add.Path
			table.Commit(table.Remove(tabletest.Add{Path: path}))
		}},
		"other statistics":  {change: property("delta.checkpoint.writeStatsAsStruct", "true")},
		"another codec":     {change: property("delta.parquet.compression.codec", "zstd")},
		"an old checkpoint": {change: func(table *tabletest.Table, _ []string) { table.Clock.Advance(16 * units.Day) }},
		"a changed commit": {change: func(table *tabletest.Table, _ []string) {
			table.Edit(logdir.CommitName(3), `{"add"`, `{ "add"`)
		}},
		"a hint that counts more": {change: func(table *tabletest.Table, _ []string) {
			table.Edit(logdir.LastCheckpoint, `"size":`, `"size":1`)
		}},
		"a missing sidecar": {warns: true, change: func(table *tabletest.Table, sidecars []string) { table.Drop(sidecars[1]) }},
		"a flipped bit": {warns: true, change: func(table *tabletest.Table, sidecars []string) {
			data := bytes.Clone(table.Get(sidecars[1]))
			data[bytes.Index(data, []byte("numRecords"))] ^= 1
			table.Put(sidecars[1], data)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			table := newV2(t)
			c.change(table, sidecarsOf(t, table, 8))
			result := writeAfresh(t, table)
			if reused := countReused(t, table); reused != c.reused || (result.Warning != "") != c.warns {
				t.Errorf("%d sidecars were reused, with the warning %q", reused, result.Warning)
			}
			requireTrueCounts(t, table)
		})
	}
}

func TestARemoveInAnotherSpellingReachesItsSidecar(t *testing.T) {
	table := newV2(t)
	path := rowsOf(t, table.Get(sidecarsOf(t, table, 8)[0]))[0].Add.Path
	table.Commit(table.Remove(tabletest.Add{Path: strings.Replace(path, "=", "%3D", 1)}))
	if result := writeAfresh(t, table); result.Files != 8 || countReused(t, table) != 1 {
		t.Errorf("got %+v, with %d sidecars reused", result, countReused(t, table))
	}
}

func TestReuseStillHeedsTheChecksumFile(t *testing.T) {
	table := newV2(t)
	table.PutChecksum()
	table.Edit(logdir.ChecksumName(table.Version), `"numFiles":`, `"numFiles":1`)
	table.Append("a", 1)
	before := table.Names(logdir.Dir)
	_, err := checkpoint.Write(t.Context(), stateOf(t, table.Open(nil)), false)
	if after := table.Names(logdir.Dir); err == nil || !slices.Equal(before, after) {
		t.Errorf("got %v, and the log %v", err, after)
	}
}

func TestAnotherEnginesSidecarsAreNotReused(t *testing.T) {
	for _, fixture := range tabletest.Fixtures(t) {
		if !strings.HasPrefix(fixture.Name, "spark-v2-checkpoint") {
			continue
		}
		table := fixture.Load(t, tabletest.NewClock())
		theirs := tabletest.Names(t, table.Store, logdir.Sidecars)
		result, err := checkpoint.Write(t.Context(), stateOf(t, table), false)
		must(t, err)
		ours, err := table.Sidecars(t.Context(), logdir.CheckpointName(result.Version))
		must(t, err)
		if len(ours) == 0 || slices.ContainsFunc(ours, func(name string) bool { return slices.Contains(theirs, name) }) {
			t.Errorf("%s had %v, and now has %v", fixture.Name, theirs, ours)
		}
	}
}

func TestSmallSidecarsAreMerged(t *testing.T) {
	table := tabletest.New(t, tabletest.Options{Features: []string{"v2Checkpoint"}})
	const checkpoints = 64
	for range checkpoints {
		table.Append("", 1)
		writeAfresh(t, table)
		if names := sidecarsOf(t, table, table.Version); len(names) > 7 {
			t.Fatalf("version %d has %d sidecars", table.Version, len(names))
		}
	}
	written := 0
	for _, name := range table.Names(logdir.Sidecars) {
		written += len(rowsOf(t, table.Get(name)))
	}
	if written > 6*checkpoints {
		t.Errorf("%d files took %d rows in all", checkpoints, written)
	}
}

func TestAfterAppendsLittleIsWritten(t *testing.T) {
	table := tabletest.New(t, tabletest.Options{Features: []string{"v2Checkpoint"}})
	random := rand.New(rand.NewPCG(1, 1))
	var adds []object
	for range 10_000 {
		adds = append(adds, tabletest.Add{Path: fmt.Sprintf("%x%x", random.Uint64(), random.Uint64())}.Action())
	}
	table.Commit(adds...)
	whole := writeAfresh(t, table)
	table.Append("", 1)
	before := table.Names(logdir.Dir)
	dry, err := checkpoint.Write(t.Context(), stateOf(t, table.Open(nil)), true)
	must(t, err)
	if !slices.Equal(before, table.Names(logdir.Dir)) {
		t.Error("a dry run wrote to the log")
	}
	for _, result := range []checkpoint.Result{dry, writeAfresh(t, table)} {
		if result.Files != 10_001 || result.Bytes*10 > whole.Bytes {
			t.Errorf("%+v was followed by %+v", whole, result)
		}
	}
}

func TestTheHintOfACheckpointThatExistsCountsItsSidecars(t *testing.T) {
	table := newV2(t)
	writeAfresh(t, table)
	want, _ := logdir.ReadHint(t.Context(), table.Store)
	table.Drop(logdir.LastCheckpoint)
	writeAfresh(t, table)
	if got, _ := logdir.ReadHint(t.Context(), table.Store); got.Size != want.Size {
		t.Errorf("%+v became %+v", want, got)
	}
}

// beforeCall returns a view of the table in which act comes before the n-th call. It reports whether that call was reached.
func beforeCall(table *tabletest.Table, n int, act func(proceed func() error) error) (_ *delta.Table, wasReached func() bool) {
	var mu sync.Mutex
	calls := 0
	hook := func(_ tabletest.Call, proceed func() error) error {
		mu.Lock()
		defer mu.Unlock()
		calls++
		if calls == n+1 {
			return act(proceed)
		}
		return proceed()
	}
	return table.Open(tabletest.Hooked{Store: table.Store, Hook: hook}), func() bool { return calls > n }
}

func TestAFaultInAnyCallLeavesNoDamage(t *testing.T) {
	skipIfShort(t)
	faults := map[string]func(proceed func() error) error{
		"refused":    func(func() error) error { return errors.New("planted") },
		"reply lost": func(proceed func() error) error { return errors.Join(proceed(), errors.New("planted")) },
		"repeated":   func(proceed func() error) error { return errors.Join(proceed(), fs.ErrExist) },
	}
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			for n, goOn := 0, true; goOn; n++ {
				table := newV2(t)
				opened, wasReached := beforeCall(table, n, fault)
				if state, err := opened.State(t.Context()); err == nil {
					_, _ = checkpoint.Write(t.Context(), state, false)
				}
				goOn = wasReached()
				if snapshot := table.Snapshot(); len(snapshot.Doubts) > 0 || len(snapshot.Files) != 9 {
					t.Fatalf("a fault in call %d left %d files, and the doubts %v", n, len(snapshot.Files), snapshot.Doubts)
				}
			}
		})
	}
}

func TestTheLoserOfARaceDeletesOnlyItsOwnSidecars(t *testing.T) {
	table := newV2(t)
	late := stateOf(t, table.Open(nil))
	writeAfresh(t, table)
	before := table.Names(logdir.Dir)
	result, err := checkpoint.Write(t.Context(), late, false)
	must(t, err)
	if after := table.Names(logdir.Dir); !result.Existed || !slices.Equal(before, after) {
		t.Errorf("got %+v, and %v became %v", result, before, after)
	}
	requireSound(t, table)
}

// newContested returns a table of version 10 and a state of it. A rival has since written
// a whole checkpoint of version 9, so that a hasty clean-up can take the sidecars of version 8.
func newContested(t *testing.T) (*tabletest.Table, *delta.State) {
	table := newV2(t)
	return table, contest(t, table, func(table *tabletest.Table) { table.Append("a", 1) })
}

// contest is newContested for a table of version 9, on which change commits once more.
func contest(t *testing.T, table *tabletest.Table, change func(*tabletest.Table)) *delta.State {
	table.Clock.Advance(3 * units.Day)
	change(table)
	state := stateOf(t, table.Open(nil))
	hint := table.Get(logdir.LastCheckpoint)
	table.Edit(logdir.LastCheckpoint, `"size":`, `"size":1`)
	rivals, err := table.Open(nil).StateAt(t.Context(), 9)
	must(t, err)
	_, err = checkpoint.Write(t.Context(), rivals, false)
	must(t, err)
	table.Put(logdir.LastCheckpoint, hint)
	return state
}

var hasty = checkpoint.CleanOptions{Retention: delta.Retention{Period: new(time.Hour), AllowShort: true}}

func TestACleanUpAtAnyStepOfACheckpoint(t *testing.T) {
	skipIfShort(t)
	succeeded := 0
	for n, goOn := 0, true; goOn; n++ {
		table, state := newContested(t)
		var wasReached func() bool
		state.Table, wasReached = beforeCall(table, n, func(proceed func() error) error {
			if _, err := checkpoint.CleanLog(t.Context(), stateOf(t, table.Open(nil)), hasty); err != nil {
				t.Error(err)
			}
			return proceed()
		})
		_, err := checkpoint.Write(t.Context(), state, false)
		goOn = wasReached()
		if err == nil {
			succeeded++
		} else if result := writeAfresh(t, table); result.Warning != "" {
			t.Fatalf("after a clean-up before call %d, %s", n, result.Warning)
		}
		requireSound(t, table)
	}
	if succeeded < 10 {
		t.Errorf("only %d checkpoints came through", succeeded)
	}
}

func TestACheckpointAtAnyStepOfACleanUp(t *testing.T) {
	skipIfShort(t)
	reused := 0
	for n, goOn := 0, true; goOn; n++ {
		table, state := newContested(t)
		opened, wasReached := beforeCall(table, n, func(proceed func() error) error {
			// It fails where its own checkpoint has gone.
			_, _ = checkpoint.Write(t.Context(), state, false)
			return proceed()
		})
		_, err := checkpoint.CleanLog(t.Context(), stateOf(t, opened), hasty)
		must(t, err)
		goOn = wasReached()
		if result := writeAfresh(t, table); result.Warning != "" {
			t.Fatalf("after a checkpoint before call %d, %s", n, result.Warning)
		}
		requireSound(t, table)
		if strings.Contains(sidecarsOf(t, table, 10)[0], "08.checkpoint") {
			reused++
		}
	}
	if reused == 0 {
		t.Error("no checkpoint reused what the clean-up had planned to delete")
	}
}

func TestALargeDryRunGoesByASample(t *testing.T) {
	checkpoint.EstimateAlways(t, 1000)
	table := tabletest.New(t, tabletest.Options{})
	random := rand.New(rand.NewPCG(1, 1))
	var adds []object
	for range 5000 {
		adds = append(adds, tabletest.Add{Path: fmt.Sprintf("%x%x%x", random.Uint64(), random.Uint64(), random.Uint64())}.Action())
	}
	table.Commit(adds...)
	dry, err := checkpoint.Write(t.Context(), stateOf(t, table.Open(nil)), true)
	must(t, err)
	written := writeAfresh(t, table)
	if dry.Files != written.Files || dry.Bytes < written.Bytes*4/5 || dry.Bytes > written.Bytes*5/4 {
		t.Errorf("%+v was estimated as %+v", written, dry)
	}
}
