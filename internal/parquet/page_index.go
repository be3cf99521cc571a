package parquet

import (
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// pageIndex collects what lets a reader skip a chunk's pages.
type pageIndex struct {
	columns   format.ColumnIndex
	locations []format.PageLocation
	unbounded bool // a page has values but no bounds, so the chunk has no column index
}

func (p *pageIndex) add(t Type, bounds Bounds, entries, values int, location format.PageLocation) {
	p.locations = append(p.locations, location)
	low, high, ok := bounds.stored(t)
	p.unbounded = p.unbounded || values > 0 && !ok
	c := &p.columns
	c.NullPages, c.NullCounts = append(c.NullPages, values == 0), append(c.NullCounts, int64(entries-values))
	c.MinValues, c.MaxValues = append(c.MinValues, low), append(c.MaxValues, high)
}

func (p *pageIndex) finish(t Type, chunk *EncodedChunk) (err error) {
	for i := range p.locations {
		p.locations[i].Offset += chunk.dataOffset
	}
	if chunk.locations = p.locations; p.unbounded {
		return nil
	}
	p.columns.BoundaryOrder = p.order(t)
	chunk.columnIndex, err = thrift.Marshal(new(thrift.CompactProtocol), &p.columns)
	return err
}

func (p *pageIndex) order(t Type) format.BoundaryOrder {
	c, previous := &p.columns, -1
	for i, null := range c.NullPages {
		if null {
			continue
		}
		if previous >= 0 &&
			(t.Compare(c.MinValues[previous], c.MinValues[i]) > 0 || t.Compare(c.MaxValues[previous], c.MaxValues[i]) > 0) {
			return format.Unordered
		}
		previous = i
	}
	return format.Ascending
}
