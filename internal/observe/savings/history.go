package savings

import (
	"slices"
	"time"

	"github.com/maintainer/maintainer/internal/text/units"
)

// These bound a history.
const (
	keptRuns     = 100
	keptDays     = 400
	keptVersions = 4000
)

// A History is what one shard's passes have done to a table. Both lists have the oldest first.
type History struct {
	// Days has one entry for each day in UTC, of the passes that Runs no longer has room for.
	Days []Entry `json:"days,omitempty"`
	Runs []Entry `json:"runs"`
}

// Add records a pass, and keeps the history within its bounds.
func (h *History) Add(run Entry) {
	if last := lastOf(h.Runs); last != nil && repeats(*last, run) {
		last.merge(run)
		return
	}
	h.Runs = append(h.Runs, run)
	for len(h.Runs) > keptRuns {
		h.addToItsDay(h.Runs[0])
		h.Runs = h.Runs[1:]
	}
	h.Days = h.Days[max(len(h.Days)-keptDays, 0):]
	h.forgetOldVersions()
}

// repeats keeps the same complaint, again and again, from pushing out the other runs.
func repeats(last, run Entry) bool {
	changedNothing := !last.HasChanges() && !run.HasChanges()
	return changedNothing && last.Summary == run.Summary && isSameDay(last.At, run.At)
}

func (h *History) addToItsDay(run Entry) {
	if day := lastOf(h.Days); day != nil && isSameDay(day.At, run.At) {
		day.merge(run)
		return
	}
	run.Status = ""
	run.Summary = ""
	h.Days = append(h.Days, run)
}

// forgetOldVersions leaves the old entries only their last version, which still tells whether the log has lost them all.
func (h *History) forgetOldVersions() {
	room := keptVersions
	for _, entries := range [][]Entry{h.Runs, h.Days} {
		for i, entry := range slices.Backward(entries) {
			count := len(entry.Versions)
			room -= count
			if room < 0 && count > 1 {
				entries[i].Versions = entry.Versions[count-1:]
			}
		}
	}
}

// Entries returns those of several histories, the oldest first.
func Entries(histories ...History) []Entry {
	var entries []Entry
	for _, history := range histories {
		entries = slices.Concat(entries, history.Days, history.Runs)
	}
	slices.SortStableFunc(entries, func(a, b Entry) int { return a.At.Compare(b.At) })
	return entries
}

func lastOf(entries []Entry) *Entry {
	if len(entries) == 0 {
		return nil
	}
	return &entries[len(entries)-1]
}

// DayOf is the midnight in UTC with which a time's day begins.
func DayOf(at time.Time) time.Time { return at.UTC().Truncate(units.Day) }

func isSameDay(a, b time.Time) bool { return DayOf(a).Equal(DayOf(b)) }
