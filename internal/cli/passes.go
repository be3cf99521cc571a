package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/maintainer/maintainer/internal/cli/document"
	"github.com/maintainer/maintainer/internal/cli/render"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/observe/savings"
	"github.com/maintainer/maintainer/internal/schedule/lake"
	"github.com/maintainer/maintainer/internal/schedule/shard"
	"github.com/maintainer/maintainer/policies"
)

// A passCommand makes one pass over some tables. It is run, or with no writes plan.
type passCommand struct {
	passFlags
	shard    string
	metrics  metricsFlags
	planOnly bool
	force    bool
	quiet    bool
}

func (a *app) runCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "run [TABLE...]",
		Short: "Do every job that is due, then exit",
		Long: `Makes one pass over the tables of a policy file, or over the named ones.
On each it purges, clusters or compacts, vacuums, checkpoints and cleans the log,
as far as each job is due. In Iceberg the last two merge manifests and expire
snapshots. A table that fails does not stop the others.`,
		Example: `  maintainer run --config policy.yaml
  maintainer run /data/events /data/orders
  maintainer run --config policy.yaml clicks --only compact,checkpoint
  maintainer run --config policy.yaml --force --quiet
  maintainer run --config policies/ --shard 0/4 --run-time 50m`,
	}
	c := &passCommand{}
	a.addPass(command, c)
	a.dryRunFlag(command)
	c.metrics.register(command.Flags())
	return command
}

func (a *app) planCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "plan [TABLE...]",
		Short:   "Show what run would do, and why",
		Long:    "Shows each job that run would do, why it is due, and its files and bytes.\nIt writes nothing.",
		Example: "  maintainer plan --config policy.yaml\n  maintainer plan /data/events --output json",
	}
	a.addPass(command, &passCommand{planOnly: true})
	a.queriesFlag(command)
	return command
}

// addPass gives a command the flags and the body of a pass.
func (a *app) addPass(command *cobra.Command, c *passCommand) {
	c.register(command.Flags())
	command.Flags().StringVar(&c.shard, "shard", "", "do one share of the work: `I/N` with I from 0, or N alone with I from JOB_COMPLETION_INDEX")
	command.Flags().BoolVar(&c.force, "force", false, "ignore each job's every, and a back-off; a window and a pause still hold")
	command.Flags().BoolVarP(&c.quiet, "quiet", "q", false, "print only the tables where something happened")
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		if command.Flags().Changed("shard") {
			a.runner.Shard, err = shard.Parse(c.shard)
			if err != nil {
				return fmt.Errorf("--shard: %w", err)
			}
		}
		return a.runPass(command.Context(), c, args)
	}
}

func (a *app) runPass(ctx context.Context, c *passCommand, args []string) error {
	started := time.Now()
	if err := c.metrics.validate(); err != nil {
		return err
	}
	a.runner.DryRun = a.runner.DryRun || c.planOnly
	a.runner.Measure = c.metrics.wanted()
	lakePass, err := c.pass(a.runner, a.limits)
	if err != nil {
		return err
	}
	lakePass.Started = started
	found, err := a.chooseTables(ctx, args)
	if err != nil {
		return err
	}
	defer a.runner.Notifier.Finish()
	if len(args) == 0 {
		a.notifyOfSearch(found)
	}
	tables := slices.DeleteFunc(slices.Clone(found.Tables), func(table policies.Table) bool { return !a.runner.Takes(table) })

	results := passOver(ctx, lakePass, tables, insistence{named: len(args) > 0, forced: c.force})
	exportErr := c.metrics.export(ctx, finishedPass{config: a.config, shard: a.runner.Shard, found: found, tables: tables, results: results})
	if err := a.finishPass(append(results, reportsOf(found.Misses)...), c.quiet); err != nil {
		return err
	}
	if exportErr != nil {
		a.printError("", exportErr.Error())
		a.code = exitFailed
	}
	return nil
}

// finishPass is finish, with totals, and with advice for each table whose pass ended at a refused rewrite.
func (a *app) finishPass(tables []*reports.Table, quiet bool) error {
	a.code = exitCode(tables...)
	result := document.Jobs{DryRun: a.runner.DryRun, Tables: tables, Search: a.searched, Totals: new(savings.OfPass(a.runner.DryRun, tables...))}
	if quiet {
		result.Tables = slices.DeleteFunc(slices.Clone(tables), isUneventful)
	}
	var err error
	if !quiet || len(result.Tables) > 0 || a.flags.output == formatJSON {
		err = a.showJobs(result)
	}
	for _, table := range tables {
		message := table.Error
		if advice := render.AfterRefusal(table); advice != "" {
			message += "\n" + advice
		}
		if message != "" {
			a.printError(table.Label(), message)
		}
	}
	return err
}

// isUneventful is true for a table that was neither changed nor given a plan, and has no fault.
func isUneventful(table *reports.Table) bool {
	hasPlan := table.Status == reports.Planned || savings.OfPass(true, table).HasChanges()
	hasChanged := table.Touched() || savings.Done(table).HasChanges()
	return !hasPlan && !hasChanged && table.Error == "" && !table.IsFailing()
}

// An insistence is how far the command line overrules what would put a job off.
type insistence struct {
	// named tables are tried even if they are backing off.
	named bool

	// forced does that for all tables, and ignores each job's every.
	forced bool
}

// passOver makes a pass, and returns the reports in the order of the tables.
func passOver(ctx context.Context, lakePass lake.Pass, tables []policies.Table, insists insistence) []*reports.Table {
	wholeLake := lake.New()
	members := make([]lake.Table, len(tables))
	for i, table := range tables {
		members[i] = wholeLake.Add(table)
		members[i].Force = insists.forced || (insists.named && !table.Found)
		members[i].IgnoresEvery = insists.forced
	}
	results := make([]*reports.Table, len(tables))
	lakePass.Done = func(i int, report *reports.Table) {
		excuseEmptyLog(report)
		results[i] = report
	}
	wholeLake.Run(ctx, lakePass, members)
	return results
}
