package expiry

import (
	"cmp"
	"context"
	"slices"

	"github.com/maintainer/maintainer/internal/table"
)

// A backlog is the files with old rows that are left to a later job, and why.
type backlog struct {
	files   []*table.File
	reasons []string
}

// postpone takes out of the last plan the files that must wait for other writers.
func (e *expiry) postpone(ctx context.Context) error {
	// The files that we cannot read come without a partition, so they never wait.
	others, planned := separate(e.last.files(), e.table.OtherFiles())
	allowed, reasons, err := e.job.Limits.Postpone(ctx, e.table.Snapshot(), e.policy, planned)
	if err != nil {
		return err
	}
	_, waiting := separate(planned, allowed)
	e.left = backlog{files: waiting, reasons: reasons}
	if len(waiting) > 0 {
		rest := e.planFor(e.last.Limit, slices.Concat(others, allowed))
		rest.unreached = e.last.unreached
		e.last = rest
	}
	return nil
}

// affordableSplits prefers the files with the greatest share of old rows, so that each gets its turn in some pass.
func (e *expiry) affordableSplits() (files []*table.File) {
	oldShare := func(cut Cut) float64 { return float64(cut.Expired.GetCardinality()) / float64(cut.StoredRows) }
	cuts := slices.SortedStableFunc(slices.Values(e.last.Cuts), func(a, b Cut) int { return cmp.Compare(oldShare(b), oldShare(a)) })
	files, e.overBudget = e.job.Limits.Afford(filesOf(cuts))
	return files
}

// leaveCuts takes the files that are still not split out of the last plan.
func (e *expiry) leaveCuts() {
	const overtaken = "some files across the limit could not be split before other writers changed them, or the window closed"
	e.left.files = append(e.left.files, filesOf(e.last.Cuts)...)
	e.left.reasons = append(e.left.reasons, cmp.Or(e.overBudget, overtaken))
	e.last.Cuts = nil
}

// separate returns the files that are among some chosen ones, and the rest.
func separate(files, chosen []*table.File) (among, rest []*table.File) {
	isChosen := map[*table.File]bool{}
	for _, file := range chosen {
		isChosen[file] = true
	}
	for _, file := range files {
		if isChosen[file] {
			among = append(among, file)
		} else {
			rest = append(rest, file)
		}
	}
	return among, rest
}
