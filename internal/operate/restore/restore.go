// Package restore makes an earlier version of a table current again, as
// Spark's RESTORE does: by a new commit that adds and removes the difference.
package restore

import (
	"context"
	"fmt"
	"time"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/deltalog/commit"
	"github.com/maintainer/maintainer/internal/deltalog/dv"
	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/text/invalid"
)

// Options say how to restore.
type Options struct {
	// AsOf is the target as it was asked for, which goes into the table's history.
	AsOf   jobs.AsOf
	DryRun bool

	// Admit is asked about each version that the restore would be committed
	// on. It returns the shortest retention that a vacuum may be going by.
	Admit func(*delta.State) (time.Duration, error)

	// AllowShort restores files that are past that retention.
	AllowShort bool

	// NotAfter, unless zero, is the time from which nothing is committed.
	NotAfter time.Time
}

// A Result is what a restore changed, or in a dry run would.
type Result struct {
	Changes   bool
	Committed bool

	// Version is the new one where the restore was Committed.
	Version int64

	FilesRestored, BytesRestored int64
	FilesRemoved, BytesRemoved   int64

	// Settings says in words what changes beside the rows.
	Settings []string

	Discards Discards
}

type restore struct {
	Options
	current, target *delta.Snapshot
	result          Result

	// restored are the target's files that the latest plan brings back.
	restored []*delta.File

	// checkedKept says that an earlier plan has looked for the files that both versions have.
	checkedKept bool

	// These say what the commits after the target have done, up to a version.
	seenThrough int64
	discards    Discards
	wasErased   bool
}

// Run restores a table to target, and moves current on.
func Run(ctx context.Context, current *delta.Snapshot, target *delta.State, options Options) (Result, error) {
	if err := target.Check(delta.Change); err != nil {
		return Result{}, fmt.Errorf("version %d: %w", target.Version, err)
	}
	targetFiles, err := target.WithFiles(ctx)
	if err != nil {
		return Result{}, err
	}
	r := restore{Options: options, current: current, target: targetFiles}
	tail := target.Tail()
	committed, err := commit.Apply(ctx, current, options.NotAfter, func() (*commit.Change, error) {
		// The table may have been made anew since the target was read.
		if err := tail.Verify(ctx); err != nil {
			return nil, fmt.Errorf("version %d: %w", target.Version, err)
		}
		change, err := r.plan(ctx)
		r.result.Changes = change != nil
		if options.DryRun {
			return nil, err
		}
		return change, err
	})
	r.result.Committed = committed
	r.result.Version = current.Version
	if !committed {
		return r.result, err
	}
	// A vacuum reads the log before each batch, so one that was under way has stopped, or done its harm.
	if lost := requireFiles(context.WithoutCancel(ctx), current.Table, r.restored, withSizes); lost != nil {
		return r.result, fmt.Errorf("version %d was committed, but then %w; `maintainer restore --version %d` undoes it",
			current.Version, lost, current.Version-1)
	}
	return r.result, err
}

// plan returns nil where the table already is as it was.
func (r *restore) plan(ctx context.Context) (*commit.Change, error) {
	current := &r.current.State
	if err := commit.RefuseAppendOnly(current); err != nil {
		return nil, err
	}
	retention, err := r.Admit(current)
	if err != nil {
		return nil, err
	}
	next, err := mergeSettings(current, &r.target.State)
	if err != nil {
		return nil, err
	}
	kept, removed, err := r.compare()
	if err != nil {
		return nil, err
	}
	histories, err := r.readHistories(ctx)
	if err != nil {
		return nil, err
	}
	if err := r.requireTargetFiles(ctx, kept); err != nil {
		return nil, err
	}
	r.readDiscards(ctx)
	if !r.AllowShort {
		if r.wasErased && len(r.restored) > 0 {
			return nil, invalid.Mark(fmt.Errorf("an erasure has begun since version %d, and deletes the files that it needs; "+
				"if that has stopped and is not to go on, pass --allow-short-retention", r.target.Version))
		}
		if err := r.checkRetention(histories, retention); err != nil {
			return nil, err
		}
	}
	adds, err := r.adds(ctx, next, histories)
	if err != nil {
		return nil, err
	}
	r.result = Result{Settings: next.describe(current), Discards: r.discards}
	r.result.FilesRestored, r.result.BytesRestored = total(r.restored)
	r.result.FilesRemoved, r.result.BytesRemoved = total(removed)
	if len(adds)+len(removed)+len(r.result.Settings) == 0 {
		return nil, nil
	}
	// Looking for the files can outlast a window in which nobody else writes.
	if _, err := r.Admit(current); err != nil {
		return nil, err
	}
	return &commit.Change{
		Operation:  "RESTORE",
		Parameters: r.parameters(),
		Metrics:    r.metrics(),
		Actions:    append(next.actions(current), adds...),
		Removed:    removed,
	}, nil
}

// compare sorts the two versions' files into restored, kept and removed.
func (r *restore) compare() (kept, removed []*delta.File, _ error) {
	live := make(map[dv.Key]*delta.File, len(r.current.Files))
	for _, file := range r.current.Files {
		live[keyOf(file)] = file
	}
	tracksRows := r.target.Active("rowTracking", "delta.enableRowTracking")
	stays := map[*delta.File]bool{}
	r.restored = nil
	for _, file := range r.target.Files {
		same := live[keyOf(file)]
		switch {
		case same == nil:
			r.restored = append(r.restored, file)
		case tracksRows && same.BaseRowID() != file.BaseRowID():
			return nil, nil, fmt.Errorf("%w: version %d tracks its rows, and their ids have since been dropped; choose a later version",
				delta.ErrRefused, r.target.Version)
		default:
			kept = append(kept, file)
			stays[same] = true
		}
	}
	for _, file := range r.current.Files {
		if !stays[file] {
			removed = append(removed, file)
		}
	}
	return kept, removed, nil
}

func keyOf(file *delta.File) dv.Key { return dv.KeyOf(file.Path(), file.DeletionVector()) }

// requireTargetFiles looks for the kept files only once: no vacuum takes them, and a busy table leaves little time.
func (r *restore) requireTargetFiles(ctx context.Context, kept []*delta.File) error {
	err := requireFiles(ctx, r.current.Table, r.restored, withSizes)
	if err == nil && !r.checkedKept {
		r.checkedKept = true
		err = requireFiles(ctx, r.current.Table, kept, ofAnySize)
	}
	if err != nil {
		return fmt.Errorf("version %d cannot be restored, and nothing was changed: %w; "+
			"`maintainer history` shows which versions can still be read", r.target.Version, err)
	}
	return nil
}

func (r *restore) metrics() commit.Metrics {
	return commit.Metrics{
		"numRestoredFiles":       r.result.FilesRestored,
		"restoredFilesSize":      r.result.BytesRestored,
		"numRemovedFiles":        r.result.FilesRemoved,
		"removedFilesSize":       r.result.BytesRemoved,
		"numOfFilesAfterRestore": int64(len(r.target.Files)),
		"tableSizeAfterRestore":  r.target.Bytes(),
	}
}

// parameters always has the version, which a time alone would leave in doubt.
func (r *restore) parameters() map[string]any {
	parameters := map[string]any{"version": fmt.Sprint(r.target.Version)}
	if r.AsOf.Timestamp != "" {
		parameters["timestamp"] = r.AsOf.Timestamp
	}
	return parameters
}

func total(files []*delta.File) (count, bytes int64) {
	for _, f := range files {
		bytes += f.Size()
	}
	return int64(len(files)), bytes
}
