package pass_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/schedule/pass"
	"github.com/maintainer/maintainer/internal/testutil/tabletest"
	"github.com/maintainer/maintainer/internal/text/units"
)

// neverSmall keeps files from being merged for their size.
const neverSmall = "compact.small_below: 1KiB"

func TestOutdatedFilesAreRewrittenOnce(t *testing.T) {
	for _, change := range []string{"compact.compression: zstd", "compact.bloom_filter: id", "compact.target_size: 16KiB"} {
		table := tabletest.New(t, tabletest.Options{})
		ids := make([]int64, 20_000)
		for i := range ids {
			ids[i] = rand.New(rand.NewPCG(uint64(i), 1)).Int64()
		}
		table.Commit(table.Write("", ids...).Action())
		others := table.Write("", ids...)
		others.Provider = "liquid"
		table.Commit(others.Action())
		want := table.IDs()

		order := jobs.Order{Job: jobs.Compact}
		if report := do(t, table.Open(nil), order, neverSmall, change); report.Status != reports.Skipped {
			t.Errorf("%s alone gave %+v", change, report)
		}
		if report := do(t, table.Open(nil), order, neverSmall, "compact.outdated: true"); report.Status != reports.Skipped {
			t.Errorf("with nothing asked for, %+v", report)
		}
		report := do(t, table.Open(nil), order, neverSmall, change, "compact.outdated: true")
		if report.Files != 1 || report.Reason != "1 outdated file" || !slices.Equal(table.IDs(), want) {
			t.Errorf("%s gave %+v", change, report)
		}
		if report := do(t, table.Open(nil), order, neverSmall, change, "compact.outdated: true"); report.Status != reports.Skipped {
			t.Errorf("%s gave %+v the second time", change, report)
		}
	}
}

func TestOutdatedFilesStayInTheirCubes(t *testing.T) {
	table := tabletest.New(t, tabletest.Options{})
	appendFiles(table, "", 3)
	policy := []string{"zorder.by: id", "compact.outdated: true"}
	wantPass(t, table, "zorder done", policy...)
	cube := table.Live()[0].Tags["maintainer.cube"]

	wantPass(t, table, "compact done", append(policy, "compact.compression: zstd")...)
	if file := table.Live()[0]; file.Tags["maintainer.cube"] != cube || !strings.Contains(file.Path, "zstd") {
		t.Errorf("a pass left %+v", file)
	}
	do(t, table.Open(nil), jobs.Order{Job: jobs.ZOrder}, append(policy, "compact.compression: gzip")...)
	if file := table.Live()[0]; file.Tags["maintainer.cube"] == "" || !strings.Contains(file.Path, "gzip") {
		t.Errorf("a sort left %+v", file)
	}
}

func TestPassesOpenOnlyNewFilesToFindOutdatedOnes(t *testing.T) {
	table := tabletest.New(t, tabletest.Options{})
	old := table.Append("", 300)
	policy := []string{neverSmall, "compact.outdated: true", "compact.compression: zstd", "vacuum.enabled: false"}
	wantPass(t, table, "compact done", policy...)
	wantPass(t, table, "", policy...)

	opened := 0
	counting := tabletest.Hooked{Store: table.Store, Hook: func(call tabletest.Call, proceed func() error) error {
		if strings.HasSuffix(call.Name, ".parquet") {
			opened++
		}
		return proceed()
	}}
	table.Clock.Advance(30 * units.Day)
	runnerFor(table.Open(counting)).Pass(t.Context(), settings(t, policy...), pass.Options{})
	if opened > 0 {
		t.Errorf("a pass over a table at rest made %d calls for data files", opened)
	}

	// A file that is restored is older than the check, and is found when that begins again.
	table.Commit(table.Remove(table.Live()[0]), old.Action())
	table.Clock.Advance(time.Hour)
	table.Append("", 300)
	wantPass(t, table, "compact done", policy...)
	if live := table.Live(); len(live) != 1 || !strings.Contains(live[0].Path, "zstd") {
		t.Errorf("the files are %+v", live)
	}
}

func TestBloomFiltersCountTowardsTheTargetSize(t *testing.T) {
	for _, job := range []jobs.Name{jobs.Compact, jobs.ZOrder} {
		table := tabletest.New(t, tabletest.Options{})
		table.Append("", 600_000)
		policy := []string{neverSmall, "compact.outdated: true", "compact.target_size: 256KiB", "compact.bloom_filter: id", "compact.effort: smallest"}
		if job == jobs.ZOrder {
			policy = append(policy, "zorder.by: id")
		}
		do(t, table.Open(nil), jobs.Order{Job: job}, policy...)
		if report := do(t, table.Open(nil), jobs.Order{Job: job}, policy...); report.Status != reports.Skipped {
			t.Errorf("%s gave %+v the second time", job, report)
		}
	}
}

func allAreZstd(files []tabletest.Add) bool {
	return !slices.ContainsFunc(files, func(file tabletest.Add) bool { return !strings.Contains(file.Path, "zstd") })
}

func TestFilesThatComeIntoReachLateAreFound(t *testing.T) {
	table := tabletest.New(t, tabletest.Options{Partitioned: true})
	table.Append(table.Clock.Now().Format(time.DateOnly), 300)
	table.Clock.Advance(time.Hour)
	// This backfill is newer, and in reach at once.
	table.Append("2001-01-01", 300)
	policy := []string{neverSmall, "compact.outdated: true", "compact.compression: zstd", "vacuum.enabled: false", "compact.where: part < current_date - 1"}
	for range 4 {
		passOver(t, table, policy...)
		table.Clock.Advance(units.Day)
	}
	if !allAreZstd(table.Live()) {
		t.Errorf("the files are %+v", table.Live())
	}
}

func TestAFileFromTheFutureHidesNoOthers(t *testing.T) {
	table := tabletest.New(t, tabletest.Options{})
	policy := []string{neverSmall, "compact.outdated: true", "compact.compression: zstd", "vacuum.enabled: false"}
	table.Append("", 300)
	do(t, table.Open(nil), jobs.Order{Job: jobs.Compact}, policy...)
	current := table.Live()[0]
	// Its writer took microseconds for milliseconds.
	current.ModificationTime *= 1000
	table.Commit(current.Action())
	passOver(t, table, policy...)

	table.Clock.Advance(time.Hour)
	table.Append("", 300)
	passOver(t, table, policy...)
	if !allAreZstd(table.Live()) {
		t.Errorf("the files are %+v", table.Live())
	}
}

func TestSparksZOrderOutlastsARewriteOfOutdatedFiles(t *testing.T) {
	table := tabletest.New(t, tabletest.Options{})
	sorted := object{"operation": "OPTIMIZE", "engineInfo": "Apache-Spark/4.0.0", "operationParameters": object{"zOrderBy": `["id"]`}}
	table.CommitAs(sorted, table.Write("", 1, 2).Action(), table.Write("", 3, 4).Action())

	do(t, table.Open(nil), jobs.Order{Job: jobs.Compact}, "compact.outdated: true", "compact.compression: zstd")
	if live := table.Live(); len(live) != 2 || !allAreZstd(live) {
		t.Errorf("the files are %+v", live)
	}
	for _, job := range []jobs.Name{jobs.Compact, jobs.ZOrder} {
		if report := do(t, table.Open(nil), jobs.Order{Job: job}, "zorder.by: id", "compact.effort: smallest"); report.Status != reports.Skipped {
			t.Errorf("%s gave %+v", job, report)
		}
	}
}
