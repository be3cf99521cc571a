package pass_test

import (
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/schedule/pass"
	"github.com/maintainer/maintainer/internal/store"
	"github.com/maintainer/maintainer/internal/testutil/passtest"
	"github.com/maintainer/maintainer/internal/testutil/storetest"
	"github.com/maintainer/maintainer/internal/testutil/tabletest"
	"github.com/maintainer/maintainer/storage"
)

func TestOldDeltaRSRulesOutModesWithoutTheLock(t *testing.T) {
	for _, mode := range []string{"commit: conditional", "commit: exclusive"} {
		table, run := onS3(t, nil)
		table.CommitAs(object{"engineInfo": "delta-rs:py-1.5.0"})
		wantRefusal(t, table, func() *reports.Table { return run(jobs.Compact, mode) },
			"DynamoDB lock", "1.6.1", "--accept-writers delta-rs:py-1.5.0")
		succeeded(t, run(jobs.Compact, mode, "accept_writers: delta-rs:py-1.5.0"))
	}
}

func TestDynamoDBModeRefusesWritersWithoutTheLock(t *testing.T) {
	table, run := onS3(t, nil)
	lock := storetest.NewDynamoDB(t, nil)
	compact := func(accepted string) func() *reports.Table {
		return func() *reports.Table {
			return run(jobs.Compact, "commit: dynamodb", "dynamodb.endpoint: "+lock.Endpoint, "accept_writers: "+accepted)
		}
	}
	wantRefusal(t, table, compact(""), "delta-rs:py-1.6.6", "does not take the DynamoDB lock")

	table.CommitAs(object{"engineInfo": "Apache-Spark/4.0.0", "timestamp": time.Now().UnixMilli()})
	wantRefusal(t, table, compact("delta-rs"), "version 3", "--accept-writers spark")

	lock.Put(storetest.Item{
		"tablePath": {"S": table.Store.Location()}, "fileName": {"S": "00000000000000000003.json"},
		"tempPath": {"S": ".tmp/x"}, "complete": {"S": "true"},
	})
	succeeded(t, compact("delta-rs")())
}

// Each of these jobs has something to commit once prepare has run.
var committingJobs = []jobs.Order{
	{Job: jobs.Compact},
	{Job: jobs.Restore, AsOf: jobs.AsOf{Version: new(int64(1))}},
	{Job: jobs.Repair, Confirmed: true},
}

func prepare(table *tabletest.Table, order jobs.Order) {
	if order.Job == jobs.Repair {
		table.Drop(table.Live()[0].Path)
	}
}

func TestNoJobCommitsAfterAnExclusiveWindow(t *testing.T) {
	for _, order := range committingJobs {
		for _, slowCall := range []string{"List", "PutIfAbsent"} {
			t.Run(string(order.Job)+" with a slow "+slowCall, func(t *testing.T) {
				table, _ := onS3(t, nil)
				prepare(table, order)
				delayed := false
				slow := tabletest.Hooked{Store: table.Store, Hook: func(call tabletest.Call, proceed func() error) error {
					// The guard lists .tmp just after it has found the window open.
					atGuardOrCommit := strings.HasSuffix(call.Name, ".tmp") || strings.HasSuffix(call.Name, ".json")
					if call.Method != slowCall || !atGuardOrCommit || delayed {
						return proceed()
					}
					delayed = true
					table.Clock.Advance(2 * time.Hour)
					if slowCall == "PutIfAbsent" {
						return http.ErrHandlerTimeout
					}
					return proceed()
				}}
				report := runnerFor(table.Open(slow)).Do(t.Context(), settings(t, "commit: exclusive", "window: 11:00-13:00"), order)
				if !delayed || report.Status == reports.Done || table.Sync() {
					t.Errorf("the job is %s (%s), at version %d", report.Status, report.Error, table.Version)
				}
			})
		}
	}
}

// busyAtFirst turns away the first five requests of a kind, which a store's retries would outlast.
func busyAtFirst(matches func(*http.Request) bool) func(http.Handler) http.Handler {
	var seen atomic.Int64
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if matches(r) && seen.Add(1) <= 5 {
				w.WriteHeader(http.StatusServiceUnavailable)
				return
			}
			next.ServeHTTP(w, r)
		})
	}
}

// closeWindowSoon leaves the window 11:00-13:00 less time than a store's first pauses take.
func closeWindowSoon(table *tabletest.Table) {
	now := table.Clock.Now()
	table.Clock.Advance(now.Truncate(time.Hour).Add(time.Hour).Sub(now) - 100*time.Millisecond)
}

func wantNoLateCommit(t *testing.T, table *tabletest.Table, store storage.Store, order jobs.Order) {
	t.Helper()
	prepare(table, order)
	closeWindowSoon(table)
	report := runnerFor(table.Open(store)).Do(t.Context(), settings(t, "commit: exclusive", "window: 11:00-13:00"), order)
	if !strings.Contains(report.Error, "window for commits has closed") || table.Sync() {
		t.Errorf("%s is %s (%s), at version %d", order.Job, report.Status, report.Error, table.Version)
	}
}

func TestStoreStopsRetryingACommitWhenTheWindowCloses(t *testing.T) {
	for _, order := range committingJobs {
		table, _ := onS3(t, busyAtFirst(func(r *http.Request) bool {
			return r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, "3.json")
		}))
		wantNoLateCommit(t, table, nil, order)
	}
}

func TestLockStopsRetryingAClaimWhenTheWindowCloses(t *testing.T) {
	table, _ := onS3(t, nil)
	lock := storetest.NewDynamoDB(t, busyAtFirst(func(r *http.Request) bool {
		return strings.HasSuffix(r.Header.Get("X-Amz-Target"), "PutItem")
	}))
	locked, err := store.Open(t.Context(), table.Store.Location(), store.Config{DynamoDB: &store.DynamoDB{Endpoint: lock.Endpoint}})
	must(t, err)
	wantNoLateCommit(t, table, locked, jobs.Order{Job: jobs.Compact})
}

func TestOnlyRunsNoOtherJob(t *testing.T) {
	for _, only := range jobs.Scheduled {
		table := tabletest.New(t, withVectors)
		table.DeleteRows(table.Append("", 10), 1)
		appendFiles(table, "", 12)
		table.Clock.Advance(60 * 24 * time.Hour)
		policy := settings(t, append(passtest.ExpireIDsBelow(1, table.Clock.Now()), "purge.erase_within: 30d", "zorder.by: id")...)
		report := succeeded(t, runnerFor(table.Open(nil)).Pass(t.Context(), policy, pass.Options{Only: []jobs.Name{only}}))
		var ran []jobs.Name
		for _, job := range report.Jobs {
			ran = append(ran, job.Job)
		}
		if !slices.Equal(ran, []jobs.Name{only}) {
			t.Errorf("--only %s ran %v", only, ran)
		}
	}
}

func TestAPlanOnlyTableShowsItsPlanWhereTheCommitModeIsRefused(t *testing.T) {
	table, _ := onS3(t, nil)
	options := pass.Options{Force: true}
	policy := settings(t, "mode: plan-only", "compact.min_files: 2")
	report := succeeded(t, runnerFor(table.Open(nil)).Pass(t.Context(), policy, options))
	if report.Jobs[0].Status != reports.Planned || len(report.Jobs[0].Bins) != 1 || !hasWarning(report, "commit mode is never guessed") {
		t.Errorf("the plan is %+v", report.Jobs[0])
	}
	report = runnerFor(table.Open(nil)).Pass(t.Context(), settings(t, "compact.min_files: 2"), options)
	if report.Status != reports.Refused {
		t.Errorf("a real pass gave %+v", report)
	}
}
