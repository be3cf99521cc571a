package engine

import (
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"github.com/maintainer/maintainer/internal/parquet"
)

// isCopyable reports whether a piece is a large, whole row group that should stay one.
func (m *merger) isCopyable(p *piece) bool {
	group := &p.in.RowGroups[p.group]
	stored, _ := groupBytes(group)
	if p.rows != group.Rows || stored < copyBytes || p.in.codec() != m.codec || p.liveRows() != p.rows {
		return false
	}
	if m.effort != parquet.Smallest {
		return true
	}
	// Its pages are encoded again anyway, so it stays whole only to keep what readers skip by.
	return isSorted(*p) || slices.ContainsFunc(group.Chunks, func(chunk parquet.Chunk) bool { return chunk.HasBloomFilter() })
}

// keepChunk returns one column of a window that is a whole row group. It keeps
// the pages where it can, and the Bloom filter and the sort order too.
func (m *merger) keepChunk(worker *Worker, room *GroupRoom, window *Window, leaf *parquet.Node) (*parquet.EncodedChunk, error) {
	p := &window.pieces[0]
	chunk, err := m.copyChunk(worker, p, leaf)
	if err != nil {
		return nil, m.fileError(p.in.entry, m.adviseOnMemory(err))
	}
	if chunk == nil {
		chunk, err = m.encodeChunk(worker, room, window, leaf, hadBloomFilter(p, leaf))
		if err != nil {
			return nil, err
		}
	}
	if leaf.Column == 0 {
		chunk.SortedBy = m.sortOrder(p)
	}
	return chunk, nil
}

// copyChunk returns nil where this column has to be encoded again.
func (m *merger) copyChunk(worker *Worker, p *piece, leaf *parquet.Node) (*parquet.EncodedChunk, error) {
	from := &p.in.mapping.sources[leaf.Column]
	if !from.isUnchanged() || m.comesFromTable(leaf) || m.effort == parquet.Smallest {
		return nil, nil
	}
	defer worker.reader.Release()
	m.startReading(worker, p.in, p.group, from.stored)
	chunk, err := worker.reader.Copy(leaf, m.style(), m.rules.OnlyV1Pages)
	if err != nil || chunk == nil {
		return nil, err
	}
	if chunk.Bounds.Any && from.dependsOnCalendar() {
		err = m.calendar.admit(p.in, from, leaf, parquet.Integer(chunk.Bounds.Min))
	}
	return chunk, err
}

// comesFromTable reports whether the table's record of a file can supply some of a leaf's values.
func (m *merger) comesFromTable(leaf *parquet.Node) bool {
	return m.layout.tracksRowsIn(leaf) || m.schema.IsPartition(m.layout.fields[leaf])
}

// hadBloomFilter is false for the types that we build no filter for.
func hadBloomFilter(p *piece, leaf *parquet.Node) bool {
	from := &p.in.mapping.sources[leaf.Column]
	if !from.hasValues() || leaf.Type.IsFloat() || leaf.Type == parquet.BooleanType {
		return false
	}
	return p.in.RowGroups[p.group].Chunks[from.stored.Column].HasBloomFilter()
}

// sortOrder gives a row group's order by the output's leaves. It ends before
// the first column that is dropped or changed, since each later one is in order only within that one.
func (m *merger) sortOrder(p *piece) []format.SortingColumn {
	var order []format.SortingColumn
	for _, column := range p.in.RowGroups[p.group].SortedBy {
		place := slices.IndexFunc(p.in.mapping.sources, func(from source) bool {
			return from.hasValues() && from.stored.Column == int(column.ColumnIdx) && from.convert == nil
		})
		if place < 0 || m.comesFromTable(m.layout.Leaves[place]) {
			break
		}
		column.ColumnIdx = int32(place)
		order = append(order, column)
	}
	return order
}
