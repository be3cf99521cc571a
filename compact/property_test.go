package compact_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/maintainer/maintainer/compact"
	"github.com/maintainer/maintainer/internal/testutil/tabletest"
	"github.com/maintainer/maintainer/planner"
	"github.com/maintainer/maintainer/policies"
	"github.com/maintainer/maintainer/zorder"
)

var seeds = flag.Int("seeds", 60, "how many random tables to rewrite")

var must = tabletest.Must

func request(t *testing.T, table *tabletest.Table, settings ...string) planner.Request {
	t.Helper()
	var all policies.Settings
	for pair := range slices.Chunk(settings, 2) {
		var err error
		all, err = all.With(pair[0], pair[1])
		must(t, err)
	}
	snapshot := table.Snapshot()
	policy, err := all.Resolve(&snapshot.Metadata)
	must(t, err)
	return planner.Request{Snapshot: snapshot, Policy: policy, Now: table.Clock.Now(), Full: true}
}

func TestRandomTablesSurviveEveryRewrite(t *testing.T) {
	for seed := range *seeds {
		if testing.Short() && seed%5 != 1 {
			continue
		}
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			g := generator{rand.New(rand.NewPCG(uint64(seed), 1))}
			for _, sorting := range []bool{false, true} {
				table, keys := randomTable(t, g, seed%30 == 0)
				want := tabletest.Rows(t, table.Snapshot())
				r := request(t, table, "zorder.by", keys, "verify", "checksum", "zorder.curve", pick(g, "zorder", "hilbert", "linear"),
					"compact.target_size", pick(g, "8KiB", "100KiB", "1GiB"),
					"compact.compression", pick(g, "none", "snappy", "zstd", "gzip", "lz4_raw", "brotli"),
					"compact.effort", []string{"balanced", "smallest", "balanced", "fast"}[seed%4])
				// Little memory splits row groups and makes a sort spill.
				options := compact.Options{Threads: 1 + g.IntN(3), MemoryBytes: pick[int64](g, 100<<10, 1<<30)}
				plan := planner.Compact
				run := compact.Run
				if sorting {
					plan = planner.Cluster
					run = zorder.Run
				}
				planned, err := plan(r)
				must(t, err)
				_, err = run(t.Context(), planned, options)
				must(t, err)

				after := table.Snapshot()
				got := tabletest.Rows(t, after)
				tabletest.SameRows(t, want, got)
				tabletest.TrueStats(t, after, got)
				inOrder := slices.EqualFunc(want, got, func(a, b tabletest.Row) bool { return reflect.DeepEqual(a.Cells, b.Cells) })
				if !sorting && !inOrder && r.Policy.Compact.Effort != "smallest" {
					t.Fatal("compaction changed the order of the rows")
				}
			}
		})
	}
}

// randomTable also returns columns to sort by. A large one has many pages and outgrows dictionaries.
func randomTable(t *testing.T, g generator, large bool) (*tabletest.Table, string) {
	root := &column{kind: "struct", children: []*column{
		{name: "key", kind: pick(g, primitives...)},
		{name: "outer", kind: "struct", children: []*column{{name: "inner", kind: pick(g, primitives...)}}},
	}}
	sizes := []int{0, 1, 7, 300}
	if large {
		sizes = []int{9000}
	}
	for i := range 1 + g.IntN(2) {
		root.children = append(root.children, g.column(fmt.Sprint("c", i), 0))
	}
	fields, _ := root.deltaType().(tabletest.Object)["fields"].([]tabletest.Object)
	table := tabletest.New(t, tabletest.Options{Fields: fields, Features: []string{"deletionVectors", "typeWidening", "timestampNtz"}})
	for range 4 {
		rows := pick(g, sizes...)
		add := table.Adopt("", g.file(t, root, rows), pick(g, nil, tabletest.Object{"numRecords": rows}))
		if share := pick(g, 0, 0, 1, 9, 10); share > 0 && rows > 0 {
			deleted := []uint32{0}
			for row := range uint32(rows) {
				if g.IntN(10) < share {
					deleted = append(deleted, row)
				}
			}
			add = table.WithDeleted(add, deleted...)
		}
		table.Commit(add.Action())
	}
	return table, pick(g, "key", "key,outer.inner")
}
