package vacuum

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/deltalog/presence"
	"github.com/maintainer/maintainer/internal/deltalog/ratified"
	"github.com/maintainer/maintainer/internal/parallel"
	"github.com/maintainer/maintainer/internal/store/storekit/undeleted"
	"github.com/maintainer/maintainer/internal/sweep"
)

// A deleter reads the log's tail again before each batch, since a restore
// brings removed files back.
type deleter struct {
	*vacuum
	total int

	mu   sync.Mutex
	tail *delta.Tail
	done int

	// mentioned holds the last names of the files that a newer commit names.
	mentioned map[string]bool

	// kept are the files that the store would not delete.
	kept undeleted.Files

	// failure stops every later batch, since the tail has moved past its cause.
	failure error
}

func (v *vacuum) delete(ctx context.Context, candidates []candidate) error {
	d := deleter{vacuum: v, total: len(candidates), tail: v.state.Tail(), mentioned: map[string]bool{}}
	v.result.Names = slices.Grow(v.result.Names, len(candidates))
	batches := slices.Collect(slices.Chunk(candidates, sweep.BatchFiles))
	err := parallel.Each(ctx, len(batches), concurrency, func(ctx context.Context, i int) error {
		return d.deleteBatch(ctx, batches[i])
	})
	if err == nil {
		err = v.deleteEmptiedFolders(ctx)
	}
	for _, file := range d.kept {
		v.result.Overdue = append(v.result.Overdue, file.Name)
	}
	slices.Sort(v.result.Overdue)
	slices.Sort(v.result.Names)
	if err != nil {
		return err
	}
	return sweep.CheckAllDeleted(v.root, len(v.result.Names), d.kept)
}

func (d *deleter) deleteBatch(ctx context.Context, batch []candidate) error {
	table := d.state.Table
	// The permit may take a while, so the log is read after it.
	if err := table.Permit(ctx, namesOf(batch)); err != nil {
		return err
	}
	unneeded, err := d.recheck(ctx, batch)
	if err != nil {
		return err
	}
	err = table.Store.Delete(ctx, namesOf(unneeded))
	kept, triedAll := undeleted.In(err)
	if !triedAll {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.kept = append(d.kept, kept...)
	d.result.add(unneeded, kept.Names())
	d.done += len(batch)
	if d.Progress != nil {
		d.Progress(d.done, d.total)
	}
	return nil
}

// namesOf includes the names of the candidates' checksum files.
func namesOf(candidates []candidate) []string {
	all := Result{Names: make([]string, 0, len(candidates))}
	all.add(candidates, nil)
	return all.Names
}

// recheck returns the files of a batch that no newer commit names.
func (d *deleter) recheck(ctx context.Context, batch []candidate) ([]candidate, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.failure == nil {
		d.failure = d.readNewCommits(ctx)
	}
	if d.failure != nil {
		return nil, d.failure
	}
	if len(d.mentioned) == 0 {
		return batch, nil
	}
	isMentioned := func(c candidate) bool { return d.mentioned[lastName(c.name)] }
	return slices.DeleteFunc(slices.Clone(batch), isMentioned), nil
}

func (d *deleter) readNewCommits(ctx context.Context) error {
	commits, err := d.tail.Next(ctx)
	if errors.Is(err, delta.ErrStale) {
		return fmt.Errorf("%w; run vacuum again", err)
	}
	if err != nil {
		return err
	}
	// A catalog can take its grant back without a commit.
	if err := d.state.Check(delta.Vacuum); err != nil {
		return fmt.Errorf("stopped because it is now %s", err.Error())
	}
	if err := ratified.Of(d.state.Table.Store).CheckNotBypassed(ctx); err != nil {
		return err
	}
	mention := func(file presence.File) { d.mentioned[lastName(file.Name)] = true }
	for _, c := range commits {
		if err := d.checkStillAllowed(c); err != nil {
			// The cause is not wrapped, since ErrRefused promises that nothing was touched.
			return fmt.Errorf("stopped because the table changed in version %d: %s", c.Version, err.Error())
		}
		for i := range c.Files {
			if err := d.eachFile(&c.Files[i], mention); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkStillAllowed fails where a commit's protocol or metadata speaks against this vacuum.
func (d *deleter) checkStillAllowed(c *delta.Commit) error {
	if c.Protocol == nil && c.Metadata == nil {
		return nil
	}
	changed := *d.state
	if c.Protocol != nil {
		changed.Protocol = *c.Protocol
	}
	if c.Metadata != nil {
		changed.Metadata = *c.Metadata
	}
	retention, err := changed.Metadata.FileRetention()
	if err != nil {
		return err
	}
	if retention > d.tableRetention {
		return errors.New("its retention grew")
	}
	return changed.Check(delta.Vacuum)
}
