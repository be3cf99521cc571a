package status

import (
	"slices"
	"time"

	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/observe/savings"
)

// History shows what passes have recorded in a table. The entries have the oldest first.
func (b *Board) History(id string, entries []savings.Entry, traffic reports.Traffic, now time.Time) {
	trend := savings.TrendOf(entries, now)
	b.update(id, func(t *Table) {
		t.Traffic.Add(traffic)
		t.Trend = trend

		// Only this process knows of the passes that could not be recorded, as in a table that cannot be read.
		runs := slices.DeleteFunc(slices.Clone(t.Runs), func(run Run) bool { return run.isRecorded })
		for _, entry := range slices.Backward(entries) {
			if entry.Summary != "" {
				runs = append(runs, Run{At: entry.At, Status: entry.Status, Summary: entry.Summary, Totals: entry.Totals, isRecorded: true})
			}
		}
		slices.SortStableFunc(runs, func(x, y Run) int { return y.At.Compare(x.At) })
		t.Runs = slices.Clone(runs[:min(len(runs), keptRuns)])
	})
}
