package pass

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/schema"
	"github.com/maintainer/maintainer/internal/units"
	"github.com/maintainer/maintainer/planner"
	"github.com/maintainer/maintainer/policies"
)

// cleanLogEvery is for tables that get no new checkpoint: their log still ages.
const cleanLogEvery = units.Day

// A round is one pass over one table.
type round struct {
	*visit
	only    []Job // or nil for all
	state   *delta.State
	policy  policies.Policy
	memory  *memory
	adopted *adopted // to be saved, or nil
	started time.Time

	setAside error // the first that did not end the pass
}

// Pass runs every job that is due on a table, or of those only the given ones.
// A job that fails ends the pass over that table, since what comes after it deletes.
func (r *Runner) Pass(ctx context.Context, table policies.Table, only []Job) *TableReport {
	return r.visit(ctx, table, func(v *visit) (err error) {
		mode := v.settings.Stated().Mode
		if mode == policies.Off {
			v.report.Reason = "its mode is off"
			return nil
		}
		p := &round{visit: v, only: only, started: v.table.Clock.Now()}
		v.round, v.dryRun = p, v.dryRun || mode == policies.PlanOnly
		if p.state, p.policy, err = v.load(ctx, delta.Checkpoint|delta.Vacuum|delta.CleanLog); err != nil {
			return err
		}
		if p.memory, err = loadMemory(ctx, v.table.Store); err != nil {
			return err
		}
		for _, step := range []func(context.Context) error{p.erase, p.rearrange, p.vacuumIfDue, p.tidyLog} {
			if err == nil {
				err = step(ctx)
			}
		}
		if err == nil && p.setAside == nil && !v.dryRun {
			err = p.adopted.save(ctx, v.table.Store)
		}
		if !v.dryRun {
			err = errors.Join(err, p.memory.save(ctx, v.table.Store))
		}
		if err == nil {
			return p.setAside
		}
		return err
	})
}

func (p *round) wanted(job Job) bool { return p.only == nil || slices.Contains(p.only, job) }

func (p *round) since(job Job, period time.Duration) planner.Verdict {
	if period == 0 {
		return planner.Verdict{Due: true}
	}
	return planner.Elapsed(p.memory.LastRun[job], period, p.started)
}

func (p *round) inWindow(verdict planner.Verdict) planner.Verdict {
	if open, _ := p.policy.Window.Open(p.table.Clock.Now().In(p.policy.Zone)); verdict.Due && !open {
		return planner.Verdict{Reason: fmt.Sprintf("outside the window %s (%s)", p.policy.Window, p.policy.Zone)}
	}
	return verdict
}

// runIf runs a job that is due. One that is refused, or that left a file
// which it cannot rewrite, does not keep the others from running.
func (p *round) runIf(ctx context.Context, verdict planner.Verdict, order Order) (*JobReport, error) {
	if !verdict.Due {
		report := &JobReport{Job: order.Job, Status: Skipped, Reason: verdict.Reason}
		p.report.Jobs = append(p.report.Jobs, report)
		return report, nil
	}
	report, err := p.run(ctx, order, verdict.Reason)
	if report.Status == Refused || errors.Is(err, errNotPurged) {
		p.setAside, err = cmp.Or(p.setAside, err), nil
	}
	return report, err
}

func complete(report *JobReport) bool { return report.Status == Done || report.Status == Skipped }

func (p *round) erase(ctx context.Context) error {
	if p.policy.Purge.EraseWithin == 0 || !p.wanted(Purge) {
		return nil
	}
	verdict := p.inWindow(p.since(Purge, p.policy.Purge.Every))
	report, err := p.runIf(ctx, verdict, Order{Job: Purge})
	if verdict.Due && complete(report) {
		p.memory.ran(Purge, p.started)
	}
	return err
}

// rearrange clusters where that is due, and otherwise compacts.
func (p *round) rearrange(ctx context.Context) error {
	defer func() {
		if p.snapshot != nil {
			p.state, p.snapshot = new(p.snapshot.State), nil // the list of files is the bulk of our memory
		}
	}()
	if settings := p.policy.ZOrder; clusters(p.state, p.policy) && p.wanted(ZOrder) {
		report, err := p.rewriteIfDue(ctx, ZOrder, settings.Every)
		// Even so, compaction is what purges clustered files of deleted rows.
		if err != nil || report.Status != Skipped && report.Status != Refused && !p.hasDeletedRows() {
			return err
		}
	}
	if settings := p.policy.Compact; settings.Enabled && p.wanted(Compact) {
		_, err := p.rewriteIfDue(ctx, Compact, settings.Every)
		return err
	}
	return nil
}

// clusters reports whether a table has columns to be clustered by.
func clusters(state *delta.State, policy policies.Policy) bool {
	if !policy.ZOrder.Enabled || !state.Protocol.Has("clustering") {
		return policy.ZOrder.Enabled && len(policy.ZOrder.By) > 0
	}
	columns, err := schema.Of(state)
	return err != nil || len(columns.ClusteringKeys()) > 0 // the job reports the error
}

func (p *round) hasDeletedRows() bool {
	return !p.dryRun && p.snapshot != nil && slices.ContainsFunc(p.snapshot.Files, func(f *delta.File) bool { return f.DeletionVector() != nil })
}

func (p *round) rewriteIfDue(ctx context.Context, job Job, every time.Duration) (*JobReport, error) {
	report, err := p.runIf(ctx, p.inWindow(p.since(job, every)), Order{Job: job})
	if report.Status == Done {
		p.memory.ran(job, p.started)
	}
	return report, err
}

func (p *round) vacuumIfDue(ctx context.Context) error {
	settings := p.policy.Vacuum
	if !settings.Enabled || !p.wanted(Vacuum) {
		return nil
	}
	verdict, full := p.since(Vacuum, settings.Every), p.since(fullVacuum, settings.FullEvery).Due
	// An erasure deadline counts on the full vacuum being on time.
	if full && !verdict.Due && p.policy.Purge.EraseWithin > 0 && settings.FullEvery >= settings.Every {
		verdict = planner.Verdict{Due: true, Reason: "purge.erase_within needs a full vacuum"}
	}
	report, err := p.runIf(ctx, verdict, Order{Job: Vacuum, Lite: !full})
	if verdict.Due && complete(report) {
		if p.memory.ran(Vacuum, p.started); full {
			p.memory.ran(fullVacuum, p.started)
		}
	}
	return err
}

func (p *round) tidyLog(ctx context.Context) error {
	settings := p.policy.Checkpoint
	if !settings.Enabled {
		return nil
	}
	verdict := p.since(CleanLog, cleanLogEvery)
	if p.wanted(Checkpoint) {
		report, err := p.runIf(ctx, planner.Checkpoint(p.state, p.commitsToCome(), p.policy), Order{Job: Checkpoint})
		if err != nil {
			return err
		}
		if report.Status != Skipped {
			verdict = planner.Verdict{Due: true}
		}
	}
	if !settings.CleanLog || !p.wanted(CleanLog) && !p.wanted(Checkpoint) {
		return nil
	}
	report, err := p.runIf(ctx, verdict, Order{Job: CleanLog})
	if verdict.Due && complete(report) {
		p.memory.ran(CleanLog, p.started)
	}
	return err
}

// commitsToCome counts the rewrites that a dry run only planned.
func (p *round) commitsToCome() (commits int) {
	for _, job := range p.report.Jobs {
		if len(job.Bins) > 0 {
			commits++
		}
	}
	return commits
}
