package delta

import (
	"bytes"
	"context"
	"errors"
	"io/fs"

	"github.com/maintainer/maintainer/internal/deltalog/logdir"
	"github.com/maintainer/maintainer/internal/hashed"
	"github.com/maintainer/maintainer/internal/parallel"
)

// Disputed returns the files that one commit, from a version on, both adds and
// removes with the same deletion vector, and that no later commit removes. The
// protocol forbids such a commit, and engines disagree on whether the file is
// live. The actions have only their paths and vectors. Before the checkpoint, it
// looks back only as far as the commits can be read.
func (s *State) Disputed(ctx context.Context, from int64) ([]FileAction, error) {
	disputed, err := s.disputed(ctx, from)
	var files []FileAction
	for _, d := range disputed {
		files = append(files, d.file)
	}
	return files, err
}

type dispute struct {
	version int64
	file    FileAction
}

func (s *State) disputed(ctx context.Context, from int64) (map[fileKey]dispute, error) {
	versions := s.twoSidedFrom(ctx, from)
	var names []string
	for _, version := range versions {
		names = append(names, logdir.CommitName(version))
	}
	disputed := map[fileKey]dispute{}
	oldest := s.Version
	// kinds holds what the current commit has done to each file so far.
	var kinds hashed.Map[fileKey, FileKind]
	current := -1
	note := func(i int, a *FileAction, key fileKey) error {
		if i != current {
			kinds = hashed.Map[fileKey, FileKind]{}
			current = i
		}
		if a.Kind == ChangeData {
			return nil
		}
		kind, isNew := kinds.Add(key)
		isOtherKind := !isNew && *kind != a.Kind
		*kind = a.Kind
		if _, newer := disputed[key]; isOtherKind && !newer {
			file := newFileAction(Add)
			file.Path = bytes.Clone(a.Path)
			file.DeletionVector = a.DeletionVector
			disputed[key] = dispute{version: versions[i], file: file}
			oldest = versions[i]
		}
		return nil
	}
	err := s.eachInReverse(ctx, names, 0, func(i int, b batch) error {
		return b.each(func(a *FileAction, key fileKey) error { return note(i, a, key) })
	})
	// No reader needs the commits before the checkpoint, and a clean-up may take them at any time.
	endsEarly := from <= s.CheckpointVersion && (isDamage(err) || errors.Is(err, fs.ErrNotExist))
	if err != nil && !endsEarly {
		return nil, err
	}
	// A later remove settles a dispute.
	return disputed, s.History(ctx, oldest+1, s.Version, func(version int64, a *FileAction) error {
		if key := keyOf(a.Path, a.DeletionVector); a.Kind == Remove && version > disputed[key].version {
			delete(disputed, key)
		}
		return nil
	})
}

// twoSidedFrom returns the versions whose commits may both add and remove
// files. A look at the start of each line rules out the others, which are most of a log.
func (s *State) twoSidedFrom(ctx context.Context, from int64) []int64 {
	isOneSided := make([]bool, max(s.Version+1-from, 0))
	// A commit that cannot be read is not ruled out, so its error is met again.
	_ = parallel.Each(ctx, len(isOneSided), s.Table.readAhead(), func(ctx context.Context, i int) error {
		name := logdir.CommitName(from + int64(i))
		if known, wasRead := s.oneSided[name]; wasRead {
			isOneSided[i] = known
			return nil
		}
		c, err := s.log.changes(ctx, name)
		isOneSided[i] = err == nil && c.isOneSided()
		return nil
	})
	var versions []int64
	for i, ruledOut := range isOneSided {
		if !ruledOut {
			versions = append(versions, from+int64(i))
		}
	}
	return versions
}
