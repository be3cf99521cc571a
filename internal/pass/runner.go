// Package pass runs jobs on a table, one on demand or all that are due, and
// reports what they did.
package pass

import (
	"context"
	"log/slog"
	"regexp"
	"time"

	"github.com/maintainer/maintainer/compact"
	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/parallel"
	"github.com/maintainer/maintainer/internal/stores"
	"github.com/maintainer/maintainer/internal/units"
	"github.com/maintainer/maintainer/policies"
)

// A Bar shows one job's progress.
type Bar interface {
	// Add may be called concurrently.
	Add(done int64)
	Close()
}

// A Runner runs jobs.
type Runner struct {
	Resources compact.Options
	DryRun    bool

	// NewBar may be nil. Amounts are bytes, or else files.
	NewBar func(label string, total int64, bytes bool) Bar

	// Open may be nil, for the store that the table's location and policy name.
	Open func(context.Context, policies.Table) (*delta.Table, error)
}

// An Order is a job to run now, whether or not it is due.
type Order struct {
	Job       Job
	Full      bool            // for a rewrite
	Lite      bool            // for vacuum
	Retention delta.Retention // for vacuum and log clean-up
}

// A visit is the work on one table.
type visit struct {
	*Runner
	settings policies.Settings
	table    *delta.Table
	report   *TableReport
	dryRun   bool
	round    *round // nil for a job on demand
	cleared  bool   // to commit

	snapshot *delta.Snapshot // loaded when first needed
}

func (r *Runner) visit(ctx context.Context, registered policies.Table, work func(*visit) error) *TableReport {
	v := &visit{
		Runner: r, settings: registered.Settings, dryRun: r.DryRun,
		report: &TableReport{Table: withoutSecrets(registered.Location), Name: registered.Name, Status: Skipped, Jobs: []*JobReport{}},
	}
	open := r.Open
	if open == nil {
		open = openTable
	}
	err := func() (err error) {
		defer parallel.Recover(&err)
		if v.table, err = open(ctx, registered); err != nil {
			return err
		}
		defer func() { v.report.Traffic = v.trafficSince(Traffic{}) }()
		v.table.UniFormRefreshedElsewhere = v.settings.Stated().UniFormRefreshedElsewhere
		return work(v)
	}()
	if err != nil {
		v.report.fail(err)
	}
	return v.report
}

// Do runs one job on a table. It keeps no state there.
func (r *Runner) Do(ctx context.Context, table policies.Table, order Order) *TableReport {
	return r.visit(ctx, table, func(v *visit) error {
		_, err := v.run(ctx, order, "")
		return err
	})
}

// run runs a job and reports it. because says why it is due, where the job cannot tell.
func (v *visit) run(ctx context.Context, order Order, because string) (report *JobReport, err error) {
	report = &JobReport{Job: order.Job, Status: Skipped}
	v.report.Jobs = append(v.report.Jobs, report)
	started, traffic := v.table.Clock.Now(), v.trafficSince(Traffic{})
	switch order.Job {
	case Vacuum:
		err = v.vacuum(ctx, order, report)
	case Checkpoint:
		err = v.checkpoint(ctx, report)
	case CleanLog:
		err = v.cleanLog(ctx, order, report)
	default:
		err = v.rewrite(ctx, order, report)
	}
	report.Seconds = v.table.Clock.Now().Sub(started).Round(time.Millisecond).Seconds()
	report.Traffic = v.trafficSince(traffic)
	if because != "" && report.Status != Skipped {
		report.Reason = joinReasons(because, report.Reason)
	}
	if err != nil {
		report.Status, report.Error = StatusOf(err), describe(err)
	} else if report.Status == Done || report.Status == Deferred {
		slog.Info(string(order.Job)+" "+string(report.Status), "table", v.report.Label(),
			"files", report.Files, "size", units.Size(report.Bytes), "seconds", report.Seconds)
	}
	v.report.Status = Worst(v.report.Status, report.Status)
	return report, err
}

func (v *visit) trafficSince(earlier Traffic) Traffic {
	usage, _ := stores.UsageOf(v.table.Store)
	return Traffic{usage.Requests - earlier.Requests, usage.BytesRead - earlier.BytesRead, usage.BytesWritten - earlier.BytesWritten}
}

var secretInURI = regexp.MustCompile(`(://)[^/@:]*:[^@]*@|(://[^?]*)\?.*`)

// withoutSecrets drops a password or a token, which makes a location invalid,
// so that the report of that does not spread it.
func withoutSecrets(location string) string { return secretInURI.ReplaceAllString(location, "$1$2") }

func joinReasons(first, second string) string {
	if second == "" {
		return first
	}
	return first + "; " + second
}

// worked is the status of a job that had something to do.
func (v *visit) worked() Status {
	if v.dryRun {
		return Planned
	}
	return Done
}

func (v *visit) saw(state *delta.State) { v.report.Version = new(state.Version) }

type noBar struct{}

func (noBar) Add(int64) {}
func (noBar) Close()    {}

func (v *visit) bar(job Job, total int64, bytes bool) Bar {
	if v.NewBar == nil {
		return noBar{}
	}
	return v.NewBar(string(job)+" "+v.report.Label(), total, bytes)
}
