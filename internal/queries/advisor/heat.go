package advisor

import (
	"cmp"
	"context"
	"slices"

	"github.com/maintainer/maintainer/internal/queries/simulate"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/planner"
)

// Prioritize gives each bin of a sort its Saving, and puts the hottest first. It opens no data file.
// It returns the bytes that the table's readers would save in a month.
func (a *Advisor) Prioritize(ctx context.Context, plan *planner.Rewrite) (savedBytes int64, _ error) {
	w := &a.Record.Workload
	if len(plan.Bins) == 0 || len(w.Patterns) == 0 || a.Record.LastReview.At.IsZero() {
		return 0, nil
	}
	input := a.inputFor(*plan)
	input.Table = plan.Table
	now, reach, err := simulate.Heat(ctx, input)
	if err != nil {
		return 0, err
	}
	var saved float64
	for i := range plan.Bins {
		bin := &plan.Bins[i]
		bytes := float64(table.SizeOf(bin.Files))
		// However well a bin is sorted, a scan that reaches it reads one of its files.
		ratio := max(a.Record.LastReview.ReadRatio, min(float64(input.TargetBytes)/bytes, 1))
		bin.Saving = max(now[i]-reach[i]*ratio, 0) * w.PerMonth()
		saved += bin.Saving * bytes
	}
	slices.SortStableFunc(plan.Bins, func(a, b planner.Bin) int { return cmp.Compare(b.Saving, a.Saving) })
	return cappedBytes(saved), nil
}
