package status

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/observe/savings"
	"github.com/maintainer/maintainer/policies"
)

const (
	keptRuns = 20

	maxErrorRunes   = 2000
	maxSummaryRunes = 200
)

// show takes over what a survey or a pass saw.
func (t *Table) show(report *reports.Table, at time.Time) {
	t.Seen = at
	t.Status = report.Status
	t.showCondition(report, at)
	t.Version = cmp.Or(report.Version, t.Version)
	t.Health = cmp.Or(report.Health, t.Health)
	// Only a pass that got as far as the jobs can say that there is no deadline.
	if !report.ErasureDeadline.IsZero() || len(report.Jobs) > 0 {
		t.ErasureDeadline = report.ErasureDeadline
	}
	if report.Error != "" {
		t.LastError = fmt.Sprintf("%.*s", maxErrorRunes, report.Error)
		t.LastErrorAt = at
	}
	t.JobSuccess = writableCopy(t.JobSuccess)
	for job, lastRun := range report.LastRun {
		if slices.Contains(jobs.Scheduled, job) && lastRun.After(t.JobSuccess[job]) {
			t.JobSuccess[job] = lastRun
		}
	}
	// Where the table could not be planned, the last plan stands.
	if len(report.Jobs) > 0 || report.Status == reports.Skipped {
		t.showPlan(report.Jobs)
		t.Warnings = report.Warnings()
	}
}

// showCondition keeps what was known where the report does not know better.
func (t *Table) showCondition(report *reports.Table, at time.Time) {
	if report.KnowsPause || t.Mode == policies.Off {
		t.Pause = report.Pause
	}
	if report.KnowsCondition || t.Mode == policies.Off {
		t.reported = report.Causes
		t.Failures = report.Failures
		t.RetryAt = report.RetryAt
		t.FilesSetAside = report.FilesSetAside
		t.SetAside = report.SetAside
		t.NeverFits = report.NeverFits
	}
	// The store could not be opened, say, or an erasure was missed.
	if report.Status == reports.Failed && !report.IsFailing() {
		t.reported = []reports.Cause{{Summary: "the last pass failed", Error: report.Error, At: at}}
		t.Failures = max(t.Failures, 1)
	}
	if t.Mode == policies.Off {
		t.outage = nil
	}
}

func (t *Table) showPlan(all []*reports.Job) {
	t.Plan = []*reports.Job{}
	t.BacklogFiles = 0
	t.BacklogBytes = 0
	for _, job := range all {
		if job.Status == reports.Done {
			continue
		}
		files, bytes := job.Backlog()
		shown := &reports.Job{
			Job:           job.Job,
			Status:        job.Status,
			Reason:        job.Reason,
			DeferredSince: job.DeferredSince,
			Files:         files,
			Bytes:         bytes,
		}
		// A checkpoint's counts are no backlog, but plan shows them.
		if job.Job == jobs.Checkpoint && job.Status == reports.Planned {
			shown.Files = job.Files
			shown.Bytes = job.Bytes
		}
		t.Plan = append(t.Plan, shown)
		t.BacklogFiles += files
		t.BacklogBytes += bytes
	}
}

// writableCopy is needed because readers may still hold the old map. Unlike maps.Clone, it never returns nil.
func writableCopy[V any](byJob map[jobs.Name]V) map[jobs.Name]V {
	copied := make(map[jobs.Name]V, len(byJob))
	maps.Copy(copied, byJob)
	return copied
}

// count adds a pass to the totals and to the recent runs. It must follow show.
func (t *Table) count(report *reports.Table, at time.Time) {
	t.Traffic.Add(report.Traffic)
	unreached := report.Status == reports.Deferred && len(report.Jobs) == 0
	// The survey of a table at rest does not read the pause, which a poll has then found.
	pausedAtRest := t.Pause != nil && !report.KnowsPause
	onlyBacksOff := report.Status == reports.BackingOff && !report.Touched()
	if report.LeftAlone || unreached || pausedAtRest || onlyBacksOff {
		return
	}
	t.LastRun = at
	wentWell := reports.Worst(report.Status, reports.Deferred) == reports.Deferred
	if wentWell && !report.IsFailing() {
		t.LastSuccess = at
	}

	t.Totals = writableCopy(t.Totals)
	run := Run{At: at, Status: report.Status, Totals: savings.Done(report), isRecorded: report.IsRecorded}
	for _, job := range report.Jobs {
		if !savings.HasRun(job) {
			continue
		}
		if job.Status == reports.Done {
			t.JobSuccess[job.Job] = at
		}
		t.Totals[job.Job] = t.Totals[job.Job].plus(job)
	}
	events := append(savings.Events(report), faultsOf(report)...)
	if len(events) > 0 && report.Status != reports.BackingOff {
		run.Summary = strings.Join(events, "; ")
		t.addRun(run)
	}
}

// faultsOf words what went wrong in a pass, other than its jobs. The table's last error has the details.
func faultsOf(report *reports.Table) []string {
	if report.Error != "" && !report.IsFailing() {
		return []string{fmt.Sprintf("%.*s", maxSummaryRunes, report.Error)}
	}
	var faults []string
	for _, cause := range report.Causes {
		if cause.Job == "" {
			faults = append(faults, cause.Summary)
		}
	}
	return faults
}

func (t *Table) addRun(run Run) {
	older := t.Runs
	// The same complaint, again and again, must not push out the other runs.
	if len(older) > 0 && older[0].Summary == run.Summary && run.Status != reports.Done {
		older = older[1:]
	}
	t.Runs = append([]Run{run}, older[:min(len(older), keptRuns-1)]...)
}

func (t Totals) plus(job *reports.Job) Totals {
	if job.Status == reports.Failed {
		t.Failures++
	}
	t.Conflicts += job.Conflicts
	t.Seconds += job.Seconds
	switch {
	case len(job.Bins) > 0:
		// The job was only planned, so its counts are of work not done.
	case job.Job == jobs.Checkpoint && job.Status == reports.Done:
		t.FilesAdded++
		t.BytesAdded += job.Bytes
	default:
		t.FilesRemoved += job.Files
		t.BytesRemoved += job.Bytes
		t.FilesAdded += job.FilesAdded
		t.BytesAdded += job.BytesAdded
	}
	return t
}
