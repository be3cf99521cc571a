package pass

import (
	"context"
	"slices"
	"time"

	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/policycheck"
	"github.com/maintainer/maintainer/internal/schedule/due"
	"github.com/maintainer/maintainer/internal/schedule/jobrunner"
	"github.com/maintainer/maintainer/internal/table"
)

// rewriteChores are the same for every format. Old rows expire before any work is spent on them, and then
// comes a purge, since it has a deadline.
func (t *turn) rewriteChores() []due.Chore {
	return []due.Chore{expireChore{t}, &purgeChore{turn: t}, clusterChore{t}, compactChore{t}}
}

func (t *turn) housekeepingChores() []due.Chore {
	first := []due.Chore{publishChore{turn: t}, vacuumChore{t}}
	return slices.Concat(first, t.table.Chores(&t.Turn), []due.Chore{publishChore{turn: t, isLast: true}})
}

func (t *turn) decideRewrite(job jobs.Name, every time.Duration) *due.Decision {
	return &due.Decision{
		Verdict: t.InWindow(t.Every(job, every)),
		Order:   jobs.Order{Job: job},
	}
}

// recordCommits counts a rewrite as having run only if it committed, so that
// one which found nothing does not keep the next files waiting for a whole period.
func (t *turn) recordCommits(report *reports.Job) {
	if len(report.Versions) > 0 {
		t.State.RecordRun(report.Job, t.Started)
	}
}

// An expireChore deletes old rows, where the table's entry asks for that.
type expireChore struct{ turn *turn }

func (expireChore) Job() jobs.Name { return jobs.Expire }

func (c expireChore) Decide(context.Context) (*due.Decision, error) {
	t := c.turn
	if !policycheck.Expires(t.Policy) || !t.Allows(jobs.Expire) {
		return nil, nil
	}
	decision := t.decideRewrite(jobs.Expire, t.Policy.Expire.Every)
	if _, hasWorkLeft := t.State.DeferredSince[jobs.Expire]; hasWorkLeft {
		decision.Verdict = t.InWindow(due.Yes("work is left over"))
	}
	return decision, nil
}

func (c expireChore) Finish(_ context.Context, _ due.Decision, report *reports.Job, jobErr error) error {
	c.turn.recordCommits(report)
	if report.Status == reports.Done {
		// Rows keep growing old, so a partition that was overdue once would otherwise never wait again.
		c.turn.State.SetWaiting(jobs.Expire, nil)
	}
	return jobErr
}

// A purgeChore rewrites the files with deleted rows, where the policy promises to erase them.
type purgeChore struct {
	turn      *turn
	plannedOn int64
}

func (*purgeChore) Job() jobs.Name { return jobs.Purge }

func (c *purgeChore) Decide(context.Context) (*due.Decision, error) {
	t := c.turn
	if !t.erasures().IsPromised() || !t.Allows(jobs.Purge) {
		return nil, nil
	}
	c.plannedOn = t.table.Outline().Version()
	return t.decideRewrite(jobs.Purge, t.Policy.Purge.Every), nil
}

func (c *purgeChore) Finish(_ context.Context, decision due.Decision, report *reports.Job, jobErr error) error {
	t := c.turn
	if !decision.Due || !report.Complete() {
		return jobErr
	}
	if t.Owner {
		t.erasures().RecordPurge(c.plannedOn, report.Versions, t.Clock.Now())
	}
	t.State.RecordRun(jobs.Purge, t.Started)
	return jobErr
}

// A clusterChore sorts a table that has columns to be clustered by.
type clusterChore struct{ turn *turn }

func (clusterChore) Job() jobs.Name { return jobs.ZOrder }

func (c clusterChore) Decide(context.Context) (*due.Decision, error) {
	t := c.turn
	if !t.Allows(jobs.ZOrder) || !jobrunner.Clusters(t.table.Outline(), t.Policy) && !jobrunner.ChoosesKeys(t.table.Outline(), t.Policy) {
		return nil, nil
	}
	return t.decideRewrite(jobs.ZOrder, t.Policy.ZOrder.Every), nil
}

func (c clusterChore) Finish(_ context.Context, _ due.Decision, report *reports.Job, jobErr error) error {
	c.turn.recordCommits(report)
	return jobErr
}

// A compactChore merges small files, unless a sort has just taken them.
type compactChore struct{ turn *turn }

func (compactChore) Job() jobs.Name { return jobs.Compact }

func (c compactChore) Decide(context.Context) (*due.Decision, error) {
	t := c.turn
	if !t.Policy.Compact.Enabled || !t.Allows(jobs.Compact) || c.isLeftToSort() {
		return nil, nil
	}
	return t.decideRewrite(jobs.Compact, t.Policy.Compact.Every), nil
}

func (c compactChore) isLeftToSort() bool {
	t := c.turn
	i := slices.IndexFunc(t.Report.Jobs, func(job *reports.Job) bool { return job.Job == jobs.ZOrder })
	// While the sort fails, merging is still worth doing.
	if i < 0 || t.Report.Jobs[i].Status == reports.Skipped || t.HasFailed(jobs.ZOrder) {
		return false
	}
	// A sort that was only planned still has its files to take.
	if len(t.Report.Jobs[i].Bins) > 0 {
		return true
	}
	if t.Policy.Compact.Outdated {
		return false
	}
	// After a sort, compaction is still what rids clustered files of deleted rows.
	snapshot := t.table.LoadedFiles()
	return snapshot == nil || !slices.ContainsFunc(snapshot.Files(), func(file *table.File) bool { return file.DeletionVector() != nil })
}

func (c compactChore) Finish(_ context.Context, _ due.Decision, report *reports.Job, jobErr error) error {
	c.turn.recordCommits(report)
	return jobErr
}
