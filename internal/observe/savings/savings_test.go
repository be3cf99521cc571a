package savings

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/prices"
	"github.com/maintainer/maintainer/internal/text/units"
)

var start = time.Date(2030, 1, 7, 0, 30, 0, 0, time.UTC)

func merged(at time.Time, versions ...int64) Entry {
	count := int64(len(versions))
	committed := Committed{Commits: count, FilesRemoved: 10 * count, FilesAdded: count}
	totals := Totals{Committed: committed, FilesFreed: 1, BytesFreed: 100, Seconds: 0.1}
	return Entry{At: at, Status: reports.Done, Summary: "compact", Totals: totals, Versions: versions}
}

func TestOnlyWhatWasDoneCounts(t *testing.T) {
	table := &reports.Table{Traffic: reports.Traffic{Requests: 7}, Jobs: []*reports.Job{
		{Job: jobs.Compact, Status: reports.Failed, Files: 4, Bytes: 40, FilesAdded: 1, BytesAdded: 30, Versions: []int64{3}, Seconds: 0.1},
		{Job: "a-later-job", Status: reports.Done, Files: 1, Bytes: 5, Versions: []int64{4}, Seconds: 0.2},
		{Job: jobs.ZOrder, Status: reports.Deferred, Files: 9, Bytes: 90, Bins: []reports.Bin{{}}},
		{Job: jobs.Vacuum, Status: reports.Failed, Files: 2, Bytes: 20},
		{Job: jobs.CleanLog, Status: reports.Planned, Files: 3, Bytes: 3, Paths: []string{"a"}},
		{Job: jobs.Checkpoint, Status: reports.Done, Files: 500, Bytes: 500},
	}}
	done := Totals{Committed{2, 5, 1, 45, 30}, 2, 20, 0.3, 7}
	if got := Done(table); got != done {
		t.Errorf("done: %+v, want %+v", got, done)
	}
	planned := Totals{Committed{0, 9, 0, 90, 0}, 3, 3, 0.3, 7}
	if got := OfPass(true, table); got != planned {
		t.Errorf("planned: %+v, want %+v", got, planned)
	}
}

func TestAHistoryIsBoundedAndLosesNothingOfItsLastYear(t *testing.T) {
	const days, passesADay = 600, 24
	var history History
	for hour := range int64(days * passesADay) {
		// Snapshot ids are the longest versions that there are.
		history.Add(merged(start.Add(time.Duration(hour)*time.Hour), 1<<62+hour))
	}
	stored, err := json.Marshal(history)
	if err != nil || len(stored) > 200*units.KiB {
		t.Errorf("the history takes %d bytes: %v", len(stored), err)
	}
	lastYear := Period{Since: DayOf(start).Add((days - 365) * units.Day)}
	got := Summarize(lastYear, Entries(history), Log{})
	if want := int64(365 * passesADay); got.Commits != want || got.BytesFreed != 100*want {
		t.Errorf("the last year has %+v, want %d passes", got, want)
	}
}

func TestEachCommitCountsOnceWhereverTheLogBegins(t *testing.T) {
	const versions = 900
	var shards [2]History
	for version := int64(0); version < versions; version += 3 {
		at := start.Add(time.Duration(version) * 10 * time.Minute)
		// The third version is a single job's, which is in no history.
		shards[version%2].Add(merged(at, version, version+1))
	}
	for oldest := range int64(versions + 1) {
		log := Log{Ours: map[int64]Committed{}, Has: func(version int64) bool { return version >= oldest }}
		want := int64(0)
		for version := range int64(versions) {
			if version >= oldest {
				log.Ours[version] = merged(start, version).Committed
			}
			if version >= oldest || version%3 != 2 {
				want++
			}
		}
		got := Summarize(Period{}, Entries(shards[:]...), log)
		if got.Commits != want || got.FilesRemoved != 10*want || got.FilesFreed != versions/3 {
			t.Fatalf("with the log from version %d on: %+v, want %d commits", oldest, got, want)
		}
	}
}

func TestARepeatedFailureDoesNotPushOutTheRuns(t *testing.T) {
	var history History
	history.Add(merged(start, 1))
	for minute := range 2 * keptRuns {
		history.Add(Entry{At: start.Add(time.Duration(minute) * time.Minute), Summary: "compact failed", Totals: Totals{Requests: 1}})
	}
	if len(history.Runs) != 2 || history.Runs[1].Requests != 2*keptRuns {
		t.Errorf("the runs are %+v", history.Runs)
	}
}

func TestReadSharesGoFromTheFirstSortToTheLast(t *testing.T) {
	var entries []Entry
	for hour, shares := range [][2]float64{{1, 0.9}, {0.8, 0.2}, {0.3, 0.1}, {0.5, 0.5}} {
		entry := merged(start.Add(time.Duration(hour) * time.Hour))
		entry.ReadShares = []reports.ReadShare{{Column: "id", Before: shares[0], After: shares[1]}}
		entries = append(entries, entry)
	}
	got := Summarize(Period{Since: entries[1].At, Until: entries[3].At}, entries, Log{}).ReadShares
	if !slices.Equal(got, []reports.ReadShare{{Column: "id", Before: 0.8, After: 0.1}}) {
		t.Errorf("the shares are %v", got)
	}
}

func TestAnEstimate(t *testing.T) {
	totals := Totals{Committed: Committed{BytesAdded: 10 * units.GiB}, BytesFreed: 100 * units.GiB, Seconds: 1800, Requests: 4000}
	got := totals.Estimate(prices.List{Currency: "EUR", StorageGiBMonth: 0.02, Per1000Requests: 0.005, ComputeHour: 1})
	if want := (Estimate{Currency: "EUR", FreedPerMonth: 2, AddedPerMonth: 0.2, Spent: 0.52}); *got != want {
		t.Errorf("the estimate is %+v, want %+v", got, want)
	}
	if totals.Estimate(prices.List{Currency: "EUR"}) != nil {
		t.Error("there is an estimate without prices")
	}
}
