package draft

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/apache/iceberg-go"

	"github.com/maintainer/maintainer/internal/catalog"
	"github.com/maintainer/maintainer/internal/iceberg/icetable"
	"github.com/maintainer/maintainer/internal/iceberg/manifests"
	"github.com/maintainer/maintainer/internal/parallel"
)

// ErrOvertaken means that a change lost every race, and was not made.
var ErrOvertaken = errors.New("other writers keep committing first")

// A Change holds only for the version that it was planned on.
type Change struct {
	Operation string
	Summary   map[string]string
	Removed   []manifests.Key
	Added     []Addition
}

// An Addition is a new data or delete file.
type Addition struct {
	File iceberg.DataFile

	// SequenceNumber is that of the file's rows, or nil for the new snapshot's.
	SequenceNumber *int64
}

// An Outcome says what became of the changes that Apply has offered.
type Outcome struct {
	// Landed is the change that is in the table as SnapshotID, or nil.
	Landed     *Change
	SnapshotID int64

	// IsUnsettled means that another of the changes may be in the table, so that none of their files may be deleted.
	IsUnsettled bool
}

// Apply commits what plan returns, unless that is nil, and has it plan on the latest version after each lost race.
func Apply(ctx context.Context, state *icetable.State, notAfter time.Time, plan func(*icetable.State) (*Change, error)) (Outcome, error) {
	a := applier{notAfter: notAfter, sent: map[int64]*Change{}}
	defer a.closeDraft(ctx)
	for races := range MaxRaces {
		change, err := plan(state)
		if err != nil || change == nil {
			return a.Outcome, err
		}
		err = a.offer(ctx, state, change)
		if !errors.Is(err, catalog.ErrConflict) {
			return a.Outcome, err
		}
		if err := Pause(ctx, state.Table.Clock, races); err != nil {
			return a.Outcome, err
		}
		state, err = state.Reload(ctx)
		if err != nil || a.findLate(state) {
			return a.Outcome, err
		}
	}
	return a.Outcome, ErrOvertaken
}

type applier struct {
	Outcome
	notAfter time.Time
	draft    *Draft

	// sent has the change of each draft so far, by its snapshot's id.
	sent map[int64]*Change
}

// offer keeps a draft that still fits, with the manifests that it has written.
func (a *applier) offer(ctx context.Context, state *icetable.State, change *Change) error {
	if a.draft == nil || !a.sent[a.draft.SnapshotID()].equals(change) {
		a.closeDraft(ctx)
		a.draft = change.newDraft(state)
		a.draft.NotAfter = a.notAfter
	}
	a.sent[a.draft.SnapshotID()] = change
	_, err := a.draft.Commit(ctx, state)
	a.IsUnsettled = a.IsUnsettled || a.draft.IsUnsettled()
	if err == nil {
		a.Landed = change
		a.SnapshotID = a.draft.SnapshotID()
	}
	return err
}

// findLate looks for a commit that seemed to lose, as one does that a proxy has sent twice.
func (a *applier) findLate(state *icetable.State) bool {
	for id, change := range a.sent {
		if state.Snapshot(id) != nil {
			a.Landed = change
			a.SnapshotID = id
			// The draft believes that it was lost, and would delete the snapshot's manifests.
			a.draft = nil
			return true
		}
	}
	return false
}

func (a *applier) closeDraft(ctx context.Context) {
	if a.draft != nil {
		a.draft.Close(ctx)
	}
}

func (c *Change) equals(other *Change) bool {
	isSameFile := func(a, b Addition) bool { return manifests.KeyOf(a.File) == manifests.KeyOf(b.File) }
	return slices.Equal(c.Removed, other.Removed) && slices.EqualFunc(c.Added, other.Added, isSameFile) && maps.Equal(c.Summary, other.Summary)
}

func (c *Change) newDraft(state *icetable.State) *Draft {
	d := New(state, c.Operation)
	maps.Copy(d.Summary, c.Summary)
	for _, key := range c.Removed {
		d.Remove(key)
	}
	for _, added := range c.Added {
		if added.SequenceNumber == nil {
			d.Add(added.File)
		} else {
			d.AddAt(added.File, *added.SequenceNumber)
		}
	}
	return d
}

// DiscardUnused deletes those of a job's new files that are known to be in no snapshot.
func (o Outcome) DiscardUnused(ctx context.Context, t *icetable.Table, paths []string) {
	if o.IsUnsettled {
		return
	}
	isUsed := map[string]bool{}
	if o.Landed != nil {
		for _, added := range o.Landed.Added {
			isUsed[added.File.FilePath()] = true
		}
	}
	ctx, cancel := parallel.Outlast(ctx, discardTime)
	defer cancel()
	t.Discard(ctx, slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return isUsed[path] })...)
}
