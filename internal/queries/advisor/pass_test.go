package advisor_test

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/observe/audit"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/schedule/lake"
	"github.com/maintainer/maintainer/internal/schedule/pass"
	"github.com/maintainer/maintainer/internal/schedule/shard"
	"github.com/maintainer/maintainer/internal/schedule/tablestate"
	"github.com/maintainer/maintainer/internal/testutil/memstore"
	"github.com/maintainer/maintainer/internal/testutil/passtest"
	"github.com/maintainer/maintainer/internal/testutil/querytest"
	"github.com/maintainer/maintainer/internal/testutil/tabletest"
	"github.com/maintainer/maintainer/internal/text/units"
	"github.com/maintainer/maintainer/policies"
)

func TestAPassWaitsUntilTheSavingRepaysTheRewrite(t *testing.T) {
	s := newScene(t, 8000, 8)
	s.ask(3, points(1, "account"))
	if job := s.pass(); job.Status != reports.Skipped || !strings.Contains(job.Reason, "to be worth it") {
		t.Fatalf("three queries gave %s: %s", job.Status, job.Reason)
	}
	s.ask(50, points(1, "account"))

	runner := s.runner()
	runner.DryRun = true
	stored := s.Get(tablestate.QueriesFile)
	if job := s.passWith(runner, pass.Options{}); job.Status != reports.Planned || job.KeyChange == nil || !slices.Equal(s.Get(tablestate.QueriesFile), stored) {
		t.Fatalf("a plan gave %s and %v, or wrote", job.Status, job.KeyChange)
	}

	runner = s.runner()
	trail := memstore.New(s.Clock.Now)
	runner.Audit = &audit.Log{Store: trail, Identity: "audit"}
	job := s.passWith(runner, pass.Options{})
	if job.Status != reports.Done || job.KeyChange == nil || job.KeyChange.To.String() != "account" || job.Queries.Scans != 53 {
		t.Fatalf("53 queries gave %+v", job)
	}
	names := tabletest.Names(t, trail, "")
	line, err := trail.Read(t.Context(), names[len(names)-1], nil)
	tabletest.Must(t, err)
	if !regexp.MustCompile(`"key_change":\{"from":null,"to":\{"by":\["account"\].*"reason":"a scan would read about`).Match(line) {
		t.Errorf("the audit log ends with %s", line)
	}
	if all := string(line) + string(s.Get(tablestate.QueriesFile)); regexp.MustCompile(`[^\d."]70\d{8}\b`).MatchString(all) {
		t.Errorf("an account is stored in %s", all)
	}
}

func TestAPassWithNoNewQueryOpensNoDataAndNoLog(t *testing.T) {
	s := newScene(t, 8000, 8)
	s.ask(100, points(1, "account"))
	s.pass()
	s.Clock.Advance(3 * units.Day)

	var opened atomic.Int64
	count := func(call tabletest.Call, proceed func() error) error {
		isFile := strings.HasSuffix(call.Name, ".parquet") || strings.HasSuffix(call.Name, ".sql")
		if isFile || call.Method == "Replace" && call.Name == tablestate.QueriesFile {
			opened.Add(1)
		}
		return proceed()
	}
	// The pass's own commit is new, so one more pass stores that it has been read.
	s.pass()
	runner := passtest.RunnerFor(s.Open(tabletest.Hooked{Store: s.Store, Hook: count}))
	s.logs.store = tabletest.Hooked{Store: s.logs.store, Hook: count}
	runner.Queries = s.logs.sources()
	if job := s.passWith(runner, pass.Options{}); job.Status != reports.Skipped || job.KeyChange != nil || opened.Load() > 0 {
		t.Errorf("the pass gave %s and %v, after %d calls", job.Status, job.KeyChange, opened.Load())
	}

	s.Load("", 2, 1000)
	if job := s.pass(); job.Status != reports.Done || job.Files != 2 || job.KeyChange != nil {
		t.Errorf("new files gave %+v", job)
	}
}

func TestALostOrDamagedRecordCostsNoRewrite(t *testing.T) {
	s := newScene(t, 8000, 16)
	s.ask(300, points(0.85, "account"), points(0.15, "device"))
	keys := s.pass().KeyChange.To
	for _, damaged := range []string{"", "{", `{"workload":{"patterns":[null,{"weight":3,"filter":[[],[{"column":"gone","op":"="}]],"examples":[[{"zone":99}],[]]}]},"keys":{"by":["gone"]}}`} {
		s.Put(tablestate.QueriesFile, []byte(damaged))
		if job := s.pass(); job.Status != reports.Skipped || job.KeyChange != nil || !strings.Contains(job.Reason, strings.Join(keys.By, ", ")) {
			t.Errorf("after %q the pass gave %s: %s", damaged, job.Status, job.Reason)
		}
	}
	const newer = `{"version":2,"more":1}`
	s.Put(tablestate.QueriesFile, []byte(newer))
	s.pass()
	if got := string(s.Get(tablestate.QueriesFile)); got != newer {
		t.Errorf("a newer release's file has become %s", got)
	}
}

func TestASortGoesOnByItsKeysWhereNoFileCanBeSampled(t *testing.T) {
	s := newScene(t, 8000, 8)
	s.ask(100, points(1, "account"))
	s.pass()
	s.ask(100, points(1, "account"))
	for _, add := range s.Live() {
		s.Drop(add.Path)
	}
	if job := s.pass(); job.Status != reports.Skipped || len(job.Warnings) != 1 || !strings.Contains(job.Warnings[0], "no file could be sampled") {
		t.Errorf("the pass gave %s, and warns %q", job.Status, job.Warnings)
	}
}

func TestAFaultInAnyCallLosesNoQueryAndCountsNoneTwice(t *testing.T) {
	for failing := int64(1); ; failing++ {
		s := newScene(t, 2000, 3)
		s.ask(50, points(1, "account"))
		var calls atomic.Int64
		fault := func(_ tabletest.Call, proceed func() error) error {
			if calls.Add(1) == failing {
				return errors.New("the store is down")
			}
			return proceed()
		}
		sound := s.logs.store
		s.logs.store = tabletest.Hooked{Store: sound, Hook: fault}
		runner := passtest.RunnerFor(s.Open(tabletest.Hooked{Store: s.Store, Hook: fault}))
		runner.Queries = s.logs.sources()
		runner.Pass(t.Context(), s.registered(auto), pass.Options{Only: []jobs.Name{jobs.ZOrder}})
		if calls.Load() < failing {
			return
		}
		s.logs.store = sound
		s.Clock.Advance(time.Hour)
		job := s.passWith(s.runner(), pass.Options{Force: true})
		record, err := tablestate.LoadQueries(t.Context(), s.Store)
		tabletest.Must(t, err)
		if !strings.HasSuffix(job.Reason, "clustered by account") || record.Workload.Count() != 50 || record.Unreported != nil {
			t.Errorf("after a fault in call %d, a pass gave %q, and stored %d scans and %v", failing, job.Reason, record.Workload.Count(), record.Unreported)
		}
	}
}

func TestAPassDoesNotUndoASortByHandWithoutReason(t *testing.T) {
	s := newScene(t, 8000, 8)
	s.ask(100, points(1, "account"))
	s.pass()
	s.Clock.Advance(time.Hour)
	s.sort("zorder.by: account,device", "zorder.weights: 2,1")
	if job := s.pass(); job.Status != reports.Skipped || !strings.HasSuffix(job.Reason, "with weights 2,1") {
		t.Errorf("the pass gave %s: %s", job.Status, job.Reason)
	}
}

func sortedPartitions(s *scene) []string {
	var parts []string
	for _, add := range s.Live() {
		if add.Tags["maintainer.cube"] != "" {
			parts = append(parts, *add.PartitionValues["part"])
		}
	}
	slices.Sort(parts)
	return slices.Compact(parts)
}

func newPartitionedScene(t *testing.T) *scene {
	s := newEmptyScene(t, tabletest.Options{Partitioned: true})
	for _, part := range []string{"a", "b", "c", "d"} {
		s.Load(part, 1, 2000)
	}
	s.aimAt(4 * 4)
	// Only some queries are kept as examples, so the counts are far apart, and come in a fixed order.
	counts := map[string]int{"a": 40, "b": 200, "d": 100}
	for _, part := range []string{"a", "b", "d"} {
		s.logs.add(querytest.SQL("events", s.Draw(counts[part], points(1, "device")), "part = '"+part+"'"))
	}
	return s
}

func TestAChangeIsWorkedOffWithinTheBudgetFromTheHottestPartition(t *testing.T) {
	s := newPartitionedScene(t)
	budget := s.Snapshot().Bytes() * 3 / 10
	for i, want := range []string{"b", "bd", "abd", "abcd"} {
		job := s.passWith(s.runner(), pass.Options{Budget: pass.NewBudget(budget)})
		if got := strings.Join(sortedPartitions(s), ""); got != want || (job.KeyChange != nil) != (i == 0) {
			t.Fatalf("after pass %d, %q are sorted, want %q; the change is %v", i+1, got, want, job.KeyChange)
		}
	}
}

func TestShardsSortByTheKeysThatTheOwnerChose(t *testing.T) {
	s := newPartitionedScene(t)
	changes := 0
	for i := range 4 {
		runner := s.runner()
		runner.Shard = shard.Shard{Index: i % 2, Count: 2}
		if s.passWith(runner, pass.Options{}, "shard_by: partition").KeyChange != nil {
			changes++
		}
	}
	if got := sortedPartitions(s); len(got) != 4 || changes != 1 {
		t.Errorf("%v are sorted, after %d changes of keys", got, changes)
	}
}

func TestTablesAreRankedByWhatTheirReadersWouldSave(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tables := tabletest.NewLake(t)
		queries := &logs{t: t, store: memstore.New(time.Now)}
		passes := lake.New()
		var members []lake.Table
		// The declared table has far more files, which would put it first without queries.
		for _, c := range []struct {
			name, policy   string
			files, queries int
		}{{"declared", "zorder.by: account", 40, 100}, {"hot", auto, 2, 400}, {"warm", auto, 2, 200}, {"unread", "zorder.by: account", 40, 0}} {
			events := querytest.NewEvents(t, tables.Add(c.name, querytest.Options(tabletest.Options{}), 0, 0), 1)
			events.Load("", c.files, 8000/c.files)
			queries.add(querytest.SQL(c.name, events.Draw(c.queries, points(1, "account"))))
			registered := policies.Table{Name: c.name, Location: tabletest.LakeRoot + "/" + c.name}
			members = append(members, passes.Add(withSettings(t, registered, c.policy, "compact.target_size: 40KiB")))
		}
		runner := passtest.RunnerOf(tables.Open)
		runner.Queries = queries.sources()
		ranks := make([]int, len(members))
		passes.Run(t.Context(), lake.Pass{
			Runner: *runner, Limits: policies.Limits{MemoryBytes: units.GiB}, Only: []jobs.Name{jobs.ZOrder},
			Done: func(i int, report *reports.Table) { ranks[i] = report.Rank },
		}, members)
		if want := []int{3, 1, 2, 4}; !slices.Equal(ranks, want) {
			t.Errorf("the ranks are %v, want %v", ranks, want)
		}
	})
}

// drift makes a pass a day. accountShare is that of a day's queries which filter on account, and the rest filter on device.
// It returns each change of keys with its day.
func drift(t *testing.T, days int, accountShare func(day int) float64) (s *scene, changes []string) {
	if testing.Short() {
		t.Skip("makes months of passes")
	}
	s = newScene(t, 8000, 16)
	for day := range days {
		share := accountShare(day)
		s.ask(100, points(share, "account"), points(1-share, "device"))
		if change := s.pass().KeyChange; change != nil {
			changes = append(changes, fmt.Sprintf("day %d: %s", day, change.To))
		}
		s.Clock.Advance(units.Day)
	}
	t.Log(strings.Join(changes, "; "))
	return s, changes
}

// weightOfAccount is that column's share of the curve in a change.
func weightOfAccount(change string) float64 {
	_, keys, _ := strings.Cut(change, ": ")
	isFirst := strings.HasPrefix(keys, "account")
	first, second := 1.0, 1.0
	if !strings.Contains(keys, ", ") {
		second = 0
	}
	if _, weights, hasWeights := strings.Cut(keys, "weights "); hasWeights {
		// A change always spells two weights.
		_, _ = fmt.Sscanf(weights, "%g,%g", &first, &second)
	}
	if isFirst {
		return first / (first + second)
	}
	return second / (first + second)
}

func TestKeysFollowADriftingWorkloadAndNeverTurnBack(t *testing.T) {
	// The queries move from one column to the other between days 20 and 80, with a day's share off by up to a fifth.
	s, changes := drift(t, 160, func(day int) float64 {
		share := 1 - float64(day-20)/60
		if 0 < share && share < 1 {
			share += 0.2 * float64(day%3-1)
		}
		return min(max(share, 0), 1)
	})
	if len(changes) < 2 || len(changes) > 5 || changes[0] != "day 0: account" || weightOfAccount(changes[len(changes)-1]) > 0 {
		t.Fatalf("the keys did not go from account to device in a few steps: %q", changes)
	}
	for i := 1; i < len(changes); i++ {
		if weightOfAccount(changes[i]) >= weightOfAccount(changes[i-1]) {
			t.Errorf("the keys turned back: %q", changes)
		}
	}
	if read := s.BytesRead(s.Draw(200, points(1, "device"))); read > float64(s.Snapshot().Bytes())/10 {
		t.Errorf("in the end a query reads %.0f of %d bytes", read, s.Snapshot().Bytes())
	}
}

func TestKeysDoNotFlapUnderAWorkloadThatAlternates(t *testing.T) {
	for _, period := range []int{1, 7, 14} {
		_, changes := drift(t, 60, func(day int) float64 { return float64(1 - day/period%2) })
		// The first keys serve the only column that has been asked for, and the last ones both.
		if len(changes) < 2 || len(changes) > 3 || weightOfAccount(changes[len(changes)-1]) != 0.5 {
			t.Errorf("with a turn every %d days, the changes are %q", period, changes)
		}
	}
}
