// Package ledger records which of a table's files are live, which were removed,
// and whether that was long enough ago. A vacuum deletes by it, and an
// inspection estimates by it what a vacuum would delete.
package ledger

import (
	"context"
	"hash/maphash"
	"iter"
	"time"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/deltalog/presence"
	"github.com/maintainer/maintainer/internal/hashed"
)

// Standing is what the log says of a file. Of several, the highest holds.
type Standing uint8

const (
	// Untracked means that the log does not name the file, or cannot date its removal.
	Untracked Standing = iota

	// Vacuumed means that an earlier vacuum should have deleted it.
	Vacuumed

	// Expired means that it was removed before the retention began.
	Expired

	// Pinned means that only a kept version needs it.
	Pinned

	// Retained means that it was removed within the retention.
	Retained

	// Live means that the table's version reads it.
	Live

	// Listed means that it is live, and that a listing has shown it under that very name.
	Listed
)

// An entry packs a standing below a size, so that a file takes 16 bytes with its key.
type entry uint64

const (
	standingBits = 3
	largestSize  = 1<<(64-standingBits) - 1
)

func newEntry(standing Standing, size int64) entry {
	return entry(min(size, largestSize))<<standingBits | entry(standing)
}

func (e entry) standing() Standing { return Standing(e & (1<<standingBits - 1)) }
func (e entry) size() int64        { return int64(e >> standingBits) }

// filesAtOnce is how many are looked up together.
const filesAtOnce = 128

// A Ledger holds the standing and the size of files inside a table. It keeps
// hashes, not names. Since the higher standing wins, a collision spares a file.
type Ledger struct {
	// VacuumedUpTo, unless zero, is the time up to which removals count as Vacuumed.
	VacuumedUpTo time.Time

	// OnRise, unless nil, is told each file whose standing has risen.
	OnRise func(presence.File, Standing)

	root         string
	cutoff       time.Time
	seed         maphash.Seed
	files        hashed.Map[hashed.Uint64, entry]
	needsOutside bool

	// expected is working memory.
	expected []hashed.Uint64
}

// New returns an empty ledger for the table at root, whose retention begins at cutoff.
func New(root string, cutoff time.Time) *Ledger {
	return &Ledger{root: root, cutoff: cutoff, seed: maphash.MakeSeed()}
}

func (l *Ledger) keyOf(name string) hashed.Uint64 { return hashed.Uint64(maphash.String(l.seed, name)) }

// Of returns the standing of a name under the table's root.
func (l *Ledger) Of(name string) Standing {
	if e := l.files.Find(l.keyOf(name)); e != nil {
		return e.standing()
	}
	return Untracked
}

// IsEmpty reports whether no file has been recorded.
func (l *Ledger) IsEmpty() bool { return l.files.Len() == 0 }

// NeedsOutside reports whether some file that is needed lies outside the table.
func (l *Ledger) NeedsOutside() bool { return l.needsOutside }

// All gives each file's standing, and its size by the log or 0 if that does not say.
func (l *Ledger) All() iter.Seq2[Standing, int64] {
	return func(yield func(Standing, int64) bool) {
		for e := range l.files.Values() {
			if !yield(e.standing(), e.size()) {
				return
			}
		}
	}
}

// StandingOf dates an action by its own time, or else by its commit's unless that is zero.
func (l *Ledger) StandingOf(action *delta.FileAction, committed time.Time) Standing {
	removed := committed
	if action.Kind == delta.Remove && action.DeletionTimestamp > 0 {
		removed = time.UnixMilli(action.DeletionTimestamp)
	}
	switch {
	case action.Kind == delta.Add:
		return Live
	case removed.IsZero():
		return Untracked
	case removed.After(l.cutoff):
		return Retained
	case removed.After(l.VacuumedUpTo):
		return Expired
	default:
		return Vacuumed
	}
}

// Note records an action's data file and its deletion vector's file at the action's own standing.
func (l *Ledger) Note(action *delta.FileAction, committed time.Time) error {
	return l.Raise(action, l.StandingOf(action, committed))
}

// Raise records an action's files at a standing, unless they have a higher one.
func (l *Ledger) Raise(action *delta.FileAction, standing Standing) error {
	return l.record(action, standing, standing > Untracked)
}

// RaiseKnown is Raise for only those files that are recorded already. At the
// standing Untracked, it only lends them the action's sizes.
func (l *Ledger) RaiseKnown(action *delta.FileAction, standing Standing) error {
	return l.record(action, standing, false)
}

// NoteState is Note for each of a state's live files and tombstones, and much quicker for a large table.
func (l *Ledger) NoteState(ctx context.Context, state *delta.State) error {
	var names []string
	var files []presence.File
	var standings []Standing
	flush := func() {
		l.Expect(names)
		for i, file := range files {
			l.recordFile(file, standings[i], standings[i] > Untracked)
		}
		names, files, standings = names[:0], files[:0], standings[:0]
	}
	defer flush()
	return state.Replay(ctx, delta.Tombstones, func(action *delta.FileAction) error {
		if len(files) >= filesAtOnce {
			flush()
		}
		standing := l.StandingOf(action, time.Time{})
		return presence.EachFile(l.root, action, func(file presence.File) {
			names = append(names, file.Name)
			files = append(files, file)
			standings = append(standings, standing)
		})
	})
}

func (l *Ledger) record(action *delta.FileAction, standing Standing, mayAdd bool) error {
	return presence.EachFile(l.root, action, func(file presence.File) { l.recordFile(file, standing, mayAdd) })
}

func (l *Ledger) recordFile(file presence.File, standing Standing, mayAdd bool) {
	if !file.Inside {
		l.needsOutside = l.needsOutside || standing > Expired
		return
	}
	key := l.keyOf(file.Name)
	if !mayAdd && l.files.Find(key) == nil {
		return
	}
	e, _ := l.files.Add(key)
	old := *e
	*e = newEntry(max(standing, old.standing()), max(file.Size, old.size()))
	if standing > old.standing() && l.OnRise != nil {
		l.OnRise(file, standing)
	}
}

// Expect makes it quicker to ask about some names next. There should be a few thousand at most.
func (l *Ledger) Expect(names []string) {
	l.expected = l.expected[:0]
	for _, name := range names {
		l.expected = append(l.expected, l.keyOf(name))
	}
	l.files.Prefetch(l.expected)
}

// MarkListed notes that a listing has shown a name, and returns the standing that it had.
func (l *Ledger) MarkListed(name string) Standing {
	e := l.files.Find(l.keyOf(name))
	if e == nil {
		return Untracked
	}
	old := *e
	if old.standing() == Live {
		*e = newEntry(Listed, old.size())
	}
	return old.standing()
}
