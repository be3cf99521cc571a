package parquet

import (
	"errors"
	"math/bits"
	"slices"

	"github.com/parquet-go/parquet-go/format"
)

// A page is closed at exactly so many rows, or at the first row boundary past so many
// bytes. Readers unpack fastest where their own batches begin with a page, or 32 values into one.
const (
	pageBytes = 512 << 10
	pageRows  = 32 << 10
)

// A ChunkWriter encodes one column chunk after another, keeping its memory
// between them. Its zero value is ready.
type ChunkWriter struct {
	leaf  *Node
	style Style
	chunk *EncodedChunk
	index pageIndex
	bloom bloomBuilder
	err   error

	// page is the one being filled, and rows counts the rows in it.
	page Buffer
	rows int

	// tuner is nil at the Fast effort.
	tuner *Tuner

	judging judging

	// pages counts the chunk's finished data pages, by their encoding.
	pages [format.RLEDictionary + 1]int32

	// searches has an entry for each leaf, and outlives a chunk.
	searches []leafSearches

	// The rest is working memory.
	view    Vector
	spare   Vector
	header  []byte
	encoder pageEncoder
	used    []uint8
	picks   []int32
	picked  Values
}

// leafSearches keeps a leaf's kinds of page apart, since they compress differently.
type leafSearches struct{ dictionary, indexes, plain matchSearch }

// Reset starts a chunk at the Fast effort.
func (w *ChunkWriter) Reset(leaf *Node, codec Codec) { w.ResetTo(leaf, Style{Codec: codec}, nil) }

// ResetTo starts a chunk in a style. Any effort but Fast needs the column's tuner.
func (w *ChunkWriter) ResetTo(leaf *Node, style Style, tuner *Tuner) {
	w.leaf = leaf
	w.style = style
	w.chunk = newEncodedChunk(leaf, style.Codec)
	w.index = pageIndex{}
	w.err = nil
	w.rows = 0
	clear(w.pages[:])
	w.page.Reset(leaf.Type)
	w.bloom.hashes = w.bloom.hashes[:0]
	w.tuner = nil
	w.judging = followsLast
	if style.Effort != Fast {
		w.tuner = tuner
		w.page.isTried = true
		w.followJudgement()
	}
}

func (w *ChunkWriter) indexedPages() int32 { return w.pages[format.RLEDictionary] }

// Write adds entries, which may begin or end inside a row.
func (w *ChunkWriter) Write(v *Vector) error {
	for entry, value := 0, 0; entry < v.Entries && w.err == nil; {
		rows := v.batch(&w.view, entry, value, w.rowsThatFit(v), w.leaf.Def)
		w.makeRoomFor(&w.view)
		w.page.Append(&w.view)
		entry += w.view.Entries
		value += w.view.Count()
		w.rows += rows
	}
	w.view = Vector{}
	return w.err
}

func (w *ChunkWriter) makeRoomFor(next *Vector) {
	if w.judging == probing {
		w.probe(next)
	}
	if w.judging == holding && w.holdsEnough(next) {
		w.judgeDictionary()
	}
	if w.judging == holding {
		return
	}
	if next.StartsRow() {
		w.closeFullPage()
	}
	if w.mustDropDictionary(next) {
		w.dropDictionary(next)
	}
}

// HeldBytes is the memory that grows with the chunk: its pages so far, and what its Bloom filter is made from.
func (w *ChunkWriter) HeldBytes() int64 { return w.chunk.Bytes + 8*int64(len(w.bloom.hashes)) }

// mustDropDictionary reports that the dictionary cannot wait for closeFullPage:
// a long row has outgrown it, or the next value would by itself.
func (w *ChunkWriter) mustDropDictionary(next *Vector) bool {
	if w.page.Dict == nil {
		return false
	}
	if !next.StartsRow() && w.page.Outgrown() {
		return true
	}
	return isLargeValue(next)
}

func isLargeValue(v *Vector) bool { return v.Count() == 1 && len(v.Value(0)) > maxLongDictionaryBytes }

// dropDictionary ends the indexed pages with the last whole row. An unfinished row moves to the next page.
func (w *ChunkWriter) dropDictionary(next *Vector) {
	unfinished := w.page.TakeUnfinishedRow(next, w.leaf)
	w.closePage()
	if w.page.Dict != nil {
		w.page.GoPlain()
	}
	w.page.Append(unfinished)
	w.rows = unfinished.Rows()
}

// rowsThatFit is how many of v's rows fill the page, or the next if it is full. It is
// lower where they would take over a page in full, so that long values do not make huge pages.
func (w *ChunkWriter) rowsThatFit(v *Vector) int {
	rows := min(batchRows, pageRows-w.rows%pageRows)
	if w.leaf.Type.Physical != format.ByteArray || v.Count() == 0 {
		return rows
	}
	values := &v.Values
	if v.Dict != nil {
		values = &v.Dict.Values
	}
	return min(rows, 1+pageBytes/(len(values.Plain())/values.Len()))
}

// closeFullPage is called between rows. It also gives up a dictionary that no longer pays.
func (w *ChunkWriter) closeFullPage() {
	if w.page.Outgrown() {
		// A small first page is written out in full, so that the chunk needs no dictionary at all.
		canDropDictionary := w.indexedPages() == 0 && w.judging != judged && w.plainSize() <= 4*maxDictionaryBytes
		if !canDropDictionary {
			w.closePage()
		}
		if w.page.Dict != nil {
			w.page.GoPlain()
		}
	}
	if w.pageIsFull() {
		w.closePage()
	}
}

func (w *ChunkWriter) pageIsFull() bool {
	return w.rows >= pageRows || len(w.page.Values.Data)+4*len(w.page.Indexes) >= pageBytes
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

// indexedSize is what the dictionary and the page's indexes take.
func (w *ChunkWriter) indexedSize() int {
	return len(w.page.Dict.Data) + w.page.Count()*bits.Len(uint(w.page.Dict.Len()))/8
}

func (w *ChunkWriter) closePage() {
	page := &w.page
	if page.Entries == 0 {
		return
	}
	// Without a judgement, the first page with values shows whether the dictionary saves anything.
	isFirstIndexed := page.Dict != nil && w.indexedPages() == 0 && page.Count() > 0
	if isFirstIndexed && w.judging != judged && w.indexedSize() >= w.plainSize() {
		page.GoPlain()
	}
	values := &page.Values
	if page.Dict != nil && page.Count() > 0 {
		values = w.usedValues()
	}
	bounds := boundsOf(w.leaf.Type, values)
	if w.leaf.Bloom {
		w.bloom.add(values)
	}

	size := w.addPage(format.DataPage, &page.Vector)
	w.index.add(w.leaf.Type, bounds, page.Entries, page.Count(), format.PageLocation{
		Offset:             w.chunk.Bytes,
		CompressedPageSize: int32(size),
		FirstRowIndex:      w.chunk.Rows,
	})
	w.chunk.Bytes += int64(size)
	w.chunk.count(w.leaf, &page.Vector, bounds)
	w.rows = 0
	page.Drain()
}

// usedValues returns the entries of the dictionary that the page uses. The first
// page uses them all, unless later entries were held with it.
func (w *ChunkWriter) usedValues() *Values {
	dict := w.page.Dict
	if w.indexedPages() == 0 && w.judging != judged {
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

// addPage encodes and compresses a page, gives it to the chunk, and returns its size with its header.
//
// A page of nulls in a chunk with a dictionary is marked as indexed too, or some
// readers would take it that the dictionary has ended.
func (w *ChunkWriter) addPage(kind format.PageType, page *Vector) int {
	t := w.trialOfPages()
	if kind == format.DictionaryPage {
		t = w.trialOfDictionary()
	}
	form := t.untried(page)
	kept := w.verdictFor(kind, page)
	if kept != nil {
		form = kept.formFor(page, t)
	}
	size := w.addBody(kind, form, page.Entries, w.encoder.encode(page, t.leaf, w.style.Codec, form))
	if kept != nil {
		kept.note(page.Entries, size)
	}
	return size
}

// addBody is addPage for a page that is encoded already.
func (w *ChunkWriter) addBody(kind format.PageType, form pageForm, entries int, body pageBody) int {
	c := getCompressor()
	defer putCompressor(c)
	if len(body.data) > keptBufferBytes && w.style.Codec != format.Uncompressed {
		// A large page is compressed into memory of its own, which neither grows by steps nor stays in the pool.
		keptOut := c.out
		defer func() { *c = compressor{out: keptOut, zstd: c.zstd} }()
		c.out = make([]byte, 0, maxCompressedBytes(w.style.Codec, len(body.data)))
	}
	compressed, err := w.compress(c, kind, form, body)
	if len(compressed) > maxPageBytes {
		err = errPageTooLarge
	}
	w.err = errors.Join(w.err, err)
	header := pageHeader{
		kind:         kind,
		encoding:     form.encoding,
		entries:      int64(entries),
		uncompressed: int64(len(body.data)),
	}
	w.header = appendPageHeader(w.header[:0], header, compressed)
	if kind == format.DictionaryPage {
		w.chunk.dictionary = slices.Concat(w.header, compressed)
	} else {
		w.chunk.addPage(w.header, compressed)
		w.pages[form.encoding]++
	}
	w.chunk.meta.TotalUncompressedSize += int64(len(w.header) + len(body.data))
	return len(w.header) + len(compressed)
}

// verdictFor returns nil at the Fast effort.
func (w *ChunkWriter) verdictFor(kind format.PageType, page *Vector) *keptVerdict {
	switch {
	case w.tuner == nil:
		return nil
	case kind == format.DictionaryPage:
		return &w.tuner.dictionary
	case page.Dict != nil:
		return &w.tuner.indexes
	default:
		return &w.tuner.values
	}
}

func (w *ChunkWriter) compress(c *compressor, kind format.PageType, form pageForm, body pageBody) ([]byte, error) {
	size := len(body.data)
	if w.tuner == nil && w.style.Codec == format.Zstd && size >= leastHuffmanBytes && size <= maxPageBytes {
		return c.compressAdaptively(w.lastSearch(kind, form.encoding), body.data)
	}
	return c.compressBody(w.style.Codec, form.method, body, w.leaf.Type)
}

func (w *ChunkWriter) lastSearch(kind format.PageType, encoding format.Encoding) *matchSearch {
	for len(w.searches) <= w.leaf.Column {
		w.searches = append(w.searches, leafSearches{})
	}
	searches := &w.searches[w.leaf.Column]
	switch {
	case kind != format.DataPage:
		return &searches.dictionary
	case encoding == format.Plain:
		return &searches.plain
	default:
		return &searches.indexes
	}
}

// Finish ends the chunk and hands it over.
func (w *ChunkWriter) Finish() (*EncodedChunk, error) {
	if w.judging == holding {
		w.judgeDictionary()
	}
	if w.page.Dict != nil && w.indexedPages() == 0 && w.page.Count() == 0 {
		w.page.GoPlain()
	}
	w.closePage()
	if w.indexedPages() > 0 {
		dict := w.page.Dictionary()
		if dict.Len() == 0 {
			// Not every codec's reader accepts an empty page.
			dict.Append(make([]byte, dict.Width))
		}
		w.addPage(format.DictionaryPage, pageOf(dict))
	}
	chunk := w.chunk
	w.describeEncodings(&chunk.meta)
	if w.tuner != nil {
		w.tuner.entriesToJudge -= int(chunk.meta.NumValues)
	}
	chunk.Bytes += int64(len(chunk.dictionary))
	chunk.dataOffset = int64(len(chunk.dictionary))
	chunk.trimPages()
	var err error
	chunk.bloomFilter, err = w.bloom.finish(w.leaf.BloomSize)
	w.chunk = nil
	return chunk, errors.Join(w.err, err, w.index.finish(w.leaf.Type, chunk))
}

func (w *ChunkWriter) describeEncodings(meta *format.ColumnMetaData) {
	used := Encodings(1 << format.RLE)
	if w.indexedPages() > 0 {
		used |= 1 << format.Plain
		meta.EncodingStats = []format.PageEncodingStats{{PageType: format.DictionaryPage, Encoding: format.Plain, Count: 1}}
	}
	// Indexed pages come first in a chunk, and their encoding has the highest number.
	for number, count := range slices.Backward(w.pages[:]) {
		if count > 0 {
			used |= 1 << number
			stats := format.PageEncodingStats{PageType: format.DataPage, Encoding: format.Encoding(number), Count: count}
			meta.EncodingStats = append(meta.EncodingStats, stats)
		}
	}
	meta.Encoding = used.list()
}
