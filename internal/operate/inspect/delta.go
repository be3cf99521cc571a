package inspect

import (
	"context"
	"time"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/deltalog/deltatable"
	"github.com/maintainer/maintainer/internal/deltalog/logdir"
	"github.com/maintainer/maintainer/internal/deltalog/writefilters"
	"github.com/maintainer/maintainer/internal/formats/deltaformat"
	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/operate/history"
	"github.com/maintainer/maintainer/internal/queries/filter"
	"github.com/maintainer/maintainer/internal/text/units"
	"github.com/maintainer/maintainer/planner"
	"github.com/maintainer/maintainer/policies"
)

// A deltaInspection is the work on a Delta table.
type deltaInspection struct {
	*inspection
	snapshot *delta.Snapshot

	// log is the unbroken run of commits that ends at the inspected version.
	log []logdir.Dated
}

func (i *deltaInspection) run(ctx context.Context, opened *delta.Table, admit func(int64) error) error {
	i.format = i
	if err := i.load(ctx, opened, admit); err != nil {
		return err
	}
	return i.examine(ctx)
}

func (i *deltaInspection) load(ctx context.Context, table *delta.Table, admit func(int64) error) error {
	stated := i.registered.Settings.Stated()
	table.UniFormRefreshedElsewhere = stated.UniFormRefreshedElsewhere
	i.now = table.Clock.Now()
	latest, err := table.State(ctx)
	if err != nil {
		return err
	}
	state, err := history.StateAt(ctx, latest, i.AsOf, stated.Zone)
	if err != nil {
		return err
	}
	if err := admit(state.MemoryForFiles()); err != nil {
		return err
	}
	defer i.warnOfDoubts()
	i.snapshot, err = state.WithFiles(ctx)
	if err != nil {
		return err
	}
	i.begin(deltatable.Of(i.snapshot), latest.Version, func() (policies.Policy, error) { return i.registered.Settings.Resolve(&state.Metadata) })
	return nil
}

func (i *deltaInspection) examine(ctx context.Context) error {
	i.describeFeatures()
	i.describeFiles()
	if i.isPresent() {
		i.describeStanding(ctx)
		i.describeMirror(ctx)
	}
	if err := i.describeWriters(ctx); err != nil {
		return err
	}
	if err := i.describeLog(ctx); err != nil {
		return err
	}
	// One more replay gives what a snapshot leaves out: statistics and tombstones.
	sample := deltatable.NewSample(i.Health.Files, i.Health.Bytes)
	estimate := i.startVacuumEstimate(ctx)
	err := i.snapshot.Replay(ctx, delta.Details|delta.Tombstones, func(a *delta.FileAction) error {
		if a.Kind == delta.Add {
			sample.Offer(a)
		} else {
			estimate.noteTombstone(a)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := i.planRewrites(ctx); err != nil {
		return err
	}
	if err := i.describeColumns(ctx, sample); err != nil {
		return err
	}
	i.describeQueries(ctx, i.writeFilters)
	if err := i.describeVacuum(ctx, estimate); err != nil {
		return err
	}
	// A warning may have swallowed an interrupt.
	return ctx.Err()
}

func (i *deltaInspection) writeFilters(ctx context.Context, from int64) ([]filter.Dated, int64, error) {
	return writefilters.Read(ctx, &i.snapshot.State, from)
}

func (i *deltaInspection) sortedElsewhere(ctx context.Context) (map[*delta.File]*planner.ForeignSort, error) {
	return deltaformat.SortedBySpark(ctx, i.snapshot)
}

func (i *deltaInspection) fileRetention() time.Duration {
	// The retention can be read, or there would be no figures for vacuum.
	own, _ := i.snapshot.Metadata.FileRetention()
	return own
}

func (i *deltaInspection) adviseOnMetadata(a *adviser) {
	if !a.policy.Checkpoint.Enabled || a.refuses(jobs.Checkpoint) {
		return
	}
	rewrites := min(len(a.sort.Bins), 1) + min(len(a.merge.Bins), 1)
	if deltaformat.CheckpointDue(&i.snapshot.State, 0, a.policy).Due {
		commits := units.Count(a.Log.CommitsSinceCheckpoint, "commit")
		a.problem(untidy, commits+" to replay")
		a.needlessFiles += float64(a.Log.CommitsSinceCheckpoint)
		a.say("every reader replays "+commits, jobs.Checkpoint)
	} else if deltaformat.CheckpointDue(&i.snapshot.State, rewrites, a.policy).Due {
		a.say("after the rewrite, a checkpoint is due", jobs.Checkpoint)
	}
	if expired := a.Log.Expired; expired.Files > 0 && a.policy.Checkpoint.CleanLog {
		a.problem(untidy, units.Count(expired.Files, "expired log file"))
		a.needlessBytes += expired.Bytes
		a.say(units.Count(expired.Files, "log file")+" past the retention; time travel to those versions will end", jobs.CleanLog)
	}
}
