package uniform_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/maintainer/maintainer/internal/catalog"
	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/operate/inspect"
	"github.com/maintainer/maintainer/internal/schedule/pass"
	"github.com/maintainer/maintainer/internal/testutil/passtest"
	"github.com/maintainer/maintainer/internal/testutil/resttest"
	"github.com/maintainer/maintainer/internal/testutil/tabletest"
	"github.com/maintainer/maintainer/internal/text/units"
	"github.com/maintainer/maintainer/policies"
)

func TestEachKindOfCommitIsPublishedAsWhatItDid(t *testing.T) {
	inEachCatalog(t, func(t *testing.T, s *subject) {
		wantOperation := func(order jobs.Order, want string) {
			t.Helper()
			s.do(order)
			equal(t, string(order.Job), s.wantCurrent().Current().Operation(), want)
		}
		wantOperation(checkpoint, "append")
		wantOperation(compact, "replace")
		wantOperation(jobs.Order{Job: jobs.EmptyCommit, AfterVersion: 99}, "replace")

		// The rewrite changes no row, but the writer's commit before it was not published.
		s.Append("", 10)
		wantOperation(compact, "overwrite")
		wantOperation(jobs.Order{Job: jobs.Restore, AsOf: jobs.AsOf{Version: new(int64(2))}}, "overwrite")

		s.Drop(s.Live()[0].Path)
		wantOperation(jobs.Order{Job: jobs.Repair, Confirmed: true}, "delete")
	})
}

func TestTheMirrorFollowsAnUndoAnExpiryAndAnErasure(t *testing.T) {
	inEachCatalog(t, func(t *testing.T, s *subject) {
		s.do(compact)
		s.do(jobs.Order{Job: jobs.Undo})
		equal(t, "an undo", s.wantCurrent().Current().Operation(), "replace")

		s.registered = passtest.With(t, s.registered, passtest.ExpireIDsBelow(15, s.Clock.Now())...)
		s.do(jobs.Order{Job: jobs.Expire})
		s.wantCurrent()
		live := len(s.Live())

		s.Clock.Advance(time.Second)
		s.do(jobs.Order{Job: jobs.Erase, Confirmed: true})
		s.wantReadable()
		equal(t, "the data files", s.dataFiles(), live)
	})
}

func TestSwappingRowsIsNoReplaceThoughTheCountsAgree(t *testing.T) {
	s := inSQL(t, "")
	s.do(checkpoint)
	s.Commit(s.Remove(s.Live()[0]), s.Write("", 90, 91, 92, 93, 94, 95, 96, 97, 98, 99).Action())
	s.do(compact)
	equal(t, "the operation", s.wantCurrent().Current().Operation(), "overwrite")
}

func TestAPlanWritesNothingAndAHealthyTableRests(t *testing.T) {
	s := inSQL(t, "compact: {min_files: 2}")
	before := s.Names("")
	planner := passtest.RunnerFor(s.Open(nil))
	planner.DryRun = true
	plan := planner.Pass(t.Context(), s.registered, pass.Options{})
	isPlanned := func(job *reports.Job) bool { return job.Job == jobs.Publish && job.Status == reports.Planned }
	equal(t, "publishing is planned", slices.ContainsFunc(plan.Jobs, isPlanned), true)
	equal(t, "the files after a plan", s.Names(""), before)

	s.pass()
	s.wantCurrent()
	before = s.Names("")
	equal(t, "the second pass", s.pass().Status, reports.Skipped)
	equal(t, "the files after it", s.Names(""), before)
}

func TestSchemaAndPartitioningFollowDelta(t *testing.T) {
	inEachCatalog(t, func(t *testing.T, s *subject) {
		s.do(checkpoint)
		renamed := column(1, "id", "long")
		renamed["name"] = "key"
		list := column(2, "tags", object{"type": "array", "elementType": "string", "containsNull": false})
		list["metadata"].(object)["delta.columnMapping.nested.ids"] = object{"tags.element": 7}
		s.redefine(nil, []object{renamed, list})
		s.do(checkpoint)
		mirror := s.wantCurrent()
		name, _ := mirror.Schema().FindColumnName(7)
		equal(t, "the ids", []any{name, mirror.LastColumnID, *mirror.Current().SchemaID}, "[tags.element 7 1]")
		equal(t, "the mapping", mirror.Properties["schema.name-mapping.default"],
			`[{"field-id":1,"names":["id"]},{"field-id":2,"names":["tags"],"fields":[{"field-id":7,"names":["element"]}]}]`)

		var actions []object
		for _, add := range s.Live() {
			actions = append(actions, s.Remove(add))
		}
		for i, day := range []*string{new("1970-01-03"), nil} {
			add := s.Write("", int64(i))
			add.PartitionValues = map[string]*string{"day": day, "price": new("-1.50")}
			actions = append(actions, add.Action())
		}
		s.redefine([]string{"day", "price"}, []object{renamed, column(8, "day", "date"), column(9, "price", "decimal(5,2)")}, actions...)
		s.do(checkpoint)
		s.Commit(s.Remove(s.Live()[1]))
		s.do(checkpoint)
		mirror = s.wantCurrent()
		equal(t, "the spec", mirror.Specs[mirror.DefaultSpecID].Fields, "[{1000 day identity 8 []} {1001 price identity 9 []}]")
		equal(t, "the partition", s.entries(mirror.Current())[0].DataFile().Partition(), "map[1000:2 1001:-1.50]")

		s.do(jobs.Order{Job: jobs.Restore, AsOf: jobs.AsOf{Version: new(int64(3))}})
		mirror = s.wantCurrent()
		equal(t, "after a restore", []int{mirror.CurrentSchemaID, mirror.DefaultSpecID, mirror.LastColumnID}, "[0 0 9]")
	})
}

func TestWhatCannotBePublishedIsRefusedByNameAndUntouched(t *testing.T) {
	change := func(properties map[string]string, features ...string) func(*subject) {
		return func(s *subject) {
			s.Commit(tabletest.Protocol(append(features, uniFormOptions().Features...)...), s.Metadata(properties))
		}
	}
	ice := sqlCatalog(t)
	for why, prepare := range map[string]func(*subject){
		"deletion vectors":        change(map[string]string{"delta.enableDeletionVectors": "true"}, "deletionVectors"),
		"IcebergCompatV3":         change(map[string]string{"delta.enableIcebergCompatV3": "true"}, "icebergCompatV3"),
		"neither IcebergCompatV1": change(map[string]string{"delta.enableIcebergCompatV2": "false"}),
		"only Iceberg":            change(map[string]string{"delta.universalFormat.enabledFormats": "iceberg,hudi"}),
		"uniform_to: CATALOG:NAME": func(s *subject) {
			s.registered.Settings, _ = policies.Settings{}.With("uniform", "publish")
		},
		"outside the table's folder": func(s *subject) {
			other := *s
			other.Table = withFiles(tabletest.New(t, uniFormOptions()), 1)
			other.do(checkpoint)
		},
		"made for the Delta table with the id": func(s *subject) {
			s.do(checkpoint)
			s.Commit()
			mirror := s.mirror()
			s.Edit(mirror.Table.FileName(mirror.Pointer.Location), `table-id":"test"`, `table-id":"earlier"`)
		},
		"lacks the property delta-version": func(s *subject) {
			s.do(checkpoint)
			mirror := s.mirror()
			s.Edit(mirror.Table.FileName(mirror.Pointer.Location), `"delta-version":"3","gc`, `"gc`)
		},
	} {
		s := ice.publish(t, withFiles(tabletest.New(t, uniFormOptions()), 3), fmt.Sprintf("t%x", why), "")
		prepare(s)
		before := s.Names("")
		pointer := s.pointer()
		for _, order := range []jobs.Order{compact, vacuumNow} {
			wantEnd(t, s.try(nil, order), reports.Refused, why)
		}
		equal(t, why, []any{s.Names(""), s.pointer()}, []any{before, pointer})
	}
}

func TestALeftoverVectorIsNeverPublished(t *testing.T) {
	options := uniFormOptions()
	options.Features = append(options.Features, "deletionVectors")
	s := sqlCatalog(t).publish(t, withFiles(tabletest.New(t, options), 1), "orders", "")
	s.DeleteRows(s.Live()[0], 1)
	wantEnd(t, s.try(nil, checkpoint), reports.Failed, "has a deletion vector")
	s.do(jobs.Order{Job: jobs.Purge})
	s.wantCurrent()
}

func TestNoIcebergJobRunsOnAMirror(t *testing.T) {
	s, server := inREST(t)
	s.do(compact)
	entry, err := server.Client().Load(t.Context(), catalog.Name{"lake", "orders"})
	must(t, err)
	equal(t, "discovery skips it", entry.IsMirror, true)
	before := s.Names("")
	binding := &catalog.Binding{Config: server.Config(), Catalog: server.Client(), Table: entry}
	for _, job := range jobs.Upkeep {
		order := vacuumNow
		order.Job = job
		order.Full = true
		report := passtest.Runner().Do(t.Context(), policies.Table{Location: entry.Location, Binding: binding}, order)
		wantEnd(t, report, reports.Refused, "maintain the Delta table")
	}
	equal(t, "the files", s.Names(""), before)
}

func TestAFailureToPublishIsReportedBesideTheCommitAndMendedLater(t *testing.T) {
	s, server := inREST(t)
	s.do(checkpoint)
	server.Around = func(w http.ResponseWriter, _ *http.Request, _ http.HandlerFunc) {
		resttest.Refuse(w, http.StatusForbidden, "ForbiddenException", "no")
	}
	report := s.try(nil, compact)
	wantEnd(t, report, reports.Failed, "ice:lake.orders was not brought up to date")
	equal(t, "the compaction", []any{report.Jobs[0].Status, report.Jobs[0].Versions}, "[done [4]]")
	equal(t, "a vacuum", s.try(nil, vacuumNow).Status, reports.Failed)
	equal(t, "a pass", passtest.RunnerFor(s.Open(nil)).Pass(t.Context(), s.registered, pass.Options{}).Status, reports.Failed)

	server.Around = nil
	s.wantReadable()
	s.Clock.Advance(units.Day)
	s.pass()
	equal(t, "the operation", s.wantCurrent().Current().Operation(), "replace")
}

// commitAndAnswer has the server make each commit, and answer with a failure all the same.
func commitAndAnswer(server *resttest.Server, status int, kind string) {
	server.Around = func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
		if r.Method != http.MethodPost {
			serve(w, r)
			return
		}
		serve(httptest.NewRecorder(), r)
		resttest.Refuse(w, status, kind, "no")
	}
}

func TestALostAnswerIsSettledByReadingBack(t *testing.T) {
	s, server := inREST(t)
	commitAndAnswer(server, http.StatusBadGateway, "")
	s.do(checkpoint)
	s.do(compact)
	equal(t, "the snapshots", len(s.wantCurrent().Snapshots), 2)
}

func TestASlowMaintainerCannotMoveTheMirrorBackwards(t *testing.T) {
	for _, exists := range []bool{false, true} {
		inEachCatalog(t, func(t *testing.T, s *subject) {
			if exists {
				s.do(checkpoint)
			}
			s.Commit()
			overtaken := false
			slow := tabletest.Hooked{Store: s.Store, Hook: func(call tabletest.Call, proceed func() error) error {
				if strings.Contains(call.Name, "/snap-") && call.Method == "Create" && !overtaken {
					overtaken = true
					s.Commit()
					s.do(jobs.Order{Job: jobs.Publish})
				}
				return proceed()
			}}
			equal(t, "its error", s.try(slow, checkpoint).Error, "")
			equal(t, "it was overtaken", overtaken, true)
			s.wantCurrent()
		})
	}
}

// failingAt fails the nth call that concerns the mirror, before or after it has taken effect.
func failingAt(s *subject, n int, takesEffect bool) (store tabletest.Hooked, hasFailed func() bool) {
	var calls atomic.Int64
	hook := func(call tabletest.Call, proceed func() error) error {
		hasEffect := call.Method == "Commit" || call.Method == "Delete"
		counts := strings.HasPrefix(call.Name, "metadata") && (hasEffect || !takesEffect)
		if !counts || calls.Add(1) != int64(n) {
			return proceed()
		}
		if takesEffect {
			_ = proceed()
		}
		return errors.New("a planted fault")
	}
	return tabletest.Hooked{Store: s.Store, Hook: hook}, func() bool { return calls.Load() >= int64(n) }
}

func TestAFaultInAnyCallLeavesTheMirrorReadableAndIsMended(t *testing.T) {
	ice := sqlCatalog(t)
	for _, takesEffect := range []bool{false, true} {
		for n := 1; ; n++ {
			s := ice.publish(t, withFiles(tabletest.New(t, uniFormOptions()), 2), fmt.Sprint("t", n, takesEffect), "")
			store, hasFailed := failingAt(s, n, takesEffect)
			for _, order := range []jobs.Order{checkpoint, compact, vacuumNow} {
				if s.try(store, order).Error == "" {
					s.wantCurrent()
				}
				s.wantReadable()
			}
			s.do(vacuumNow)
			s.wantCurrent()
			equal(t, "the data files", s.dataFiles(), 1)
			if !hasFailed() {
				break
			}
		}
	}
}

func TestAMirrorThatLostAManifestIsListedAnew(t *testing.T) {
	s := inSQL(t, "")
	s.do(checkpoint)
	s.dropManifests()
	s.Append("", 1)
	s.do(vacuumNow)
	s.wantCurrent()
}

func TestThePolicyNamesWhatIsWrongWithTheTarget(t *testing.T) {
	const catalogs = `catalogs: [{name: ice, type: iceberg-rest, uri: "http://127.0.0.1:1"}, {name: uc, type: unity, uri: "http://127.0.0.1:1"}]`
	faults := map[string]string{
		`uniform_to: "ice:a.b"`:                    "add `uniform: publish`",
		`uniform: publish, uniform_to: a.b`:        "is not a catalog and a name",
		`uniform: publish, uniform_to: "no:a.b"`:   "no catalog named no",
		`uniform: publish, uniform_to: "ice:a.*"`:  "has a wildcard",
		`uniform: publish, uniform_to: "uc:a.b.c"`: "leave uniform_to out",
	}
	for keys, want := range faults {
		path := filepath.Join(t.TempDir(), "policy.yaml")
		must(t, os.WriteFile(path, fmt.Appendf(nil, "%s\ntables: [{path: t, %s}]", catalogs, keys), 0o600))
		_, err := policies.Load(path)
		if !errors.Is(err, policies.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", keys, err)
		}
	}
}

func TestInspectSaysWhetherTheMirrorIsCurrent(t *testing.T) {
	s := inSQL(t, "")
	inspector := inspect.Inspector{Runner: passtest.RunnerFor(s.Open(nil))}
	warnings := func() []string { return inspector.Table(t.Context(), s.registered).Warnings }
	equal(t, "before", warnings(), "[ice:lake.orders does not show version 3 yet; the next job or pass publishes it]")
	s.do(compact)
	equal(t, "after", warnings(), "[]")
}
