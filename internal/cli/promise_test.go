package cli

import (
	"fmt"
	"slices"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/maintainer/maintainer/internal/cli/document"
	"github.com/maintainer/maintainer/internal/cli/render"
	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/observe/status"
	"github.com/maintainer/maintainer/internal/testutil/promise"
)

// commands lists them all, in the order of the help.
func commands() []*cobra.Command {
	var walk func(*cobra.Command) []*cobra.Command
	walk = func(command *cobra.Command) []*cobra.Command {
		all := []*cobra.Command{command}
		for _, child := range command.Commands() {
			all = append(all, walk(child)...)
		}
		return all
	}
	root := new(app).root()
	root.InitDefaultCompletionCmd()
	return walk(root)
}

func TestCommandsAndFlags(t *testing.T) {
	lines := []string{fmt.Sprintf("exit codes: %d done, %d failed, %d usage, %d refused", exitDone, exitFailed, exitUsage, exitRefused)}
	for _, command := range commands() {
		path := command.CommandPath()
		lines = append(lines, path)
		for _, alias := range command.Aliases {
			lines = append(lines, path+", also as "+alias)
		}
		command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			lines = append(lines, fmt.Sprintf("%s --%s %s, by default %q", path, flag.Name, flag.Value.Type(), flag.DefValue))
			if flag.Shorthand != "" {
				lines = append(lines, fmt.Sprintf("%s --%s, also as -%s", path, flag.Name, flag.Shorthand))
			}
		})
	}
	promise.Keep(t, "commands", lines)
}

func TestJSONFields(t *testing.T) {
	lines := slices.Concat(
		promise.Fields("jobs", document.Jobs{}),
		promise.Fields("inspect", document.Inspection{}),
		promise.Fields("check", document.Check{}),
		promise.Fields("serve", document.Listing[*status.Table]{}),
		promise.Fields("history", document.Listing[document.History]{}),
		promise.Fields("report", document.Report{}),
		promise.Fields("tables", document.Tables{}),
		promise.Fields("policy explain", document.Listing[document.ExplainedTable]{}),
		promise.Fields("policy validate", document.ValidPolicy{}),
		promise.Fields("demo", document.Demo{}),
		promise.Fields("version", document.Release{}),
	)
	for i, column := range render.CSVColumns {
		lines = append(lines, fmt.Sprintf("report as CSV: column %02d is %s", i+1, column))
	}
	for _, status := range reports.Statuses {
		lines = append(lines, "a status may be "+string(status))
	}
	for _, job := range slices.Concat(jobs.Scheduled, []jobs.Name{jobs.Restore, jobs.Repair, jobs.Undo, jobs.Erase}) {
		lines = append(lines, "a job may be "+string(job))
	}
	promise.Keep(t, "json", lines)
}
