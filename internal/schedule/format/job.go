package format

import (
	"context"
	"errors"
	"time"

	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/rewrite"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/policies"
)

// A Job is one run of a job: what was ordered, on which terms, and where to report.
type Job struct {
	Order    jobs.Order
	Settings policies.Settings
	DryRun   bool

	// Resources are the threads and the memory for reading and writing data files.
	Resources rewrite.Options

	// Scheduled means that a pass started the job, and not a user's command.
	Scheduled bool

	// CommitsEnd returns the time from which work that starts now may not commit, or zero.
	CommitsEnd func() time.Time

	// Limits are set for an expiry, which makes its own plans.
	Limits Limits

	// NewBar shows progress through an amount of bytes, or else of files.
	NewBar func(total int64, inBytes bool) Bar

	// Report starts as skipped. The runner adds the error, the time and the traffic.
	Report      *reports.Job
	TableReport *reports.Table
}

// Limits say which files a job may change now, and give the reasons for which any others must wait.
type Limits interface {
	// Postpone leaves out the files of partitions in which other writers are at work.
	Postpone(ctx context.Context, snapshot table.Snapshot, policy policies.Policy, files []*table.File) (allowed []*table.File, reasons []string, _ error)

	// Afford draws on the bytes that a pass may rewrite, for as many files as fit, in their order.
	Afford(files []*table.File) (allowed []*table.File, reason string)
}

// A Bar shows one job's progress.
type Bar interface {
	// Add may be called concurrently.
	Add(done int64)
	Close()
}

// ReportWork notes that the job had something to do.
func (j *Job) ReportWork() {
	j.Report.Status = reports.Done
	if j.DryRun {
		j.Report.Status = reports.Planned
	}
}

// ReportVersion notes the version of the table that the job saw last.
func (j *Job) ReportVersion(version int64) { j.TableReport.Version = &version }

// Warn adds the warnings that no job on the table has given yet.
func (j *Job) Warn(warnings ...string) { j.TableReport.Warn(j.Report, warnings...) }

// WarnIfOnlyPlanned turns a refusal to commit into a warning for a plan-only table, whose
// owner wants to see the plan before choosing a commit mode. It returns any other error.
func (j *Job) WarnIfOnlyPlanned(policy policies.Policy, err error) error {
	if j.Scheduled && policy.Mode == policies.PlanOnly && errors.Is(err, table.ErrRefused) {
		j.Warn("with `mode: apply` this would be " + err.Error())
		return nil
	}
	return err
}
