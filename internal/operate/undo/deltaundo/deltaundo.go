// Package deltaundo undoes a rewrite of a Delta table: it adds the old files
// again with their own actions, and removes the new ones, as no change of data.
package deltaundo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/deltalog/commit"
	"github.com/maintainer/maintainer/internal/deltalog/logpath"
	"github.com/maintainer/maintainer/internal/deltalog/presence"
	"github.com/maintainer/maintainer/internal/operate/undo"
	"github.com/maintainer/maintainer/internal/rewrite"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/internal/text/units"
	"github.com/maintainer/maintainer/policies"
)

// Options say how to undo.
type Options struct {
	// Version is nil for the latest rewrite.
	Version   *int64
	DryRun    bool
	Resources rewrite.Options

	// Admit is asked about each version that the undo would be committed on.
	// It returns the policy, and the shortest retention that a vacuum may be going by.
	Admit func(*delta.State) (policies.Policy, time.Duration, error)

	// AllowShort brings back files that are past that retention.
	AllowShort bool

	// NotAfter, unless zero, is the time from which nothing is committed.
	NotAfter time.Time
}

type undoer struct {
	Options
	snapshot *delta.Snapshot
	result   undo.Result
	builder  table.FileBuilder

	// before has the version that each of the rewrite's commits followed, and additions the action of each input.
	before    map[int64]*delta.State
	additions map[*table.File]*commit.File

	// These say what the commits after the rewrite have done, up to a version.
	seenThrough int64
	wasErased   bool

	// vacuumRetention is the shortest that a vacuum has named.
	vacuumRetention time.Duration
}

// Run undoes a rewrite, and moves the snapshot on. An error may also come after the commit.
func Run(ctx context.Context, snapshot *delta.Snapshot, options Options) (undo.Result, error) {
	u := &undoer{Options: options, snapshot: snapshot, before: map[int64]*delta.State{}, additions: map[*table.File]*commit.File{}}
	if _, _, err := u.Admit(&snapshot.State); err != nil {
		return undo.Result{}, err
	}
	versions, err := u.findVersions(ctx)
	if err != nil || len(versions) == 0 {
		return undo.Result{}, err
	}
	u.result.Versions = versions
	u.seenThrough = versions[0]
	u.vacuumRetention = units.Forever
	for _, version := range versions {
		if err := u.readRewrite(ctx, version); err != nil {
			return undo.Result{}, err
		}
	}
	committed, err := commit.Apply(ctx, snapshot, options.NotAfter, func() (*commit.Change, error) { return u.plan(ctx) })
	if !committed {
		return u.result, err
	}
	u.result.Committed = new(snapshot.Version)
	return u.result, cmp.Or(u.checkStillThere(context.WithoutCancel(ctx)), err)
}

// checkStillThere follows the commit, since a vacuum that was under way has by then stopped, or done its harm.
func (u *undoer) checkStillThere(ctx context.Context) error {
	all := new(undo.Bin)
	for _, bin := range undo.Open(u.result.Bins) {
		all.Inputs = append(all.Inputs, bin.Inputs...)
	}
	version := u.snapshot.Version
	if err := undo.LeaveMissing(ctx, presence.FinderOf(u.snapshot.Table), []*undo.Bin{all}); err != nil {
		return fmt.Errorf("version %d was committed, but its files could not be looked for; run `maintainer check`: %w", version, err)
	}
	if all.WhyNot != "" {
		return fmt.Errorf("version %d was committed, but then a vacuum got in the way: %s; `maintainer restore --version %d` puts that right",
			version, all.WhyNot, version-1)
	}
	return nil
}

// plan returns nil where there is nothing to commit.
func (u *undoer) plan(ctx context.Context) (*commit.Change, error) {
	policy, retention, err := u.Admit(&u.snapshot.State)
	if err != nil {
		return nil, err
	}
	if u.snapshot.Metadata.ID != u.before[u.result.Versions[0]].Metadata.ID {
		return nil, errors.New("nothing was undone, since the table has been made anew")
	}
	if err := u.readLaterCommits(ctx); err != nil {
		return nil, err
	}
	live := u.liveFiles()
	for _, bin := range undo.Open(u.result.Bins) {
		u.checkFiles(bin, live)
		u.checkDefinition(bin)
	}
	if err := u.checkSafeFromVacuum(ctx, retention); err != nil {
		return nil, err
	}
	if err := u.checkContents(ctx, policy); err != nil {
		return nil, err
	}
	// Reading the files can take hours, so a vacuum is ruled out again just before the commit.
	if err := u.checkSafeFromVacuum(ctx, retention); err != nil {
		return nil, err
	}
	bins := undo.Open(u.result.Bins)
	if len(bins) == 0 || u.DryRun {
		return nil, nil
	}
	return u.changeOf(bins, live), nil
}

// liveFiles has those of the bins' files that are live, by their canonical paths.
func (u *undoer) liveFiles() map[string]*table.File {
	live := map[string]*table.File{}
	for _, bin := range u.result.Bins {
		for _, file := range slices.Concat(bin.Inputs, bin.Outputs) {
			live[pathOf(file)] = nil
		}
	}
	for _, file := range u.snapshot.Files {
		if _, isOfBin := live[pathOf(file)]; isOfBin {
			live[pathOf(file)] = file
		}
	}
	return live
}

func pathOf(file *table.File) string { return logpath.Canonical(file.Path()) }

func (u *undoer) changeOf(bins []*undo.Bin, live map[string]*table.File) *commit.Change {
	change := &commit.Change{
		Operation:  undoOperation,
		Parameters: map[string]any{undoneParameter: undo.List(u.result.Versions)},
		Metrics:    commit.Metrics{},
		KeepsRows:  true,
	}
	for _, bin := range bins {
		for _, input := range bin.Inputs {
			change.Actions = append(change.Actions, commit.Action{Add: u.additions[input]})
			change.Metrics["numAddedFiles"]++
			change.Metrics["numAddedBytes"] += input.Size()
		}
		for _, output := range bin.Outputs {
			change.Removed = append(change.Removed, live[pathOf(output)])
			change.Metrics["numRemovedFiles"]++
			change.Metrics["numRemovedBytes"] += output.Size()
		}
	}
	return change
}
