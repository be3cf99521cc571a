package jobrunner

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/maintainer/maintainer/compact"
	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/planned"
	"github.com/maintainer/maintainer/internal/rewrite"
	"github.com/maintainer/maintainer/internal/schedule/format"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/planner"
	"github.com/maintainer/maintainer/policies"
	"github.com/maintainer/maintainer/zorder"
)

// errNotPurged marks a purge that did its other work, and had to leave some files as they are.
var errNotPurged = errors.New("some deleted data could not be purged")

// A rewriteJob is one run of compact, zorder or purge.
type rewriteJob struct {
	session *Session
	order   jobs.Order
	report  *reports.Job
	newBar  func(total int64, inBytes bool) format.Bar

	// backlogs are what the supervisor took out of the plans.
	backlogs []Backlog

	// leftAlone says, for each file that cannot be rewritten, why.
	leftAlone []error

	badFiles table.BadFiles
}

// compactDoesNotSort is for users of Spark, whose OPTIMIZE sorts a clustered table.
const compactDoesNotSort = "this only merges files, and does not sort them; to sort by the table's clustering columns, run `maintainer zorder`"

func (s *Session) rewrite(ctx context.Context, job *format.Job) error {
	plan, err := s.plan(ctx, job.Order)
	job.Report.Reason = plan.Reason
	if err != nil {
		return err
	}
	job.Warn(s.Table.Warnings()...)
	if job.Order.Job == jobs.Compact && !s.Terms.Scheduled && Clusters(plan.Table, plan.Policy) {
		job.Warn(compactDoesNotSort)
	}
	r := &rewriteJob{session: s, order: job.Order, report: job.Report, newBar: job.NewBar}
	err = r.run(ctx, plan)
	r.reportBacklogs()
	s.reportQueries(job, plan, err)
	if err == nil {
		err = r.checkPurgeMissesNothing(plan)
	}
	if err == nil && r.session.Terms.Mode == Apply {
		err = r.checkPurgeReachesAll(plan)
	}
	return r.withBadFiles(err)
}

func (r *rewriteJob) run(ctx context.Context, plan planner.Rewrite) error {
	session := r.session
	mode := session.Terms.Mode
	if err := r.dropSpentDeleteFiles(ctx, plan); err != nil {
		return err
	}
	if err := r.postpone(ctx, &plan, true); err != nil {
		return err
	}
	if len(plan.Bins) == 0 {
		return nil
	}
	if mode == Survey {
		r.reportPlan(plan)
		r.reportNeed(plan)
		return nil
	}

	// A refusal must come before anything is drawn from a shared budget.
	if err := planned.Check(plan.Request, session.resources()); err != nil {
		return err
	}
	if err := r.checkCommit(ctx, plan.Policy); err != nil {
		return err
	}
	r.claim(&plan)
	if len(plan.Bins) == 0 {
		return nil
	}

	sortKeys, err := r.estimateReadShares(ctx, plan)
	if err != nil {
		return err
	}
	if mode == DryRun {
		r.reportPlan(plan)
		return nil
	}
	if err := r.runUntilSettled(ctx, plan); err != nil {
		r.report.ReadShares = nil
		return err
	}
	r.measureReadShares(ctx, sortKeys)
	return nil
}

// checkCommit only warns for a plan-only table, whose owner wants to see the plan before choosing a commit mode.
func (r *rewriteJob) checkCommit(ctx context.Context, policy policies.Policy) error {
	session := r.session
	err := session.Table.CheckCommit(ctx, policy, session.Terms.Mode != Apply)
	isPlanOnly := session.Terms.Scheduled && policy.Mode == policies.PlanOnly
	if isPlanOnly && errors.Is(err, table.ErrRefused) {
		session.Report.Warn(r.report, "with `mode: apply` this would be "+err.Error())
		return nil
	}
	return err
}

func (r *rewriteJob) postpone(ctx context.Context, plan *planner.Rewrite, isFirst bool) error {
	backlogs, err := r.session.Terms.Supervisor.Postpone(ctx, r.order.Job, plan, isFirst)
	r.backlogs = append(r.backlogs, backlogs...)
	return err
}

func (r *rewriteJob) claim(plan *planner.Rewrite) {
	r.backlogs = append(r.backlogs, r.session.Terms.Supervisor.Claim(r.order.Job, plan)...)
}

// execute rewrites and commits one plan.
func (r *rewriteJob) execute(ctx context.Context, plan planner.Rewrite) (compact.Result, error) {
	ctx, stop := r.session.Terms.Supervisor.Watch(ctx)
	defer stop()

	if err := countDeletedRows(ctx, r.session.resources(), plan.Table, filesOf(plan)); err != nil {
		return compact.Result{}, jobs.DeferralOr(ctx, err)
	}
	_, inputBytes := plan.Files()
	bar := r.newBar(inputBytes, true)
	defer bar.Close()
	options := r.session.resources()
	options.Progress = bar.Add

	run := compact.Run
	if r.order.Job == jobs.ZOrder {
		run = zorder.Run
	}
	result, err := run(ctx, plan, options)
	r.reportResult(result)
	bad, err := rewrite.SplitBadFiles(err)
	r.badFiles = append(r.badFiles, bad...)
	return result, jobs.DeferralOr(ctx, err)
}

func (r *rewriteJob) reportPlan(plan planner.Rewrite) {
	report := r.report
	report.Status = reports.Planned
	for _, bin := range plan.Bins {
		files, bytes := planner.Rewrite{Bins: []planner.Bin{bin}}.Files()
		report.Bins = append(report.Bins, reports.Bin{Partition: bin.Partition, Files: files, Bytes: bytes})
		report.Files += int64(files)
		report.Bytes += bytes
	}
}

func (r *rewriteJob) reportNeed(plan planner.Rewrite) {
	need := &r.session.Report.Need
	need.Due = true
	need.Gain += plan.Gain()
	need.Bytes += r.report.Bytes
	need.SavedBytes = r.session.queries.savedBytes
}

func (r *rewriteJob) reportResult(result compact.Result) {
	report := r.report
	report.Files += int64(result.FilesRemoved)
	report.Bytes += result.BytesRemoved
	report.FilesAdded += int64(result.FilesAdded)
	report.BytesAdded += result.BytesAdded
	report.Rows += result.Rows
	report.RowsPurged += result.RowsPurged
	report.Conflicts += int64(result.Conflicts)
	report.FilesDiscarded += int64(result.FilesDiscarded)
	report.Versions = append(report.Versions, result.Versions...)

	// These do not add up, since each plan takes in what the one before had to give up.
	report.FilesDeferred = int64(result.FilesDeferred)
	report.BytesDeferred = result.BytesDeferred

	r.leftAlone = append(r.leftAlone, result.Left...)
}

// reportOutcome sets the status of a job whose plans have all run.
func (r *rewriteJob) reportOutcome() error {
	report := r.report
	for _, reason := range r.leftAlone {
		report.Warnings = append(report.Warnings, "left as it is: "+reason.Error())
	}
	switch {
	case r.order.Job == jobs.Purge && len(r.leftAlone) > 0:
		return fmt.Errorf("%w: %w", errNotPurged, errors.Join(r.leftAlone...))
	case report.FilesDeferred > 0:
		report.Status = reports.Deferred
	case len(report.Versions) > 0:
		report.Status = reports.Done
	default:
		report.Reason = "the files that were due cannot be merged, or another writer replaced them"
	}
	return nil
}

func (r *rewriteJob) reportBacklogs() {
	report := r.report
	var reasons []string
	for _, backlog := range r.backlogs {
		if backlog.Files == 0 {
			continue
		}
		report.Status = reports.Deferred
		report.FilesDeferred += backlog.Files
		report.BytesDeferred += backlog.Bytes
		if !slices.Contains(reasons, backlog.Reason) {
			reasons = append(reasons, backlog.Reason)
			report.AddReason(backlog.Reason)
		}
	}
}
