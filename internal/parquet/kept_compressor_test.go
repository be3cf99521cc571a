package parquet

import (
	"encoding/binary"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/parquet-go/parquet-go/format"
)

func heapAfterCollecting() int64 {
	for range 3 {
		runtime.GC()
	}
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// writeOneLongList writes one row of 32 MiB, which must be one page.
func writeOneLongList(t *testing.T, style Style) {
	leaf := &Node{Type: Int64Type, Rep: 1, Def: 1, Parent: new(Node)}
	random := rand.New(rand.NewPCG(1, 1))
	var w ChunkWriter
	w.ResetTo(leaf, style, new(Tuner))
	var v Vector
	number := uint64(1) << 50
	for batch := range 1024 {
		v.Reset(8)
		for i := range 4096 {
			number += random.Uint64N(60_000)
			v.AppendValue(leaf, uint8(min(batch+i, 1)), binary.LittleEndian.AppendUint64(nil, number))
		}
		must(t, w.Write(&v))
	}
	chunk, err := w.Finish()
	must(t, err)
	chunk.Release()
}

func TestALargePageLeavesNoMemoryInACompressor(t *testing.T) {
	if testing.Short() {
		t.Skip("writes pages of 32 MiB")
	}
	for _, style := range []Style{{Codec: format.Zstd, Effort: Balanced}, {Codec: format.Gzip}, {Codec: format.Snappy}} {
		before := heapAfterCollecting()
		writeOneLongList(t, style)
		kept := heapAfterCollecting() - before
		if kept > 16<<20 {
			t.Errorf("%s: %d MiB are still held", style.Codec, kept>>20)
		}
	}
}
