package tabletest

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/parquet-go/parquet-go"

	"github.com/maintainer/maintainer/internal/deltalog/dv"
	"github.com/maintainer/maintainer/internal/deltalog/logpath"
)

// Adopt stores a data file that is not committed yet. stats may be nil.
func (table *Table) Adopt(part string, data []byte, stats Object) Add {
	add := Add{
		Path:             fmt.Sprintf("file-%d.parquet", table.nextFile),
		PartitionValues:  map[string]*string{},
		Size:             int64(len(data)),
		ModificationTime: table.Clock.Now().UnixMilli(),
		DataChange:       true,
	}
	table.nextFile++
	if table.options.Partitioned {
		add.Path = path.Join(logpath.PartitionFolder("part", part), add.Path)
		add.PartitionValues["part"] = &part
	}
	if stats != nil {
		add.Stats = table.json(stats)
	}
	table.Put(add.Path, data)
	add.Path = logpath.Encode(add.Path)
	return add
}

type idRow struct {
	ID *int64 `parquet:"id,optional"`
}

var idSchema = parquet.SchemaOf(idRow{})

// Write stores a data file with these ids.
func (table *Table) Write(part string, ids ...int64) Add {
	var data bytes.Buffer
	w := parquet.NewWriter(&data, idSchema, parquet.PageBufferSize(1024), parquet.WriteBufferSize(0))
	for _, id := range ids {
		_, err := w.WriteRows([]parquet.Row{{parquet.Int64Value(id).Level(0, 1, 0)}})
		Must(table.t, err)
	}
	Must(table.t, w.Close())
	add := table.Adopt(part, data.Bytes(), Object{"numRecords": len(ids)})
	table.ids[add.Path] = slices.Clip(ids)
	return add
}

// Append commits a file of rows with new ids.
func (table *Table) Append(part string, rows int) Add {
	return table.AppendIn(part, rows, func([]int64) {})
}

// AppendIn is Append for ids in the order that arrange gives them.
func (table *Table) AppendIn(part string, rows int, arrange func(ids []int64)) Add {
	ids := make([]int64, rows)
	for i := range ids {
		ids[i] = table.nextID
		table.nextID++
	}
	arrange(ids)
	add := table.Write(part, ids...)
	table.Commit(add.Action())
	return add
}

// Remove is the action that removes a file now.
func (table *Table) Remove(add Add) Object {
	return Object{"remove": Object{
		"path":              add.Path,
		"deletionTimestamp": table.Clock.Now().UnixMilli(),
		"dataChange":        true,
		"partitionValues":   add.PartitionValues,
		"deletionVector":    add.DeletionVector,
	}}
}

// WithDeleted returns a file with more rows deleted, by a vector that is not committed yet.
func (table *Table) WithDeleted(add Add, rows ...uint32) Add {
	deleted := table.deleted(add)
	deleted.AddMany(rows)
	_, vectors, err := dv.Write(context.Background(), table.Store, []*roaring.Bitmap{deleted})
	Must(table.t, err)
	add.DeletionVector = vectors[0]
	add.DataChange = true
	return add
}

// DeleteRows commits a deletion of rows, by their places in a file.
func (table *Table) DeleteRows(add Add, rows ...uint32) Add {
	changed := table.WithDeleted(add, rows...)
	table.CommitAs(Object{"operation": "DELETE"}, table.Remove(add), changed.Action())
	return changed
}

func (table *Table) deleted(add Add) *roaring.Bitmap {
	table.t.Helper()
	if add.DeletionVector == nil {
		return roaring.New()
	}
	deleted, err := dv.Read(context.Background(), table.Open(nil), add.DeletionVector, 1<<32)
	Must(table.t, err)
	return deleted
}

func (table *Table) storedIDs(add Add) []int64 {
	table.t.Helper()
	if _, known := table.ids[add.Path]; !known {
		var ids []int64
		for _, row := range readFile(table.t, table.Get(logpath.Decode(add.Path))) {
			id, _ := row.field("id").(leafValue)
			ids = append(ids, id.Int64())
		}
		table.ids[add.Path] = slices.Clip(ids)
	}
	return table.ids[add.Path]
}

// IDsOf returns a file's live ids by their places in it. The file must exist.
func (table *Table) IDsOf(add Add) map[uint32]int64 {
	table.t.Helper()
	_, err := table.Store.Stat(context.Background(), logpath.Decode(add.Path))
	Must(table.t, err)
	live := map[uint32]int64{}
	deleted := table.deleted(add)
	for place, id := range table.storedIDs(add) {
		if !deleted.ContainsInt(place) {
			live[uint32(place)] = id
		}
	}
	return live
}

// IDs returns the ids in the given files, or with none in the table, in order.
func (table *Table) IDs(files ...Add) []int64 {
	table.t.Helper()
	if files == nil {
		files = table.Live()
	}
	ids := []int64{}
	for _, add := range files {
		ids = slices.AppendSeq(ids, maps.Values(table.IDsOf(add)))
	}
	slices.Sort(ids)
	return ids
}
