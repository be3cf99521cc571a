package icetest

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/apache/iceberg-go"

	"github.com/maintainer/maintainer/internal/catalog"
	"github.com/maintainer/maintainer/internal/iceberg/draft"
	"github.com/maintainer/maintainer/internal/iceberg/icetable"
	"github.com/maintainer/maintainer/internal/iceberg/metadata"
	"github.com/maintainer/maintainer/internal/testutil/memcatalog"
	"github.com/maintainer/maintainer/internal/testutil/memstore"
	"github.com/maintainer/maintainer/internal/testutil/tabletest"
)

// NewInMemory is New on a store that dates its files by the table's clock.
func NewInMemory(t testing.TB, options Options) *Table {
	t.Helper()
	options.Clock = tabletest.NewClock()
	options.Store = memstore.New(options.Clock.Now)
	return New(t, options)
}

// PutRef makes or moves a branch or a tag.
func (t *Table) PutRef(name string, ref metadata.Ref) {
	t.t.Helper()
	refs := maps.Clone(t.State().Refs)
	refs[name] = ref
	t.EditMetadata(func(document Object) { document["refs"] = refs })
}

// Change commits a change that adds no snapshot, such as another engine's expiry.
func (t *Table) Change(change metadata.Change) {
	t.t.Helper()
	_, err := t.State().Commit(t.t.Context(), change)
	t.check(err)
}

// AppendWithSummary commits a row with more keys in the snapshot's summary, as streams do.
func (t *Table) AppendWithSummary(row Row, summary map[string]string) *metadata.Snapshot {
	t.t.Helper()
	file := t.DataFile(row)
	return t.CommitWith(metadata.Append, func(d *draft.Draft) {
		d.Add(file)
		maps.Copy(d.Summary, summary)
	})
}

// OverwriteAll replaces every data file by one with the given rows.
func (t *Table) OverwriteAll(rows ...Row) iceberg.DataFile {
	t.t.Helper()
	entries, _ := t.Entries(t.State().Current())
	var old []iceberg.DataFile
	for _, entry := range entries {
		old = append(old, entry.DataFile())
	}
	file := t.DataFile(rows...)
	t.Commit(metadata.Overwrite, []iceberg.DataFile{file}, old)
	return file
}

// StoredNames lists every file in the table's folder, sorted.
func (t *Table) StoredNames() []string {
	t.t.Helper()
	var names []string
	for folders := []string{""}; len(folders) > 0; folders = folders[1:] {
		entries, err := t.Store.List(t.t.Context(), folders[0], "")
		t.check(err)
		for _, entry := range entries {
			name := path.Join(folders[0], entry.Name())
			if entry.IsDir() {
				folders = append(folders, name)
			} else {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return names
}

// Stores reports whether the file at a recorded path exists.
func (t *Table) Stores(recorded string) bool {
	t.t.Helper()
	_, err := t.own.ReadFile(t.t.Context(), recorded)
	if !errors.Is(err, fs.ErrNotExist) {
		t.check(err)
	}
	return err == nil
}

// ErrInjected is the fault of OpenFailingAt.
var ErrInjected = errors.New("injected fault")

// OpenFailingAt returns a handle whose nth call to the store or the catalog fails, counting from 1.
// With losesReply, the call takes effect first. hasFailed reports whether that call has come.
func (t *Table) OpenFailingAt(n int64, losesReply bool) (opened *icetable.Table, hasFailed func() bool) {
	var calls atomic.Int64
	opened = t.OpenThrough(func(_ tabletest.Call, proceed func() error) error {
		if calls.Add(1) != n {
			return proceed()
		}
		if losesReply {
			_ = proceed()
		}
		return ErrInjected
	})
	return opened, func() bool { return calls.Load() >= n }
}

// OpenThrough returns a handle whose every call to the store or the catalog passes through a hook.
func (t *Table) OpenThrough(hook func(call tabletest.Call, proceed func() error) error) *icetable.Table {
	opened := t.Open()
	opened.Store = tabletest.Hooked{Store: t.Store, Hook: hook}
	opened.Catalog = hookedCatalog{inner: t.Catalog, hook: hook}
	return opened
}

type hookedCatalog struct {
	inner *memcatalog.Catalog
	hook  func(tabletest.Call, func() error) error
}

func (c hookedCatalog) Pointer(ctx context.Context, table catalog.Table) (pointer catalog.Pointer, err error) {
	err = c.hook(tabletest.Call{Method: "Pointer"}, func() (err error) {
		pointer, err = c.inner.Pointer(ctx, table)
		return err
	})
	return pointer, err
}

func (c hookedCatalog) Swap(ctx context.Context, table catalog.Table, old catalog.Pointer, newLocation string) error {
	return c.hook(tabletest.Call{Method: "Swap"}, func() error { return c.inner.Swap(ctx, table, old, newLocation) })
}
