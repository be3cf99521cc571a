package passtest

import (
	"fmt"
	"slices"
	"testing"

	"github.com/apache/iceberg-go"

	"github.com/maintainer/maintainer/internal/iceberg/metadata"
	"github.com/maintainer/maintainer/internal/schedule/pass"
	"github.com/maintainer/maintainer/internal/testutil/icetest"
	"github.com/maintainer/maintainer/internal/testutil/tabletest"
	"github.com/maintainer/maintainer/policies"
	"github.com/maintainer/maintainer/storage"
)

// Delta is a Subject.
type Delta struct {
	Table      *tabletest.Table
	hasVectors bool
}

// NewDelta returns an empty table. Without vectors, Delete writes a file again.
func NewDelta(t *testing.T, hasVectors bool) *Delta {
	options := tabletest.Options{Partitioned: true}
	if hasVectors {
		options.Features = []string{"deletionVectors"}
		options.Properties = map[string]string{"delta.enableDeletionVectors": "true"}
	}
	return &Delta{Table: tabletest.New(t, options), hasVectors: hasVectors}
}

// Clock implements Subject.
func (d *Delta) Clock() *tabletest.Clock { return d.Table.Clock }

// Store implements Subject.
func (d *Delta) Store() storage.Store { return d.Table.Store }

// Append implements Subject.
func (d *Delta) Append(partition string, ids ...int64) { d.Table.Commit(d.write(partition, ids)) }

func (d *Delta) write(partition string, ids []int64) tabletest.Object {
	add := d.Table.Write(partition, ids...)
	add.Stats = fmt.Sprintf(`{"numRecords":%d,"minValues":{"id":%d},"maxValues":{"id":%d},"nullCount":{"id":0}}`, len(ids), slices.Min(ids), slices.Max(ids))
	return add.Action()
}

// Delete implements Subject.
func (d *Delta) Delete(id int64) {
	for _, add := range d.Table.Live() {
		for place, found := range d.Table.IDsOf(add) {
			switch {
			case found != id:
			case d.hasVectors:
				d.Table.DeleteRows(add, place)
			default:
				d.rewriteWithout(add, id)
			}
		}
	}
}

func (d *Delta) rewriteWithout(add tabletest.Add, id int64) {
	actions := []tabletest.Object{d.Table.Remove(add)}
	rest := slices.DeleteFunc(d.Table.IDs(add), func(other int64) bool { return other == id })
	if len(rest) > 0 {
		actions = append(actions, d.write(*add.PartitionValues["part"], rest))
	}
	parameters := tabletest.Object{"predicate": fmt.Sprint("id = ", id)}
	d.Table.CommitAs(tabletest.Object{"operation": "DELETE", "operationParameters": parameters}, actions...)
}

// IDs implements Subject.
func (d *Delta) IDs() []int64 { return d.Table.IDs() }

// Files implements Subject.
func (d *Delta) Files() (files [][]int64) {
	for _, add := range d.Table.Live() {
		files = append(files, d.Table.IDs(add))
	}
	return slices.SortedFunc(slices.Values(files), slices.Compare)
}

// Version implements Subject.
func (d *Delta) Version() int64 {
	d.Table.Sync()
	return d.Table.Version
}

// Runner implements Subject.
func (d *Delta) Runner(hook Hook) *pass.Runner {
	// The table follows each commit at once, since an erasure may soon blank it.
	store := tabletest.Hooked{Store: d.Table.Store, Hook: func(call tabletest.Call, proceed func() error) error {
		if IsCommit(call) {
			defer d.Table.Sync()
		}
		return proceed()
	}}
	if hook != nil {
		store = tabletest.Hooked{Store: store, Hook: hook}
	}
	return RunnerFor(d.Table.Open(store))
}

// Registered implements Subject.
func (d *Delta) Registered() policies.Table { return policies.Table{Location: "test"} }

// Iceberg is a Subject.
type Iceberg struct{ Table *icetest.Table }

// NewIceberg returns an empty table.
func NewIceberg(t *testing.T, formatVersion int) *Iceberg {
	return &Iceberg{Table: icetest.NewInMemory(t, icetest.Options{FormatVersion: formatVersion, Partitioned: true})}
}

// Clock implements Subject.
func (i *Iceberg) Clock() *tabletest.Clock { return i.Table.Clock }

// Store implements Subject.
func (i *Iceberg) Store() storage.Store { return i.Table.Store }

// Append implements Subject.
func (i *Iceberg) Append(partition string, ids ...int64) {
	var rows []icetest.Row
	for _, id := range ids {
		rows = append(rows, icetest.MakeRows(partition, id, 1)...)
	}
	file := icetest.WriteRows(i.Table, iceberg.EntryContentData, 1, partition, rows...)
	i.Table.Commit(metadata.Append, []iceberg.DataFile{icetest.WithIDBounds(file, ids...).Build()}, nil)
}

// Delete implements Subject.
func (i *Iceberg) Delete(id int64) {
	state := i.Table.State()
	data, deletes := i.Table.Entries(state.Current())
	for _, entry := range data {
		for position, row := range i.Table.LiveRows(entry, deletes) {
			switch {
			case row.ID != id:
			case state.FormatVersion == 3:
				i.Table.DeleteByVector([]int64{position}, entry.DataFile())
			default:
				i.Table.DeleteAt([]int64{position}, entry.DataFile())
			}
		}
	}
}

// IDs implements Subject.
func (i *Iceberg) IDs() []int64 { return slices.Sorted(slices.Values(slices.Concat(i.Files()...))) }

// Files implements Subject.
func (i *Iceberg) Files() (files [][]int64) {
	data, deletes := i.Table.Entries(i.Table.State().Current())
	for _, entry := range data {
		var ids []int64
		for _, row := range i.Table.LiveRows(entry, deletes) {
			ids = append(ids, row.ID)
		}
		files = append(files, slices.Sorted(slices.Values(ids)))
	}
	return slices.SortedFunc(slices.Values(files), slices.Compare)
}

// Version implements Subject.
func (i *Iceberg) Version() int64 { return i.Table.State().Version() }

// Runner implements Subject.
func (i *Iceberg) Runner(hook Hook) *pass.Runner {
	if hook == nil {
		return RunnerForIceberg(i.Table.Open())
	}
	return RunnerForIceberg(i.Table.OpenThrough(hook))
}

// Registered implements Subject.
func (i *Iceberg) Registered() policies.Table { return i.Table.Registered() }
