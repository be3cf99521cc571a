package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	reference "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/format"
	"pgregory.net/rapid"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// allocatedBy counts every byte that is allocated, whether or not it is freed again.
func allocatedBy(do func()) int64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	do()
	runtime.ReadMemStats(&after)
	return int64(after.TotalAlloc - before.TotalAlloc)
}

// onePage writes rows with another implementation, as a single page for each column.
func onePage[T any](t *testing.T, rows []T, options ...reference.WriterOption) *File {
	t.Helper()
	var data bytes.Buffer
	options = append(options, reference.PageBufferSize(1<<30), reference.SkipPageBounds("v"))
	must(t, reference.Write(&data, rows, options...))
	return openStreamed(t, data.Bytes())
}

func openStreamed(t *testing.T, data []byte) *File {
	t.Helper()
	file, err := Open(bytes.NewReader(data), int64(len(data)), nil)
	must(t, err)
	return file
}

func readWithin(budgetBytes int64, file *File, sink func(*Vector) error) error {
	r := ChunkReader{Budget: Budget{Bytes: budgetBytes}}
	r.Reset(file, 0, file.Schema.Leaves[0])
	return r.Read(file.Rows, sink)
}

func ignore(*Vector) error { return nil }

func TestRunsCanBeTakenInAnyPortions(t *testing.T) {
	seeded(t, func(t *rapid.T) {
		width := rapid.IntRange(1, 20).Draw(t, "width")
		value := rapid.Int32Range(0, 1<<width-1)
		var values []int32
		for range rapid.IntRange(1, 6).Draw(t, "stretches") {
			values = append(values, rapid.SliceOfN(value, 1, 60).Draw(t, "mixed")...)
			values = append(values, slices.Repeat(values[:1], rapid.IntRange(0, 40).Draw(t, "run"))...)
		}
		encoded, _ := (&rle.Encoding{BitWidth: width}).EncodeInt32(nil, values)
		runs := runStream{src: encoded, width: width}
		for rest := values; len(rest) > 0; {
			got := make([]int32, rapid.IntRange(1, min(len(rest), 30)).Draw(t, "portion"))
			err := decodeIndexRuns(got, runs.take(nil, len(got)), width, 1<<width)
			if err != nil || !slices.Equal(got, rest[:len(got)]) {
				t.Fatalf("got %v, %v", got, err)
			}
			rest = rest[len(got):]
		}
	})
}

// This is the example in Parquet's Encodings.md.
func TestOldLevelsAreReadHighestBitFirst(t *testing.T) {
	runs, rest, err := repackOldLevels([]byte{0b00000101, 0b00111001, 0b01110111, 'x'}, 8, 3)
	must(t, err)
	levels := make([]uint8, 8, 8+levelSlack)
	must(t, decodeLevels(levels, runs, 7))
	if !bytes.Equal(levels, []byte{0, 1, 2, 3, 4, 5, 6, 7}) || string(rest) != "x" {
		t.Errorf("got %v, and then %q", levels, rest)
	}
}

func TestAPageOfSeveralPortionsKeepsItsValues(t *testing.T) {
	type row struct {
		Indexed  int64  `parquet:"indexed,optional,dict"`
		Plain    int64  `parquet:"plain,optional,plain"`
		Delta    int64  `parquet:"delta,optional,delta"`
		Prefixed string `parquet:"prefixed,optional,delta"`
	}
	random := rand.New(rand.NewPCG(1, 1))
	rows := make([]row, 2*portionEntries+1000)
	for i := range rows {
		if random.IntN(7) > 0 {
			n := 1 + random.Int64N(100)
			rows[i] = row{n, n, n, fmt.Sprint("a shared prefix ", n)}
		}
	}
	file := onePage(t, rows)
	for _, leaf := range file.Schema.Leaves {
		for _, first := range []int{0, 2*portionEntries + 5} {
			var got, want Vector
			got.Reset(leaf.Type.Width())
			want.Reset(leaf.Type.Width())
			for _, r := range rows[first:] {
				switch {
				case r.Plain == 0:
					want.AppendNull(leaf, 0, 0)
				case leaf.Name == "prefixed":
					want.AppendValue(leaf, 0, []byte(r.Prefixed))
				default:
					want.AppendValue(leaf, 0, binary.LittleEndian.AppendUint64(nil, uint64(r.Plain)))
				}
			}
			var r ChunkReader
			r.Reset(file, 0, leaf)
			must(t, r.Seek(Position{}, int64(first)))
			must(t, r.Read(int64(len(rows)-first), func(v *Vector) error {
				got.AppendPlain(v)
				return nil
			}))
			if !bytes.Equal(got.Def, want.Def) || !bytes.Equal(got.Values.Data, want.Values.Data) {
				t.Errorf("column %s differs from row %d on", leaf.Name, first)
			}
		}
	}
}

// runOfNulls is a file whose one page says in a few bytes that so many rows are null.
func runOfNulls(t *testing.T, rows int) *File {
	schema, err := NewSchema(NewLeaf("v", Int64Type))
	must(t, err)
	run := append(binary.AppendUvarint(nil, uint64(rows)<<1), 0)
	body := append(binary.LittleEndian.AppendUint32(nil, uint32(len(run))), run...)
	var w ChunkWriter
	w.Reset(schema.Leaves[0], format.Uncompressed)
	w.chunk.Bytes = int64(w.addBody(format.DataPage, pageForm{encoding: format.Plain}, rows, pageBody{data: body}))
	w.chunk.Rows = int64(rows)
	w.chunk.meta.NumValues = int64(rows)
	var out bytes.Buffer
	file := NewWriter(&out, schema)
	must(t, file.WriteChunk(w.chunk))
	must(t, file.Close("test", nil))
	return openStreamed(t, out.Bytes())
}

func TestSmallPagesThatStandForMuchAreReadInLittleMemory(t *testing.T) {
	type prefixed struct {
		V string `parquet:"v,delta"`
	}
	type indexed struct {
		V string `parquet:"v,dict"`
	}
	long := strings.Repeat("x", 10_000)
	for name, file := range map[string]*File{
		"a run of nulls":  runOfNulls(t, 100_000_000),
		"shared prefixes": onePage(t, slices.Repeat([]prefixed{{long}}, 5000)),
		"a dictionary":    onePage(t, slices.Repeat([]indexed{{long}}, 5000)),
	} {
		var rows int64
		allocated := allocatedBy(func() {
			must(t, readWithin(32<<20, file, func(v *Vector) error {
				if v.PlainBytes() > 2*batchBytes {
					t.Errorf("%s: a vector stands for %d bytes", name, v.PlainBytes())
				}
				rows += int64(v.Entries)
				return nil
			}))
		})
		if allocated > 16<<20 || rows != file.Rows {
			t.Errorf("%s: %d of %d rows took %d MiB", name, rows, file.Rows, allocated>>20)
		}
	}
}

func TestWhatIsTooLargeIsRefusedWithABudgetThatWouldDo(t *testing.T) {
	type text struct {
		V string `parquet:"v,plain,zstd"`
	}
	type list struct {
		V []int32 `parquet:"v,list" parquet-element:",dict"`
	}
	const budget = 8 << 20
	for want, file := range map[string]*File{
		"column v: a page takes 20 MiB":                  onePage(t, []text{{strings.Repeat("x", 20<<20)}}),
		"a value takes 2.5 MiB":                          onePage(t, []text{{strings.Repeat("x", 5<<19)}}),
		"column v.element: one row's list takes 5.7 MiB": onePage(t, []list{{[]int32{1}}, {make([]int32, 500_000)}, {[]int32{2}}}),
	} {
		var err error
		delivered := 0
		allocated := allocatedBy(func() {
			err = readWithin(budget, file, func(v *Vector) error {
				delivered += v.PlainBytes()
				return nil
			})
		})
		tooLarge, ok := errors.AsType[*TooLargeError](err)
		if !ok || !strings.Contains(err.Error(), want) {
			t.Fatalf("got %v, want %s", err, want)
		}
		if allocated > budget || delivered > budget/budgetPerValueByte {
			t.Errorf("%s: the refusal came after %d bytes were allocated, and %d delivered", want, allocated, delivered)
		}
		must(t, readWithin(tooLarge.NeededBytes, file, ignore))
	}
}

// writeGroups writes each vector as a row group.
func writeGroups(t *testing.T, schema *Schema, groups ...*Vector) []byte {
	t.Helper()
	var out bytes.Buffer
	file := NewWriter(&out, schema)
	var w ChunkWriter
	for _, v := range groups {
		w.Reset(schema.Leaves[0], format.Snappy)
		must(t, w.Write(v))
		chunk, err := w.Finish()
		must(t, err)
		must(t, file.WriteChunk(chunk))
		if size := w.page.DictionaryBytes(); size > 2*maxLongDictionaryBytes+maxDictionaryBytes*2 {
			t.Errorf("the dictionary took %d MiB", size>>20)
		}
	}
	must(t, file.Close("test", map[string]string{"key": "value"}))
	return out.Bytes()
}

func TestALongRowEndsTheDictionaryAndStaysInOnePage(t *testing.T) {
	type row struct {
		V []int64 `parquet:"v,list"`
	}
	schema, err := NewSchema(NewList("v", NewLeaf("element", Int64Type)))
	must(t, err)
	leaf := schema.Leaves[0]
	want := slices.Repeat([]row{{[]int64{1, 2}}}, 100)
	want[50].V = make([]int64, 600_000)
	for i := range want[50].V {
		want[50].V[i] = int64(i)
	}
	var v Vector
	v.Reset(8)
	for _, r := range want {
		for i, n := range r.V {
			v.AppendValue(leaf, uint8(min(i, 1)), binary.LittleEndian.AppendUint64(nil, uint64(n)))
		}
	}
	data := writeGroups(t, schema, &v)
	got, err := reference.Read[row](bytes.NewReader(data), int64(len(data)))
	must(t, err)
	if !slices.EqualFunc(got, want, func(a, b row) bool { return slices.Equal(a.V, b.V) }) {
		t.Error("the rows changed")
	}
	file, err := reference.OpenFile(bytes.NewReader(data), int64(len(data)))
	must(t, err)
	if pages := file.OffsetIndexes()[0].PageLocations; len(pages) < 2 || pages[1].FirstRowIndex != 50 {
		t.Errorf("the pages are %v", pages)
	}
}

func TestClippedBoundsAreShortAndStillTrue(t *testing.T) {
	seeded(t, func(t *rapid.T) {
		head := strings.Repeat("x", keptBoundBytes-rapid.IntRange(0, 6).Draw(t, "short by"))
		tail := rapid.StringOfN(rapid.SampledFrom([]rune{0, 'a', '語', utf8.MaxRune}), 0, 8, -1).Draw(t, "tail")
		value := []byte(head + tail + strings.Repeat("z", 100))
		for _, kind := range []Type{StringType, BinaryType} {
			got := Bounds{Min: value, Max: value, Any: true}.clipped(kind)
			covers := bytes.Compare(got.Min, value) <= 0 && bytes.Compare(got.Max, value) >= 0
			isText := kind != StringType || utf8.Valid(got.Min) && utf8.Valid(got.Max)
			if !covers || !isText || len(got.Max) > keptBoundBytes+40 {
				t.Fatalf("the bounds end in %q and %q", got.Min[1000:], got.Max[1000:])
			}
		}
	})
}

func TestALargeFooterIsNotKeptAndItsChunksCanStillBeCopied(t *testing.T) {
	schema, err := NewSchema(NewLeaf("v", DoubleType))
	must(t, err)
	oneRow := &Vector{Entries: 1, Def: []uint8{1}, Values: *doubles(7)}
	data := writeGroups(t, schema, slices.Repeat([]*Vector{oneRow}, 15_000)...)
	file := openStreamed(t, data)
	if value, _ := file.Metadata("key"); file.footer != nil || value != "value" {
		t.Errorf("%d bytes of the footer are kept, and its key is %q", len(file.footer), value)
	}
	var r ChunkReader
	r.Reset(file, 14_999, file.Schema.Leaves[0])
	chunk, err := r.Copy(schema.Leaves[0], Style{Codec: format.Snappy}, true)
	must(t, err)
	if chunk == nil || len(chunk.locations) != 1 || Float(chunk.Bounds.Max) != 7 {
		t.Errorf("the copy is %+v", chunk)
	}

	_, err = OpenWithin(Budget{Bytes: 1 << 20}, bytes.NewReader(data), int64(len(data)), nil)
	if _, ok := errors.AsType[*TooLargeError](err); !ok {
		t.Errorf("in a budget smaller than the footer: %v", err)
	}
}

func TestBloomFiltersDoNotAllWaitForTheEndOfTheFile(t *testing.T) {
	schema, err := NewSchema(NewLeaf("v", DoubleType))
	must(t, err)
	schema.Leaves[0].Bloom = true
	var out bytes.Buffer
	writer := NewWriter(&out, schema)
	var w ChunkWriter
	for group := range 3 {
		w.Reset(schema.Leaves[0], format.Snappy)
		must(t, w.Write(&Vector{Entries: 1, Def: []uint8{1}, Values: *doubles(float64(group))}))
		chunk, err := w.Finish()
		must(t, err)
		// A filter's header gives its size, so the padding only stands in for a large one.
		chunk.bloomFilter = append(chunk.bloomFilter, make([]byte, maxWaitingBloomBytes/2)...)
		must(t, writer.WriteChunk(chunk))
		if writer.waitingBloomBytes > maxWaitingBloomBytes {
			t.Errorf("%d bytes of filters wait", writer.waitingBloomBytes)
		}
	}
	must(t, writer.Close("test", nil))
	file, err := reference.OpenFile(bytes.NewReader(out.Bytes()), int64(out.Len()))
	must(t, err)
	for i, group := range file.RowGroups() {
		filter := group.ColumnChunks()[0].BloomFilter()
		hasOwn, err := filter.Check(reference.DoubleValue(float64(i)))
		must(t, err)
		hasNext, err := filter.Check(reference.DoubleValue(float64(i + 1)))
		must(t, err)
		if !hasOwn || hasNext {
			t.Errorf("row group %d has another's filter", i)
		}
	}
}

// The loop moves the length of the second value across the end of what is read at a time.
func TestStatisticsOfAnyLengthInAPageHeaderArePassed(t *testing.T) {
	type row struct {
		V string `parquet:"v,plain"`
	}
	for length := 100; length < 3*usualHeaderBytes; length++ {
		var data bytes.Buffer
		want := strings.Repeat("x", length)
		must(t, reference.Write(&data, []row{{want}}, reference.DataPageStatistics(true)))
		columns, err := readAll(data.Bytes())
		if err != nil || string(columns[0].Value(0)) != want {
			t.Fatalf("with a value of %d bytes: %v", length, err)
		}
	}
}

// Parquet lets a chunk go back to its dictionary, although no known writer does.
func TestALargeDictionaryIsHeldOnlyForThePagesThatUseIt(t *testing.T) {
	schema, err := NewSchema(&Node{Name: "v", Type: BinaryType})
	must(t, err)
	texts := func(letters string) []byte {
		var values Values
		values.Reset(0)
		for _, letter := range []byte(letters) {
			values.Append(bytes.Repeat([]byte{letter}, 1<<20))
		}
		return values.Plain()
	}
	var w ChunkWriter
	w.Reset(schema.Leaves[0], format.Zstd)
	chunk := w.chunk
	chunk.dataOffset = int64(w.addBody(format.DictionaryPage, pageForm{encoding: format.Plain}, 5, pageBody{data: texts("abcde")}))
	chunk.Bytes = chunk.dataOffset
	// Each indexed page is a width of 3 bits, and a run of one index.
	chunk.Bytes += int64(w.addBody(format.DataPage, pageForm{encoding: format.RLEDictionary}, 1, pageBody{data: []byte{3, 1 << 1, 4}}))
	chunk.Bytes += int64(w.addBody(format.DataPage, pageForm{encoding: format.Plain}, 5, pageBody{data: texts("vwxyz")}))
	chunk.Bytes += int64(w.addBody(format.DataPage, pageForm{encoding: format.RLEDictionary}, 1, pageBody{data: []byte{3, 1 << 1, 1}}))
	chunk.Rows = 7
	chunk.meta.NumValues = 7
	var out bytes.Buffer
	writer := NewWriter(&out, schema)
	must(t, writer.WriteChunk(chunk))
	must(t, writer.Close("test", nil))

	// This budget takes the dictionary or the plain page, but not both.
	var letters []byte
	must(t, readWithin(18<<20, openStreamed(t, out.Bytes()), func(v *Vector) error {
		for i := range v.Count() {
			letters = append(letters, v.Value(i)[0])
		}
		return nil
	}))
	if string(letters) != "evwxyzb" {
		t.Errorf("the values begin with %s", letters)
	}
}
