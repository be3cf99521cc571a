package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/maintainer/maintainer/internal/catalog"
	"github.com/maintainer/maintainer/internal/formats"
	"github.com/maintainer/maintainer/internal/schedule/format"
	"github.com/maintainer/maintainer/policies"
)

var readingCommands = []string{"plan", "inspect", "check", "history", "report", "tables", "validate", "explain"}

// addingCommands write new files and commit them. Every file that the table had stays.
var addingCommands = []string{"compact", "zorder", "expire", "purge", "checkpoint"}

func onlyReads(command *cobra.Command) bool {
	// The error means that the command has no such flag.
	repairs, _ := command.Flags().GetBool("repair")
	return slices.Contains(readingCommands, command.Name()) && !repairs
}

// openTable asks a catalog for no more access to a table than the command needs.
func (a *app) openTable(ctx context.Context, table policies.Table) (format.Table, error) {
	onlyPlans := a.makesPasses && table.Settings.Stated().Mode != policies.Apply
	if table.Binding != nil && (a.onlyReads || a.runner.DryRun || onlyPlans) {
		binding := *table.Binding
		binding.Access = catalog.ReadOnly
		table.Binding = &binding
	}
	return formats.Open(ctx, table)
}
