package undo

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/schedule/format"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/internal/text/invalid"
	"github.com/maintainer/maintainer/internal/text/units"
)

// A Result is what an undo did, or in a dry run would do.
type Result struct {
	// Versions are the rewrite's commits, oldest first. There are none where the table's history has no rewrite of ours.
	Versions []int64
	Sorted   bool

	// WasUndone means that an earlier undo has been at the same commits.
	WasUndone bool

	Bins []*Bin

	// Committed is nil unless there was a commit.
	Committed *int64
}

// NotARewrite is the error for a version that a user has named, and that cannot be undone.
func NotARewrite(versionName string) error {
	return invalid.Mark(fmt.Errorf("%s is no compaction, sort or purge of maintainer's; `maintainer history` lists the commits, "+
		"and `maintainer restore` takes back any other", versionName))
}

// List spells versions for a commit's record of what it undoes.
func List(versions []int64) string {
	texts := make([]string, len(versions))
	for i, version := range versions {
		texts[i] = strconv.FormatInt(version, 10)
	}
	return strings.Join(texts, ",")
}

// IsListed reports whether a List has a version.
func IsListed(list string, version int64) bool {
	return slices.Contains(strings.Split(list, ","), strconv.FormatInt(version, 10))
}

// Report puts the result in a job's report, and returns the job's error. It takes that of the undo, which may have come after its commit.
func (r Result) Report(job *format.Job, err error) error {
	if err != nil && r.Committed == nil {
		return err
	}
	return cmp.Or(r.report(job), err)
}

// report fails where there was a rewrite to undo, and none of it could be.
func (r Result) report(job *format.Job) error {
	report := job.Report
	if len(r.Versions) == 0 {
		report.Reason = "the table's history has no rewrite of maintainer's"
		return nil
	}
	name := "the rewrite in " + job.TableReport.VersionName(r.Versions[0])
	if more := len(r.Versions) - 1; more > 0 {
		name += " and " + units.Count(more, "later commit")
	}
	undone := Open(r.Bins)
	if len(undone) == 0 && r.WasUndone {
		r.reportRepeat(report, name)
		return nil
	}
	var reasons []string
	for _, bin := range r.Bins {
		if bin.WhyNot != "" {
			report.NotUndone = append(report.NotUndone, bin.asLeft())
			reasons = append(reasons, strings.TrimPrefix(bin.Partition+": ", ": ")+bin.WhyNot)
		}
	}
	if len(undone) == 0 {
		return fmt.Errorf("nothing of %s can be undone, and nothing was changed:\n%s", name, table.ListCauses(reasons, len(reasons)))
	}

	job.ReportWork()
	report.UndoneVersions = r.Versions
	report.Reason = "takes back " + name
	if len(reasons) > 0 {
		report.Reason = fmt.Sprintf("takes back %s of the %s of %s", units.Number(len(undone)), units.Count(len(r.Bins), "bin"), name)
	}
	for _, bin := range undone {
		report.Files += int64(len(bin.Outputs))
		report.Bytes += table.SizeOf(bin.Outputs)
		report.FilesAdded += int64(len(bin.Inputs))
		report.BytesAdded += table.SizeOf(bin.Inputs)
	}
	if r.Committed != nil {
		report.Versions = []int64{*r.Committed}
		job.ReportVersion(*r.Committed)
	}
	job.Warn(r.howToKeep())
	return nil
}

// reportRepeat names the bins that the earlier undo has left. The new files of the others are gone.
func (r Result) reportRepeat(report *reports.Job, name string) {
	report.Reason = name + " has been undone already"
	for _, bin := range r.Bins {
		if bin.WhyNot != OutputChanged {
			report.NotUndone = append(report.NotUndone, bin.asLeft())
			report.Reason = name + " has been undone in part, and the rest cannot be"
		}
	}
}

func (b *Bin) asLeft() reports.BinLeft {
	return reports.BinLeft{Partition: b.Partition, Files: len(b.Inputs), Reason: b.WhyNot}
}

func (r Result) howToKeep() string {
	setting := "compact.enabled"
	if r.Sorted {
		setting = "zorder.enabled and compact.enabled"
	}
	return "a pass may rewrite these files again; to prevent that, set " + setting + " to false in the table's entry, or use `maintainer pause`"
}
