// Package checkpoint writes checkpoints, and cleans the log up to them.
//
// A checkpoint is one Parquet file under the classic name, which every reader
// finds. Where the table asks for V2 its file actions are in sidecars, and the
// next checkpoint reuses those that have not changed.
package checkpoint

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/deltalog/logdir"
	"github.com/maintainer/maintainer/internal/parallel"
	"github.com/maintainer/maintainer/internal/parquet"
	"github.com/maintainer/maintainer/internal/store/storekit"
	"github.com/maintainer/maintainer/storage"
)

// A Result describes a checkpoint.
type Result struct {
	Version int64

	// Existed means that nothing had to be written. Files and Bytes are then zero.
	Existed bool
	Files   int64

	// Bytes leaves out the sidecars that were reused.
	Bytes int64

	// Warning says what is wrong with the table's earlier checkpoints, or is "".
	Warning string
}

// Write checkpoints a state, and points _last_checkpoint at it. A dry run does
// all but store them, and from about a million files on only estimates the Bytes.
// It verifies the state, and replaces no checkpoint but one that may be damaged.
func Write(ctx context.Context, state *delta.State, dryRun bool) (Result, error) {
	w := &writer{state: state, dryRun: dryRun}
	done, err := w.ensure(ctx)
	result := Result{Version: state.Version, Existed: done.existed, Files: done.hint.NumOfAddFiles, Bytes: done.bytesWritten}
	var warnings []string
	for _, doubt := range w.state.Doubts {
		warnings = append(warnings, doubt.String())
	}
	result.Warning = strings.Join(warnings, "; ")
	if err != nil || dryRun {
		return result, err
	}
	return result, writeHint(ctx, state.Table.Store, done.hint, done.existed)
}

type writer struct {
	// state is replaced by one from the commits if its checkpoint turns out to be damaged.
	state  *delta.State
	dryRun bool

	// inline keeps the file actions out of sidecars, whatever the table asks for.
	inline bool

	// mustReplace means that the checkpoint which this writer has stored may lose a sidecar.
	mustReplace bool
}

type outcome struct {
	hint         logdir.Hint
	existed      bool
	bytesWritten int64
}

// maxTries allows for a clean-up beside the writer, and then for the damage that it has done.
const maxTries = 3

var (
	// errOtherState means that what was written came from a checkpoint that is damaged or gone.
	errOtherState = errors.New("the state has been read again")

	errNoClassic = errors.New("the version has no sound classic checkpoint")
	errEmpty     = errors.New("it is empty")
)

// ensure writes the classic checkpoint of the state's version, unless a sound one is there.
func (w *writer) ensure(ctx context.Context) (outcome, error) {
	if err := checkAllowed(w.state); err != nil {
		return outcome{}, err
	}
	if w.state.CheckpointVersion == w.state.Version {
		hint, err := w.existing(ctx)
		if !errors.Is(err, errNoClassic) {
			return outcome{hint: hint, existed: err == nil}, err
		}
	}
	done, err := w.write(ctx)
	for try := 1; try < maxTries && errors.Is(err, errOtherState); try++ {
		done, err = w.write(ctx)
	}
	if errors.Is(err, fs.ErrExist) {
		// A rival was faster.
		hint, err := describe(ctx, w.state)
		return outcome{hint: hint, existed: err == nil}, err
	}
	return done, err
}

// existing describes the checkpoint that the state was read from.
func (w *writer) existing(ctx context.Context) (logdir.Hint, error) {
	if err := w.verify(ctx); err != nil && !errors.Is(err, errOtherState) {
		return logdir.Hint{}, err
	}
	if w.state.CheckpointVersion != w.state.Version || w.classicIsDamaged() {
		return logdir.Hint{}, errNoClassic
	}
	if hint, ok := logdir.ReadHint(ctx, w.state.Table.Store); ok && hint.Version == w.state.Version {
		return logdir.Hint{Version: hint.Version}, nil
	}
	hint, err := describe(ctx, w.state)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errEmpty) {
		err = errNoClassic
	}
	return hint, err
}

// verify returns errOtherState where it has changed the state to go by.
func (w *writer) verify(ctx context.Context) error {
	sound, err := w.state.Verify(ctx)
	if err != nil {
		return err
	}
	changed := sound.CheckpointVersion != w.state.CheckpointVersion || !slices.Equal(sound.Doubts, w.state.Doubts)
	w.state = sound
	if changed {
		return cmp.Or(checkAllowed(sound), errOtherState)
	}
	return nil
}

func (w *writer) classicIsDamaged() bool {
	return slices.ContainsFunc(w.state.Doubts, func(d delta.Doubt) bool {
		return d.PassedOver && d.Checkpoint == logdir.CheckpointName(w.state.Version)
	})
}

// describe counts the actions in the classic checkpoint of a state's version, with those in its sidecars.
func describe(ctx context.Context, state *delta.State) (logdir.Hint, error) {
	hint := logdir.Hint{Version: state.Version}
	mayHaveSidecars := false
	count := func(file *parquet.File) error {
		hint.Size += file.Rows
		mayHaveSidecars = file.Schema.Root.Child("sidecar") != nil
		return nil
	}
	name := logdir.CheckpointName(state.Version)
	if err := withParquet(ctx, state.Table.Store, name, count); err != nil || !mayHaveSidecars {
		return hint, err
	}
	sidecars, err := state.Table.Sidecars(ctx, name)
	if err != nil {
		return hint, err
	}
	for _, sidecar := range sidecars {
		if err := withParquet(ctx, state.Table.Store, sidecar, count); err != nil {
			return hint, err
		}
	}
	return hint, nil
}

func withParquet(ctx context.Context, store storage.Store, name string, read func(*parquet.File) error) (err error) {
	defer parallel.Recover(&err)
	source, err := store.Open(ctx, name)
	if err != nil {
		return err
	}
	defer source.Close()
	if source.Size() == 0 {
		return fmt.Errorf("%s: %w", name, errEmpty)
	}
	file, err := parquet.Open(source, source.Size(), nil)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return read(file)
}

// writeHint never points back from a newer checkpoint that a rival has just written.
func writeHint(ctx context.Context, store storage.Store, hint logdir.Hint, existed bool) error {
	old, ok := logdir.ReadHint(ctx, store)
	if ok && old.Version == hint.Version && existed {
		return nil
	}
	if ok && old.Version > hint.Version {
		if _, err := store.Stat(ctx, logdir.CommitName(old.Version)); err == nil {
			return nil
		}
	}
	data, err := json.Marshal(hint)
	if err == nil {
		err = storekit.WriteFile(ctx, store, logdir.LastCheckpoint, append(data, '\n'))
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", logdir.LastCheckpoint, err)
	}
	return nil
}
