package parquet

import (
	"errors"

	"github.com/parquet-go/parquet-go/format"
)

// A page is closed at the first row boundary past either limit.
const (
	pageBytes = 512 << 10
	pageRows  = 32 << 10
)

// A ChunkWriter encodes one column chunk after another, keeping its memory
// between them. Its zero value is ready.
type ChunkWriter struct {
	leaf   *Node
	codec  Codec
	chunk  *EncodedChunk
	page   Buffer
	rows   int // in the page
	index  pageIndex
	bloom  bloomBuilder
	pages  [2]int32 // how many are plain, and how many indexed
	err    error
	view   Vector
	body   []byte
	packer Packer
	used   []uint8 // which dictionary entries the page uses
	picks  []int32
	picked Values
	habits [][3]habit // by leaf: for its dictionary, its indexes and its plain values
}

// Reset starts a chunk.
func (w *ChunkWriter) Reset(leaf *Node, codec Codec) {
	w.leaf, w.codec, w.rows, w.pages, w.err = leaf, codec, 0, [2]int32{}, nil
	w.chunk, w.index = newEncodedChunk(leaf, codec), pageIndex{}
	w.page.Reset(leaf.Type)
	w.bloom.hashes = w.bloom.hashes[:0]
}

// Write adds entries, which may begin or end inside a row.
func (w *ChunkWriter) Write(v *Vector) error {
	for entry, value := 0, 0; entry < v.Entries && w.err == nil; {
		limit := w.rowsThatFit(v)
		end, rows := v.afterRows(entry, limit)
		values := v.ValuesIn(entry, end, w.leaf.Def)
		v.slice(&w.view, entry, end, value, value+values)
		if w.view.StartsRow() {
			w.closeFullPage()
		}
		w.page.Append(&w.view)
		entry, value, w.rows = end, value+values, w.rows+rows
	}
	w.view = Vector{}
	return w.err
}

// rowsThatFit guesses how many of v's rows take at most a page when written
// out in full, so that long values do not make huge pages.
func (w *ChunkWriter) rowsThatFit(v *Vector) int {
	if w.leaf.Type.Physical != format.ByteArray || v.Count() == 0 {
		return batchRows
	}
	values := &v.Values
	if v.Dict != nil {
		values = &v.Dict.Values
	}
	return min(batchRows, 1+pageBytes/(len(values.Plain())/values.Len()))
}

func (w *ChunkWriter) closeFullPage() {
	switch outgrown := w.page.Outgrown(); {
	case outgrown && w.pages[1] == 0 && w.plainSize() <= 4*maxDictionaryBytes:
		w.page.GoPlain()
	case outgrown:
		w.closePage()
		if w.page.Dict != nil {
			w.page.GoPlain()
		}
	}
	if w.rows >= pageRows || len(w.page.Values.Data)+4*len(w.page.Indexes) >= pageBytes {
		w.closePage()
	}
}

// plainSize is what the page's indexed values would take without a dictionary.
func (w *ChunkWriter) plainSize() int {
	dict := w.page.Dict
	size := dict.Width * len(w.page.Indexes)
	if dict.Width == 0 {
		for _, i := range w.page.Indexes {
			size += int(dict.Offsets[i+1] - dict.Offsets[i])
		}
	}
	return size
}

func (w *ChunkWriter) closePage() {
	page := &w.page
	if page.Entries == 0 {
		return
	}
	// The first page with values shows whether the dictionary saves anything.
	if page.Dict != nil && w.pages[1] == 0 && page.Count() > 0 &&
		len(page.Dict.Data)+page.Count()*indexWidth(page.Dict)/8 >= w.plainSize() {
		page.GoPlain()
	}
	var err error
	w.body, err = w.packer.Append(w.body[:0], &page.Vector, w.leaf)
	w.err = errors.Join(w.err, err)
	encoding, values := w.appendValues()
	bounds := boundsOf(w.leaf.Type, values)
	if w.leaf.Bloom {
		w.bloom.add(values)
	}

	buffer := w.chunk.nextPage()
	w.chunk.pages = w.appendPage(buffer, format.DataPage, encoding, page.Entries, w.body)
	size := len(w.chunk.pages) - len(buffer)
	w.index.add(w.leaf.Type, bounds, page.Entries, page.Count(), format.PageLocation{
		Offset: w.chunk.Bytes, CompressedPageSize: int32(size), FirstRowIndex: w.chunk.Rows,
	})
	w.chunk.Bytes += int64(size)
	w.chunk.count(w.leaf, &page.Vector, bounds)
	w.rows = 0
	page.Drain()
}

// appendValues adds the page's values if they are plain, and returns each of them at least once.
func (w *ChunkWriter) appendValues() (format.Encoding, *Values) {
	page := &w.page
	switch {
	case page.Dict != nil && page.Count() > 0:
		w.pages[1]++
		return format.RLEDictionary, w.usedValues()
	case page.Dict != nil:
		// A page of nulls is marked as indexed too, or some readers would
		// take it that the chunk's dictionary has ended.
		w.body = append(w.body, 1)
		w.pages[1]++
		return format.RLEDictionary, &page.Values
	case w.leaf.Type.Physical == format.Boolean:
		at := len(w.body)
		w.body = append(w.body, make([]byte, (page.Count()+7)/8)...)
		for i, value := range page.Values.Data {
			w.body[at+i/8] |= value << (i % 8)
		}
	default:
		w.body = append(w.body, page.Values.Plain()...)
	}
	w.pages[0]++
	return format.Plain, &page.Values
}

func (w *ChunkWriter) usedValues() *Values {
	dict := w.page.Dict
	if w.pages[1] == 1 {
		return &dict.Values
	}
	w.used = resized(w.used, dict.Len())
	clear(w.used)
	for _, i := range w.page.Indexes {
		w.used[i] = 1
	}
	w.picks = resized(w.picks, len(w.used)+1)
	count := 0
	for i, used := range w.used {
		w.picks[count] = int32(i)
		count += int(used)
	}
	w.picked.Reset(dict.Width)
	w.picked.AppendPicked(&dict.Values, w.picks[:count])
	return &w.picked
}

func (w *ChunkWriter) appendPage(dst []byte, kind format.PageType, encoding format.Encoding, entries int, body []byte) []byte {
	c := compressors.Get().(*compressor)
	defer compressors.Put(c)
	compressed, err := w.compress(c, kind, encoding, body)
	if max(len(body), len(compressed)) > maxPageBytes {
		err = errors.New("a page would be over Parquet's limit of 2 GiB")
	}
	w.err = errors.Join(w.err, err)
	start := len(dst)
	dst = appendPage(dst, pageHeader{kind: kind, encoding: encoding, entries: int64(entries), uncompressed: int64(len(body))}, compressed)
	w.chunk.meta.TotalUncompressedSize += int64(len(dst) - start - len(compressed) + len(body))
	return dst
}

func (w *ChunkWriter) compress(c *compressor, kind format.PageType, encoding format.Encoding, body []byte) ([]byte, error) {
	if w.codec != format.Zstd || len(body) < leastHuffmanBytes {
		return c.compress(w.codec, body)
	}
	w.habits = append(w.habits, make([][3]habit, max(w.leaf.Column+1-len(w.habits), 0))...)
	return c.compressByHabit(&w.habits[w.leaf.Column][one(kind == format.DataPage)+one(kind == format.DataPage && encoding == format.Plain)], body)
}

// Finish ends the chunk and hands it over.
func (w *ChunkWriter) Finish() (*EncodedChunk, error) {
	if w.page.Dict != nil && w.pages[1] == 0 && w.page.Count() == 0 {
		w.page.GoPlain()
	}
	w.closePage()
	chunk, meta := w.chunk, &w.chunk.meta
	meta.Encoding = []format.Encoding{format.Plain, format.RLE}
	if w.pages[1] > 0 {
		dict := w.page.Dictionary()
		if dict.Len() == 0 { // not every codec's reader accepts an empty page
			dict.Append(make([]byte, dict.Width))
		}
		chunk.dictionary = w.appendPage(chunk.dictionary, format.DictionaryPage, format.Plain, dict.Len(), dict.Plain())
		meta.Encoding = append(meta.Encoding, format.RLEDictionary)
		meta.EncodingStats = []format.PageEncodingStats{
			{PageType: format.DictionaryPage, Encoding: format.Plain, Count: 1},
			{PageType: format.DataPage, Encoding: format.RLEDictionary, Count: w.pages[1]},
		}
	}
	if w.pages[0] > 0 {
		meta.EncodingStats = append(meta.EncodingStats,
			format.PageEncodingStats{PageType: format.DataPage, Encoding: format.Plain, Count: w.pages[0]})
	}
	chunk.Bytes += int64(len(chunk.dictionary))
	chunk.dataOffset = int64(len(chunk.dictionary))
	var err error
	chunk.bloomFilter, err = w.bloom.finish()
	w.chunk = nil
	return chunk, errors.Join(w.err, err, w.index.finish(w.leaf.Type, chunk))
}
