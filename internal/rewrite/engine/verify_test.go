package engine

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"testing"

	reference "github.com/parquet-go/parquet-go"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/deltalog/deltatable"
	"github.com/maintainer/maintainer/internal/parquet"
	"github.com/maintainer/maintainer/internal/testutil/tabletest"
)

// faulty is a Method that damages the second column's values on their way.
func faulty(damage func(values []int64)) Method {
	return func(ctx context.Context, b *Bin) error {
		return b.Scan(ctx, maxGroupRows, func(w *Window) error {
			worker := new(Worker)
			for _, leaf := range b.Leaves() {
				var column parquet.Vector
				column.Reset(8)
				err := w.Read(worker, leaf, func(v *parquet.Vector) error {
					column.AppendPlain(v)
					return nil
				})
				if leaf.Column == 1 {
					damage(parquet.As[int64](column.Values.Data))
				}
				worker.Writer.Reset(leaf, b.codec)
				err = errors.Join(err, worker.Writer.Write(&column))
				chunk, finishErr := worker.Writer.Finish()
				if err := errors.Join(err, finishErr, b.WriteChunk(ctx, chunk)); err != nil {
					return err
				}
			}
			return nil
		})
	}
}

func TestChecksumCatchesAPlantedFault(t *testing.T) {
	type row struct {
		A int64 `parquet:"a"`
		B int64 `parquet:"b"`
	}
	for name, damage := range map[string]func([]int64){
		"":                                  func([]int64) {},
		"a flipped bit":                     func(values []int64) { values[1] ^= 1 << 40 },
		"values that change rows, and stay": func(values []int64) { slices.Reverse(values) },
	} {
		for _, verify := range []bool{false, true} {
			table := tabletest.New(t, tabletest.Options{Fields: []tabletest.Object{tabletest.Field("a", "long"), tabletest.Field("b", "long")}})
			var data bytes.Buffer
			tabletest.Must(t, reference.Write(&data, []row{{1, 10}, {2, 20}, {3, 30}}))
			table.Commit(table.Adopt("", data.Bytes(), nil).Action())
			snapshot := table.Snapshot()
			r, err := New(deltatable.Of(snapshot), Settings{OutputSettings: OutputSettings{TargetBytes: 1 << 20, Verify: verify}, WindowBytes: 1 << 20, Threads: 2})
			tabletest.Must(t, err)

			_, err = r.Rewrite(t.Context(), snapshot.Files, faulty(damage), func([]*delta.File) bool { return true })
			// Counting rows cannot see such a fault.
			wantCaught := verify && name != ""
			outputIsGone := len(table.DataNames()) == 1
			if errors.Is(err, errRowsDiffer) != wantCaught || outputIsGone != wantCaught {
				t.Errorf("%q with verify=%t gave %v, and left %v", name, verify, err, table.DataNames())
			}
		}
	}
}

func TestCountsCatchLostRows(t *testing.T) {
	table := tabletest.New(t, tabletest.Options{})
	table.Append("", 3)
	snapshot := table.Snapshot()
	r, err := New(deltatable.Of(snapshot), Settings{OutputSettings: OutputSettings{TargetBytes: 1 << 20}, WindowBytes: 1 << 20, Threads: 1})
	tabletest.Must(t, err)
	if _, err := r.Rewrite(t.Context(), snapshot.Files, func(context.Context, *Bin) error { return nil }, nil); err == nil {
		t.Error("a method that wrote no row went unnoticed")
	}
}
