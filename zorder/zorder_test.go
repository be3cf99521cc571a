package zorder

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	reference "github.com/parquet-go/parquet-go"

	"github.com/maintainer/maintainer/internal/parquet"
	"github.com/maintainer/maintainer/internal/scalar"
	"github.com/maintainer/maintainer/internal/tabletest"
	"github.com/maintainer/maintainer/planner"
	"github.com/maintainer/maintainer/policies"
)

func TestRanksKeepTheOrderOfValues(t *testing.T) {
	prefix := strings.Repeat("https://example.com/", 3)
	for kind, ascending := range map[parquet.Type][]string{
		parquet.Int64Type:          {"-9223372036854775808", "-1", "0", "9223372036854775807"},
		parquet.DoubleType:         {"-Infinity", "-2.5", "-1e-300", "0", "3", "Infinity", "NaN"},
		parquet.DecimalType(30, 2): {"-1e20", "-0.02", "-0.01", "0", "0.01", "1e20"},
		parquet.StringType:         {prefix, prefix + "a", prefix + "aaaaaaaaaaa", prefix + "aaaaaaaaaab", prefix + "é"},
		parquet.BooleanType:        {"false", "true"},
	} {
		sample := [][]byte{nil}
		for _, text := range ascending {
			value, err := scalar.Parse(nil, kind, text)
			tabletest.Must(t, err)
			sample = append(sample, value)
		}
		s := newScale(kind, sample, 100)
		ranks := []uint16{s.nullRank}
		for _, value := range sample[1:] {
			ranks = append(ranks, s.rank(value))
		}
		if !slices.IsSorted(ranks) || len(slices.Compact(slices.Clone(ranks))) != len(ranks) {
			t.Errorf("null and %v rank as %v", ascending, ranks)
		}
	}
}

func TestSortKeysIsAStableSort(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, mask := range []uint64{0, 0xf << 60, math.MaxUint64} {
		keys := make([]uint64, 5000)
		for i := range keys {
			keys[i] = random.Uint64()&mask>>arrivalBits<<arrivalBits | uint64(i)
		}
		original := slices.Clone(keys)
		for i, from := range sortKeys(keys) {
			if keys[i] != original[from] || i > 0 && keys[i-1] > keys[i] {
				t.Fatalf("key %d is out of place", i)
			}
		}
	}
}

func TestClusteringLetsEveryColumnSkipAndThenRests(t *testing.T) {
	type row struct {
		Skewed int64  `parquet:"skewed"`
		URL    string `parquet:"url"`
		Same   int64  `parquet:"same"`
	}
	field := tabletest.Field
	table := tabletest.New(t, tabletest.Options{Fields: []tabletest.Object{field("skewed", "long"), field("url", "string"), field("same", "long")}})
	random := rand.New(rand.NewPCG(2, 2))
	for range 4 {
		rows := make([]row, 5000)
		for i := range rows {
			rows[i] = row{Skewed: int64(math.Exp(random.Float64() * 30)), URL: fmt.Sprintf("https://example.com/products/%06d", random.IntN(1e6))}
		}
		var data bytes.Buffer
		tabletest.Must(t, reference.Write(&data, rows))
		table.Commit(table.Adopt("", data.Bytes(), nil).Action())
	}
	cluster := func(by string) Result {
		settings, _ := policies.Settings{}.With("zorder.by", by)
		settings, _ = settings.With("compact.target_size", "16KiB")
		plan, err := planner.Cluster(planner.Request{Snapshot: table.Snapshot(), Policy: settings.Stated()})
		tabletest.Must(t, err)
		result, err := Run(t.Context(), plan, Options{MemoryBytes: 4 << 20})
		tabletest.Must(t, err)
		return result
	}

	if files := cluster("same").FilesAdded; files < 10 {
		t.Errorf("rows that are all equal went into %d files", files)
	}
	cluster("skewed,url")
	rows := tabletest.Rows(t, table.Snapshot())
	for column, compare := range map[string]func(a, b string) int{"url": strings.Compare, "skewed": func(a, b string) int {
		x, _ := strconv.Atoi(a)
		y, _ := strconv.Atoi(b)
		return x - y
	}} {
		if share := shareRead(rows, column, compare); share > 0.35 {
			t.Errorf("a point query on %s reads %.2f of the files", column, share)
		}
	}
	if again := cluster("skewed,url"); len(again.Versions) > 0 {
		t.Errorf("a second run gave %+v", again)
	}
}

func shareRead(rows []tabletest.Row, column string, compare func(a, b string) int) float64 {
	files := map[string][]string{}
	for _, row := range rows {
		files[row.File.Path()] = append(files[row.File.Path()], row.Cells[column])
	}
	read, asked := 0, 0
	for _, values := range files {
		low, high := slices.MinFunc(values, compare), slices.MaxFunc(values, compare)
		for i := 0; i < len(rows); i, asked = i+97, asked+1 {
			if value := rows[i].Cells[column]; compare(low, value) <= 0 && compare(value, high) <= 0 {
				read++
			}
		}
	}
	return float64(read) / float64(asked)
}
