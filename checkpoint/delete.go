package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/deltalog/logdir"
	"github.com/maintainer/maintainer/internal/store/storekit/undeleted"
	"github.com/maintainer/maintainer/internal/text/units"
)

// The clean-up's grounds are checked again before each batch.
const (
	commitBatch = 100
	otherBatch  = 1000
)

// A deleter deletes the expired files, so that the log begins at start.
type deleter struct {
	*cleaner
	start int64
	tail  *delta.Tail

	deleted []logFile
	kept    undeleted.Files

	// heldBack are the expired commits after one that could not be deleted.
	heldBack int
}

// deleteExpired returns the files that have gone, even with an error.
func (c *cleaner) deleteExpired(ctx context.Context, start int64) ([]logFile, error) {
	d := deleter{cleaner: c, start: start, tail: c.state.Tail()}
	if err := d.deleteCommits(ctx); err != nil {
		return d.deleted, err
	}
	if err := d.deleteOthers(ctx); err != nil {
		return d.deleted, err
	}
	if len(d.kept) == 0 {
		return d.deleted, nil
	}
	expired := units.Count(len(c.expired.inOrder()), "expired file")
	kept := d.kept.Err(c.state.Table.Store.Location())
	err := fmt.Errorf("deleted only %s of %s: %w", units.Number(len(d.deleted)), expired, kept)
	if d.heldBack > 0 {
		err = fmt.Errorf("%w. That holds back %s, since a gap in the log would mislead its readers",
			err, units.Count(d.heldBack, "later commit"))
	}
	return d.deleted, err
}

// deleteCommits goes from the oldest on, one request at a time, and ends at a
// commit that stays. A store's batch would go on past it, and leave a gap. Spark
// then answers a query by time with the version before the gap, and a job of
// ours that still finds the commit that it read takes it for the newest.
func (d *deleter) deleteCommits(ctx context.Context) error {
	batches := slices.Collect(slices.Chunk(d.expired.oldCommits, commitBatch))
	batches = slices.AppendSeq(batches, slices.Chunk(d.expired.recentCommits, 1))
	left := len(d.expired.oldCommits) + len(d.expired.recentCommits)
	for _, batch := range batches {
		if err := d.checkGrounds(ctx, batch); err != nil {
			return err
		}
		for commit := range slices.Chunk(batch, 1) {
			// A batch takes a while, and a pause must not wait for its end.
			if err := d.state.Table.Permit(ctx, nil); err != nil {
				return err
			}
			if err := d.deleteFiles(ctx, commit); err != nil {
				return err
			}
			left--
			if len(d.kept) > 0 {
				d.heldBack = left
				return nil
			}
		}
	}
	return nil
}

// deleteOthers takes the sidecars last, so that a checkpoint which stays is still whole.
func (d *deleter) deleteOthers(ctx context.Context) error {
	// The plan has read this property, so it cannot fail.
	boundary, _ := protectedBefore(d.state)
	if len(d.kept) > 0 && boundary > 0 {
		// Protected checkpoints may go only after every commit before them.
		return nil
	}
	others := slices.DeleteFunc(slices.Clone(d.expired.others), isSidecar)
	if err := d.deleteInBatches(ctx, others); err != nil {
		return err
	}
	sidecars, err := d.unneededSidecars(ctx)
	if err != nil {
		return err
	}
	return d.deleteInBatches(ctx, sidecars)
}

func isSidecar(file logFile) bool { return path.Dir(file.name) == logdir.Sidecars }

// unneededSidecars lists the log again, now that the expired checkpoints have gone. Some may have
// stayed, and a new one may have reused their sidecars, or be about to. A writer that comes later still finds them gone.
func (d *deleter) unneededSidecars(ctx context.Context) ([]logFile, error) {
	sidecars := slices.DeleteFunc(slices.Clone(d.expired.others), func(file logFile) bool { return !isSidecar(file) })
	if len(sidecars) == 0 {
		return nil, nil
	}
	// These are listed before the log, so that a checkpoint which appears meanwhile shows in one of the two.
	young, err := d.youngSidecars(ctx)
	if err != nil {
		return nil, err
	}
	listing, err := logdir.List(ctx, d.state.Table.Store, 0)
	if err != nil {
		return nil, err
	}
	needed, isKnown := d.sidecarsNamedIn(ctx, listing)
	if !isKnown {
		return nil, ctx.Err()
	}
	for _, f := range young {
		if !needed[f.Name()] {
			d.warn(fmt.Sprintf("no sidecar was deleted, since a checkpoint of version %d may be on its way and reuse any of them; "+
				"they go once it is there, or within two days", f.Version))
			return nil, nil
		}
	}
	return slices.DeleteFunc(sidecars, func(file logFile) bool { return needed.covers(path.Base(file.name)) }), nil
}

// youngSidecars returns those that are named as ours are, for a version that stays. A
// writer stores at least one before it looks for the checkpoint whose sidecars it reuses.
func (d *deleter) youngSidecars(ctx context.Context) ([]logdir.File, error) {
	entries, err := d.state.Table.Store.List(ctx, logdir.Sidecars, "")
	if err != nil {
		return nil, err
	}
	var young []logdir.File
	for _, entry := range entries {
		// Ours have names of the same form as a checkpoint with a UUID.
		f := logdir.Classify(entry)
		if f.Kind != logdir.UUIDCheckpoint || f.Version < d.start {
			continue
		}
		info, err := entry.Info()
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if !info.ModTime().Before(d.midnightADayAgo()) {
			young = append(young, f)
		}
	}
	return young, nil
}

func (d *deleter) deleteInBatches(ctx context.Context, files []logFile) error {
	for batch := range slices.Chunk(files, otherBatch) {
		if err := d.checkGrounds(ctx, batch); err != nil {
			return err
		}
		if err := d.deleteFiles(ctx, batch); err != nil {
			return err
		}
	}
	return nil
}

// deleteFiles notes which files have gone and which stay. It fails only where that is unknown.
func (d *deleter) deleteFiles(ctx context.Context, files []logFile) error {
	err := d.state.Table.Store.Delete(ctx, namesOf(files))
	kept, triedAll := undeleted.In(err)
	if !triedAll {
		return err
	}
	d.kept = append(d.kept, kept...)
	stays := kept.Names()
	for _, file := range files {
		if !stays[file.name] {
			d.deleted = append(d.deleted, file)
		}
	}
	return nil
}

func (d *deleter) checkGrounds(ctx context.Context, batch []logFile) error {
	// The permit may take a while, so the log is read after it.
	if err := d.state.Table.Permit(ctx, namesOf(batch)); err != nil {
		return err
	}
	if err := d.checkNewCommits(ctx, d.tail, d.start); err != nil {
		return err
	}
	return d.checkCheckpointRemains(ctx, d.start)
}
