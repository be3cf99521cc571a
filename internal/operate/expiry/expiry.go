// Package expiry deletes the rows that are older than a limit, from a table of any format.
//
// Its commit only removes whole files and marks rows in deletion vectors, so
// every change feed shows exactly the expired rows, with no change file. Where
// a table has no vectors, a rewrite first splits each file that lies across the limit.
package expiry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/maintainer/maintainer/internal/policycheck"
	"github.com/maintainer/maintainer/internal/rewrite"
	"github.com/maintainer/maintainer/internal/schedule/format"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/internal/table/age"
	"github.com/maintainer/maintainer/internal/text/invalid"
	"github.com/maintainer/maintainer/internal/text/units"
	"github.com/maintainer/maintainer/policies"
)

// maxSplits is how often files are split, before those that writers keep changing are left to the next job.
const maxSplits = 3

// A Table is what an expiry needs of a format. It follows its table to later versions.
type Table interface {
	Snapshot() table.Snapshot

	// OtherFiles are the live data files that the Snapshot leaves out, since we cannot read them.
	OtherFiles() []*table.File

	// Admit returns the version's policy, unless no row may be deleted from it.
	Admit(ctx context.Context) (policies.Policy, error)

	// Definition changes whenever a file's values may have to be read in another way.
	Definition() string

	// ReadRecords visits some live files, which are given by their paths, one at a time.
	ReadRecords(ctx context.Context, limit *age.Limit, files map[string]*table.File, visit func(*table.File, Record)) error

	// UsesVectors reports whether a Cut can be committed as a deletion vector.
	UsesVectors() bool

	// Commit commits what plan returns, unless that is nil, and has it plan again after each lost race.
	// It returns a jobs.Deferral where it gives up to other writers, or to the time.
	Commit(ctx context.Context, notAfter time.Time, plan func() (*Plan, error)) (version *int64, _ error)
}

// A Record is what a table says of one file's values in the column.
type Record struct {
	// Value, unless nil, is that of every row.
	Value []byte

	// Bounds may have several sources, which are asked in turn.
	Bounds []age.Bounds
}

type expiry struct {
	planner
	job *format.Job

	// started fixes the limit for all the job's plans.
	started time.Time

	// last is the latest plan, and left what had to be taken out of it.
	last   *Plan
	left   backlog
	policy policies.Policy

	// overBudget is "" unless the pass cannot afford to split some file, and then says so.
	overBudget string
}

// Run expires a table's rows as its policy says, and fills in the job's report.
func Run(ctx context.Context, t Table, job *format.Job) error {
	e := &expiry{
		planner: planner{table: t, resources: rewrite.WithDefaults(job.Resources)},
		job:     job,
		started: t.Snapshot().Clock().Now(),
	}
	err := e.run(ctx)
	if versions := job.Report.Versions; len(versions) > 0 {
		job.ReportVersion(versions[len(versions)-1])
	}
	if err != nil || len(e.last.unreached) == 0 {
		return err
	}
	return fmt.Errorf("old rows may remain in %s that maintainer cannot read (%s); delete those with the engine that wrote them",
		units.Count(len(e.last.unreached), "data file"), units.FirstFew(e.last.unreached))
}

func (e *expiry) run(ctx context.Context) error {
	notAfter := e.job.CommitsEnd()
	if err := e.planAgain(ctx); err != nil {
		return err
	}
	if e.job.DryRun {
		e.reportPlan()
		e.reportBacklog()
		return nil
	}
	for splits := 0; splits < maxSplits && e.needsSplit(); splits++ {
		files := e.affordableSplits()
		if len(files) == 0 {
			break
		}
		if err := e.split(ctx, files, notAfter); err != nil {
			return err
		}
		if err := e.planAgain(ctx); err != nil {
			return err
		}
	}
	version, err := e.table.Commit(ctx, notAfter, func() (*Plan, error) { return e.planCommit(ctx) })
	if err == nil || version != nil {
		e.reportOutcome(version)
	}
	return err
}

func (e *expiry) needsSplit() bool { return len(e.last.Cuts) > 0 && !e.table.UsesVectors() }

// planAgain plans on the version that the table is at, and makes every check.
func (e *expiry) planAgain(ctx context.Context) (err error) {
	e.policy, err = e.table.Admit(ctx)
	if err != nil {
		return err
	}
	if e.policy.Expire.After == 0 {
		return invalid.Mark(errors.New("say which rows expire, with --column and --after, or with expire.column and expire.after in the table's entry"))
	}
	columns, err := e.table.Snapshot().Schema()
	if err != nil {
		return err
	}
	limit, err := policycheck.ExpiryRule(e.policy).At(e.started, columns)
	if err != nil {
		return err
	}
	e.last, err = e.plan(ctx, limit, e.policy)
	if err != nil {
		return err
	}
	if err := e.checkFormat(); err != nil {
		return err
	}
	if err := e.checkShare(); err != nil {
		return err
	}
	return e.postpone(ctx)
}

// planCommit returns nil where there is nothing to commit.
func (e *expiry) planCommit(ctx context.Context) (*Plan, error) {
	if err := e.planAgain(ctx); err != nil {
		return nil, err
	}
	if e.needsSplit() {
		e.leaveCuts()
	}
	if e.last.IsEmpty() {
		return nil, nil
	}
	return e.last, nil
}

// checkFormat fails where the format seems to be wrong, since the values that happen to fit it may then be misread.
func (e *expiry) checkFormat() error {
	found := e.last.misfits
	column := e.last.Limit.Field.Path()
	spelling := cmp.Or(e.policy.Expire.Format, "ISO 8601")
	switch {
	case found.swapped != "":
		return invalid.Mark(fmt.Errorf("no row was deleted: %s has the value %s, which fits %s only with day and month swapped; correct expire.format",
			column, found.swapped, spelling))
	case found.unfit != "" && !found.hasFit:
		return invalid.Mark(fmt.Errorf("no row was deleted: the values of %s, such as %s, do not fit %s; say how they are spelled, with --format or expire.format",
			column, found.unfit, spelling))
	case found.unfit != "":
		e.job.Warn(fmt.Sprintf("the rows stay whose %s does not fit %s, such as %s", column, spelling, found.unfit))
	}
	return nil
}

func (e *expiry) checkShare() error {
	allowed := e.policy.Expire.MaxShare
	if e.last.share <= allowed {
		return nil
	}
	excess := fmt.Sprintf("%s are %s of the table, and expire.max_share allows %s", e.last.describeRows(), percent(e.last.share), percent(allowed))
	if e.job.DryRun && !e.job.Scheduled {
		// A dry run on demand is how one sees what the guard holds back.
		e.job.Warn("a real run would fail: " + excess)
		return nil
	}
	return fmt.Errorf("no row was deleted: %s; check the age of %s, and if it is right, run `maintainer expire` once with a higher --max-share",
		excess, units.Duration(e.policy.Expire.After))
}

// percent rounds up, so that a share which is too large never looks like the one that is allowed.
func percent(share float64) string {
	const tolerance = 1e-9
	return strconv.FormatFloat(math.Ceil(max(share*1000-tolerance, 0))/10, 'f', -1, 64) + "%"
}
