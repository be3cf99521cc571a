package serve_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/maintainer/maintainer/internal/deltalog/logdir"
	"github.com/maintainer/maintainer/internal/formats"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/observe/status"
	"github.com/maintainer/maintainer/internal/schedule/discover"
	"github.com/maintainer/maintainer/internal/schedule/lake"
	"github.com/maintainer/maintainer/internal/schedule/serve"
	"github.com/maintainer/maintainer/internal/schedule/tablestate"
	"github.com/maintainer/maintainer/internal/testutil/memcatalog"
	"github.com/maintainer/maintainer/internal/testutil/passtest"
	"github.com/maintainer/maintainer/internal/testutil/tabletest"
	"github.com/maintainer/maintainer/internal/text/units"
	"github.com/maintainer/maintainer/policies"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	os.Exit(m.Run())
}

var (
	must  = tabletest.Must
	plain = tabletest.Options{}
)

// A service runs on synctest's clock, which starts at midnight UTC. Sleeping takes no real time.
type service struct {
	*tabletest.Lake
	t       *testing.T
	dir     string
	swaps   int
	memory  int64
	board   *status.Board
	server  *serve.Server
	catalog memcatalog.Catalog
	hangups chan os.Signal
	stop    func()
}

func withService(t *testing.T, test func(*testing.T, *service)) {
	synctest.Test(t, func(t *testing.T) {
		test(t, &service{Lake: tabletest.NewLake(t), t: t, dir: t.TempDir(), memory: units.GiB, board: new(status.Board), hangups: make(chan os.Signal)})
	})
}

// mount changes the policy as the kubelet changes a ConfigMap.
func (s *service) mount(policy string) {
	s.swaps++
	version := fmt.Sprint("..", s.swaps)
	must(s.t, os.Mkdir(filepath.Join(s.dir, version), 0o700))
	must(s.t, os.WriteFile(filepath.Join(s.dir, version, "policy.yaml"), []byte(policy), 0o600))
	must(s.t, os.Symlink(version, filepath.Join(s.dir, "..new")))
	must(s.t, os.Rename(filepath.Join(s.dir, "..new"), filepath.Join(s.dir, "..data")))
	if s.swaps == 1 {
		must(s.t, os.Symlink("..data/policy.yaml", filepath.Join(s.dir, "policy.yaml")))
	}
}

func (s *service) load(context.Context) (serve.Setup, error) {
	config, err := policies.Load(s.dir)
	config.Limits.MemoryBytes = s.memory
	runner := *passtest.RunnerOf(s.Open)
	runner.PolicyHash = config.Hash
	runner.Resources.Threads = 1
	return serve.Setup{
		Search: discover.Search{IsTable: formats.IsTable, IsDelta: formats.IsDelta, Config: config, Open: s.OpenRoot, OpenCatalog: s.openCatalog}, Pass: lake.Pass{Runner: runner, Limits: config.Limits},
		WithFlags: func(table policies.Table) policies.Table { return table },
	}, err
}

func (s *service) start(policy string) {
	s.mount(policy)
	setup, err := s.load(s.t.Context())
	must(s.t, err)
	ctx, cancel := context.WithCancel(s.t.Context())
	var running sync.WaitGroup
	server := &serve.Server{Board: s.board, Load: s.load, Hash: func() string { return policies.HashOf(s.dir) }, Hangups: s.hangups}
	s.server = server
	running.Go(func() { server.Run(ctx, setup) })
	s.stop = func() { cancel(); running.Wait() }
	s.t.Cleanup(s.stop)
	synctest.Wait()
}

func advance(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (s *service) shown(name string) *status.Table {
	tables := s.board.Tables()
	if i := slices.IndexFunc(tables, func(t *status.Table) bool { return t.Table == tabletest.LakeRoot+"/"+name }); i >= 0 {
		return tables[i]
	}
	return nil
}

// calls returns a function that gives the calls to a table since it last did, but for those of polls.
func (s *service) calls(name string) func() []string {
	var mu sync.Mutex
	var calls []string
	s.Watch(func(table string, call tabletest.Call) error {
		mu.Lock()
		defer mu.Unlock()
		isPoll := call == tabletest.Call{Method: "Read", Name: tablestate.PauseFile} || call == tabletest.Call{Method: "Stat", Name: tablestate.OwnerFile}
		if table == name && call.Method != "ReadAt" && !isPoll {
			calls = append(calls, call.Method+" "+call.Name)
		}
		return nil
	})
	return func() (since []string) {
		mu.Lock()
		defer mu.Unlock()
		since, calls = calls, nil
		return since
	}
}

const everyMinute = "tables: [{path: 'gs://lake/*', schedule: '@every 1m'}]"

func TestWorkWaitsForTheScheduleInItsZone(t *testing.T) {
	withService(t, func(t *testing.T, s *service) {
		table := s.Add("t", plain, 6, 1)
		before := table.Names("")
		s.start("tables: [{path: 'gs://lake/*', schedule: '0 6 * * *', timezone: Asia/Kolkata}]")
		advance(29 * time.Minute)
		if shown := s.shown("t"); !s.board.Lake().Ready || shown.BacklogFiles != 6 || time.Until(shown.NextRun) != time.Minute || !slices.Equal(table.Names(""), before) {
			t.Errorf("before its time the table is %+v, with %v", shown, table.Names(""))
		}
		advance(time.Minute)
		if shown := s.shown("t"); len(table.Live()) != 1 || shown.BacklogFiles != 0 || shown.Health.Files != 1 || len(shown.Runs) != 1 || time.Until(shown.NextRun) != units.Day {
			t.Errorf("after its time the table is %+v", shown)
		}
	})
}

func TestAKeptTableCostsOneRequestAndItsNewCommits(t *testing.T) {
	withService(t, func(t *testing.T, s *service) {
		table := s.Add("t", plain, 2, 1)
		calls := s.calls("t")
		s.start(everyMinute)
		advance(time.Minute)
		calls()
		advance(3 * time.Minute)
		if !slices.Equal(calls(), slices.Repeat([]string{"List _delta_log"}, 3)) {
			t.Error("three idle ticks were not three listings")
		}
		table.Append("", 1)
		advance(time.Minute)
		if got := calls(); !slices.Equal(got, []string{"List _delta_log", "Open " + logdir.CommitName(3)}) || s.shown("t").Health.Files != 3 {
			t.Errorf("a new commit cost %v", got)
		}
	})
}

func TestSnapshotsThatDoNotFitAreNotKept(t *testing.T) {
	withService(t, func(t *testing.T, s *service) {
		table := s.Add("t", plain, 0, 0)
		var adds []tabletest.Object
		for i := range 3000 {
			adds = append(adds, tabletest.Add{Path: fmt.Sprint(i, strings.Repeat("x", 100), i), Size: units.GiB}.Action())
		}
		table.Commit(adds...)
		calls := s.calls("t")
		s.memory = units.MiB
		s.start(everyMinute)
		advance(time.Minute)
		calls()
		advance(time.Minute)
		if !slices.Contains(calls(), "Open "+logdir.CommitName(1)) || s.shown("t").Health.Files != 3000 {
			t.Errorf("the table was not read afresh, and is %+v", s.shown("t"))
		}
	})
}

func TestATableNeverOverlapsItselfAndHoldsUpNoOther(t *testing.T) {
	withService(t, func(t *testing.T, s *service) {
		slow, other := s.Add("slow", plain, 5, 1), s.Add("other", plain, 0, 0)
		var mu sync.Mutex
		var minutes []float64 // at which the slow table was looked at
		started := time.Now()
		s.Watch(func(table string, call tabletest.Call) error {
			if table == "slow" && call.Method == "Create" {
				time.Sleep(10*time.Minute + 30*time.Second)
			}
			mu.Lock()
			defer mu.Unlock()
			if table == "slow" && call.Method == "List" && time.Since(started) > time.Minute {
				minutes = append(minutes, time.Since(started).Minutes())
			}
			return nil
		})
		s.start("tables: [{path: 'gs://lake/*', schedule: '@every 1m', vacuum: {enabled: false}, checkpoint: {enabled: false}}]")
		advance(2 * time.Minute)
		for range 5 {
			other.Append("", 1)
		}
		advance(time.Minute)
		if len(other.Live()) != 1 || !s.shown("slow").Running {
			t.Errorf("the other table has %d files, and the slow one is %+v", len(other.Live()), s.shown("slow"))
		}
		advance(10 * time.Minute)
		if !slices.Equal(slices.Compact(minutes), []float64{11.5, 12, 13}) || len(slow.Live()) != 1 {
			t.Errorf("the slow table was looked at in the minutes %v", minutes)
		}
	})
}

func TestTablesComeAndGo(t *testing.T) {
	withService(t, func(t *testing.T, s *service) {
		s.start(everyMinute)
		advance(90 * time.Second)
		table := s.Add("new", plain, 5, 1)
		advance(30 * time.Second)
		if len(table.Live()) != 1 {
			t.Errorf("the new table is %+v", s.shown("new"))
		}
		table.Drop(table.Names("")...)
		advance(time.Minute)
		if len(table.Names("")) > 0 {
			t.Errorf("a dropped table got %v", table.Names(""))
		}
		if shown := s.shown("new"); shown != nil {
			t.Errorf("a dropped table is %+v", shown)
		}
	})
}

func TestAStoreThatIsDownIsLeftAloneForAWhile(t *testing.T) {
	withService(t, func(t *testing.T, s *service) {
		table := s.Add("t", plain, 5, 1)
		s.Watch(func(string, tabletest.Call) error { return errors.New("down") })
		s.start(everyMinute)
		advance(10 * time.Minute)
		if shown := s.shown("t"); shown.Status != reports.BackingOff || shown.Failures != 3 || !strings.Contains(shown.LastError, "down") {
			t.Errorf("the table is %+v", shown)
		}
		s.Watch(nil)
		advance(10 * time.Minute)
		if len(table.Live()) != 1 || s.shown("t").Failures != 0 {
			t.Errorf("the table is %+v", s.shown("t"))
		}
	})
}

func TestThePolicyReloadsAndABadOneDoesNot(t *testing.T) {
	withService(t, func(t *testing.T, s *service) {
		a, b := s.Add("a", plain, 0, 0), s.Add("b", plain, 5, 1)
		s.start("tables: [{path: gs://lake/a, schedule: '@every 1m'}]")
		s.mount("tables: [{path: gs://lake/b, shedule: '@every 1m'}]")
		for range 5 {
			a.Append("", 1)
		}
		advance(time.Minute)
		if !strings.Contains(s.board.Lake().PolicyError, "shedule") || len(a.Live()) != 1 || s.shown("b") != nil {
			t.Errorf("under a bad policy the lake is %+v", s.board.Lake())
		}
		s.mount("tables: [{path: gs://lake/b, schedule: '@every 1m'}]")
		advance(time.Minute)
		if s.board.Lake().PolicyError != "" || len(b.Live()) != 1 || s.shown("a") != nil {
			t.Errorf("under a new policy the lake is %+v", s.board.Lake())
		}
		s.mount("tables: [{path: gs://lake/b, name: renamed}]")
		s.hangups <- syscall.SIGHUP
		synctest.Wait()
		if s.shown("b").Name != "renamed" || len(s.shown("b").Runs) != 1 {
			t.Errorf("after SIGHUP the table is %+v", s.shown("b"))
		}
	})
}

func TestStoppingCommitsWhatIsFinishedAndRemovesTheRest(t *testing.T) {
	withService(t, func(t *testing.T, s *service) {
		table := s.Add("t", tabletest.Options{Partitioned: true}, 0, 0)
		for i := range 50 {
			table.Append(fmt.Sprint(i/5), 1)
		}
		ids := table.IDs()
		s.Watch(func(_ string, call tabletest.Call) error {
			if call.Method == "Write" && strings.HasSuffix(call.Name, ".parquet") {
				time.Sleep(time.Second)
			}
			return nil
		})
		s.start(everyMinute)
		advance(time.Minute + 3500*time.Millisecond)
		asked := time.Now()
		s.stop()
		merged := (50 - len(table.Live())) / 4
		if time.Since(asked) > 2*time.Second || merged == 0 || merged == 10 || len(table.DataNames()) != 50+merged || !slices.Equal(table.IDs(), ids) {
			t.Errorf("after %v, %d partitions are merged, in %d files", time.Since(asked), merged, len(table.DataNames()))
		}
	})
}

func TestNoWorkGoesOnUnderSettingsThatNoLongerHold(t *testing.T) {
	const limits = "limits: {tables_at_once: 2}\ndefaults: {schedule: '@every 1h', vacuum: {retain: 1m, allow_short_retention: true}}\n"
	const first = "{path: gs://lake/same, priority: 2}, {path: gs://lake/running, priority: 1"
	withService(t, func(t *testing.T, s *service) {
		tables := map[string]*tabletest.Table{}
		for _, name := range []string{"same", "running", "queued", "dropped"} {
			tables[name] = s.Add(name, plain, 6, 1)
			tables[name].Commit(tables[name].Remove(tables[name].Live()[0]))
		}
		var sameCreates atomic.Int32
		s.Watch(func(table string, call tabletest.Call) error {
			if call.Method == "Create" && strings.HasSuffix(call.Name, ".parquet") {
				time.Sleep(time.Minute)
				if table == "same" {
					sameCreates.Add(1)
				}
			}
			return nil
		})
		s.start(limits + "tables: [" + first + "}, {path: gs://lake/queued}, {path: gs://lake/dropped}]")
		advance(time.Hour + time.Second)
		s.mount(limits + "tables: [" + first + ", mode: off}, {path: gs://lake/queued, vacuum: {retain: 30d}}]")
		advance(10 * time.Minute)
		// The queued table is still owed its pass, and one whose settings are the same loses no work.
		for name, want := range map[string][2]int{"same": {1, 6}, "running": {5, 6}, "queued": {1, 7}, "dropped": {5, 6}} {
			if got := [2]int{len(tables[name].Live()), len(tables[name].DataNames())}; got != want {
				t.Errorf("%s has %v live and stored files, want %v", name, got, want)
			}
		}
		if sameCreates.Load() != 1 {
			t.Errorf("the unchanged table was rewritten %d times", sameCreates.Load())
		}
	})
}

func TestATableThatWasNotReachedHasNoSuccess(t *testing.T) {
	withService(t, func(t *testing.T, s *service) {
		s.Add("t", plain, 5, 1)
		s.start("limits: {run_time: 10s}\n" + everyMinute)
		s.Watch(func(string, tabletest.Call) error { time.Sleep(20 * time.Second); return nil })
		advance(150 * time.Second)
		if s.shown("t").Status != reports.Deferred || !s.shown("t").LastSuccess.IsZero() {
			t.Errorf("the table is %+v", s.shown("t"))
		}
	})
}
