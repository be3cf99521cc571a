package deltaformat

import (
	"context"
	"time"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/operate/erase/deltaerase"
	"github.com/maintainer/maintainer/internal/schedule/format"
	"github.com/maintainer/maintainer/policies"
)

// PlanErasure implements format.Eraser.
func (t *Table) PlanErasure(ctx context.Context, job *format.Job, record *reports.Erasure) (format.Erasure, error) {
	erasure, err := deltaerase.Plan(ctx, t.delta, job, record, deltaerase.Options{
		Admit: func(ctx context.Context, job *format.Job, state *delta.State) (policies.Policy, error) {
			policy, err := admit(job, state, delta.Rewrite|delta.Vacuum|delta.Checkpoint|delta.CleanLog)
			if err != nil {
				return policy, err
			}
			return policy, t.checkCommit(ctx, state, policy, job.DryRun)
		},
		ReleaseFiles: func(ctx context.Context, job *format.Job, state *delta.State) error {
			return t.releaseFiles(ctx, job, state, delta.Retention{Period: new(time.Duration), AllowShort: true})
		},
	})
	if err != nil {
		return nil, err
	}
	return erasure, nil
}
