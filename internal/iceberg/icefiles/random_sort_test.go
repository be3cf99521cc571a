package icefiles_test

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/iceberg-go"

	"github.com/maintainer/maintainer/compact"
	"github.com/maintainer/maintainer/internal/formats/iceformat"
	"github.com/maintainer/maintainer/internal/iceberg/metadata"
	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/schedule/format"
	"github.com/maintainer/maintainer/internal/schedule/jobrunner"
	"github.com/maintainer/maintainer/internal/testutil/icetest"
	"github.com/maintainer/maintainer/policies"
)

type mixedRow struct {
	Serial  int64    `parquet:"serial,id(4)"`
	Long    *int64   `parquet:"long,id(5)"`
	Text    *string  `parquet:"text,id(6)"`
	Double  *float64 `parquet:"double,id(7)"`
	Float   *float32 `parquet:"float,id(8)"`
	Flag    *bool    `parquet:"flag,id(9)"`
	Decimal [16]byte `parquet:"decimal,decimal(0:38),id(10)"`
	Path    *string  `parquet:"path,id(11)"`
}

func orNull[T any](random *rand.Rand, variety int, value T) *T {
	if random.IntN(variety+5) == 0 {
		return nil
	}
	return &value
}

func mixedRows(random *rand.Rand, count int, hasLongTexts bool) []mixedRow {
	var variety [6]int
	for i := range variety {
		variety[i] = []int{2, 50, count / 2, count / 2, count * 4}[random.IntN(5)]
	}
	number := func(i int) int64 { return int64(random.IntN(variety[i]) - variety[i]/2) }
	float := func(i int) float64 {
		if random.IntN(variety[i]/4+2) == 0 {
			return []float64{math.NaN(), math.Copysign(math.NaN(), -1), 0, math.Copysign(0, -1), math.Inf(-1), math.Inf(1)}[random.IntN(6)]
		}
		return float64(number(i)) / 100
	}
	letters := strings.NewReplacer("0", "\x00", "1", "", "2", "é", "-", "a shared beginning ")
	rows := make([]mixedRow, count)
	for i := range rows {
		text := letters.Replace(fmt.Sprint(number(1)))
		if hasLongTexts && random.IntN(500) == 0 {
			text = strings.Repeat("x", 1019+random.IntN(8)) + text
		}
		rows[i] = mixedRow{
			Serial: int64(i),
			Long:   orNull(random, variety[0], number(0)*1001),
			Text:   orNull(random, variety[1], text),
			Double: orNull(random, variety[2], float(2)),
			Float:  orNull(random, variety[3], float32(float(3))),
			Flag:   orNull(random, 1, random.IntN(2) == 0),
			Path:   orNull(random, variety[5], fmt.Sprintf("customers/%08d", random.IntN(variety[5]))),
		}
		decimal := number(4)
		binary.BigEndian.PutUint64(rows[i].Decimal[:], uint64(decimal>>63))
		binary.BigEndian.PutUint64(rows[i].Decimal[8:], uint64(decimal))
	}
	return rows
}

// compareFloats is Java's order, in which -0 is below 0 and NaN is last.
func compareFloats[T float32 | float64](a, b T) int {
	x, y := float64(a), float64(b)
	if math.IsNaN(x) || math.IsNaN(y) {
		return cmp.Compare(y, x)
	}
	return cmp.Or(cmp.Compare(x, y), cmp.Compare(math.Copysign(1, x), math.Copysign(1, y)))
}

func compareTerm[T any](field metadata.SortField, a, b *T, compare func(a, b T) int) int {
	nullSide := -1
	if field.NullOrder == "nulls-last" {
		nullSide = 1
	}
	switch {
	case a == nil && b == nil:
		return 0
	case a == nil:
		return nullSide
	case b == nil:
		return -nullSide
	case field.Direction == "desc":
		return compare(*b, *a)
	default:
		return compare(*a, *b)
	}
}

func bucketOf[T string | int64](value T) int32 {
	return iceberg.BucketTransform{NumBuckets: 9000}.Apply(iceberg.Optional[iceberg.Literal]{Valid: true, Val: iceberg.NewLiteral(value)}).Val.Any().(int32)
}

func compareBy(field metadata.SortField, a, b *mixedRow) int {
	compareNumbers := cmp.Compare[int64]
	compareTexts := strings.Compare
	switch field.Transform {
	case "bucket[9000]":
		compareNumbers = func(a, b int64) int { return cmp.Compare(bucketOf(a), bucketOf(b)) }
		compareTexts = func(a, b string) int { return cmp.Compare(bucketOf(a), bucketOf(b)) }
	case "truncate[2]":
		start := func(text string) string { return fmt.Sprintf("%.2s", text) }
		compareNumbers = func(a, b int64) int { return cmp.Compare(a>>1, b>>1) }
		compareTexts = func(a, b string) int { return strings.Compare(start(a), start(b)) }
	}
	switch field.SourceID {
	case 5:
		return compareTerm(field, a.Long, b.Long, compareNumbers)
	case 6:
		return compareTerm(field, a.Text, b.Text, compareTexts)
	case 7:
		return compareTerm(field, a.Double, b.Double, compareFloats)
	case 8:
		return compareTerm(field, a.Float, b.Float, compareFloats)
	case 9:
		return compareTerm(field, a.Flag, b.Flag, func(a, b bool) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	case 10:
		number := func(r *mixedRow) *int64 { return new(int64(binary.BigEndian.Uint64(r.Decimal[8:]))) }
		return compareTerm(field, number(a), number(b), compareNumbers)
	default:
		return compareTerm(field, a.Path, b.Path, compareTexts)
	}
}

func isSame[T any](a, b *T, same func(a, b T) bool) bool {
	return a == nil && b == nil || a != nil && b != nil && same(*a, *b)
}

func equal[T comparable](a, b T) bool { return a == b }

func isSameRow(a, b mixedRow) bool {
	return a.Serial == b.Serial && a.Decimal == b.Decimal && isSame(a.Long, b.Long, equal) &&
		isSame(a.Text, b.Text, equal) && isSame(a.Path, b.Path, equal) && isSame(a.Flag, b.Flag, equal) &&
		isSame(a.Double, b.Double, func(a, b float64) bool { return math.Float64bits(a) == math.Float64bits(b) }) &&
		isSame(a.Float, b.Float, func(a, b float32) bool { return math.Float32bits(a) == math.Float32bits(b) })
}

func randomOrder(random *rand.Rand) []metadata.SortField {
	var order []metadata.SortField
	for range 1 + random.IntN(5) {
		field := metadata.SortField{
			SourceID:  5 + random.IntN(7),
			Transform: "identity",
			Direction: []string{"asc", "desc"}[random.IntN(2)],
			NullOrder: []string{"nulls-first", "nulls-last"}[random.IntN(2)],
		}
		if slices.Contains([]int{5, 6, 10, 11}, field.SourceID) && random.IntN(3) == 0 {
			field.Transform = "truncate[2]"
		} else if slices.Contains([]int{5, 6, 11}, field.SourceID) && random.IntN(3) == 0 {
			field.Transform = "bucket[9000]"
		}
		order = append(order, field)
	}
	return order
}

func TestRandomOrdersAreKeptWhereTheyAreClaimed(t *testing.T) {
	rounds := 24
	if testing.Short() {
		rounds = 4
	}
	for seed := range rounds {
		random := rand.New(rand.NewPCG(uint64(seed), 9))
		built := icetest.New(t, icetest.Options{})
		setSchema(built, column(4, "serial", "long"), column(5, "long", "long"), column(6, "text", "string"), column(7, "double", "double"),
			column(8, "float", "float"), column(9, "flag", "boolean"), column(10, "decimal", "decimal(38, 0)"), column(11, "path", "string"))
		order := randomOrder(random)
		setSortOrder(built, order...)
		hasLongTexts := seed%4 == 3
		rows := mixedRows(random, []int{300, 20_000, 50_000}[seed%3], hasLongTexts)
		for part := range slices.Chunk(rows, 1+len(rows)/3) {
			add(built, newEntry(built, nil, part...))
		}

		registered := built.Registered()
		registered.Settings = must(registered.Settings.With("compact.target_size", "200KiB"))
		registered.Settings = must(registered.Settings.With("compact.compression", []string{"zstd", "snappy"}[random.IntN(2)]))
		runner := jobrunner.Runner{
			Resources: compact.Options{Threads: 1 + random.IntN(4), MemoryBytes: []int64{1 << 20, 4 << 20, 512 << 20}[random.IntN(3)], SpillDir: t.TempDir()},
			Open: func(context.Context, policies.Table) (format.Table, error) {
				return iceformat.New(openAnywhere(built)), nil
			},
		}
		if report := runner.Do(t.Context(), registered, jobs.Order{Job: jobs.ZOrder}).Jobs[0]; report.Status != reports.Done {
			t.Fatalf("seed %d: %s %s %s", seed, report.Status, report.Reason, report.Error)
		}

		compare := func(a, b mixedRow) int {
			for _, field := range order {
				if c := compareBy(field, &a, &b); c != 0 {
					return c
				}
			}
			return 0
		}
		var claimed, all []mixedRow
		for _, file := range liveFiles(built) {
			stored := rowsOf[mixedRow](built, file)
			all = append(all, stored...)
			if file.SortOrderID() != nil {
				claimed = append(claimed, stored...)
			} else if !hasLongTexts {
				t.Errorf("seed %d: %v is not claimed", seed, order)
			}
		}
		if !slices.IsSortedFunc(claimed, compare) {
			t.Errorf("seed %d: the rows are not in the order %v", seed, order)
		}
		slices.SortFunc(all, func(a, b mixedRow) int { return cmp.Compare(a.Serial, b.Serial) })
		if !slices.EqualFunc(all, rows, isSameRow) {
			t.Errorf("seed %d: the rows have changed", seed)
		}
	}
}
