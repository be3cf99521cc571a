package parquet

import (
	"errors"
	"fmt"
	"math"

	"github.com/parquet-go/parquet-go/format"
)

var errEncrypted = fmt.Errorf("the file is encrypted, and reading that is an %w", errors.ErrUnsupported)

// A RowGroup has one chunk for each of the schema's leaves.
type RowGroup struct {
	Rows   int64
	Chunks []Chunk

	// SortedBy is the order that the writer claims for the rows, by places in Schema.Leaves.
	SortedBy []format.SortingColumn
}

// Extent is the range of the file that holds the row group's pages.
func (g *RowGroup) Extent() (offset, length int64) {
	offset = math.MaxInt64
	var end int64
	for i := range g.Chunks {
		chunk := &g.Chunks[i]
		offset = min(offset, chunk.offset)
		end = max(end, chunk.offset+chunk.Bytes)
	}
	return offset, max(end-offset, 0)
}

// A Chunk is where and how one leaf of one row group is stored. It is kept
// small, since a footer may have a million.
type Chunk struct {
	Codec    format.CompressionCodec
	physical format.Type

	Bytes             int64
	UncompressedBytes int64

	// Entries counts values and nulls.
	Entries int64

	offset int64

	// These say where in the footer the chunk is described.
	descriptionAt, descriptionBytes uint32

	encodings      Encodings
	hasBloomFilter bool
}

// Encodings are those that any chunk uses.
func (f *File) Encodings() Encodings {
	var all Encodings
	for _, group := range f.RowGroups {
		for i := range group.Chunks {
			all |= group.Chunks[i].encodings
		}
	}
	return all
}

// chunkDetails are all that the footer says of a chunk. Only a copy needs more than the Chunk.
type chunkDetails struct {
	Chunk
	dataOffset int64

	// nulls is -1 where the footer does not say.
	nulls    int64
	min, max []byte

	columnIndex span
	offsetIndex span

	// bloomFilter has no length in the files of older writers.
	bloomFilter span
}

// details reads a chunk's description again.
func (f *File) details(c *Chunk) (*chunkDetails, error) {
	description, err := f.readFooter(int64(c.descriptionAt), int64(c.descriptionBytes))
	if err != nil {
		return nil, err
	}
	r := thriftReader{data: description}
	details := new(chunkDetails)
	details.read(&r)
	return details, r.err
}

type span struct{ offset, length int64 }

// parseFooter reads a FileMetaData. The numbers of fields, here and below, are
// those of parquet.thrift.
func (f *File) parseFooter(footer []byte, cache *SchemaCache) error {
	r := thriftReader{data: footer}
	var schema, rowGroups []byte
	for current := (field{}); r.next(&current); {
		start := r.at
		switch current {
		case field{2, tList}:
			r.skip(tList)
			schema = footer[start:r.at]
		case field{3, tI64}:
			f.Rows = r.int()
		case field{4, tList}:
			rowGroups = footer[start:]
			f.RowGroups = readRowGroups(&r)
		case field{5, tList}:
			f.metadata = readKeyValues(&r)
		case field{8, tStruct}:
			return errEncrypted
		default:
			r.skip(current.kind)
		}
	}
	if r.err != nil {
		return r.err
	}
	if schema == nil || rowGroups == nil {
		return errors.New("it has no schema or no row groups")
	}
	parsed, err := cache.get(schema)
	if err != nil {
		return err
	}
	f.Schema = parsed
	return f.checkRowGroups()
}

func (f *File) checkRowGroups() error {
	var rows int64
	for g, group := range f.RowGroups {
		rows += group.Rows
		if group.Rows < 0 || rows < 0 || len(group.Chunks) != len(f.Schema.Leaves) {
			return fmt.Errorf("row group %d has %d rows and %d of %d columns",
				g, group.Rows, len(group.Chunks), len(f.Schema.Leaves))
		}
		if group.Rows == 0 {
			continue
		}
		for i := range group.Chunks {
			leaf := f.Schema.Leaves[i]
			if !f.isPossible(&group.Chunks[i], leaf, group.Rows) {
				return fmt.Errorf("column %s of row group %d has an impossible place, type or count", leaf.Path(), g)
			}
		}
	}
	if f.Rows == 0 {
		// Early writers left the total at 0, and readers go by the row groups.
		f.Rows = rows
	}
	if rows != f.Rows {
		return fmt.Errorf("it counts %d rows, and its row groups %d", f.Rows, rows)
	}
	return nil
}

// isPossible reports whether a chunk could hold a leaf's entries for so many rows.
func (f *File) isPossible(c *Chunk, leaf *Node, rows int64) bool {
	inside := c.offset >= int64(len(magic)) && c.Bytes > 0 && c.Bytes <= f.size && c.offset <= f.size-c.Bytes
	counted := c.Entries == rows || leaf.Rep > 0 && c.Entries > rows
	return inside && counted && c.physical == leaf.Type.Physical && c.UncompressedBytes >= 0
}

func readKeyValues(r *thriftReader) []keyValue {
	var entries []keyValue
	for n, _ := r.list(); n > 0 && r.err == nil; n-- {
		var entry keyValue
		for f := (field{}); r.next(&f); {
			switch f {
			case field{1, tBinary}:
				entry.key = r.bytes()
			case field{2, tBinary}:
				entry.value = r.bytes()
			default:
				r.skip(f.kind)
			}
		}
		entries = append(entries, entry)
	}
	return entries
}

// minChunkBytes is less than any real chunk takes in a footer. It keeps a
// false count from claiming much more memory than the footer has bytes.
const minChunkBytes = 12

func readRowGroups(r *thriftReader) []RowGroup {
	n, _ := r.list()
	groups := make([]RowGroup, 0, min(n, len(r.data)/minChunkBytes))
	for ; n > 0 && r.err == nil; n-- {
		var group RowGroup
		for f := (field{}); r.next(&f); {
			switch f {
			case field{1, tList}:
				count, _ := r.list()
				if count > (len(r.data)-r.at)/minChunkBytes {
					r.fail(errThriftShort)
					return nil
				}
				group.Chunks = make([]Chunk, count)
				for i := range group.Chunks {
					var details chunkDetails
					details.read(r)
					group.Chunks[i] = details.Chunk
				}
			case field{3, tI64}:
				group.Rows = r.int()
			case field{4, tList}:
				group.SortedBy = readSortingColumns(r)
			default:
				r.skip(f.kind)
			}
		}
		groups = append(groups, group)
	}
	return groups
}

func readSortingColumns(r *thriftReader) []format.SortingColumn {
	var columns []format.SortingColumn
	for n, _ := r.list(); n > 0 && r.err == nil; n-- {
		var column format.SortingColumn
		for f := (field{}); r.next(&f); {
			switch f {
			case field{1, tI32}:
				column.ColumnIdx = int32(r.int())
			case field{2, tTrue}:
				column.Descending = true
			case field{3, tTrue}:
				column.NullsFirst = true
			default:
				r.skip(f.kind)
			}
		}
		columns = append(columns, column)
	}
	return columns
}

func (c *chunkDetails) read(r *thriftReader) {
	c.nulls = -1
	c.descriptionAt = uint32(r.at)
	described := false
	for f := (field{}); r.next(&f); {
		switch f {
		case field{1, tBinary}:
			if len(r.bytes()) > 0 {
				r.fail(errors.New("a column is stored in another file"))
			}
		case field{3, tStruct}:
			described = true
			c.readMetadata(r)
		case field{4, tI64}:
			c.offsetIndex.offset = r.int()
		case field{5, tI32}:
			c.offsetIndex.length = r.int()
		case field{6, tI64}:
			c.columnIndex.offset = r.int()
		case field{7, tI32}:
			c.columnIndex.length = r.int()
		default:
			r.skip(f.kind)
		}
	}
	c.descriptionBytes = uint32(r.at) - c.descriptionAt
	c.hasBloomFilter = c.bloomFilter.offset > 0
	if !described {
		r.fail(errors.New("a column has no description"))
	}
}

func (c *chunkDetails) readMetadata(r *thriftReader) {
	var dictionaryOffset int64
	for f := (field{}); r.next(&f); {
		switch f {
		case field{1, tI32}:
			c.physical = format.Type(r.int())
		case field{2, tList}:
			for n, _ := r.list(); n > 0; n-- {
				c.encodings |= 1 << min(uint64(r.int()), 15)
			}
		case field{4, tI32}:
			c.Codec = format.CompressionCodec(r.int())
		case field{5, tI64}:
			c.Entries = r.int()
		case field{6, tI64}:
			c.UncompressedBytes = r.int()
		case field{7, tI64}:
			c.Bytes = r.int()
		case field{9, tI64}:
			c.dataOffset = r.int()
		case field{11, tI64}:
			dictionaryOffset = r.int()
		case field{12, tStruct}:
			c.readStatistics(r)
		case field{14, tI64}:
			c.bloomFilter.offset = r.int()
		case field{15, tI32}:
			c.bloomFilter.length = r.int()
		default:
			r.skip(f.kind)
		}
	}
	c.offset = c.dataOffset
	// Some writers give 0 for "no dictionary".
	if dictionaryOffset > 0 && dictionaryOffset < c.dataOffset {
		c.offset = dictionaryOffset
	}
}

// readStatistics leaves out the older min and max, whose order is undefined.
func (c *chunkDetails) readStatistics(r *thriftReader) {
	for f := (field{}); r.next(&f); {
		switch f {
		case field{3, tI64}:
			c.nulls = r.int()
		case field{5, tBinary}:
			c.max = r.bytes()
		case field{6, tBinary}:
			c.min = r.bytes()
		default:
			r.skip(f.kind)
		}
	}
}
