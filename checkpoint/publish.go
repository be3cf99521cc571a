package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/maintainer/maintainer/internal/deltalog/logdir"
	"github.com/maintainer/maintainer/internal/deltalog/ratified"
	"github.com/maintainer/maintainer/internal/store/storekit"
	"github.com/maintainer/maintainer/storage"
)

type createFunc func(context.Context, storage.Store, string) (storage.Writer, error)

func replace(ctx context.Context, store storage.Store, name string) (storage.Writer, error) {
	return store.Replace(ctx, name)
}

// write returns fs.ErrExist where another writer's checkpoint is there. Spark
// counts on a checkpoint's name always holding the same bytes.
func (w *writer) write(ctx context.Context) (outcome, error) {
	if w.dryRun {
		return w.rehearse(ctx)
	}
	if w.mustReplace || w.classicIsDamaged() {
		return w.store(ctx, replace)
	}
	done, err := w.store(ctx, storekit.CreateIfAbsent)
	if errors.Is(err, errors.ErrUnsupported) {
		done, err = w.store(ctx, storekit.CreateUnlessSeen)
	}
	if errors.Is(err, fs.ErrExist) {
		// A writer that crashed can leave an empty file, which is no checkpoint.
		if _, err := describe(ctx, w.state); errors.Is(err, errEmpty) {
			return w.store(ctx, replace)
		}
	}
	return done, err
}

func (w *writer) begin(ctx context.Context) (*draft, error) {
	d, err := newDraft(ctx, w.state)
	if err == nil && d.layout.v2 && !w.inline {
		err = d.useSidecars(ctx, w.dryRun)
	}
	if err != nil {
		return nil, w.verifyAfter(ctx, err)
	}
	return d, nil
}

func (w *writer) rehearse(ctx context.Context) (outcome, error) {
	d, err := w.begin(ctx)
	if err != nil {
		return outcome{}, err
	}
	defer d.discard(ctx)
	if d.isTooLargeToTry() {
		err = w.verifyAfter(ctx, d.estimate(ctx))
	} else {
		err = w.encodeVerified(ctx, d, io.Discard)
	}
	return d.outcome(), err
}

func (w *writer) store(ctx context.Context, create createFunc) (outcome, error) {
	name := logdir.CheckpointName(w.state.Version)
	file, err := create(ctx, w.state.Table.Store, name)
	if err != nil {
		return outcome{}, fmt.Errorf("write %s: %w", name, err)
	}
	defer file.Abort()
	d, err := w.begin(ctx)
	if err != nil {
		return outcome{}, err
	}
	if err := w.prepare(ctx, d, file); err != nil {
		d.discard(ctx)
		return outcome{}, err
	}
	// After any error but these two the checkpoint may yet appear, so its sidecars must stay.
	err = file.Commit()
	if errors.Is(err, fs.ErrExist) {
		d.discardIfUnnamed(ctx)
	} else if errors.Is(err, errors.ErrUnsupported) {
		d.discard(ctx)
	}
	if err != nil {
		return outcome{}, fmt.Errorf("write %s: %w", name, err)
	}
	// Our clean-up waits for a checkpoint that is on its way, but another engine's does not. It deletes checkpoints
	// first, so if the previous one is there even now, it will see this one, and spare what that reuses.
	// A look that fails is no reason to replace a file that readers may have open.
	if isLost, err := d.hasLostPrevious(ctx); isLost && err == nil {
		// Deleting the checkpoint is no way out, since the log may already start at it.
		w.mustReplace = true
		return outcome{}, w.readAgain(ctx)
	}
	return d.outcome(), nil
}

// prepare does all that must come before a checkpoint appears.
func (w *writer) prepare(ctx context.Context, d *draft, out io.Writer) error {
	table := w.state.Table
	if err := w.encodeVerified(ctx, d, out); err != nil {
		return err
	}
	if err := table.Permit(ctx, nil); err != nil {
		return err
	}
	// Only a published version may have a checkpoint.
	if err := ratified.Of(table.Store).Publish(ctx); err != nil {
		return err
	}
	// The new sidecars are stored, so a clean-up that deletes the previous checkpoint after this look will see them.
	if isLost, err := d.hasLostPrevious(ctx); isLost || err != nil {
		return w.readAgain(ctx)
	}
	// A checkpoint of a table that has since been made anew would replace its state.
	return w.state.Tail().Verify(ctx)
}

func (d *draft) hasLostPrevious(ctx context.Context) (bool, error) {
	if d.reuse == nil {
		return false, nil
	}
	isThere, err := d.reuse.from.stillNames(ctx, d.reuse.sidecars)
	return !isThere, err
}

// readAgain returns errOtherState if it succeeds.
func (w *writer) readAgain(ctx context.Context) error {
	if err := w.state.Tail().Verify(ctx); err != nil {
		return err
	}
	state, err := w.state.Table.StateAt(ctx, w.state.Version)
	if err != nil {
		return err
	}
	w.state = state
	return errOtherState
}

// encodeVerified verifies the state afterwards, which then need not read the old checkpoint a second time.
func (w *writer) encodeVerified(ctx context.Context, d *draft, out io.Writer) error {
	err := d.encode(ctx, out)
	if err == nil && d.reuse != nil {
		// Finding what to reuse has verified the state.
		return nil
	}
	return w.verifyAfter(ctx, err)
}

// verifyAfter puts what the verification finds before the error of the last step, since it may explain that.
func (w *writer) verifyAfter(ctx context.Context, stepErr error) error {
	if err := w.verify(ctx); err != nil {
		return err
	}
	return stepErr
}
