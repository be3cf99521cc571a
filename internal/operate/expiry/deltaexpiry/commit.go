package deltaexpiry

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/deltalog/commit"
	"github.com/maintainer/maintainer/internal/deltalog/dv"
	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/operate/expiry"
	"github.com/maintainer/maintainer/internal/table"
)

// vectors are a file of deletion vectors that no commit names yet, and the actions that would.
type vectors struct {
	cuts []expiry.Cut
	file string
	adds []commit.Action
}

// Commit implements expiry.Table.
func (t *Table) Commit(ctx context.Context, notAfter time.Time, plan func() (*expiry.Plan, error)) (*int64, error) {
	committed, err := commit.Apply(ctx, t.snapshot, notAfter, func() (*commit.Change, error) {
		planned, err := plan()
		if err != nil || planned == nil {
			return nil, err
		}
		return t.changeOf(ctx, planned)
	})
	if committed {
		return new(t.snapshot.Version), err
	}
	if errors.Is(err, commit.ErrOutcomeUnknown) {
		return nil, err
	}
	t.discardVectors(ctx)
	for _, cause := range []error{commit.ErrWindowClosed, commit.ErrOvertaken} {
		if errors.Is(err, cause) {
			return nil, jobs.Deferral(cause.Error())
		}
	}
	return nil, err
}

func (t *Table) changeOf(ctx context.Context, plan *expiry.Plan) (*commit.Change, error) {
	if err := t.writeVectors(ctx, plan.Cuts); err != nil {
		return nil, err
	}
	predicates, err := commit.Text([]string{plan.Limit.String()})
	if err != nil {
		return nil, err
	}
	change := &commit.Change{
		Operation:  "DELETE",
		Parameters: map[string]any{"predicate": predicates},
		Metrics: commit.Metrics{
			"numRemovedFiles":         int64(len(plan.Whole)),
			"numRemovedBytes":         table.SizeOf(plan.Whole),
			"numDeletionVectorsAdded": int64(len(plan.Cuts)),
		},
		Removed: slices.Clone(plan.Whole),
	}
	if plan.IsExact() {
		change.Metrics["numDeletedRows"] = plan.Rows()
	}
	for _, cut := range plan.Cuts {
		change.Removed = append(change.Removed, cut.File)
	}
	if t.written != nil {
		change.Actions = t.written.adds
	}
	return change, nil
}

// writeVectors keeps those of the last plan where they still fit. That plan's commit is known to be lost.
func (t *Table) writeVectors(ctx context.Context, cuts []expiry.Cut) error {
	isSame := func(a, b expiry.Cut) bool { return a.File == b.File && a.Deleted.Equals(b.Deleted) }
	if t.written != nil && slices.EqualFunc(t.written.cuts, cuts, isSame) {
		return nil
	}
	t.discardVectors(ctx)
	if len(cuts) == 0 {
		return nil
	}
	var deleted []*roaring.Bitmap
	files := map[string]*table.File{}
	place := map[*table.File]int{}
	for i, cut := range cuts {
		deleted = append(deleted, cut.Deleted)
		files[cut.File.Path()] = cut.File
		place[cut.File] = i
	}
	name, descriptors, err := dv.Write(ctx, t.snapshot.Table.Store, deleted)
	if err != nil {
		return err
	}
	t.written = &vectors{cuts: cuts, file: name}
	return t.eachAdd(ctx, files, func(file *table.File, original *delta.FileAction) (err error) {
		add := commit.Addition(file, original)
		add.DataChange = true
		add.DeletionVector = descriptors[place[file]]
		// Statistics that cannot be read are left out, but for the count that a vector requires.
		recorded, unreadable := commit.ParseStats(add.Stats)
		if unreadable != nil {
			recorded = commit.Stats{}
		}
		add.Stats, err = commit.Text(recorded.Widened(cuts[place[file]].StoredRows))
		t.written.adds = append(t.written.adds, commit.Action{Add: add})
		return err
	})
}

func (t *Table) discardVectors(ctx context.Context) {
	if t.written != nil {
		// Vacuum collects the file if it stays.
		_ = t.snapshot.Table.Store.Delete(context.WithoutCancel(ctx), []string{t.written.file})
		t.written = nil
	}
}
