// Package cli is the command line: flags in, reports and an exit code out.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/maintainer/maintainer/internal/catalog"
	"github.com/maintainer/maintainer/internal/catalog/open"
	"github.com/maintainer/maintainer/internal/cli/document"
	"github.com/maintainer/maintainer/internal/formats"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/schedule/pass"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/internal/version"
	"github.com/maintainer/maintainer/policies"
)

// app is one run of the program.
type app struct {
	stdout, stderr io.Writer
	flags          commonFlags
	config         *policies.Config

	// limits are the policy's, with the common flags on top.
	limits policies.Limits

	runner pass.Runner

	// catalogs outlast a reload. chosenCatalog is the one that --catalog gave, or nil.
	catalogs      *open.Clients
	chosenCatalog *catalog.Config

	// searched is what the command's search of catalogs has passed over.
	searched document.Search

	// These say whether the command only reads, whether it only adds to a table's history, and whether it makes passes.
	onlyReads   bool
	onlyAdds    bool
	makesPasses bool

	// code is the exit code of a command that returns no error.
	code int
}

// Main runs the program and returns its exit code.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// Once the first signal has come, a second one ends the process at once.
	context.AfterFunc(ctx, stop)
	return execute(ctx, os.Args[1:], os.Stdout, os.Stderr)
}

// execute runs one command line and returns its exit code.
func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	a := &app{stdout: stdout, stderr: stderr, catalogs: new(open.Clients)}
	defer a.catalogs.Close()
	a.runner.Open = a.openTable
	a.runner.Recognize = formats.Recognize
	root := a.root()
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return a.code
	}

	a.printError("", err.Error())
	if outputFormatIn(args) == formatJSON {
		// If this cannot be written either, the exit code still says that the command failed.
		_ = a.printJSON(document.Jobs{Tables: []*reports.Table{}, Error: err.Error(), Faults: policyFaultsIn(err)})
	}
	if errors.Is(err, table.ErrRefused) {
		return exitRefused
	}
	if errors.As(err, new(failure)) {
		return exitFailed
	}
	if !errors.Is(err, policies.ErrInvalid) && a.flags.logFormat != formatJSON {
		fmt.Fprintf(stderr, "See `%s --help`.\n", command.CommandPath())
	}
	return exitUsage
}

// outputFormatIn parses --output alone, since a command's own parsing stops at its first bad flag.
func outputFormatIn(args []string) string {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.SetOutput(io.Discard)
	format := flags.StringP("output", "o", os.Getenv(variableOf("output")), "")
	// The command has reported whatever is wrong with the arguments.
	_ = flags.Parse(args)
	return strings.ToLower(*format)
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "maintainer",
		Short: "Keep Delta Lake and Iceberg tables fast and small",
		Long: `maintainer compacts, clusters, checkpoints and vacuums Delta Lake and Apache
Iceberg tables, safely beside live writers.

Exit codes: 0 done or nothing to do, 1 something failed, 2 bad usage or policy,
3 the table was refused and is untouched.`,
		Example: `  maintainer demo                       # try it on a small, messy lake
  maintainer plan /data/events          # what is due, and why
  maintainer run --config policy.yaml   # do all that is due`,
		Version:       version.Number(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	a.flags.register(root.PersistentFlags())
	addGroup(root, "Whole passes:", a.runCommand(), a.serveCommand(), a.planCommand(), a.pauseCommand(), a.resumeCommand())
	addGroup(root, "Policies:", a.tablesCommand(), a.policyCommand())
	addGroup(root, "One job, now:",
		a.compactCommand(), a.zorderCommand(), a.expireCommand(), a.purgeCommand(), a.checkpointCommand(), a.cleanLogCommand(), a.vacuumCommand(), a.eraseCommand())
	addGroup(root, "See, trust and undo:", a.inspectCommand(), a.checkCommand(), a.historyCommand(), a.reportCommand(), a.undoCommand(), a.restoreCommand())
	root.AddCommand(a.demoCommand(), a.versionCommand())
	root.PersistentPreRunE = func(command *cobra.Command, _ []string) error { return a.setUp(command) }
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, command := range commands {
		command.GroupID = title
		root.AddCommand(command)
	}
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if a.flags.output == formatJSON {
				return a.printJSON(document.Release{Version: version.Number()})
			}
			return a.print("maintainer " + version.Number() + "\n")
		},
	}
}
