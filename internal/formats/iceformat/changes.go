package iceformat

import (
	"context"
	"log/slog"

	"github.com/maintainer/maintainer/internal/iceberg/icetable"
	"github.com/maintainer/maintainer/internal/operate/expiry"
	"github.com/maintainer/maintainer/internal/operate/expiry/iceexpiry"
	"github.com/maintainer/maintainer/internal/operate/history/icehistory"
	"github.com/maintainer/maintainer/internal/operate/repair"
	"github.com/maintainer/maintainer/internal/operate/repair/icerepair"
	"github.com/maintainer/maintainer/internal/operate/restore/icerestore"
	"github.com/maintainer/maintainer/internal/operate/undo/iceundo"
	"github.com/maintainer/maintainer/internal/schedule/format"
	"github.com/maintainer/maintainer/policies"
)

func (t *Table) expireRows(ctx context.Context, job *format.Job) error {
	if _, err := t.LoadFiles(ctx); err != nil {
		return err
	}
	admitState := func(state *icetable.State) (policies.Policy, error) { return admit(job, state) }
	err := expiry.Run(ctx, iceexpiry.New(t.files, admitState), job)
	if err != nil || len(job.Report.Versions) == 0 {
		return err
	}
	// The jobs that follow must not plan on the files that have just gone.
	return t.Read(ctx)
}

func (t *Table) restore(ctx context.Context, job *format.Job) error {
	latest, policy, err := t.readAfresh(ctx, job)
	if err != nil {
		return err
	}
	target, err := icehistory.Find(latest, job.Order.AsOf, policy.Zone)
	if err != nil || target == nil {
		return err
	}
	result, err := icerestore.Run(ctx, latest, target, icerestore.Options{
		DryRun:     job.DryRun,
		Retention:  policy.Checkpoint.RetainLog.Period,
		AllowShort: job.Order.Retention.AllowShort,
	})
	// An error may also come after the commit, which must then be reported.
	if err == nil || result.Committed {
		result.Report(job, target.ID)
	}
	return err
}

func (t *Table) undo(ctx context.Context, job *format.Job) error {
	latest, err := t.ice.Load(ctx)
	if err != nil {
		return err
	}
	result, err := iceundo.Run(ctx, latest, iceundo.Options{
		SnapshotID: job.Order.AsOf.Version,
		DryRun:     job.DryRun,
		Resources:  job.Resources,
		Admit:      func(state *icetable.State) (policies.Policy, error) { return admit(job, state) },
	})
	return result.Report(job, err)
}

func (t *Table) repair(ctx context.Context, job *format.Job) error {
	latest, _, err := t.readAfresh(ctx, job)
	if err != nil {
		return err
	}
	loss, committed, err := icerepair.Run(ctx, latest, func(loss repair.Loss) (bool, error) {
		if err := loss.CheckConfirmed(job); err != nil || job.DryRun {
			return false, err
		}
		slog.Warn("giving up "+loss.String(), "table", job.TableReport.Label())
		return true, nil
	})
	loss.Report(job)
	if committed != nil {
		job.Report.Versions = []int64{*committed}
		job.ReportVersion(*committed)
	}
	return err
}
