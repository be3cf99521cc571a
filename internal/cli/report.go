package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/cli/document"
	"github.com/maintainer/maintainer/internal/cli/render"
	"github.com/maintainer/maintainer/internal/formats"
	"github.com/maintainer/maintainer/internal/iceberg/icetable"
	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/observe/savings"
	"github.com/maintainer/maintainer/internal/operate/report"
	"github.com/maintainer/maintainer/internal/parallel"
	"github.com/maintainer/maintainer/internal/text/units"
	"github.com/maintainer/maintainer/policies"
)

func (a *app) reportCommand() *cobra.Command {
	var since, until string
	command := &cobra.Command{
		Use:   "report [TABLE...]",
		Short: "Show what maintenance did and saved in a period",
		Long: `Shows, for the tables of a policy or the named ones, the files and bytes before and
after, the storage that was freed, what queries read, and the time and requests
spent. With prices in the policy it estimates money too. It goes by each table's
log and by the history that passes keep there, and writes nothing. What a single
vacuum, clean-log or erase has freed is in neither, and so is not counted.

--output also takes csv.`,
		Example: `  maintainer report --config policy.yaml
  maintainer report /data/events --since 30d
  maintainer report --config policy.yaml --since 2030-01-01 --until 2030-02-01 --output csv`,
		Annotations: map[string]string{writesCSV: "yes"},
		RunE: func(command *cobra.Command, args []string) error {
			period, err := parsePeriod(since, until, time.Now())
			if err != nil {
				return err
			}
			return a.report(command.Context(), args, period)
		},
	}
	command.Flags().StringVar(&since, "since", "7d", "the period's start: a duration before now, or a date or `time`, in UTC unless it has an offset")
	command.Flags().StringVar(&until, "until", "", "the `time` before which the period ends, written like --since (default: now)")
	return command
}

func parsePeriod(since, until string, now time.Time) (period savings.Period, err error) {
	period.Since, err = parseMoment(since, now)
	if err != nil {
		return period, fmt.Errorf("--since: %w", err)
	}
	if period.Since.After(now) {
		return period, errors.New("--since is in the future; give a duration such as 30d, or an earlier date")
	}
	if until == "" {
		return period, nil
	}
	period.Until, err = parseMoment(until, now)
	if err != nil {
		return period, fmt.Errorf("--until: %w", err)
	}
	if !period.Until.After(period.Since) {
		return period, fmt.Errorf("--until is not after the period's start, %s; give an earlier --since", period.Since.Format(time.RFC3339))
	}
	return period, nil
}

func parseMoment(text string, now time.Time) (time.Time, error) {
	if ago, err := units.ParseDuration(text); err == nil {
		return now.Add(-ago).UTC().Truncate(time.Millisecond), nil
	}
	instants, err := jobs.AsOf{Timestamp: text}.Instants()
	if err != nil {
		return time.Time{}, fmt.Errorf("%q is neither a duration such as 30d, nor a time such as 2030-01-07 or 2030-01-07T12:00:00Z", text)
	}
	return instants[0].UTC(), nil
}

func (a *app) report(ctx context.Context, args []string, period savings.Period) error {
	found, err := a.chooseTables(ctx, args)
	if err != nil {
		return err
	}
	outcomes := make([]*reports.Table, len(found.Tables))
	summaries := make([]savings.Summary, len(found.Tables)+len(found.Misses))
	err = parallel.Each(ctx, len(found.Tables), tablesReadAtOnce, func(ctx context.Context, i int) error {
		summaries[i], outcomes[i] = a.summarize(ctx, found.Tables[i], period)
		return nil
	})
	if err != nil {
		return failed(err)
	}
	outcomes = append(outcomes, reportsOf(found.Misses)...)
	a.code = exitCode(outcomes...)
	defer a.printErrors(outcomes)

	result := a.reportOf(period, outcomes, summaries)
	if a.flags.output == formatCSV {
		return failed(render.ReportAsCSV(a.stdout, result))
	}
	return a.show(result, func(page *render.Page) { page.Report(result) })
}

func (a *app) summarize(ctx context.Context, table policies.Table, period savings.Period) (summary savings.Summary, outcome *reports.Table) {
	outcome = formats.Look(ctx, &a.runner.Runner, table, formats.Looks{
		Delta: func(table *delta.Table) (err error) {
			summary, err = report.Delta(ctx, table, period)
			return err
		},
		Iceberg: func(table *icetable.Table) (err error) {
			summary, err = report.Iceberg(ctx, table, period)
			return err
		},
	})
	if outcome.Error == "" {
		outcome.Status = reports.Done
	}
	excuseEmptyLog(outcome)
	return summary, outcome
}

// reportOf puts first the tables that have lost the most files.
func (a *app) reportOf(period savings.Period, outcomes []*reports.Table, summaries []savings.Summary) document.Report {
	result := document.Report{Period: period, Tables: []document.ReportedTable{}, Search: a.searched}
	for i, outcome := range outcomes {
		result.Totals.Add(summaries[i].Totals)
		result.Tables = append(result.Tables, document.ReportedTable{
			Table:    outcome.Table,
			Name:     outcome.Name,
			Origin:   outcome.Origin,
			Status:   outcome.Status,
			Error:    outcome.Error,
			Summary:  summaries[i],
			Estimate: summaries[i].Estimate(a.config.Prices),
		})
	}
	result.Estimate = result.Totals.Estimate(a.config.Prices)
	slices.SortStableFunc(result.Tables, func(x, y document.ReportedTable) int {
		return cmp.Or(cmp.Compare(y.FilesRemoved-y.FilesAdded, x.FilesRemoved-x.FilesAdded), cmp.Compare(y.BytesFreed, x.BytesFreed))
	})
	return result
}
