package zstdframe

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/maintainer/maintainer/internal/testutil/fuzztest"
)

var decoder, _ = zstd.NewReader(nil)

func checkFrame(t *testing.T, frame, page []byte) {
	t.Helper()
	got, err := decoder.DecodeAll(frame, nil)
	if err != nil || !bytes.Equal(got, page) {
		t.Fatalf("a page of %d bytes came back as %d: %v", len(page), len(got), err)
	}
}

// checkEveryWay also claims layouts that the page does not have, which must cost only size.
func checkEveryWay(t *testing.T, e *Encoder, page []byte, valuesAt int) {
	t.Helper()
	checkFrame(t, e.AppendHuffman(nil, page, valuesAt), page)
	checkFrame(t, e.AppendByLowBytes(nil, page, valuesAt), page)
	for _, width := range []int{0, 1, 4, 8, 16} {
		if frame, isUniform := e.AppendUniform(nil, page, valuesAt, width); isUniform {
			checkFrame(t, frame, page)
		}
		checkFrame(t, e.AppendByPrevious(nil, page, valuesAt, width), page)
	}
}

func appendArray(page []byte, value string) []byte {
	return append(binary.LittleEndian.AppendUint32(page, uint32(len(value))), value...)
}

// anyLength reaches every code of a length, the short ones most often.
func anyLength(random *rand.Rand, doublings int) int {
	return random.IntN(1 + 1<<random.IntN(doublings))
}

func TestEveryFrameIsZstd(t *testing.T) {
	var e Encoder
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 1))
		page := make([]byte, anyLength(random, 18))
		valuesAt := len(page)
		size := valuesAt + 1 + anyLength(random, 20)
		doublings := 1 + random.IntN(19)
		symbols := 1 << random.IntN(9)
		var value []byte
		for len(page) < size {
			value = value[:min(len(value), anyLength(random, doublings))]
			for range anyLength(random, doublings) {
				value = append(value, byte(random.IntN(symbols)))
			}
			if seed%2 == 0 {
				page = appendArray(page, string(value))
			} else {
				page = append(page, value...)
				page = append(page, make([]byte, anyLength(random, doublings))...)
			}
		}
		checkEveryWay(t, &e, page, valuesAt)
	}
}

func TestUniformFramesAreZstd(t *testing.T) {
	var e Encoder
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 3))
		stride := 4 + min(anyLength(random, 9), maxUniformBytes-4)
		differing := 1 + random.IntN(stride-leastMatchBytes)
		low := random.IntN(stride - differing + 1)
		page := make([]byte, anyLength(random, 18))
		valuesAt := len(page)
		value := bytes.Repeat([]byte{7}, stride)
		symbols := 2 << random.IntN(8)
		for range 2*headValues + anyLength(random, 20)/stride {
			for i := range differing {
				value[low+i] = byte(random.IntN(symbols))
			}
			page = append(page, value...)
		}
		frame, isUniform := e.AppendUniform(nil, page, valuesAt, stride)
		if !isUniform {
			t.Fatalf("values of %d bytes that differ in %d from %d on are not uniform", stride, differing, low)
		}
		checkFrame(t, frame, page)

		// One stray byte, even in the last value, must be noticed.
		page[len(page)-1-random.IntN(stride)] ^= 0x40
		if frame, isUniform := e.AppendUniform(nil, page, valuesAt, stride); isUniform {
			checkFrame(t, frame, page)
		}
	}
}

func TestBlocksWithTheMostSequences(t *testing.T) {
	var page []byte
	for i := range 2 * maxBlockBytes / 4 {
		page = binary.LittleEndian.AppendUint32(page, uint32(i%251))
	}
	var e Encoder
	checkFrame(t, e.AppendByPrevious(nil, page, 0, 4), page)
	if len(e.sequences) < 0x7F00 {
		t.Errorf("%d sequences do not need the longest form of their count", len(e.sequences))
	}
}

func TestValuesCostLittleMoreThanWhatChanges(t *testing.T) {
	const count = 50_000
	random := rand.New(rand.NewPCG(2, 2))
	number := func(next func(i int) uint64) (page []byte) {
		for i := range count {
			page = binary.LittleEndian.AppendUint64(page, next(i))
		}
		return page
	}
	text := func(next func() string) (page []byte) {
		for range count {
			page = appendArray(page, next())
		}
		return page
	}
	var e Encoder
	for name, c := range map[string]struct {
		page         []byte
		isText       bool
		bitsPerValue float64
	}{
		"32 random bits": {number(func(int) uint64 { return uint64(random.Uint32()) }), false, 32.3},
		"times":          {number(func(i int) uint64 { return 1<<50 + uint64(i)<<8 + random.Uint64N(1<<16) }), false, 24},
		"whole doubles":  {number(func(int) uint64 { return math.Float64bits(float64(256 + random.IntN(256))) }), false, 16},
		"one value":      {number(func(int) uint64 { return 7 }), false, 0.1},
		"hex ids":        {text(func() string { return fmt.Sprintf("%016x", random.Uint64()) }), true, 66},
		"URLs":           {text(func() string { return fmt.Sprintf("https://example.com/%06d", random.IntN(1e6)) }), true, 22},
	} {
		frame := e.AppendByPrevious(nil, c.page, 0, 8)
		if c.isText {
			frame = e.AppendByPrevious(nil, c.page, 0, 0)
		}
		checkFrame(t, frame, c.page)
		if got := 8 * float64(len(frame)) / count; got > c.bitsPerValue {
			t.Errorf("%s take %.1f bits each, and should take at most %.1f", name, got, c.bitsPerValue)
		}
	}
}

func TestDoublesWithFewDecimalsCostLessThanUnderTheLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 5))
	// The first bytes stand for levels, and leave the values unaligned.
	page := []byte{1, 2, 3}
	for range 60_000 {
		latitude := float64(4_000_000+random.IntN(1_000_000)) / 100_000
		page = binary.LittleEndian.AppendUint64(page, math.Float64bits(latitude))
	}
	frame := new(Encoder).AppendByLowBytes(nil, page, 3)
	checkFrame(t, frame, page)
	library, err := zstd.NewWriter(nil, zstd.WithAllLitEntropyCompression(true))
	if err != nil {
		t.Fatal(err)
	}
	if theirs := len(library.EncodeAll(page, nil)); len(frame) > theirs*9/10 {
		t.Errorf("the frame has %d bytes, and the library's %d", len(frame), theirs)
	}
}

func FuzzFrame(f *testing.F) {
	f.Add(appendArray(appendArray([]byte{1}, "maintain"), "maintainer"), uint16(1), uint8(200))
	f.Add(binary.LittleEndian.AppendUint64(nil, 1<<40), uint16(0), uint8(3))
	fuzztest.LimitMinimizing(f)
	var e Encoder
	f.Fuzz(func(t *testing.T, part []byte, valuesAt uint16, repeats uint8) {
		page := bytes.Repeat(part, int(repeats))
		if len(page) > 0 {
			checkEveryWay(t, &e, page, int(valuesAt)%(len(page)+1))
		}
	})
}
