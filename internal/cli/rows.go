package cli

import (
	"github.com/spf13/cobra"

	"github.com/maintainer/maintainer/internal/jobs"
)

func (a *app) expireCommand() *cobra.Command {
	c := a.newJobCommand(jobs.Expire, "Delete the rows that are older than a limit",
		`Deletes exactly the rows whose value in a column is older than a limit. It changes
data. Rows with a null there stay, and a day goes once all of it is too old.

Whole files go without being read. A file across the limit gets a deletion vector
where the table has those, and is otherwise split first.`,
		`  maintainer expire /data/events --column ts --after 90d --dry-run
  maintainer expire /data/events --column day --format yyyyMMdd --after 90d
  maintainer expire events --config policy.yaml`)
	c.Use += " --column C --after D"
	c.override("column", "expire.column", "the `column` that dates a row; a.b for a struct's field")
	c.override("after", "expire.after", "delete the rows that are older than this `duration`, such as 90d")
	c.override("format", "expire.format", "the `pattern` of a column of text or numbers, such as yyyyMMdd or epoch_millis")
	c.override("max-share", "expire.max_share", "fail instead of deleting more than this `share` of the rows (default: 50%)")
	c.override("timezone", "timezone", "the `zone` of the values that name none (default: UTC)")
	return c.Command
}

func (a *app) eraseCommand() *cobra.Command {
	c := a.newJobCommand(jobs.Erase, "Make deleted rows and dropped columns unrecoverable now",
		`Makes every deleted row and dropped column unrecoverable now, in the data files and
in the log, checks that it has, and prints a record. Delete the rows first, with
your own engine.

This ends the table's history, and cannot be undone. Without --yes it shows what
would be lost, and exits 2.

Writers may go on. Only files that the table has let go of are deleted early, and
young files that it does not know are spared and named.`,
		`  maintainer erase /data/customers
  maintainer erase /data/customers --yes --output json > record.json`)
	c.Use += " --yes"
	c.Flags().BoolVar(&c.order.Confirmed, "yes", false, "confirm that the table's history is to be lost")
	return c.Command
}
