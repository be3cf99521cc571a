package expiry_test

import (
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/schedule/pass"
	"github.com/maintainer/maintainer/internal/testutil/passtest"
	"github.com/maintainer/maintainer/internal/testutil/tabletest"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	os.Exit(m.Run())
}

var expire = jobs.Order{Job: jobs.Expire}

func below(s passtest.Subject, id int64, more ...string) []string {
	return append(passtest.ExpireIDsBelow(id, s.Clock().Now()), more...)
}

// threeFiles has one below the limit of 5, one across it and one above.
func threeFiles(s passtest.Subject) passtest.Subject {
	s.Append("old", 1, 2)
	s.Append("across", 6, 3, 5, 4)
	s.Append("young", 7, 8)
	return s
}

func TestOnlyTheFileAcrossTheLimitIsRead(t *testing.T) {
	passtest.EachFormat(t, func(t *testing.T, newSubject func() passtest.Subject) {
		s := newSubject()
		s.Append("old", 1, 2)
		s.Append("young", 7, 8)
		untouchable := tabletest.Names(t, s.Store(), "")
		s.Append("across", 6, 3, 5, 4)
		hook := func(call tabletest.Call, proceed func() error) error {
			if strings.HasSuffix(call.Name, ".parquet") && slices.Contains(untouchable, call.Name) {
				t.Errorf("%s of %s", call.Method, call.Name)
			}
			return proceed()
		}
		report := passtest.Succeed(t, s, hook, expire, below(s, 5, "verify: checksum")...)
		passtest.ExpectIDs(t, s, 5, 6, 7, 8)
		if report.Status != reports.Done || report.RowsExpired != 4 {
			t.Errorf("%s with %d rows", report.Status, report.RowsExpired)
		}

		version := s.Version()
		report = passtest.Succeed(t, s, nil, expire, below(s, 5)...)
		if report.Status != reports.Skipped || s.Version() != version {
			t.Errorf("a second expiry is %s, at version %d after %d", report.Status, s.Version(), version)
		}
	})
}

func TestAVectorIsUsedWhereTheTableHasThem(t *testing.T) {
	for _, s := range []passtest.Subject{passtest.NewDelta(t, true), passtest.NewIceberg(t, 3)} {
		threeFiles(s).Delete(6)
		report := passtest.Succeed(t, s, nil, expire, below(s, 5)...)
		passtest.ExpectIDs(t, s, 5, 7, 8)
		if len(report.Versions) != 1 || report.FilesAdded != 0 {
			t.Errorf("%d commits added %d files", len(report.Versions), report.FilesAdded)
		}
	}
}

func TestDeletedRowsAreNeitherCountedNorBroughtBack(t *testing.T) {
	passtest.EachFormat(t, func(t *testing.T, newSubject func() passtest.Subject) {
		s := threeFiles(newSubject())
		s.Append("across", 0, 9)
		for _, id := range []int64{1, 3, 6, 9} {
			s.Delete(id)
		}
		report := passtest.Succeed(t, s, nil, expire, below(s, 5)...)
		passtest.ExpectIDs(t, s, 5, 7, 8)
		if report.RowsExpired < 3 || report.RowsExpired > 3 && !strings.HasPrefix(report.Reason, "about") {
			t.Errorf("%d rows: %s", report.RowsExpired, report.Reason)
		}
		if files := s.Files(); len(files) != 2 {
			t.Errorf("the files are %v, and none may be empty", files)
		}
	})
}

func TestADryRunCountsAndWritesNothing(t *testing.T) {
	passtest.EachFormat(t, func(t *testing.T, newSubject func() passtest.Subject) {
		s := threeFiles(newSubject())
		before := tabletest.Names(t, s.Store(), "")
		runner := s.Runner(nil)
		runner.DryRun = true
		report := runner.Do(t.Context(), passtest.With(t, s.Registered(), below(s, 5, "expire.max_share: 10%")...), expire).Jobs[0]
		if report.Status != reports.Planned || report.RowsExpired != 4 || !strings.Contains(fmt.Sprint(report.Warnings), "a real run would fail") {
			t.Errorf("%+v", report)
		}
		if after := tabletest.Names(t, s.Store(), ""); !slices.Equal(before, after) {
			t.Errorf("the files went from %v to %v", before, after)
		}
	})
}

func TestTheGuardStopsAMistypedAge(t *testing.T) {
	passtest.EachFormat(t, func(t *testing.T, newSubject func() passtest.Subject) {
		s := threeFiles(newSubject())
		version := s.Version()
		passtest.ExpectError(t, passtest.Do(t, s, nil, expire, below(s, 6, "expire.max_share: 50%")...), reports.Failed, "62.5% of the table")
		if s.Version() != version {
			t.Error("the table was changed")
		}
		passtest.Succeed(t, s, nil, expire, below(s, 5, "expire.max_share: 50%")...)
		passtest.ExpectIDs(t, s, 5, 6, 7, 8)
	})
}

func TestALostRaceIsPlannedAgain(t *testing.T) {
	for name, c := range map[string]struct {
		rival func(*testing.T, passtest.Subject)
		want  []int64
	}{
		"late old rows":  {func(_ *testing.T, s passtest.Subject) { s.Append("old", 0) }, []int64{5, 6, 7, 8}},
		"new rows":       {func(_ *testing.T, s passtest.Subject) { s.Append("old", 9) }, []int64{5, 6, 7, 8, 9}},
		"a delete":       {func(_ *testing.T, s passtest.Subject) { s.Delete(6) }, []int64{5, 7, 8}},
		"of an old row":  {func(_ *testing.T, s passtest.Subject) { s.Delete(1) }, []int64{5, 6, 7, 8}},
		"another expiry": {func(t *testing.T, s passtest.Subject) { passtest.Succeed(t, s, nil, expire, below(s, 6)...) }, []int64{6, 7, 8}},
		"a sort": {func(t *testing.T, s passtest.Subject) {
			passtest.Succeed(t, s, nil, jobs.Order{Job: jobs.ZOrder, Full: true}, "zorder.by: id")
		}, []int64{5, 6, 7, 8}},
	} {
		t.Run(name, func(t *testing.T) {
			passtest.EachFormat(t, func(t *testing.T, newSubject func() passtest.Subject) {
				s := threeFiles(newSubject())
				passtest.Succeed(t, s, passtest.BeforeCommit(func() { c.rival(t, s) }), expire, below(s, 5)...)
				passtest.ExpectIDs(t, s, c.want...)
			})
		})
	}
}

func TestTheGuardHoldsAfterALostRace(t *testing.T) {
	passtest.EachFormat(t, func(t *testing.T, newSubject func() passtest.Subject) {
		s := newSubject()
		s.Append("a", 1)
		s.Append("a", 7, 8)
		backfill := passtest.BeforeCommit(func() { s.Append("a", 2, 3, 4) })
		passtest.ExpectError(t, passtest.Do(t, s, backfill, expire, below(s, 5, "expire.max_share: 50%")...), reports.Failed, "max_share")
		passtest.ExpectIDs(t, s, 1, 2, 3, 4, 7, 8)
	})
}

func TestAWriterThatAlwaysWinsDefersTheJob(t *testing.T) {
	for _, s := range []passtest.Subject{passtest.NewDelta(t, true), passtest.NewIceberg(t, 3)} {
		threeFiles(s)
		hook := func(call tabletest.Call, proceed func() error) error {
			if passtest.IsCommit(call) {
				s.Append("young", 100)
			}
			return proceed()
		}
		report := passtest.Succeed(t, s, hook, expire, below(s, 5)...)
		isVector := func(name string) bool { return strings.HasSuffix(name, ".bin") || strings.HasSuffix(name, ".puffin") }
		if report.Status != reports.Deferred || s.IDs()[0] != 1 || slices.ContainsFunc(tabletest.Names(t, s.Store(), ""), isVector) {
			t.Errorf("%s, with %v", report.Status, tabletest.Names(t, s.Store(), ""))
		}
	}
}

func TestAFaultInEveryCall(t *testing.T) {
	passtest.EachFormat(t, func(t *testing.T, newSubject func() passtest.Subject) {
		t.Parallel()
		passtest.EachFault(t, 1, func(hook passtest.Hook) {
			s := threeFiles(newSubject())
			report := passtest.Do(t, s, hook, expire, below(s, 5)...)
			if report.Error != "" && len(s.IDs()) == 8 {
				passtest.Succeed(t, s, nil, expire, below(s, 5)...)
			}
			passtest.ExpectIDs(t, s, 5, 6, 7, 8)
		})
	})
}

func passOver(t *testing.T, s passtest.Subject, options pass.Options, lines ...string) string {
	t.Helper()
	var did []string
	for _, job := range s.Runner(nil).Pass(t.Context(), passtest.With(t, s.Registered(), lines...), options).Jobs {
		if job.Status != reports.Skipped && job.Job != jobs.Checkpoint {
			did = append(did, string(job.Job)+" "+string(job.Status))
		}
	}
	return strings.Join(did, ", ")
}

func TestAPassExpiresOnlyWhenAsked(t *testing.T) {
	passtest.EachFormat(t, func(t *testing.T, newSubject func() passtest.Subject) {
		s := newSubject()
		for id := range int64(6) {
			s.Append("a", 2*id, 2*id+1)
		}
		quiet := "compact.enabled: false"
		for _, lines := range [][]string{
			{quiet, "preset: archive"},
			below(s, 3, quiet, "expire.enabled: false"),
			below(s, 3, quiet, "mode: plan-only"),
			below(s, 3, quiet, "window: 01:00-02:00"),
		} {
			passOver(t, s, pass.Options{}, lines...)
		}
		passOver(t, s, pass.Options{Only: []jobs.Name{jobs.Vacuum}}, below(s, 3)...)
		if len(s.IDs()) != 12 {
			t.Fatalf("the table has %v", s.IDs())
		}
		// Our own DELETE is no writer that the compaction must wait for.
		if did := passOver(t, s, pass.Options{}, below(s, 3, "compact.min_files: 2")...); did != "expire done, compact done" {
			t.Errorf("the pass did %q", did)
		}
		passtest.ExpectIDs(t, s, 3, 4, 5, 6, 7, 8, 9, 10, 11)

		if did := passOver(t, s, pass.Options{}, below(s, 4, "expire.every: 1d")...); did != "" {
			t.Errorf("a pass within expire.every did %q", did)
		}
	})
}

func TestAPassGoesOnAfterTheGuard(t *testing.T) {
	passtest.EachFormat(t, func(t *testing.T, newSubject func() passtest.Subject) {
		s := newSubject()
		s.Append("a", 1, 2)
		s.Append("a", 3, 4)
		if did := passOver(t, s, pass.Options{}, below(s, 9, "expire.max_share: 50%", "compact.min_files: 2")...); did != "expire failed, compact done" {
			t.Errorf("the pass did %q", did)
		}
		passtest.ExpectIDs(t, s, 1, 2, 3, 4)
	})
}

func TestNumbersInAnotherUnitStay(t *testing.T) {
	passtest.EachFormat(t, func(t *testing.T, newSubject func() passtest.Subject) {
		s := newSubject()
		now := s.Clock().Now()
		s.Append("a", now.Unix(), now.AddDate(-1, 0, 0).UnixMilli())
		s.Append("a", now.UnixMilli())
		report := passtest.Succeed(t, s, nil, expire, "expire.column: id", "expire.format: epoch_millis", "expire.after: 90d", "expire.max_share: 100%")
		passtest.ExpectIDs(t, s, now.Unix(), now.UnixMilli())
		if !strings.Contains(fmt.Sprint(report.Warnings), "does not fit epoch_millis") {
			t.Errorf("it warns %v", report.Warnings)
		}
	})
}

func TestAPassWaitsForWriters(t *testing.T) {
	passtest.EachFormat(t, func(t *testing.T, newSubject func() passtest.Subject) {
		s := threeFiles(newSubject())
		s.Delete(6)
		lines := []string{"compact.enabled: false", "writer_quiet: 1h", "max_defer: 10m"}
		only := pass.Options{Only: []jobs.Name{jobs.Expire}}
		if did := passOver(t, s, only, below(s, 5, lines...)...); did != "expire deferred" || !slices.Contains(s.IDs(), 3) {
			t.Fatalf("the pass did %q, and left %v", did, s.IDs())
		}
		s.Clock().Advance(11 * time.Minute)
		if did := passOver(t, s, only, below(s, 5, lines...)...); did != "expire done" {
			t.Errorf("after max_defer the pass did %q", did)
		}
		passtest.ExpectIDs(t, s, 5, 7, 8)

		// The next old rows wait afresh.
		if did := passOver(t, s, only, below(s, 6, lines...)...); did != "expire deferred" {
			t.Errorf("the pass after that did %q", did)
		}
	})
}

func TestSplitsDrawOnTheBudgetOfAPass(t *testing.T) {
	for _, s := range []passtest.Subject{passtest.NewDelta(t, false), passtest.NewIceberg(t, 2)} {
		s.Append("a", 3, 6, 7)
		s.Append("a", 1, 2, 8)
		s.Append("b", 0)
		var largest int64
		for _, name := range tabletest.Names(t, s.Store(), "") {
			if strings.HasSuffix(name, ".parquet") {
				info, err := s.Store().Stat(t.Context(), name)
				tabletest.Must(t, err)
				largest = max(largest, info.Size())
			}
		}
		// Whole files cost nothing, and the file with the greatest share of old rows is split first.
		for _, step := range []struct {
			budget int64
			did    string
			want   []int64
		}{
			{1, "expire deferred", []int64{1, 2, 3, 6, 7, 8}},
			{largest, "expire deferred", []int64{3, 6, 7, 8}},
			{largest, "expire done", []int64{6, 7, 8}},
		} {
			options := pass.Options{Only: []jobs.Name{jobs.Expire}, Budget: pass.NewBudget(step.budget)}
			if did := passOver(t, s, options, below(s, 5)...); did != step.did {
				t.Errorf("with %d bytes the pass did %q", step.budget, did)
			}
			passtest.ExpectIDs(t, s, step.want...)
		}
	}
}
