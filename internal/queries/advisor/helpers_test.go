package advisor_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/queries/advisor"
	"github.com/maintainer/maintainer/internal/queries/querylog"
	"github.com/maintainer/maintainer/internal/schedule/pass"
	"github.com/maintainer/maintainer/internal/store/storekit"
	"github.com/maintainer/maintainer/internal/testutil/memstore"
	"github.com/maintainer/maintainer/internal/testutil/passtest"
	"github.com/maintainer/maintainer/internal/testutil/querytest"
	"github.com/maintainer/maintainer/internal/testutil/tabletest"
	"github.com/maintainer/maintainer/policies"
	"github.com/maintainer/maintainer/storage"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	os.Exit(m.Run())
}

type kind = querytest.Kind

// points is some share of queries that each ask for one value of some columns.
func points(share float64, columns ...string) kind {
	filters := map[string]float64{}
	for _, column := range columns {
		filters[column] = 0
	}
	return kind{Share: share, Filters: filters}
}

// logs is a folder of queries in memory.
type logs struct {
	t     testing.TB
	store storage.Store
	files int
}

func (l *logs) add(text string) {
	l.files++
	tabletest.Must(l.t, storekit.WriteFile(l.t.Context(), l.store, fmt.Sprint(l.files, ".sql"), []byte(text)))
}

// sources are those of a new process.
func (l *logs) sources() advisor.Sources {
	open := func(context.Context, string) (storage.Store, error) { return l.store, nil }
	return advisor.Sources{Paths: []string{"gs://logs"}, Open: open, Library: new(querylog.Library)}
}

// A scene is a table named events, its queries and its policy.
type scene struct {
	*querytest.Events
	t      testing.TB
	logs   *logs
	policy []string
}

func newEmptyScene(t testing.TB, options tabletest.Options) *scene {
	table := tabletest.New(t, querytest.Options(options))
	return &scene{Events: querytest.NewEvents(t, table, 1), t: t, logs: &logs{t: t, store: memstore.New(table.Clock.Now)}}
}

// newScene has a target size at which the table fills about so many files.
func newScene(t testing.TB, rows, files int) *scene {
	s := newEmptyScene(t, tabletest.Options{})
	s.Load("", 4, rows/4)
	s.aimAt(files)
	return s
}

func (s *scene) aimAt(files int) {
	// Sorted rows are written more tightly than the test's own files.
	s.policy = append(s.policy, fmt.Sprint("compact.target_size: ", s.Snapshot().Bytes()*57/100/int64(files)))
}

func (s *scene) ask(count int, kinds ...kind) {
	s.logs.add(querytest.SQL("events", s.Draw(count, kinds...)))
}

func withSettings(t testing.TB, registered policies.Table, lines ...string) policies.Table {
	for _, line := range lines {
		key, value, _ := strings.Cut(line, ": ")
		var err error
		registered.Settings, err = registered.Settings.With(key, value)
		tabletest.Must(t, err)
	}
	return registered
}

func (s *scene) registered(lines ...string) policies.Table {
	return withSettings(s.t, withSettings(s.t, policies.Table{Name: "events"}, s.policy...), lines...)
}

func (s *scene) runner() *pass.Runner {
	runner := passtest.RunnerFor(s.Open(nil))
	runner.Queries = s.logs.sources()
	return runner
}

func sortIn(t testing.TB, report *reports.Table) *reports.Job {
	t.Helper()
	if report.Error != "" || len(report.Jobs) == 0 || report.Jobs[0].Job != jobs.ZOrder {
		t.Fatalf("the report is %+v", report)
	}
	return report.Jobs[0]
}

// sort is the command zorder.
func (s *scene) sort(lines ...string) *reports.Job {
	s.t.Helper()
	defer s.Sync()
	return sortIn(s.t, s.runner().Do(s.t.Context(), s.registered(lines...), jobs.Order{Job: jobs.ZOrder}))
}

// pass returns the sort of a pass with zorder.auto.
func (s *scene) pass(lines ...string) *reports.Job {
	s.t.Helper()
	return s.passWith(s.runner(), pass.Options{}, lines...)
}

func (s *scene) passWith(runner *pass.Runner, options pass.Options, lines ...string) *reports.Job {
	s.t.Helper()
	defer s.Sync()
	options.Only = []jobs.Name{jobs.ZOrder}
	return sortIn(s.t, runner.Pass(s.t.Context(), s.registered(append(lines, "zorder.auto: true")...), options))
}

const auto = "zorder.auto: true"
