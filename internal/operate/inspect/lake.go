package inspect

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/semaphore"

	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/parallel"
	"github.com/maintainer/maintainer/internal/text/units"
	"github.com/maintainer/maintainer/policies"
)

const (
	maxTablesAtOnce = 16

	// Beside its list of files, an inspection may hold this much of the log.
	logBytes = 32 * units.MiB
)

// A severity is how badly a table needs attention.
type severity int

const (
	notATable severity = iota - 1
	healthy
	untidy
	failing
	overdue
	unreadable
)

// trouble is what ranks a table.
type trouble struct {
	severity severity

	// savedBytes are what the table's readers would save in a month, where queries tell.
	savedBytes float64

	// needlessFiles are the data and log files that a query would not have to open after maintenance.
	needlessFiles float64

	// needlessBytes are what vacuum and log clean-up would free.
	needlessBytes int64

	problems []string
}

// Lake inspects tables side by side, and ranks them worst first. unsearched are
// the folders that could not be searched, which rank with the tables that cannot be read.
func (in *Inspector) Lake(ctx context.Context, tables []policies.Table, unsearched []*reports.Table) ([]*Report, error) {
	// The tables' lists of files share half of the memory.
	budget := max(in.Runner.Resources.MemoryBytes/2, 1)
	memory := semaphore.NewWeighted(budget)
	tablesAtOnce := int(min(budget/logBytes, maxTablesAtOnce))
	results := make([]*Report, len(tables))
	err := parallel.Each(ctx, len(tables), tablesAtOnce, func(ctx context.Context, n int) error {
		var held int64
		defer func() { memory.Release(held) }()
		results[n] = in.inspect(ctx, tables[n], effortsIf(in.SamplesLake, "balanced"), func(bytes int64) error {
			// A table that needs more than the whole budget gets it alone.
			bytes = min(max(bytes, 0), budget)
			if err := memory.Acquire(ctx, bytes); err != nil {
				return err
			}
			held = bytes
			return nil
		})
		if results[n].Outcome.NotATable {
			results[n].markEmpty()
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, outcome := range unsearched {
		results = append(results, newReport(outcome))
	}
	slices.SortFunc(results, worstFirst)
	for n, report := range results {
		report.Rank = n + 1
	}
	return results, nil
}

func worstFirst(a, b *Report) int {
	return cmp.Or(
		cmp.Compare(b.trouble.severity, a.trouble.severity),
		cmp.Compare(b.trouble.savedBytes, a.trouble.savedBytes),
		cmp.Compare(b.trouble.needlessFiles, a.trouble.needlessFiles),
		cmp.Compare(b.trouble.needlessBytes, a.trouble.needlessBytes),
		cmp.Compare(a.Table, b.Table))
}

// markEmpty is for a log folder without a commit. That is no failure: the table was just dropped, or is being made.
func (r *Report) markEmpty() {
	r.Outcome.Status = reports.Skipped
	r.Outcome.Error = ""
	r.Status = reports.Skipped
	r.Reason = "its log is empty"
	r.Error = ""
	r.trouble.severity = notATable
}

// Problems names what is wrong with the table, in a few words each.
func (r *Report) Problems() []string { return r.trouble.problems }

// IsHealthy reports that the table was read, and has no fault.
func (r *Report) IsHealthy() bool { return r.trouble.severity == healthy }

// IsUrgent reports a fault that is worse than untidiness.
func (r *Report) IsUrgent() bool { return r.trouble.severity > untidy }
