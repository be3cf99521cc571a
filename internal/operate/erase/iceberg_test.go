package erase_test

import (
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/maintainer/maintainer/internal/iceberg/metadata"
	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/store/storekit"
	"github.com/maintainer/maintainer/internal/testutil/icetest"
	"github.com/maintainer/maintainer/internal/testutil/passtest"
	"github.com/maintainer/maintainer/internal/testutil/tabletest"
	"github.com/maintainer/maintainer/internal/text/units"
)

func icebergWithDeletedRows(t *testing.T) *passtest.Iceberg {
	s := passtest.NewIceberg(t, 2)
	withDeletedRows(t, s)
	return s
}

func TestATagKeepsItsRowsAndIsNamed(t *testing.T) {
	s := icebergWithDeletedRows(t)
	tagged := s.Table.State().Snapshots[0]
	s.Table.PutRef("audit", metadata.Ref{SnapshotID: tagged.ID, Type: metadata.Tag})
	report := passtest.Do(t, s, nil, erase)
	passtest.ExpectError(t, report, reports.Failed, "the tag audit keeps it")
	if rows := s.Table.RowsAt(tagged); len(rows) != 2 {
		t.Errorf("the tag has %v", rows)
	}
	s.Table.Change(metadata.Change{RemoveRefs: []string{"audit"}})
	expectErased(t, s, passtest.Succeed(t, s, nil, erase))
}

func TestATagOfLiveRowsIsInNobodysWay(t *testing.T) {
	s := passtest.NewIceberg(t, 2)
	s.Append("a", 1)
	s.Table.PutRef("first", metadata.Ref{SnapshotID: s.Version(), Type: metadata.Tag})
	s.Append("b", 2, secret)
	s.Delete(secret)
	report := passtest.Succeed(t, s, nil, erase)
	expectErased(t, s, report)
	if report.Erasure.Result != reports.Erased || !strings.Contains(report.Erasure.NotReached[0], "the tag first") {
		t.Errorf("%+v", report.Erasure)
	}
}

func TestFlinkKeepsItsPlace(t *testing.T) {
	s := icebergWithDeletedRows(t)
	flink := map[string]string{"flink.job-id": "j", "flink.max-committed-checkpoint-id": "7"}
	last := s.Table.AppendWithSummary(icetest.Row{ID: 5, Region: "b"}, flink)
	passtest.ExpectError(t, passtest.Do(t, s, nil, erase), reports.Failed, "a stream needs")
	if s.Table.State().Snapshot(last.ID) == nil {
		t.Fatal("the stream's last snapshot has expired")
	}
	s.Table.AppendWithSummary(icetest.Row{ID: 6, Region: "b"}, flink)
	expectErased(t, s, passtest.Succeed(t, s, nil, erase))
}

func TestARolledBackSnapshotGoesAndAStagedOneStays(t *testing.T) {
	s := passtest.NewIceberg(t, 2)
	s.Append("a", 1)
	first := s.Version()
	s.Append("a", secret)
	s.Table.RollBack(first)
	staged := s.Table.AppendWithSummary(icetest.Row{ID: 2, Region: "a"}, map[string]string{"wap.id": "audit"})
	s.Table.RollBack(first)
	passtest.ExpectError(t, passtest.Do(t, s, nil, erase), reports.Failed, "is staged")
	if rows := s.Table.RowsAt(s.Table.State().Snapshot(staged.ID)); len(rows) != 2 || len(traces(t, s)) > 0 {
		t.Errorf("the staged snapshot has %v, and %v have the secret", rows, traces(t, s))
	}
}

func TestASnapshotThatWasNeverCurrentMayBeStaged(t *testing.T) {
	s := passtest.NewIceberg(t, 2)
	s.Append("a", 1)
	first := s.Version()
	s.Append("a", 2)
	staged := s.Version()
	s.Table.RollBack(first)
	s.Table.EditMetadata(func(document icetest.Object) { document["snapshot-log"] = document["snapshot-log"].([]any)[:1] })
	passtest.ExpectError(t, passtest.Do(t, s, nil, erase), reports.Failed, "is staged")
	if rows := s.Table.RowsAt(s.Table.State().Snapshot(staged)); len(rows) != 2 {
		t.Errorf("the staged snapshot has %v", rows)
	}
}

func TestTheTablesLimitsAndEarlierExpiriesKeepNothing(t *testing.T) {
	s := icebergWithDeletedRows(t)
	s.Table.DeleteIDs(secret)
	s.Table.Change(metadata.Change{
		RemoveSnapshots: []int64{s.Table.State().Snapshots[0].ID, s.Table.State().Snapshots[1].ID, s.Table.State().Snapshots[2].ID},
		SetProperties:   map[string]string{"history.expire.min-snapshots-to-keep": "100"},
	})
	expectErased(t, s, passtest.Succeed(t, s, nil, erase))
}

func TestSummariesThatNameAPartitionGo(t *testing.T) {
	s := passtest.NewIceberg(t, 2)
	s.Append("a", 1)
	s.Table.AppendWithSummary(icetest.Row{ID: 9, Region: secretPartition}, map[string]string{"partitions.region=" + secretPartition: "added-records=1"})
	s.Delete(9)
	expectErased(t, s, passtest.Succeed(t, s, nil, erase))
	expectSound(t, s)
	s.Clock().Advance(units.Day)
	passtest.Succeed(t, s, nil, jobs.Order{Job: jobs.Vacuum})
}

func TestATableWhoseFilesMayBeSharedIsRefused(t *testing.T) {
	s := icebergWithDeletedRows(t)
	s.Table.Change(metadata.Change{SetProperties: map[string]string{"gc.enabled": "false"}})
	version := s.Version()
	passtest.ExpectError(t, passtest.Do(t, s, nil, erase), reports.Refused, "gc.enabled")
	if s.Version() != version {
		t.Error("the table was changed")
	}
}

func TestFilesThatAnExpiryFreedLongAgoGo(t *testing.T) {
	s := icebergWithDeletedRows(t)
	passtest.Succeed(t, s, nil, jobs.Order{Job: jobs.Purge})
	var earlier []int64
	for _, snapshot := range s.Table.State().Snapshots {
		if snapshot.ID != s.Version() {
			earlier = append(earlier, snapshot.ID)
		}
	}
	s.Table.Change(metadata.Change{RemoveSnapshots: earlier})
	s.Clock().Advance(30 * units.Day)
	expectErased(t, s, passtest.Succeed(t, s, nil, erase))
}

func TestAFileThatIsLeftFailsEveryTry(t *testing.T) {
	for _, extension := range []string{".parquet", ".avro"} {
		s := icebergWithDeletedRows(t)
		found := traces(t, s)
		left := found[slices.IndexFunc(found, func(name string) bool { return path.Ext(name) == extension })]
		for range 2 {
			passtest.ExpectError(t, passtest.Do(t, s, keeping(t, s, left), erase), reports.Failed, left)
		}
		expectErased(t, s, passtest.Succeed(t, s, nil, erase))
	}
}

func TestAStateFileThatNamesAnErasedPartitionFailsEveryTry(t *testing.T) {
	const state = "_maintainer/state.json"
	s := passtest.NewIceberg(t, 2)
	s.Append("a", 1)
	s.Append(secretPartition, 8)
	s.Append(secretPartition, 9)
	// Only our own files lie in their partitions' folders.
	passtest.Succeed(t, s, nil, jobs.Order{Job: jobs.Compact})
	s.Delete(8)
	s.Delete(9)
	tabletest.Must(t, storekit.WriteFile(t.Context(), s.Store(), state, []byte(`{"path":"data/region=alice/1.parquet"}`)))
	for range 2 {
		passtest.ExpectError(t, passtest.Do(t, s, nil, erase), reports.Failed, state)
	}
	tabletest.Must(t, s.Store().Delete(t.Context(), []string{state}))
	expectErased(t, s, passtest.Succeed(t, s, nil, erase))
}
