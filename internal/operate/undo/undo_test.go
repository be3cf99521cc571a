package undo_test

import (
	"fmt"
	"log/slog"
	"os"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/maintainer/maintainer/internal/deltalog/erasing"
	"github.com/maintainer/maintainer/internal/iceberg/draft"
	"github.com/maintainer/maintainer/internal/iceberg/metadata"
	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/planned"
	"github.com/maintainer/maintainer/internal/rewrite"
	"github.com/maintainer/maintainer/internal/rewrite/engine"
	"github.com/maintainer/maintainer/internal/schedule/jobrunner"
	"github.com/maintainer/maintainer/internal/schedule/pass"
	"github.com/maintainer/maintainer/internal/store/storekit"
	"github.com/maintainer/maintainer/internal/testutil/icetest"
	"github.com/maintainer/maintainer/internal/testutil/passtest"
	"github.com/maintainer/maintainer/internal/testutil/tabletest"
	"github.com/maintainer/maintainer/internal/text/units"
	"github.com/maintainer/maintainer/storage"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	os.Exit(m.Run())
}

var undo = jobs.Order{Job: jobs.Undo}

// The files before and after compacted's rewrite.
const (
	small  = "[[1 2] [3 4] [5 6] [7 8]]"
	merged = "[[1 2 3 4] [5 6 7 8]]"
)

func fourFiles(s passtest.Subject) passtest.Subject {
	s.Append("a", 1, 2)
	s.Append("a", 3, 4)
	s.Append("b", 5, 6)
	s.Append("b", 7, 8)
	return s
}

func compact(t *testing.T, s passtest.Subject, lines ...string) int64 {
	t.Helper()
	return passtest.Succeed(t, s, nil, jobs.Order{Job: jobs.Compact}, lines...).Versions[0]
}

func compacted(t *testing.T, s passtest.Subject) passtest.Subject {
	t.Helper()
	compact(t, fourFiles(s))
	return s
}

func expectFiles(t *testing.T, s passtest.Subject, want string) {
	t.Helper()
	if got := fmt.Sprint(s.Files()); got != want {
		t.Fatalf("the files are %s, want %s", got, want)
	}
}

func TestLaterWritesStay(t *testing.T) {
	passtest.EachFormat(t, func(t *testing.T, newSubject func() passtest.Subject) {
		s := fourFiles(newSubject())
		sorted := passtest.Succeed(t, s, nil, jobs.Order{Job: jobs.ZOrder}, "zorder.by: id").Versions
		s.Append("a", 9)

		dry := s.Runner(nil)
		dry.DryRun = true
		before := tabletest.Names(t, s.Store(), "")
		plan := dry.Do(t.Context(), s.Registered(), undo).Jobs[0]
		if plan.Status != reports.Planned || plan.FilesAdded != 4 || !slices.Equal(before, tabletest.Names(t, s.Store(), "")) {
			t.Errorf("the dry run gives %+v", plan)
		}

		report := passtest.Succeed(t, s, nil, undo, "verify: checksum")
		expectFiles(t, s, "[[1 2] [3 4] [5 6] [7 8] [9]]")
		if !slices.Equal(report.UndoneVersions, sorted) || !strings.Contains(fmt.Sprint(report.Warnings), "zorder.enabled") {
			t.Errorf("%+v", report)
		}

		version := s.Version()
		if again := passtest.Succeed(t, s, nil, undo); !strings.Contains(again.Reason, "undone already") || s.Version() != version {
			t.Errorf("a second undo gives %+v", again)
		}
	})
}

// largeFiles has a file of more than 1 KiB for each of some partitions.
func largeFiles(s passtest.Subject, partitions ...string) passtest.Subject {
	for i, partition := range partitions {
		var ids []int64
		for id := range int64(200) {
			ids = append(ids, 1000*int64(i)+id)
		}
		s.Append(partition, ids...)
	}
	return s
}

func TestAllCommitsOfOneSortAreUndone(t *testing.T) {
	passtest.EachFormat(t, func(t *testing.T, newSubject func() passtest.Subject) {
		s := largeFiles(newSubject(), "a", "a", "b", "b")
		want := fmt.Sprint(s.Files())
		sorted := passtest.Succeed(t, s, nil, jobs.Order{Job: jobs.ZOrder}, "zorder.by: id", "zorder.cube_size: 1KiB", "compact.target_size: 1KiB").Versions
		if len(sorted) < 2 {
			t.Fatalf("the sort made the commits %v", sorted)
		}
		passtest.Succeed(t, s, nil, undo)
		expectFiles(t, s, want)
	})
}

func TestABinThatWasTouchedStays(t *testing.T) {
	passtest.EachFormat(t, func(t *testing.T, newSubject func() passtest.Subject) {
		for _, isRace := range []bool{false, true} {
			s := compacted(t, newSubject())
			hook := passtest.BeforeCommit(func() { s.Delete(2) })
			if !isRace {
				s.Delete(2)
				hook = nil
			}
			report := passtest.Succeed(t, s, hook, undo)
			expectFiles(t, s, "[[1 3 4] [5 6] [7 8]]")
			if len(report.NotUndone) != 1 || !strings.HasSuffix(report.NotUndone[0].Partition, "=a") {
				t.Errorf("%+v", report.NotUndone)
			}
		}
	})
}

func TestTheBinsOfOnePartitionAreToldApart(t *testing.T) {
	passtest.EachFormat(t, func(t *testing.T, newSubject func() passtest.Subject) {
		s := newSubject()
		for id := range int64(4) {
			s.Append("a", 2*id+1, 2*id+2)
		}
		// The planner makes several bins only of many megabytes.
		outcome := s.Runner(nil).With(t.Context(), s.Registered(), func(session *jobrunner.Session) error {
			snapshot, err := session.LoadFiles(t.Context())
			tabletest.Must(t, err)
			rewriter, err := planned.RewriterFor(snapshot, s.Registered().Settings.Stated(), rewrite.Options{})
			tabletest.Must(t, err)
			files := slices.Clone(snapshot.Files())
			plan := rewrite.Plan{Table: snapshot, Bins: []rewrite.Bin{{Files: files[:2]}, {Files: files[2:]}}}
			merge := rewrite.Job{Method: engine.Merge, CubeTags: func(rewrite.Bin) map[string]string { return nil }}
			_, err = rewrite.Run(t.Context(), plan, rewriter, merge, rewrite.Options{})
			return err
		})
		if outcome.Error != "" {
			t.Fatal(outcome.Error)
		}
		s.Delete(2)
		passtest.Succeed(t, s, nil, undo)
		expectFiles(t, s, "[[1 3 4] [5 6] [7 8]]")
	})
}

func TestPurgedRowsNeverComeBack(t *testing.T) {
	withKeys := passtest.NewIceberg(t, 2)
	for s, remove := range map[passtest.Subject]func(passtest.Subject){
		passtest.NewDelta(t, true): func(s passtest.Subject) { s.Delete(2) },
		passtest.NewIceberg(t, 2):  func(s passtest.Subject) { s.Delete(2) },
		passtest.NewIceberg(t, 3):  func(s passtest.Subject) { s.Delete(2) },
		withKeys:                   func(passtest.Subject) { withKeys.Table.DeleteIDs(2) },
	} {
		remove(fourFiles(s))
		passtest.Succeed(t, s, nil, jobs.Order{Job: jobs.Purge})
		version := s.Version()
		order := jobs.Order{Job: jobs.Undo, Retention: jobs.Retention{AllowShort: true}}
		passtest.ExpectError(t, passtest.Do(t, s, nil, order), reports.Failed, "hold deleted rows")
		if s.Version() != version {
			t.Error("the table was changed")
		}
	}
}

func TestExpiredRowsNeverComeBack(t *testing.T) {
	passtest.EachFormat(t, func(t *testing.T, newSubject func() passtest.Subject) {
		s := compacted(t, newSubject())
		passtest.Succeed(t, s, nil, jobs.Order{Job: jobs.Expire}, passtest.ExpireIDsBelow(2, s.Clock().Now())...)
		// The expiry's own split is not the rewrite that a user means.
		passtest.Succeed(t, s, nil, undo)
		expectFiles(t, s, "[[2 3 4] [5 6] [7 8]]")
	})
}

func TestAnOldFileThatIsGoneOrChangedStaysOut(t *testing.T) {
	passtest.EachFormat(t, func(t *testing.T, newSubject func() passtest.Subject) {
		for words, harm := range map[string]func(storage.Store, string) error{
			"has been deleted": func(store storage.Store, name string) error { return store.Delete(t.Context(), []string{name}) },
			"the size on record": func(store storage.Store, name string) error {
				return storekit.WriteFile(t.Context(), store, name, []byte("cut"))
			},
		} {
			s := fourFiles(newSubject())
			names := tabletest.Names(t, s.Store(), "")
			compact(t, s)
			tabletest.Must(t, harm(s.Store(), names[slices.IndexFunc(names, func(name string) bool { return path.Ext(name) == ".parquet" })]))
			report := passtest.Succeed(t, s, nil, undo)
			passtest.ExpectIDs(t, s, 1, 2, 3, 4, 5, 6, 7, 8)
			if len(report.NotUndone) != 1 || !strings.Contains(report.NotUndone[0].Reason, words) {
				t.Errorf("%+v", report.NotUndone)
			}
		}
	})
}

func TestOnlyARewriteOfOursCanBeNamed(t *testing.T) {
	passtest.EachFormat(t, func(t *testing.T, newSubject func() passtest.Subject) {
		s := fourFiles(newSubject())
		at := func(version int64) jobs.Order { return jobs.Order{Job: jobs.Undo, AsOf: jobs.AsOf{Version: &version}} }
		if report := passtest.Succeed(t, s, nil, undo); report.Status != reports.Skipped {
			t.Errorf("with no rewrite it is %s", report.Status)
		}
		passtest.ExpectError(t, passtest.Do(t, s, nil, at(s.Version())), reports.Invalid, "is no compaction")
		passtest.ExpectError(t, passtest.Do(t, s, nil, at(999)), reports.Invalid, "999")

		first := compact(t, s)
		s.Append("c", 9)
		s.Append("c", 10)
		compact(t, s)
		passtest.Succeed(t, s, nil, at(first))
		expectFiles(t, s, "[[1 2] [3 4] [5 6] [7 8] [9 10]]")
	})
}

func TestTwoUndosAtOnceAddTheRowsOnce(t *testing.T) {
	passtest.EachFormat(t, func(t *testing.T, newSubject func() passtest.Subject) {
		s := compacted(t, newSubject())
		passtest.Succeed(t, s, passtest.BeforeCommit(func() { passtest.Succeed(t, s, nil, undo) }), undo)
		expectFiles(t, s, small)
	})
}

func TestAFaultInEveryCall(t *testing.T) {
	passtest.EachFormat(t, func(t *testing.T, newSubject func() passtest.Subject) {
		t.Parallel()
		passtest.EachFault(t, 1, func(hook passtest.Hook) {
			s := compacted(t, newSubject())
			report := passtest.Do(t, s, hook, undo)
			passtest.ExpectIDs(t, s, 1, 2, 3, 4, 5, 6, 7, 8)
			if report.Error != "" || len(report.Jobs[0].NotUndone) > 0 {
				passtest.Succeed(t, s, nil, undo)
			}
			expectFiles(t, s, small)
		})
	})
}

func TestDeltaFilesComeBackAsTheyWere(t *testing.T) {
	s := passtest.NewDelta(t, false)
	want := slices.Clone(fourFiles(s).(*passtest.Delta).Table.Live())
	compact(t, s)
	s.Table.Commit(s.Table.Metadata(map[string]string{"delta.appendOnly": "true"}))
	version := passtest.Succeed(t, s, nil, undo).Versions[0]
	for i := range want {
		want[i].DataChange = false
	}
	if got := s.Table.Live(); !reflect.DeepEqual(got, want) {
		t.Errorf("the files are %+v, want %+v", got, want)
	}
	for _, remove := range s.Table.Actions(version, "remove") {
		if remove["dataChange"] != false {
			t.Errorf("%v changes data", remove)
		}
	}
}

func TestDeltaFilesThatAVacuumMayTakeStayOut(t *testing.T) {
	s := compacted(t, passtest.NewDelta(t, false))
	s.Clock().Advance(7*units.Day - time.Minute)
	passtest.ExpectError(t, passtest.Do(t, s, nil, undo), reports.Failed, "--allow-short-retention")
	passtest.Succeed(t, s, nil, jobs.Order{Job: jobs.Undo, Retention: jobs.Retention{AllowShort: true}})
	expectFiles(t, s, small)
}

func TestAVacuumDuringTheCommitIsReported(t *testing.T) {
	s := compacted(t, passtest.NewDelta(t, false)).(*passtest.Delta)
	report := passtest.Do(t, s, passtest.BeforeCommit(func() { s.Table.Drop("part=a/file-0.parquet") }), undo)
	passtest.ExpectError(t, report, reports.Failed, "`maintainer restore --version 5`")
}

func TestNothingComesBackOnceAnErasureHasBegun(t *testing.T) {
	s := compacted(t, passtest.NewDelta(t, false)).(*passtest.Delta)
	begin := passtest.BeforeCommit(func() { s.Table.CommitAs(tabletest.Object{"operation": erasing.Operation}) })
	passtest.ExpectError(t, passtest.Do(t, s, begin, undo), reports.Failed, "an erasure has begun")
	restore := jobs.Order{Job: jobs.Restore, AsOf: jobs.AsOf{Version: new(int64(4))}}
	passtest.ExpectError(t, passtest.Do(t, s, nil, restore), reports.Invalid, "an erasure has begun")
	expectFiles(t, s, merged)
}

func TestDeltaFilesStayOutAfterAChangeOfProtocol(t *testing.T) {
	for words, protocol := range map[string]tabletest.Object{
		"has dropped since": tabletest.Protocol(),
		"no row ids":        tabletest.Protocol("deletionVectors", "rowTracking", "domainMetadata"),
		"asks of its files": tabletest.Protocol("deletionVectors", "materializePartitionColumns"),
	} {
		s := compacted(t, passtest.NewDelta(t, true)).(*passtest.Delta)
		s.Table.Commit(protocol)
		passtest.ExpectError(t, passtest.Do(t, s, nil, undo), reports.Failed, words)
	}
}

func TestADroppedColumnNeverComesBack(t *testing.T) {
	s := passtest.NewIceberg(t, 2)
	fourFiles(s)
	s.Table.EditMetadata(func(document icetest.Object) {
		first := document["schemas"].([]any)[0].(icetest.Object)
		document["schemas"] = []any{first, icetest.Object{"type": "struct", "schema-id": 1, "fields": first["fields"].([]any)[:2]}}
		document["current-schema-id"] = 1
	})
	passtest.Succeed(t, s, nil, jobs.Order{Job: jobs.Purge})
	passtest.ExpectError(t, passtest.Do(t, s, nil, undo), reports.Failed, "dropped column")
}

func TestIcebergFilesComeBackUnderNewNamesWithTheirOldNumbers(t *testing.T) {
	s := passtest.NewIceberg(t, 3)
	describe := func() (paths, numbers []string) {
		data, _ := s.Table.Entries(s.Table.State().Current())
		for _, entry := range data {
			file := entry.DataFile()
			paths = append(paths, file.FilePath())
			numbers = append(numbers, fmt.Sprint(entry.SequenceNum(), *file.FirstRowID(), file.LowerBoundValues(), file.Partition()))
		}
		return paths, slices.Sorted(slices.Values(numbers))
	}
	fourFiles(s)
	oldPaths, want := describe()
	compact(t, s)
	passtest.Succeed(t, s, nil, undo)
	paths, got := describe()
	if !slices.Equal(got, want) || slices.ContainsFunc(paths, func(name string) bool { return slices.Contains(oldPaths, name) }) {
		t.Errorf("the files are %v with %v, want new ones with %v", paths, got, want)
	}
}

func TestEqualityDeletesThatOnlyTheOldFilesWouldGet(t *testing.T) {
	s := passtest.NewIceberg(t, 2)
	compacted(t, s)
	// This applies to the first file, and not to the merged one, which has a later number.
	s.Table.CommitWith(metadata.Overwrite, func(d *draft.Draft) { d.AddAt(s.Table.EqualityDeletes(0, "", 1), 2) })
	passtest.Succeed(t, s, nil, undo)
	expectFiles(t, s, "[[1 2 3 4] [5 6] [7 8]]")
}

func TestRestoreWarnsOfWhatItDiscards(t *testing.T) {
	passtest.EachFormat(t, func(t *testing.T, newSubject func() passtest.Subject) {
		s := fourFiles(newSubject())
		restore := jobs.Order{Job: jobs.Restore, AsOf: jobs.AsOf{Version: new(s.Version())}}
		dry := s.Runner(nil)
		dry.DryRun = true
		compact(t, s)
		if said := fmt.Sprint(dry.Do(t.Context(), s.Registered(), restore).Warnings()); strings.Contains(said, "discards") {
			t.Errorf("with no later write it warns %s", said)
		}
		s.Append("a", 9, 10, 11)
		for _, runner := range []*pass.Runner{dry, s.Runner(nil)} {
			report := runner.Do(t.Context(), s.Registered(), restore).Jobs[0]
			want := regexp.MustCompile("discards 1 later write .* with 3 appended rows; the table goes from 11 to 8 rows; .*`maintainer undo`")
			if !want.MatchString(fmt.Sprint(report.Warnings)) || report.RowsDiscarded != 3 || report.WritesDiscarded != 1 {
				t.Errorf("%+v", report)
			}
		}
		expectFiles(t, s, small)
	})
}

func TestFilesThatGoDuringALostRaceStayOut(t *testing.T) {
	s := compacted(t, passtest.NewDelta(t, false)).(*passtest.Delta)
	vacuum := passtest.BeforeCommit(func() {
		s.Table.Drop("part=a/file-0.parquet")
		s.Append("c", 9)
	})
	passtest.Succeed(t, s, vacuum, undo)
	expectFiles(t, s, "[[1 2 3 4] [5 6] [7 8] [9]]")
}

func TestAVacuumThatHasBegunWithAShortRetentionCounts(t *testing.T) {
	for millis, want := range map[any]string{0: merged, "0": merged, units.Day.Milliseconds(): small, nil: small} {
		s := compacted(t, passtest.NewDelta(t, false)).(*passtest.Delta)
		parameters := tabletest.Object{"specifiedRetentionMillis": millis}
		begin := func() {
			s.Table.CommitAs(tabletest.Object{"operation": "VACUUM START", "operationParameters": parameters})
		}
		passtest.Do(t, s, passtest.BeforeCommit(begin), undo)
		expectFiles(t, s, want)
	}
}

func TestTheRetentionMayEndWhileRowsAreCompared(t *testing.T) {
	s := compacted(t, passtest.NewDelta(t, false))
	s.Clock().Advance(6 * units.Day)
	var once sync.Once
	slow := func(call tabletest.Call, proceed func() error) error {
		if strings.HasPrefix(call.Method, "Read") && path.Ext(call.Name) == ".parquet" {
			once.Do(func() { s.Clock().Advance(units.Day) })
		}
		return proceed()
	}
	passtest.ExpectError(t, passtest.Do(t, s, slow, undo, "verify: checksum"), reports.Failed, "--allow-short-retention")
	expectFiles(t, s, merged)
}

func TestIcebergFormat1(t *testing.T) {
	s := compacted(t, passtest.NewIceberg(t, 1))
	passtest.Succeed(t, s, nil, undo)
	expectFiles(t, s, small)
}

func TestASecondUndoStillNamesWhatTheFirstHasLeft(t *testing.T) {
	for _, s := range []passtest.Subject{passtest.NewDelta(t, true), passtest.NewIceberg(t, 3)} {
		fourFiles(s).Delete(2)
		compact(t, s)
		passtest.Succeed(t, s, nil, undo)
		again := passtest.Succeed(t, s, nil, undo)
		if len(again.NotUndone) != 1 || !strings.Contains(again.Reason, "in part") {
			t.Errorf("%q, with %+v", again.Reason, again.NotUndone)
		}
	}
}
