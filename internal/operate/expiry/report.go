package expiry

import (
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/rewrite"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/internal/text/units"
)

// describeRows gives words such as "1,200 rows with day < 2030-01-07".
func (p *Plan) describeRows() string {
	rows := units.Count(p.Rows(), "row")
	switch {
	case p.isExact:
	case p.Rows() == 0:
		rows = "the rows"
	default:
		rows = "about " + rows
	}
	return rows + " with " + p.Limit.String()
}

func (e *expiry) reportPlan() {
	plan := e.last
	if plan.IsEmpty() {
		e.reportNothing()
		return
	}
	e.reportRows()
	if e.needsSplit() {
		e.job.Report.Reason += ", after splitting " + units.Count(len(plan.Cuts), "file")
	}
}

func (e *expiry) reportNothing() {
	e.job.Report.Reason = "no row has " + e.last.Limit.String()
}

// reportRows counts a file that gets a deletion vector neither as removed nor as added.
func (e *expiry) reportRows() {
	report := e.job.Report
	e.job.ReportWork()
	report.Reason = e.last.describeRows()
	report.RowsExpired = e.last.Rows()
	report.ExpiredBefore = e.last.Limit.Cutoff
	report.Files += int64(len(e.last.Whole))
	report.Bytes += table.SizeOf(e.last.Whole)
}

func (e *expiry) reportSplit(result rewrite.Result) {
	report := e.job.Report
	report.Versions = append(report.Versions, result.Versions...)
	report.Files += int64(result.FilesRemoved)
	report.Bytes += result.BytesRemoved
	report.FilesAdded += int64(result.FilesAdded)
	report.BytesAdded += result.BytesAdded
	report.Conflicts += int64(result.Conflicts)
	report.FilesDiscarded += int64(result.FilesDiscarded)
}

// reportOutcome takes nil where the last plan had nothing to commit.
func (e *expiry) reportOutcome(version *int64) {
	report := e.job.Report
	if version == nil {
		e.reportNothing()
	} else {
		e.reportRows()
		report.Versions = append(report.Versions, *version)
	}
	if len(report.Versions) > 0 {
		e.job.ReportWork()
	}
	e.reportBacklog()
}

func (e *expiry) reportBacklog() {
	if len(e.left.files) == 0 {
		return
	}
	report := e.job.Report
	if e.last.IsEmpty() {
		// It is not true that no row is old.
		report.Reason = ""
	}
	report.Status = reports.Deferred
	report.FilesDeferred = int64(len(e.left.files))
	report.BytesDeferred = table.SizeOf(e.left.files)
	for _, reason := range e.left.reasons {
		report.AddReason(reason)
	}
}
