package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/maintainer/maintainer/internal/cli/document"
	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/text/printable"
	"github.com/maintainer/maintainer/internal/text/units"
)

// Jobs lays out what a pass or a single job did to each table.
func (p *Page) Jobs(result document.Jobs) {
	tables := result.Tables
	if len(tables) == 1 && tables[0].Error != "" && !tables[0].Touched() && len(tables[0].Jobs) <= 1 {
		// The error, which goes to stderr, says all that there is to say.
		return
	}
	for _, table := range tables {
		// In a large lake, only the summary counts the tables that a glob found at rest.
		hasNews := table.Pause != nil || table.IsFailing() || len(table.Warnings()) > 0
		atRest := table.Found && table.Status == reports.Skipped && !hasNews
		if atRest && len(tables) > maxListLines {
			continue
		}
		p.gap()
		p.tableReport(table)
	}
	if len(tables) != 1 {
		p.gap()
		p.line("%s", summaryOf(tables))
		if result.Totals != nil {
			p.passTotals(*result.Totals, result.DryRun)
		}
	}
	if result.DryRun {
		p.gap()
		p.line("This was a plan: nothing was written.")
	}
}

func summaryOf(tables []*reports.Table) string {
	counts := map[reports.Status]int{}
	for _, table := range tables {
		counts[table.Status]++
	}
	var parts []string
	for _, status := range slices.Backward(reports.Statuses) {
		words := string(status)
		if status == reports.Skipped {
			words = "with nothing to do"
		}
		if counts[status] > 0 {
			parts = append(parts, units.Number(counts[status])+" "+words)
		}
	}
	total := units.Count(len(tables), "table")
	if len(parts) == 0 {
		return total
	}
	return total + ": " + strings.Join(parts, ", ")
}

func (p *Page) tableReport(table *reports.Table) {
	title := titleOf(table.Name, table.Table)
	if table.Version != nil {
		title += ", " + table.VersionName(*table.Version)
	}
	if table.Failures > 1 {
		title += fmt.Sprintf(", after %d failed passes in a row", table.Failures)
	}
	p.line("%s", title)
	if len(table.Jobs) == 0 {
		p.line("  %s", strings.TrimSpace(p.status(table.Status)+"  "+printable.Line(table.Reason)))
		return
	}
	if table.Pause != nil {
		p.line("  %s", printable.Line(table.Pause.String()))
	}
	rows := [][]string{{"JOB", p.paint(regular, "STATUS"), "FILES", "SIZE", "WHY"}}
	for _, job := range table.Jobs {
		files, size := amountsOf(job)
		rows = append(rows, []string{string(job.Job), p.status(job.Status), files, size, printable.Line(why(job))})
	}
	p.columns("  ", rows)
	for _, job := range table.Jobs {
		if job.FilesDeferred > 0 {
			p.line("  %s leaves %s for later", job.Job, sizeInFiles(job.BytesDeferred, job.FilesDeferred))
		}
	}
	if table.Requests > 0 {
		p.line("  %s, %s read, %s written",
			units.Count(table.Requests, "request"), units.Size(table.BytesRead), units.Size(table.BytesWritten))
	}
	for _, job := range table.Jobs {
		p.jobDetails(job)
		if job.Erasure != nil {
			p.erasureRecord(table, job.Erasure)
		}
	}
	// A table's error has these already.
	if table.Error == "" {
		p.list("still failing", oneColumn(textsOf(table.Causes)))
	}
}

func textsOf(causes []reports.Cause) []string {
	texts := make([]string, len(causes))
	for i, cause := range causes {
		texts[i] = strings.ReplaceAll(cause.String(), "\n", "; ")
	}
	return texts
}

func amountsOf(job *reports.Job) (files, size string) {
	if job.Files == 0 && job.Bytes == 0 && job.FilesAdded == 0 {
		return "-", "-"
	}
	files = units.Number(job.Files)
	size = units.Size(job.Bytes)
	if len(job.Versions) > 0 || job.Job == jobs.Restore || job.Job == jobs.Undo {
		files = beforeAndAfter(files, units.Number(job.FilesAdded))
		size = beforeAndAfter(size, units.Size(job.BytesAdded))
	}
	return files, size
}

// why gives only the reason that decided the job's status. The JSON has them all.
func why(job *reports.Job) string {
	if job.Error != "" && len(job.Versions) > 0 {
		return "done in part; see the error"
	}
	if job.Error != "" {
		return "see the error"
	}
	return job.DecisiveReason()
}

func (p *Page) jobDetails(job *reports.Job) {
	p.choiceOfKeys(job)
	p.readShares(job)

	var bins [][]string
	for _, bin := range job.Bins {
		if bin.Partition != "" || len(job.Bins) > 1 {
			bins = append(bins, []string{printable.Line(bin.Partition), units.Count(bin.Files, "file"), units.Size(bin.Bytes)})
		}
	}
	p.list(string(job.Job)+" would rewrite", bins)

	var left [][]string
	for _, bin := range job.NotUndone {
		left = append(left, []string{printable.Line(cmp.Or(bin.Partition, "a bin")), units.Count(bin.Files, "file"), printable.Line(bin.Reason)})
	}
	p.list("not undone", left)

	if job.Job == jobs.Repair {
		p.list("the missing files", oneColumn(job.Paths))
	} else {
		p.list(string(job.Job)+" would delete", oneColumn(job.Paths))
	}
	p.list(string(job.Job)+" warns", oneColumn(job.Warnings))
}

func oneColumn(texts []string) [][]string {
	rows := make([][]string, len(texts))
	for i, text := range texts {
		rows[i] = []string{printable.Line(text)}
	}
	return rows
}

func (p *Page) readShares(job *reports.Job) {
	var rows [][]string
	for _, share := range job.ReadShares {
		after := percent(share.After)
		if len(job.Bins) > 0 {
			after = "about " + after
		}
		rows = append(rows, []string{printable.Line(share.Column), beforeAndAfter(percent(share.Before), after)})
	}
	p.list("share of the bytes that a point query reads (less is better)", rows)
	if remark := remarkOnSort(job.ReadShares); remark != "" && job.Queries == nil {
		p.paragraph("    ", remark)
	}
}

// remarkOnSort speaks up where a sort does little for queries, or makes some of them slower.
func remarkOnSort(shares []reports.ReadShare) string {
	helps := false
	var harmed []string
	for _, share := range shares {
		// A table that is well sorted already has little left to gain.
		if share.After < 0.5 || share.After < 0.9*share.Before {
			helps = true
		}
		if share.After > 2*share.Before && share.After-share.Before > 0.05 {
			harmed = append(harmed, share.Column)
		}
	}
	switch {
	case len(shares) > 0 && !helps:
		return "This sort does not help queries: they still read half of the table or more. " +
			"Files can be skipped only where a partition fills several, and the columns have many values. " +
			"Try a smaller target size or fewer columns. For a small table, compact is enough."
	case len(harmed) > 0:
		return "Queries on " + strings.Join(harmed, ", ") + " read more after this sort, since the old files were in a better order for them. " +
			"If they matter most, sort by fewer columns, or only compact."
	default:
		return ""
	}
}

// AfterRefusal says how to go on with a table whose pass ended at a refused
// rewrite. It is empty for any other table.
func AfterRefusal(table *reports.Table) string {
	if len(table.Jobs) == 0 {
		return ""
	}
	last := table.Jobs[len(table.Jobs)-1]
	if last.Status != reports.Refused || !last.Job.Rewrites() {
		return ""
	}
	return "The pass ended there, before vacuum, checkpoint and clean-log.\n" +
		"To run those alone, add --only vacuum,checkpoint,clean-log.\n" +
		"In a policy, set compact.enabled and zorder.enabled to false, and no purge.erase_within."
}
