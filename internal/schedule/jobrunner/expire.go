package jobrunner

import (
	"context"

	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/schedule/format"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/planner"
	"github.com/maintainer/maintainer/policies"
)

// expire is held to a pass's limits as a rewrite is, since it lists files, may rewrite some, and can fail a writer.
func (s *Session) expire(ctx context.Context, job *format.Job) error {
	if _, err := s.LoadFiles(ctx); err != nil {
		return err
	}
	job.Limits = &expiryLimits{Supervisor: s.Terms.Supervisor}
	ctx, stop := s.Terms.Supervisor.Watch(ctx)
	defer stop()
	return jobs.DeferralOr(ctx, s.Table.Run(ctx, job))
}

// expiryLimits implements format.Limits.
type expiryLimits struct {
	Supervisor
	wasAsked bool
}

func (l *expiryLimits) Postpone(ctx context.Context, snapshot table.Snapshot, policy policies.Policy, files []*table.File) (allowed []*table.File, reasons []string, _ error) {
	plan := planner.Rewrite{Request: planner.Request{Table: snapshot, Policy: policy, Now: snapshot.Clock().Now()}}
	for i := range files {
		plan.Bins = append(plan.Bins, planner.Bin{Files: files[i : i+1]})
	}
	backlogs, err := l.Supervisor.Postpone(ctx, jobs.Expire, &plan, !l.wasAsked)
	l.wasAsked = true
	for _, backlog := range backlogs {
		if backlog.Files > 0 {
			reasons = append(reasons, backlog.Reason)
		}
	}
	return filesOf(plan), reasons, err
}
