package savings

import (
	"slices"
	"time"

	"github.com/maintainer/maintainer/internal/observe/reports"
)

// A Period runs up to, and not including, Until. A zero Until means that it has no end.
type Period struct {
	Since time.Time `json:"since"`
	Until time.Time `json:"until,omitzero"`
}

// Holds reports whether a time is in the period.
func (p Period) Holds(at time.Time) bool {
	return !at.Before(p.Since) && (p.Until.IsZero() || at.Before(p.Until))
}

// A Log is what a table's own log says of a period. The zero value is a log that cannot be read.
type Log struct {
	// Ours has what each of our commits in the period did, by version.
	Ours map[int64]Committed

	// Has reports whether the log still has a version, of any time.
	Has func(version int64) bool

	// IsUndone, unless nil, reports whether an undo in the period has taken back a version, or a part of it.
	IsUndone func(version int64) bool
}

func (l Log) lacks(version int64) bool { return l.Has == nil || !l.Has(version) }

// A Summary is what maintenance did to one table in a period.
type Summary struct {
	Totals

	// ReadShares go from before the period's first sort to after its last.
	ReadShares []reports.ReadShare `json:"read_shares,omitempty"`
}

// Summarize counts each commit once. It goes by the log as far as that reaches, since the log
// also has the commits of single jobs and of passes that were killed, and else by the entries.
func Summarize(period Period, entries []Entry, log Log) Summary {
	var summary Summary
	isInEntry := map[int64]bool{}
	for _, entry := range entries {
		if slices.ContainsFunc(entry.Versions, log.lacks) {
			for _, version := range entry.Versions {
				isInEntry[version] = true
			}
		} else {
			entry.Committed = Committed{}
		}
		if log.IsUndone != nil && slices.ContainsFunc(entry.Versions, log.IsUndone) {
			entry.ReadShares = nil
		}
		if period.Holds(entry.At) {
			summary.Add(entry.Totals)
			summary.ReadShares = joinShares(summary.ReadShares, entry.ReadShares)
		}
	}
	for version, committed := range log.Ours {
		if !isInEntry[version] {
			summary.add(committed)
		}
	}
	return summary
}
