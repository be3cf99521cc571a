package parquet

import (
	"bytes"
	"fmt"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// Copy prepares the chunk that the reader was just reset to for a file with
// the given leaf, as it is. The leaves must have the same type and levels. It
// returns nil where the chunk has to be encoded again instead. V2 pages stay V2
// unless onlyV1 forbids it: whoever read the input reads them.
func (r *ChunkReader) Copy(to *Node, style Style, onlyV1 bool) (*EncodedChunk, error) {
	if r.chunk.Codec != style.Codec {
		return nil, nil
	}
	from, err := r.file.details(r.chunk)
	if err != nil {
		return nil, r.wrap(err)
	}
	if from.encodings&^(portableEncodings|style.Deltas) != 0 {
		return nil, nil
	}
	filter, err := r.file.readBloomFilter(from)
	if err != nil {
		return nil, r.wrap(err)
	}
	if to.Bloom && filter == nil {
		return nil, nil
	}
	dataOffset, hasV2, err := r.checkPages()
	if err != nil {
		return nil, r.wrap(err)
	}
	if hasV2 && onlyV1 {
		return nil, nil
	}

	copied := newEncodedChunk(to, style.Codec)
	copied.source = r.file
	copied.sourceOffset = from.offset
	copied.Bytes = from.Bytes
	copied.dataOffset = dataOffset
	copied.bloomFilter = filter
	copied.meta.TotalUncompressedSize = from.UncompressedBytes
	copied.meta.Encoding = from.encodings.list()
	if err := r.measure(copied, from, to); err != nil {
		return nil, err
	}
	return copied, r.copyPageIndex(copied, from)
}

// checkPages checks every page's header and checksum, without decompressing it, so
// that a damaged chunk is not merged into a file with sound ones.
func (r *ChunkReader) checkPages() (dataOffset int64, hasV2 bool, err error) {
	defer func() { r.offset = r.chunk.offset }()
	var entries int64
	for r.offset < r.chunk.offset+r.chunk.Bytes {
		first := r.offset == r.chunk.offset
		header, _, err := r.nextPage()
		switch {
		case err != nil:
			return 0, false, err
		case header.kind == format.DictionaryPage && first:
			dataOffset = r.offset - r.chunk.offset
		case header.kind == format.DataPage || header.kind == format.DataPageV2:
			entries += header.entries
			hasV2 = hasV2 || header.kind == format.DataPageV2
		default:
			return 0, false, fmt.Errorf("unexpected page of type %d before offset %d", header.kind, r.offset)
		}
	}
	if entries != r.chunk.Entries {
		return 0, false, fmt.Errorf("its pages hold %d values, and the footer says %d", entries, r.chunk.Entries)
	}
	return dataOffset, hasV2, nil
}

// hasTrustedStatistics is true only for types that no known writer gets wrong:
// footers hide NaN, and some order decimals as unsigned bytes.
func (c *chunkDetails) hasTrustedStatistics(t Type) bool {
	hasBounds := false
	switch t.Physical {
	case format.Int32, format.Int64, format.Boolean:
		hasBounds = len(c.min) == t.Width() && len(c.max) == t.Width()
	case format.ByteArray:
		hasBounds = c.min != nil && c.max != nil
	default:
	}
	hasValues := c.nulls >= 0 && c.nulls < c.Entries
	return hasBounds && hasValues && t.Compare(c.min, c.max) <= 0
}

// measure finds the chunk's statistics, in the footer or else in its values.
func (r *ChunkReader) measure(copied *EncodedChunk, from *chunkDetails, to *Node) error {
	t := to.Type
	if from.hasTrustedStatistics(t) {
		copied.Rows = r.rows
		copied.meta.NumValues = from.Entries
		copied.meta.Statistics.NullCount = from.nulls
		copied.Bounds.Merge(t, Bounds{Min: from.min, Max: from.max, Any: true}.clipped(t))
		copied.Nulls = from.nulls
		if to.Rep > 0 && from.nulls > 0 {
			// In a list, the footer counts null elements and empty lists too.
			copied.Nulls = -1
		}
		return nil
	}
	var values Values
	return r.Read(r.rows, func(v *Vector) error {
		if v.Dict == nil {
			copied.count(to, v, boundsOf(t, &v.Values))
			return nil
		}
		values.Reset(t.Width())
		values.AppendPicked(&v.Dict.Values, v.Indexes)
		copied.count(to, v, boundsOf(t, &values))
		return nil
	})
}

// copyPageIndex carries the page index over where it is whole. Readers do without one.
func (r *ChunkReader) copyPageIndex(copied *EncodedChunk, from *chunkDetails) error {
	if from.offsetIndex.length <= 0 {
		return nil
	}
	var buffer []byte
	raw, err := r.file.read(from.offsetIndex.offset, from.offsetIndex.length, &buffer)
	if err != nil {
		return r.wrap(err)
	}
	var index format.OffsetIndex
	if !wellFormed(raw) || thrift.Unmarshal(new(thrift.CompactProtocol), raw, &index) != nil {
		return nil
	}
	next := copied.dataOffset
	for i := range index.PageLocations {
		page := &index.PageLocations[i]
		page.Offset -= from.offset
		if page.Offset != next {
			return nil
		}
		next += int64(page.CompressedPageSize)
	}
	if next != copied.Bytes {
		return nil
	}
	copied.locations = index.PageLocations
	if from.columnIndex.length <= 0 || copied.Bounds.NaN {
		return nil
	}
	raw, err = r.file.read(from.columnIndex.offset, from.columnIndex.length, &buffer)
	if err != nil {
		return r.wrap(err)
	}
	if wellFormed(raw) {
		copied.columnIndex = bytes.Clone(raw)
	}
	return nil
}

func wellFormed(raw []byte) bool {
	r := thriftReader{data: raw}
	r.skip(tStruct)
	return r.err == nil
}
