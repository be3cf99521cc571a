package delta

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"

	"github.com/maintainer/maintainer/internal/deltalog/logdir"
)

// A witness is a checkpoint's version as the commits give it.
type witness struct {
	definition
	digest
	table *Table

	// listing lacks the checkpoints after the version that the replay starts from.
	listing logdir.Listing
}

func (w *witness) agreesWith(stated *statedVersion) bool {
	return w.digest == stated.files.Load().digest && w.differsFrom(&stated.definition) == ""
}

func (w *witness) stateAt(ctx context.Context, version int64) (*State, error) {
	segment, err := w.listing.Segment(version)
	if err != nil {
		return nil, err
	}
	return w.table.readSegment(ctx, segment)
}

// findWitness returns nil where the commits are gone or cannot be read, or are too many for the depth.
func (v *verifier) findWitness(ctx context.Context, depth scrutiny) (*witness, error) {
	starts, err := v.starts(ctx, depth)
	if err != nil {
		return nil, err
	}
	for _, start := range starts {
		w, err := v.readWitness(ctx, start)
		// Old commits may be damaged, or be cleaned away while they are read.
		unusable := isDamage(err) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, logdir.ErrGap)
		if !unusable {
			return w, err
		}
	}
	return nil, nil
}

// starts returns the few versions that are worth replaying from, the best first.
func (v *verifier) starts(ctx context.Context, depth scrutiny) (_ []int64, err error) {
	version := v.state.CheckpointVersion
	store := v.state.Table.Store
	from := int64(0)
	if depth == againstRecentCommits {
		from = max(version-recentCommits, 0)
	}
	v.listing, err = logdir.List(ctx, store, from)
	if err != nil {
		return nil, err
	}
	starts := v.listing.StartsBefore(version)
	if len(starts) == 0 && from > 0 {
		// Checkpoints are rare in this log, so the one before has to do.
		v.listing, err = logdir.List(ctx, store, 0)
		if err != nil {
			return nil, err
		}
		starts = v.listing.StartsBefore(version)
		starts = starts[max(len(starts)-1, 0):]
	}
	if depth == againstRecentCommits {
		tooEarly := v.beyondRecentBytes()
		starts = slices.DeleteFunc(starts, func(start int64) bool { return start < tooEarly })
	}
	if n := len(starts); n > 3 {
		// The two oldest see the most, and the newest is the likeliest to be readable.
		starts = []int64{starts[0], starts[1], starts[n-1]}
	}
	return starts, nil
}

// beyondRecentBytes returns the newest commit before the checkpoint that recentBytes does not cover, or -1.
func (v *verifier) beyondRecentBytes() int64 {
	var bytes int64
	for _, commit := range slices.Backward(v.listing.Commits(v.state.CheckpointVersion)) {
		if info, err := commit.Info(); err == nil {
			bytes += info.Size()
		}
		if bytes > recentBytes {
			return commit.Version
		}
	}
	return -1
}

// readWitness replays the commits after start, up to the checkpoint's version.
func (v *verifier) readWitness(ctx context.Context, start int64) (*witness, error) {
	w := &witness{table: v.state.Table}
	w.listing = v.listing.Without(func(f logdir.File) bool { return f.Kind.IsCheckpoint() && f.Version > start })
	state, err := w.stateAt(ctx, v.state.CheckpointVersion)
	if err != nil {
		return nil, err
	}
	maps.Copy(v.oneSided, state.oneSided)
	w.definition = definition{state.Protocol, state.Metadata}
	return w, state.Replay(ctx, Details|withoutStats, func(a *FileAction) error {
		w.add(a, keyOf(a.Path, a.DeletionVector))
		return nil
	})
}
