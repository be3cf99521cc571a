package stats

import (
	"math"
	"strconv"

	"github.com/maintainer/maintainer/internal/parquet"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/internal/table/scalar"
	"github.com/maintainer/maintainer/internal/table/schema"
	"github.com/maintainer/maintainer/internal/text/jsonscan"
)

// A RangeDecoder reads the bounds of some columns from one file's statistics after another.
type RangeDecoder struct {
	columns []rangeColumn
	ranges  []table.Range
	scanner jsonscan.Scanner
}

type rangeColumn struct {
	stored   parquet.Type
	minKeys  []string
	maxKeys  []string
	nullKeys []string
}

// NewRangeDecoder returns a decoder for the given leaves.
func NewRangeDecoder(columns []*schema.Field) *RangeDecoder {
	decoder := &RangeDecoder{ranges: make([]table.Range, len(columns))}
	for _, column := range columns {
		stored, _ := column.Primitive()
		decoder.columns = append(decoder.columns, rangeColumn{
			stored:   stored,
			minKeys:  append([]string{"minValues"}, column.PhysicalPath()...),
			maxKeys:  append([]string{"maxValues"}, column.PhysicalPath()...),
			nullKeys: append([]string{"nullCount"}, column.PhysicalPath()...),
		})
	}
	return decoder
}

// Decode returns a range for each column, which is valid until the next call.
// A bound that cannot be read is unknown.
func (d *RangeDecoder) Decode(stats []byte) []table.Range {
	d.scanner.Arena = d.scanner.Arena[:0]
	for i, column := range d.columns {
		low, hasLow := parseBound(column.stored, d.lookUp(stats, column.minKeys))
		high, hasHigh := parseBound(column.stored, d.lookUp(stats, column.maxKeys))
		d.ranges[i] = table.Range{}
		if hasLow && hasHigh {
			d.ranges[i] = table.Range{Known: true, Min: low, Max: high}
		}
	}
	return d.ranges
}

// Spelled is one column's statistics as the log has them. What is left out is "".
type Spelled struct{ Min, Max, Nulls string }

// Spelled returns the statistics of one of the decoder's columns, by its place among them.
func (d *RangeDecoder) Spelled(stats []byte, column int) Spelled {
	d.scanner.Arena = d.scanner.Arena[:0]
	keys := &d.columns[column]
	return Spelled{
		Min:   string(d.lookUp(stats, keys.minKeys)),
		Max:   string(d.lookUp(stats, keys.maxKeys)),
		Nulls: string(d.lookUp(stats, keys.nullKeys)),
	}
}

// lookUp returns the text of the value under nested keys, or nil.
func (d *RangeDecoder) lookUp(stats []byte, keys []string) []byte {
	scanner := &d.scanner
	scanner.Reset(stats)
	for _, wanted := range keys {
		if !scanner.Object() {
			return nil
		}
		for key := scanner.Key(); string(key) != wanted; key = scanner.Key() {
			if key == nil {
				return nil
			}
			scanner.Skip()
		}
	}
	return scanner.Text()
}

func parseBound(stored parquet.Type, text []byte) (table.Bound, bool) {
	if text == nil {
		return table.Bound{}, false
	}
	switch stored.Logical {
	case parquet.String:
		return table.Bound{Text: text}, true
	case parquet.Date, parquet.Timestamp:
		value, err := scalar.Parse(nil, stored, string(text))
		if err != nil {
			return table.Bound{}, false
		}
		return table.Bound{Number: float64(parquet.Integer(value))}, true
	default:
		number, err := strconv.ParseFloat(string(text), 64)
		return table.Bound{Number: number}, err == nil && !math.IsNaN(number)
	}
}
