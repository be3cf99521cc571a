package due

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/schedule/tablestate"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/policies"
)

// A Chore is one job's place in a pass. A pass takes a table's chores in
// order: it asks each whether it is due, runs it if so, and tells it the result.
type Chore interface {
	// Job is the job that the chore decides on, and that its errors count against.
	Job() jobs.Name

	// Decide returns nil where the job has no part in this turn, and so no line in the report.
	Decide(ctx context.Context) (*Decision, error)

	// Finish is called after every decision that is not nil, with the job's
	// report and error. It updates the table's state. An error that it returns is the job's failure.
	Finish(ctx context.Context, decision Decision, report *reports.Job, jobErr error) error
}

// A Decision is a job, and whether to run it.
type Decision struct {
	Verdict
	Order jobs.Order
}

// A Turn is what the chores of one table share during one pass.
type Turn struct {
	Policy  policies.Policy
	State   *tablestate.State
	Report  *reports.Table
	Clock   table.Clock
	Started time.Time

	// Only lists the jobs that may run. Nil stands for all.
	Only []jobs.Name

	// Owner is false for a shard that only rewrites some partitions, and leaves the housekeeping to another.
	Owner bool

	// Force means that a user named the table, and so wants a fresh look.
	Force bool

	// IgnoresEvery takes each job as due, however lately it ran.
	IgnoresEvery bool

	// Refusal, unless nil, is one that counts for the table's status, and did not end the turn.
	Refusal error
}

// Allows reports whether a job may run in this turn.
func (t *Turn) Allows(job jobs.Name) bool {
	chosen := t.Only == nil || slices.Contains(t.Only, job)
	return chosen && (t.Owner || job.Rewrites())
}

// HasFailed reports whether a job has a failure that has not ended.
func (t *Turn) HasFailed(job jobs.Name) bool { return t.State.JobFailures[job] != nil }

// Every is due once a period has passed since the job's last run. A period of 0 means every pass.
func (t *Turn) Every(job jobs.Name, period time.Duration) Verdict {
	if period == 0 {
		return Yes("")
	}
	if t.IgnoresEvery {
		return Yes("it was forced")
	}
	if t.HasFailed(job) {
		return Yes("it failed last time")
	}
	_, hasWorkLeft := t.State.DeferredSince[job]
	if hasWorkLeft && job.Rewrites() {
		return Yes("work is left over")
	}
	return Elapsed(t.State.LastRun[job], period, t.Started)
}

// InWindow overrules a verdict while the policy's window is closed.
func (t *Turn) InWindow(verdict Verdict) Verdict {
	open, _ := t.Policy.Window.Open(t.Clock.Now().In(t.Policy.Zone))
	if verdict.Due && !open {
		return Verdict{Reason: fmt.Sprintf("outside the window %s (%s)", t.Policy.Window, t.Policy.Zone), AwaitsWindow: true}
	}
	return verdict
}
