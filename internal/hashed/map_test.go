package hashed_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/maintainer/maintainer/internal/hashed"
)

type wideKey [2]uint64

func (k wideKey) Hash() uint64 { return k[0] }

func TestAMapBehavesLikeGos(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	// Keys share their hashes, crowd at both ends of the table, and include the zero key.
	draw := func() wideKey {
		spread := random.Uint64N(2000) * 0x9E3779B97F4A7C15
		return wideKey{[]uint64{0, 1<<64 - 1, spread, spread}[random.IntN(4)], random.Uint64N(5)}
	}
	var got hashed.Map[wideKey, int]
	want := map[wideKey]int{}
	for step := 1; step < 20_000; step++ {
		key := draw()
		if random.IntN(4) == 0 {
			got.ExpectMisses()
		}
		got.Prefetch([]wideKey{key})
		if found := got.Find(key); (found == nil) != (want[key] == 0) || found != nil && *found != want[key] {
			t.Fatalf("%v has the value %v, and not %d", key, found, want[key])
		}
		value, isNew := got.Add(key)
		if isNew != (want[key] == 0) || *value != want[key] {
			t.Fatalf("adding %v gave %d and %t, where it had %d", key, *value, isNew, want[key])
		}
		*value = step
		want[key] = step
	}
	if got.Len() != len(want) || !slices.Equal(slices.Sorted(got.Values()), slices.Sorted(maps.Values(want))) {
		t.Errorf("it has %d keys and not %d, or other values", got.Len(), len(want))
	}
}
