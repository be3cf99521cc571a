package logdir

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"github.com/maintainer/maintainer/storage"
)

// Latest asks for the newest version.
const Latest = math.MaxInt64

// Errors of FindSegment.
var (
	ErrEmpty = errors.New("no commit or checkpoint in " + Dir)
	ErrGap   = errors.New("the log has a gap")
)

// A Segment is what to replay for one version: a checkpoint, if there is one,
// and every commit after it.
type Segment struct {
	Version           int64
	CheckpointVersion int64 // or -1
	Checkpoint        []File
	Head              File // the version's commit, or else its checkpoint
}

// Hint is the content of _last_checkpoint.
type Hint struct {
	Version       int64 `json:"version"`
	Size          int64 `json:"size"`
	Parts         int   `json:"parts,omitempty"`
	SizeInBytes   int64 `json:"sizeInBytes,omitempty"`
	NumOfAddFiles int64 `json:"numOfAddFiles,omitempty"`
}

// ReadHint returns _last_checkpoint, or false where it is missing or damaged.
func ReadHint(ctx context.Context, store storage.Store) (Hint, bool) {
	hint := Hint{Version: -1}
	raw, err := store.Read(ctx, LastCheckpoint, nil)
	if err != nil || json.Unmarshal(raw, &hint) != nil || hint.Version < 0 {
		return Hint{}, false
	}
	return hint, true
}

// FindSegment finds a version, or Latest. _last_checkpoint only says where to
// start listing: whatever it claims, the listing decides.
func FindSegment(ctx context.Context, store storage.Store, version int64) (Segment, error) {
	if hint, ok := ReadHint(ctx, store); ok && hint.Version > 0 && hint.Version <= version {
		segment, err := findFrom(ctx, store, hint.Version, version)
		if !errors.Is(err, ErrEmpty) && !errors.Is(err, ErrGap) {
			return segment, err
		}
	}
	return findFrom(ctx, store, 0, version)
}

func findFrom(ctx context.Context, store storage.Store, from, version int64) (Segment, error) {
	listing, err := List(ctx, store, from)
	if err != nil {
		return Segment{}, err
	}
	s := Segment{Version: -1, CheckpointVersion: -1}
	if s.Checkpoint, err = listing.Checkpoint(version); err != nil {
		return s, err
	}
	if len(s.Checkpoint) > 0 {
		s.Head = s.Checkpoint[0]
		s.Version, s.CheckpointVersion = s.Head.Version, s.Head.Version
	}
	newest := s.Version
	for _, f := range listing {
		if f.Version > version || f.Kind != Commit && !f.Kind.IsCheckpoint() {
			continue
		}
		// Even a part of a checkpoint proves that its version was committed.
		newest = max(newest, f.Version)
		if f.Kind == Commit && (f.Version == s.Version || f.Version == s.Version+1) {
			s.Version, s.Head = f.Version, f
		}
	}
	switch {
	case newest < 0:
		return s, ErrEmpty
	case s.Version < newest || version != Latest && s.Version < version:
		return s, fmt.Errorf("%w: version %d is missing and no checkpoint covers it; put %s back from a backup",
			ErrGap, s.Version+1, CommitName(s.Version+1))
	}
	return s, nil
}
