package delta

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/maintainer/maintainer/internal/deltalog/logdir"
	"github.com/maintainer/maintainer/internal/parquet"
)

// Want says what a replay must give beyond the paths, sizes, times and
// deletion vectors of the live files.
type Want uint8

// The optional parts of a replay.
const (
	// Tombstones are the removed files.
	Tombstones Want = 1 << iota

	// Details are all the other fields of each action.
	Details

	// withoutStats takes the statistics out of the Details. They are most of a log's bytes.
	withoutStats

	// onlyRowCounts allows the statistics to lack all else.
	onlyRowCounts

	// failOnBlank is for a reading whose result would be wrong without a commit's actions.
	failOnBlank
)

func (w Want) hasStats() bool { return w&Details != 0 && w&withoutStats == 0 }

// Replay visits the newest action of each logical file: first those in the
// commits, newest first, then those in the checkpoint. Only the commits' keys
// are held in memory.
func (s *State) Replay(ctx context.Context, want Want, visit func(*FileAction) error) error {
	return s.replay(ctx, want, visit, func() {})
}

// replay calls afterCommits before it goes on to the checkpoint.
func (s *State) replay(ctx context.Context, want Want, visit func(*FileAction) error, afterCommits func()) error {
	live := s.leftOut
	pass := func(a *FileAction) error {
		if a.Kind == Add {
			live.Files++
			live.Bytes += a.Size
		} else if want&Tombstones == 0 {
			return nil
		}
		return visit(a)
	}
	newer := new(keySet)
	passIfNewest := func(a *FileAction, key fileKey) error {
		if a.Kind == ChangeData {
			return nil
		}
		if _, isNew := newer.Add(key); !isNew {
			return nil
		}
		return pass(a)
	}
	err := s.eachInReverse(ctx, s.changes, want|failOnBlank, func(_ int, b batch) error {
		newer.Prefetch(b.keys)
		return b.each(passIfNewest)
	})
	if err != nil {
		return err
	}
	afterCommits()
	if len(s.checkpoint) > 0 {
		// Most of a checkpoint's files have no newer action.
		newer.ExpectMisses()
	}
	err = s.eachInCheckpoint(ctx, want, newer, pass)
	if err != nil {
		return err
	}
	if err := s.checkTotals(ctx, live); err != nil {
		return err
	}
	if s.counted != nil {
		s.counted.Store(&fileCount{version: s.Version, files: live.Files})
	}
	return nil
}

type fileCount struct{ version, files int64 }

// CountFiles returns the number of live files. It reads nothing if the state has just been replayed.
func (s *State) CountFiles(ctx context.Context) (int64, error) {
	if s.counted != nil {
		if known := s.counted.Load(); known != nil && known.version == s.Version {
			return known.files, nil
		}
	}
	files := s.leftOut.Files
	err := s.Replay(ctx, 0, func(*FileAction) error {
		files++
		return nil
	})
	return files, err
}

// eachInCheckpoint visits the checkpoint's adds, and perhaps its removes, but
// for the files that have newer actions. The first reading with Details is summed up
// for Verify. If that reading finds a file twice it fails, and later ones visit the file once.
func (s *State) eachInCheckpoint(ctx context.Context, want Want, newer *keySet, visit func(*FileAction) error) error {
	var known, fresh *summary
	if s.stated != nil {
		known = s.stated.files.Load()
		if known == nil && want&Details != 0 {
			fresh = newSummary()
			want |= Tombstones
		}
	}
	repeatedSizes := map[fileKey]int64{}
	take := func(a *FileAction, key fileKey) error {
		switch {
		case a.Kind == ChangeData:
			return nil
		case fresh != nil:
			fresh.note(a, key)
		case known != nil && len(known.repeated) > 0 && a.Kind == Add && known.repeated[pathHash(a, key)]:
			size, again := repeatedSizes[key]
			if again && size != a.Size {
				return s.checkpointDamage(fmt.Errorf("it lists %s twice, with different sizes", a.Path))
			}
			if again {
				return nil
			}
			repeatedSizes[key] = a.Size
		}
		if newer.Find(key) != nil {
			return nil
		}
		return visit(a)
	}
	err := s.readCheckpoint(ctx, want, func(b batch) error {
		newer.Prefetch(b.keys)
		return b.each(take)
	})
	if err != nil || fresh == nil {
		return err
	}
	fresh.finish()
	s.stated.files.Store(fresh)
	if len(fresh.repeated) > 0 {
		return s.checkpointDamage(errRepeats)
	}
	return nil
}

func (s *State) checkpointDamage(err error) error {
	return damageError{logdir.FileError{Name: s.checkpoint[0], Err: err}}
}

var errRepeats = errors.New("it lists a file twice")

// readCheckpoint returns visit's own errors as they are, since they are no sign of damage.
func (s *State) readCheckpoint(ctx context.Context, want Want, visit func(batch) error) (err error) {
	var stopped error
	watched := func(b batch) error {
		stopped = visit(b)
		return stopped
	}
	for _, name := range s.checkpoint {
		if isJSON(name) {
			err = s.log.files(ctx, name, watched)
		} else {
			err = s.log.parquet(ctx, name, func(f *parquet.File) error { return readFiles(ctx, f, want, watched) })
		}
		if err != nil {
			return cmp.Or(stopped, err)
		}
	}
	return nil
}

// History visits every file action of the commits from one version to another,
// newest first. Nothing is reconciled.
func (s *State) History(ctx context.Context, from, to int64, visit func(version int64, action *FileAction) error) error {
	var names []string
	for version := from; version <= to; version++ {
		names = append(names, logdir.CommitName(version))
	}
	return s.eachInReverse(ctx, names, Details, func(i int, b batch) error {
		return b.each(func(a *FileAction, _ fileKey) error { return visit(from+int64(i), a) })
	})
}
