package deletes_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/apache/iceberg-go"

	"github.com/maintainer/maintainer/internal/iceberg/manifests"
	"github.com/maintainer/maintainer/internal/iceberg/metadata"
	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/testutil/icetest"
	"github.com/maintainer/maintainer/internal/testutil/passtest"
	"github.com/maintainer/maintainer/internal/testutil/tabletest"
)

var (
	histories = flag.Int("histories", 8, "how many histories to simulate")
	firstSeed = flag.Int("first-seed", 0, "the seed of the first history")
)

// TestSimulation runs two maintainers and a writer on one table. The others act
// in the middle of a maintainer's job, whose commits may get no reply or land
// late, and which may crash. After every action the table must hold exactly the model's rows.
func TestSimulation(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*histories; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			newSimulation(t, seed).run()
		})
	}
}

type simulation struct {
	fixture
	random *rand.Rand
	story  []string

	// rows is the model, and past what it was at each snapshot, which order lists.
	rows  []icetest.Row
	past  map[int64][]icetest.Row
	order []int64

	// late are commits that are still on their way to the catalog.
	late   []func() error
	values int
}

func newSimulation(t *testing.T, seed int) *simulation {
	return &simulation{
		fixture: newFixture(t, icetest.Options{FormatVersion: 2 + seed%2, Partitioned: seed%4 < 2}),
		random:  rand.New(rand.NewPCG(uint64(seed), 0)),
		past:    map[int64][]icetest.Row{},
	}
}

func (s *simulation) oneIn(n int) bool { return s.random.IntN(n) == 0 }

// fail does not end the goroutine, which may be the product's.
func (s *simulation) fail(format string, args ...any) {
	if !s.t.Failed() {
		s.t.Errorf("after %s: %s", strings.Join(s.story, ", "), fmt.Sprintf(format, args...))
	}
}

func (s *simulation) run() {
	for range 3 {
		s.upsert(false)
	}
	for range 4 {
		s.write()
		s.write()
		s.maintain(0)
	}
	s.deliverLateCommits()
	for id, want := range s.past {
		if got := s.RowsAt(s.State().Snapshot(id)); !slices.Equal(got, want) {
			s.fail("an earlier snapshot has %v, want %v", got, want)
		}
	}
	s.do(jobs.Purge)
	if _, deleteFiles := s.counts(); deleteFiles > 0 {
		s.fail("%d delete files outlast a purge", deleteFiles)
	}
}

func (s *simulation) check(event string) {
	s.story = append(s.story, event)
	s.noteExpiry()
	icetest.SortRows(s.rows)
	if got := s.Rows(); !slices.Equal(got, s.rows) {
		s.fail("the table has %v, want %v", got, s.rows)
	}
	id := s.State().Version()
	if _, isKnown := s.past[id]; !isKnown {
		s.past[id] = slices.Clone(s.rows)
		s.order = append(s.order, id)
	}
}

// noteExpiry changes the model where the newest snapshot is an expiry's, which may have landed late.
// Without vectors, that leaves the old rows of a file across the limit that it could not split.
func (s *simulation) noteExpiry() {
	state := s.State()
	var limit int64
	_, err := fmt.Sscanf(state.Current().Summary["maintainer.expired"], "id < %d", &limit)
	if _, isKnown := s.past[state.Version()]; isKnown || err != nil {
		return
	}
	var unsplit []icetest.Row
	data, deleteFiles := s.Entries(state.Current())
	for _, entry := range data {
		rows := slices.Collect(maps.Values(s.LiveRows(entry, deleteFiles)))
		if state.FormatVersion < 3 && slices.ContainsFunc(rows, func(row icetest.Row) bool { return row.ID >= limit }) {
			unsplit = append(unsplit, rows...)
		}
	}
	s.rows = slices.DeleteFunc(s.rows, func(row icetest.Row) bool { return row.ID < limit && !slices.Contains(unsplit, row) })
}

func (s *simulation) write() {
	switch choice := s.random.IntN(12); {
	case choice < 2:
		s.upsert(false)
	case choice < 5:
		s.upsert(true)
	case choice < 9:
		s.deleteByPosition()
	case choice < 10:
		id := s.random.Int64N(30)
		s.DeleteIDs(id)
		s.rows = slices.DeleteFunc(s.rows, func(row icetest.Row) bool { return row.ID == id })
		s.check("delete everywhere")
	case choice < 11:
		id := s.order[s.random.IntN(len(s.order))]
		s.RollBack(id)
		s.rows = slices.Clone(s.past[id])
		s.check("roll back")
	default:
		s.undelete()
	}
}

// upsert only appends unless it replaces. Half of its files have bounds.
func (s *simulation) upsert(replaces bool) {
	spec := s.State().DefaultSpecID
	region := []string{"a", "b"}[s.random.IntN(2)]
	rows := icetest.MakeRows(region, s.random.Int64N(25), 2+s.random.IntN(5))
	var keys []idKey
	for i := range rows {
		s.values++
		rows[i].Value = fmt.Sprint(s.values)
		keys = append(keys, idKey{rows[i].ID})
	}
	build := func(file *iceberg.DataFileBuilder) iceberg.DataFile {
		if s.oneIn(2) {
			icetest.WithIDBounds(file, rows[0].ID, rows[len(rows)-1].ID)
		}
		return file.Build()
	}
	added := files{build(icetest.WriteRows(s.Table, iceberg.EntryContentData, spec, region, rows...))}
	event := "append"
	if replaces {
		event = "upsert"
		added = append(added, build(icetest.WriteRows(s.Table, iceberg.EntryContentEqDeletes, spec, region, keys...).EqualityFieldIDs([]int{1})))
		s.rows = slices.DeleteFunc(s.rows, func(row icetest.Row) bool {
			return slices.Contains(keys, idKey{row.ID}) && (spec == 0 || row.Region == region)
		})
	}
	s.Commit(metadata.Overwrite, added, nil)
	s.rows = append(s.rows, rows...)
	s.check(event)
}

// deleteByPosition deletes one position from a file, and from some others of its partition.
func (s *simulation) deleteByPosition() {
	data, deleteFiles := s.Entries(s.State().Current())
	if len(data) == 0 {
		return
	}
	chosen := data[s.random.IntN(len(data))].DataFile()
	position := s.random.Int64N(chosen.Count())
	var targets files
	for _, entry := range data {
		file := entry.DataFile()
		isPeer := maps.Equal(file.Partition(), chosen.Partition()) && position < file.Count() && s.oneIn(3)
		if file != chosen && !isPeer {
			continue
		}
		targets = append(targets, file)
		deleted := s.LiveRows(entry, deleteFiles)[position]
		s.rows = slices.DeleteFunc(s.rows, func(row icetest.Row) bool { return row == deleted })
	}
	switch {
	case s.State().FormatVersion == 3:
		s.DeleteByVector([]int64{position}, targets...)
	case len(targets) == 1 && s.oneIn(2):
		s.add(s.PositionDeletes([]int64{position}, chosen).ReferencedDataFile(chosen.FilePath()))
	default:
		s.DeleteAt([]int64{position}, targets...)
	}
	s.check("delete by position")
}

// undelete removes a delete file, as a restore does that adds a snapshot.
func (s *simulation) undelete() {
	data, deleteFiles := s.Entries(s.State().Current())
	if len(deleteFiles) == 0 {
		return
	}
	removed := deleteFiles[s.random.IntN(len(deleteFiles))]
	deleteFiles = slices.DeleteFunc(deleteFiles, func(entry manifests.Entry) bool { return entry == removed })
	s.rows = nil
	for _, entry := range data {
		s.rows = slices.AppendSeq(s.rows, maps.Values(s.LiveRows(entry, deleteFiles)))
	}
	s.Commit(metadata.Overwrite, nil, files{removed.DataFile()})
	s.check("undelete")
}

func (s *simulation) deliverLateCommits() {
	for _, commit := range s.late {
		// Nobody waits for this answer any more.
		_ = commit()
		s.check("late commit")
	}
	s.late = nil
}

// maintain runs a job. At depth 0, the second maintainer may run jobs inside it.
func (s *simulation) maintain(depth int) {
	orders := []jobs.Order{{Job: jobs.Compact}, {Job: jobs.Compact}, {Job: jobs.Compact, Full: true}, {Job: jobs.ZOrder}, purge, purge}
	orders = append(orders, jobs.Order{Job: jobs.Expire}, jobs.Order{Job: jobs.Expire}, jobs.Order{Job: jobs.Undo}, jobs.Order{Job: jobs.Undo})
	order := orders[s.random.IntN(len(orders))]
	// With the second size no file is small, so some are rewritten and others stay under the same delete files.
	lines := []string{"compact.target_size: 16KiB", []string{"compact.small_below: 75%", "compact.small_below: 1%"}[s.random.IntN(2)]}
	if order.Job == jobs.ZOrder {
		lines = append(lines, "zorder.by: id")
	}
	if order.Job == jobs.Expire {
		lines = append(lines, passtest.ExpireIDsBelow(s.random.Int64N(20), s.Clock.Now())...)
	}
	m := &maintainer{simulation: s, depth: depth, interruptions: 3}
	s.story = append(s.story, fmt.Sprintf("%d starts %s", depth, order.Job))
	report := runnerFor(s.openThrough(m.hook)).Do(s.t.Context(), s.policy(lines...), order)
	// An undo fails where others have left it nothing to take back.
	if report.Error != "" && !m.hadFault && !strings.Contains(report.Error, "can be undone") {
		s.fail("%s failed: %s", order.Job, report.Error)
	}
	s.check(fmt.Sprintf("%d ends", depth))
}

// A maintainer is one job of the simulation, and what befalls it.
type maintainer struct {
	*simulation
	depth int

	mu            sync.Mutex
	interruptions int
	hadFault      bool
	hasCrashed    bool
}

func (m *maintainer) hook(call tabletest.Call, proceed func() error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.hasCrashed {
		return errInjected
	}
	// These calls come in a fixed order, so a seed repeats its history.
	isOutput := call.Method == "Create" && strings.HasSuffix(call.Name, ".parquet")
	if call.Method != "Swap" && call.Method != "Pointer" && !isOutput {
		return proceed()
	}
	m.interrupt()
	if call.Method == "Swap" && m.oneIn(8) {
		m.late = append(m.late, proceed)
		m.hadFault = true
		return errInjected
	}
	err := proceed()
	if call.Method == "Swap" {
		m.check("commit")
	}
	m.interrupt()
	m.hasCrashed = m.oneIn(30)
	if m.hasCrashed || (call.Method == "Swap" && m.oneIn(8)) {
		m.hadFault = true
		return errInjected
	}
	return err
}

func (m *maintainer) interrupt() {
	if m.oneIn(4) {
		m.deliverLateCommits()
	}
	if m.interruptions == 0 || !m.oneIn(4) {
		return
	}
	m.interruptions--
	if m.depth == 0 && m.oneIn(3) {
		m.maintain(1)
	} else {
		m.write()
	}
}
