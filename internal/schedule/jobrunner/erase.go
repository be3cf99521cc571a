package jobrunner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/maintainer/maintainer/compact"
	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/schedule/format"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/internal/text/invalid"
	"github.com/maintainer/maintainer/internal/text/units"
	"github.com/maintainer/maintainer/internal/version"
)

const (
	// maxErasureRounds allows for a writer's checkpoint or manifest that brings a deleted value back into the log.
	maxErasureRounds = 3

	// Stores date their files in whole seconds, and a later round must be told from the one before.
	pauseBetweenRounds = time.Second
)

var errUnconfirmed = invalid.Mark(errors.New("nothing was changed; an erasure cannot be undone, so add --yes to go ahead"))

// An erasureJob purges a table, takes its format's steps, and checks what is left.
type erasureJob struct {
	session *Session
	order   jobs.Order
	plan    format.Erasure
	record  reports.Erasure
}

// erase reports each step as a job, and then the erasure itself with its record.
func (s *Session) erase(ctx context.Context, order jobs.Order) (*reports.Job, error) {
	e := &erasureJob{session: s, order: order}
	e.record = reports.Erasure{Result: reports.ErasurePlanned, Started: e.now(), Release: version.Number()}
	isUnconfirmed := s.Terms.Mode == Apply && !order.Confirmed
	if isUnconfirmed {
		s.Terms.Mode = DryRun
	}
	planning := s.newJob(order)
	err := e.makePlan(ctx, planning)
	switch {
	case err != nil:
	case s.Terms.Mode == Apply:
		err = e.carryOut(ctx)
	default:
		err = e.preview(ctx)
	}
	report, err := s.runAs(ctx, order, "", func(_ context.Context, job *format.Job) error {
		job.Warn(planning.Report.Warnings...)
		e.report(job)
		return err
	})
	if err == nil && isUnconfirmed {
		return report, errUnconfirmed
	}
	return report, err
}

func (e *erasureJob) now() time.Time {
	return e.session.Table.Clock().Now().UTC().Truncate(time.Second)
}

func (e *erasureJob) makePlan(ctx context.Context, job *format.Job) (err error) {
	eraser, canErase := e.session.Table.(format.Eraser)
	if !canErase {
		return fmt.Errorf("%w: a table of this format cannot be erased", table.ErrRefused)
	}
	if kept := job.Settings.Stated().Vacuum.KeepVersions; len(kept) > 0 {
		return fmt.Errorf("%w: vacuum.keep_versions keeps %s readable for good, and an erasure ends all history; "+
			"take the key out of the policy if the erasure matters more", table.ErrRefused, units.Count(len(kept), "version"))
	}
	if why := e.session.Registered.Outage.Why; why != "" {
		return errors.New("nothing was erased, since " + why)
	}
	e.plan, err = eraser.PlanErasure(ctx, job, &e.record)
	e.record.NotReached = append(e.record.NotReached,
		"clones and copies of the table, and whatever was read from it",
		"the store's old versions, soft deletes, snapshots and replicas",
		"backups",
		"the audit log and engines' own logs, which have paths and queries")
	return err
}

func (e *erasureJob) preview(ctx context.Context) error {
	if _, err := e.session.Run(ctx, jobs.Order{Job: jobs.Purge}, ""); err != nil {
		return err
	}
	findings, err := e.plan.Check(ctx)
	e.record.FilesDeleted = findings.Remaining.Count
	e.record.BytesDeleted = findings.Remaining.Bytes
	e.record.FilesChecked = findings.FilesChecked
	e.record.Spared = findings.Spared
	return err
}

func (e *erasureJob) carryOut(ctx context.Context) error {
	e.record.Result = reports.NotErased
	var before []string
	for round := 1; ; round++ {
		if err := e.takeSteps(ctx); err != nil {
			return e.stopped(err)
		}
		if err := e.check(ctx); err != nil {
			return e.stopped(fmt.Errorf("check what is left: %w", err))
		}
		remaining := e.record.Remaining
		if remaining.Count == 0 {
			break
		}
		if round == maxErasureRounds || slices.Equal(remaining.Paths(), before) {
			return fmt.Errorf("deleted values may remain in %s, such as %s: %s",
				units.Count(remaining.Count, "file"), remaining.Files[0].Path, remaining.Files[0].Reason)
		}
		before = remaining.Paths()
		<-e.session.Table.Clock().After(pauseBetweenRounds)
	}
	e.record.Result = reports.Erased
	if e.record.Spared.Count > 0 {
		e.record.Result = reports.ErasedButForSpared
	}
	return nil
}

// stopped keeps a refusal one only while the table is untouched.
func (e *erasureJob) stopped(cause error) error {
	if !e.session.Report.Touched() || errors.Is(cause, context.Canceled) {
		return cause
	}
	return fmt.Errorf("the erasure is not complete, and goes on when erase is run again: %s", cause.Error())
}

func (e *erasureJob) takeSteps(ctx context.Context) error {
	s := e.session
	if err := s.Table.Read(ctx); err != nil {
		return err
	}
	if err := s.Table.Verify(ctx); err != nil {
		return err
	}
	purge := format.Step{Job: jobs.Purge, Run: s.rewrite}
	for _, step := range append([]format.Step{purge}, e.plan.Steps()...) {
		report, err := s.runAs(ctx, jobs.Order{Job: step.Job}, "", step.Run)
		e.record.RowsPurged += report.RowsPurged
		if step.Job.Deletes() {
			e.record.FilesDeleted += report.Files
			e.record.BytesDeleted += report.Bytes
		}
		if err != nil {
			return err
		}
		if !report.Complete() {
			return fmt.Errorf("%s had to leave some of its work (%s); stop the writers for a moment", step.Job, report.DecisiveReason())
		}
	}
	return nil
}

// check adds to the format's findings the live files that still store a dropped column.
func (e *erasureJob) check(ctx context.Context) (err error) {
	s := e.session
	e.record.Findings, err = e.plan.Check(ctx)
	if err != nil {
		return err
	}
	if err := s.Table.Read(ctx); err != nil {
		return err
	}
	request, err := s.planRequest(ctx, jobs.Order{Job: jobs.Purge, Full: true})
	if err != nil {
		return err
	}
	withDropped, err := compact.WithDroppedColumns(ctx, request, s.resources())
	for _, file := range request.Table.Files() {
		if withDropped[file] {
			e.record.Remaining.Add(request.Table.FileName(file.Path()), file.Size(), "it is live, and stores a dropped column")
		}
	}
	return err
}

func (e *erasureJob) report(job *format.Job) {
	if e.plan == nil {
		return
	}
	record := &e.record
	job.Report.Erasure = record
	if !job.DryRun {
		record.Finished = e.now()
	}
	if record.Result == reports.NotErased {
		return
	}
	job.ReportWork()
	job.Report.Reason = "all that was deleted up to " + job.TableReport.VersionName(record.Covers)
	if spared := record.Spared; spared.Count > 0 {
		job.Warn(fmt.Sprintf("spares %s that the table does not know, and that may hold any row (%s)",
			units.Count(spared.Count, "file"), units.FirstFew(spared.Paths())))
	}
}
