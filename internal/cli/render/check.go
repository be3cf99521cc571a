package render

import (
	"strings"

	"github.com/maintainer/maintainer/internal/cli/document"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/operate/check"
	"github.com/maintainer/maintainer/internal/text/printable"
	"github.com/maintainer/maintainer/internal/text/units"
)

// maxFindings is how many faults, and how many warnings, the text lists.
const maxFindings = 20

// Check lays out a table's faults and warnings, and what a repair did about them.
func (p *Page) Check(table document.CheckedTable) {
	verdict := p.paint(green, "sound")
	if len(table.Faults) > 0 {
		verdict = p.paint(red, units.Count(len(table.Faults), "fault"))
	}
	if len(table.Warnings) > 0 {
		verdict += ", " + units.Count(len(table.Warnings), "warning")
	}
	p.line("%s, %s: %s", titleOf(table.Name, table.Table), table.VersionName(table.Version), verdict)
	p.checked(table.Checked)
	p.findings("Faults", table.Faults)
	p.findings("Warnings", table.Warnings)
	if table.Repair != nil {
		p.repair(table.Origin, table.Repair)
	}
}

// CheckedLake lays out the checks of several tables. Those that could not be checked have only an error, which goes to stderr.
func (p *Page) CheckedLake(tables []document.CheckedTable) {
	var sound, damaged, unchecked int
	for _, table := range tables {
		switch {
		case table.Report == nil:
			unchecked++
			continue
		case len(table.Faults) > 0:
			damaged++
		default:
			sound++
		}
		p.gap()
		p.Check(table)
	}
	summary := units.Count(len(tables), "table") + ": " + units.Number(sound) + " sound"
	if damaged > 0 {
		summary += ", " + units.Number(damaged) + " with faults"
	}
	if unchecked > 0 {
		summary += ", " + units.Number(unchecked) + " not checked"
	}
	p.gap()
	p.line("%s", summary)
}

func (p *Page) checked(counts check.Counts) {
	var parts []string
	add := func(count int64, noun, more string) {
		if count > 0 {
			parts = append(parts, units.Count(count, noun)+more)
		}
	}
	add(counts.Commits, "commit", "")
	add(counts.Checkpoints, "checkpoint", "")
	add(counts.Checksums, "checksum", "")
	add(counts.Snapshots, "snapshot", "")
	add(counts.Manifests, "manifest", "")
	add(counts.Files, "file", " of "+units.Size(counts.Bytes))
	add(counts.DeleteFiles, "delete file", "")
	add(counts.Vectors, "deletion vector", "")
	add(counts.Rows, "row", "")
	if len(parts) > 0 {
		p.line("  checked %s", strings.Join(parts, ", "))
	}
}

func (p *Page) findings(title string, findings []check.Finding) {
	if len(findings) == 0 {
		return
	}
	p.gap()
	p.line("%s:", title)
	for i, finding := range findings[:min(len(findings), maxFindings)] {
		if i == 0 || finding.File != findings[i-1].File {
			p.line("  %s", printable.Line(finding.File))
		}
		p.line("    %s: %s", finding.Kind, printable.Line(finding.Message))
	}
	p.more("  ", len(findings)-maxFindings)
}

func (p *Page) repair(origin reports.Origin, job *reports.Job) {
	reason := printable.Line(job.Reason)
	switch {
	case len(job.Versions) > 0:
		p.gap()
		p.line("Repaired: %s %s.", origin.VersionName(job.Versions[0]), reason)
	case len(job.Paths) > 0:
		p.gap()
		p.line("A repair %s. Nothing was changed.", reason)
	case job.Error == "":
		p.gap()
		p.line("Nothing was repaired: %s.", reason)
	}
	p.jobDetails(job)
}
