package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/parallel"
	"github.com/maintainer/maintainer/internal/text/units"
	"github.com/maintainer/maintainer/policies"
)

func (a *app) pauseCommand() *cobra.Command {
	var period, reason string
	command := &cobra.Command{
		Use:   "pause [TABLE] --for DURATION",
		Short: "Hold every pass off a table, or off a whole policy",
		Args:  oneTableOrLake,
		Long: `Makes run and serve leave a table alone, on any machine. A pass that is already
running stops before its next commit or delete. Commands for one job ignore it.
With --config and no TABLE, it pauses every table that the policy now lists or finds.`,
		Example: `  maintainer pause /data/events --for 6h --reason "backfill"
  maintainer pause --config policy.yaml --for 2h --reason "incident"`,
		RunE: func(command *cobra.Command, args []string) error {
			duration, err := parsePause(period)
			if err != nil {
				return err
			}
			return a.changePauses(command.Context(), args, func(ctx context.Context, table policies.Table) *reports.Table {
				return a.runner.Pause(ctx, table, duration, reason)
			})
		},
	}
	command.Flags().StringVar(&period, "for", "", "`duration` of the pause, such as 6h")
	command.Flags().StringVar(&reason, "reason", "", "`text` that reports and the status page show")
	a.dryRunFlag(command)
	return command
}

func parsePause(period string) (time.Duration, error) {
	if period == "" {
		return 0, errors.New("say how long the pause lasts, as in --for 6h")
	}
	duration, err := units.ParseDuration(period)
	if err != nil {
		return 0, fmt.Errorf("--for: %w", err)
	}
	if duration == 0 {
		return 0, errors.New("--for: it must be above zero; `maintainer resume` ends a pause")
	}
	return duration, nil
}

func (a *app) resumeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "resume [TABLE]",
		Short:   "End a pause, or a back-off",
		Args:    oneTableOrLake,
		Long:    "Lets passes take a table again, after a pause or after repeated failures.\nWith --config and no TABLE, it resumes every table, whoever paused it.",
		Example: "  maintainer resume /data/events\n  maintainer resume --config policy.yaml",
		RunE: func(command *cobra.Command, args []string) error {
			return a.changePauses(command.Context(), args, a.runner.Resume)
		},
	}
	a.dryRunFlag(command)
	return command
}

// pausesAtOnce is high, since a pause is a few small requests, and an incident cannot wait.
const pausesAtOnce = 32

// changePauses pauses or resumes the named table, or else all of the policy's. One that fails does not stop the others.
func (a *app) changePauses(ctx context.Context, args []string, change func(context.Context, policies.Table) *reports.Table) error {
	if len(args) == 1 {
		table, err := a.findTable(ctx, args[0])
		if err != nil {
			return err
		}
		return a.finish(change(ctx, table))
	}
	found, err := a.chooseTables(ctx, nil)
	if err != nil {
		return err
	}
	results := make([]*reports.Table, len(found.Tables))
	// Even after an interrupt every table gets a report, which says whether it was reached.
	err = parallel.Each(context.WithoutCancel(ctx), len(results), pausesAtOnce, func(_ context.Context, i int) error {
		results[i] = change(ctx, found.Tables[i])
		excuseEmptyLog(results[i])
		return nil
	})
	if err != nil {
		return failed(err)
	}
	return a.finish(append(results, reportsOf(found.Misses)...)...)
}
