package table

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestPackedPathsUnpackToThemselves(t *testing.T) {
	// Two letters and long runs make shared ends that overlap, and that pass 255 bytes.
	random := rand.New(rand.NewPCG(1, 1))
	draw := func() string {
		run := strings.Repeat("a", []int{0, 1, 254, 255, 256, 600}[random.IntN(6)])
		return run + "abbaab"[random.IntN(3):3+random.IntN(4)] + run[:random.IntN(2)*len(run)]
	}
	for range 5000 {
		path := draw()
		model := draw()
		packed := PackedPath(appendPacked(nil, []byte(path), model))
		if packed.Unpack(model) != path || string(appendUnpacked([]byte("x"), []byte(packed), model)) != "x"+path {
			t.Fatalf("%q beside %q became %q", path, model, packed.Unpack(model))
		}
	}
}

func TestPackedPathsDropFolderAndExtension(t *testing.T) {
	if packed := appendPacked(nil, []byte("day=1/part-7.snappy.parquet"), "day=1/part-3.snappy.parquet"); string(packed[packedHeaderBytes:]) != "7" {
		t.Errorf("kept %q", packed[packedHeaderBytes:])
	}
}

func TestPathsWithUUIDsUnpackToThemselves(t *testing.T) {
	const id = "0a1b2c3d-4e5f-6789-abcd-ef0123456789"
	random := rand.New(rand.NewPCG(3, 3))
	// A changed character makes another UUID, which shares its ends with this one, or something that only looks like one.
	draw := func() string {
		text := []byte(id)
		for range random.IntN(4) {
			text[random.IntN(len(text))] = "07fFg-"[random.IntN(6)]
		}
		around := []string{"", "part-", id, strings.Repeat("a", 250), strings.Repeat("b", 254), strings.Repeat("b", 255)}
		return around[random.IntN(len(around))] + string(text) + around[random.IntN(len(around))]
	}
	for range 20_000 {
		path := draw()
		model := draw()
		if got := PackPath(path, model).Unpack(model); got != path {
			t.Fatalf("%q beside %q became %q", path, model, got)
		}
	}
}

func TestAUUIDIsPackedInBinary(t *testing.T) {
	packed := PackPath("part-0a1b2c3d-4e5f-6789-abcd-ef0123456789.parquet", "part-0fffffff-ffff-ffff-ffff-fffffffffff9.parquet")
	if len(packed) != packedHeaderBytes+uuidBytes {
		t.Errorf("kept %q", packed)
	}
}
