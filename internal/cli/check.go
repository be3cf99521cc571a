package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/cli/document"
	"github.com/maintainer/maintainer/internal/cli/render"
	"github.com/maintainer/maintainer/internal/formats"
	"github.com/maintainer/maintainer/internal/iceberg/icetable"
	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/operate/check"
	"github.com/maintainer/maintainer/internal/operate/check/icecheck"
	"github.com/maintainer/maintainer/internal/rewrite"
	"github.com/maintainer/maintainer/internal/schedule/format"
	"github.com/maintainer/maintainer/internal/text/printable"
	"github.com/maintainer/maintainer/policies"
)

type checkFlags struct{ deep, repair, yes bool }

func (a *app) checkCommand() *cobra.Command {
	var flags checkFlags
	command := &cobra.Command{
		Use:   "check [TABLE]",
		Short: "Find damage in the metadata and the files",
		Args:  oneTableOrLake,
		Long: `Checks that a Delta table's log is whole, and that its checkpoints and checksums
agree with it. In an Iceberg table it checks the metadata, and the manifests of
every branch and tag. Every live file, delete file and deletion vector must be
there with its size. --deep also decodes every row, and tests the row counts,
statistics and partition values. It is safe beside writers, lists every fault by
file, and exits 1 if there is one. Warnings are what readers put up with, and
leave the exit code at 0. With --config and no TABLE, it checks all the tables.

Only --repair --yes writes. It removes the data files that are gone for certain
from the table, which gives up their rows. Without --yes it shows how many, and
exits 2. It needs a named table, mends no other fault, and never brings a deleted
row back.`,
		Example: `  maintainer check /data/events
  maintainer check /data/events --deep --output json
  maintainer check --config policy.yaml
  maintainer check /data/events --repair         # what would be given up
  maintainer check /data/events --repair --yes`,
		RunE: func(command *cobra.Command, args []string) error {
			if flags.yes && !flags.repair {
				return errors.New("--yes confirms a repair, so it needs --repair")
			}
			if len(args) == 0 && flags.repair {
				return errors.New("--repair gives up rows, so it needs a named table; check the policy without it to see which")
			}
			if len(args) == 0 {
				return a.checkLake(command.Context(), flags.deep)
			}
			table, err := a.findTable(command.Context(), args[0])
			if err != nil {
				return err
			}
			return a.check(command.Context(), table, flags)
		},
	}
	command.Flags().BoolVar(&flags.deep, "deep", false, "read every row, and test the row counts and statistics")
	command.Flags().BoolVar(&flags.repair, "repair", false, "remove missing data files from the table, giving up their rows")
	command.Flags().BoolVar(&flags.yes, "yes", false, "confirm the repair")
	a.dryRunFlag(command)
	return command
}

func (a *app) check(ctx context.Context, table policies.Table, flags checkFlags) error {
	found, outcome := a.findFaults(ctx, table, flags.deep)
	if outcome.Error != "" {
		return a.finish(outcome)
	}
	checked := document.CheckedTable{Table: outcome.Table, Name: outcome.Name, Origin: outcome.Origin, Status: reports.Done, Report: found}
	if flags.repair && found.Has(check.MissingFile) {
		a.repair(ctx, table, flags, &checked)
	}
	if checked.Status == reports.Done && len(checked.Faults) > 0 {
		checked.Status = reports.Failed
	}
	a.code = exitCode(&reports.Table{Status: checked.Status})

	result := document.Check{DryRun: a.runner.DryRun, Tables: []document.CheckedTable{checked}}
	err := a.show(result, func(page *render.Page) { page.Check(checked) })
	if checked.Error != "" {
		a.printError(outcome.Label(), checked.Error)
	}
	return err
}

// findFaults checks a table. The outcome has an error if the check could not be made.
func (a *app) findFaults(ctx context.Context, table policies.Table, deep bool) (found *check.Report, outcome *reports.Table) {
	resources := rewrite.WithDefaults(a.runner.Resources)
	options := check.Options{Deep: deep, Threads: resources.Threads, MemoryBytes: resources.MemoryBytes, SpillDir: resources.SpillDir}
	var bar format.Bar
	if a.runner.NewBar != nil {
		options.Reading = func(total int64) func(int64) {
			bar = a.runner.NewBar("check "+printable.Line(reports.New(table).Label()), total, true)
			return bar.Add
		}
	}
	outcome = formats.Look(ctx, &a.runner.Runner, table, formats.Looks{
		Delta: func(table *delta.Table) (err error) {
			found, err = check.Check(ctx, table, options)
			return err
		},
		Iceberg: func(table *icetable.Table) (err error) {
			found, err = icecheck.Check(ctx, table, options)
			return err
		},
	})
	if bar != nil {
		bar.Close()
	}
	return found, outcome
}

// repair takes the missing files out of the table, and leaves in the result the faults that remain.
func (a *app) repair(ctx context.Context, table policies.Table, flags checkFlags, checked *document.CheckedTable) {
	if checked.Doubtful {
		checked.Error = "nothing was repaired, since " + checked.RecordName() + "'s own faults leave it open which files are live; mend those first"
		return
	}
	report := a.runner.Do(ctx, table, jobs.Order{Job: jobs.Repair, Confirmed: flags.yes})
	if len(report.Jobs) > 0 {
		checked.Repair = report.Jobs[0]
	}
	if report.Error != "" {
		checked.Status = report.Status
		checked.Error = report.Error
	}
	if !report.Touched() {
		return
	}
	remaining, outcome := a.findFaults(ctx, table, flags.deep)
	if outcome.Error != "" {
		checked.Status = reports.Failed
		checked.Error = "the repair was committed, but the check after it failed: " + outcome.Error
		return
	}
	checked.Report = remaining
}
