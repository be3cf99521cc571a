package jobrunner

import (
	"context"
	"time"

	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/schedule/tablestate"
	"github.com/maintainer/maintainer/internal/store"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/planner"
	"github.com/maintainer/maintainer/policies"
)

// A Mode says how far a job goes.
type Mode int

const (
	// Apply does the work.
	Apply Mode = iota

	// DryRun makes every check of a real run and reports the plan, and changes nothing.
	DryRun

	// Survey only finds out how much there is to rewrite, and adds that to the table's Need.
	Survey
)

// Terms are all that differs between a job of a pass and a job on demand.
type Terms struct {
	Mode Mode

	// Scheduled marks a job that runs again and again. It is planned with more
	// thrift, commits only in the policy's window, and is not audited if it finds nothing to do.
	Scheduled bool

	// MemoryBytes, unless 0, replaces the runner's memory for rewrites.
	MemoryBytes int64

	// KeepsStoredKeys is for a turn that must not read queries or change a table's keys: a preview, or that of a shard that does not own it.
	KeepsStoredKeys bool

	// SetAside has the paths of the files that rewrites skip.
	SetAside map[string]bool

	Supervisor Supervisor
}

// A Supervisor sets limits to the jobs on one table.
type Supervisor interface {
	// Permit is asked before each change to the table. It may be called concurrently.
	Permit(ctx context.Context) error

	// BeforeLoadingFiles may wait until there is memory for the table's list of files.
	BeforeLoadingFiles(ctx context.Context) error

	// Narrow may change what a rewrite is planned from.
	Narrow(job jobs.Name, request *planner.Request)

	// FooterCheck is how far the search for outdated files has got, and RecordFooterCheck moves it on.
	FooterCheck() tablestate.FooterCheck
	RecordFooterCheck(check tablestate.FooterCheck)

	// Postpone takes out of a plan the bins that should not be rewritten now.
	// isFirst is false for the plans that a job makes after it has begun.
	Postpone(ctx context.Context, job jobs.Name, plan *planner.Rewrite, isFirst bool) ([]Backlog, error)

	// Claim cuts a plan that is about to run down to what can be afforded.
	Claim(job jobs.Name, plan *planner.Rewrite) []Backlog

	// Afford is Claim for files that are rewritten one by one. The reason is "" where all of them fit.
	Afford(files []*table.File) (allowed []*table.File, reason string)

	// Watch returns the context for running a plan. To stop it without a failure, the cause is a jobs.Deferral.
	Watch(ctx context.Context) (_ context.Context, stop func())
}

// unsupervised sets no limits, as befits a job on demand.
type unsupervised struct{}

func (unsupervised) Permit(context.Context) error                { return nil }
func (unsupervised) BeforeLoadingFiles(context.Context) error    { return nil }
func (unsupervised) Narrow(jobs.Name, *planner.Request)          {}
func (unsupervised) FooterCheck() tablestate.FooterCheck         { return tablestate.FooterCheck{} }
func (unsupervised) RecordFooterCheck(tablestate.FooterCheck)    {}
func (unsupervised) Claim(jobs.Name, *planner.Rewrite) []Backlog { return nil }

func (unsupervised) Afford(files []*table.File) ([]*table.File, string) { return files, "" }

func (unsupervised) Postpone(context.Context, jobs.Name, *planner.Rewrite, bool) ([]Backlog, error) {
	return nil, nil
}

func (unsupervised) Watch(ctx context.Context) (context.Context, func()) {
	return ctx, func() {}
}

// unlimited chooses files as its supervisor does, and puts none of them off.
type unlimited struct{ Supervisor }

func (unlimited) Claim(jobs.Name, *planner.Rewrite) []Backlog { return nil }

func (unlimited) Afford(files []*table.File) ([]*table.File, string) { return files, "" }

func (unlimited) Postpone(context.Context, jobs.Name, *planner.Rewrite, bool) ([]Backlog, error) {
	return nil, nil
}

// A Backlog is files that are due for a rewrite, and why they wait.
type Backlog struct {
	Files  int64
	Bytes  int64
	Reason string

	// OverBudget means that a further plan could not be afforded either.
	OverBudget bool
}

// BacklogOf counts the files in bins.
func BacklogOf(bins []planner.Bin, reason string) Backlog {
	files, bytes := planner.Rewrite{Bins: bins}.Files()
	return Backlog{Files: int64(files), Bytes: bytes, Reason: reason}
}

// commitsEnd is the time from which work that starts now may not commit, or
// zero. The window binds a job on demand only where it is what keeps other writers out.
func (s *Session) commitsEnd() time.Time {
	policy := s.Registered.Settings.Stated()
	exclusive := policy.Commit == policies.Exclusive && store.IsS3(s.Table.Store().Location())
	if !s.Terms.Scheduled && !exclusive {
		return time.Time{}
	}
	now := s.Table.Clock().Now()
	open, closes := policy.Window.Open(now.In(policy.Zone))
	if !open {
		return now
	}
	return closes
}
