package pass_test

import (
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/deltalog/logdir"
	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/operate/check"
	"github.com/maintainer/maintainer/internal/operate/inspect"
	"github.com/maintainer/maintainer/internal/schedule/pass"
	"github.com/maintainer/maintainer/internal/testutil/passtest"
	"github.com/maintainer/maintainer/internal/testutil/tabletest"
	"github.com/maintainer/maintainer/internal/testutil/unitytest"
	"github.com/maintainer/maintainer/internal/text/units"
	"github.com/maintainer/maintainer/storage"
)

func wantEnd(t *testing.T, report *reports.Table, status reports.Status, words ...string) {
	t.Helper()
	lacks := func(word string) bool { return !strings.Contains(report.Error, word) }
	if report.Status != status || slices.ContainsFunc(words, lacks) {
		t.Fatalf("it is %s with %q, want %s with %q", report.Status, report.Error, status, words)
	}
}

func wantUntouched(t *testing.T, table *unitytest.Managed, work func()) {
	t.Helper()
	before := table.Names("")
	work()
	if after := table.Names(""); !slices.Equal(before, after) {
		t.Fatalf("the table had %v, and has %v", before, after)
	}
}

func TestCommitIsRatifiedPublishedAndReported(t *testing.T) {
	table := unitytest.NewManaged(t, tabletest.Options{Features: []string{"rowTracking", "domainMetadata"}})
	appendFiles(table.Table, "", unitytest.MaxStaged)
	want := table.IDs()
	do(t, table.Open(nil), jobs.Order{Job: jobs.Compact})
	if record := table.Record; record.Latest != unitytest.MaxStaged+1 || len(record.Staged) > 0 || *record.HighestRowID != 99 {
		t.Fatalf("the catalog has %+v", record)
	}
	if len(table.Live()) != 1 || !slices.Equal(table.IDs(), want) {
		t.Fatalf("the table has %v", table.Live())
	}
}

func TestAManagedTableIsUndoneAndErasedButNotExpired(t *testing.T) {
	table := unitytest.NewManaged(t, tabletest.Options{})
	appendFiles(table.Table, "", 3)
	want := table.IDs()
	expire := settings(t, passtest.ExpireIDsBelow(5, table.Clock.Now())...)
	wantUntouched(t, table, func() {
		wantEnd(t, runnerFor(table.Open(nil)).Do(t.Context(), expire, jobs.Order{Job: jobs.Expire}), reports.Refused, "no grant")
	})
	do(t, table.Open(nil), jobs.Order{Job: jobs.Compact})
	do(t, table.Open(nil), jobs.Order{Job: jobs.Undo})
	if len(table.Live()) != 3 || !slices.Equal(table.IDs(), want) {
		t.Fatalf("the table has %v", table.Live())
	}
	table.Clock.Advance(time.Second)
	succeeded(t, runnerFor(table.Open(nil)).Do(t.Context(), settings(t), jobs.Order{Job: jobs.Erase, Confirmed: true}))
	if names := table.DataNames(); len(names) != 3 || len(table.Snapshot().Files) != 3 || table.Get(logdir.CommitName(5)) != nil {
		t.Fatalf("the folder has %v", table.Names(""))
	}
}

func TestTableThatIsNotOursIsRefusedByNameAndUntouched(t *testing.T) {
	for why, change := range map[string]func(*unitytest.Managed){
		"is missing or empty":      func(m *unitytest.Managed) { m.Record.Grants = nil },
		"grants us no maintenance": func(m *unitytest.Managed) { m.Record.Grants = []string{"SOMETHING_NEW"} },
		"the catalog grants us no": func(m *unitytest.Managed) { m.Server.Older = true },
		"uses UniForm":             func(m *unitytest.Managed) { m.Record.UniForm = true },
		"wants Iceberg metadata": func(m *unitytest.Managed) {
			m.Commit(m.Metadata(map[string]string{"delta.universalFormat.enabledFormats": "iceberg"}))
		},
		"without the feature": func(m *unitytest.Managed) { m.Commit(tabletest.Protocol("deletionVectors")) },
	} {
		t.Run(why, func(t *testing.T) {
			table, _ := neglectedManaged(t)
			change(table)
			policy := settings(t, "zorder.by: id", "uniform: refreshed-elsewhere")
			wantUntouched(t, table, func() {
				runner := runnerFor(table.Open(nil))
				wantEnd(t, runner.Pass(t.Context(), policy, pass.Options{}), reports.Refused, unitytest.ManagedName, why)
				for _, job := range jobs.Upkeep {
					wantEnd(t, runner.Do(t.Context(), policy, jobs.Order{Job: job}), reports.Refused, unitytest.ManagedName, why)
				}
			})
		})
	}
}

func TestOnlyTheFeatureOrBeingExternalMakesATableOurs(t *testing.T) {
	store, err := storage.Open(t.TempDir())
	must(t, err)
	table := tabletest.New(t, tabletest.Options{Store: store})
	appendFiles(table, "", 3)
	server := unitytest.New()
	record := server.Add("main.sales.plain", store.Location())
	policy := settings(t)
	policy.Location = store.Location()

	record.Type = "MANAGED"
	policy.Binding = server.Binding(record)
	wantEnd(t, passtest.Runner().Do(t.Context(), policy, jobs.Order{Job: jobs.Compact}), reports.Refused, record.Name, "own engines")
	inspector := inspect.Inspector{Runner: passtest.Runner()}
	if report := inspector.Table(t.Context(), policy); report.Error != "" || *report.Version != 3 {
		t.Fatalf("inspect says %+v", report)
	}

	record.Type = "EXTERNAL"
	policy.Binding = server.Binding(record)
	succeeded(t, passtest.Runner().Do(t.Context(), policy, jobs.Order{Job: jobs.Compact}))
	if len(table.Live()) != 1 {
		t.Fatalf("the external table has %v", table.Live())
	}
}

func TestPassSkipsWhatIsNotGranted(t *testing.T) {
	for withheld, forbidden := range map[string][]jobs.Name{
		"DATA_REORGANIZATION": {jobs.Purge, jobs.Compact},
		"DATA_CLEANUP":        {jobs.Vacuum},
		"METADATA_CLEANUP":    {jobs.CleanLog},
	} {
		t.Run(withheld, func(t *testing.T) {
			table, _ := neglectedManaged(t)
			table.Record.Grants = slices.DeleteFunc(table.Record.Grants, func(grant string) bool { return grant == withheld })
			wantUntouched(t, table, func() {
				for _, job := range forbidden {
					wantEnd(t, runOrder(t.Context(), t, table.Open(nil), jobs.Order{Job: job}), reports.Refused, unitytest.ManagedName, withheld)
				}
			})
			for _, job := range succeeded(t, runOrder(t.Context(), t, table.Open(nil), jobs.Order{})).Jobs {
				isForbidden := slices.Contains(forbidden, job.Job)
				if isForbidden && job.Status != reports.Skipped || job.Job != jobs.Purge && !isForbidden && job.Status != reports.Done {
					t.Errorf("%s is %s: %s", job.Job, job.Status, job.Reason)
				}
			}
		})
	}
}

func TestNoGrantCoversAChangeOfRows(t *testing.T) {
	table, _ := neglectedManaged(t)
	table.Drop(table.Live()[1].Path)
	wantUntouched(t, table, func() {
		for _, order := range []jobs.Order{{Job: jobs.Restore, AsOf: jobs.AsOf{Version: new(int64(4))}}, {Job: jobs.Repair, Confirmed: true}} {
			wantEnd(t, runOrder(t.Context(), t, table.Open(nil), order), reports.Refused, unitytest.ManagedName, "no grant")
		}
	})
}

func TestManagedTableIsRefusedByPath(t *testing.T) {
	table, _ := neglectedManaged(t)
	for _, checksumIsAhead := range []bool{false, true} {
		if checksumIsAhead {
			table.Put(logdir.ChecksumName(table.Version), []byte("{}"))
		}
		wantUntouched(t, table, func() {
			wantEnd(t, runOrder(t.Context(), t, delta.New(table.Store), jobs.Order{}), reports.Refused, "catalogManaged", "by its name")
		})
	}
}

func TestGrantThatIsTakenBackStopsAJob(t *testing.T) {
	// Each job has been admitted by the time that it comes to this name.
	for job, name := range map[jobs.Name]string{jobs.Compact: "part=a/file-1.parquet", jobs.Vacuum: "part=a", jobs.CleanLog: logdir.StagedCommits} {
		table, _ := neglectedManaged(t)
		before := table.DataNames()
		opened := table.Open(tabletest.Hooked{Store: table.Store, Hook: func(call tabletest.Call, proceed func() error) error {
			if call.Name == name {
				table.Server.Change(func() { table.Record.Grants = nil })
			}
			return proceed()
		}})
		wantEnd(t, runOrder(t.Context(), t, opened, jobs.Order{Job: job}), reports.Failed, "grants us no maintenance")
		if table.Sync() || !slices.Equal(before, table.DataNames()) || table.Get(logdir.CommitName(0)) == nil {
			t.Errorf("%s left %v", job, table.Names(""))
		}
	}
}

func TestNoStateIsWrittenWhileTheCatalogIsDown(t *testing.T) {
	table, _ := neglectedManaged(t)
	hookCatalog(table.Server, func(tabletest.Call, func() error) error { return refusedWith(http.StatusServiceUnavailable) })
	wantUntouched(t, table, func() {
		wantEnd(t, runOrder(t.Context(), t, table.Open(nil), jobs.Order{}), reports.Failed, unitytest.ManagedName, "503")
	})
}

func TestReadersFollowTheCatalogAndWriteNothing(t *testing.T) {
	table, _ := neglectedManaged(t)
	table.Record.Grants = nil
	// Neither a published file of a staged version, nor one of a later version, counts.
	removal := []byte(`{"remove":{"path":"` + table.Live()[1].Path + `","dataChange":true}}` + "\n")
	table.Put(logdir.CommitName(table.Version), removal)
	table.Put(logdir.CommitName(table.Version+1), removal)
	wantUntouched(t, table, func() {
		inspector := inspect.Inspector{Runner: runnerFor(table.Open(nil))}
		report := inspector.Table(t.Context(), settings(t))
		if report.Error != "" || *report.Version != table.Version || report.Health.Files != 4 || len(report.Refusal.Jobs) != len(jobs.Upkeep) {
			t.Fatalf("inspect says %+v", report)
		}
		checked, err := check.Check(t.Context(), table.Open(nil), check.Options{Deep: true})
		if err != nil || checked.Version != table.Version || len(checked.Faults) > 0 {
			t.Fatalf("check says %+v, %v", checked, err)
		}
	})
}

func TestVacuumKeepsTheFilesOfUnpublishedCommits(t *testing.T) {
	for _, lite := range []bool{false, true} {
		table, _ := neglectedManaged(t)
		want := table.IDs()
		table.Clock.Advance(40 * units.Day)
		do(t, table.Open(nil), jobs.Order{Job: jobs.Vacuum, Lite: lite})
		if !slices.Equal(table.IDs(), want) || table.Get("part=a/file-0.parquet") != nil {
			t.Fatalf("it left %v", table.Names(""))
		}
	}
}

func TestCleanUpLeavesWhatTheCatalogStillNames(t *testing.T) {
	table, _ := neglectedManaged(t)
	// The catalog takes each report, and forgets nothing.
	table.Server.Hook = func(request *http.Request, proceed func() *http.Response) (*http.Response, error) {
		if request.Method == http.MethodPost {
			return unitytest.Refusal(http.StatusOK, ""), nil
		}
		return proceed(), nil
	}
	do(t, table.Open(nil), jobs.Order{Job: jobs.Checkpoint})
	table.Clock.Advance(40 * units.Day)
	do(t, table.Open(nil), jobs.Order{Job: jobs.CleanLog})
	if staged := table.Names(logdir.StagedCommits); len(staged) != 5 || len(table.Record.Staged) != 5 {
		t.Fatalf("%v are left of %v", staged, table.Record.Staged)
	}
}

func TestLogThatDisagreesWithTheCatalogLosesNothing(t *testing.T) {
	for words, damage := range map[string]func(*unitytest.Managed){
		"the catalog's latest version is 7, and": func(m *unitytest.Managed) { m.Record.Staged = nil },
		"do not lead up to":                      func(m *unitytest.Managed) { m.Record.Latest++ },
		"no staged commit":                       func(m *unitytest.Managed) { m.Record.Staged[0].FileName = "../" + m.Record.Staged[0].FileName },
		"the catalog has it in":                  func(m *unitytest.Managed) { m.Drop(logdir.StagedCommits + "/" + m.Record.Staged[4].FileName) },
		"stands for another table":               func(m *unitytest.Managed) { m.Server.Add(m.Record.Name, m.Record.Location) },
		"put back from a backup": func(m *unitytest.Managed) {
			do(t, m.Open(nil), jobs.Order{Job: jobs.Checkpoint})
			m.Drop(logdir.LastCheckpoint)
			m.Record.Latest = 5
		},
	} {
		t.Run(words, func(t *testing.T) {
			table, _ := neglectedManaged(t)
			table.Clock.Advance(40 * units.Day)
			damage(table)
			wantUntouched(t, table, func() {
				for _, job := range []jobs.Name{jobs.Vacuum, jobs.ZOrder} {
					wantEnd(t, runOrder(t.Context(), t, table.Open(nil), jobs.Order{Job: job}), reports.Failed, words)
				}
			})
		})
	}
}

func TestWrongPublishedFileIsNeverReported(t *testing.T) {
	table, _ := neglectedManaged(t)
	table.Put(logdir.CommitName(3), []byte(`{"commitInfo":{}}`+"\n"))
	wantEnd(t, runOrder(t.Context(), t, table.Open(nil), jobs.Order{Job: jobs.Checkpoint}), reports.Failed, logdir.CommitName(3), "not the commit")
	if len(table.Record.Staged) != 5 {
		t.Fatalf("the catalog still has %v", table.Record.Staged)
	}
}

func TestRejectedCommitLeavesNothingAndAnUnknownOneKeepsItsFiles(t *testing.T) {
	for status, keeps := range map[int]bool{http.StatusForbidden: false, http.StatusBadGateway: true} {
		table, _ := neglectedManaged(t)
		before := table.Names("")
		hookCatalog(table.Server, func(call tabletest.Call, proceed func() error) error {
			if call.Method == http.MethodPost {
				return refusedWith(status)
			}
			return proceed()
		})
		report := runOrder(t.Context(), t, table.Open(nil), jobs.Order{Job: jobs.Compact})
		wantEnd(t, report, reports.Failed, http.StatusText(status))
		if strings.Contains(report.Error, "may or may not") != keeps || slices.Equal(before, table.Names("")) == keeps {
			t.Errorf("after %d it says %q, and leaves %v", status, report.Error, table.Names(""))
		}
	}
}

func TestKeptSnapshotOutlivesPublishing(t *testing.T) {
	table, _ := neglectedManaged(t)
	var opened atomic.Int64
	snapshot, err := table.Open(tabletest.Hooked{Store: table.Store, Hook: func(call tabletest.Call, proceed func() error) error {
		if call.Method == "Open" && table.Version > 7 {
			opened.Add(1)
		}
		return proceed()
	}}).Snapshot(t.Context())
	must(t, err)
	do(t, table.Open(nil), jobs.Order{Job: jobs.Compact})
	table.Drop(table.Names(logdir.StagedCommits)...)
	table.Append("a", 1)
	must(t, snapshot.Refresh(t.Context()))
	if snapshot.Version != table.Version || len(snapshot.Files) != 3 || opened.Load() != 2 {
		t.Fatalf("version %d has %d files, after reading %d commits", snapshot.Version, len(snapshot.Files), opened.Load())
	}
}

func TestCachedTableSeesNewCommitsAndLostGrants(t *testing.T) {
	table, _ := neglectedManaged(t)
	runner := runnerFor(table.Open(nil))
	options := pass.Options{Cached: &pass.CachedTable{Cache: new(pass.SnapshotCache)}}
	options.Cached.Cache.Capacity.Store(1 << 30)
	policy := settings(t, "compact.min_files: 2")
	for range 2 {
		appendFiles(table.Table, "a", 2)
		want := table.IDs()
		succeeded(t, runner.Pass(t.Context(), policy, options))
		if len(table.Live()) != 2 || !slices.Equal(table.IDs(), want) || options.Cached.Cache.Used() == 0 {
			t.Fatalf("the table has %v, and the cache %d bytes", table.Live(), options.Cached.Cache.Used())
		}
	}
	appendFiles(table.Table, "a", 2)
	table.Record.Grants = nil
	wantUntouched(t, table, func() { wantEnd(t, runner.Pass(t.Context(), policy, options), reports.Refused, "grants us no") })
}
