package render

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/maintainer/maintainer/internal/cli/document"
	"github.com/maintainer/maintainer/internal/observe/savings"
	"github.com/maintainer/maintainer/internal/prices"
	"github.com/maintainer/maintainer/internal/text/printable"
	"github.com/maintainer/maintainer/internal/text/units"
)

const singleJobsNote = "What a single vacuum, clean-log or erase has freed is not counted: only passes record that."

// Report lays out what maintenance did in a period.
func (p *Page) Report(result document.Report) {
	p.line("%s, %s", units.Count(len(result.Tables), "table"), periodOf(result.Period))
	rows := [][]string{{"TABLE", "FILES", "SIZE", "FREED", "TIME", "REQUESTS"}}
	var shares [][]string
	atRest := 0
	for _, table := range result.Tables {
		label := cmp.Or(table.Qualify(table.Name), table.Table)
		if table.Totals == (savings.Totals{}) && table.Error == "" {
			atRest++
			continue
		}
		rows = append(rows, reportRow(label, table.Totals))
		for _, share := range table.ReadShares {
			change := beforeAndAfter(percent(share.Before), percent(share.After))
			shares = append(shares, []string{printable.Line(label), printable.Line(share.Column), change})
		}
	}
	if len(rows) == 1 {
		p.line("Nothing was done in that time.")
		p.line(singleJobsNote)
		return
	}
	p.gap()
	for _, line := range grid(append(rows, reportRow("total", result.Totals)), left, right, right, right, right, right) {
		p.line("  %s", line)
	}
	if atRest > 0 {
		p.gap()
		p.line("  Nothing was done to %s.", units.Count(atRest, "other table"))
	}
	p.gap()
	p.line("  %s", singleJobsNote)
	p.list("share of the bytes that a point query reads (less is better)", shares)
	p.estimate(result.Estimate)
}

func periodOf(period savings.Period) string {
	since := period.Since.Format(time.RFC3339)
	if period.Until.IsZero() {
		return "since " + since
	}
	return "from " + since + " until " + period.Until.Format(time.RFC3339)
}

func reportRow(label string, totals savings.Totals) []string {
	files, size, freed := "-", "-", "-"
	if totals.Commits > 0 {
		files = beforeAndAfter(units.Number(totals.FilesRemoved), units.Number(totals.FilesAdded))
		size = beforeAndAfter(units.Size(totals.BytesRemoved), units.Size(totals.BytesAdded))
	}
	if totals.FilesFreed > 0 {
		freed = units.Size(totals.BytesFreed)
	}
	return []string{label, files, size, freed, units.Seconds(totals.Seconds), numberOrDash(totals.Requests)}
}

func (p *Page) estimate(estimate *savings.Estimate) {
	if estimate == nil {
		return
	}
	money := func(amount float64) string { return printable.Line(prices.Spell(amount, estimate.Currency)) }
	p.list("an estimate, at the policy's prices", [][]string{
		{"the storage that was freed would cost", money(estimate.FreedPerMonth) + " a month"},
		{"the files that were added cost", money(estimate.AddedPerMonth) + " a month"},
		{"the time and the requests cost", money(estimate.Spent)},
	})
}

// passTotals says what a pass did to all its tables, unless that is nothing.
func (p *Page) passTotals(totals savings.Totals, isPlan bool) {
	if !totals.HasChanges() {
		return
	}
	removed := sizeInFiles(totals.BytesRemoved, totals.FilesRemoved)
	freed := sizeInFiles(totals.BytesFreed, totals.FilesFreed)
	var parts []string
	switch {
	case totals.Committed == savings.Committed{}:
	case isPlan:
		parts = append(parts, "would replace "+removed)
	default:
		parts = append(parts, fmt.Sprintf("replaced %s by %s", removed, sizeInFiles(totals.BytesAdded, totals.FilesAdded)))
	}
	switch {
	case totals.FilesFreed == 0:
	case isPlan:
		parts = append(parts, "would free "+freed)
	default:
		parts = append(parts, "freed "+freed)
	}
	p.line("It %s.", strings.Join(parts, ", and "))
	if isPlan {
		return
	}
	spent := units.Seconds(totals.Seconds)
	if totals.Requests > 0 {
		spent += " and " + units.Count(totals.Requests, "request")
	}
	p.line("Its jobs took %s.", spent)
}
