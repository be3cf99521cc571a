package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/logdir"
	"github.com/maintainer/maintainer/internal/tempname"
	"github.com/maintainer/maintainer/internal/units"
)

const deleteBatch = 1000

// CleanOptions tune CleanLog. The zero value follows the table's properties.
type CleanOptions struct {
	Retention delta.Retention
	DryRun    bool

	// KeepVersions stay readable, and so does every version after the first of them.
	KeepVersions []int64
}

// A CleanResult lists what was deleted, or in a dry run would be.
type CleanResult struct {
	Reason string // what is kept, or why nothing can go
	Names  []string
	Bytes  int64
}

// CleanLog deletes the log entries that no version within the retention needs.
// It keeps the newest expired checkpoint with its commit, and all that follow.
// The state must just have been read.
func CleanLog(ctx context.Context, state *delta.State, options CleanOptions) (CleanResult, error) {
	if err := state.Check(delta.CleanLog); err != nil {
		return CleanResult{}, err
	}
	cutoff, retention, err := cutoffOf(state, options.Retention)
	if err != nil {
		return CleanResult{}, err
	}
	if err := readThrough(ctx, state); err != nil {
		return CleanResult{}, err
	}
	if !state.Metadata.Flag("delta.enableExpiredLogCleanup", true) {
		return CleanResult{Reason: "the table sets delta.enableExpiredLogCleanup to false"}, nil
	}
	c := cleaner{state: state}
	if c.listing, err = logdir.List(ctx, state.Table.Store, 0); err != nil {
		return CleanResult{}, err
	}
	kept, rule := slices.Min(append([]int64{state.Version}, options.KeepVersions...)), "the retention of "+units.Duration(retention)
	if kept < state.Version {
		rule += fmt.Sprintf(" and the kept version %d", kept)
	}
	base, err := c.findBase(ctx, cutoff, kept)
	if err != nil {
		return CleanResult{}, err
	}
	if base == nil {
		return CleanResult{Reason: "no checkpoint is older than " + rule}, nil
	}
	if boundary, err := protectedBefore(state); err != nil || base.Version < boundary {
		return CleanResult{Reason: fmt.Sprintf("history before version %d is protected until all of it has expired", boundary)}, err
	}
	if err := c.collect(ctx, base.Version); err != nil {
		return CleanResult{}, err
	}
	c.result.Reason = fmt.Sprintf("the versions from %d on stay, for %s", base.Version, rule)
	if len(c.result.Names) == 0 {
		return c.result, nil
	}
	if err := c.secure(ctx, base.Version, options.DryRun); err != nil {
		return CleanResult{}, err
	}
	if options.DryRun {
		return c.result, nil
	}
	err = c.delete(ctx)
	return c.result, err
}

// cutoffOf rounds down to midnight as the protocol says, unless the operator
// has asked for less than the table's retention and so means it exactly.
func cutoffOf(state *delta.State, asked delta.Retention) (cutoff time.Time, retention time.Duration, err error) {
	own, err := state.Metadata.LogRetention()
	if err == nil {
		retention, err = asked.Resolve(own)
	}
	if cutoff = state.Table.Clock.Now().Add(-retention); retention >= own {
		cutoff = cutoff.UTC().Truncate(units.Day)
	}
	return cutoff, retention, err
}

type cleaner struct {
	state   *delta.State
	listing logdir.Listing
	result  CleanResult
	sizes   []int64

	// commitsEnd parts the commits, which go first, from the other names.
	// Those from recentFrom on are young enough for a running job to build on.
	commitsEnd, recentFrom int
}

// collect lists what can go once the log starts at a version.
func (c *cleaner) collect(ctx context.Context, base int64) error {
	dayAgo := c.state.Table.Clock.Now().Add(-units.Day).UTC().Truncate(units.Day)
	doomed := map[string]bool{}
	for _, commits := range []bool{true, false} {
		for _, f := range c.listing {
			expired := f.Kind != logdir.Other && f.Version < base || f.Kind == logdir.Compaction && f.Version == base
			if expired && (f.Kind == logdir.Commit) == commits {
				doomed[f.Name()] = true
				if err := c.add(f.Path(), f, nil); err != nil {
					return err
				}
				if info, err := f.Info(); commits && err == nil && info.ModTime().Before(dayAgo) {
					c.recentFrom = len(c.result.Names)
				}
			}
		}
		if commits {
			c.commitsEnd = len(c.result.Names)
		}
	}
	for _, f := range c.listing {
		var err error
		// On a disk, Hadoop keeps a checksum beside each file.
		if owner, ok := strings.CutSuffix(f.Name(), ".crc"); ok && strings.HasPrefix(owner, ".") && doomed[owner[1:]] {
			err = c.add(f.Path(), f, nil)
		} else if tempname.Is(f.Name()) {
			err = c.add(f.Path(), f, &dayAgo)
		}
		if err != nil {
			return err
		}
	}
	return c.collectSidecars(ctx, base, dayAgo)
}

// collectSidecars spares young ones, whose checkpoint may still be on its way.
func (c *cleaner) collectSidecars(ctx context.Context, base int64, dayAgo time.Time) error {
	table := c.state.Table
	sidecars, err := table.Store.List(ctx, logdir.Sidecars, "")
	if err != nil || len(sidecars) == 0 {
		return err
	}
	needed := map[string]bool{}
	for _, f := range c.listing {
		if f.Version < base || f.Kind != logdir.ClassicCheckpoint && f.Kind != logdir.UUIDCheckpoint {
			continue
		}
		names, err := table.Sidecars(ctx, f.Path())
		if err != nil {
			return err
		}
		for _, name := range names {
			needed[name] = true
		}
	}
	for _, entry := range sidecars {
		name := logdir.Sidecars + "/" + entry.Name()
		owner := logdir.Sidecars + "/" + strings.TrimSuffix(strings.TrimPrefix(entry.Name(), "."), ".crc")
		if !entry.IsDir() && !needed[name] && !needed[owner] {
			if err := c.add(name, entry, &dayAgo); err != nil {
				return err
			}
		}
	}
	return nil
}

// add dooms a file, if it was last written before the given time.
func (c *cleaner) add(name string, entry fs.DirEntry, before *time.Time) error {
	info, err := entry.Info()
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil && (before == nil || info.ModTime().Before(*before)) {
		c.result.Names, c.result.Bytes = append(c.result.Names, name), c.result.Bytes+info.Size()
		c.sizes = append(c.sizes, info.Size())
	}
	return err
}

// secure makes sure that the table can be read from its new first version,
// by every reader, before anything earlier goes.
func (c *cleaner) secure(ctx context.Context, base int64, dryRun bool) error {
	table := c.state.Table
	first, err := table.StateAt(ctx, base)
	if err == nil && first.CheckpointVersion != base {
		err = fmt.Errorf("the checkpoint of version %d has gone", base)
	}
	if err == nil && base != c.state.CheckpointVersion {
		err = readThrough(ctx, first)
	}
	if err != nil || dryRun {
		return err
	}
	// A reader that knows no V2 checkpoints must still find the protocol, to fail on.
	classic := slices.ContainsFunc(c.listing, func(f logdir.File) bool {
		return f.Version == base && (f.Kind == logdir.ClassicCheckpoint || f.Kind == logdir.CheckpointPart)
	})
	if !classic {
		if err := first.Check(delta.Checkpoint); err != nil {
			return err
		}
		if _, err := writeFile(ctx, first, false); err != nil {
			return err
		}
	}
	// Some readers fail on a hint that names a checkpoint which is gone.
	if hint, ok := logdir.ReadHint(ctx, table.Store); ok && hint.Version < base {
		_, err = Write(ctx, first, false)
	}
	return err
}

// delete goes from the oldest commit on, so that a stop leaves no gap. A store
// keeps no order within a batch, so recent commits go one by one: a job that
// still finds the one it read must be sure that the next was not deleted.
func (c *cleaner) delete(ctx context.Context) error {
	names, done := c.result.Names, 0
	batches := slices.Collect(slices.Chunk(names[:c.recentFrom], deleteBatch))
	batches = slices.AppendSeq(batches, slices.Chunk(names[c.recentFrom:c.commitsEnd], 1))
	for _, batch := range slices.AppendSeq(batches, slices.Chunk(names[c.commitsEnd:], deleteBatch)) {
		err := c.state.Table.Permit(ctx, batch)
		if err == nil {
			err = c.state.Table.Store.Delete(ctx, batch)
		}
		if err != nil {
			for _, size := range c.sizes[done:] {
				c.result.Bytes -= size
			}
			c.result.Names = names[:done]
			return err
		}
		done += len(batch)
	}
	return nil
}
