package pass_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/deltalog/logdir"
	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/testutil/passtest"
	"github.com/maintainer/maintainer/internal/testutil/tabletest"
	"github.com/maintainer/maintainer/internal/text/units"
)

var (
	histories = flag.Int("histories", 150, "how many histories to simulate")
	firstSeed = flag.Int("first-seed", 0, "the seed of the first history")
)

// TestSimulation runs two maintainers and a writer on one table. The others act
// in the middle of a maintainer's job, just before and after its calls to the
// store. After every action the table must hold exactly the model's rows.
func TestSimulation(t *testing.T) {
	const shards = 4
	for shard := range shards {
		t.Run(fmt.Sprint(shard), func(t *testing.T) {
			t.Parallel()
			for seed := *firstSeed + shard; seed < *firstSeed+*histories && !t.Failed(); seed += shards * stride() {
				newSimulation(t, seed).run()
			}
		})
	}
}

type simulation struct {
	*testing.T
	seed   int
	random *rand.Rand
	table  *tabletest.Table
	rows   []int64 // the model, in order
	past   []version
	story  []string

	// reorders means that the files have enough rows, in no order, for a merge at the smallest effort to sort them.
	reorders bool

	// splits means that the table asks for no vectors, so that an expiry splits files.
	splits bool
}

type version struct {
	until time.Time // when it stopped being the latest
	files []tabletest.Add
	rows  []int64
}

// Fatalf is also called from the product's goroutines, which must not exit.
func (s *simulation) Fatalf(format string, args ...any) {
	s.Errorf("seed %d, after %s: %s", s.seed, strings.Join(s.story, ", "), fmt.Sprintf(format, args...))
	panic("the simulation failed")
}

func newSimulation(t *testing.T, seed int) *simulation {
	s := &simulation{T: t, seed: seed, random: rand.New(rand.NewPCG(uint64(seed), 0)), rows: []int64{}}
	s.reorders = seed%5 == 4
	options := withVectors
	options.Partitioned = seed%2 == 0
	s.splits = seed%5 == 0
	if s.splits {
		options.Properties = nil
	}
	s.table = tabletest.New(s, options)
	return s
}

func (s *simulation) run() {
	defer func() {
		if cause := recover(); cause != nil && !s.Failed() {
			panic(cause)
		}
	}()
	for range 3 {
		s.append()
	}
	for range 5 {
		s.write()
		s.maintain(0)
		if s.random.IntN(3) == 0 {
			s.table.Clock.Advance(5 * units.Day)
		}
	}
	// What the checkpoints say must be what the commits said.
	var live []tabletest.Add
	for _, f := range s.table.Snapshot().Files {
		live = append(live, tabletest.Add{Path: f.Path(), DeletionVector: f.DeletionVector()})
	}
	if got := s.table.IDs(append([]tabletest.Add{}, live...)...); !slices.Equal(got, s.rows) {
		s.Fatalf("a reader finds %v, want %v", got, s.rows)
	}
	for _, v := range s.retained() {
		if got := s.table.IDs(append([]tabletest.Add{}, v.files...)...); !slices.Equal(got, v.rows) {
			s.Fatalf("a retained version has %v, want %v", got, v.rows)
		}
	}
}

func (s *simulation) check(event string) {
	s.story = append(s.story, event)
	if got := s.table.IDs(); !slices.Equal(got, s.rows) {
		s.Fatalf("the table has %v, want %v", got, s.rows)
	}
	s.past = append(s.past, version{s.table.Clock.Now(), s.table.Live(), slices.Clone(s.rows)})
}

func (s *simulation) retained() []version {
	return slices.DeleteFunc(slices.Clone(s.past), func(v version) bool { return s.table.Clock.Now().Sub(v.until) > 6*units.Day })
}

func (s *simulation) append() {
	part := []string{"a", "b"}[s.random.IntN(2)]
	var add tabletest.Add
	if s.reorders {
		add = s.table.AppendIn(part, 260, func(ids []int64) {
			s.random.Shuffle(len(ids), func(i, j int) { ids[i], ids[j] = ids[j], ids[i] })
		})
	} else {
		add = s.table.Append(part, 2+s.random.IntN(5))
	}
	s.rows = append(s.rows, s.table.IDs(add)...)
	s.check("append")
}

func (s *simulation) write() {
	live := s.table.Live()
	switch choice := s.random.IntN(12); {
	case choice < 3 || len(live) == 0:
		s.append()
	case choice < 9:
		s.delete(live[s.random.IntN(len(live))], choice < 7)
	case choice < 11 && len(s.retained()) > 0:
		s.restore(live, s.retained()[s.random.IntN(len(s.retained()))])
	default:
		s.table.Commit(s.table.Metadata(map[string]string{"owner": fmt.Sprint(s.table.Version)}))
		s.check("alter")
	}
}

func (s *simulation) delete(file tabletest.Add, byVector bool) {
	ids := s.table.IDsOf(file)
	if len(ids) == 0 {
		return
	}
	place := slices.Sorted(maps.Keys(ids))[s.random.IntN(len(ids))]
	s.rows = slices.DeleteFunc(s.rows, func(id int64) bool { return id == ids[place] })
	if byVector {
		s.table.DeleteRows(file, place)
		s.check("delete by vector")
		return
	}
	delete(ids, place)
	actions, part := []object{s.table.Remove(file)}, ""
	if value := file.PartitionValues["part"]; value != nil {
		part = *value
	}
	if len(ids) > 0 {
		actions = append(actions, s.table.Write(part, slices.Sorted(maps.Values(ids))...).Action())
	}
	s.table.Commit(actions...)
	s.check("delete by rewrite")
}

func (s *simulation) restore(live []tabletest.Add, to version) {
	lacks := func(files []tabletest.Add, f tabletest.Add) bool {
		return !slices.ContainsFunc(files, func(g tabletest.Add) bool {
			return g.Path == f.Path && g.DeletionVector.ID() == f.DeletionVector.ID()
		})
	}
	var actions []object
	for _, f := range live {
		if lacks(to.files, f) {
			actions = append(actions, s.table.Remove(f))
		}
	}
	for _, f := range to.files {
		if lacks(live, f) {
			actions = append(actions, f.Action())
		}
	}
	s.table.Commit(actions...)
	s.rows = slices.Clone(to.rows)
	s.check("restore")
}

// maintain runs a job. At depth 0, the second maintainer may run jobs inside it.
func (s *simulation) maintain(depth int) {
	orders := []jobs.Order{
		{Job: jobs.Compact}, {Job: jobs.Compact}, {Job: jobs.Compact, Full: true}, {Job: jobs.ZOrder}, {Job: jobs.Purge},
		{Job: jobs.Vacuum}, {Job: jobs.Vacuum, Lite: true}, {Job: jobs.Checkpoint},
		{Job: jobs.Expire}, {Job: jobs.Expire}, {Job: jobs.Undo}, {Job: jobs.Undo},
	}
	if s.random.IntN(5) > 0 {
		s.do(depth, orders[s.random.IntN(len(orders))])
		return
	}
	// Cleaning the log right up to its end frees the names of recent versions.
	s.write()
	s.write()
	s.do(depth, jobs.Order{Job: jobs.Checkpoint})
	s.table.Clock.Advance(time.Second)
	s.do(depth, jobs.Order{Job: jobs.CleanLog, Retention: noRetention})
}

func (s *simulation) do(depth int, order jobs.Order) {
	var turn sync.Mutex
	interruptions := 3
	lines := []string{"zorder.by: id", "compact.target_size: 1KiB"}
	if s.reorders {
		lines[1] = "compact.effort: smallest"
	}
	var limit int64
	if order.Job == jobs.Expire && len(s.rows) > 0 {
		limit = s.rows[s.random.IntN(len(s.rows)/2+1)]
	}
	lines = append(lines, passtest.ExpireIDsBelow(limit, s.table.Clock.Now())...)
	interrupt := func() {
		if s.table.Sync() {
			s.check("commit")
		}
		if interruptions == 0 || s.random.IntN(4) > 0 {
			return
		}
		interruptions--
		if depth == 0 && s.random.IntN(3) == 0 {
			s.maintain(1)
		} else {
			s.write()
		}
	}
	store := tabletest.Hooked{Store: s.table.Store, Hook: func(call tabletest.Call, proceed func() error) error {
		// These calls come in a fixed order, so a seed repeats its history.
		commits := strings.HasPrefix(call.Name, logdir.Dir) && (call.Method == "PutIfAbsent" || call.Method == "Stat")
		if !commits && !slices.Contains([]string{"Create", "Replace", "Delete"}, call.Method) {
			return proceed()
		}
		turn.Lock()
		defer turn.Unlock()
		interrupt()
		err := proceed()
		if s.table.Sync() {
			s.noteExpiry()
			s.check("commit")
		}
		interrupt()
		if call.Method == "PutIfAbsent" && s.random.IntN(8) == 0 {
			return errInjected // the reply is lost
		}
		return err
	}}
	runner := runnerFor(s.table.Open(store))
	runner.Resources.Threads = 1
	s.story = append(s.story, fmt.Sprintf("%d starts %s", depth, order.Job))
	report := runner.Do(s.Context(), settings(s, lines...), order)
	// A job may stop when the log is cleaned under it, and for no other reason.
	cleaned := strings.Contains(report.Error, delta.ErrStale.Error()) || strings.Contains(report.Error, logdir.Dir)
	// An undo fails where others have left it nothing to take back.
	isLate := order.Job == jobs.Undo && (strings.Contains(report.Error, "can be undone") || strings.Contains(report.Error, "cannot be undone"))
	isForbidden := order.Job == jobs.Expire && strings.Contains(report.Error, "no grant of its catalog")
	if report.Error != "" && !isLate && !isForbidden && (!cleaned || !slices.Contains(s.story, "1 starts clean-log")) {
		s.Fatalf("%s failed: %s", order.Job, report.Error)
	}
	s.check(fmt.Sprintf("%d ends", depth))
}

// noteExpiry follows a commit of ours, of which only an expiry's DELETE changes the model. Without
// vectors, it leaves the old rows of a file across the limit that it could not split.
func (s *simulation) noteExpiry() {
	info := s.table.Actions(s.table.Version, "commitInfo")[0]
	if info["operation"] != "DELETE" {
		return
	}
	var limit int64
	_, err := fmt.Sscanf(info["operationParameters"].(object)["predicate"].(string), `["id < %d"]`, &limit)
	must(s, err)
	var unsplit []int64
	for _, file := range s.table.Live() {
		if ids := s.table.IDs(file); s.splits && len(ids) > 0 && slices.Max(ids) >= limit {
			unsplit = append(unsplit, ids...)
		}
	}
	s.rows = slices.DeleteFunc(s.rows, func(id int64) bool { return id < limit && !slices.Contains(unsplit, id) })
}
