package erase_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"log/slog"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/twmb/avro/ocf"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/formats"
	"github.com/maintainer/maintainer/internal/iceberg/icetable"
	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/operate/check"
	"github.com/maintainer/maintainer/internal/operate/check/icecheck"
	"github.com/maintainer/maintainer/internal/schedule/pass"
	"github.com/maintainer/maintainer/internal/store/storekit"
	"github.com/maintainer/maintainer/internal/testutil/passtest"
	"github.com/maintainer/maintainer/internal/testutil/tabletest"
	"github.com/maintainer/maintainer/internal/text/units"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	os.Exit(m.Run())
}

// The secret is the greatest id of its file, and so a bound. Another row has it as its partition.
const (
	secret          = int64(7_654_321_987)
	secretPartition = "alice"
)

var erase = jobs.Order{Job: jobs.Erase, Confirmed: true}

// withDeletedRows leaves the ids 1 to 4, and a history with a rewrite and a checkpoint.
func withDeletedRows(t *testing.T, s passtest.Subject) passtest.Subject {
	t.Helper()
	s.Append("a", 1, secret)
	s.Append("a", 2, 3)
	s.Append(secretPartition, 9)
	passtest.Succeed(t, s, nil, jobs.Order{Job: jobs.Compact})
	s.Append("b", 4)
	s.Delete(9)
	passtest.Succeed(t, s, nil, jobs.Order{Job: jobs.Checkpoint})
	s.Delete(secret)
	s.Clock().Advance(time.Second)
	return s
}

// traces names the files whose names or decoded contents have a secret.
func traces(t *testing.T, s passtest.Subject) (names []string) {
	t.Helper()
	spellings := [][]byte{fmt.Append(nil, secret), binary.LittleEndian.AppendUint64(nil, uint64(secret)), []byte(secretPartition)}
	for _, name := range tabletest.Names(t, s.Store(), "") {
		content, err := s.Store().Read(t.Context(), name, nil)
		tabletest.Must(t, err)
		text := slices.Concat([]byte(name), content, decoded(t, name, content))
		if slices.ContainsFunc(spellings, func(spelling []byte) bool { return bytes.Contains(text, spelling) }) {
			names = append(names, name)
		}
	}
	return names
}

func decoded(t *testing.T, name string, content []byte) (text []byte) {
	switch path.Ext(name) {
	case ".parquet":
		reader := parquet.NewReader(bytes.NewReader(content))
		rows := make([]parquet.Row, reader.NumRows())
		// The only error is the end of the file.
		count, _ := reader.ReadRows(rows)
		for _, value := range slices.Concat(rows[:count]...) {
			text = value.AppendBytes(text)
		}
	case ".avro":
		reader, err := ocf.NewReader(bytes.NewReader(content))
		tabletest.Must(t, err)
		for record := any(nil); reader.Decode(&record) == nil; record = nil {
			text = fmt.Appendf(text, "%s", record)
		}
	}
	return text
}

func expectErased(t *testing.T, s passtest.Subject, report *reports.Job) {
	t.Helper()
	if found := traces(t, s); len(found) > 0 {
		t.Fatalf("%v still have a secret, and the record says %+v", found, report.Erasure)
	}
	if !strings.HasPrefix(string(report.Erasure.Result), "erased") {
		t.Fatalf("%+v", report.Erasure)
	}
}

func expectSound(t *testing.T, s passtest.Subject) {
	t.Helper()
	var found *check.Report
	outcome := formats.Look(t.Context(), &s.Runner(nil).Runner, s.Registered(), formats.Looks{
		Delta: func(table *delta.Table) (err error) {
			found, err = check.Check(t.Context(), table, check.Options{Deep: true, Threads: 1})
			return err
		},
		Iceberg: func(table *icetable.Table) (err error) {
			found, err = icecheck.Check(t.Context(), table, check.Options{Deep: true, Threads: 1})
			return err
		},
	})
	if outcome.Error != "" || len(found.Faults) > 0 {
		t.Fatalf("the check gives %q and %+v", outcome.Error, found)
	}
}

func TestNoTraceIsLeft(t *testing.T) {
	passtest.EachFormat(t, func(t *testing.T, newSubject func() passtest.Subject) {
		s := withDeletedRows(t, newSubject())
		if found := traces(t, s); len(found) < 6 {
			t.Fatalf("the search finds only %v beforehand", found)
		}
		report := passtest.Succeed(t, s, nil, erase)
		expectErased(t, s, report)
		passtest.ExpectIDs(t, s, 1, 2, 3, 4)
		expectSound(t, s)
		record := report.Erasure
		if record.Result != reports.Erased || record.FilesChecked != int64(len(tabletest.Names(t, s.Store(), ""))) || *record.HistoryFrom != s.Version() {
			t.Errorf("%+v", record)
		}

		// The table lives on, through passes and a further erasure.
		s.Append("a", 5, secret)
		s.Delete(secret)
		for range 3 {
			if turn := s.Runner(nil).Pass(t.Context(), s.Registered(), pass.Options{}); turn.Error != "" || len(turn.Warnings()) > 0 {
				t.Fatalf("a pass gives %q and %v", turn.Error, turn.Warnings())
			}
			s.Clock().Advance(20 * time.Hour)
		}
		expectErased(t, s, passtest.Succeed(t, s, nil, erase))
		passtest.ExpectIDs(t, s, 1, 2, 3, 4, 5)
		expectSound(t, s)
	})
}

func TestNothingIsChangedWithoutConfirmationOrUnderKeptVersions(t *testing.T) {
	passtest.EachFormat(t, func(t *testing.T, newSubject func() passtest.Subject) {
		s := withDeletedRows(t, newSubject())
		before := tabletest.Names(t, s.Store(), "")

		report := passtest.Do(t, s, nil, jobs.Order{Job: jobs.Erase})
		passtest.ExpectError(t, report, reports.Invalid, "--yes")
		if record := report.Jobs[len(report.Jobs)-1].Erasure; record.VersionsLost < 7 || record.FilesDeleted == 0 || report.Touched() {
			t.Errorf("%+v", record)
		}
		dry := s.Runner(nil)
		dry.DryRun = true
		if report := dry.Do(t.Context(), s.Registered(), erase); report.Status != reports.Planned {
			t.Errorf("a dry run is %s: %s", report.Status, report.Error)
		}
		passtest.ExpectError(t, passtest.Do(t, s, nil, erase, fmt.Sprint("vacuum.keep_versions: ", s.Version())), reports.Refused, "keep_versions")

		if after := tabletest.Names(t, s.Store(), ""); !slices.Equal(before, after) {
			t.Errorf("the files went from %v to %v", before, after)
		}
	})
}

func TestAnUntrackedFileOfAnyAgeIsSparedAndNamed(t *testing.T) {
	passtest.EachFormat(t, func(t *testing.T, newSubject func() passtest.Subject) {
		s := withDeletedRows(t, newSubject())
		put := func(name string) { tabletest.Must(t, storekit.WriteFile(t.Context(), s.Store(), name, []byte("rows"))) }
		put("data/old.bin")
		put("_copies/hidden.bin")
		s.Clock().Advance(8 * units.Day)
		put("data/young.bin")

		report := passtest.Succeed(t, s, nil, erase, "vacuum.retain: 0", "vacuum.allow_short_retention: true")
		expectErased(t, s, report)
		record := report.Erasure
		if record.Result != reports.ErasedButForSpared || !slices.Equal(record.Spared.Paths(), []string{"_copies/hidden.bin", "data/old.bin", "data/young.bin"}) {
			t.Errorf("%+v", record)
		}
	})
}

func TestWritersGoOn(t *testing.T) {
	passtest.EachFormat(t, func(t *testing.T, newSubject func() passtest.Subject) {
		s := withDeletedRows(t, newSubject())
		want := s.IDs()
		var mu sync.Mutex
		hasLost := false
		hook := func(call tabletest.Call, proceed func() error) error {
			mu.Lock()
			defer mu.Unlock()
			if passtest.IsCommit(call) {
				hasLost = !hasLost
			}
			if hasLost && passtest.IsCommit(call) || call.Method == "Delete" {
				id := int64(100 + 2*len(want))
				s.Append("b", id, id+1)
				s.Delete(id)
				want = append(want, id+1)
			}
			return proceed()
		}
		expectErased(t, s, passtest.Succeed(t, s, hook, erase))
		passtest.ExpectIDs(t, s, want...)
		expectSound(t, s)
	})
}

// keeping is a store that says that it has deleted a file, and keeps it.
func keeping(t *testing.T, s passtest.Subject, name string) passtest.Hook {
	return func(call tabletest.Call, proceed func() error) error {
		if call.Method == "Delete" || call.Method == "Replace" {
			if content, err := s.Store().Read(t.Context(), name, nil); err == nil {
				defer func() { tabletest.Must(t, storekit.WriteFile(t.Context(), s.Store(), name, content)) }()
			}
		}
		return proceed()
	}
}

func TestAFileThatCannotBeDeletedIsNoErasure(t *testing.T) {
	passtest.EachFormat(t, func(t *testing.T, newSubject func() passtest.Subject) {
		for _, extension := range []string{".parquet", ".json", ".avro"} {
			s := withDeletedRows(t, newSubject())
			found := traces(t, s)
			i := slices.IndexFunc(found, func(name string) bool { return path.Ext(name) == extension })
			if i < 0 {
				continue
			}
			s.Clock().Advance(3 * units.Day)
			report := passtest.Do(t, s, keeping(t, s, found[i]), erase)
			record := report.Jobs[len(report.Jobs)-1].Erasure
			if isLeft := slices.Contains(traces(t, s), found[i]); isLeft && (report.Status != reports.Failed || record.Result != reports.NotErased) {
				t.Fatalf("%s is left, and the erasure is %s: %+v", found[i], report.Status, record)
			}
			s.Clock().Advance(8 * units.Day)
			expectErased(t, s, passtest.Succeed(t, s, nil, erase))
		}
	})
}

func TestAFaultInEveryCall(t *testing.T) {
	for _, newSubject := range []func() passtest.Subject{
		func() passtest.Subject { return passtest.NewDelta(t, true) },
		func() passtest.Subject { return passtest.NewIceberg(t, 2) },
	} {
		passtest.EachFault(t, 3, func(hook passtest.Hook) {
			s := newSubject()
			s.Append("a", 1, secret)
			s.Delete(secret)
			report := passtest.Do(t, s, hook, erase)
			if report.Error != "" {
				report = passtest.Do(t, s, nil, erase)
			}
			if report.Error != "" {
				t.Fatal(report.Error)
			}
			// What a crash leaves of our own manifests is untracked, and must be named.
			record := report.Jobs[len(report.Jobs)-1].Erasure
			for _, name := range traces(t, s) {
				if !slices.Contains(record.Spared.Paths(), name) || path.Ext(name) != ".avro" {
					t.Fatalf("%s still has the secret, and the record says %+v", name, record)
				}
			}
			passtest.ExpectIDs(t, s, 1)
		})
	}
}
