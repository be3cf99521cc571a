package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/deltalog/logdir"
	"github.com/maintainer/maintainer/internal/deltalog/presence"
	"github.com/maintainer/maintainer/internal/deltalog/ratified"
	"github.com/maintainer/maintainer/internal/text/units"
)

// CleanOptions tune CleanLog. The zero value follows the table's properties.
type CleanOptions struct {
	Retention delta.Retention
	DryRun    bool

	// Estimate is a dry run that goes by the log's listing, and neither verifies its checkpoint nor looks for data files.
	Estimate bool

	// KeepVersions stay readable, and so does every version after the first of them.
	KeepVersions []int64
}

// A CleanResult lists what was deleted, or in a dry run would be.
type CleanResult struct {
	// Reason says what is kept, or why nothing can go.
	Reason string
	Names  []string
	Bytes  int64

	// Warnings say what is wrong with the table's checkpoints, or with the dates of its commits.
	Warnings []string
}

// CleanLog deletes the log entries that no version within the retention needs.
// It keeps the newest expired checkpoint with its commit, and all that follow.
// The commits are the only witness against a checkpoint, so they go only if
// they agree with it and every live file is there. The state must just have been read.
func CleanLog(ctx context.Context, state *delta.State, options CleanOptions) (CleanResult, error) {
	if err := state.Check(delta.CleanLog); err != nil {
		return CleanResult{}, err
	}
	if !options.Estimate {
		sound, err := state.Verify(ctx)
		if err != nil {
			return CleanResult{}, err
		}
		state = sound
	}
	c := cleaner{state: state, options: options}
	for _, doubt := range state.Doubts {
		c.warn(doubt.String())
	}
	first, err := c.plan(ctx)
	if err != nil {
		return CleanResult{Warnings: c.warnings}, err
	}
	files := c.expired.inOrder()
	if options.Estimate || len(files) == 0 {
		return c.result(files), nil
	}
	if err := c.secure(ctx, first); err != nil {
		return CleanResult{Warnings: c.warnings}, err
	}
	if options.DryRun {
		return c.result(files), nil
	}
	deleted, err := c.deleteExpired(ctx, first.Version)
	return c.result(deleted), err
}

type cleaner struct {
	state   *delta.State
	options CleanOptions
	listing logdir.Listing

	expired  expiredFiles
	reason   string
	warnings []string

	// futureCommit is nil unless one is what ends the expired versions.
	futureCommit *datedCommit
}

func (c *cleaner) result(files []logFile) CleanResult {
	result := CleanResult{Reason: c.reason, Names: namesOf(files), Warnings: c.warnings}
	for _, file := range files {
		result.Bytes += file.size
	}
	return result
}

func (c *cleaner) warn(text string) {
	if !slices.Contains(c.warnings, text) {
		c.warnings = append(c.warnings, text)
	}
}

// plan finds the expired files. Where there are any, and this is no estimate,
// it returns the version that the log will start at.
func (c *cleaner) plan(ctx context.Context) (*delta.State, error) {
	state := c.state
	if err := state.Check(delta.CleanLog); err != nil {
		return nil, err
	}
	cutoff, retention, err := cutoffOf(state, c.options.Retention)
	if err != nil {
		return nil, err
	}
	if !allowsCleanUp(&state.Metadata) {
		c.reason = "the table sets delta.enableExpiredLogCleanup to false"
		return nil, nil
	}
	c.listing, err = logdir.List(ctx, state.Table.Store, 0)
	if err != nil {
		return nil, err
	}
	oldestKept := slices.Min(append([]int64{state.Version}, c.options.KeepVersions...))
	rule := "the retention of " + units.Duration(retention)
	if oldestKept < state.Version {
		rule += fmt.Sprintf(" and the kept version %d", oldestKept)
	}
	first, err := c.chooseStart(ctx, cutoff, oldestKept, rule)
	c.blameFutureCommit()
	return first, err
}

// chooseStart tries the expired checkpoints from the newest back, until one is
// sound. rule says in words what keeps the later versions.
func (c *cleaner) chooseStart(ctx context.Context, cutoff time.Time, latestStart int64, rule string) (*delta.State, error) {
	c.reason = "no checkpoint is older than " + rule
	for {
		start, found, err := c.findStart(ctx, cutoff, latestStart)
		if err != nil || !found {
			return nil, err
		}
		boundary, err := protectedBefore(c.state)
		if err != nil {
			return nil, err
		}
		if start < boundary {
			c.reason = fmt.Sprintf("history before version %d is protected until all of it has expired", boundary)
			return nil, nil
		}
		c.reason = fmt.Sprintf("the versions from %d on stay, for %s", start, rule)
		c.expired, err = c.collect(ctx, start)
		if err != nil || c.expired.isEmpty() || c.options.Estimate {
			return nil, err
		}
		first, err := c.readIfSound(ctx, start)
		if err != nil || first != nil {
			return first, err
		}
		c.reason = "no sound checkpoint is older than " + rule
		c.expired = expiredFiles{}
		latestStart = start - 1
	}
}

// readThrough proves that a state's files can be read.
func readThrough(ctx context.Context, state *delta.State) error {
	return state.Replay(ctx, delta.Tombstones|delta.Details, func(*delta.FileAction) error { return nil })
}

func allowsCleanUp(metadata *delta.Metadata) bool {
	return metadata.Flag("delta.enableExpiredLogCleanup", true)
}

// readIfSound returns nil, with a warning, where the commits contradict a version's checkpoint.
func (c *cleaner) readIfSound(ctx context.Context, version int64) (*delta.State, error) {
	first, err := c.state.Table.StateAt(ctx, version)
	if err == nil {
		first, err = first.VerifyFromStart(ctx)
	}
	if errors.Is(err, delta.ErrLogInDoubt) {
		c.warn(err.Error())
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	passedOver := false
	for _, doubt := range first.Doubts {
		c.warn(doubt.String())
		passedOver = passedOver || doubt.PassedOver
	}
	if passedOver {
		return nil, nil
	}
	if first.CheckpointVersion != version {
		return nil, fmt.Errorf("the checkpoint of version %d has gone", version)
	}
	return first, nil
}

// secure makes sure that the table can be read from its new first version,
// by every reader, before anything earlier goes.
func (c *cleaner) secure(ctx context.Context, first *delta.State) error {
	if err := readThrough(ctx, c.state); err != nil {
		return err
	}
	if err := presence.RequireLiveFiles(ctx, c.state); err != nil {
		return fmt.Errorf("the log was not cleaned: %w", err)
	}
	if c.options.DryRun {
		return nil
	}
	// A catalog must not send its readers, or a later publisher, to a commit that has gone.
	if err := ratified.Of(c.state.Table.Store).Publish(ctx); err != nil {
		return fmt.Errorf("the log was not cleaned: %w", err)
	}
	// A reader that knows no V2 checkpoints must still find the protocol, to fail on.
	hasClassic := slices.ContainsFunc(c.listing, func(f logdir.File) bool {
		return f.Version == first.Version && (f.Kind == logdir.ClassicCheckpoint || f.Kind == logdir.CheckpointPart)
	})
	if !hasClassic {
		if err := addClassic(ctx, first); err != nil {
			return err
		}
	}
	// Some readers fail on a hint that names a checkpoint which is gone.
	if hint, ok := logdir.ReadHint(ctx, c.state.Table.Store); ok && hint.Version < first.Version {
		_, err := Write(ctx, first, false)
		return err
	}
	return nil
}

// addClassic writes a classic checkpoint beside a state's V2 one.
func addClassic(ctx context.Context, state *delta.State) error {
	if err := state.Check(delta.Checkpoint); err != nil {
		return err
	}
	// No checkpoint follows on from this one, so sidecars would only be more files to keep.
	w := writer{state: state, inline: true}
	written, err := w.write(ctx)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	// It lacks the tombstones that have expired since, so the old count would put it in doubt.
	if hint, ok := logdir.ReadHint(ctx, state.Table.Store); ok && hint.Version == state.Version {
		return writeHint(ctx, state.Table.Store, written.hint, false)
	}
	return nil
}
