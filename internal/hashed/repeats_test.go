package hashed_test

import (
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/maintainer/maintainer/internal/hashed"
)

func TestExactlyTheRepeatedHashesAreFound(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, count := range []int{0, 1, 1000, 50_000} {
		var finder hashed.Repeats
		seen := map[uint64]bool{}
		want := map[uint64]bool{}
		for range count {
			hash := random.Uint64N(uint64(10 * count))
			finder.Add(hash)
			if seen[hash] {
				want[hash] = true
			}
			seen[hash] = true
		}
		if got := finder.Found(); !maps.Equal(got, want) {
			t.Errorf("of %d hashes, %d are repeated and %d were found", count, len(want), len(got))
		}
	}
}
