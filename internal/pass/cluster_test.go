package pass_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/maintainer/maintainer/internal/pass"
	"github.com/maintainer/maintainer/internal/tabletest"
	"github.com/maintainer/maintainer/internal/units"
)

func TestSparksZOrderCountsEvenAfterItsCommitIsGone(t *testing.T) {
	table := tabletest.New(t, tabletest.Options{})
	var sorted []object
	for i := range int64(6) {
		sorted = append(sorted, table.Write("", i).Action())
	}
	table.CommitAs(object{"operation": "OPTIMIZE", "engineInfo": "Apache-Spark/4.0.0", "operationParameters": object{"zOrderBy": `["ID"]`}}, sorted...)
	table.Commit()
	if report := do(t, table.Open(nil), pass.Order{Job: pass.ZOrder}, "zorder.by: id"); report.Status != pass.Skipped {
		t.Fatalf("zorder gave %+v", report)
	}
	policy := []string{"zorder.by: id", "checkpoint.every: 1"}
	wantPass(t, table, "checkpoint done", policy...)
	table.Clock.Advance(40 * units.Day)
	wantPass(t, table, "clean-log done", policy...)
	wantPass(t, table, "", policy...)
	wantPass(t, table, "zorder done, checkpoint done", append(policy, "zorder.curve: hilbert")...)
}

func TestClusteredTableNeedsNoPolicy(t *testing.T) {
	table := tabletest.New(t, tabletest.Options{Features: []string{"clustering", "domainMetadata"}})
	liquid := table.Write("", -1)
	liquid.Provider = "liquid"
	table.Commit(liquid.Action(), object{"domainMetadata": object{"domain": "delta.clustering", "configuration": `{"clusteringColumns":[["id"]]}`}})
	appendFiles(table, "", 2)
	wantPass(t, table, "zorder done", "zorder.by: of_other_tables")
	wantPass(t, table, "")
	live := table.Live()
	if len(live) != 2 || live[0].Path != liquid.Path || live[1].Provider != "maintainer" || live[1].Tags["maintainer.cube.curve"] != "hilbert" {
		t.Errorf("the files are %+v", live)
	}
	report := runnerFor(table.Open(nil)).Do(t.Context(), settings(t, "zorder.by: other"), pass.Order{Job: pass.ZOrder})
	if report.Status != pass.Invalid || !strings.Contains(report.Error, "its own keys, id") {
		t.Errorf("other columns gave %s: %s", report.Status, report.Error)
	}
	if do(t, table.Open(nil), pass.Order{Job: pass.ZOrder, Full: true}); len(table.Live()) != 1 {
		t.Errorf("--full left %+v", table.Live())
	}
}

func TestCubesCommitOneByOneAndReportWhatQueriesRead(t *testing.T) {
	table := tabletest.New(t, tabletest.Options{})
	var ids []int64
	for _, id := range rand.New(rand.NewPCG(1, 1)).Perm(40_000) {
		ids = append(ids, int64(id)<<20)
	}
	for part := range slices.Chunk(ids, 10_000) {
		table.Commit(table.Write("", part...).Action())
	}
	policy := []string{"zorder.by: id", "zorder.cube_size: 200KiB", "compact.target_size: 16KiB", "compact.compression: none"}
	planner := runnerFor(table.Open(nil))
	planner.DryRun = true
	planned := succeeded(t, planner.Do(t.Context(), settings(t, policy...), pass.Order{Job: pass.ZOrder})).Jobs[0]
	done := do(t, table.Open(nil), pass.Order{Job: pass.ZOrder}, policy...)
	if len(done.Versions) != 2 {
		t.Errorf("two cubes took the versions %v", done.Versions)
	}
	// Each cube has about ten files, of which a query reads one.
	for _, share := range slices.Concat(planned.ReadShares[:1], done.ReadShares[:1]) {
		if share.Before != 1 || share.After < 0.07 || share.After > 0.13 {
			t.Errorf("the shares are %+v as planned and %+v as done", planned.ReadShares, done.ReadShares)
		}
	}
}
