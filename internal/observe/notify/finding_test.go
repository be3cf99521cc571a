package notify

import (
	"strings"
	"testing"
	"time"

	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/observe/reports"
)

func TestOnlyAChangeIsNews(t *testing.T) {
	now := time.Date(2030, 1, 7, 12, 0, 0, 0, time.UTC)
	fine := reports.Table{Status: reports.Skipped, KnowsCondition: true}
	failed := reports.Table{Status: reports.Failed, Error: "no"}
	paused := reports.Table{Status: reports.Deferred, KnowsCondition: true, LeftAlone: true, Pause: new(reports.Pause)}
	purgeFails := reports.Table{Status: reports.Failed, Condition: reports.Condition{Causes: []reports.Cause{{Job: jobs.Purge}}}}
	unreached := reports.Table{Status: reports.Deferred}
	dueIn := func(hours time.Duration, report reports.Table) reports.Table {
		report.ErasureDeadline = now.Add(hours * time.Hour)
		return report
	}
	for name, c := range map[string]struct {
		passes   []reports.Table
		notOwner bool

		// want has the events of each pass, with a bar after them.
		want string
	}{
		"a failure":         {passes: []reports.Table{fine, failed, {Status: reports.BackingOff}, fine, fine, failed}, want: "|failure||recovery||failure|"},
		"no cure was seen":  {passes: []reports.Table{failed, paused, unreached, {Status: reports.Interrupted}, failed}, want: "failure|||||"},
		"a refusal":         {passes: []reports.Table{{Status: reports.Refused, Found: true}, {Status: reports.Refused}}, want: "|failure|"},
		"a dropped table":   {passes: []reports.Table{{Status: reports.Failed, Found: true, NotATable: true}}, want: "|"},
		"a healthy erasure": {passes: []reports.Table{dueIn(1, fine), dueIn(100, paused)}, want: "||"},
		"a paused erasure": {
			passes: []reports.Table{dueIn(20, paused), dueIn(9, paused), dueIn(-1, paused), unreached, dueIn(-2, paused), dueIn(99, fine), dueIn(3, paused)},
			want:   "erasure||erasure||||erasure|",
		},
		"a purge that fails": {passes: []reports.Table{dueIn(99, purgeFails), dueIn(98, failed), dueIn(97, purgeFails)}, want: "failureerasure|||"},
		"another's table":    {passes: []reports.Table{dueIn(-1, failed), purgeFails, fine}, notOwner: true, want: "|failure|recovery|"},
	} {
		var known Known
		var got strings.Builder
		for _, report := range c.passes {
			for _, step := range OfTable(&report, !c.notOwner, now).stepsFrom(known) {
				known = step.after
				if step.message != nil {
					got.WriteString(string(step.message.Event))
				}
			}
			got.WriteString("|")
		}
		if got.String() != c.want {
			t.Errorf("%s: %s, want %s", name, &got, c.want)
		}
	}
}
