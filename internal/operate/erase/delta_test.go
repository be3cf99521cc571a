package erase_test

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/maintainer/maintainer/internal/deltalog/logdir"
	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/testutil/passtest"
	"github.com/maintainer/maintainer/internal/testutil/tabletest"
	"github.com/maintainer/maintainer/internal/text/units"
	"github.com/maintainer/maintainer/policies"
	"github.com/maintainer/maintainer/storage"
)

type object = tabletest.Object

func deltaWithDeletedRows(t *testing.T) *passtest.Delta {
	s := passtest.NewDelta(t, true)
	withDeletedRows(t, s)
	return s
}

func TestASlowWriterFindsItsVersionTaken(t *testing.T) {
	s := passtest.NewDelta(t, true)
	s.Append("a", 5)
	s.Clock().Advance(3 * units.Day)
	read := s.Version()
	withDeletedRows(t, s)
	start := *passtest.Succeed(t, s, nil, erase).Erasure.HistoryFrom

	for version := read + 1; version < start; version++ {
		if err := s.Store().PutIfAbsent(t.Context(), logdir.CommitName(version), []byte("{}")); !errors.Is(err, fs.ErrExist) {
			t.Errorf("a commit of version %d gives %v", version, err)
		}
		if _, err := s.Table.Open(nil).StateAt(t.Context(), version); err == nil {
			t.Errorf("version %d can be read", version)
		}
	}
	if s.Table.Get(logdir.CommitName(read)) != nil {
		t.Error("an old commit has kept its name")
	}
}

func TestACheckpointThatASlowWriterAddsLaterMisleadsNoJob(t *testing.T) {
	s := deltaWithDeletedRows(t)
	name := logdir.CheckpointName(s.Version() - 1)
	old := s.Table.Get(name)
	passtest.Succeed(t, s, nil, erase)
	s.Table.Put(name, old)
	s.Table.Commit(tabletest.Protocol("deletionVectors"), s.Table.Metadata(nil))
	passtest.Succeed(t, s, nil, jobs.Order{Job: jobs.Checkpoint})
	if report := passtest.Succeed(t, s, nil, jobs.Order{Job: jobs.Vacuum}); len(report.Warnings) > 0 {
		t.Error(report.Warnings)
	}
	s.Clock().Advance(time.Second)
	expectErased(t, s, passtest.Succeed(t, s, nil, erase))
}

func TestARivalsCheckpointWithTombstonesTakesAnotherRound(t *testing.T) {
	s := deltaWithDeletedRows(t)
	var once sync.Once
	hook := func(call tabletest.Call, proceed func() error) error {
		if call.Method == "Delete" {
			once.Do(func() { passtest.Succeed(t, s, nil, jobs.Order{Job: jobs.Checkpoint}) })
		}
		return proceed()
	}
	expectErased(t, s, passtest.Succeed(t, s, hook, erase))
}

func TestEveryKindOfFileInTheLogGoes(t *testing.T) {
	features := []string{"deletionVectors", "v2Checkpoint"}
	s := passtest.NewDelta(t, true)
	s.Table.Commit(tabletest.Protocol(features...))
	// The checkpoints have sidecars, which the next would reuse.
	withDeletedRows(t, s)
	passtest.Succeed(t, s, nil, jobs.Order{Job: jobs.Checkpoint})
	if !slices.ContainsFunc(traces(t, s), func(name string) bool { return path.Dir(name) == logdir.Sidecars }) {
		t.Fatal("no sidecar has a secret")
	}
	text := fmt.Append(nil, secret)
	s.Table.Put("_change_data/cdc-1.bin", text)
	s.Table.Commit(object{"cdc": object{"path": "_change_data/cdc-1.bin", "partitionValues": object{}, "size": len(text), "dataChange": false}})
	for _, name := range []string{
		"_sidecars/of-an-old-checkpoint.bin",
		".tmp/00000000000000000001.json.0f0e",
		".tmp/00000000000000000002.json",
		"_autostats/00000000000000000003.0000000000.stats.json",
		"_staged_commits/00000000000000000002.3a0d65cd-4056-49b8-937b-95f9e3ee90e5.json",
		"00000000000000000001.00000000000000000003.compacted.json",
	} {
		s.Table.Put(logdir.Dir+"/"+name, text)
	}
	expectErased(t, s, passtest.Succeed(t, s, nil, erase))
	expectSound(t, s)
}

func TestAWritersClockThatIsAheadKeepsNothing(t *testing.T) {
	s := passtest.NewDelta(t, false)
	s.Append("a", 1)
	s.Clock().Advance(units.Day)
	s.Append(secretPartition, secret)
	s.Delete(secret)
	s.Clock().Advance(-units.Day)
	expectErased(t, s, passtest.Succeed(t, s, nil, erase))
}

func TestARemovalThatACheckpointHasForgottenStillCounts(t *testing.T) {
	s := passtest.NewDelta(t, false)
	s.Table.Commit(s.Table.Metadata(map[string]string{"delta.deletedFileRetentionDuration": "interval 1 seconds"}))
	s.Append("a", 1, secret)
	s.Delete(secret)
	s.Clock().Advance(time.Minute)
	passtest.Succeed(t, s, nil, jobs.Order{Job: jobs.Checkpoint})
	expectErased(t, s, passtest.Succeed(t, s, nil, erase))
}

func TestAFileThatAWriterRestoresIsKeptAndReported(t *testing.T) {
	s := passtest.NewDelta(t, false)
	s.Append("a", 1)
	s.Append("a", secret)
	removed := s.Table.Live()[1]
	s.Delete(secret)
	report := passtest.Do(t, s, passtest.BeforeCommit(func() { s.Table.Commit(removed.Action()) }), erase)
	passtest.ExpectError(t, report, reports.Failed, "a writer may have restored it")
	passtest.ExpectIDs(t, s, 1, secret)
}

func TestAStaleSymlinkManifestStopsTheErasureBeforeTheLogGoes(t *testing.T) {
	s := deltaWithDeletedRows(t)
	s.Table.Put("_symlink_format_manifest/part=a/manifest", []byte(s.Store().Location()+"/part=a/file-0.parquet\n"))
	passtest.ExpectError(t, passtest.Do(t, s, nil, erase), reports.Failed, "part=a/file-0.parquet")
	s.Table.Drop("_symlink_format_manifest/part=a/manifest")
	expectErased(t, s, passtest.Succeed(t, s, nil, erase))
}

func TestATableThatKeepsItsLogIsRefused(t *testing.T) {
	s := deltaWithDeletedRows(t)
	s.Table.Commit(s.Table.Metadata(map[string]string{"delta.enableExpiredLogCleanup": "false"}))
	report := passtest.Do(t, s, nil, erase)
	passtest.ExpectError(t, report, reports.Refused, "enableExpiredLogCleanup")
	if report.Touched() {
		t.Error("the table was changed")
	}
}

func TestAClonesSourceIsNotReached(t *testing.T) {
	open := func() storage.Store {
		store, err := storage.Open(t.TempDir())
		tabletest.Must(t, err)
		return store
	}
	source := tabletest.New(t, tabletest.Options{Store: open()})
	add := source.Write("", secret)
	add.Path = source.Store.Location() + "/" + add.Path
	clone := tabletest.New(t, tabletest.Options{Store: open()})
	clone.Commit(add.Action())
	clone.Commit(clone.Remove(add))

	report := passtest.Runner().Do(t.Context(), policies.Table{Location: clone.Store.Location()}, erase)
	passtest.ExpectError(t, report, reports.Failed, "outside the table's folder")
	if len(source.DataNames()) != 1 {
		t.Error("the source has lost its file")
	}
}

func TestAStateFileThatNamesAnErasedPartitionIsReported(t *testing.T) {
	const state = "_maintainer/state.json"
	for _, text := range []string{`{"path":"part=alice/file-2.parquet"}`, fmt.Sprintf(`{"%x false,":1}`, secretPartition)} {
		s := deltaWithDeletedRows(t)
		s.Table.Put(state, []byte(text))
		passtest.ExpectError(t, passtest.Do(t, s, nil, erase), reports.Failed, state)
		s.Table.Put(state, []byte(`{"path":"part=b/file-3.parquet"}`))
		expectErased(t, s, passtest.Succeed(t, s, nil, erase))
	}
}

func TestAPartitionFilterDoesNotNarrowAnErasure(t *testing.T) {
	s := deltaWithDeletedRows(t)
	expectErased(t, s, passtest.Succeed(t, s, nil, erase, "compact.where: part = 'b'"))
}

func TestATombstoneWithoutATimeOrACommitStillCounts(t *testing.T) {
	s := passtest.NewDelta(t, false)
	s.Append("a", 1)
	s.Append("a", secret)
	add := s.Table.Live()[1]
	s.Table.Commit(object{"remove": object{"path": add.Path, "dataChange": true}})
	s.Append("a", 2)
	version := s.Version()
	lines := s.Table.Get(logdir.CommitName(0))
	for v := int64(1); v <= version; v++ {
		if v != 2 {
			lines = append(lines, s.Table.Get(logdir.CommitName(v))...)
		}
	}
	s.Table.Put(fmt.Sprintf("%s/%020d.checkpoint.3a0d65cd-4056-49b8-937b-95f9e3ee90e5.json", logdir.Dir, version),
		fmt.Appendf(lines, `{"checkpointMetadata":{"version":%d}}`, version))
	for v := range version {
		s.Table.Drop(logdir.CommitName(v))
	}
	expectErased(t, s, passtest.Succeed(t, s, nil, erase))
}

func TestAMarkerInAnErasedPartitionIsNamed(t *testing.T) {
	s := deltaWithDeletedRows(t)
	telling := []string{"part=alice/.gone.bin.crc", "part=alice/_SUCCESS", "part=alice_$folder$"}
	for _, name := range append([]string{"_SUCCESS", "part=b/_SUCCESS", "part=b_$folder$"}, telling...) {
		s.Table.Put(name, nil)
	}
	record := passtest.Succeed(t, s, nil, erase).Erasure
	if record.Result != reports.ErasedButForSpared || !slices.Equal(record.Spared.Paths(), telling) {
		t.Errorf("%+v", record)
	}
}

// The files with a dropped column are removed after the plan too, by the erasure's own purge.
func TestARivalsCheckpointIsSearchedForFilesRemovedAfterThePlan(t *testing.T) {
	s := passtest.NewDelta(t, false)
	s.Append("a", 1)
	s.Append(secretPartition, secret)
	var checkpoints sync.Once
	removes := passtest.BeforeCommit(func() { s.Delete(secret) })
	hook := func(call tabletest.Call, proceed func() error) error {
		if call.Method == "Delete" {
			checkpoints.Do(func() { passtest.Succeed(t, s, nil, jobs.Order{Job: jobs.Checkpoint}) })
		}
		return removes(call, proceed)
	}
	expectErased(t, s, passtest.Succeed(t, s, hook, erase))
}
