package vacuum

import (
	"context"
	"hash/maphash"
	"path"
	"slices"
	"time"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/dv"
	"github.com/maintainer/maintainer/internal/logpath"
)

// standing is what the log says of a file. Of several, the highest holds.
type standing uint8

const (
	untracked standing = iota
	expired
	retained
	live
	listed // live, and found under that very name
)

// A ledger holds the standing of every file that the log names. It keeps
// hashes, not names. Since the higher standing wins, a collision spares a file.
type ledger struct {
	root     string
	cutoff   time.Time
	seed     maphash.Seed
	standing map[uint64]standing

	expiredNames []string // kept only where this is not nil
	unlisted     int      // live files
	outside      bool     // some file that is needed lies outside the table
}

func newLedger(root string, cutoff time.Time) *ledger {
	return &ledger{root: root, cutoff: cutoff, seed: maphash.MakeSeed(), standing: map[uint64]standing{}}
}

func (l *ledger) of(name string) standing { return l.standing[maphash.String(l.seed, name)] }

// markListed returns a listed file's standing.
func (l *ledger) markListed(name string) standing {
	key := maphash.String(l.seed, name)
	s := l.standing[key]
	if s == live {
		l.standing[key], l.unlisted = listed, l.unlisted-1
	}
	return s
}

// standingOf dates an action by its own time, or else by its commit's if that is known.
func (l *ledger) standingOf(a *delta.FileAction, committed time.Time) standing {
	switch {
	case a.Kind == delta.Add:
		return live
	case a.Kind == delta.Remove && a.DeletionTimestamp > 0:
		committed = time.UnixMilli(a.DeletionTimestamp)
	case committed.IsZero():
		return untracked
	}
	if committed.After(l.cutoff) {
		return retained
	}
	return expired
}

// note records an action's file and its deletion vector's.
func (l *ledger) note(a *delta.FileAction, committed time.Time) error {
	s := l.standingOf(a, committed)
	return l.eachName(a, func(name string, inside bool) {
		key := maphash.String(l.seed, name)
		switch {
		case !inside:
			l.outside = l.outside || s > expired
		case s > l.standing[key]:
			if l.standing[key] = s; s == live {
				l.unlisted++
			} else if s == expired && l.expiredNames != nil {
				l.expiredNames = append(l.expiredNames, name)
			}
		}
	})
}

func (l *ledger) eachName(a *delta.FileAction, visit func(name string, inside bool)) error {
	if logpath.IsPlain(a.Path) {
		visit(string(a.Path), true)
	} else {
		visit(logpath.Resolve(l.root, string(a.Path)))
	}
	uri, err := dv.URI(a.DeletionVector)
	if uri != "" {
		visit(logpath.Resolve(l.root, uri))
	}
	return err
}

// spareNamesakes covers needed files that were not found under the name in the
// log. Such a file may be in the table all the same: behind a link or another
// mount, in another case, or encoded by a careless writer. So any candidate
// with its last name stays.
func (v *vacuum) spareNamesakes(ctx context.Context, candidates []candidate) ([]candidate, error) {
	l := v.ledger
	if len(candidates) == 0 || !l.outside && (l.unlisted == 0 || !v.result.Listed) {
		return candidates, nil
	}
	spared := map[string]bool{}
	for _, c := range candidates {
		spared[lastName(c.name)] = false
	}
	err := v.eachKnown(ctx, func(a *delta.FileAction) error {
		if l.standingOf(a, time.Time{}) <= expired {
			return nil
		}
		return l.eachName(a, func(name string, inside bool) {
			if _, doomed := spared[lastName(name)]; doomed && (!inside || v.result.Listed && l.of(name) == live) {
				spared[lastName(name)] = true
			}
		})
	})
	return slices.DeleteFunc(candidates, func(c candidate) bool { return spared[lastName(c.name)] }), err
}

func lastName(name string) string { return logpath.Decode(path.Base(name)) }
