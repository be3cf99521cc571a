// Package advisor learns a table's workload, and decides what to cluster the table by. It writes nothing.
package advisor

import (
	"context"
	"slices"
	"time"

	"github.com/maintainer/maintainer/internal/queries/filter"
	"github.com/maintainer/maintainer/internal/queries/findings"
	"github.com/maintainer/maintainer/internal/queries/querylog"
	"github.com/maintainer/maintainer/internal/rewrite"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/internal/table/schema"
	"github.com/maintainer/maintainer/internal/text/units"
	"github.com/maintainer/maintainer/policies"
)

// maxProblems is how many unreadable files a table's report names.
const maxProblems = 3

// Sources are the files of queries that all tables learn from. The zero value has none.
type Sources struct {
	Paths   []string
	Open    querylog.Opener
	Library *querylog.Library

	// AreAll means that a user asks about just these queries, without those that passes have stored.
	AreAll bool
}

// Read returns the queries after a cursor.
func (s Sources) Read(ctx context.Context, from querylog.Cursor, now time.Time) (*querylog.Batch, error) {
	return s.Library.Read(ctx, s.Paths, s.Open, from, now)
}

// Commits returns the filters of a table's own writes from a version on, and the version to go on from.
type Commits func(ctx context.Context, from int64) (scans []filter.Dated, next int64, err error)

// A Table is one version of a table, with its policy.
type Table struct {
	Registered policies.Table
	Snapshot   table.Snapshot
	Policy     policies.Policy
	Now        time.Time
	Resources  rewrite.Options

	// Commits is nil for a format that does not record them.
	Commits Commits

	// IsPass means that keys change only where the saving repays the rewrite. Otherwise a user has asked for the best ones now.
	IsPass bool
}

// An Advisor is at work on one table.
type Advisor struct {
	// Record is brought up to date, and is the caller's to save.
	Record *Record

	// Findings are whole only after Review.
	Findings findings.Findings

	// Warnings tell of files that could not be read.
	Warnings []string

	table   Table
	columns *schema.Schema
}

// New takes the record that passes have stored, or a blank one.
func New(t Table, record *Record) (*Advisor, error) {
	columns, err := t.Snapshot.Schema()
	if err != nil {
		return nil, err
	}
	record.Workload.Tidy()
	a := &Advisor{Record: record, table: t, columns: columns}
	a.Findings.Columns = []findings.Column{}
	a.Findings.Layouts = []findings.Layout{}
	if _, isValid := a.layoutOf(record.Keys); !isValid {
		// A key has been renamed or dropped, or has lost its statistics.
		record.Keys = nil
		record.Unreported = nil
	}
	return a, nil
}

// HasDeclaredKeys reports whether the policy or the table itself says what it is sorted by. Nothing overrules that.
func HasDeclaredKeys(columns *schema.Schema, policy policies.Policy) bool {
	return columns.IsClustered || columns.SortOrder != nil || len(policy.ZOrder.By) > 0
}

// HasDeclaredKeys is the function of that name, for the advisor's table.
func (a *Advisor) HasDeclaredKeys() bool { return HasDeclaredKeys(a.columns, a.table.Policy) }

// Learn adds the queries and the commits that are new.
func (a *Advisor) Learn(ctx context.Context, sources Sources) error {
	if sources.AreAll {
		a.Record.forgetQueries()
	}
	if len(sources.Paths) > 0 {
		if err := a.learnFromFiles(ctx, sources); err != nil {
			return err
		}
	}
	if a.table.Commits != nil {
		if err := a.learnFromCommits(ctx); err != nil {
			return err
		}
	}
	w := &a.Record.Workload
	w.Age(a.table.Now)
	a.Findings.Scans = w.Count()
	a.Findings.ScansPerMonth = int64(w.PerMonth() + 0.5)
	if !a.HasDeclaredKeys() {
		a.followFiles()
	}
	return nil
}

func (a *Advisor) learnFromFiles(ctx context.Context, sources Sources) error {
	batch, err := sources.Read(ctx, a.Record.Cursor, a.table.Now)
	if err != nil {
		return err
	}
	own, ofNamesakes := batch.Of(subjectOf(a.table.Registered, a.table.Snapshot))
	a.add(own, batch.At)
	a.Findings.Read = batch.Counts
	a.Findings.OfNamesakes = ofNamesakes
	for _, problem := range batch.Problems[:min(len(batch.Problems), maxProblems)] {
		a.Warnings = append(a.Warnings, "could not read "+problem.Error())
	}
	if more := len(batch.Problems) - maxProblems; more > 0 {
		a.Warnings = append(a.Warnings, "could not read the queries in "+units.Count(more, "more file"))
	}
	if !batch.Next.Equal(a.Record.Cursor) {
		a.Record.Cursor = batch.Next
		a.Record.IsChanged = true
	}
	return nil
}

func subjectOf(registered policies.Table, snapshot table.Snapshot) querylog.Subject {
	subject := querylog.Subject{Location: snapshot.Store().Location(), PolicyName: registered.Name}
	bindings := slices.Clone(registered.Names)
	if registered.Binding != nil {
		bindings = append(bindings, *registered.Binding)
	}
	for _, binding := range bindings {
		subject.CatalogNames = append(subject.CatalogNames, binding.Table.Name)
	}
	return subject
}

func (a *Advisor) learnFromCommits(ctx context.Context) error {
	scans, next, err := a.table.Commits(ctx, a.Record.NextCommit)
	if err != nil {
		return err
	}
	batch := querylog.NewBatch(a.table.Now)
	for _, scan := range scans {
		batch.AddQuery([]filter.Scan{scan.Scan}, scan.At)
	}
	a.add(batch.All(), batch.At)
	a.Findings.FromCommits = len(scans)
	if next != a.Record.NextCommit {
		a.Record.NextCommit = next
		a.Record.IsChanged = true
	}
	return nil
}

func (a *Advisor) add(all []*querylog.Scans, weighedAt time.Time) {
	for _, scans := range all {
		a.Findings.OnUnknownColumns += a.Record.Workload.Add(scans, weighedAt, a.columns)
		a.Findings.PartlyUnderstood += scans.Partial
	}
}

// IsReviewDue reports whether a pass should compare layouts again. That opens data
// files, so it waits for a day's new queries, a tenth more of them, or a table of twice or half the size.
func (a *Advisor) IsReviewDue() bool {
	const (
		largeShare = 0.1
		// A daily schedule must not miss a day for a few seconds.
		period = units.Day - 5*time.Minute
	)
	w := &a.Record.Workload
	last := a.Record.LastReview
	files := a.table.Snapshot.Files()
	differs := func(a, b int64) bool { return a > 2*b || b > 2*a }
	switch {
	case len(w.Patterns) == 0:
		return false
	case w.Unmeasured() >= largeShare*w.Weight():
		return true
	case w.Unmeasured() > 0 && a.table.Now.Sub(last.At) >= period:
		return true
	default:
		// Keys stay as they are however the table grows, but one that was too small for any may now be worth sorting.
		return a.Record.Keys == nil && (differs(table.SizeOf(files), last.Bytes) || differs(int64(len(files)), int64(last.Files)))
	}
}
