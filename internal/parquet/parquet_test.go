package parquet

import (
	"bytes"
	"encoding/binary"
	"flag"
	"math"
	"math/bits"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/format"
	"pgregory.net/rapid"

	"github.com/maintainer/maintainer/internal/testutil/fuzztest"
)

func seeded(t *testing.T, property func(*rapid.T)) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		_ = seed.Set("1")
	}
	rapid.Check(t, property)
}

func TestLevelsAndIndexesDecodeAsTheLibraryEncodesThem(t *testing.T) {
	seeded(t, func(t *rapid.T) {
		highest := rapid.Uint8Range(1, 254).Draw(t, "highest")
		levels := rapid.SliceOfN(rapid.Uint8Range(0, highest), 1, 200).Draw(t, "levels")
		levels = append(levels, bytes.Repeat(levels[:1], rapid.IntRange(0, 40).Draw(t, "run"))...)
		encoded, _ := (&rle.Encoding{BitWidth: bits.Len8(highest)}).EncodeLevels(nil, levels)
		got := make([]uint8, len(levels), len(levels)+8)
		if err := decodeLevels(got, slices.Clip(encoded), highest); err != nil || !bytes.Equal(got, levels) {
			t.Fatalf("got %v, %v", got, err)
		}

		indexes := make([]int32, len(levels))
		shift := rapid.IntRange(0, 22).Draw(t, "shift")
		for i, level := range levels {
			indexes[i] = int32(level) << shift
		}
		encoded, _ = new(rle.DictionaryEncoding).EncodeInt32(nil, indexes)
		decoded := make([]int32, len(indexes))
		if err := decodeIndexes(decoded, slices.Clip(encoded), math.MaxInt32); err != nil || !slices.Equal(decoded, indexes) {
			t.Fatalf("got %v, %v", decoded, err)
		}
	})
}

func TestFastBoundsOfStringsAreThePlainOnes(t *testing.T) {
	seeded(t, func(t *rapid.T) {
		texts := rapid.SliceOfN(rapid.StringMatching(`(shared prefix )?[ab\x00]{0,12}`), 1, 50).Draw(t, "texts")
		var values Values
		values.Reset(0)
		for _, text := range texts {
			values.Append([]byte(text))
		}
		if got := boundsOf(StringType, &values); string(got.Min) != slices.Min(texts) || string(got.Max) != slices.Max(texts) {
			t.Fatalf("the bounds are %q and %q", got.Min, got.Max)
		}
	})
}

func doubles(numbers ...float64) *Values {
	v := &Values{Width: 8}
	for _, number := range numbers {
		v.Data = binary.LittleEndian.AppendUint64(v.Data, math.Float64bits(number))
	}
	return v
}

func TestStoredBounds(t *testing.T) {
	if _, _, ok := boundsOf(DoubleType, doubles(1, math.NaN(), 2)).stored(DoubleType); ok {
		t.Error("bounds hide a NaN")
	}
	low, high, _ := boundsOf(DoubleType, doubles(0)).stored(DoubleType)
	if !math.Signbit(Float(low)) || math.Signbit(Float(high)) {
		t.Error("bounds at zero do not cover both zeros")
	}
	long := []byte("a" + strings.Repeat("語", 40))
	low, high, _ = Bounds{Min: long, Max: long, Any: true}.stored(StringType)
	if string(low) != "a"+strings.Repeat("語", 21) || string(high) != "b" {
		t.Errorf("long bounds are cut to %q and %q", low, high)
	}
}

func TestEveryCodecReadsWhatItWrote(t *testing.T) {
	data := bytes.Repeat([]byte("0123456789"), 40_000) // several of Hadoop's frames
	for codec := range codecNames {
		packed, err := new(compressor).compress(codec, data)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := decompress(codec, packed, len(data), new([]byte)); err != nil || !bytes.Equal(got, data) {
			t.Errorf("%s: %v", codec, err)
		}
		if _, err := decompress(codec, packed[:len(packed)/2], len(data), new([]byte)); err == nil {
			t.Errorf("%s accepts half a page", codec)
		}
	}
}

func TestFooterOverTheLimitIsRefusedUnread(t *testing.T) {
	trailer := append(binary.LittleEndian.AppendUint32(nil, MaxFooterBytes+1), magic...)
	if _, err := Open(onlyTail(trailer), 1<<40, nil); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("got %v", err)
	}
}

// onlyTail ends every read in its bytes.
type onlyTail []byte

func (t onlyTail) ReadAt(dst []byte, _ int64) (int, error) {
	copy(dst[len(dst)-len(t):], t)
	return len(dst), nil
}

func TestDictionaryIsGivenUpWhenItStopsPaying(t *testing.T) {
	schema, _ := NewSchema(NewLeaf("n", Int64Type))
	leaf := schema.Leaves[0]
	for name, c := range map[string]struct {
		value          func(i int) int
		indexed, plain bool
	}{
		"few values":         {func(i int) int { return i % 10 }, true, false},
		"distinct values":    {func(i int) int { return i }, false, true},
		"few, then distinct": {func(i int) int { return max(i, 100_000) }, true, true},
	} {
		var v Vector
		v.Reset(8)
		for i := range 300_000 {
			v.AppendValue(leaf, 0, binary.LittleEndian.AppendUint64(nil, uint64(c.value(i))))
		}
		var w ChunkWriter
		w.Reset(leaf, format.Snappy)
		var out bytes.Buffer
		file := NewWriter(&out, schema)
		err := w.Write(&v)
		chunk, finishErr := w.Finish()
		if err != nil || finishErr != nil || file.WriteChunk(chunk) != nil || file.Close("test", nil) != nil {
			t.Fatal(err, finishErr)
		}
		if (w.indexedPages() > 0) != c.indexed || (w.pages[format.Plain] > 0) != c.plain {
			t.Errorf("%s: %d plain pages and %d indexed", name, w.pages[format.Plain], w.indexedPages())
		}
		if got, err := readAll(out.Bytes()); err != nil || !bytes.Equal(got[0].Values.Data, v.Values.Data) {
			t.Errorf("%s: the values changed: %v", name, err)
		}
	}
}

func readAll(data []byte) ([]Vector, error) {
	file, err := OpenBytes(data, nil)
	if err != nil {
		return nil, err
	}
	var r ChunkReader
	columns := make([]Vector, len(file.Schema.Leaves))
	for i, leaf := range file.Schema.Leaves {
		columns[i].Reset(leaf.Type.Width())
		for g, group := range file.RowGroups {
			if group.Rows == 0 || group.Chunks[i].Entries > 1<<20 {
				continue
			}
			r.Reset(file, g, leaf)
			if err := r.Read(group.Rows, func(v *Vector) error {
				columns[i].AppendPlain(v)
				return nil
			}); err != nil {
				return nil, err
			}
		}
	}
	return columns, nil
}

func FuzzFile(f *testing.F) {
	fuzztest.LimitMinimizing(f)
	for _, table := range []string{"rs-all-types", "spark-legacy-format", "spark-shredded-variant"} {
		paths, _ := filepath.Glob(filepath.Join("..", "..", "testdata", "tables", table, "*.parquet"))
		data, err := os.ReadFile(paths[0])
		if _, readErr := readAll(data); err != nil || readErr != nil {
			f.Fatal(err, readErr)
		}
		f.Add(data)
	}
	for _, data := range smallFiles(f) {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if columns, err := readAll(data); err == nil {
			for _, v := range columns {
				if v.Count() > v.Entries {
					t.Fatalf("%d values in %d entries", v.Count(), v.Entries)
				}
			}
		}
	})
}

// FuzzValues reaches the decoders, which compression and checksums shield from FuzzFile.
func FuzzValues(f *testing.F) {
	fuzztest.LimitMinimizing(f)
	f.Add(uint8(format.DeltaBinaryPacked), uint8(format.Int64), uint8(2), []byte{0x80, 1, 4, 2, 2, 2, 0, 0, 0, 0})
	f.Add(uint8(format.DeltaByteArray), uint8(format.ByteArray), uint8(1), []byte{0x80, 1, 4, 1, 0, 0x80, 1, 4, 1, 2, 'a'})
	f.Add(uint8(format.RLEDictionary), uint8(format.Int32), uint8(9), []byte{1, 5, 0xaa, 1})
	f.Fuzz(func(t *testing.T, encoding, physical, n uint8, data []byte) {
		var d pageDecoder
		d.dict.Values = Values{Width: 1, Data: []byte{0, 1}}
		err := d.openValues(format.Encoding(encoding%10), slices.Clip(data), int(n), Type{Physical: format.Type(physical % 8), Length: 3})
		if err == nil {
			err = d.nextValues(int(n))
		}
		if err == nil && d.page.Count() != int(n) {
			t.Fatalf("%d values for %d", d.page.Count(), n)
		}
	})
}

// Offsets that wrapped round would point at other values. The memory is never touched.
func TestValuesRefuseToOutgrowTheirOffsets(t *testing.T) {
	var one Values
	one.Reset(0)
	one.Append([]byte("value"))
	data := make([]byte, math.MaxUint32-4, math.MaxUint32+64)
	for name, add := range map[string]func(*Values){
		"Append":       func(v *Values) { v.Append(one.At(0)) },
		"AppendAll":    func(v *Values) { v.AppendAll(&one) },
		"AppendPicked": func(v *Values) { v.AppendPicked(&one, []int32{0}) },
	} {
		func() {
			defer func() {
				if recover() == nil {
					t.Errorf("%s went past 4 GiB", name)
				}
			}()
			add(&Values{Data: data, Offsets: []uint32{0, uint32(len(data))}})
		}()
	}
}
