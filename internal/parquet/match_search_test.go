package parquet

import (
	"bytes"
	"encoding/hex"
	"math/rand/v2"
	"testing"

	"github.com/parquet-go/parquet-go/format"
)

func noise(random *rand.Rand, size, symbols int) []byte {
	data := make([]byte, size)
	for i := range data {
		data[i] = byte(min(random.IntN(symbols), random.IntN(2*symbols)))
	}
	return data
}

func TestHabitsFollowTheData(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	ids := func() []byte { return hex.AppendEncode(nil, noise(random, 20_000, 256)) }
	pages := map[string]func() []byte{
		"ids":          ids,
		"repeated ids": func() []byte { return bytes.Repeat(ids()[:4000], 10) }, // which Huffman coding cannot tell from ids
		"words":        func() []byte { return bytes.Repeat([]byte("a few words "), 3000) },
	}
	var c compressor
	var last matchSearch
	for _, step := range []struct {
		kind    string
		within  int // pages
		matches bool
	}{{"ids", 1, false}, {"words", 1, true}, {"ids", 1, false}, {"repeated ids", pagesPerSearch + 1, true}} {
		for range step.within {
			src := pages[step.kind]()
			frame, err := c.compressAdaptively(&last, src)
			if got, _ := decompress(format.Zstd, frame, len(src), new([]byte)); err != nil || !bytes.Equal(got, src) {
				t.Fatalf("a page of %s: %v", step.kind, err)
			}
		}
		if (last.pagesLeft == 0) != step.matches {
			t.Errorf("after %+v the last search is %+v", step, last)
		}
	}
}
