package inspect

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/maintainer/maintainer/checkpoint"
	"github.com/maintainer/maintainer/internal/logdir"
	"github.com/maintainer/maintainer/internal/pass"
)

// A logCommit is one of the unbroken run that ends at the version, dated by its file.
type logCommit struct {
	version int64
	time    time.Time
}

func (i *inspection) describeLog(ctx context.Context) error {
	state := &i.snapshot.State
	listing, err := logdir.List(ctx, state.Table.Store, 0)
	if err != nil {
		return err
	}
	if i.Log.CommitsSinceCheckpoint = state.Version - state.CheckpointVersion; state.CheckpointVersion >= 0 {
		i.Log.CheckpointVersion = new(state.CheckpointVersion)
	}
	for _, f := range listing {
		if f.Kind == logdir.Other || f.Version > state.Version {
			continue
		}
		info, err := f.Info()
		if errors.Is(err, fs.ErrNotExist) {
			continue // a clean-up is at work
		} else if err != nil {
			return err
		}
		if i.Log.Bytes += info.Size(); f.Kind != logdir.Commit {
			continue
		}
		if n := len(i.log); n > 0 && i.log[n-1].version != f.Version-1 {
			i.log = nil
		}
		i.Log.Commits, i.log = i.Log.Commits+1, append(i.log, logCommit{f.Version, info.ModTime()})
	}
	if n := len(i.log); n > 0 && i.log[n-1].version != state.Version {
		i.log = nil
	}
	i.findExpiredLog(ctx)
	return nil
}

func (i *inspection) findExpiredLog(ctx context.Context) {
	retention := i.policy.Checkpoint.RetainLog
	// A dry run replays the table once more, which a young log is spared.
	if !i.isPresent() || i.refuses(pass.CleanLog) || i.Log.CheckpointVersion == nil || retention.Period == nil ||
		len(i.log) == 0 || i.now.Sub(i.log[0].time) < *retention.Period {
		return
	}
	result, err := checkpoint.CleanLog(ctx, &i.snapshot.State, checkpoint.CleanOptions{
		Retention: retention, DryRun: true, KeepVersions: i.policy.Vacuum.KeepVersions,
	})
	if err != nil {
		i.warn(err)
	}
	i.Log.Expired = Amount{int64(len(result.Names)), result.Bytes}
}
