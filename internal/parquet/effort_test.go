package parquet

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	library "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/delta"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/format"
	"pgregory.net/rapid"
)

func TestTheLibraryDecodesOurRuns(t *testing.T) {
	seeded(t, func(t *rapid.T) {
		highest := rapid.Uint8Range(1, 254).Draw(t, "highest")
		var levels []uint8
		for _, level := range rapid.SliceOfN(rapid.Uint8Range(0, highest), 1, 60).Draw(t, "levels") {
			levels = append(levels, bytes.Repeat([]byte{level}, rapid.SampledFrom([]int{1, 1, 7, 8, 9, 150}).Draw(t, "run"))...)
		}
		leastRunBits := rapid.SampledFrom([]int{shortRunBits, longRunBits}).Draw(t, "least run")
		width := bits.Len8(highest)
		got, err := (&rle.Encoding{BitWidth: width}).DecodeLevels(nil, appendRuns(nil, levels, runLayout{width: width, leastRunBits: leastRunBits}))
		if err != nil || len(got) >= len(levels)+groupValues || !bytes.HasPrefix(got, levels) {
			t.Fatalf("levels came back as %v: %v", got, err)
		}

		shift := rapid.IntRange(0, 16).Draw(t, "shift")
		indexes := make([]int32, len(levels))
		for i, level := range levels {
			indexes[i] = int32(level) << shift
		}
		packed := new(Packer).appendIndexes(nil, &Vector{Indexes: indexes}, rapid.Bool().Draw(t, "aligned"))
		decoded, err := new(rle.DictionaryEncoding).DecodeInt32(nil, packed)
		if err != nil || len(decoded) < len(indexes) || !slices.Equal(decoded[:len(indexes)], indexes) {
			t.Fatalf("indexes came back as %v: %v", decoded, err)
		}
	})
}

func TestTheLibraryDecodesOurDeltas(t *testing.T) {
	seeded(t, func(t *rapid.T) {
		// The extremes make the differences wrap round.
		number := rapid.OneOf(rapid.Int64(), rapid.Int64Range(-9, 9), rapid.SampledFrom([]int64{math.MinInt64, math.MaxInt64}))
		longs := rapid.SliceOfN(number, rapid.SampledFrom([]int{1, 129, 300}).Draw(t, "least"), 400).Draw(t, "numbers")
		shift := rapid.IntRange(0, 63).Draw(t, "shift")
		isAligned := rapid.Bool().Draw(t, "aligned")
		ints := make([]int32, len(longs))
		for i := range longs {
			longs[i] >>= shift
			ints[i] = int32(longs[i])
		}
		var decoder delta.BinaryPackedEncoding
		if got, err := decoder.DecodeInt64(nil, appendDeltas(nil, longs, isAligned)); err != nil || !slices.Equal(got, longs) {
			t.Fatalf("got %v, %v", got, err)
		}
		if got, err := decoder.DecodeInt32(nil, appendDeltas(nil, ints, isAligned)); err != nil || !slices.Equal(got, ints) {
			t.Fatalf("got %v, %v", got, err)
		}
	})
}

// A column gives each row's value, or nil for null.
type column struct {
	kind  Type
	value func(random *rand.Rand, row int) []byte
}

func numbers(kind Type, value func(random *rand.Rand, row int) int) column {
	return column{kind, func(random *rand.Rand, row int) []byte {
		return appendLittleEndian(nil, uint64(value(random, row)), kind.Width())
	}}
}

func scrambled(n int) int { return int(uint64(n+1) * 0x9E3779B97F4A7C15 >> 1) }

var columns = map[string]column{
	"counter":        numbers(Int64Type, func(_ *rand.Rand, row int) int { return 1e9 + row }),
	"small counter":  numbers(Int32Type, func(_ *rand.Rand, row int) int { return row / 3 }),
	"few values":     numbers(Int64Type, func(r *rand.Rand, _ int) int { return min(r.IntN(40), r.IntN(40), r.IntN(40)) }),
	"skewed":         numbers(Int64Type, func(r *rand.Rand, _ int) int { return int(math.Exp(r.Float64() * 15)) }),
	"repeated ids":   numbers(Int64Type, func(r *rand.Rand, _ int) int { return scrambled(r.IntN(20_000)) }),
	"recurring days": numbers(Int64Type, func(_ *rand.Rand, row int) int { return scrambled(row % 10_000) }),
	"changing": numbers(Int64Type, func(r *rand.Rand, row int) int {
		return scrambled(r.IntN([]int{3, 1 << 40, 500}[row/30_000%3]))
	}),
	"hex ids": {StringType, func(r *rand.Rand, _ int) []byte { return fmt.Appendf(nil, "%016x", r.Uint64()) }},
	"paths":   {StringType, func(r *rand.Rand, row int) []byte { return fmt.Appendf(nil, "/data/%d/%d", row, r.IntN(999)) }},
	"flags":   {BooleanType, func(r *rand.Rand, _ int) []byte { return []byte{byte(r.IntN(9) / 8)} }},
	"late values": {StringType, func(r *rand.Rand, row int) []byte {
		if row%80_000 < 70_000 {
			return nil
		}
		return fmt.Append(nil, r.IntN(50))
	}},
}

// write returns a file of the column, in row groups of the given sizes, and all of its rows.
func (c column) write(t *testing.T, style Style, groups ...int) (file []byte, rows [][]byte) {
	t.Helper()
	leaf := NewLeaf("c", c.kind)
	leaf.Bloom = c.kind != BooleanType
	schema, _ := NewSchema(leaf)
	random := rand.New(rand.NewPCG(1, 2))
	var out bytes.Buffer
	writer := NewWriter(&out, schema)
	var w ChunkWriter
	var tuner Tuner
	for _, size := range groups {
		var v Vector
		v.Reset(c.kind.Width())
		for range size {
			value := c.value(random, len(rows))
			rows = append(rows, value)
			if value == nil {
				v.AppendNull(leaf, 0, 0)
			} else {
				v.AppendValue(leaf, 0, value)
			}
		}
		w.ResetTo(leaf, style, &tuner)
		err := w.Write(&v)
		chunk, finishErr := w.Finish()
		if err != nil || finishErr != nil || writer.WriteChunk(chunk) != nil {
			t.Fatal(err, finishErr)
		}
	}
	if err := writer.Close("test", nil); err != nil {
		t.Fatal(err)
	}
	return out.Bytes(), rows
}

// checkChunk reads a chunk with parquet-go, and holds each page to its rows, its bounds and the Bloom filter.
func checkChunk(t *testing.T, chunk library.ColumnChunk, rows [][]byte) (rest [][]byte) {
	t.Helper()
	index, err := chunk.ColumnIndex()
	if err != nil {
		t.Fatal(err)
	}
	pages := chunk.Pages()
	defer pages.Close()
	for i := range index.NumPages() {
		page, err := pages.ReadPage()
		if err != nil {
			t.Fatal(err)
		}
		values := make([]library.Value, page.NumValues())
		if n, err := page.Values().ReadValues(values); n != len(values) || err != nil && !errors.Is(err, io.EOF) {
			t.Fatalf("read %d of %d values: %v", n, len(values), err)
		}
		for n, value := range values {
			if value.IsNull() != (rows[n] == nil) || !bytes.Equal(value.Bytes(), rows[n]) {
				t.Fatalf("page %d has %v for %v", i, value.Bytes(), rows[n])
			}
		}
		rows = rows[len(values):]
		low, high, hasValues := page.Bounds()
		if hasValues && (!library.Equal(low, index.MinValue(i)) || !library.Equal(high, index.MaxValue(i))) {
			t.Fatalf("page %d goes from %v to %v, and is indexed as from %v to %v", i, low, high, index.MinValue(i), index.MaxValue(i))
		}
		if filter := chunk.BloomFilter(); filter != nil && hasValues {
			if isFound, err := filter.Check(high); !isFound {
				t.Fatalf("the Bloom filter lacks %v: %v", high, err)
			}
		}
	}
	return rows
}

func TestTheLibraryReadsEveryEffort(t *testing.T) {
	styles := []Style{
		{Codec: format.Zstd, Effort: Balanced},
		{Codec: format.Zstd, Effort: Smallest, Deltas: DeltaEncodings},
		{Codec: format.Snappy, Effort: Balanced, Deltas: DeltaEncodings},
	}
	if testing.Short() {
		styles = styles[1:2]
	}
	for name, c := range columns {
		t.Run(name, func(t *testing.T) {
			for _, style := range styles {
				// The last page of the first row group has one row.
				data, rows := c.write(t, style, 2*pageRows+1, 5, 20_000)
				file, err := library.OpenFile(bytes.NewReader(data), int64(len(data)))
				if err != nil {
					t.Fatal(err)
				}
				for _, group := range file.RowGroups() {
					rows = checkChunk(t, group.ColumnChunks()[0], rows)
				}
				if len(rows) > 0 {
					t.Errorf("%d rows are missing", len(rows))
				}
			}
		})
	}
}

func TestTrialsFindTheSmallForm(t *testing.T) {
	const rows = 100_000
	balanced := Style{Codec: format.Zstd, Effort: Balanced}
	withDeltas := Style{Codec: format.Zstd, Effort: Balanced, Deltas: DeltaEncodings}
	onlyForText := Style{Codec: format.Zstd, Effort: Smallest, Deltas: 1 << format.DeltaByteArray}
	for _, c := range []struct {
		column   string
		style    Style
		encoding format.Encoding
		mostBits float64
	}{
		{"counter", balanced, format.Plain, 8.5},
		{"counter", withDeltas, format.DeltaBinaryPacked, 0.1},
		{"counter", onlyForText, format.Plain, 8.5},
		{"few values", balanced, format.RLEDictionary, 4.9},
		{"skewed", balanced, format.Plain, 19},
		{"repeated ids", balanced, format.RLEDictionary, 28},
		{"recurring days", balanced, format.RLEDictionary, 12},
		{"hex ids", balanced, format.Plain, 65.1},
		{"paths", onlyForText, format.DeltaByteArray, 22},
	} {
		data, _ := columns[c.column].write(t, c.style, rows)
		file, err := OpenBytes(data, nil)
		if err != nil {
			t.Fatal(err)
		}
		want := Encodings(1<<format.RLE | 1<<c.encoding)
		if c.encoding == format.RLEDictionary {
			want |= 1 << format.Plain
		}
		bitsPerRow := 8 * float64(file.RowGroups[0].Chunks[0].Bytes) / rows
		if file.Encodings() != want || bitsPerRow > c.mostBits {
			t.Errorf("%s takes %.2f bits a row in %v, and should take %v in %v", c.column, bitsPerRow, file.Encodings().list(), c.mostBits, c.encoding)
		}
	}
}

func TestAVerdictDoesNotOutliveItsData(t *testing.T) {
	const group, groups = 40_000, 12
	idsThenWords := column{StringType, func(r *rand.Rand, row int) []byte {
		if row < group {
			return fmt.Appendf(nil, "%016x", r.Uint64())
		}
		return fmt.Appendf(nil, "%016x", scrambled(r.IntN(16)))
	}}
	data, _ := idsThenWords.write(t, Style{Codec: format.Zstd, Effort: Balanced}, slices.Repeat([]int{group}, groups)...)
	file, err := OpenBytes(data, nil)
	if err != nil {
		t.Fatal(err)
	}
	// Random ids and 16 such ids have the same bytes, so only a new trial tells them apart.
	for i, g := range file.RowGroups[2:] {
		if bitsPerRow := 8 * g.Chunks[0].Bytes / group; bitsPerRow > 4 {
			t.Errorf("row group %d takes %d bits for each of 16 values", i+2, bitsPerRow)
		}
	}
}

func TestIndexedPagesKeepStepWithReadersBatches(t *testing.T) {
	leaf := &Node{Type: Int64Type}
	var part Vector
	part.Reset(8)
	for row := range 1001 {
		part.AppendValue(leaf, 0, appendLittleEndian(nil, uint64(row%7), 8))
	}
	for _, effort := range []Effort{Fast, Balanced} {
		var w ChunkWriter
		w.ResetTo(leaf, Style{Codec: format.Snappy, Effort: effort}, new(Tuner))
		for range 300 {
			if err := w.Write(&part); err != nil {
				t.Fatal(err)
			}
		}
		chunk, err := w.Finish()
		if err != nil || len(chunk.locations) != 10 {
			t.Fatalf("%d pages: %v", len(chunk.locations), err)
		}
		for i, page := range chunk.locations {
			if page.FirstRowIndex != int64(i*pageRows) {
				t.Errorf("at effort %d, page %d begins at row %d", effort, i, page.FirstRowIndex)
			}
		}
	}
}
