package render

import (
	"fmt"
	"strings"

	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/operate/inspect"
	"github.com/maintainer/maintainer/internal/queries/findings"
	"github.com/maintainer/maintainer/internal/text/printable"
	"github.com/maintainer/maintainer/internal/text/units"
)

// queries shows the working behind the advice from a table's queries.
func (p *Page) queries(all *inspect.Findings) {
	found := all.Queries
	if found == nil {
		return
	}
	p.fact("Queries", scansOf(found))
	for _, doubt := range doubtsOf(found) {
		p.paintedFact("", yellow, doubt)
	}
	if len(found.Columns) > 0 {
		p.filteredColumns(found.Columns)
	}
	p.gap()
	if found.Now != nil {
		p.fact("Layouts", "what a scan reads on average, in whole files")
		p.details(layoutsOf(found)...)
	}
	if found.Chosen == nil || all.Withheld != "" {
		p.fact("Verdict", found.Verdict)
	}
}

func scansOf(found *findings.Findings) string {
	text := units.Count(found.Scans, "scan") + " of this table"
	if found.FromCommits > 0 {
		text += ", " + units.Number(found.FromCommits) + " of them by its own deletes, updates and merges"
	}
	if read := found.Read; read.Files > 0 {
		text += fmt.Sprintf("; read %s in %s", countOf(read.Queries, "query", "queries"), units.Count(read.Files, "file"))
	}
	return text
}

func countOf(count int, one, several string) string {
	if count == 1 {
		return "1 " + one
	}
	return units.Number(count) + " " + several
}

// doubtsOf says what was left out or guessed.
func doubtsOf(found *findings.Findings) []string {
	var doubts []string
	add := func(count int, noun, what string) {
		if count > 0 {
			doubts = append(doubts, units.Count(count, noun)+" "+what)
		}
	}
	add(found.Read.NotUnderstood, "statement", "not understood: cut short, redacted, too long or no SQL")
	add(found.PartlyUnderstood, "scan", "with a filter that was not understood, and is taken to skip nothing")
	add(found.OnUnknownColumns, "scan", "with a filter on a column that the table lacks")
	add(found.OfNamesakes, "scan", "left out, of a table with this name at another location or in another database")
	add(found.Read.Undated, "row", "dated by the file, for lack of a time such as 2030-01-07 12:00:00")
	add(found.Read.Dropped, "scan", "of rare kinds, on any table, left out for lack of memory")
	return doubts
}

func (p *Page) filteredColumns(columns []findings.Column) {
	rows := [][]string{{"COLUMN", "SCANS", "MATCHES", "FILTERS"}}
	shown := columns[:min(len(columns), maxListLines)]
	for _, column := range shown {
		matches := "-"
		if column.Selectivity != nil {
			matches = percent(*column.Selectivity)
		}
		rows = append(rows, []string{Shorten(column.Column, nameWidth), percent(column.ScanShare), matches, strings.Join(column.Operators, ", ")})
	}
	p.details(grid(rows, left, right, right, left)...)
	p.more(strings.Repeat(" ", labelWidth+2), len(columns)-len(shown))
	for _, column := range shown {
		if column.Note != "" {
			p.fact("", column.Column+": "+column.Note)
		}
	}
}

func layoutsOf(found *findings.Findings) []string {
	rows := [][]string{
		{"LAYOUT", "READS", "", "REWRITES", ""},
		{"no change", units.Size(found.Now.ReadBytes), percent(found.Now.ReadShare), "-", ""},
	}
	for _, layout := range found.Layouts {
		var mark string
		switch {
		case layout.IsCurrent:
			mark = "current"
		case found.Chosen != nil && found.Chosen.Equal(&layout.Keys):
			mark = "chosen"
		}
		rows = append(rows, []string{layout.String(), units.Size(layout.ReadBytes), percent(layout.ReadShare), units.Size(layout.RewriteBytes), mark})
	}
	return grid(rows, left, right, right, right, left)
}

// choiceOfKeys shows what a sort made of the queries. A review that changes nothing is no news in a pass.
func (p *Page) choiceOfKeys(job *reports.Job) {
	if found := job.Queries; found != nil && found.Now != nil && (found.Chosen != nil || job.Status != reports.Skipped) {
		p.gap()
		p.line("  what a scan is predicted to read, from %s:", units.Count(found.Scans, "scan"))
		for _, line := range layoutsOf(found) {
			p.line("    %s", strings.TrimRight(line, " "))
		}
	}
	if job.Queries != nil {
		for _, doubt := range doubtsOf(job.Queries) {
			p.line("    %s", doubt)
		}
	}
	if job.KeyChange != nil {
		p.gap()
		p.paragraph("  ", printable.Line(job.KeyChange.String()))
	}
}
