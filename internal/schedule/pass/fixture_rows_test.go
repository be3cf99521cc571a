package pass_test

import (
	"slices"
	"strconv"
	"testing"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/testutil/passtest"
	"github.com/maintainer/maintainer/internal/testutil/tabletest"
)

// The fixtures are tables that other engines wrote, with every feature.
func TestUndoExpireAndEraseOnEveryFixture(t *testing.T) {
	for _, fixture := range tabletest.Fixtures(t) {
		t.Run(fixture.Name, func(t *testing.T) {
			t.Parallel()
			undoExpireAndErase(t, fixture.Load(t, tabletest.NewClock()))
		})
	}
}

func undoExpireAndErase(t *testing.T, opened *delta.Table) {
	rows := func() []tabletest.Row {
		snapshot, err := opened.Snapshot(t.Context())
		must(t, err)
		return tabletest.Rows(t, snapshot)
	}
	want := rows()
	do(t, opened, jobs.Order{Job: jobs.Purge})
	do(t, opened, jobs.Order{Job: jobs.Compact, Full: true})
	if report := do(t, opened, jobs.Order{Job: jobs.Undo}, "verify: checksum"); report.Status != reports.Done || len(report.NotUndone) > 0 {
		t.Errorf("the undo gives %+v", report)
	}
	tabletest.SameRows(t, want, rows())

	const limit = 5
	state, err := opened.State(t.Context())
	must(t, err)
	if !state.Metadata.Flag("delta.appendOnly", false) {
		want = slices.DeleteFunc(want, func(row tabletest.Row) bool {
			id, err := strconv.Atoi(row.Cells["id"])
			return err == nil && id < limit
		})
		do(t, opened, jobs.Order{Job: jobs.Expire}, append(passtest.ExpireIDsBelow(limit, opened.Clock.Now()), "verify: checksum")...)
	}
	tabletest.SameRows(t, want, rows())

	report := succeeded(t, runnerFor(opened).Do(t.Context(), settings(t), jobs.Order{Job: jobs.Erase, Confirmed: true}))
	if record := report.Jobs[len(report.Jobs)-1].Erasure; record.Result != reports.Erased {
		t.Errorf("the erasure gives %+v", record)
	}
	tabletest.SameRows(t, want, rows())
}
