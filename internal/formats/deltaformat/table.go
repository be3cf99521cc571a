// Package deltaformat is Delta Lake as the job runner and a pass see it. It
// joins the policy and the reports to the packages that do the work: delta,
// vacuum, checkpoint, restore and repair.
package deltaformat

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"time"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/deltalog/deltatable"
	"github.com/maintainer/maintainer/internal/deltalog/logdir"
	"github.com/maintainer/maintainer/internal/deltalog/traces"
	"github.com/maintainer/maintainer/internal/policycheck"
	"github.com/maintainer/maintainer/internal/schedule/format"
	"github.com/maintainer/maintainer/internal/store"
	"github.com/maintainer/maintainer/internal/store/access"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/policies"
	"github.com/maintainer/maintainer/storage"
)

// A Table implements format.Table.
type Table struct {
	delta *delta.Table

	// state is the version that was last read. While the files are loaded, it is the snapshot's own.
	state    *delta.State
	snapshot *delta.Snapshot

	// isFresh means that the last Read took nothing from an earlier one, and that only dry runs have asked for the state since.
	isFresh bool

	sparkSorts *sparkSorts

	// settings are those that Prepare was last given.
	settings policies.Settings

	// publishingErr says what is wrong with their key uniform_to.
	publishingErr error

	// commitChecked means that the commit mode has been found safe since Prepare.
	commitChecked bool
}

// New wraps a table that is already open.
func New(opened *delta.Table) *Table { return &Table{delta: opened} }

// Open opens a registered table on the store that its location and policy name. It reads nothing.
func Open(ctx context.Context, registered policies.Table) (format.Table, error) {
	home, err := openStore(ctx, registered)
	if err != nil {
		return nil, err
	}
	opened := delta.New(home)
	opened.OpenElsewhere = func(folder string) (storage.Store, error) {
		return access.OpenElsewhere(ctx, registered, home, folder)
	}
	return New(opened), nil
}

// IsTable reports whether a folder has a Delta log.
func IsTable(ctx context.Context, root storage.Store, folder string) (bool, error) {
	return store.HasFolder(ctx, root, path.Join(folder, logdir.Dir))
}

// Store holds the table's files.
func (t *Table) Store() storage.Store { return t.delta.Store }

// Clock is the time that jobs on the table go by.
func (t *Table) Clock() table.Clock { return t.delta.Clock }

// Prepare implements format.Access.
func (t *Table) Prepare(settings policies.Settings) {
	t.delta.UniFormRefreshedElsewhere = settings.Stated().UniFormRefreshedElsewhere
	t.settings = settings
	t.commitChecked = false
	t.preparePublishing()
}

// Guard implements format.Access.
func (t *Table) Guard(permit format.Permit) (unguard func()) {
	previous := t.delta.Permit
	t.delta.Permit = permit
	return func() { t.delta.Permit = previous }
}

// CheckExists implements format.Access.
func (t *Table) CheckExists(ctx context.Context) error {
	found, err := IsTable(ctx, t.delta.Store, "")
	if err != nil || found {
		return err
	}
	return fmt.Errorf("%w: give the folder that holds %s", delta.ErrNotATable, logdir.Dir)
}

// Read implements format.Version.
func (t *Table) Read(ctx context.Context) (err error) {
	if t.snapshot == nil {
		t.state, err = t.delta.State(ctx)
		t.isFresh = err == nil
		return err
	}
	t.isFresh = false
	err = t.snapshot.Refresh(ctx)
	if err != nil {
		t.UnloadFiles()
	}
	return err
}

// Verify implements format.Version.
func (t *Table) Verify(ctx context.Context) error {
	if t.snapshot != nil {
		err := t.snapshot.Verify(ctx)
		if err != nil {
			t.UnloadFiles()
		}
		return err
	}
	sound, err := t.state.Verify(ctx)
	if err != nil {
		return err
	}
	t.state = sound
	return nil
}

// Outline implements format.Version.
func (t *Table) Outline() table.Snapshot {
	return deltatable.Of(&delta.Snapshot{State: *t.state})
}

// Warnings implements format.Version.
func (t *Table) Warnings() []string {
	return append(warningsOf(t.state), overridesOn(t.state, t.settings)...)
}

func warningsOf(state *delta.State) []string {
	var warnings []string
	for _, doubt := range state.Doubts {
		warnings = append(warnings, doubt.String())
	}
	return warnings
}

// ResolvePolicy implements format.Version.
func (t *Table) ResolvePolicy(settings policies.Settings) (policies.Policy, error) {
	policy, err := settings.Resolve(&t.state.Metadata)
	if len(policy.ZOrder.By) > 0 && policycheck.IgnoresSortColumns(settings, columnsOf(t.state)) {
		policy.ZOrder.By = nil
	}
	return policy, err
}

// CheckHousekeeping implements format.Version.
func (t *Table) CheckHousekeeping() error {
	return t.state.Check(t.housekeeping())
}

// MemoryToLoadFiles implements format.FileList.
func (t *Table) MemoryToLoadFiles() int64 { return t.state.MemoryForFiles() }

// LoadFiles implements format.FileList.
func (t *Table) LoadFiles(ctx context.Context) (table.Snapshot, error) {
	if t.snapshot == nil {
		snapshot, err := t.readFiles(ctx)
		if err != nil {
			return nil, err
		}
		t.snapshot = snapshot
		t.state = &snapshot.State
	}
	return t.LoadedFiles(), nil
}

func (t *Table) readFiles(ctx context.Context) (*delta.Snapshot, error) {
	if t.state == nil {
		return t.delta.Snapshot(ctx)
	}
	snapshot, err := t.state.WithFiles(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		// The log has been cleaned since the version was read.
		return t.delta.Snapshot(ctx)
	}
	return snapshot, err
}

// LoadedFiles implements format.FileList.
func (t *Table) LoadedFiles() table.Snapshot {
	if t.snapshot == nil {
		return nil
	}
	return deltatable.Of(t.snapshot)
}

// Shrink implements format.FileList.
func (t *Table) Shrink() int64 { return t.snapshot.Shrink() + t.sparkSorts.memoryBytes() }

// UnloadFiles implements format.FileList.
func (t *Table) UnloadFiles() {
	if t.snapshot == nil {
		return
	}
	// A pointer into the snapshot would keep all of it alive.
	t.state = new(t.snapshot.State)
	t.snapshot = nil
}

// RemainingFiles implements format.History.
func (t *Table) RemainingFiles(ctx context.Context, from, to time.Time, suspects []string) ([]string, error) {
	latest, err := t.delta.State(ctx)
	if err != nil {
		return nil, err
	}
	return traces.RemainingFiles(ctx, latest, from, to, suspects)
}
