package render

import (
	"encoding/csv"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/maintainer/maintainer/internal/cli/document"
	"github.com/maintainer/maintainer/internal/observe/savings"
	"github.com/maintainer/maintainer/internal/text/printable"
)

// CSVColumns are promised, like JSON fields. New ones go at the end.
var CSVColumns = []string{
	"table", "name", "catalog", "status", "commits", "files_removed", "files_added", "bytes_removed", "bytes_added",
	"files_freed", "bytes_freed", "seconds", "requests", "read_shares",
	"estimated_freed_per_month", "estimated_added_per_month", "estimated_spent", "currency",
}

// ReportAsCSV writes a row for each table. There is none for the totals, so that a column can be summed.
func ReportAsCSV(w io.Writer, result document.Report) error {
	rows := [][]string{CSVColumns}
	for _, table := range result.Tables {
		row := []string{textCell(table.Table), textCell(table.Name), textCell(table.Catalog), string(table.Status)}
		counts := []int64{table.Commits, table.FilesRemoved, table.FilesAdded, table.BytesRemoved, table.BytesAdded, table.FilesFreed, table.BytesFreed}
		for _, count := range counts {
			row = append(row, strconv.FormatInt(count, 10))
		}
		var shares []string
		for _, share := range table.ReadShares {
			shares = append(shares, share.Column+" "+numberCell(share.Before)+" to "+numberCell(share.After))
		}
		row = append(row, numberCell(table.Seconds), strconv.FormatInt(table.Requests, 10), textCell(strings.Join(shares, ", ")))
		rows = append(rows, append(row, estimateCells(table.Estimate)...))
	}
	return csv.NewWriter(w).WriteAll(rows)
}

func estimateCells(estimate *savings.Estimate) []string {
	if estimate == nil {
		return make([]string, 4)
	}
	return []string{numberCell(estimate.FreedPerMonth), numberCell(estimate.AddedPerMonth), numberCell(estimate.Spent), textCell(estimate.Currency)}
}

func numberCell(number float64) string { return strconv.FormatFloat(number, 'f', -1, 64) }

// These are the parts of what a spreadsheet does not take as text.
const (
	anyBlanks    = `[\s\p{Zs}]*`
	formulaStart = `[=+\-@＝＋－＠]`
	numberOrTime = `[(\p{Sc}]*[.,]?\d[\d.,:/ e%)\p{Sc}-]*(?:[ap]m)?`
	monthName    = `(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)`
	namedDate    = `(?:\d+[ ./-]*` + monthName + `|` + monthName + `[ ./-]*\d)[\d ,./-]*`
)

var (
	// An apostrophe would be taken for the mark itself, and # begins an error's name.
	notTakenAsText = regexp.MustCompile(`(?i)^` + anyBlanks + `(?:` + formulaStart + `|['#]|(?:` + numberOrTime + `|` + namedDate + `|true|false)$)`)

	// In many countries a spreadsheet begins a new cell at a semicolon.
	formulaAfterSemicolon = regexp.MustCompile(`;("*` + anyBlanks + formulaStart + `)`)
)

// textCell puts an apostrophe before such text, which is how spreadsheets mark it as text.
func textCell(text string) string {
	text = formulaAfterSemicolon.ReplaceAllString(printable.Line(text), ";'$1")
	if notTakenAsText.MatchString(text) {
		return "'" + text
	}
	return text
}
