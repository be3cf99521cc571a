// Package traces finds where a table may still hold deleted values: in removed
// files that were not deleted, and in its log.
//
// A value outlives its row as a bound or a partition value in the commit that
// added its file, in checkpoints and checksum files, and in the commits that
// deleted and purged it. All of those go once the log starts at a later
// checkpoint, provided that the checkpoint has dropped the file's tombstone.
package traces

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/deltalog/logdir"
	"github.com/maintainer/maintainer/internal/table/logtrace"
	"github.com/maintainer/maintainer/internal/text/units"
)

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// A Review is what one version's log may hold.
type Review struct {
	logtrace.Progress

	state   *delta.State
	listing logdir.Listing

	// commits is the unbroken run that ends at the state's version, and first the version at which it starts.
	commits []logdir.Dated
	first   int64

	// leftover covers the files from before that run, which may hold anything.
	leftover logtrace.Trace

	// oldestVersion is that of the oldest file in the log.
	oldestVersion int64
}

// Read reviews the log. It reads only the commits that an earlier review's progress does not cover.
func Read(ctx context.Context, state *delta.State, progress logtrace.Progress) (*Review, error) {
	if progress.TableID != state.Metadata.ID || progress.Through > state.Version {
		progress = logtrace.Progress{TableID: state.Metadata.ID, Through: -1, Purge: progress.Purge}
	}
	r := &Review{Progress: progress, state: state}
	for _, step := range []func(context.Context) error{r.list, r.findLeftovers, r.readCommits, r.readTombstones} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	return r, nil
}

func (r *Review) list(ctx context.Context) (err error) {
	r.listing, err = logdir.List(ctx, r.state.Table.Store, 0)
	if err != nil {
		return err
	}
	r.commits, err = r.listing.DatedCommits(r.state.Version)
	r.first = r.state.Version + 1 - int64(len(r.commits))
	return err
}

// findLeftovers looks for what a clean-up has left behind, sidecars included,
// and for the copies of commits that a DynamoDB lock or a catalog has staged.
func (r *Review) findLeftovers(ctx context.Context) error {
	var entries []fs.DirEntry
	for _, f := range r.listing {
		if f.Kind != logdir.Other && f.Version < r.first {
			entries = append(entries, f)
		}
	}
	for _, folder := range []string{".tmp", "_staged_commits"} {
		staged, err := r.state.Table.Store.List(ctx, logdir.Dir+"/"+folder, "")
		if err != nil {
			return err
		}
		entries = append(entries, staged...)
	}
	sidecars, err := r.straySidecars(ctx)
	if err != nil {
		return err
	}
	entries = append(entries, sidecars...)
	r.oldestVersion = r.first
	for _, entry := range entries {
		version, isOld := r.oldVersionOf(entry)
		if !isOld {
			continue
		}
		info, err := entry.Info()
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return err
		}
		r.oldestVersion = min(r.oldestVersion, version)
		r.leftover = r.leftover.Join(logtrace.Trace{Version: version, Time: info.ModTime()})
	}
	return nil
}

// oldVersionOf returns false unless a name begins with a version before the log's first commit.
func (r *Review) oldVersionOf(entry fs.DirEntry) (int64, bool) {
	digits, _, _ := strings.Cut(entry.Name(), ".")
	version, err := strconv.ParseInt(digits, 10, 64)
	return version, err == nil && version < r.first
}

// straySidecars returns the old ones that no checkpoint names, as a clean-up leaves them
// for their first day. An old one that is reused holds only what its later checkpoint should.
func (r *Review) straySidecars(ctx context.Context) ([]fs.DirEntry, error) {
	if r.first == 0 {
		return nil, nil
	}
	// A table that has dropped the feature v2Checkpoint may still have some.
	stray, err := r.state.Table.Store.List(ctx, logdir.Sidecars, "")
	if err != nil {
		return nil, err
	}
	stray = slices.DeleteFunc(stray, func(entry fs.DirEntry) bool {
		_, isOld := r.oldVersionOf(entry)
		return !isOld
	})
	for _, f := range r.listing {
		if len(stray) == 0 || !f.Kind.MayHaveSidecars() {
			continue
		}
		// A checkpoint that cannot be read vouches for none.
		named, _ := r.state.Table.Sidecars(ctx, f.Path())
		stray = slices.DeleteFunc(stray, func(entry fs.DirEntry) bool { return slices.Contains(named, logdir.Sidecars+"/"+entry.Name()) })
	}
	return stray, ctx.Err()
}

// timeOf is the time of a commit's file, or false if the commit is not in the log.
func (r *Review) timeOf(version int64) (time.Time, bool) {
	if version < r.first || version > r.state.Version {
		return time.Time{}, false
	}
	return r.commits[version-r.first].Time, true
}

// Newest is the trace that covers all that the log may hold, or zero.
func (r *Review) Newest() logtrace.Trace {
	newest := r.leftover
	if !r.Deletion.IsZero() && r.Deletion.Version >= r.oldestVersion {
		newest = newest.Join(r.Deletion)
	}
	if r.Tombstones != nil && !r.Tombstones.Newest.IsZero() {
		newest = newest.Join(logtrace.Trace{Version: r.Tombstones.Checkpoint, Time: r.Tombstones.Newest})
	}
	return newest
}

// Holds reports whether anything that a trace covers is still in the log.
func (r *Review) Holds(trace logtrace.Trace) bool {
	if trace.IsZero() {
		return false
	}
	// A store may give a commit's time in whole seconds, and so before that of its tombstones.
	tombstoned := r.Tombstones != nil && !r.Tombstones.Oldest.IsZero() && r.Tombstones.Oldest.Before(trace.Time.Add(time.Second))
	return tombstoned || r.oldestVersion <= trace.Version
}

// CheckpointFrom is when a checkpoint can first be written that is free of a
// trace. It is zero if the log has one already.
func (r *Review) CheckpointFrom(trace logtrace.Trace, tombstoneRetention time.Duration) time.Time {
	_, found := r.checkpointAfter(trace, tombstoneRetention)
	if found || !r.Holds(trace) {
		return time.Time{}
	}
	return trace.Time.Add(tombstoneRetention + time.Second)
}

// checkpointAfter returns the commit time of the first checkpoint that is free of a trace.
func (r *Review) checkpointAfter(trace logtrace.Trace, tombstoneRetention time.Duration) (time.Time, bool) {
	for _, f := range r.listing {
		committed, inLog := r.timeOf(f.Version)
		if !f.Kind.IsCheckpoint() || f.Version <= trace.Version || !inLog {
			continue
		}
		info, err := f.Info()
		if err != nil || !info.ModTime().After(trace.Time.Add(tombstoneRetention)) {
			continue
		}
		complete, err := r.listing.Checkpoint(f.Version)
		if err == nil && len(complete) > 0 && complete[0].Version == f.Version {
			return committed, true
		}
	}
	return time.Time{}, false
}

// NeedsCommit reports whether the latest version will not do for that checkpoint.
// A clean-up keeps the checkpoint's own commit, and a checkpoint is never replaced.
func (r *Review) NeedsCommit(trace logtrace.Trace) bool {
	checkpointed := slices.ContainsFunc(r.listing, func(f logdir.File) bool {
		return f.Kind.IsCheckpoint() && f.Version == r.state.Version
	})
	return checkpointed || r.state.Version <= trace.Version
}

// Expiry is when a clean-up can delete a trace, if the checkpoint for it is written on time.
func (r *Review) Expiry(trace logtrace.Trace, tombstoneRetention, logRetention time.Duration) time.Time {
	earliest := r.state.Table.Clock.Now()
	committed, found := r.checkpointAfter(trace, tombstoneRetention)
	if !found {
		earliest = later(earliest, trace.Time.Add(tombstoneRetention))
		committed = earliest
		if latest, inLog := r.timeOf(r.state.Version); inLog && !r.NeedsCommit(trace) {
			committed = latest
		}
	}
	// A clean-up rounds its cutoff down to midnight.
	midnight := committed.UTC().Truncate(units.Day).Add(units.Day)
	return later(earliest, midnight.Add(logRetention))
}
