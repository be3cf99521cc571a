package notify

import (
	"cmp"
	"slices"
	"time"

	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/text/units"
	"github.com/maintainer/maintainer/internal/webhook"
)

// riskTime is how near its deadline an erasure is at risk, if something holds it up. The alert has the same.
const riskTime = units.Day

// A Risk is how an erasure stands. The values are stored.
type Risk int

const (
	onTime Risk = iota
	atRisk
	missed
)

// A Finding is what one pass has seen of a table, or of a search.
type Finding struct {
	// about has the fields that all of its messages share.
	about webhook.Message

	// failure and recovery are both nil where the pass cannot tell.
	failure  *news
	recovery *news

	// erasure is nil where the risk is onTime. knowsRisk is false where the pass cannot tell.
	erasure   *news
	risk      Risk
	knowsRisk bool
}

type news struct{ title, detail string }

// OfTable judges a table's pass. A shard that does not own the table speaks only of its own rewrites.
func OfTable(report *reports.Table, isOwner bool, now time.Time) Finding {
	finding := Finding{about: webhook.Message{Table: report.Table, Name: report.Name, Catalog: report.Catalog, Time: now}}
	if report.Found && report.NotATable {
		return finding
	}
	label := report.Label()
	switch {
	case fails(report) && (isOwner || slices.ContainsFunc(report.Causes, isOfAJob)):
		finding.failure = &news{"Maintenance of " + label + " fails.", cmp.Or(report.Error, report.Explain())}
	case wentWell(report):
		finding.recovery = &news{title: "Maintenance of " + label + " works again."}
	}
	if isOwner {
		finding.judgeErasure(report, now)
	}
	return finding
}

// OfSearch judges a search for tables, by the reports of the folders and catalogs that it could not read.
func OfSearch(policyPath string, misses []*reports.Table, now time.Time) Finding {
	finding := Finding{about: webhook.Message{Table: policyPath, Time: now}}
	if len(misses) == 0 {
		finding.recovery = &news{title: "The search for tables works again."}
		return finding
	}
	finding.about.Table = misses[0].Table
	title := "The search for tables fails in " + units.Count(len(misses), "place") + ", so some may not be maintained."
	finding.failure = &news{title, misses[0].Table + ": " + misses[0].Error}
	return finding
}

// fails agrees with the exit code, for which a refusal counts unless a glob found the table.
func fails(report *reports.Table) bool {
	switch report.Status {
	case reports.Failed, reports.BackingOff, reports.Invalid:
		return true
	case reports.Refused:
		return !report.Found || report.IsFailing()
	default:
		return report.IsFailing()
	}
}

func isOfAJob(cause reports.Cause) bool { return cause.Job != "" || cause.OfFiles }

// wentWell is false for a pass that did not get to the table's jobs, since that has seen no cure.
func wentWell(report *reports.Table) bool {
	endedWell := reports.Worst(report.Status, reports.Deferred) == reports.Deferred
	wasReached := report.KnowsCondition && !report.LeftAlone && (len(report.Jobs) > 0 || report.Status == reports.Skipped)
	return endedWell && wasReached && !report.IsFailing()
}

func (f *Finding) judgeErasure(report *reports.Table, now time.Time) {
	deadline := report.ErasureDeadline
	if deadline.IsZero() {
		f.knowsRisk = wentWell(report)
		return
	}
	obstacle := obstacleTo(report)
	purgeFails := slices.ContainsFunc(report.Causes, func(cause reports.Cause) bool { return cause.Job == jobs.Purge })
	when := deadline.UTC().Format(time.RFC3339)
	switch {
	case deadline.Before(now):
		f.risk = missed
		f.erasure = &news{"Rows deleted from " + report.Label() + " may outlive purge.erase_within: its deadline was " + when + ".", obstacle}
	case purgeFails || (obstacle != "" && deadline.Sub(now) < riskTime):
		f.risk = atRisk
		f.erasure = &news{"The erasure in " + report.Label() + " is at risk: its deadline is " + when + ".", obstacle}
	}
	f.knowsRisk = f.risk != onTime || wentWell(report)
}

// obstacleTo says what holds a table's erasure up, or is "". A healthy table also nears its deadline before each purge.
func obstacleTo(report *reports.Table) string {
	if report.Pause != nil {
		return report.Pause.String()
	}
	if report.Status == reports.Interrupted {
		return ""
	}
	if text := cmp.Or(report.Error, report.Explain(), report.NeverFits[jobs.Purge]); text != "" {
		return text
	}
	for _, job := range report.Jobs {
		if job.Status == reports.Deferred && (job.Job == jobs.Purge || job.Job.Deletes()) {
			return string(job.Job) + " is deferred: " + job.DecisiveReason()
		}
	}
	return ""
}

// A step is a change in what a hook knows, with the message that brings it about.
type step struct {
	// message is nil for a change that is no news.
	message *webhook.Message
	after   Known
}

// stepsFrom returns what it takes to bring a hook up to date.
func (f Finding) stepsFrom(known Known) []step {
	var steps []step
	switch {
	case f.failure != nil && !known.Failing:
		known.Failing = true
		steps = append(steps, step{f.message(webhook.Failure, f.failure), known})
	case f.recovery != nil && known.Failing:
		known.Failing = false
		steps = append(steps, step{f.message(webhook.Recovery, f.recovery), known})
	}
	switch {
	case f.risk > known.Risk:
		known.Risk = f.risk
		steps = append(steps, step{f.message(webhook.Erasure, f.erasure), known})
	case f.knowsRisk && f.risk < known.Risk:
		known.Risk = f.risk
		steps = append(steps, step{after: known})
	}
	return steps
}

func (f Finding) message(event webhook.Event, news *news) *webhook.Message {
	message := f.about
	message.Event = event
	message.Time = message.Time.UTC().Truncate(time.Second)
	message.Title = news.title
	message.Detail = news.detail
	return &message
}
