package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/cli/document"
	"github.com/maintainer/maintainer/internal/cli/render"
	"github.com/maintainer/maintainer/internal/deltalog/logdir"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/operate/inspect"
	"github.com/maintainer/maintainer/internal/schedule/discover"
	"github.com/maintainer/maintainer/internal/store/address"
	"github.com/maintainer/maintainer/policies"
)

func (a *app) inspectCommand() *cobra.Command {
	inspector := &inspect.Inspector{Runner: &a.runner}
	var printPolicy, noSample bool
	command := &cobra.Command{
		Use:   "inspect [TABLE_OR_ROOT]",
		Short: "Show the health of a table or a lake, and what to do about it",
		Long: `Shows a table's file sizes, worst partitions, deleted rows, clustering, log,
what vacuum would free, its erasure deadline, features and writers, and gives
advice as commands to paste. Given a folder that is no table, it ranks the
tables beneath it, worst first. So it does for a glob of names, and with no
TABLE for all of the policy or the catalog that --config or --catalog gives.

For an Iceberg table it shows delete files, snapshots, manifests, refs and
partition specs in place of the log.

For one table, and for --print-policy, it reads a few MiB of the data to estimate
what zstd and each effort would save.

It writes nothing, and does not list the table. So what vacuum would free is an
estimate for Delta, and unknown for Iceberg, unless you give --orphans. If a
policy maintains the table, give --config: sizes, retentions and deadlines then
come from it.

With --queries it shows the columns that they filter on, what they read, and the
layouts that would read less. For that it reads a sample of those columns. It does
the same for the filters of the table's own deletes, updates and merges.

The exit code is 0 whatever the health, and 1 if a table cannot be read.`,
		Example: `  maintainer inspect /data/events
  maintainer inspect /data/events --timestamp 2030-01-07T12:00:00Z
  maintainer inspect clicks --config policy.yaml --orphans
  maintainer inspect /data/events --queries history.csv
  maintainer inspect s3://lake
  maintainer inspect --config policy.yaml
  maintainer inspect --catalog glue
  maintainer inspect s3://lake --print-policy > policy.yaml`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 1 {
				return fmt.Errorf("inspect takes one table, or one folder of tables, and got %d", len(args))
			}
			return nil
		},
	}
	asOf := addAsOfFlags(command, "inspect")
	command.Flags().BoolVar(&inspector.Orphans, "orphans", false, "list the table's files, to count orphans and exactly what vacuum would free")
	command.Flags().BoolVar(&printPolicy, "print-policy", false, "print only a starter policy, which plans and changes nothing")
	command.Flags().BoolVar(&noSample, "no-sample", false, "open no data file, and so leave out what a rewrite would save")
	a.queriesFlag(command)
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		inspector.AsOf, err = asOf.parse()
		if err != nil {
			return err
		}
		if !inspector.AsOf.IsLatest() && command.Flags().Changed("queries") {
			return errors.New("--queries is about the present; leave out --version or --timestamp")
		}
		if !inspector.AsOf.IsLatest() && (inspector.Orphans || printPolicy) {
			return errors.New("--orphans and --print-policy are about the present; leave out --version or --timestamp")
		}
		inspector.SamplesTable = !noSample
		inspector.SamplesLake = !noSample && printPolicy
		inspector.Flags = inspect.Flags{Config: a.flags.config, Catalog: a.flags.catalog, Commit: a.flags.commit, AcceptWriters: a.flags.acceptWriters}
		if len(args) == 0 && a.chosenCatalog == nil {
			return a.inspectPolicy(command.Context(), inspector, printPolicy)
		}
		if len(args) == 0 {
			args = []string{a.wholeCatalog()}
		}
		found, err := a.findTables(command.Context(), args)
		if err != nil {
			return err
		}
		if len(found.Misses) > 0 || found.Tables[0].Found {
			return a.inspectNames(command.Context(), inspector, args[0], found, printPolicy)
		}
		return a.inspect(command.Context(), inspector, found.Tables[0], printPolicy)
	}
	return command
}

// inspect takes the location for a table, and if it is none, for a folder of tables.
func (a *app) inspect(ctx context.Context, inspector *inspect.Inspector, table policies.Table, printPolicy bool) (err error) {
	named := inspector.Table(ctx, table)
	isRoot := named.Outcome.NotATable
	if named.Error != "" && !isRoot {
		return a.finish(named.Outcome)
	}
	result := document.Inspection{Tables: []*inspect.Report{named}}
	if isRoot {
		result.Tables, err = a.inspectRoot(ctx, inspector, table.Location)
		if err != nil {
			return err
		}
	}
	if len(result.Tables) == 0 {
		named.Outcome.Error = whyNoTable(table.Location)
		return a.finish(named.Outcome)
	}

	return a.showInspection(inspector, named.Table, result, isRoot, printPolicy)
}

// inspectNames ranks the tables that a glob of names has found.
func (a *app) inspectNames(ctx context.Context, inspector *inspect.Inspector, names string, found discover.Result, printPolicy bool) error {
	if inspector.AsOf.Version != nil {
		return errors.New("--version is for one table, and this is a glob of names; name one, or use --timestamp")
	}
	ranked, err := inspector.Lake(ctx, found.Tables, reportsOf(found.Misses))
	if err != nil {
		return failed(err)
	}
	return a.showInspection(inspector, names, document.Inspection{Tables: ranked, Search: a.searched}, true, printPolicy)
}

func (a *app) showInspection(inspector *inspect.Inspector, subject string, result document.Inspection, isLake, printPolicy bool) error {
	var outcomes []*reports.Table
	for _, report := range result.Tables {
		outcomes = append(outcomes, report.Outcome)
	}
	a.code = exitCode(outcomes...)
	defer a.printErrors(outcomes)
	switch {
	case printPolicy:
		return a.showStarterPolicy(inspector, subject, result)
	case isLake:
		return a.show(result, func(page *render.Page) {
			page.Lake(subject, result.Tables, inspector.StarterCommand(subject))
			page.Skipped(result.Search)
		})
	default:
		return a.show(result, func(page *render.Page) { page.Inspection(result.Tables[0]) })
	}
}

func (a *app) showStarterPolicy(inspector *inspect.Inspector, location string, result document.Inspection) error {
	policy, listed := inspector.StarterPolicy(result.Tables)
	if listed == 0 && a.code == exitDone {
		a.printError(location, "no table here can be maintained, so the policy lists none")
		a.code = exitRefused
	}
	if a.flags.output == formatJSON {
		result.Policy = policy
		return a.printJSON(result)
	}
	return a.print(policy)
}

func (a *app) inspectRoot(ctx context.Context, inspector *inspect.Inspector, root string) ([]*inspect.Report, error) {
	tables, misses := a.search().Under(ctx, root)
	// A log folder with nothing in it makes the root pass for a table.
	if len(tables) == 1 && tables[0].ID() == (policies.Table{Location: root}).ID() {
		return nil, nil
	}
	if len(tables) > 0 && inspector.AsOf.Version != nil {
		return nil, errors.New("--version is for one table, and this is a folder of tables; name one, or use --timestamp")
	}
	for i := range tables {
		tables[i] = a.flags.override(tables[i])
	}
	results, err := inspector.Lake(ctx, tables, reportsOf(misses))
	return results, failed(err)
}

func whyNoTable(location string) string {
	if isMissingFolder(location) {
		return fmt.Sprintf("%v: there is no such folder", delta.ErrNotATable)
	}
	return fmt.Sprintf("%v, and there is none beneath it; give a folder that holds %s or Iceberg's metadata, or one above such folders", delta.ErrNotATable, logdir.Dir)
}

func isMissingFolder(location string) bool {
	disk, err := address.ParseAs(address.Disk, location)
	if err != nil {
		return false
	}
	_, err = os.Stat(disk.Path)
	return errors.Is(err, fs.ErrNotExist)
}
