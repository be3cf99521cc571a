// Package inspect tells the state of a table or a lake from its metadata and a sample
// of its data, and what to do about it. It writes nothing.
package inspect

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/formats"
	"github.com/maintainer/maintainer/internal/iceberg/icetable"
	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/schedule/pass"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/internal/table/schema"
	"github.com/maintainer/maintainer/planner"
	"github.com/maintainer/maintainer/policies"
)

// An Inspector looks at tables.
type Inspector struct {
	Runner *pass.Runner
	AsOf   jobs.AsOf

	// Orphans lists the table's folders.
	Orphans bool

	// These ask for a sample of the data, of a named table and of each table in a lake, where
	// only the default effort is tried. Without them no data file is opened.
	SamplesTable, SamplesLake bool

	// Flags are those that advised commands must repeat.
	Flags Flags
}

// An inspection is the work on one table.
type inspection struct {
	*Inspector
	*Findings
	registered policies.Table
	now        time.Time

	// efforts are those to try on a sample of the data. Without any, no sample is taken.
	efforts []string

	// table is the inspected version, with its files.
	table  table.Snapshot
	format formatSteps
	policy policies.Policy

	// columns is nil if the schema cannot be read, which a warning then says.
	columns *schema.Schema

	standing pass.Standing

	// These have no bins unless the job is worth running.
	sort, merge planner.Rewrite
}

// formatSteps are what the shared steps of an inspection ask of the table's format.
type formatSteps interface {
	sortedElsewhere(ctx context.Context) (map[*table.File]*planner.ForeignSort, error)

	// judgeErasure completes the findings on an erasure that has a deadline.
	judgeErasure(ctx context.Context)

	// fileRetention is the least that vacuum keeps, unless the policy allows less.
	fileRetention() time.Duration

	// adviseOnMetadata advises on the jobs checkpoint and clean-log.
	adviseOnMetadata(a *adviser)
}

// Table inspects one table.
func (in *Inspector) Table(ctx context.Context, table policies.Table) *Report {
	return in.inspect(ctx, table, effortsIf(in.SamplesTable, "fast", "balanced", "smallest"), func(int64) error { return nil })
}

// inspect inspects one table. It first asks admit for the memory that the list of files will take.
func (in *Inspector) inspect(ctx context.Context, table policies.Table, efforts []string, admit func(bytes int64) error) *Report {
	i := &inspection{Inspector: in, registered: table, efforts: efforts, Findings: &Findings{Advice: []Advice{}}}
	// Under the DynamoDB lock, a reader finishes any half-done commit. An inspection must not write, so it goes without.
	if table.Settings.Stated().Commit == policies.DynamoDB {
		table.Settings, _ = table.Settings.With("commit", string(policies.Conditional))
	}
	outcome := formats.Look(ctx, &in.Runner.Runner, table, formats.Looks{
		Delta:   func(opened *delta.Table) error { return (&deltaInspection{inspection: i}).run(ctx, opened, admit) },
		Iceberg: func(opened *icetable.Table) error { return (&icebergInspection{inspection: i}).run(ctx, opened, admit) },
	})
	report := newReport(outcome)
	report.binding = table.Binding
	if report.Error == "" {
		report.Status = reports.Done
		i.Record = outcome.RecordName()
		found := i.advise()
		report.Version = new(i.table.Version())
		report.Findings = i.Findings
		report.trouble = found
		report.Reason = cmp.Or(strings.Join(found.problems, ", "), "healthy")
	}
	return report
}

func newReport(outcome *reports.Table) *Report {
	return &Report{
		Table:   outcome.Table,
		Name:    outcome.Name,
		Origin:  outcome.Origin,
		Status:  outcome.Status,
		Error:   outcome.Error,
		Outcome: outcome,
		trouble: trouble{severity: unreadable},
	}
}

// begin takes the version that has been loaded, and what the policy comes to on it.
func (i *inspection) begin(loaded table.Snapshot, latestVersion int64, resolve func() (policies.Policy, error)) {
	i.table = loaded
	i.LatestVersion = latestVersion
	if !i.isPresent() {
		i.Withheld = "commands act on the latest version, and this is an earlier one"
	}
	var err error
	i.policy, err = resolve()
	if err != nil {
		i.withhold(err, "the policy does not fit the table")
	}
	i.askedCompression = i.policy.Compact.Compression
	i.columns, err = loaded.Schema()
	if err != nil {
		i.withhold(err, "the table's schema cannot be read")
	}
}

func (i *inspection) isPresent() bool { return i.table.Version() == i.LatestVersion }

func (i *inspection) warn(err error) { i.Warnings = append(i.Warnings, err.Error()) }

// withhold warns and holds back all advice, for a fault on which every advised command might fail.
func (i *inspection) withhold(err error, why string) {
	i.warn(err)
	if i.Withheld == "" {
		i.Withheld = why
	}
}
