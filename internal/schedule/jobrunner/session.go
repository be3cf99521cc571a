package jobrunner

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/maintainer/maintainer/internal/catalog"
	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/observe/audit"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/schedule/format"
	"github.com/maintainer/maintainer/internal/store"
	"github.com/maintainer/maintainer/internal/text/invalid"
	"github.com/maintainer/maintainer/internal/text/units"
	"github.com/maintainer/maintainer/policies"
)

// A Session is the work of one command, or one turn of a pass, on one table.
type Session struct {
	Registered policies.Table
	Table      format.Table
	Report     *reports.Table

	// Terms start as those of a job on demand.
	Terms Terms

	runner  *Runner
	queries *sessionQueries
}

// Run runs a job, and adds it to the table's report. dueBecause says why it is
// due, where the job cannot tell. A job that was deferred is no error.
func (s *Session) Run(ctx context.Context, order jobs.Order, dueBecause string) (*reports.Job, error) {
	return s.runAs(ctx, order, dueBecause, s.work)
}

// A jobFunc does a job's work, and fills in its report.
type jobFunc = func(context.Context, *format.Job) error

// runAs is Run for any work that is to be guarded, reported and audited as a job.
func (s *Session) runAs(ctx context.Context, order jobs.Order, dueBecause string, work jobFunc) (*reports.Job, error) {
	job := s.newJob(order)
	report := job.Report
	s.Report.Jobs = append(s.Report.Jobs, report)
	trail := s.BeginAudit(order.Job)

	started := s.Table.Clock().Now()
	countTraffic := s.meter(&report.Traffic)
	err := s.runGuarded(ctx, job, trail, work)
	countTraffic()
	// Duration.Seconds can give 1.6219999999999999 for 1622 milliseconds.
	report.Seconds = float64(s.Table.Clock().Now().Sub(started).Round(time.Millisecond).Milliseconds()) / 1000

	if deferral, ok := errors.AsType[jobs.Deferral](jobs.DeferralOr(ctx, err)); ok {
		report.Status = reports.Deferred
		report.AddReason(string(deferral))
		report.Paths = nil
		err = nil
	}
	if report.Status != reports.Skipped {
		report.AddBackground(dueBecause)
	}
	if err != nil {
		report.Status = reports.StatusOf(err)
		report.Error = reports.ErrorText(err)
	}
	auditErr := s.endAudit(ctx, trail, report)
	if auditErr != nil && err == nil {
		err = auditErr
		report.Status = reports.Failed
		report.Error = reports.ErrorText(err)
	}
	if !job.DryRun && (report.Status == reports.Done || report.Status == reports.Deferred) {
		slog.Info(string(order.Job)+" "+string(report.Status), "table", s.Report.Label(),
			"files", report.Files, "size", units.Size(report.Bytes), "seconds", report.Seconds)
	}
	s.Report.Status = reports.Worst(s.Report.Status, report.Status)
	return report, err
}

// DryRun says how a job ends where it changes nothing.
func (s *Session) DryRun(ctx context.Context, order jobs.Order) reports.Status {
	return s.trial(ctx, order, DryRun).Status
}

// HasWork is false only where a survey shows that a rewrite has nothing to do.
func (s *Session) HasWork(ctx context.Context, order jobs.Order) bool {
	return s.trial(ctx, order, Survey).Status != reports.Skipped
}

// trial plans a job without drawing on any budget, and adds nothing to the table's report.
func (s *Session) trial(ctx context.Context, order jobs.Order, mode Mode) *reports.Job {
	trial := *s
	trial.Report = reports.New(s.Registered)
	trial.Terms.Mode = mode
	trial.Terms.Supervisor = unlimited{s.Terms.Supervisor}
	// The report has the error's status.
	report, _ := trial.Run(ctx, order, "")
	return report
}

func (s *Session) newJob(order jobs.Order) *format.Job {
	return &format.Job{
		Order:      order,
		Settings:   s.Registered.Settings,
		DryRun:     s.Terms.Mode != Apply,
		Scheduled:  s.Terms.Scheduled,
		CommitsEnd: s.commitsEnd,
		Resources:  s.resources(),
		NewBar: func(total int64, inBytes bool) format.Bar {
			if s.runner.NewBar == nil {
				return noBar{}
			}
			return s.runner.NewBar(string(order.Job)+" "+s.Report.Label(), total, inBytes)
		},
		Report:      &reports.Job{Job: order.Job, Status: reports.Skipped},
		TableReport: s.Report,
	}
}

// runGuarded runs a job whose every change first asks the supervisor, and is written to the audit log.
func (s *Session) runGuarded(ctx context.Context, job *format.Job, trail *audit.Trail, work jobFunc) error {
	if log := s.runner.Audit; log != nil && strings.HasPrefix(log.Identity+"/", s.Registered.ID()+"/") {
		return invalid.Mark(errors.New("audit.path lies inside the table, where vacuum would delete it; choose a folder outside"))
	}
	outage := s.Registered.Outage
	if outage.StopsAll || (outage.Why != "" && job.Order.Job.Deletes()) {
		return jobs.Deferral(outage.Why)
	}
	if !job.DryRun {
		unguard := s.Table.Guard(func(ctx context.Context, deletes []string) error {
			if err := s.Terms.Supervisor.Permit(ctx); err != nil {
				return err
			}
			if err := s.confirmName(ctx, deletes); err != nil {
				return err
			}
			return trail.Before(ctx, s.Report.Version, deletes)
		})
		defer unguard()
	}
	return work(ctx, job)
}

func (s *Session) work(ctx context.Context, job *format.Job) error {
	switch {
	case job.Order.Job.Rewrites():
		return s.rewrite(ctx, job)
	case job.Order.Job == jobs.Expire:
		return s.expire(ctx, job)
	default:
		return s.Table.Run(ctx, job)
	}
}

// confirmName looks a table up again before each batch of deletes. Once a table is
// dropped or pointed elsewhere, its folder may be another's, or be kept for an undrop.
func (s *Session) confirmName(ctx context.Context, deletes []string) error {
	if len(deletes) == 0 || s.Registered.Binding == nil {
		return nil
	}
	err := s.Registered.Binding.Confirm(ctx)
	// The next search takes the table off the list, so this is no failure of a pass.
	if errors.Is(err, catalog.ErrMoved) && s.Terms.Scheduled {
		return jobs.Deferral(err.Error())
	}
	return err
}

// BeginAudit returns the trail for a job's lines in the audit log. Without a log, or in a dry run, it records nothing.
func (s *Session) BeginAudit(job jobs.Name) *audit.Trail {
	if s.Terms.Mode != Apply {
		return nil
	}
	subject := audit.Subject{
		Table: s.Table.Store().Location(),
		Name:  s.Report.Name,
		Job:   string(job),
		Pass:  s.Terms.Scheduled,
	}
	return s.runner.Audit.Begin(subject, s.Table.Clock().Now)
}

func (s *Session) endAudit(ctx context.Context, trail *audit.Trail, report *reports.Job) error {
	// A pass looks for files to expire, rearrange or publish every time, and finding none is no event.
	looksEveryTime := slices.Contains([]jobs.Name{jobs.Expire, jobs.Compact, jobs.ZOrder, jobs.Publish}, report.Job)
	if s.Terms.Scheduled && looksEveryTime && report.Status == reports.Skipped && report.KeyChange == nil {
		return nil
	}
	return trail.End(ctx, s.Report.Version, report)
}

// meter returns a function that sets traffic to what the store has done since meter was called.
func (s *Session) meter(traffic *reports.Traffic) func() {
	before, _ := store.UsageOf(s.Table.Store())
	return func() {
		after, _ := store.UsageOf(s.Table.Store())
		traffic.Requests = after.Requests - before.Requests
		traffic.BytesRead = after.BytesRead - before.BytesRead
		traffic.BytesWritten = after.BytesWritten - before.BytesWritten
	}
}

type noBar struct{}

func (noBar) Add(int64) {}
func (noBar) Close()    {}
