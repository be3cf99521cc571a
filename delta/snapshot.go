package delta

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/maintainer/maintainer/internal/table"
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
func (s *State) MemoryForFiles() int64 { return s.memoryForFiles }

// Shrink lets go of the commits that were cached, and returns about how much memory is still held.
func (s *Snapshot) Shrink() int64 {
	s.log = &logFiles{store: s.Table.Store}
	s.oneSided = nil
	const (
		pointerBytes = 8
		entryBytes   = 128
		fixedBytes   = 4096
	)
	fileList := s.builder.Bytes() + int64(pointerBytes*cap(s.Files))
	entries := len(s.changes) + len(s.Txns)
	return fileList + int64(len(s.Metadata.SchemaString)+entryBytes*entries+fixedBytes)
}

// WithFiles reads the state's live files. If they cannot be read from its
// checkpoint, it goes by the commits.
func (s *State) WithFiles(ctx context.Context) (*Snapshot, error) {
	snapshot, err := s.readFiles(ctx)
	if !isDamage(err) || s.CheckpointVersion < 0 {
		return snapshot, err
	}
	sound, err := s.Verify(ctx)
	if err != nil {
		return nil, err
	}
	return sound.readFiles(ctx)
}

// Verify is State.Verify for a snapshot, whose files it reads again if need
// be. That may move it on to the latest version. After an error the snapshot
// is not to be used.
func (s *Snapshot) Verify(ctx context.Context) error {
	if s.stated == nil {
		// The files came from another checkpoint than the one that the state now has.
		return s.reload(ctx)
	}
	sound, err := s.State.Verify(ctx)
	if err != nil {
		return err
	}
	if sound.stated == s.stated {
		s.State = *sound
		return nil
	}
	return s.replaceBy(func() (*Snapshot, error) { return sound.readFiles(ctx) })
}

func (s *Snapshot) reload(ctx context.Context) error {
	return s.replaceBy(func() (*Snapshot, error) { return s.Table.Snapshot(ctx) })
}

// replaceBy drops the list of files before it reads another, or both would be in memory at once.
func (s *Snapshot) replaceBy(read func() (*Snapshot, error)) error {
	s.Files = nil
	s.builder = fileBuilder{}
	fresh, err := read()
	if err != nil {
		return err
	}
	*s = *fresh
	return nil
}

func (s *State) readFiles(ctx context.Context) (*Snapshot, error) {
	snapshot := &Snapshot{State: *s}
	// Apply changes these in place, and must leave the state as it is.
	snapshot.Txns = maps.Clone(s.Txns)
	snapshot.Domains = maps.Clone(s.Domains)
	snapshot.changes = slices.Clip(s.changes)
	var files fileChunks
	fromCommits := 0
	keep := func(a *FileAction) error {
		files.add(snapshot.builder.build(a))
		return nil
	}
	afterCommits := func() { fromCommits = snapshot.builder.Built() }
	if err := s.replay(ctx, Details|onlyRowCounts, keep, afterCommits); err != nil {
		return nil, err
	}
	table.FreeMemoryOf(snapshot.builder.Built())
	snapshot.Files = files.joined()
	table.FreeMemoryOf(snapshot.builder.Built())
	// The commits' files came first and backwards. In the log's order they follow the checkpoint's.
	slices.Reverse(snapshot.Files[fromCommits:])
	slices.Reverse(snapshot.Files)
	return snapshot, nil
}

// fileChunks collects a list of unknown length. One slice that grew would leave four times its size to the collector.
type fileChunks struct {
	full [][]*File
	open []*File
}

const chunkFiles = 64 << 10

func (c *fileChunks) add(f *File) {
	if len(c.open) == chunkFiles {
		c.full = append(c.full, c.open)
		c.open = make([]*File, 0, chunkFiles)
	}
	c.open = append(c.open, f)
}

func (c *fileChunks) joined() []*File {
	all := slices.Concat(append(c.full, c.open)...)
	*c = fileChunks{}
	return all
}

// Bytes is the size of the live files.
func (s *Snapshot) Bytes() int64 {
	var total int64
	for _, f := range s.Files {
		total += f.Size()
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
		s.Version = c.Version
		s.head = c.head
		s.changes = append(s.changes, c.head.name)
		s.verified = unverified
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
			path = appendPath(path[:0], f)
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
