package advisor_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/queries/findings"
	"github.com/maintainer/maintainer/internal/schedule/pass"
	"github.com/maintainer/maintainer/internal/testutil/icetest"
	"github.com/maintainer/maintainer/internal/testutil/memstore"
	"github.com/maintainer/maintainer/internal/testutil/passtest"
	"github.com/maintainer/maintainer/internal/testutil/querytest"
	"github.com/maintainer/maintainer/internal/testutil/tabletest"
)

func isWithin(predicted int64, measured, share float64) bool {
	return math.Abs(float64(predicted)-measured) <= share*measured
}

func TestTheChoiceReadsWhatWasPredictedAndNoMoreThanOneByHand(t *testing.T) {
	for name, c := range map[string]struct {
		kinds  []kind
		byHand string
		most   float64
	}{
		"one column":        {[]kind{points(1, "account")}, "account", 1.05},
		"lopsided":          {[]kind{points(0.9, "account"), points(0.1, "device")}, "account", 0.9},
		"frequent but wide": {[]kind{{Share: 0.6, Filters: map[string]float64{"amount": 0.9, "device": 0}}, {Share: 0.4, Filters: map[string]float64{"amount": 0.9, "account": 0}}}, "device,account", 1.05},
		"correlated":        {[]kind{{Share: 0.3, Filters: map[string]float64{"seq": 0.002}}, {Share: 0.3, Filters: map[string]float64{"second": 0.002}}, points(0.4, "account")}, "seq,account", 1.05},
		"few values":        {[]kind{points(0.6, "status"), points(0.25, "status", "account"), points(0.15, "device")}, "status,device,account", 1.05},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, 32_000, 32)
			s.ask(300, c.kinds...)
			later := s.Draw(1000, c.kinds...)
			before := s.BytesRead(later)
			found := s.sort(auto).Queries
			after := s.BytesRead(later)
			if found.Chosen == nil || !isWithin(found.Now.ReadBytes, before, 0.05) || !isWithin(found.Chosen.ReadBytes, after, 0.25) {
				t.Fatalf("predicted %+v and then %+v by %s, and measured %.0f and then %.0f", found.Now, found.Layouts[0].Reads, found.Chosen, before, after)
			}
			if again := s.sort(auto); again.Status != reports.Skipped {
				t.Errorf("a second sort gave %s: %s", again.Status, again.Reason)
			}
			s.sort("zorder.by: " + c.byHand)
			if byHand := s.BytesRead(later); after > c.most*byHand {
				t.Errorf("%s reads %.0f, and %s reads %.0f", found.Chosen.Keys, after, c.byHand, byHand)
			}
		})
	}
}

func TestWhatTheFilesAlreadyServeIsNotSortedFor(t *testing.T) {
	s := newEmptyScene(t, tabletest.Options{})
	s.Load("", 16, 500)
	s.aimAt(12)
	s.ask(100, kind{Share: 1, Filters: map[string]float64{"second": 0.01}})
	if job := s.sort(auto); job.Status != reports.Skipped || !strings.Contains(job.Reason, "no layout reads clearly less") {
		t.Errorf("queries in the order of arrival gave %s: %s", job.Status, job.Reason)
	}
}

func columnOf(found *findings.Findings, name string) findings.Column {
	i := slices.IndexFunc(found.Columns, func(c findings.Column) bool { return c.Column == name })
	if i < 0 {
		return findings.Column{}
	}
	return found.Columns[i]
}

func TestOnlySomeOfManyPartitionsAreSampled(t *testing.T) {
	s := newEmptyScene(t, tabletest.Options{Partitioned: true})
	for day := range 20 {
		s.Load(fmt.Sprintf("day-%02d", day), 1, 2000)
	}
	s.aimAt(20 * 4)
	s.logs.add(querytest.SQL("events", s.Draw(100, points(1, "device")), "part >= 'day-18'"))
	opened := map[string]bool{}
	runner := passtest.RunnerFor(s.Open(tabletest.Hooked{Store: s.Store, Hook: func(call tabletest.Call, proceed func() error) error {
		if strings.HasSuffix(call.Name, ".parquet") && (call.Method == "Read" || call.Method == "Open") {
			opened[call.Name] = true
		}
		return proceed()
	}}))
	runner.Queries = s.logs.sources()
	runner.DryRun = true
	runner.Resources.Threads = 1
	found := sortIn(t, runner.Do(t.Context(), s.registered(auto), jobs.Order{Job: jobs.ZOrder})).Queries
	part := columnOf(found, "part")
	if found.Chosen == nil || found.Chosen.String() != "device" || part.Note != "a partition column" || math.Abs(*part.Selectivity-0.1) > 0.01 {
		t.Fatalf("the findings are %+v", found)
	}
	// Two partitions of twenty are read, and then one file of the four in each.
	if math.Abs(found.Now.ReadShare-0.1) > 0.01 || math.Abs(found.Chosen.ReadShare-0.025) > 0.005 || len(opened) > 3 {
		t.Errorf("opened %d files, and predicted %v and then %v", len(opened), found.Now.ReadShare, found.Chosen.ReadShare)
	}
}

func TestItSaysWhyClusteringWouldNotHelp(t *testing.T) {
	for want, c := range map[string]struct {
		sql, policy string
	}{
		"no query of this table is known":       {sql: "SHOW TABLES"},
		"no query names this table":             {sql: "SELECT * FROM other WHERE account = 1"},
		"no query filters on a column":          {sql: "SELECT * FROM events WHERE abs(account) = 1 AND status <> 2 AND noise = 5"},
		"no partition fills two files of 1 GiB": {sql: "SELECT * FROM events WHERE account = 1", policy: "compact.target_size: 1GiB"},
	} {
		s := newEmptyScene(t, tabletest.Options{Properties: map[string]string{"delta.dataSkippingNumIndexedCols": "6"}})
		s.Load("", 2, 1000)
		s.aimAt(4)
		if c.policy != "" {
			s.policy = append(s.policy, c.policy)
		}
		s.logs.add(c.sql)
		job := s.sort(auto)
		if job.Status != reports.Skipped || !strings.Contains(job.Reason, want) {
			t.Errorf("%s gives %s: %s", c.sql, job.Status, job.Reason)
		}
	}
}

func TestColumnsWithoutStatisticsAndUnservedEqualitiesAreNamed(t *testing.T) {
	s := newEmptyScene(t, tabletest.Options{Properties: map[string]string{"delta.dataSkippingNumIndexedCols": "6"}})
	s.Load("", 4, 2000)
	s.aimAt(4)
	s.ask(100, points(0.7, "account"), points(0.1, "noise"), points(0.1, "status"), points(0.1, "device"))
	s.sort("zorder.by: account")
	found := s.sort(auto).Queries
	if note := columnOf(found, "noise").Note; !strings.Contains(note, "no statistics") || !strings.Contains(note, "delta.dataSkipping") {
		t.Errorf("the note on noise is %q", note)
	}
	// Every file has each status, so a Bloom filter would rule none out.
	if want := []string{"device", "noise"}; !slices.Equal(found.BloomFilters, want) {
		t.Errorf("Bloom filters are advised for %v, want %v", found.BloomFilters, want)
	}
}

func TestDeclaredKeysWin(t *testing.T) {
	s := newScene(t, 4000, 4)
	s.ask(500, points(1, "account"))
	job := s.sort(auto, "zorder.by: device")
	if !strings.HasSuffix(job.Reason, "by device") || len(job.Warnings) != 1 {
		t.Errorf("a sort gave %q, and warns %q", job.Reason, job.Warnings)
	}
	s.Load("", 1, 1000)
	if job := s.pass("zorder.by: device"); !strings.HasSuffix(job.Reason, "by device") || job.KeyChange != nil {
		t.Errorf("a pass gave %q and %v", job.Reason, job.KeyChange)
	}

	s = newEmptyScene(t, tabletest.Options{Features: []string{"clustering", "domainMetadata"}})
	s.Commit(tabletest.Object{"domainMetadata": tabletest.Object{"domain": "delta.clustering", "configuration": `{"clusteringColumns":[["amount"]]}`}})
	s.Load("", 2, 2000)
	s.aimAt(4)
	s.ask(500, points(1, "account"))
	if job := s.pass(); !strings.HasSuffix(job.Reason, "by amount") || job.KeyChange != nil {
		t.Errorf("a pass over a clustered table gave %q and %v", job.Reason, job.KeyChange)
	}
}

func TestATablesOwnCommitsAreEnough(t *testing.T) {
	for _, c := range []struct{ operation, predicate, sourceRows, want string }{
		{"DELETE", `["(account#12L = 7000000123)"]`, "", "account"},
		{"UPDATE", `device IN (8000000001, 8000000002) AND status > 0`, "", "device"},
		{"MERGE", `["((key#3L = amount#7L) AND (flag#4 = 1))"]`, "2", "amount"},
		{"MERGE", `source.device = target.account`, "1", "account"},
		{"MERGE", `["(account#1L = device#2L)"]`, "1", "account"},
		{"MERGE", `["(account#1L = account#2L)"]`, "100000", ""},
		{"WRITE", `["(account#12L = 7000000123)"]`, "", ""},
	} {
		s := newScene(t, 8000, 8)
		s.logs.add("SHOW TABLES")
		parameter := "predicate"
		if c.operation == "MERGE" && !strings.HasPrefix(c.predicate, "[") {
			parameter = "mergePredicate"
		}
		s.CommitAs(tabletest.Object{
			"operation": c.operation, "operationParameters": tabletest.Object{parameter: c.predicate},
			"operationMetrics": tabletest.Object{"numSourceRows": c.sourceRows},
		})
		var got string
		if chosen := s.sort(auto).Queries.Chosen; chosen != nil {
			got = chosen.String()
		}
		if got != c.want {
			t.Errorf("%s %s gives the keys %q, want %q", c.operation, c.predicate, got, c.want)
		}
	}
}

func TestABadFileCostsTheSampleOnlyItself(t *testing.T) {
	s := newScene(t, 8000, 8)
	s.ask(50, points(1, "account"))
	s.Drop(s.Live()[0].Path)
	runner := s.runner()
	runner.DryRun = true
	job := sortIn(t, runner.Do(t.Context(), s.registered(auto), jobs.Order{Job: jobs.ZOrder}))
	if job.Queries.Chosen == nil || len(job.Warnings) != 1 || !strings.Contains(job.Warnings[0], "left 1 file out") {
		t.Errorf("chose %v, and warns %q", job.Queries.Chosen, job.Warnings)
	}
}

func TestAnIcebergTableIsClusteredFromItsQueriesOnce(t *testing.T) {
	table := icetest.New(t, icetest.Options{})
	random := rand.New(rand.NewPCG(1, 1))
	queries := &logs{t: t, store: memstore.New(table.Clock.Now)}
	var text strings.Builder
	name := table.Entry.Name.String()
	for range 4 {
		rows := make([]icetest.Row, 4000)
		for i := range rows {
			rows[i] = icetest.Row{ID: random.Int64(), Region: "eu", Value: fmt.Sprintf("%x", random.Int64())}
		}
		table.Append(rows...)
		for i, row := range rows[:50] {
			fmt.Fprintf(&text, "SELECT * FROM %s WHERE value = '%s';", name, row.Value)
			if i < 8 {
				fmt.Fprintf(&text, "SELECT * FROM %s WHERE id = %d;", name, row.ID)
			}
		}
	}
	queries.add(text.String())
	runner := passtest.Runner()
	runner.Queries = queries.sources()
	registered := withSettings(t, table.Registered(), auto, "compact.target_size: 12KiB")
	first := sortIn(t, runner.Do(t.Context(), registered, jobs.Order{Job: jobs.ZOrder}))
	chosen := first.Queries.Chosen
	if first.Status != reports.Done || chosen == nil || !slices.Equal(chosen.By, []string{"value", "id"}) || chosen.Weights == nil {
		t.Fatalf("the sort gave %s by %v", first.Status, chosen)
	}
	// Only the files' names say what they are sorted by.
	second := sortIn(t, runner.Do(t.Context(), registered, jobs.Order{Job: jobs.ZOrder}))
	if second.Status != reports.Skipped || !strings.Contains(second.Reason, "every file is clustered by value, id with weights") {
		t.Errorf("the second sort gave %s: %s", second.Status, second.Reason)
	}
	// A pass takes those keys over, and then the ones of a later sort by hand.
	runner.Pass(t.Context(), registered, pass.Options{})
	table.Clock.Advance(time.Hour)
	sortIn(t, runner.Do(t.Context(), withSettings(t, registered, "zorder.by: value,id"), jobs.Order{Job: jobs.ZOrder}))
	if third := sortIn(t, runner.Pass(t.Context(), registered, pass.Options{})); third.Reason != "every file is clustered by value, id" {
		t.Errorf("the pass gave %s: %s", third.Status, third.Reason)
	}
	if now := second.Queries.Now; !isWithin(chosen.ReadBytes, float64(now.ReadBytes), 0.35) {
		t.Errorf("predicted %+v, and the sorted files read %+v", chosen.Reads, now)
	}
}

// BenchmarkChoosing is to be held against BenchmarkSorting: it should take at most a fifth as long.
func BenchmarkChoosing(b *testing.B) {
	s := benchmarkScene(b)
	for b.Loop() {
		runner := s.runner()
		runner.DryRun = true
		sortIn(b, runner.Do(b.Context(), s.registered(auto), jobs.Order{Job: jobs.ZOrder}))
	}
}

func BenchmarkSorting(b *testing.B) {
	s := benchmarkScene(b)
	for b.Loop() {
		sortIn(b, s.runner().Do(b.Context(), s.registered("zorder.by: seq,account"), jobs.Order{Job: jobs.ZOrder, Full: true}))
	}
}

func benchmarkScene(b *testing.B) *scene {
	s := newScene(b, 600_000, 64)
	s.ask(500, kind{Share: 0.3, Filters: map[string]float64{"seq": 0.002}}, kind{Share: 0.3, Filters: map[string]float64{"second": 0.002}}, points(0.4, "account"))
	return s
}
