package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/maintainer/maintainer/internal/pass"
	"github.com/maintainer/maintainer/internal/suggest"
	"github.com/maintainer/maintainer/policies"
)

func (a *app) runCommand() *cobra.Command {
	command := a.passCommand(false)
	command.Use, command.Short = "run [TABLE...]", "Do every job that is due, then exit"
	command.Long = `Makes one pass over the tables of a policy file, or over the named ones.
On each it purges, clusters or compacts, vacuums, checkpoints and cleans the log,
as far as each job is due. A table that fails does not stop the others.`
	command.Example = `  maintainer run --config policy.yaml
  maintainer run /data/events /data/orders
  maintainer run --config policy.yaml clicks --only compact,checkpoint`
	a.dryRunFlag(command)
	return command
}

func (a *app) planCommand() *cobra.Command {
	command := a.passCommand(true)
	command.Use, command.Short = "plan [TABLE...]", "Show what run would do, and why"
	command.Long = "Shows each job that run would do, why it is due, and its files and bytes.\nIt writes nothing."
	command.Example = "  maintainer plan --config policy.yaml\n  maintainer plan /data/events --output json"
	return command
}

func (a *app) passCommand(plan bool) *cobra.Command {
	var only []string
	command := &cobra.Command{RunE: func(command *cobra.Command, args []string) error {
		jobs, err := parseJobs(only)
		if err != nil {
			return err
		}
		tables, err := a.chooseTables(args)
		if err != nil {
			return err
		}
		a.runner.DryRun = a.runner.DryRun || plan
		return a.finish(a.passOver(command.Context(), tables, jobs))
	}}
	command.Flags().StringSliceVar(&only, "only", nil, "only these `jobs`: "+strings.Join(jobNames(), ", "))
	return command
}

func (a *app) passOver(ctx context.Context, tables []policies.Table, only []pass.Job) []*pass.TableReport {
	reports := []*pass.TableReport{}
	for _, table := range tables {
		report := a.runner.Pass(ctx, table, only)
		if reports = append(reports, report); report.Status == pass.Interrupted {
			break
		}
	}
	return reports
}

func (a *app) chooseTables(args []string) ([]policies.Table, error) {
	switch {
	case len(args) == 0 && a.flags.config == "":
		return nil, errors.New("name a table, or give a policy file with --config")
	case len(args) == 0 && len(a.config.Tables) == 0:
		return nil, policies.Invalid(fmt.Errorf("%s lists no tables; add them under `tables`, or name one", a.flags.config))
	case len(args) == 0:
		tables := slices.Clone(a.config.Tables)
		for i := range tables {
			var err error
			if tables[i], err = a.flags.override(tables[i]); err != nil {
				return nil, err
			}
		}
		return tables, nil
	}
	var tables []policies.Table
	for _, arg := range args {
		table, err := a.findTable(arg)
		if err != nil {
			return nil, err
		}
		tables = append(tables, table)
	}
	return tables, nil
}

func jobNames() []string {
	var names []string
	for _, job := range pass.Jobs {
		names = append(names, string(job))
	}
	return names
}

func parseJobs(names []string) ([]pass.Job, error) {
	aliases := map[string]pass.Job{"optimize": pass.Compact, "cluster": pass.ZOrder, "clean_log": pass.CleanLog}
	var jobs []pass.Job
	for _, name := range names {
		name = strings.ToLower(strings.TrimSpace(name))
		job, isAlias := aliases[name]
		if !isAlias {
			job = pass.Job(name)
		}
		if !slices.Contains(pass.Jobs, job) {
			return nil, fmt.Errorf("--only: there is no job %q; %s", name, suggest.Among(name, jobNames()))
		}
		jobs = append(jobs, job)
	}
	return jobs, nil
}
