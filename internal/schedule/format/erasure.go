package format

import (
	"context"

	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/observe/reports"
)

// An Eraser is a Table that can be rid of its deleted values at once.
type Eraser interface {
	// PlanErasure makes every check and changes nothing. It puts in the record what history would be lost.
	PlanErasure(ctx context.Context, job *Job, record *reports.Erasure) (Erasure, error)
}

// An Erasure is a format's part in one.
type Erasure interface {
	// Steps follow a purge, and delete all that came before it. They may be taken again, after another purge.
	Steps() []Step

	// Check looks at every file under the table. Before the steps, it finds what they would delete.
	Check(ctx context.Context) (reports.Findings, error)
}

// A Step is reported and audited as a job of its own.
type Step struct {
	Job jobs.Name
	Run func(ctx context.Context, job *Job) error
}
