package compact_test

import (
	"bytes"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/maintainer/maintainer/compact"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/internal/testutil/tabletest"
	"github.com/maintainer/maintainer/planner"
)

func hasDeltas(footer *format.FileMetaData, column int) bool {
	return slices.ContainsFunc(footer.RowGroups[0].Columns[column].MetaData.Encoding, func(encoding format.Encoding) bool {
		return strings.HasPrefix(encoding.String(), "DELTA")
	})
}

func TestDeltaEncodingsAreOnlyWrittenForReadersThatKnowThem(t *testing.T) {
	type plain struct {
		ID   int64  `parquet:"id,plain"`
		Path string `parquet:"path,plain"`
	}
	type deltaID struct {
		ID   int64  `parquet:"id,delta"`
		Path string `parquet:"path,plain"`
	}
	var plainRows []plain
	var deltaRows []deltaID
	for id := range int64(3000) {
		row := plain{id, "/a/long/folder/" + letters(id)}
		plainRows = append(plainRows, row)
		deltaRows = append(deltaRows, deltaID(row))
	}
	for _, c := range []struct {
		effort, version      string
		inputHasDeltas       bool
		wantsIDs, wantsPaths bool
	}{
		{effort: "balanced"},
		{effort: "balanced", version: "2.12.0", wantsIDs: true, wantsPaths: true},
		{effort: "balanced", inputHasDeltas: true, wantsIDs: true},
		{effort: "balanced", version: "1.0.0", inputHasDeltas: true},
		{effort: "fast", version: "2.12.0", inputHasDeltas: true},
		{effort: "smallest", wantsIDs: true, wantsPaths: true},
		{effort: "smallest", version: "1.0.0"},
	} {
		options := tabletest.Options{Fields: []object{tabletest.Field("id", "long"), tabletest.Field("path", "string")}}
		if c.version != "" {
			options.Properties = map[string]string{"delta.parquet.format.version": c.version}
		}
		made := tabletest.New(t, options)
		if c.inputHasDeltas {
			appendRows(t, made, deltaRows)
		} else {
			appendRows(t, made, plainRows)
		}
		footer := keepsRows(t, made, "compact.effort", c.effort)[0]
		if hasDeltas(footer, 0) != c.wantsIDs || hasDeltas(footer, 1) != c.wantsPaths {
			t.Errorf("%+v: the ids have deltas: %t; the paths: %t", c, hasDeltas(footer, 0), hasDeltas(footer, 1))
		}
	}
}

// letters spells a number so that neighbours share a prefix.
func letters(n int64) string {
	text := []byte("aaaa")
	for i := range slices.Backward(text) {
		text[i] += byte(n % 26)
		n /= 26
	}
	return string(text)
}

// A visit has columns of few values that follow each other, and so gains from a sort.
type visit struct {
	Shop  int64    `parquet:"shop"`
	City  *string  `parquet:"city,optional"`
	IsNew bool     `parquet:"is_new"`
	Tags  []string `parquet:"tags,list"`
}

func visits(count int) []visit {
	random := rand.New(rand.NewPCG(1, 1))
	rows := make([]visit, count)
	for i := range rows {
		shop := random.Int64N(40)
		rows[i] = visit{Shop: shop, IsNew: random.IntN(2) == 0, Tags: slices.Repeat([]string{letters(shop)}, int(shop%3))}
		if shop > 3 {
			rows[i].City = new(letters(shop / 2))
		}
	}
	return rows
}

func visitsTable(t *testing.T, options tabletest.Options) *tabletest.Table {
	options.Fields = []object{
		tabletest.Field("shop", "long"), tabletest.Field("city", "string"), tabletest.Field("is_new", "boolean"),
		tabletest.Field("tags", object{"type": "array", "elementType": "string", "containsNull": true}),
	}
	return tabletest.New(t, options)
}

// reorders rewrites a table at the smallest effort, and reports whether its rows changed places.
func reorders(t *testing.T, made *tabletest.Table, options compact.Options) bool {
	t.Helper()
	want := tabletest.Rows(t, made.Snapshot())
	plan, err := planner.Compact(request(t, made, "compact.effort", "smallest", "verify", "checksum"))
	must(t, err)
	_, err = compact.Run(t.Context(), plan, options)
	must(t, err)
	after := made.Snapshot()
	got := tabletest.Rows(t, after)
	tabletest.SameRows(t, want, got)
	tabletest.TrueStats(t, after, got)
	return !slices.EqualFunc(want, got, func(a, b tabletest.Row) bool { return reflect.DeepEqual(a.Cells, b.Cells) })
}

func TestSmallestReordersRowsWhereThatSaves(t *testing.T) {
	sizes := map[string]int64{}
	for _, effort := range []string{"balanced", "smallest"} {
		made := visitsTable(t, tabletest.Options{})
		appendRows(t, made, visits(12_000))
		keepsRows(t, made, "compact.effort", effort, "compact.compression", "zstd")
		sizes[effort] = table.SizeOf(made.Snapshot().Files)
	}
	if sizes["smallest"] > sizes["balanced"]/4 {
		t.Errorf("the sizes are %v", sizes)
	}

	type event struct {
		At   int64 `parquet:"at"`
		Kind int64 `parquet:"kind"`
	}
	inOrder := tabletest.New(t, tabletest.Options{Fields: []object{tabletest.Field("at", "long"), tabletest.Field("kind", "long")}})
	events := make([]event, 3000)
	random := rand.New(rand.NewPCG(2, 2))
	for i := range events {
		events[i] = event{At: 1000 * int64(i), Kind: random.Int64N(4)}
	}
	appendRows(t, inOrder, events)
	if reorders(t, inOrder, compact.Options{}) {
		t.Error("rows that are smallest in their order of arrival were reordered")
	}
}

func TestReorderedRowsKeepTheirIDsAndLoseTheDeletedOnes(t *testing.T) {
	made := visitsTable(t, tabletest.Options{
		Features: []string{"deletionVectors", "rowTracking", "domainMetadata"},
		Properties: map[string]string{
			"delta.enableRowTracking":                                  "true",
			"delta.rowTracking.materializedRowIdColumnName":            "_id",
			"delta.rowTracking.materializedRowCommitVersionColumnName": "_version",
		},
	})
	const rows = 1500
	for file := range int64(2) {
		var data bytes.Buffer
		must(t, parquet.Write(&data, visits(rows)))
		add := made.WithDeleted(made.Adopt("", data.Bytes(), object{"numRecords": rows}), 0, 7, rows-1)
		add.BaseRowID = new(file * rows)
		add.RowVersion = new(file + 1)
		mark := object{"domain": "delta.rowTracking", "configuration": `{"rowIdHighWaterMark":2999}`, "removed": false}
		made.Commit(add.Action(), object{"domainMetadata": mark})
	}
	// Little memory makes several row groups.
	if !reorders(t, made, compact.Options{MemoryBytes: 400 << 10}) {
		t.Error("the rows were not reordered")
	}
}

func TestSmallestKeepsAnOrderThatSomeoneChose(t *testing.T) {
	var plain, sorted bytes.Buffer
	must(t, parquet.Write(&plain, visits(1000)))
	must(t, parquet.Write(&sorted, visits(1000), parquet.SortingWriterConfig(parquet.SortingColumns(parquet.Ascending("shop")))))
	for name, c := range map[string]struct {
		data     []byte
		mark     func(*tabletest.Add)
		features []string
	}{
		"no one":           {data: plain.Bytes()},
		"our cube":         {data: plain.Bytes(), mark: func(add *tabletest.Add) { add.Tags = map[string]string{"maintainer.cube": "a"} }},
		"another engine":   {data: plain.Bytes(), mark: func(add *tabletest.Add) { add.Provider = "liquid" }},
		"the file's order": {data: sorted.Bytes()},
		"the table's keys": {data: plain.Bytes(), features: []string{"clustering", "domainMetadata"}},
	} {
		made := visitsTable(t, tabletest.Options{Features: c.features})
		add := made.Adopt("", c.data, nil)
		if c.mark != nil {
			c.mark(&add)
		}
		made.Commit(add.Action())
		if got := reorders(t, made, compact.Options{}); got != (name == "no one") {
			t.Errorf("%s: reordered is %t", name, got)
		}
	}
}

func TestAColumnTooLargeToReorderKeepsItsOrder(t *testing.T) {
	rows := visits(600)
	random := rand.New(rand.NewPCG(3, 3))
	for i := range rows {
		rows[i].Tags = []string{letters(random.Int64N(400_000)) + strings.Repeat("x", 8<<10)}
	}
	made := visitsTable(t, tabletest.Options{})
	appendRows(t, made, rows, parquet.Compression(&parquet.Zstd))
	if reorders(t, made, compact.Options{MemoryBytes: 32 << 20}) {
		t.Error("5 MB of one column were held in an eighth of 32 MiB")
	}
}
