package vacuum

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/deltalog/ledger"
	"github.com/maintainer/maintainer/internal/deltalog/logdir"
	"github.com/maintainer/maintainer/internal/deltalog/presence"
)

// findVerified finds the candidates by a state that agrees with the log's hint, checksums and commits.
func findVerified(ctx context.Context, state *delta.State, options Options) (*vacuum, error) {
	if err := state.Check(delta.Vacuum); err != nil {
		return nil, err
	}
	state, err := state.Verify(ctx)
	if err != nil {
		return nil, err
	}
	v, err := find(ctx, state, options)
	if err != nil || v.missing == nil {
		return v, err
	}
	// A missing file may be a checkpoint's fault, however long ago that came in.
	sound, err := state.VerifyFromStart(ctx)
	if err != nil {
		return v, err
	}
	if sound.CheckpointVersion != state.CheckpointVersion {
		return find(ctx, sound, options)
	}
	if slices.Equal(sound.Doubts, state.Doubts) {
		// It is the same state, but remembers more of the commits.
		v.state = sound
	}
	return v, nil
}

// find returns a vacuum with its candidates. A lite one lists the table after
// all where the log is too short, or where a live file seems to be missing.
func find(ctx context.Context, state *delta.State, options Options) (*vacuum, error) {
	if options.Lite {
		v, err := newVacuum(state, options)
		if err != nil {
			return nil, err
		}
		sufficed, err := v.findInLog(ctx)
		if err != nil || sufficed {
			return v, err
		}
	}
	v, err := newVacuum(state, options)
	if err != nil {
		return nil, err
	}
	return v, v.findByListing(ctx)
}

func (v *vacuum) findByListing(ctx context.Context) error {
	v.result.Listed = true
	commits, err := v.prepareErasure(ctx)
	if err != nil {
		return err
	}
	if err := v.fillLedger(ctx, commits); err != nil {
		return err
	}
	if err := v.list(ctx); err != nil || v.unlisted == 0 {
		return err
	}
	isUnlisted := func(name string) bool { return v.ledger.Of(name) == ledger.Live }
	err = presence.RequireUnlisted(ctx, v.state, isUnlisted)
	if errors.Is(err, presence.ErrMissing) {
		v.missing = fmt.Errorf("no untracked file was deleted: %w", err)
		return nil
	}
	return err
}

// fillLedger records what some commits removed, the state's files and tombstones, and the files of the kept versions.
func (v *vacuum) fillLedger(ctx context.Context, commits []logdir.Dated) error {
	v.ledger.OnRise = v.noteRise
	if err := v.readCommits(ctx, commits); err != nil {
		return err
	}
	if err := v.ledger.NoteState(ctx, v.state); err != nil {
		return err
	}
	return v.eachKept(ctx, func(action *delta.FileAction) error {
		return v.ledger.Raise(action, ledger.Pinned)
	})
}

func (v *vacuum) noteRise(file presence.File, standing ledger.Standing) {
	switch {
	case standing == ledger.Live:
		v.unlisted++
		v.hasLiveVectors = v.hasLiveVectors || file.IsVector
	case standing == ledger.Pinned:
		v.pinnedNames = append(v.pinnedNames, file.Name)
	case standing == ledger.Expired && !v.result.Listed:
		v.expiredNames = append(v.expiredNames, file.Name)
	}
}
