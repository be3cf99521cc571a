package zorder

import (
	"bytes"
	"cmp"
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

func TestTiesAreSortedStably(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 60 {
		joined := make(joinedStrings, 1)
		joined[0].Reset(0)
		rows := make([]int32, 1+random.IntN(1<<random.IntN(13)))
		letters := 1 + random.IntN(4)
		for row := range rows {
			text := bytes.Repeat([]byte("shared"), random.IntN(4))
			for range random.IntN(12) {
				text = append(text, byte(85*random.IntN(letters)))
			}
			joined[0].Append(appendOrderedText(nil, text))
			rows[row] = int32(row)
		}
		want := slices.Clone(rows)
		slices.SortStableFunc(want, func(a, b int32) int { return bytes.Compare(joined.at(a), joined.at(b)) })
		(&tieSorter{joined: joined}).sort(rows, 0)
		if !slices.Equal(rows, want) {
			t.Fatalf("%d strings of %d letters were sorted wrongly", len(rows), letters)
		}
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
