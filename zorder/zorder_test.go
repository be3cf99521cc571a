package zorder

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	reference "github.com/parquet-go/parquet-go"

	"github.com/maintainer/maintainer/internal/parquet"
	"github.com/maintainer/maintainer/internal/spillfile"
	"github.com/maintainer/maintainer/internal/table/scalar"
	"github.com/maintainer/maintainer/internal/testutil/tabletest"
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
		for i, from := range new(keySorter).sort(keys) {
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
		plan := planOf(t, table, "zorder.by", by, "compact.target_size", "16KiB")
		result, err := Run(t.Context(), plan, Options{MemoryBytes: 4 << 20})
		tabletest.Must(t, err)
		return result
	}

	if files := cluster("same").FilesAdded; files < 10 {
		t.Errorf("rows that are all equal went into %d files", files)
	}
	cluster("skewed,url")
	rows := tabletest.Rows(t, table.Snapshot())
	compareNumbers := func(a, b string) int {
		x, _ := strconv.Atoi(a)
		y, _ := strconv.Atoi(b)
		return x - y
	}
	for column, compare := range map[string]func(a, b string) int{"url": strings.Compare, "skewed": compareNumbers} {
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
	read := 0
	asked := 0
	for _, values := range files {
		low := slices.MinFunc(values, compare)
		high := slices.MaxFunc(values, compare)
		for i := 0; i < len(rows); i += 97 {
			asked++
			if value := rows[i].Cells[column]; compare(low, value) <= 0 && compare(value, high) <= 0 {
				read++
			}
		}
	}
	return float64(read) / float64(asked)
}

// Every point of a small grid gets a place of its own, and on the Hilbert curve
// each is one step from the one before.
func TestCurvesAreOneToOneAndHilbertNeighboursAdjacent(t *testing.T) {
	for columns := 2; columns <= 8; columns++ {
		for _, hilbert := range []bool{false, true} {
			bits := 16 / columns
			keys := make([]uint64, 1<<(bits*columns))
			ranks := make([][]uint16, columns)
			coordinate := func(point int32, column int) int { return int(point) >> (bits * column) & (1<<bits - 1) }
			for column := range ranks {
				for point := range int32(len(keys)) {
					ranks[column] = append(ranks[column], uint16(coordinate(point, column)<<(rankBits-bits)))
				}
			}
			newCurve(columns, hilbert).place(keys, ranks)
			order := new(keySorter).sort(keys)
			for i, key := range keys {
				if key>>(64-bits*columns) != uint64(i) {
					t.Fatalf("%d columns, hilbert=%t: no point has the place %d", columns, hilbert, i)
				}
				steps := 0
				for column := range columns {
					difference := coordinate(order[i], column) - coordinate(order[max(i-1, 0)], column)
					steps += max(difference, -difference)
				}
				if hilbert && i > 0 && steps != 1 {
					t.Fatalf("%d columns: place %d is %d steps from the one before", columns, i, steps)
				}
			}
		}
	}
}

type pair struct {
	Text   *string `parquet:"text"`
	Number float64 `parquet:"number"`
}

// sortPairs clusters a fresh table of the same rows each time, and returns them in their new order.
func sortPairs(t *testing.T, curve string, options Options) (sorted []string, table *tabletest.Table, err error) {
	random := rand.New(rand.NewPCG(3, 3))
	rows := make([]pair, 20_000)
	for i := range rows {
		rows[i].Number = []float64{math.NaN(), 1, random.NormFloat64(), random.NormFloat64()}[i%4]
		texts := []string{"", "a", "a\x00", "ab", fmt.Sprint("b", random.IntN(9000))}
		if i%7 > 0 {
			rows[i].Text = &texts[random.IntN(len(texts))]
		}
	}
	return sortRows(t, rows, curve, options)
}

func sortRows(t *testing.T, rows []pair, curve string, options Options) (sorted []string, table *tabletest.Table, err error) {
	table = tabletest.New(t, tabletest.Options{Fields: []tabletest.Object{tabletest.Field("text", "string"), tabletest.Field("number", "double")}})
	var data bytes.Buffer
	tabletest.Must(t, reference.Write(&data, rows, reference.MaxRowsPerRowGroup(3000)))
	table.Commit(table.Adopt("", data.Bytes(), nil).Action())
	plan := planOf(t, table, "zorder.by", "text,number", "zorder.curve", curve)
	_, err = Run(t.Context(), plan, options)
	for _, row := range tabletest.Rows(t, table.Snapshot()) {
		sorted = append(sorted, row.Cells["text"]+" "+row.Cells["number"])
	}
	return sorted, table, err
}

func TestSpillingChangesNothingAndLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	tabletest.Must(t, os.WriteFile(filepath.Join(dir, spillfile.Prefix+"of-a-killed-run"), nil, 0o666))
	for _, curve := range []string{"zorder", "hilbert", "linear"} {
		// Without the folder, any spill fails.
		held, _, err := sortPairs(t, curve, Options{SpillDir: filepath.Join(dir, "missing")})
		tabletest.Must(t, err)
		spilled, _, err := sortPairs(t, curve, Options{MemoryBytes: 512 << 10, SpillDir: dir})
		left, _ := os.ReadDir(dir)
		if err != nil || !slices.Equal(held, spilled) || len(left) > 0 {
			t.Errorf("%s: spilling gave %v, other rows, or left %v", curve, err, left)
		}
	}
	_, table, err := sortPairs(t, "zorder", Options{MemoryBytes: 512 << 10, SpillDir: filepath.Join(dir, "missing")})
	if err == nil || !strings.Contains(err.Error(), "--spill-dir") || len(table.DataNames()) != 1 {
		t.Errorf("with nowhere to spill: %v, and the files %v", err, table.DataNames())
	}
}

func TestThreadsDoNotChangeTheOrder(t *testing.T) {
	for _, curve := range []string{"zorder", "hilbert", "linear"} {
		alone, _, err := sortPairs(t, curve, Options{Threads: 1})
		tabletest.Must(t, err)
		for _, threads := range []int{3, 16} {
			if shared, _, err := sortPairs(t, curve, Options{Threads: threads}); err != nil || !slices.Equal(alone, shared) {
				t.Errorf("%s: %d threads gave %v, or another order", curve, threads, err)
			}
		}
	}
}

func TestLinearIsAnExactSort(t *testing.T) {
	rows, _, err := sortPairs(t, "linear", Options{MemoryBytes: 512 << 10})
	tabletest.Must(t, err)
	parse := func(row string) (string, float64) {
		text, number, _ := strings.Cut(row, " ")
		n, _ := strconv.ParseFloat(number, 64)
		if text, err := strconv.Unquote(text); err == nil {
			return "=" + text, -n
		}
		// A null gets the empty key, so that it comes first.
		return "", -n
	}
	compareRows := func(a, b string) int {
		textA, negatedA := parse(a)
		textB, negatedB := parse(b)
		// Comparing negated numbers the other way round keeps their order, and puts NaN last.
		return cmp.Or(strings.Compare(textA, textB), cmp.Compare(negatedB, negatedA))
	}
	if !slices.IsSortedFunc(rows, compareRows) {
		t.Error("the rows are out of order")
	}
}

func TestALaterColumnOrdersTheFewRowsThatTheFirstLeavesTied(t *testing.T) {
	// Each text comes twice, which is too rare for the numbers to count when rows get their buckets.
	rows := make([]pair, 20_000)
	want := make([]string, len(rows))
	for i, place := range rand.New(rand.NewPCG(5, 5)).Perm(len(rows)) {
		rows[place] = pair{Text: new(fmt.Sprintf("%05d", i/2)), Number: float64(i % 2)}
		want[i] = fmt.Sprintf("%q %d", *rows[place].Text, i%2)
	}
	sorted, _, err := sortRows(t, rows, "linear", Options{MemoryBytes: 512 << 10})
	if err != nil || !slices.Equal(sorted, want) {
		t.Errorf("the sort gave %v, and began with %v", err, sorted[:6])
	}
}
