package restore

import "github.com/maintainer/maintainer/internal/schedule/format"

// Report puts the result in a job's report, for a table of any format.
func (r Result) Report(job *format.Job, target int64) {
	report := job.Report
	if r.Committed {
		report.Versions = []int64{r.Version}
		job.ReportVersion(r.Version)
	}
	if !r.Changes {
		report.Reason = "the table is as it was at " + job.TableReport.VersionName(target)
		return
	}
	job.ReportWork()
	job.Warn(r.Discards.warning())
	job.Warn(r.Settings...)
	report.WritesDiscarded = int64(len(r.Discards.Writes))
	report.RowsDiscarded = r.Discards.AppendedRows
	report.Reason = "back to " + job.TableReport.VersionName(target)
	report.RestoredVersion = &target
	report.Files = r.FilesRemoved
	report.Bytes = r.BytesRemoved
	report.FilesAdded = r.FilesRestored
	report.BytesAdded = r.BytesRestored
}
