package inspect_test

import (
	"fmt"
	"math"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/operate/inspect"
	"github.com/maintainer/maintainer/internal/testutil/tabletest"
	"github.com/maintainer/maintainer/internal/text/units"
)

func TestFilesRowsAndPartitions(t *testing.T) {
	table := tabletest.New(t, tabletest.Options{Partitioned: true, Features: []string{"deletionVectors"}})
	add := func(part string, size int64) tabletest.Add { return logged(table, part, size, bounds("id", 0, 9)) }
	table.Commit(add("a", 100).Action(), add("a", 64*units.KiB).Action(), add("a", 200).Action(), add("b", units.GiB).Action(),
		add("lone", 50).Action(), table.WithDeleted(add("dirty", 300), 1, 2, 3).Action())
	r := on(t, table.Open(nil)).look()
	equal(t, "health", *r.Health, reports.Health{
		Files: 6, Bytes: units.GiB + 64*units.KiB + 650, SmallFiles: 5, DeletedRows: 3, Sizes: [...]int64{4, 1, 8: 1},
	})
	equal(t, "rows", *r.Rows, 57)
	equal(t, "partitions", *r.Partitions, inspect.Partitions{Columns: []string{"part"}, Count: 4, Worst: []inspect.Partition{
		{Partition: "part=a", Amount: inspect.Amount{Files: 3, Bytes: 64*units.KiB + 300}, SmallFiles: 3},
		{Partition: "part=dirty", Amount: inspect.Amount{Files: 1, Bytes: 300}, SmallFiles: 1, DeletedRows: 3},
	}})

	table.Commit(logged(table, "a", 1, "").Action())
	equal(t, "rows without statistics", on(t, table.Open(nil)).look().Rows, nil)
}

func TestReadShares(t *testing.T) {
	// The small table is measured whole, and the large one by a sample.
	for _, files := range []int{4, 4000} {
		table := tabletest.New(t, tabletest.Options{Partitioned: true, Fields: []object{
			tabletest.Field("s", object{"type": "struct", "fields": []object{tabletest.Field("sorted", "long")}}),
			tabletest.Field("mixed", "long"), tabletest.Field("bare", "long"),
		}})
		var adds []object
		for i := range files {
			stats := fmt.Sprintf(`{"minValues":{"s":{"sorted":%d},"mixed":0},"maxValues":{"s":{"sorted":%d},"mixed":99}}`, i%4*10, i%4*10+9)
			adds = append(adds, logged(table, fmt.Sprint(i%2), 100, stats).Action())
		}
		table.Commit(adds...)
		columns := on(t, table.Open(nil)).look().Clustering.Columns
		if len(columns) == 3 && files > 4 && math.Abs(columns[1].ReadShare-0.25) < 0.02 {
			columns[1].ReadShare = 0.25
		}
		equal(t, "columns", columns, []inspect.Column{{"part", 0.5}, {"s.sorted", 0.25}, {"mixed", 1}})
		equal(t, "the policy's columns", on(t, table.Open(nil), "zorder.by: BARE").look().Clustering, inspect.Clustering{
			By: []string{"bare"}, UnclusteredBytes: int64(100 * files), Columns: []inspect.Column{{"part", 0.5}, {"bare", 1}},
		})
	}
}

func TestOlderCubesStayCountedAsClustered(t *testing.T) {
	table := tabletest.New(t, tabletest.Options{})
	appendFiles(table, "", 2)
	s := on(t, table.Open(nil), "zorder.by: id")
	s.advises("zorder /t")
	s.do(jobs.ZOrder)
	s.advises()
	sorted, fresh := table.Live()[0], table.Append("", 10)
	c := s.look().Clustering
	equal(t, "bytes", [2]int64{c.ClusteredBytes, c.UnclusteredBytes}, [2]int64{sorted.Size, fresh.Size})
}

func TestEveryFixtureIsReadFromItsLogAlone(t *testing.T) {
	for _, fixture := range tabletest.Fixtures(t) {
		t.Run(fixture.Name, func(t *testing.T) {
			clock := tabletest.NewClock()
			table := fixture.Load(t, clock)
			clock.Advance(100 * units.Day)
			var listing atomic.Bool
			table.Store = tabletest.Hooked{Store: table.Store, Hook: func(call tabletest.Call, proceed func() error) error {
				reads := strings.Contains("Read ReadAt Open Stat List", call.Method)
				if !reads || !listing.Load() && !strings.HasPrefix(call.Name, "_delta_log") && !strings.HasPrefix(call.Name, "_maintainer") {
					t.Errorf("%s of %q", call.Method, call.Name)
				}
				return proceed()
			}}
			s := on(t, table)
			r := s.look()
			equal(t, "version", *r.Version, fixture.Version)
			equal(t, "warnings", r.Warnings, nil)
			if r.Rows != nil {
				equal(t, "rows", *r.Rows, int64(len(fixture.IDs)))
			}
			for _, column := range r.Clustering.Columns {
				if strings.HasPrefix(column.Column, "col-") || column.ReadShare <= 0 || column.ReadShare > 1 {
					t.Errorf("column %+v", column)
				}
			}
			listing.Store(true)
			s.Orphans = true
			equal(t, "the estimate", r.Vacuum.Expired, s.look().Vacuum.Expired)
		})
	}
}

func TestEarlierVersionSaysNothingOfThePresent(t *testing.T) {
	table := tabletest.New(t, tabletest.Options{})
	appendFiles(table, "", 6)
	s := on(t, table.Open(nil))
	s.do(jobs.Checkpoint)
	s.advises("compact /t")
	equal(t, "checkpoint", *s.look().Log.CheckpointVersion, 6)
	s.AsOf = jobs.AsOf{Version: new(int64(5))}
	s.advises()
	r := s.look()
	equal(t, "figures", []int64{*r.Version, r.LatestVersion, r.Health.Files, r.Log.Commits, r.Log.CommitsSinceCheckpoint}, []int64{5, 6, 5, 6, 6})
	if r.Vacuum != nil || r.Erasure != nil {
		t.Errorf("vacuum %+v, erasure %+v", r.Vacuum, r.Erasure)
	}
}

func TestRefusedTablesAreStillShown(t *testing.T) {
	for feature, jobs := range map[string][]jobs.Name{"collations": jobs.Upkeep[:3], "fromTheFuture": jobs.Upkeep} {
		table := tabletest.New(t, tabletest.Options{Features: []string{feature}})
		appendFiles(table, "", 5)
		s := on(t, table.Open(nil))
		s.advises()
		r := s.look()
		equal(t, "jobs", r.Refusal.Jobs, jobs)
		equal(t, "features", r.Protocol.Features, []string{feature})
		if !strings.Contains(r.Refusal.Reason, feature) || r.Health.Files != 5 {
			t.Errorf("%+v, %+v", r.Refusal, r.Health)
		}
	}
	uniform := tabletest.New(t, tabletest.Options{Properties: map[string]string{"delta.universalFormat.enabledFormats": "iceberg"}})
	equal(t, "UniForm", on(t, uniform.Open(nil)).look().Reason, "refused")
	r := on(t, uniform.Open(nil), "uniform: refreshed-elsewhere").look()
	equal(t, "UniForm that is refreshed", r.Reason, "healthy")
	equal(t, "implied features", r.Protocol.Features, []string{"appendOnly", "invariants"})
}

func TestErasure(t *testing.T) {
	table := tabletest.New(t, tabletest.Options{})
	table.Append("", 10)
	equal(t, "without the key", *on(t, table.Open(nil)).look().Erasure, inspect.Erasure{Status: inspect.NoErasure, LogStatus: inspect.NoErasure})
	s := on(t, table.Open(nil), "purge.erase_within: 30d")
	is := func(want inspect.ErasureStatus, advice ...string) {
		t.Helper()
		equal(t, "status", s.look().Erasure.Status, want)
		s.advises(advice...)
	}
	const erase = "run /t --only purge,vacuum"
	is(inspect.NotStarted, erase)
	s.pass(jobs.Purge, jobs.Vacuum)
	is(inspect.Met)
	equal(t, "deadline", s.look().Erasure.Deadline, table.Clock.Now().Add(23*units.Day))
	table.Clock.Advance(15*units.Day + time.Hour)
	is(inspect.Met)
	table.Clock.Advance(units.Day)
	is(inspect.AtRisk, erase)
	s.pass(jobs.Purge, jobs.Vacuum)
	is(inspect.Met)
	table.Clock.Advance(30 * units.Day)
	is(inspect.Missed, erase)
}
