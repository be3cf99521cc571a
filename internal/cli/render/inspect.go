package render

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/operate/inspect"
	"github.com/maintainer/maintainer/internal/text/printable"
	"github.com/maintainer/maintainer/internal/text/units"
)

const (
	maxPartitions = 5
	maxColumns    = 8
	nameWidth     = 40
)

// Inspection lays out the health of one table, and ends with advice.
func (p *Page) Inspection(report *inspect.Report) {
	title := titleOf(report.Name, report.Table) + ", " + report.VersionName(*report.Version)
	if *report.Version != report.LatestVersion {
		title += fmt.Sprintf(" (the latest is %d)", report.LatestVersion)
	}
	p.line("%s", title)

	sections := []func(*inspect.Findings){p.alerts, p.files, p.savings, p.rows, p.partitions, p.clustering, p.queries, p.housekeeping, p.compatibility}
	if report.Iceberg != nil {
		sections = []func(*inspect.Findings){p.alerts, p.files, p.savings, p.icebergRows, p.partitions, p.clustering, p.queries, p.icebergHousekeeping, p.icebergCompatibility}
	}
	for _, section := range sections {
		p.gap()
		section(report.Findings)
	}
	p.gap()
	switch {
	case len(report.Advice) > 0:
		p.line("Advice")
		p.advice(report.Advice)
	case report.Withheld != "":
		p.fact("Advice", "none: "+report.Withheld)
	case report.IsHealthy():
		p.paintedFact("Advice", green, "none: the table is healthy")
	default:
		p.fact("Advice", "none: no command would help now")
	}
}

// fact writes text beside a label, wrapped to the page.
func (p *Page) fact(label, text string) { p.paintedFact(label, regular, text) }

func (p *Page) paintedFact(label, colour, text string) {
	for _, line := range wrap(printable.Line(text), pageWidth-labelWidth) {
		p.line("%-*s%s", labelWidth, label, p.paint(colour, line))
		label = ""
	}
}

// details writes lines beneath a fact.
func (p *Page) details(lines ...string) {
	for _, line := range lines {
		p.line("%*s%s", labelWidth+2, "", strings.TrimRight(line, " "))
	}
}

// advice must survive being pasted into a shell. So a reason is a comment, and a command is never wrapped.
func (p *Page) advice(all []inspect.Advice) {
	for _, advice := range all {
		for _, line := range wrap(printable.Line(advice.Reason), pageWidth-len("  # ")) {
			p.line("  %s", p.paint(grey, "# "+line))
		}
		if advice.Command != "" {
			p.line("  %s", p.paint(cyan, advice.Command))
		}
	}
}

func (p *Page) alerts(found *inspect.Findings) {
	if found.Refusal != nil {
		p.refusal(found.Refusal)
	}
	if pause := found.Pause; pause != nil {
		text := fmt.Sprintf("by %s until %s", pause.By, pause.Until.Format(time.RFC3339))
		if pause.Reason != "" {
			text += " (" + pause.Reason + ")"
		}
		p.paintedFact("Paused", yellow, text+"; `maintainer resume` ends that")
	}
	if found.Failures > 1 {
		p.paintedFact("Failing", red, fmt.Sprintf("the last %d passes failed", found.Failures))
	}
	for _, cause := range found.Causes {
		p.paintedFact("Failing", red, cause.String())
	}
	for _, job := range slices.Sorted(maps.Keys(found.NeverFits)) {
		p.paintedFact("Warning", yellow, string(job)+": "+found.NeverFits[job])
	}
	for _, warning := range found.Warnings {
		p.paintedFact("Warning", yellow, warning)
	}
}

func (p *Page) refusal(refusal *inspect.Refusal) {
	var refusing, others []string
	for _, job := range jobs.Upkeep {
		if slices.Contains(refusal.Jobs, job) {
			refusing = append(refusing, string(job))
		} else {
			others = append(others, string(job))
		}
	}
	if len(others) == 0 {
		p.paintedFact("Refused", yellow, "by every job: "+refusal.Reason)
		return
	}
	p.paintedFact("Refused", yellow, "by "+strings.Join(refusing, ", ")+": "+refusal.Reason)
	p.fact("", "a pass ends at a refusal, so run the other jobs with --only "+strings.Join(others, ","))
}

func (p *Page) files(found *inspect.Findings) {
	health := found.Health
	if health.Files == 0 {
		p.fact("Files", "none")
		return
	}
	p.fact("Files", fmt.Sprintf("%s, %s on average; %s small (under %s)",
		sizeInFiles(health.Bytes, health.Files), units.Size(health.Bytes/health.Files),
		units.Number(health.SmallFiles), units.Size(found.SmallBelow)))

	// The classes below the smallest file and above the largest would only be empty lines.
	first := slices.IndexFunc(health.Sizes[:], func(files int64) bool { return files > 0 })
	last := len(health.Sizes) - 1
	for health.Sizes[last] == 0 {
		last--
	}
	most := slices.Max(health.Sizes[:])
	var rows [][]string
	for class := first; class <= last; class++ {
		sign := "<"
		if class == len(reports.SizeBounds) {
			sign = "≥"
		}
		bound := reports.SizeBounds[min(class, len(reports.SizeBounds)-1)]
		files := health.Sizes[class]
		rows = append(rows, []string{sign, units.Size(bound), numberOrDash(files), bar(float64(files) / float64(most))})
	}
	p.details(grid(rows, left, right, right, left)...)
}

func (p *Page) rows(found *inspect.Findings) {
	if found.Health.Files == 0 {
		return
	}
	live := "not counted in " + found.Record
	if found.Rows != nil {
		live = units.Number(*found.Rows) + " live"
	}
	deleted := found.Health.DeletedRows
	if deleted == 0 {
		p.fact("Rows", live+"; none deleted")
		return
	}
	text := live + "; " + units.Number(deleted) + " deleted but still stored"
	if found.Rows != nil {
		text += " (" + percent(float64(deleted)/float64(*found.Rows+deleted)) + ")"
	}
	p.fact("Rows", text)
}

func (p *Page) partitions(found *inspect.Findings) {
	partitions := found.Partitions
	if partitions == nil {
		return
	}
	title := units.Number(partitions.Count) + " by " + strings.Join(partitions.Columns, ", ")
	if len(partitions.Worst) == 0 {
		p.fact("Partitions", title+"; none has small files to merge, or deleted rows")
		return
	}
	p.fact("Partitions", title+"; the worst:")
	rows := [][]string{{"PARTITION", "FILES", "SMALL", "SIZE", "DELETED ROWS"}}
	for _, partition := range partitions.Worst[:min(len(partitions.Worst), maxPartitions)] {
		rows = append(rows, []string{
			Shorten(partition.Partition, nameWidth),
			units.Number(partition.Files),
			numberOrDash(partition.SmallFiles),
			units.Size(partition.Bytes),
			numberOrDash(partition.DeletedRows),
		})
	}
	p.details(grid(rows, left, right, right, right, right)...)
}

func (p *Page) clustering(found *inspect.Findings) {
	clustering := found.Clustering
	title := "no columns are set"
	if len(clustering.By) > 0 {
		title = "by " + strings.Join(clustering.By, ", ")
	}
	if len(clustering.By) > 0 || clustering.ClusteredBytes > 0 {
		title += fmt.Sprintf("; %s clustered, %s not", units.Size(clustering.ClusteredBytes), units.Size(clustering.UnclusteredBytes))
	}
	switch {
	case found.Health.Files == 0:
		p.fact("Clustering", title)
	case found.Health.Files == 1:
		p.fact("Clustering", title+"; with one file there is none to skip")
	case len(clustering.Columns) == 0:
		p.fact("Clustering", title+"; "+found.Record+" has no bounds to skip files by")
	default:
		p.fact("Clustering", title)
		p.columnShares(found)
	}
}

func (p *Page) columnShares(found *inspect.Findings) {
	const partitionMark = " (partition)"
	columns := found.Clustering.Columns
	shown := min(len(columns), maxColumns+len(found.Clustering.By))
	var rows [][]string
	for _, column := range columns[:shown] {
		name := Shorten(column.Column, nameWidth-len(partitionMark))
		if found.Partitions != nil && slices.Contains(found.Partitions.Columns, column.Column) {
			name += partitionMark
		}
		rows = append(rows, []string{name, percent(column.ReadShare), bar(column.ReadShare)})
	}
	p.fact("", "the share of the bytes that a point query reads (less is better):")
	p.details(grid(rows, left, right, left)...)
	if shown < len(columns) {
		p.details(fmt.Sprintf("and %d more, in --output json", len(columns)-shown))
	}
}
