package passtest

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/maintainer/maintainer/internal/deltalog/logdir"
	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/schedule/pass"
	"github.com/maintainer/maintainer/internal/testutil/tabletest"
	"github.com/maintainer/maintainer/policies"
	"github.com/maintainer/maintainer/storage"
)

// A Subject is a table of either format with the column id, for a test that holds for both.
type Subject interface {
	Clock() *tabletest.Clock
	Store() storage.Store

	// Append commits one file, and Delete marks the row with an id as deleted in its file.
	Append(partition string, ids ...int64)
	Delete(id int64)

	// IDs are those of the live rows, in order, and Files those of each live file.
	IDs() []int64
	Files() [][]int64
	Version() int64

	// Runner passes each call to the store or the catalog through a hook, unless that is nil.
	Runner(hook Hook) *pass.Runner
	Registered() policies.Table
}

// A Hook stands around one call.
type Hook = func(call tabletest.Call, proceed func() error) error

// IsCommit reports whether a call makes a commit, in either format.
func IsCommit(call tabletest.Call) bool {
	_, isCommitFile := logdir.CommitVersion(call.Name)
	return call.Method == "Swap" || call.Method == "PutIfAbsent" && isCommitFile
}

// BeforeCommit returns a hook that has a rival act just before the first commit.
func BeforeCommit(rival func()) Hook {
	var once sync.Once
	return func(call tabletest.Call, proceed func() error) error {
		if IsCommit(call) {
			once.Do(rival)
		}
		return proceed()
	}
}

// EachFormat runs a test on each kind of table. newSubject makes an empty, partitioned one.
func EachFormat(t *testing.T, test func(t *testing.T, newSubject func() Subject)) {
	for _, kind := range []struct {
		name string
		make func(*testing.T) Subject
	}{
		{"delta", func(t *testing.T) Subject { return NewDelta(t, false) }},
		{"delta with vectors", func(t *testing.T) Subject { return NewDelta(t, true) }},
		{"iceberg 2", func(t *testing.T) Subject { return NewIceberg(t, 2) }},
		{"iceberg 3", func(t *testing.T) Subject { return NewIceberg(t, 3) }},
	} {
		t.Run(kind.name, func(t *testing.T) { test(t, func() Subject { return kind.make(t) }) })
	}
}

// Do runs a job on demand, with settings as "key: value" lines.
func Do(t *testing.T, s Subject, hook Hook, order jobs.Order, lines ...string) *reports.Table {
	t.Helper()
	return s.Runner(hook).Do(t.Context(), With(t, s.Registered(), lines...), order)
}

// Succeed is Do for a job that must not fail. It returns the report of the last job.
func Succeed(t *testing.T, s Subject, hook Hook, order jobs.Order, lines ...string) *reports.Job {
	t.Helper()
	report := Do(t, s, hook, order, lines...)
	if report.Error != "" {
		t.Fatalf("%s %s: %s", order.Job, report.Status, report.Error)
	}
	return report.Jobs[len(report.Jobs)-1]
}

// ExpectIDs fails the test unless a table has exactly some rows.
func ExpectIDs(t *testing.T, s Subject, want ...int64) {
	t.Helper()
	if got := s.IDs(); !slices.Equal(got, want) {
		t.Fatalf("the table has %v, want %v", got, want)
	}
}

// ExpectError fails the test unless a report has a status, and some words in its error.
func ExpectError(t *testing.T, report *reports.Table, status reports.Status, words string) {
	t.Helper()
	if report.Status != status || !strings.Contains(report.Error, words) {
		t.Fatalf("got %s with %q, want %s with %q", report.Status, report.Error, status, words)
	}
}

// EachFault tries a job with a fault in its first call, then in its second, and so on. The call is
// refused, or made with its answer lost, or made just before a crash. A long job may be refused only every few calls.
func EachFault(t *testing.T, refuseEvery int64, try func(hook Hook)) {
	if testing.Short() {
		t.Skip("runs a job some hundred times")
	}
	errFault := errors.New("injected fault")
	for _, fault := range []struct {
		isMade, isFinal bool
		step            int64
	}{{false, false, refuseEvery}, {true, false, 1}, {true, true, 1}} {
		for n := int64(1); ; n += fault.step {
			var calls atomic.Int64
			try(func(call tabletest.Call, proceed func() error) error {
				onlyReads := slices.Contains([]string{"Read", "ReadAt", "Open", "Stat", "List", "Pointer"}, call.Method)
				number := calls.Load()
				// A read whose answer is lost is no different from one that is refused.
				isCounted := !fault.isMade || !onlyReads
				if isCounted {
					number = calls.Add(1)
				}
				switch {
				case isCounted && number == n:
					if fault.isMade {
						_ = proceed()
					}
					return errFault
				case number >= n && fault.isFinal:
					return errFault
				default:
					return proceed()
				}
			})
			if calls.Load() < n {
				break
			}
		}
	}
}
