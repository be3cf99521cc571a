package delta

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/maintainer/maintainer/internal/deltalog/logdir"
	"github.com/maintainer/maintainer/internal/parallel"
)

// ErrStale means that the commit which a reader last saw is gone or changed,
// so the table must be read afresh.
var ErrStale = errors.New("the log was cleaned or replaced since it was read")

// A Commit is one version's actions.
type Commit struct {
	Version int64
	Info    CommitInfo

	// Protocol and Metadata are nil where the commit leaves them unchanged.
	Protocol *Protocol
	Metadata *Metadata

	Domains []Domain
	Files   []FileAction

	changes *changes
	head    head
}

// ReadCommit reads a whole commit.
func (t *Table) ReadCommit(ctx context.Context, version int64) (*Commit, error) {
	return (&logFiles{store: t.Store}).commit(ctx, version)
}

func (l *logFiles) commit(ctx context.Context, version int64) (*Commit, error) {
	c := &Commit{Version: version, changes: new(changes)}
	err := l.each(ctx, logdir.CommitName(version), func(b *block, lines []byte) error {
		var earlier changes
		err := b.parse(lines, allFields, &earlier)
		c.changes.precede(&earlier)
		slices.Reverse(b.files)
		// The actions point into the block, so it does not go back to the pool.
		c.Files = append(c.Files, b.files...)
		return damaged(err)
	})
	if err != nil {
		return nil, err
	}
	slices.Reverse(c.Files)
	return c.described(), nil
}

// described fills the exported fields from the actions that were read.
func (c *Commit) described() *Commit {
	c.Info = c.changes.info
	c.Protocol = c.changes.protocol
	c.Metadata = c.changes.metadata
	c.Domains = c.changes.domains
	return c
}

// Time is when the commit says that it was made, or zero.
func (c *Commit) Time() time.Time {
	if millis := cmp.Or(c.Info.InCommitTimestamp, c.Info.Timestamp); millis != 0 {
		return time.UnixMilli(millis)
	}
	return time.Time{}
}

// Recent visits the commits from the state's own back, until visit returns
// false, the log ends, or limit were seen. They come without their Files.
func (s *State) Recent(ctx context.Context, limit int, visit func(*Commit) bool) error {
	next := s.Version
	// Most callers want very few, so the batches start small.
	for size := 1; next >= 0 && limit > 0; size = min(4*size, s.Table.readAhead()) {
		batch, err := s.readBackFrom(ctx, next, int(min(int64(size), int64(limit), next+1)))
		if err != nil {
			return err
		}
		for _, c := range batch {
			if c == nil || !visit(c) {
				return nil
			}
		}
		next -= int64(len(batch))
		limit -= len(batch)
	}
	return nil
}

// readBackFrom reads count commits without their Files, newest first. One that has gone is nil.
func (s *State) readBackFrom(ctx context.Context, newest int64, count int) ([]*Commit, error) {
	commits := make([]*Commit, count)
	err := parallel.Each(ctx, count, count, func(ctx context.Context, i int) error {
		version := newest - int64(i)
		actions, err := s.log.changes(ctx, logdir.CommitName(version))
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		commits[i] = (&Commit{Version: version, changes: actions}).described()
		return err
	})
	return commits, err
}

// A Tail follows the log from a state on.
type Tail struct {
	// Version is the newest that was read.
	Version int64

	table *Table
	head  head
}

// Tail starts to follow the log after the state's version.
func (s *State) Tail() *Tail { return &Tail{Version: s.Version, table: s.Table, head: s.head} }

// Next returns the commits that are new, oldest first, or ErrStale.
func (t *Tail) Next(ctx context.Context) ([]*Commit, error) {
	end, err := t.table.ratifiedEnd(ctx)
	if err != nil {
		return nil, err
	}
	var commits []*Commit
	for version := t.Version + 1; version <= end; version++ {
		// The file is described before it is read, so a change in between shows later.
		info, err := t.table.Store.Stat(ctx, logdir.CommitName(version))
		if errors.Is(err, fs.ErrNotExist) && end != logdir.Latest {
			return nil, fmt.Errorf("%w: %s", ErrStale, logdir.CommitName(version))
		}
		if errors.Is(err, fs.ErrNotExist) {
			break
		}
		if err != nil {
			return nil, err
		}
		c, err := t.table.ReadCommit(ctx, version)
		if errors.Is(err, fs.ErrNotExist) || err == nil && c.isBlank() {
			return nil, ErrStale
		}
		if err != nil {
			return nil, err
		}
		c.head = t.table.newHead(logdir.CommitName(version), info)
		commits = append(commits, c)
	}
	// A clean-up deletes the oldest commits first. So if the one that we knew
	// is still there now, none after it was missing for that reason.
	if err := t.Verify(ctx); err != nil {
		return nil, err
	}
	if n := len(commits); n > 0 {
		t.Version = commits[n-1].Version
		t.head = commits[n-1].head
	}
	return commits, nil
}

// Verify returns ErrStale unless the newest commit read is still there, unchanged.
func (t *Tail) Verify(ctx context.Context) error {
	info, err := t.table.Store.Stat(ctx, t.head.name)
	if errors.Is(err, fs.ErrNotExist) || err == nil && t.table.newHead(t.head.name, info) != t.head {
		return fmt.Errorf("%w: %s", ErrStale, t.head.name)
	}
	return err
}
