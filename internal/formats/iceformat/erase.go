package iceformat

import (
	"context"

	"github.com/maintainer/maintainer/internal/iceberg/expire"
	"github.com/maintainer/maintainer/internal/iceberg/icetable"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/operate/erase/iceerase"
	"github.com/maintainer/maintainer/internal/schedule/format"
	"github.com/maintainer/maintainer/policies"
)

// PlanErasure implements format.Eraser.
func (t *Table) PlanErasure(ctx context.Context, job *format.Job, record *reports.Erasure) (format.Erasure, error) {
	erasure, err := iceerase.Plan(ctx, t.ice, job, record, func(job *format.Job, state *icetable.State) (policies.Policy, expire.Options, error) {
		policy, err := admit(job, state)
		return policy, ExpiryOptions(policy, job.Settings), err
	})
	if err != nil {
		return nil, err
	}
	return erasure, nil
}
