package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/maintainer/maintainer/internal/jobs"
)

func (a *app) restoreCommand() *cobra.Command {
	c := a.newJobCommand(jobs.Restore, "Make an earlier version current again",
		`Makes an earlier version current again. It changes data: rows written since are
removed. It first proves that every file is there. The versions in between stay
in the history. It warns of the writes that it discards. To take back only a
rewrite and keep later writes, use undo.

On a Delta table it commits a new version with the rows, schema and properties of
the earlier one, and streams see that.

On an Iceberg table it moves the branch main back to a snapshot, and leaves the
schema and properties as they are. It fails if a writer commits meanwhile.`,
		`  maintainer restore /data/events --version 41 --dry-run
  maintainer restore /data/events --timestamp 2030-01-07T12:00:00Z`)
	c.Use += " (--version N | --timestamp T)"
	asOf := addAsOfFlags(c.Command, "restore")
	c.Flags().BoolVar(&c.order.Retention.AllowShort, "allow-short-retention", false, "restore files that a vacuum could be deleting now")
	c.PreRunE = func(*cobra.Command, []string) (err error) {
		c.order.AsOf, err = asOf.parse()
		if err == nil && c.order.AsOf.IsLatest() {
			return errors.New("say what to restore, with --version or --timestamp; `maintainer history` lists the versions")
		}
		return err
	}
	return c.Command
}

func (a *app) undoCommand() *cobra.Command {
	c := a.newJobCommand(jobs.Undo, "Take back one rewrite, and keep later writes",
		`Puts back the files that one compaction or sort of maintainer's has replaced, by
default the last. The commit changes no row, so later writes stay.

It does so for each bin whose new files are untouched and whose old files are safe
from vacuum, and names the others. A file with deleted rows never comes back.`,
		`  maintainer undo /data/events --dry-run
  maintainer undo /data/events --version 42`)
	c.Use += " [--version N]"
	version := c.Flags().Int64("version", 0, "undo only the commit with this `number`, which for Iceberg is a snapshot id")
	c.Flags().BoolVar(&c.order.Retention.AllowShort, "allow-short-retention", false, "put back files that a vacuum could be deleting now")
	c.PreRun = func(*cobra.Command, []string) {
		if c.Flags().Changed("version") {
			c.order.AsOf.Version = version
		}
	}
	return c.Command
}
