package delta

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/maintainer/maintainer/internal/deltalog/logdir"
	"github.com/maintainer/maintainer/internal/deltalog/logpath"
	"github.com/maintainer/maintainer/internal/deltalog/ratified"
	"github.com/maintainer/maintainer/internal/parallel"
	"github.com/maintainer/maintainer/internal/parquet"
	"github.com/maintainer/maintainer/internal/store/storekit"
)

// What a list of files takes in memory, at most: for each row of a checkpoint, and for each byte of a sidecar.
const (
	bytesPerFile     = 200
	sidecarExpansion = 6
)

// readAhead is how many log files are read at once.
func (t *Table) readAhead() int {
	return storekit.TraitsOf(t.Store).ReadsAtOnce
}

// A State is one version of a table, but for its files. Callers only read it.
type State struct {
	Table    *Table
	Version  int64
	Protocol Protocol
	Metadata Metadata
	Txns     map[string]Txn
	Domains  map[string]string

	// CheckpointVersion is that of the checkpoint which it was read from, or -1.
	CheckpointVersion int64

	// Doubts say what is wrong with the table's checkpoints, as far as they have been looked at.
	Doubts []Doubt

	// checkpoint names the checkpoint's files, sidecars included.
	checkpoint []string

	// stated is what the checkpoint holds, or nil where it was not read.
	stated *statedVersion

	// changes names the JSON files after the checkpoint, oldest first.
	changes []string

	// oneSided has the commits that were read for this state or to verify it.
	// It is false for those that both add and remove files.
	oneSided map[string]bool

	// checksummed is the newest version that was listed with a checksum file, or -1.
	checksummed int64
	verified    scrutiny

	// leftOut is what the sidecars hold that were taken out of checkpoint.
	leftOut totals

	// counted is shared by a state's copies, and holds what the last whole replay of any of them found.
	counted *atomic.Pointer[fileCount]

	// memoryForFiles is a guess at what a list of the live files would take.
	memoryForFiles int64

	head head
	log  *logFiles
}

// readState reads a version. It goes by the commits where a checkpoint cannot be read.
func (t *Table) readState(ctx context.Context, version int64) (*State, error) {
	segment, err := logdir.FindSegment(ctx, t.Store, version)
	if errors.Is(err, logdir.ErrGap) {
		return nil, t.explainGap(ctx, segment, err)
	}
	if err != nil {
		return nil, err
	}
	s, err := t.readSegment(ctx, segment)
	if errors.As(err, new(checkpointError)) {
		return t.readAround(ctx, segment, err)
	}
	return s, err
}

// A checkpointError is damage in the checkpoint that a state begins with.
type checkpointError struct{ error }

func (e checkpointError) Unwrap() error { return e.error }

// readAround reads a segment's version without its damaged checkpoint, or any other that is damaged too.
func (t *Table) readAround(ctx context.Context, segment logdir.Segment, damage error) (*State, error) {
	listing, err := logdir.List(ctx, t.Store, 0)
	if err != nil {
		return nil, err
	}
	var doubts []Doubt
	cause := damage
	for {
		parts := segment.Checkpoint
		doubts = append(doubts, unreadable(parts[0].Path(), cause))
		listing = listing.Without(func(f logdir.File) bool {
			return slices.ContainsFunc(parts, func(part logdir.File) bool { return part.Name() == f.Name() })
		})
		segment, err = listing.Segment(segment.Version)
		if errors.Is(err, logdir.ErrGap) || errors.Is(err, logdir.ErrEmpty) {
			return nil, withoutCommits(damage)
		}
		if err != nil {
			return nil, err
		}
		s, err := t.readSegment(ctx, segment)
		if errors.As(err, new(checkpointError)) {
			cause = err
			continue
		}
		if err != nil {
			return nil, err
		}
		s.Doubts = doubts
		return s, nil
	}
}

// readSegment reads the actions that name no data file from a checkpoint and the commits after it.
func (t *Table) readSegment(ctx context.Context, segment logdir.Segment) (*State, error) {
	s, err := t.newState(segment)
	if err != nil {
		return nil, err
	}
	parts := len(s.checkpoint)
	names := slices.Concat(s.checkpoint, s.changes)
	ordered := parallel.InOrder[*changes]{Take: func(i int, c *changes) error {
		s.memoryForFiles += c.memoryForFiles
		s.apply(c)
		if i < parts {
			s.noteCheckpointPart(c)
		} else {
			s.oneSided[names[i]] = c.isOneSided()
		}
		return nil
	}}
	err = parallel.Each(ctx, len(names), t.readAhead(), func(ctx context.Context, i int) error {
		c, err := s.log.changesOfAny(ctx, names[i])
		if i < parts && isDamage(err) {
			return checkpointError{err}
		}
		if err != nil {
			return err
		}
		return ordered.Put(i, c)
	})
	if err != nil {
		return nil, err
	}
	err = s.validate()
	checkpointIsToBlame := err != nil && parts > 0 && s.stated.validate() != nil
	if checkpointIsToBlame {
		return nil, checkpointError{logdir.FileError{Name: names[0], Err: err}}
	}
	return s, err
}

// newState returns a segment's state before any of its files is read.
func (t *Table) newState(segment logdir.Segment) (*State, error) {
	head, err := t.headOf(segment.Head)
	if err != nil {
		return nil, err
	}
	return &State{
		Table:             t,
		Version:           segment.Version,
		Txns:              map[string]Txn{},
		Domains:           map[string]string{},
		CheckpointVersion: segment.CheckpointVersion,
		checkpoint:        pathsOf(segment.Checkpoint),
		stated:            new(statedVersion),
		changes:           segment.Changes,
		oneSided:          map[string]bool{},
		checksummed:       segment.ChecksumVersion,
		counted:           new(atomic.Pointer[fileCount]),
		head:              head,
		log:               &logFiles{store: t.Store, kept: map[string][]byte{}},
	}, nil
}

func pathsOf(files []logdir.File) []string {
	var paths []string
	for _, file := range files {
		paths = append(paths, file.Path())
	}
	return paths
}

// noteCheckpointPart records a part of the checkpoint that has just been applied.
func (s *State) noteCheckpointPart(c *changes) {
	s.checkpoint = append(s.checkpoint, c.sidecarNames()...)
	for _, sidecar := range c.sidecars {
		s.memoryForFiles += sidecar.SizeInBytes * sidecarExpansion
	}
	s.stated.definition = definition{s.Protocol, s.Metadata}
	s.stated.otherActions += c.count
}

func isJSON(name string) bool { return strings.HasSuffix(name, ".json") }

// changesOfAny is changes for a log file in either format.
func (l *logFiles) changesOfAny(ctx context.Context, name string) (*changes, error) {
	if isJSON(name) {
		return l.changes(ctx, name)
	}
	c := new(changes)
	return c, l.parquet(ctx, name, func(file *parquet.File) error {
		c.memoryForFiles = file.Rows * bytesPerFile
		return readChanges(ctx, file, c)
	})
}

// sidecarNames ignores any folder in a sidecar's path: the protocol allows only one.
func (c *changes) sidecarNames() []string {
	var names []string
	for _, sidecar := range c.sidecars {
		names = append(names, logdir.Sidecars+"/"+path.Base(logpath.Decode(sidecar.Path)))
	}
	return names
}

// Sidecars names the sidecar files that a checkpoint file refers to.
func (t *Table) Sidecars(ctx context.Context, checkpoint string) ([]string, error) {
	c, err := (&logFiles{store: t.Store}).changesOfAny(ctx, checkpoint)
	return c.sidecarNames(), err
}

func (s *State) apply(c *changes) {
	if c.protocol != nil {
		s.Protocol = *c.protocol
	}
	if c.metadata != nil {
		s.Metadata = *c.metadata
		s.Metadata.fillEmpty()
	}
	for _, txn := range c.txns {
		s.Txns[txn.AppID] = txn
	}
	for _, domain := range c.domains {
		if domain.Removed {
			delete(s.Domains, domain.Domain)
		} else {
			s.Domains[domain.Domain] = domain.Configuration
		}
	}
}

// fillEmpty puts empty collections where a writer left out required ones.
func (m *Metadata) fillEmpty() {
	if m.PartitionColumns == nil {
		m.PartitionColumns = []string{}
	}
	if m.Configuration == nil {
		m.Configuration = map[string]*string{}
	}
	if m.Format.Options == nil {
		m.Format.Options = map[string]*string{}
	}
}

func (s *State) validate() error {
	d := definition{s.Protocol, s.Metadata}
	if err := d.validate(); err != nil {
		return damageError{fmt.Errorf("version %d: %w", s.Version, err)}
	}
	s.Protocol = d.protocol
	return nil
}

// A head is the newest log file that a reader knows, as it was then. While it
// is unchanged, the next version's name has not been freed by a log clean-up,
// and the table has not been made anew.
type head struct {
	name string
	size int64

	// modified is in seconds, which is all that some stores repeat exactly.
	modified int64
}

func (t *Table) headOf(file logdir.File) (head, error) {
	info, err := file.Info()
	if err != nil {
		return head{}, err
	}
	return t.newHead(file.Path(), info), nil
}

func (t *Table) newHead(name string, info fs.FileInfo) head {
	if ratified.Of(t.Store).Ratifies() {
		// Publishing gives a commit another file, and the catalog vouches that it is the same table.
		return head{name: name}
	}
	return head{name: name, size: info.Size(), modified: info.ModTime().Unix()}
}
