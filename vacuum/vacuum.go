// Package vacuum deletes the files that no version within the retention needs.
// A deletion cannot be undone, so any doubt stops it or spares the file.
package vacuum

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/schema"
	"github.com/maintainer/maintainer/internal/units"
)

// concurrency is how many listings or deletions run at once.
const concurrency = 8

// Options tune a vacuum. The zero value lists the table, with its own retention.
type Options struct {
	Retention delta.Retention

	// Lite finds files in the log and not by listing, and so misses those that
	// were never committed. It lists after all where the log is too short.
	Lite bool

	// Remember notes in the log how far the vacuum came, for the next lite one.
	Remember bool

	DryRun bool

	// KeepVersions stay readable, however old they are.
	KeepVersions []int64

	// MaxDeleteBytes, unless 0, fails a vacuum that would delete more.
	MaxDeleteBytes int64

	// Progress is told how many files are done, of how many.
	Progress func(done, total int)
}

// A Result lists what was deleted, or in a dry run would be.
type Result struct {
	Retention time.Duration
	Listed    bool
	Names     []string
	Bytes     int64

	// Undated counts the files that were spared because the log cannot show that
	// they are unneeded: it is shorter than the retention, or lacks a staged commit.
	Undated int
}

// A candidate is a file that may be past the retention.
type candidate struct {
	name    string
	size    int64
	tracked bool // the log says when it was removed
}

type vacuum struct {
	Options
	state  *delta.State
	ledger *ledger
	hidden hiddenRule
	result Result

	own          time.Duration // the table's retention
	cutoff       time.Time
	orphanCutoff time.Time
	emptied      []string // folders
}

// Run vacuums a table from a state that was just read. It writes no commit.
func Run(ctx context.Context, state *delta.State, options Options) (Result, error) {
	v, err := start(state, options)
	if err != nil {
		return Result{}, err
	}
	candidates, err := v.find(ctx)
	if err != nil {
		return v.result, err
	}
	slices.SortFunc(candidates, func(a, b candidate) int { return cmp.Compare(a.name, b.name) })
	var planned Result
	planned.add(candidates)
	if limit := options.MaxDeleteBytes; limit > 0 && planned.Bytes > limit {
		return v.result, fmt.Errorf("%s of %s are past the retention, which is over vacuum.max_delete of %s, so none was deleted; "+
			"look at them with `vacuum --dry-run` under the same policy, and raise the limit if they should go",
			units.Count(len(candidates), "file"), units.Size(planned.Bytes), units.Size(limit))
	}
	if options.DryRun {
		v.result.add(candidates)
		return v.result, nil
	}
	if err = v.delete(ctx, candidates); err == nil && options.Remember {
		err = v.remember(ctx)
	}
	return v.result, err
}

func (r *Result) add(candidates []candidate) {
	for _, c := range candidates {
		r.Names, r.Bytes = append(r.Names, c.name), r.Bytes+c.size
	}
}

func start(state *delta.State, options Options) (_ *vacuum, err error) {
	v, now := &vacuum{Options: options, state: state}, state.Table.Clock.Now()
	if err := v.state.Check(delta.Vacuum); err != nil {
		return nil, err
	}
	if v.own, err = v.state.Metadata.FileRetention(); err != nil {
		return nil, err
	}
	if v.result.Retention, err = options.Retention.Resolve(v.own); err != nil {
		return nil, err
	}
	columns, err := schema.Of(v.state)
	if err != nil {
		return nil, err
	}
	v.cutoff = now.Add(-v.result.Retention)
	// A file that the log does not know may be on its way to a commit.
	if v.orphanCutoff = v.cutoff; !options.Retention.AllowShort {
		v.orphanCutoff = now.Add(-max(v.result.Retention, units.Day))
	}
	v.hidden, v.ledger = newHiddenRule(columns), newLedger(state.Table.Store.Location(), v.cutoff)
	return v, nil
}

func (v *vacuum) find(ctx context.Context) (candidates []candidate, err error) {
	lite := false
	if v.Lite {
		if lite, err = v.readCommitsSinceLastVacuum(ctx); err != nil {
			return nil, err
		}
	}
	err = v.eachKnown(ctx, func(a *delta.FileAction) error { return v.ledger.note(a, time.Time{}) })
	switch {
	case err != nil:
	case lite:
		candidates, err = v.findInLedger(ctx)
	default:
		v.result.Listed = true
		if candidates, err = v.list(ctx); err == nil {
			candidates, err = v.dateUntracked(ctx, candidates)
		}
	}
	if err != nil {
		return nil, err
	}
	return v.spareNamesakes(ctx, candidates)
}

// eachKnown visits the state's files and tombstones, and the files of the kept versions.
func (v *vacuum) eachKnown(ctx context.Context, visit func(*delta.FileAction) error) error {
	if err := v.state.Replay(ctx, delta.Tombstones, visit); err != nil {
		return err
	}
	return v.eachKept(ctx, visit)
}
