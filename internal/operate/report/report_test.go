package report_test

import (
	"log/slog"
	"os"
	"testing"
	"time"

	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/observe/savings"
	"github.com/maintainer/maintainer/internal/operate/report"
	"github.com/maintainer/maintainer/internal/schedule/tablestate"
	"github.com/maintainer/maintainer/internal/testutil/passtest"
	"github.com/maintainer/maintainer/internal/testutil/tabletest"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	os.Exit(m.Run())
}

func summaryOf(t *testing.T, s passtest.Subject) (summary savings.Summary) {
	t.Helper()
	var err error
	switch s := s.(type) {
	case *passtest.Delta:
		summary, err = report.Delta(t.Context(), s.Table.Open(s.Store()), savings.Period{})
	case *passtest.Iceberg:
		summary, err = report.Iceberg(t.Context(), s.Table.Open(), savings.Period{})
	}
	tabletest.Must(t, err)
	return summary
}

// liveSize goes by the tests' own readers of the log.
func liveSize(s passtest.Subject) (size savings.Size) {
	switch s := s.(type) {
	case *passtest.Delta:
		for _, add := range s.Table.Live() {
			size.Files++
			size.Bytes += add.Size
		}
	case *passtest.Iceberg:
		data, _ := s.Table.Entries(s.Table.State().Current())
		for _, entry := range data {
			size.Files++
			size.Bytes += entry.DataFile().FileSizeBytes()
		}
	}
	return size
}

// do runs a job that must commit, and holds its totals against the change in the live files.
func do(t *testing.T, s passtest.Subject, job jobs.Name, lines ...string) *reports.Table {
	t.Helper()
	before := liveSize(s)
	result := passtest.Do(t, s, nil, jobs.Order{Job: job}, lines...)
	after, done := liveSize(s), savings.Done(result)
	if done.Commits == 0 || after.Files-before.Files != done.FilesAdded-done.FilesRemoved || after.Bytes-before.Bytes != done.BytesAdded-done.BytesRemoved {
		t.Fatalf("%s took the table from %+v to %+v, and reports %+v %s", job, before, after, done, result.Error)
	}
	return result
}

// record notes a result as a pass does.
func record(t *testing.T, s passtest.Subject, result *reports.Table) {
	entry := savings.EntryOf(result, s.Clock().Now())
	tabletest.Must(t, tablestate.AddToHistory(t.Context(), s.Store(), tablestate.HistoryFile(tablestate.OwnerFile), entry))
}

func expectCommitted(t *testing.T, s passtest.Subject, results ...*reports.Table) {
	t.Helper()
	if got, want := summaryOf(t, s).Committed, savings.Done(results...).Committed; got != want {
		t.Fatalf("the report has %+v, and the jobs %+v", got, want)
	}
}

func TestExpiriesAndRewritesCountTheSameBeforeAndAfterAnErasure(t *testing.T) {
	passtest.EachFormat(t, func(t *testing.T, newSubject func() passtest.Subject) {
		s := newSubject()
		s.Append("a", 1, 2)
		s.Append("a", 3, 4, 5, 6)
		s.Append("a", 7, 8, 9)
		s.Delete(8)
		// Where the table has vectors, the first expiry removes a file and the second only marks a row.
		results := []*reports.Table{
			do(t, s, jobs.Expire, passtest.ExpireIDsBelow(4, s.Clock().Now())...),
			do(t, s, jobs.Expire, passtest.ExpireIDsBelow(5, s.Clock().Now())...),
			do(t, s, jobs.Compact),
		}
		expectCommitted(t, s, results...)
		for _, result := range results {
			record(t, s, result)
		}
		expectCommitted(t, s, results...)

		s.Append("b", 10)
		s.Clock().Advance(time.Minute)
		passtest.Succeed(t, s, nil, jobs.Order{Job: jobs.Erase, Confirmed: true})
		expectCommitted(t, s, results...)
	})
}

func TestAnUndoneSortIsNoSaving(t *testing.T) {
	passtest.EachFormat(t, func(t *testing.T, newSubject func() passtest.Subject) {
		s := newSubject()
		s.Append("a", 1, 9)
		s.Append("a", 2, 8)
		sorted := do(t, s, jobs.ZOrder, "zorder.by: id")
		sorted.Jobs[0].ReadShares = []reports.ReadShare{{Column: "id", Before: 1, After: 0.5}}
		record(t, s, sorted)
		if len(summaryOf(t, s).ReadShares) != 1 {
			t.Fatal("the sort's shares are missing")
		}

		expectCommitted(t, s, sorted, do(t, s, jobs.Undo))
		if got := summaryOf(t, s); got.FilesRemoved != got.FilesAdded || got.BytesRemoved != got.BytesAdded || got.ReadShares != nil {
			t.Errorf("the report has %+v", got)
		}
	})
}

func TestAnEmptyCommitIsNotCounted(t *testing.T) {
	s := passtest.NewDelta(t, false)
	s.Append("a", 1)
	result := passtest.Do(t, s, nil, jobs.Order{Job: jobs.EmptyCommit, AfterVersion: s.Version()})
	if len(result.Jobs[0].Versions) != 1 {
		t.Fatalf("nothing was committed: %+v", result.Jobs[0])
	}
	expectCommitted(t, s, result)
}
