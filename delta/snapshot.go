package delta

import (
	"context"
	"fmt"
	"slices"
)

// A Snapshot is one version of a table with its live files. It is not safe for
// use during Apply.
type Snapshot struct {
	State

	// Files are in the log's order. They never change, and outlive Apply.
	Files []*File

	builder fileBuilder
}

// MemoryForFiles is a generous guess at what WithFiles will take, from the size of the log.
func (s *State) MemoryForFiles() int64 { return s.logWeight }

// Shrink lets go of the commits that were cached, and returns about how much memory is still held.
func (s *Snapshot) Shrink() int64 {
	s.log = &logFiles{store: s.Table.Store}
	const pointer, entry, fixed = 8, 128, 4096
	return s.builder.bytes + int64(pointer*cap(s.Files)+len(s.Metadata.SchemaString)+entry*(len(s.changes)+len(s.Txns))+fixed)
}

// WithFiles reads the state's live files.
func (s *State) WithFiles(ctx context.Context) (*Snapshot, error) {
	snapshot := &Snapshot{State: *s}
	committed := 0
	err := s.replay(ctx, Details, func(a *FileAction) error {
		snapshot.Files = append(snapshot.Files, snapshot.builder.build(a))
		return nil
	}, func() { committed = len(snapshot.Files) })
	if err != nil {
		return nil, err
	}
	slices.Reverse(snapshot.Files[committed:])
	slices.Reverse(snapshot.Files)
	return snapshot, nil
}

// Bytes is the size of the live files.
func (s *Snapshot) Bytes() int64 {
	var total int64
	for _, f := range s.Files {
		total += f.size
	}
	return total
}

// Apply moves the snapshot on by the commits that its Tail returned.
func (s *Snapshot) Apply(commits ...*Commit) error {
	newest := map[fileKey]*FileAction{}
	for _, c := range commits {
		if c.Version != s.Version+1 || c.head.name == "" {
			return fmt.Errorf("version %d does not follow the snapshot's %d", c.Version, s.Version)
		}
		s.Version, s.head, s.changes = c.Version, c.head, append(s.changes, c.head.name)
		s.apply(c.changes)
		for i := range c.Files {
			if a := &c.Files[i]; a.Kind != ChangeData {
				newest[keyOf(a.Path, a.DeletionVector)] = a
			}
		}
	}
	if len(newest) > 0 {
		var path []byte
		s.Files = slices.DeleteFunc(s.Files, func(f *File) bool {
			path = f.path.appendTo(path[:0], f.home.firstPath)
			return newest[keyOf(path, f.DeletionVector())] != nil
		})
	}
	for _, c := range commits {
		for i := range c.Files {
			if a := &c.Files[i]; a.Kind == Add && newest[keyOf(a.Path, a.DeletionVector)] == a {
				s.Files = append(s.Files, s.builder.build(a))
			}
		}
	}
	return s.validate()
}
