package jobrunner

import (
	"context"

	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/queries/advisor"
	"github.com/maintainer/maintainer/internal/schedule/format"
	"github.com/maintainer/maintainer/internal/schedule/tablestate"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/planner"
	"github.com/maintainer/maintainer/policies"
)

const declaredKeysWin = "the keys that you or the table declare always win, so --auto chose none; leave them out to let it choose"

// sessionQueries is what a session has learnt from a table's queries. It learns once, however often it plans.
type sessionQueries struct {
	// advisor is nil until a sort has needed it.
	advisor        *advisor.Advisor
	hasTriedReview bool

	// savedBytes is what readers would save in a month by the last plan.
	savedBytes int64
}

// ChoosesKeys reports whether a pass may find keys for a table in its queries.
func ChoosesKeys(snapshot table.Snapshot, policy policies.Policy) bool {
	if !policy.ZOrder.Enabled || !policy.ZOrder.Auto {
		return false
	}
	columns, err := snapshot.Schema()
	return err == nil && !advisor.HasDeclaredKeys(columns, policy)
}

// planSort is planner.Cluster, by the keys that the queries call for where the policy leaves that to them.
func (s *Session) planSort(ctx context.Context, request planner.Request) (planner.Rewrite, error) {
	columns, err := request.Table.Schema()
	if err != nil {
		return planner.Rewrite{}, err
	}
	if !request.Policy.ZOrder.Auto || advisor.HasDeclaredKeys(columns, request.Policy) {
		return s.planDeclaredSort(ctx, request)
	}
	if err := s.learn(ctx, request); err != nil {
		return planner.Rewrite{}, err
	}
	if err := s.reviewIfDue(ctx); err != nil {
		return planner.Rewrite{}, err
	}
	keys := s.queries.advisor.Record.Keys
	if keys == nil {
		return planner.Rewrite{Request: request, Reason: s.queries.advisor.Verdict()}, nil
	}
	advisor.Apply(*keys, &request.Policy)
	plan, err := planner.Cluster(request)
	if err != nil {
		return plan, err
	}
	return plan, s.prioritize(ctx, &plan)
}

// planDeclaredSort uses queries only to put first the work that saves readers most.
func (s *Session) planDeclaredSort(ctx context.Context, request planner.Request) (planner.Rewrite, error) {
	plan, err := planner.Cluster(request)
	if err != nil || !s.Terms.Scheduled || len(s.runner.Queries.Paths) == 0 {
		return plan, err
	}
	// It learns even with nothing to sort, since tables share a reading of the logs only while they keep in step.
	if err := s.learn(ctx, request); err != nil || len(plan.Bins) == 0 {
		return plan, err
	}
	if err := s.reviewIfDue(ctx); err != nil {
		return plan, err
	}
	return plan, s.prioritize(ctx, &plan)
}

func (s *Session) learn(ctx context.Context, request planner.Request) error {
	if s.queries.advisor != nil {
		return nil
	}
	// The request's own policy may have been narrowed to what is left of a budget.
	policy, err := s.Table.ResolvePolicy(s.Registered.Settings)
	if err != nil {
		return err
	}
	subject := advisor.Table{
		Registered: s.Registered,
		Snapshot:   request.Table,
		Policy:     policy,
		Now:        request.Now,
		Resources:  s.resources(),
		IsPass:     s.Terms.Scheduled,
	}
	if history, hasFilters := s.Table.(format.FilterHistory); hasFilters {
		subject.Commits = history.WriteFilters
	}
	record, err := tablestate.LoadQueries(ctx, s.Table.Store())
	if err != nil {
		return err
	}
	learner, err := advisor.New(subject, record)
	if err == nil && !s.Terms.KeepsStoredKeys {
		err = learner.Learn(ctx, s.runner.Queries)
	}
	if err == nil {
		s.queries.advisor = learner
	}
	return err
}

func (s *Session) reviewIfDue(ctx context.Context) error {
	learnt := s.queries
	if learnt.hasTriedReview || s.Terms.KeepsStoredKeys || s.Terms.Scheduled && !learnt.advisor.IsReviewDue() {
		return nil
	}
	err := learnt.advisor.Review(ctx)
	learnt.hasTriedReview = true
	hasKeys := learnt.advisor.Record.Keys != nil || learnt.advisor.HasDeclaredKeys()
	if err != nil && ctx.Err() == nil && s.Terms.Scheduled && hasKeys {
		// The sort can go on by those, and sets aside any file that is to blame.
		learnt.advisor.Warnings = append(learnt.advisor.Warnings, "could not compare layouts: "+reports.ErrorText(err))
		return nil
	}
	return err
}

func (s *Session) prioritize(ctx context.Context, plan *planner.Rewrite) (err error) {
	if s.Terms.Scheduled {
		s.queries.savedBytes, err = s.queries.advisor.Prioritize(ctx, plan)
	}
	return err
}

// reportQueries comes after a sort. A pass reports a change of keys once, with the job that first commits on it.
func (s *Session) reportQueries(job *format.Job, plan planner.Rewrite, jobErr error) {
	learnt := s.queries.advisor
	if job.Order.Job != jobs.ZOrder {
		return
	}
	if learnt == nil {
		if plan.Policy.ZOrder.Auto && !s.Terms.Scheduled {
			job.Warn(declaredKeysWin)
		}
		return
	}
	job.Warn(learnt.Warnings...)
	if learnt.Findings.Verdict != "" {
		job.Report.Queries = &learnt.Findings
	}
	change := learnt.Record.Unreported
	if change == nil || !s.Terms.Scheduled || s.Terms.KeepsStoredKeys || learnt.HasDeclaredKeys() {
		return
	}
	hasBegun := len(job.Report.Versions) > 0 || jobErr == nil && job.Report.Status == reports.Skipped
	if s.Terms.Mode != Apply || hasBegun {
		job.Report.KeyChange = change
	}
	if s.Terms.Mode == Apply && hasBegun {
		learnt.Record.Unreported = nil
		learnt.Record.IsChanged = true
	}
}

// SaveQueries stores what the session has learnt, if anything. Only a pass calls it.
func (s *Session) SaveQueries(ctx context.Context) error {
	if s.queries.advisor == nil || s.Terms.KeepsStoredKeys || s.runner.Queries.AreAll {
		return nil
	}
	return tablestate.SaveQueries(ctx, s.Table.Store(), s.queries.advisor.Record)
}
