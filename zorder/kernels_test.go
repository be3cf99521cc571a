package zorder

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/maintainer/maintainer/internal/parquet"
)

// anyInteger has any number of bytes, and either sign.
func anyInteger(random *rand.Rand) int64 { return int64(random.Uint64()) >> random.IntN(64) }

func TestJoinedIntegersKeepTheirOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	numbers := []int64{math.MinInt64, -257, -256, -2, -1, 0, 1, 255, 256, math.MaxInt64}
	for range 200 {
		numbers = append(numbers, anyInteger(random))
	}
	for _, a := range numbers {
		for _, b := range numbers {
			first, second := appendOrderedInteger(nil, a), appendOrderedInteger(nil, b)
			if bytes.Compare(first, second) != cmp.Compare(a, b) || a != b && bytes.HasPrefix(first, second) {
				t.Fatalf("%d and %d become %x and %x", a, b, first, second)
			}
		}
	}
}

// anyKeyValue gives few distinct values or many, and texts that share long prefixes and hold zero bytes.
func anyKeyValue(random *rand.Rand, kind parquet.Type, variety int) []byte {
	switch kind {
	case parquet.Int64Type:
		return binary.LittleEndian.AppendUint64(nil, uint64(anyInteger(random)>>(64-16*variety)))
	case parquet.DoubleType:
		numbers := []float64{math.NaN(), 0, math.Inf(-1), float64(random.IntN(10*variety)) - 5}
		return binary.LittleEndian.AppendUint64(nil, math.Float64bits(numbers[random.IntN(len(numbers))]))
	default:
		text := bytes.Repeat([]byte("shared"), random.IntN(4))
		for range random.IntN(12) {
			text = append(text, byte(85*random.IntN(variety)))
		}
		return append([]byte{}, text...)
	}
}

func TestTiesAreSortedStablyAndWhatIsLeftIsReported(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	kinds := []parquet.Type{parquet.Int64Type, parquet.DoubleType, parquet.BinaryType}
	for round := range 120 {
		by := &term{kind: kinds[round%len(kinds)]}
		by.Descending = random.IntN(2) == 0
		by.NullsLast = random.IntN(2) == 0
		leaf := &parquet.Node{Type: by.kind, Def: 1}
		var column parquet.Vector
		column.Reset(by.kind.Width())
		values := make([][]byte, 2+random.IntN(1<<random.IntN(13)))
		order := make([]int32, len(values))
		variety := 1 + random.IntN(4)
		for row := range values {
			order[row] = int32(row)
			if round%2 == 0 && random.IntN(5) == 0 {
				column.AppendNull(leaf, 0, 0)
				continue
			}
			values[row] = anyKeyValue(random, by.kind, variety)
			column.AppendValue(leaf, 0, values[row])
		}
		compare := func(a, b int32) int { return compareAs(by, values[a], values[b]) }

		// The first row is outside the tie, and must stay.
		want := slices.Clone(order)
		slices.SortStableFunc(want[1:], compare)
		ties := tieSorter{term: by, column: newKeyColumn(&column, leaf), order: order}
		left := ties.sortAll([]tie{{1, int32(len(order))}})
		if !slices.Equal(order, want) {
			t.Fatalf("%d values were sorted wrongly by %+v", len(order), by)
		}
		for at := int32(2); int(at) < len(order); at++ {
			isReported := slices.ContainsFunc(left, func(one tie) bool { return one.from < at && at < one.to })
			if isEqual := compare(order[at-1], order[at]) == 0; isEqual != isReported {
				t.Fatalf("place %d by %+v: equal to the one before is %v, and tied is %v", at, by, isEqual, isReported)
			}
		}
	}
}

func compareAs(by *term, a, b []byte) int {
	nullsFirst := cmp.Compare(byteOf(a != nil), byteOf(b != nil))
	switch {
	case (a == nil || b == nil) && by.NullsLast:
		return -nullsFirst
	case a == nil || b == nil:
		return nullsFirst
	case by.Descending:
		return by.kind.Compare(b, a)
	default:
		return by.kind.Compare(a, b)
	}
}

func TestASearcherCountsAsABinarySearchDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	for range 200 {
		base, shift := random.Uint64()>>random.IntN(65), random.IntN(65)
		anyKey := func() uint64 { return base + random.Uint64()>>shift>>random.IntN(8) }
		sorted := make([]uint64, random.IntN(1<<random.IntN(13)))
		keys := []uint64{0, math.MaxUint64}
		for i := range sorted {
			sorted[i] = anyKey()
			keys = append(keys, sorted[i]-1, sorted[i], sorted[i]+1, anyKey())
		}
		slices.Sort(sorted)
		counts := make([]int32, len(keys))
		newSearcher(sorted).countEachBelow(counts, keys)
		for i, key := range keys {
			if want, _ := slices.BinarySearch(sorted, key); int(counts[i]) != want {
				t.Fatalf("%d of %d keys are below %d, not %d", want, len(sorted), key, counts[i])
			}
		}
	}
}

func TestStrippedValuesComeBack(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	strippedCount := 0
	for range 600 {
		model := bytes.Repeat([]byte{'a'}, random.IntN(50))
		varying := random.IntN(len(model)/2 + 1)
		var values parquet.Values
		values.Reset(0)
		for range 2 + random.IntN(100) {
			value := slices.Clone(model)
			for i := len(value) - varying; i < len(value); i++ {
				value[i] = byte(random.IntN(3))
			}
			if random.IntN(400) == 0 {
				value = append([]byte{'b'}, value[min(random.IntN(2), len(value)):]...)
			}
			values.Append(value)
		}
		// A view begins inside its data.
		view := values.Slice(1, values.Len())
		record, isStripped := appendStripped([]byte("head"), &view)
		if !isStripped {
			if string(record) != "head" {
				t.Fatalf("a refusal left %q", record)
			}
			continue
		}
		strippedCount++
		if got := restoreStripped(nil, slices.Clip(record[len("head"):]), view.Len()); !bytes.Equal(got, view.Plain()) {
			t.Fatalf("%q came back as %q", view.Plain(), got)
		}
	}
	if strippedCount < 200 {
		t.Errorf("only %d of the lists were stripped", strippedCount)
	}
}

func checkNarrowing[T int32 | int64](t *testing.T, random *rand.Rand, valueBytes int) {
	t.Helper()
	narrowedCount := 0
	for range 300 {
		base, shift := anyInteger(random), random.IntN(64)
		values := make([]T, 1+random.IntN(300))
		for i := range values {
			values[i] = T(base + int64(random.Uint64()>>shift))
		}
		packed, isNarrowed := appendNarrow(nil, values, new([]byte))
		if !isNarrowed {
			continue
		}
		narrowedCount++
		got := parquet.As[T](make([]byte, len(values)*valueBytes))
		widen(got, slices.Clip(packed))
		if !slices.Equal(got, values) {
			t.Fatalf("%v came back as %v", values, got)
		}
	}
	if narrowedCount < 50 {
		t.Errorf("only %d of the lists were narrowed", narrowedCount)
	}
}

func TestNarrowedIntegersComeBack(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	checkNarrowing[int32](t, random, 4)
	checkNarrowing[int64](t, random, 8)
}
