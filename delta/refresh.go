package delta

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/maintainer/maintainer/internal/deltalog/logdir"
	"github.com/maintainer/maintainer/internal/parallel"
)

// lookBack is how many known versions a refresh lists too, since a checkpoint
// can appear after later commits. They fit on a listing's first page.
const lookBack = 100

// Refresh brings the snapshot up to the latest version. Where it can, that takes
// one listing and the new commits. After an error the snapshot is not to be used.
func (s *Snapshot) Refresh(ctx context.Context) error {
	// Removed files stay in their slabs, so a long life ends in a fresh start.
	// A damaged checkpoint may have been replaced, which only a fresh start shows.
	if s.builder.Built() > 2*len(s.Files)+spareFiles || len(s.Doubts) > 0 {
		return s.reload(ctx)
	}
	err := s.catchUp(ctx)
	if errors.Is(err, ErrStale) || errors.Is(err, fs.ErrNotExist) || isDamage(err) {
		return s.reload(ctx)
	}
	return err
}

func (s *Snapshot) catchUp(ctx context.Context) error {
	listing, err := logdir.List(ctx, s.Table.Store, max(s.CheckpointVersion, s.Version-lookBack))
	if err != nil {
		return err
	}
	heads, err := s.headsAfter(listing)
	if err != nil {
		return err
	}
	for batch := range slices.Chunk(heads, s.Table.readAhead()) {
		commits, err := s.readNext(ctx, batch)
		if err != nil {
			return err
		}
		if err := s.Apply(commits...); err != nil {
			return err
		}
	}
	s.checksummed = max(s.checksummed, listing.NewestChecksum(s.CheckpointVersion, s.Version))
	s.verified = unverified
	return s.rebase(ctx, listing)
}

// readNext reads the commits after the state's version, one for each head.
func (s *State) readNext(ctx context.Context, heads []head) ([]*Commit, error) {
	commits := make([]*Commit, len(heads))
	err := parallel.Each(ctx, len(heads), len(heads), func(ctx context.Context, i int) error {
		c, err := s.Table.ReadCommit(ctx, s.Version+1+int64(i))
		if err != nil {
			return err
		}
		if c.isBlank() {
			return ErrStale
		}
		c.head = heads[i]
		commits[i] = c
		return nil
	})
	return commits, err
}

// headsAfter describes the commits that follow the state's. It returns ErrStale
// unless the listing shows that one unchanged, for a missing next version can
// also mean a cleaned log or a new table. It does so too where reading afresh is less work.
func (s *State) headsAfter(listing logdir.Listing) ([]head, error) {
	var heads []head
	var bytes int64
	ownIsUnchanged := false
	for _, f := range listing {
		next := s.Version + 1 + int64(len(heads))
		isNextCommit := f.Kind == logdir.Commit && f.Version == next
		if f.Path() != s.head.name && !isNextCommit {
			continue
		}
		h, err := s.Table.headOf(f)
		if err != nil {
			return nil, err
		}
		ownIsUnchanged = ownIsUnchanged || h == s.head
		if f.Version == next {
			heads = append(heads, h)
			bytes += h.size
		}
	}
	if !ownIsUnchanged {
		return nil, ErrStale
	}
	hasGap := listing[len(listing)-1].Version > s.Version+int64(len(heads))
	isFarBehind := len(heads) > 2*lookBack || bytes > keptBytes
	if hasGap || isFarBehind {
		return nil, ErrStale
	}
	return heads, nil
}

// rebase makes later replays start from the newest checkpoint, which outlives the log before it.
func (s *State) rebase(ctx context.Context, listing logdir.Listing) error {
	parts, err := listing.Checkpoint(s.Version)
	if err != nil || len(parts) == 0 || parts[0].Version <= s.CheckpointVersion {
		return err
	}
	names := pathsOf(parts)
	if s.Protocol.Has("v2Checkpoint") || parts[0].Kind == logdir.UUIDCheckpoint {
		sidecars, err := s.Table.Sidecars(ctx, names[0])
		if err != nil {
			return err
		}
		names = append(names, sidecars...)
	}
	s.CheckpointVersion = parts[0].Version
	s.checkpoint = names
	s.changes = nil
	s.stated = nil
	for version := s.CheckpointVersion + 1; version <= s.Version; version++ {
		s.changes = append(s.changes, logdir.CommitName(version))
	}
	return nil
}
