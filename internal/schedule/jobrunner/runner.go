// Package jobrunner runs one job on a table of any format, and reports and
// audits it. A command and a pass both use it, and differ in the Terms that they give.
package jobrunner

import (
	"context"
	"errors"

	"github.com/maintainer/maintainer/compact"
	"github.com/maintainer/maintainer/internal/catalog"
	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/observe/audit"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/parallel"
	"github.com/maintainer/maintainer/internal/queries/advisor"
	"github.com/maintainer/maintainer/internal/schedule/format"
	"github.com/maintainer/maintainer/policies"
	"github.com/maintainer/maintainer/storage"
)

// A Runner has what the jobs of one process share. Only Open must be set.
type Runner struct {
	Open      format.Opener
	Resources compact.Options
	DryRun    bool
	Audit     *audit.Log
	Queries   advisor.Sources

	// Recognize, unless nil, is asked about a folder in which the opened format found no table. It returns
	// the format of a table that is there and cannot be opened by its path, with the refusal, or else "".
	Recognize func(context.Context, storage.Store) (catalog.Format, error)

	// NewBar shows progress through an amount of bytes, or else of files.
	NewBar func(label string, total int64, inBytes bool) format.Bar
}

// Do runs one job on a table now, whether or not it is due. It keeps no state there.
func (r *Runner) Do(ctx context.Context, registered policies.Table, order jobs.Order) *reports.Table {
	return r.With(ctx, registered, func(session *Session) error {
		report, err := session.runOnDemand(ctx, order)
		// A job that has failed may have committed all the same.
		mayPublish := ctx.Err() == nil && (err == nil || len(report.Versions) > 0 || order.Job == jobs.Erase && session.Report.Touched())
		if !mayPublish || !format.HasMirror(session.Table) {
			return err
		}
		_, publishErr := session.Run(ctx, jobs.Order{Job: jobs.Publish}, "")
		return errors.Join(err, publishErr)
	})
}

func (s *Session) runOnDemand(ctx context.Context, order jobs.Order) (*reports.Job, error) {
	if order.Job == jobs.Erase {
		return s.erase(ctx, order)
	}
	return s.Run(ctx, order, "")
}

// With opens a table, hands it to work, and reports how that ended.
func (r *Runner) With(ctx context.Context, registered policies.Table, work func(*Session) error) *reports.Table {
	return r.WithOpened(ctx, registered, nil, work)
}

// WithOpened is With for a table that may still be open from earlier work. If opened is nil, it opens the table.
func (r *Runner) WithOpened(ctx context.Context, registered policies.Table, opened format.Table, work func(*Session) error) *reports.Table {
	session := &Session{
		Registered: registered,
		Table:      opened,
		Report:     reports.New(registered),
		Terms:      Terms{Supervisor: unsupervised{}},
		runner:     r,
		queries:    new(sessionQueries),
	}
	if r.DryRun {
		session.Terms.Mode = DryRun
	}
	if err := session.start(ctx, work); err != nil {
		session.Report.Fail(err)
	}
	if session.Report.NotATable && registered.Binding == nil && session.Table != nil && r.Recognize != nil {
		session.recognize(ctx)
	}
	return session.Report
}

// recognize comes only after a failure, so that it costs a table of the opened format no request.
func (s *Session) recognize(ctx context.Context) {
	found, refusal := s.runner.Recognize(ctx, s.Table.Store())
	if found == "" {
		return
	}
	s.Report = reports.New(s.Registered)
	s.Report.Format = found
	s.Report.Fail(refusal)
}

// start turns a panic into an error, so that one table cannot stop the others.
func (s *Session) start(ctx context.Context, work func(*Session) error) (err error) {
	defer parallel.Recover(&err)
	if s.Table == nil {
		s.Table, err = s.runner.Open(ctx, s.Registered)
		if err != nil {
			return jobs.DeferralOr(ctx, err)
		}
	}
	countTraffic := s.meter(&s.Report.Traffic)
	defer countTraffic()
	s.Table.Prepare(s.Registered.Settings)
	return work(s)
}
