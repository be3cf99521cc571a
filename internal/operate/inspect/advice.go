package inspect

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/text/units"
	"github.com/maintainer/maintainer/planner"
	"github.com/maintainer/maintainer/policies"
)

// An adviser turns findings into commands, in the order in which to run them.
type adviser struct {
	*inspection
	trouble
}

func (i *inspection) advise() trouble {
	a := adviser{inspection: i}
	a.onFailures()
	a.onErasure()
	a.adviseFromQueries()
	a.onRewrites()
	a.onVacuum()
	i.format.adviseOnMetadata(&a)
	switch {
	case i.Pause != nil:
		a.problems = slices.Insert(a.problems, 0, "paused")
	case i.Refusal != nil:
		a.problems = slices.Insert(a.problems, 0, "refused")
		a.severity = max(a.severity, untidy)
	case len(i.Warnings) > 0:
		a.problem(untidy, units.Count(len(i.Warnings), "warning"))
	}
	return a.trouble
}

// problem notes what is wrong, in a few words.
func (a *adviser) problem(level severity, words string) {
	a.severity = max(a.severity, level)
	a.problems = append(a.problems, words)
}

// noCommand stands in for the command of advice whose next step is a decision.
const noCommand = ""

// say gives advice, unless all advice is withheld.
func (a *adviser) say(reason string, job jobs.Name, flags ...string) {
	advice := Advice{Reason: reason}
	if job != noCommand {
		advice.Command = a.Flags.Command(string(job), a.registered.Location, reports.New(a.registered).Qualify(a.registered.Name), flags...)
	}
	if a.Withheld == "" {
		a.Advice = append(a.Advice, advice)
	}
}

// sayCommitting is say for a command that commits, which on S3 takes a mode.
func (a *adviser) sayCommitting(reason string, job jobs.Name, flags ...string) {
	if a.SparkOnDisk {
		reason += "; run this only while Spark is not writing"
	}
	if a.CommitModes == nil {
		a.say(reason, job, flags...)
		return
	}
	mode := a.Flags.Commit
	// With no mode declared, conditional is the only one that we would suggest.
	intended := cmp.Or(a.policy.Commit, policies.Conditional)
	index := slices.IndexFunc(a.CommitModes, func(m CommitMode) bool { return m.Mode == intended })
	judged := a.CommitModes[index]
	switch {
	case !judged.Allowed:
		a.say(reason+"; choose a commit mode that suits the writers, and inspect again with --commit", noCommand)
		return
	case a.policy.Commit == "":
		mode = string(judged.Mode)
		reason += "; run this only " + judged.Reason
	case a.policy.Commit == policies.Exclusive && mode == "":
		if open, _ := a.policy.Window.Open(a.now.In(a.policy.Zone)); !open {
			reason += fmt.Sprintf("; run this inside the window %s", a.policy.Window)
		}
	}
	if mode != "" {
		flags = append(flags, "--commit", mode)
	}
	if a.Flags.AcceptWriters != "" {
		flags = append(flags, "--accept-writers", a.Flags.AcceptWriters)
	}
	a.say(reason, job, flags...)
}

func (a *adviser) onFailures() {
	if a.Failures > 0 {
		a.problem(failing, "passes fail")
	}
	if !a.RetryAt.IsZero() {
		a.say("passes are backing off; once the cause is mended, let the next one try", "resume")
	}
}

func (a *adviser) onErasure() {
	erasure := a.Erasure
	if erasure == nil || erasure.Status == NoErasure || erasure.Status.isInTime() {
		return
	}
	level := failing
	if erasure.Status == Missed {
		level = overdue
	}
	verdict := "erasure " + erasure.Status.Words()
	a.problem(level, verdict)

	// The advice is a pass and not a purge, since only a pass records what it has erased.
	reason := verdict + ": " + erasure.Reason
	switch {
	case a.policy.Mode != policies.Apply:
		a.say(verdict+": only passes erase, so set `mode: apply` in the policy", noCommand)
	case a.standing.Spared != nil:
		a.say(reason+"; look at their modification times, and at the warnings of this", jobs.Vacuum, "--dry-run")
	case a.refuses(jobs.Purge):
		// No command can help, and the refusal is reported by itself.
	case erasure.logIsLate():
		a.sayCommitting(reason, "run")
	case a.standing.ErasureDue || erasure.Status == NotStarted:
		a.sayCommitting(reason, "run", "--only", "purge,vacuum")
	}
}

func (a *adviser) onRewrites() {
	if len(a.sort.Bins) > 0 {
		var by []string
		// The table's own keys overrule the policy's in a pass, but clash with them on demand.
		if a.columns.IsClustered && len(a.policy.ZOrder.By) > 0 {
			by = []string{"--by", strings.Join(a.Clustering.By, ",")}
		}
		a.onRewrite(a.sort, "to cluster", jobs.ZOrder, by...)
	}
	if len(a.merge.Bins) > 0 {
		a.onRewrite(a.merge, "to compact", jobs.Compact)
	}
}

func (a *adviser) onRewrite(plan planner.Rewrite, aim string, job jobs.Name, flags ...string) {
	files, bytes := plan.Files()
	a.problem(untidy, units.Count(files, "file")+" "+aim)
	a.needlessFiles += plan.Gain()
	a.sayCommitting(fmt.Sprintf("%s (%s)", plan.Reason, units.Size(bytes)), job, flags...)
}

func (a *adviser) onVacuum() {
	freed := a.Vacuum.Freed()
	settings := a.policy.Vacuum
	if freed.Files == 0 || !settings.Enabled {
		return
	}
	if !a.Vacuum.Exact && !a.standing.VacuumDue {
		// A recent vacuum may have taken all that the estimate counts.
		return
	}
	a.needlessBytes = freed.Bytes
	size := units.Size(freed.Bytes)
	if !a.Vacuum.Exact {
		size = "up to " + size
	}
	a.problem(untidy, size+" to vacuum")
	reason := fmt.Sprintf("%s in %s past the retention", size, units.Count(freed.Files, "file"))
	switch {
	case settings.MaxDeleteBytes > 0 && freed.Bytes > settings.MaxDeleteBytes:
		a.say(reason+"; raise vacuum.max_delete if so much should go", noCommand)
	case settings.Retain.AllowShort && a.retentionIsShort():
		a.say(reason+", which the policy has shortened; leave them to its passes", noCommand)
	case a.Vacuum.Exact || a.policy.Mode != policies.Apply:
		a.say(reason, jobs.Vacuum)
	default:
		// Unlike `vacuum`, a pass records that it ran. Without that record the estimate would stay.
		a.say(reason, "run", "--only", string(jobs.Vacuum))
	}
}

func (a *adviser) retentionIsShort() bool {
	return float64(a.Vacuum.RetentionSeconds+1) <= a.format.fileRetention().Seconds()
}
