package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/text/invalid"
	"github.com/maintainer/maintainer/internal/text/units"
	"github.com/maintainer/maintainer/policies"
)

// A jobCommand runs one job on one table.
type jobCommand struct {
	*cobra.Command
	order jobs.Order

	// overrides maps flags to the policy keys that they set.
	overrides map[string]string
}

func (a *app) newJobCommand(job jobs.Name, short, long, example string) *jobCommand {
	c := &jobCommand{order: jobs.Order{Job: job}, overrides: map[string]string{}}
	c.Command = &cobra.Command{
		Use:     string(job) + " TABLE",
		Short:   short,
		Long:    long,
		Example: example,
		Args:    oneTable,
		RunE: func(command *cobra.Command, args []string) error {
			table, err := a.findTable(command.Context(), args[0])
			if err != nil {
				return err
			}
			table.Settings, err = c.applyOverrides(table.Settings)
			if err != nil {
				return err
			}
			if err := c.parseRetention(); err != nil {
				return err
			}
			return a.finish(a.runner.Do(command.Context(), table, c.order))
		},
	}
	a.dryRunFlag(c.Command)
	return c
}

func oneTable(command *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("%s takes one table, as a path or a name in the policy file, and got %d", command.Name(), len(args))
	}
	return nil
}

// oneTableOrLake lets a command go without a table where a policy or a catalog gives them all.
func oneTableOrLake(command *cobra.Command, args []string) error {
	if len(args) > 1 {
		return fmt.Errorf("%s takes one table, or with --config none for all of the policy's, and got %d", command.Name(), len(args))
	}
	return nil
}

func (a *app) dryRunFlag(command *cobra.Command) {
	command.Flags().BoolVarP(&a.runner.DryRun, "dry-run", "n", false, "show what would be done, and write nothing")
}

func (c *jobCommand) override(flag, key, usage string) {
	c.Flags().String(flag, "", usage)
	c.overrides[flag] = key
}

func (c *jobCommand) applyOverrides(settings policies.Settings) (_ policies.Settings, err error) {
	for name, key := range c.overrides {
		flag := c.Flags().Lookup(name)
		if !flag.Changed {
			continue
		}
		settings, err = settings.With(key, flag.Value.String())
		if err != nil {
			return settings, fmt.Errorf("--%s: %w", name, err)
		}
	}
	if c.Flags().Changed("queries") && !c.Flags().Changed("by") && !c.Flags().Changed("auto") {
		// A sort has no other use for queries. The value is valid, so this cannot fail.
		settings, _ = settings.With("zorder.auto", "true")
	}
	if c.Flags().Changed("commit") {
		// On the command line, the promise that nobody else writes is for now, not for the policy's window.
		return settings.With("window", "always")
	}
	return settings, nil
}

func (c *jobCommand) parseRetention() error {
	if !c.Flags().Changed("retain") {
		return nil
	}
	period, err := units.ParseDuration(c.Flags().Lookup("retain").Value.String())
	if err != nil {
		return invalid.Mark(fmt.Errorf("--retain: %w", err))
	}
	c.order.Retention.Period = &period
	return nil
}

func (c *jobCommand) outputFlags() {
	c.override("target-size", "compact.target_size", "`size` of the files written (default: the table's, or 256MiB)")
	c.override("bloom-filter", "compact.bloom_filter", "the `columns` that get Parquet bloom filters")
	c.override("compression", "compact.compression", "`codec`: zstd, snappy, gzip, lz4_raw, lz4, brotli or none (default: as the inputs)")
	c.override("effort", "compact.effort", "the `effort` that goes into small files: fast, balanced or smallest (default: balanced)")
}

func (c *jobCommand) rewriteFlags() {
	c.outputFlags()
	c.override("where", "compact.where", "only the partitions that meet this SQL `condition`")
	c.Flags().BoolVar(&c.order.Full, "full", false, "rewrite every live file")
	c.Flags().Bool("outdated", false, "also rewrite files that are over twice the target size, or lack the codec or bloom filters")
	c.overrides["outdated"] = "compact.outdated"
}

func (c *jobCommand) retentionFlags() {
	c.Flags().String("retain", "", "keep this `duration` of history, such as 14d (default: the table's)")
	c.Flags().BoolVar(&c.order.Retention.AllowShort, "allow-short-retention", false, "allow a retention below the table's own")
}

func (a *app) compactCommand() *cobra.Command {
	c := a.newJobCommand(jobs.Compact, "Merge small files",
		"Merges the small files of each partition, and rewrites files with many deleted\nrows. The commit changes no row, so streams and change feeds skip it.",
		`  maintainer compact /data/events
  maintainer compact /data/events --where "day >= current_date - 7"
  maintainer compact /data/events --outdated --compression zstd`)
	c.Aliases = []string{"optimize"}
	c.rewriteFlags()
	return c.Command
}

func (a *app) zorderCommand() *cobra.Command {
	c := a.newJobCommand(jobs.ZOrder, "Cluster rows so that queries skip more files",
		"Sorts rows along a curve over the given columns, or the table's own keys or sort order.\nFiles that are already in that order stay, so with no new data it commits nothing.",
		`  maintainer zorder /data/events --by user_id,ts
  maintainer zorder /data/events --by device.os,ts --curve hilbert --full
  maintainer zorder /data/events --auto --queries /logs/spark-events`)
	c.Aliases = []string{"cluster"}
	c.override("by", "zorder.by", "the `columns` to cluster by, with commas; a.b for a struct's field")
	c.Flags().Bool("auto", false, "choose the columns and their weights from the table's queries and its own commits")
	c.overrides["auto"] = "zorder.auto"
	a.queriesFlag(c.Command)
	c.override("curve", "zorder.curve", "the `curve`: zorder, hilbert or linear (default: zorder, and hilbert on a clustered table)")
	c.override("weights", "zorder.weights", "each column's share of the curve, as `numbers` such as 3,1 (default: equal)")
	c.MarkFlagsMutuallyExclusive("auto", "weights")
	c.override("cube-size", "zorder.cube_size", "the `size` of data that is sorted and committed together (default: 8GiB)")
	c.rewriteFlags()
	return c.Command
}

func (a *app) purgeCommand() *cobra.Command {
	c := a.newJobCommand(jobs.Purge, "Rewrite files that hold deleted rows or dropped columns",
		"Rewrites every file that still holds a deleted row or a dropped column. The old\nfiles go once a vacuum finds them past the retention.",
		"  maintainer purge /data/customers")
	c.outputFlags()
	return c.Command
}

func (a *app) checkpointCommand() *cobra.Command {
	c := a.newJobCommand(jobs.Checkpoint, "Checkpoint the latest version, or merge its manifests",
		"Writes a checkpoint of the latest version, so that readers need not replay the log.\n"+
			"On an Iceberg table it merges the small manifests, grouped by partition.",
		"  maintainer checkpoint /data/events")
	c.Aliases = []string{"rewrite-manifests"}
	return c.Command
}

func (a *app) cleanLogCommand() *cobra.Command {
	c := a.newJobCommand(jobs.CleanLog, "Delete expired log entries, or expire snapshots",
		"Deletes the commits and checkpoints that no version within the log's retention\nneeds. Time travel to earlier versions ends.\n\n"+
			"On an Iceberg table it expires snapshots and aged refs, and leaves their files to\n"+
			"vacuum. It keeps what Flink, Kafka Connect and streaming readers need, unless\n--allow-short-retention is given.",
		"  maintainer clean-log /data/events --dry-run\n  maintainer clean-log /data/events --retain 90d")
	c.Aliases = []string{"expire-snapshots"}
	c.retentionFlags()
	return c.Command
}

func (a *app) vacuumCommand() *cobra.Command {
	c := a.newJobCommand(jobs.Vacuum, "Delete files past the retention",
		"Deletes the data files that were removed, or never committed, longer ago than\nthe retention. This cannot be undone. It writes no commit.\n\n"+
			"On an Iceberg table it deletes the files that nothing reaches, once they are older\n"+
			"than the retention of 3 days. Those that an expiry has freed stay for an hour,\nunless --allow-short-retention is given.",
		"  maintainer vacuum /data/events --dry-run\n  maintainer vacuum /data/events --retain 30d\n  maintainer vacuum /data/events --lite")
	c.Aliases = []string{"remove-orphan-files"}
	c.retentionFlags()
	c.Flags().BoolVar(&c.order.Lite, "lite", false, "find files in the log, without listing the table (an Iceberg table is always listed)")
	return c.Command
}
