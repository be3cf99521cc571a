package pass_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/deltalog/dv"
	"github.com/maintainer/maintainer/internal/deltalog/logdir"
	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/testutil/tabletest"
	"github.com/maintainer/maintainer/internal/text/units"
)

func backTo(version int64, allowShort bool) jobs.Order {
	return jobs.Order{Job: jobs.Restore, AsOf: jobs.AsOf{Version: &version}, Retention: jobs.Retention{AllowShort: allowShort}}
}

// untouched runs an order that must end with a status and a message, and commit nothing.
func untouched(t *testing.T, b *tabletest.Table, order jobs.Order, status reports.Status, message string, lines ...string) {
	t.Helper()
	before := b.Names("")
	report := runnerFor(b.Open(nil)).Do(t.Context(), settings(t, lines...), order)
	if report.Status != status || !strings.Contains(report.Error, message) || !slices.Equal(before, b.Names("")) {
		t.Errorf("want %s with %q and no change, got %s with %q", status, message, report.Status, report.Error)
	}
}

// changed has four rows at version 2. Later some were deleted, and others added.
func changed(t *testing.T) (b *tabletest.Table, first tabletest.Add) {
	b = tabletest.New(t, withVectors)
	first = b.DeleteRows(b.Append("", 5), 0)
	b.Commit(b.Remove(b.DeleteRows(first, 1)))
	b.Append("", 2)
	return b, first
}

var idsAtTwo = []int64{1, 2, 3, 4}

func TestEveryVersionOfEveryFixtureComesBack(t *testing.T) {
	for _, fixture := range tabletest.Fixtures(t) {
		t.Run(fixture.Name, func(t *testing.T) {
			table := fixture.Load(t, tabletest.NewClock())
			if latest, err := table.State(t.Context()); err == nil && latest.Metadata.Flag("delta.appendOnly", false) {
				t.Skip("it is append-only")
			}
			do(t, table, jobs.Order{Job: jobs.Compact, Full: true})
			versions := []int64{fixture.Version - 1, 0, fixture.Version / 2, fixture.Version}
			if testing.Short() {
				versions = versions[2:]
			}
			for _, version := range versions {
				state, err := table.StateAt(t.Context(), version)
				if errors.Is(err, logdir.ErrEmpty) || errors.Is(err, logdir.ErrGap) {
					continue // its log was cleaned
				}
				must(t, err)
				then, err := state.WithFiles(t.Context())
				must(t, err)
				do(t, table, backTo(version, true))
				now, err := table.Snapshot(t.Context())
				must(t, err)
				tabletest.SameRows(t, tabletest.Rows(t, then), tabletest.Rows(t, now))
			}
		})
	}
}

func TestARestoreIsSparksCommitAndIsUndoneByAnother(t *testing.T) {
	b, first := changed(t)
	before := b.IDs()
	report := do(t, b.Open(nil), backTo(2, false))
	if !slices.Equal(b.IDs(), idsAtTwo) || !slices.Equal(report.Versions, []int64{6}) || report.FilesAdded != 1 || report.Files != 1 {
		t.Fatalf("%+v left %v", report, b.IDs())
	}
	info, add, remove := b.Actions(6, "commitInfo")[0], b.Actions(6, "add")[0], b.Actions(6, "remove")[0]
	got := fmt.Sprintln(info["operation"], info["operationParameters"], info["isolationLevel"], info["operationMetrics"].(object)["numRestoredFiles"],
		add["dataChange"], add["stats"] == first.Stats, remove["dataChange"], len(b.Actions(6, "metaData")), b.Get(logdir.ChecksumName(6)) != nil)
	if got != "RESTORE map[version:2] Serializable 1 true true true 0 true\n" {
		t.Errorf("got %s", got)
	}
	untouched(t, b, backTo(2, false), reports.Skipped, "")
	untouched(t, b, backTo(6, false), reports.Skipped, "")
	untouched(t, b, backTo(7, false), reports.Invalid, "the log has versions 0 to 6")
	do(t, b.Open(nil), backTo(5, false))
	if !slices.Equal(b.IDs(), before) {
		t.Errorf("the undo left %v", b.IDs())
	}
}

func TestARestoreFirstProvesEveryFile(t *testing.T) {
	for message, damage := range map[string]func(*tabletest.Table, string, string){
		"missing 1 file: file-0.parquet":  func(b *tabletest.Table, file, _ string) { b.Drop(file) },
		"missing 1 file: deletion_vector": func(b *tabletest.Table, _, vector string) { b.Drop(vector) },
		"parquet (it has 1 bytes":         func(b *tabletest.Table, file, _ string) { b.Put(file, []byte{1}) },
		"bin (it has 1 bytes":             func(b *tabletest.Table, _, vector string) { b.Put(vector, []byte{1}) },
	} {
		b, first := changed(t)
		vector, _ := dv.URI(first.DeletionVector)
		damage(b, first.Path, vector)
		untouched(t, b, backTo(2, true), reports.Failed, message)
	}
	b := tabletest.New(t, tabletest.Options{})
	stays := b.Append("", 1)
	b.Append("", 1)
	b.Drop(stays.Path)
	untouched(t, b, backTo(1, true), reports.Failed, "missing 1 file: "+stays.Path)
}

func TestARestoreKeepsOutOfAVacuumsWay(t *testing.T) {
	const ask = "pass --allow-short-retention"
	b, _ := changed(t)
	b.Clock.Advance(2 * time.Hour)
	untouched(t, b, backTo(2, false), reports.Invalid, ask, "vacuum.allow_short_retention: true", "vacuum.retain: 1h")
	b.Clock.Advance(7*units.Day - 2*time.Hour - 30*time.Minute)
	untouched(t, b, backTo(2, false), reports.Invalid, ask, "vacuum.retain: 30d")
	b.Clock.Advance(units.Day)
	do(t, b.Open(nil), jobs.Order{Job: jobs.Checkpoint}) // which forgets the removal
	untouched(t, b, backTo(2, false), reports.Invalid, ask)
	do(t, b.Open(nil), backTo(2, true))
	if !slices.Equal(b.IDs(), idsAtTwo) {
		t.Errorf("got %v", b.IDs())
	}
	// No vacuum takes a file that is live with another vector.
	do(t, b.Open(nil), backTo(1, false))
	if len(b.IDs()) != 5 {
		t.Errorf("got %v", b.IDs())
	}
}

func TestAnAppendOnlyTableIsRefused(t *testing.T) {
	b := tabletest.New(t, tabletest.Options{Properties: map[string]string{"delta.appendOnly": "true"}})
	b.Append("", 1)
	b.Drop(b.Append("", 1).Path)
	untouched(t, b, backTo(1, true), reports.Refused, "append-only")
	untouched(t, b, confirmedRepair, reports.Refused, "append-only")
}

func TestARestoreKeepsWhatMustOnlyRise(t *testing.T) {
	b := tabletest.New(t, tabletest.Options{Properties: map[string]string{"team": "a", "delta.columnMapping.maxColumnId": "1"}})
	uncounted := b.Write("", 1, 2, 3)
	uncounted.Stats = ""
	backfilled := b.Write("", 4)
	b.Commit(uncounted.Action(), backfilled.Action())
	b.Commit(b.Remove(uncounted))
	backfilled.BaseRowID, backfilled.RowVersion = new(int64(40)), new(int64(3))
	late := b.Clock.Now().Add(time.Hour).UnixMilli()
	b.CommitAs(object{"inCommitTimestamp": late}, backfilled.Action(),
		tabletest.Protocol("appendOnly", "invariants", "rowTracking", "domainMetadata", "inCommitTimestamp", "clustering"),
		b.Metadata(map[string]string{"team": "b", "delta.columnMapping.maxColumnId": "12", "delta.enableInCommitTimestamps": "true"}),
		object{"domainMetadata": delta.Domain{Domain: "delta.rowTracking", Configuration: `{"rowIdHighWaterMark":99}`}},
		object{"domainMetadata": delta.Domain{Domain: "delta.clustering", Configuration: `{"clusteringColumns":[["id"]]}`}},
		object{"domainMetadata": delta.Domain{Domain: "app", Configuration: "x"}})
	remove := b.Remove(backfilled)
	remove["remove"].(object)["baseRowId"], remove["remove"].(object)["defaultRowCommitVersion"] = 40, 3
	b.CommitAs(object{"inCommitTimestamp": late + 1}, remove)

	report := do(t, b.Open(nil), backTo(1, false))
	now, live := b.Snapshot(), b.Live()
	property := func(name string) string { value, _ := now.Metadata.Property(name); return value }
	got := fmt.Sprintln(now.Protocol.Has("rowTracking"), property("team"), property("delta.columnMapping.maxColumnId"), now.Domains,
		*live[0].BaseRowID, *live[0].RowVersion, *live[1].BaseRowID, *live[1].RowVersion,
		int64(b.Actions(5, "commitInfo")[0]["inCommitTimestamp"].(float64))-late, report.Warnings[1:])
	want := `true a 12 map[app:x delta.clustering:{"clusteringColumns":[],"domainName":"delta.clustering"} ` +
		`delta.rowTracking:{"rowIdHighWaterMark":102}] 100 5 40 3 2 [the property team goes from "b" to "a" the clustering columns go back too]` + "\n"
	if got != want {
		t.Errorf("got  %swant %s", got, want)
	}
}

// onPut calls hook in place of each put of a commit.
func onPut(b *tabletest.Table, hook func(put func() error) error) *delta.Table {
	return b.Open(tabletest.Hooked{Store: b.Store, Hook: func(call tabletest.Call, proceed func() error) error {
		if call.Method == "PutIfAbsent" && strings.HasSuffix(call.Name, ".json") {
			return hook(proceed)
		}
		return proceed()
	}})
}

func TestARestoreThatLosesARacePlansAgain(t *testing.T) {
	b, _ := changed(t)
	rival := sync.OnceFunc(func() { b.Append("", 3) })
	do(t, onPut(b, func(put func() error) error { rival(); return put() }), backTo(2, false))
	if !slices.Equal(b.IDs(), idsAtTwo) || b.Version != 7 {
		t.Errorf("version %d has %v", b.Version, b.IDs())
	}

	b, _ = changed(t)
	report := runnerFor(onPut(b, func(put func() error) error { b.Append("", 1); return put() })).Do(t.Context(), settings(t), backTo(2, false))
	if report.Status != reports.Failed || !strings.Contains(report.Error, "nothing was changed") || len(b.IDs()) != 12 {
		t.Errorf("beside a writer who always wins: %q, and %v", report.Error, b.IDs())
	}
}

func TestARestoreCommitsNothingOnceTheExclusiveWindowHasClosed(t *testing.T) {
	b, _ := onS3(t, nil)
	slowProof := sync.OnceFunc(func() { b.Clock.Advance(units.Day) })
	report := runnerFor(b.Open(tabletest.Hooked{Store: b.Store, Hook: func(call tabletest.Call, proceed func() error) error {
		if strings.HasSuffix(call.Name, ".parquet") {
			slowProof()
		}
		return proceed()
	}})).Do(t.Context(), settings(t, "commit: exclusive", "window: Mon"), backTo(1, false))
	if report.Status != reports.Refused || !strings.Contains(report.Error, "window") || b.Sync() {
		t.Errorf("got %s with %q at version %d", report.Status, report.Error, b.Version)
	}
}

func TestARestoreNoticesAVacuumThatWasFaster(t *testing.T) {
	b, first := changed(t)
	report := runnerFor(onPut(b, func(put func() error) error { b.Drop(first.Path); return put() })).Do(t.Context(), settings(t), backTo(2, true))
	if !strings.Contains(report.Error, "`maintainer restore --version 5` undoes it") {
		t.Fatalf("got %q", report.Error)
	}
	do(t, b.Open(nil), backTo(5, false))
	if len(b.IDs()) != 2 {
		t.Errorf("got %v", b.IDs())
	}
}

func TestARestoreIsWholeOrNotAtAllWhateverFails(t *testing.T) {
	for _, replyLost := range []bool{false, true} {
		for failAt, reached := 0, true; reached; failAt++ {
			b, _ := changed(t)
			var mu sync.Mutex
			calls, before := 0, b.IDs()
			report := runnerFor(b.Open(tabletest.Hooked{Store: b.Store, Hook: func(_ tabletest.Call, proceed func() error) error {
				mu.Lock()
				defer mu.Unlock()
				calls++
				if calls-1 != failAt {
					return proceed()
				} else if replyLost {
					_ = proceed()
				}
				return errors.New("the store failed")
			}})).Do(t.Context(), settings(t), backTo(2, false))
			reached = calls > failAt
			restored := slices.Equal(b.IDs(), idsAtTwo) && b.Version == 6
			if restored != report.Touched() || !restored && (!slices.Equal(b.IDs(), before) || report.Error == "") {
				t.Fatalf("call %d: version %d has %v, and the report says %s: %s", failAt, b.Version, b.IDs(), report.Status, report.Error)
			}
		}
	}
}

func TestARestoreKeepsManifestsTrue(t *testing.T) {
	b := tabletest.New(t, tabletest.Options{Partitioned: true, Properties: map[string]string{"delta.compatibility.symlinkFormatManifest.enabled": "true"}})
	b.Commit(b.Remove(b.Append("a", 1)))
	b.Append("b", 1)
	b.Put("_symlink_format_manifest/part=b/manifest", []byte("stale"))
	b.Put("_symlink_format_manifest/part=gone/while=off/manifest", []byte("stale"))
	do(t, b.Open(nil), backTo(1, false))
	if got := b.Names("_symlink_format_manifest"); !slices.Equal(got, []string{"_symlink_format_manifest/part=a/manifest"}) {
		t.Errorf("got %v", got)
	}
}
