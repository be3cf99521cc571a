// Package skipping estimates, from a table's recorded bounds alone, the share
// of its bytes that a point query on a column must read.
package skipping

import (
	"bytes"
	"context"
	"encoding/binary"
	"math"
	"math/bits"
	"math/rand/v2"

	"github.com/maintainer/maintainer/internal/parquet"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/internal/table/schema"
)

const probeCount = 128

// Probes are values to ask for, by column. Each is drawn from a file chosen by
// its size, at random between that file's bounds.
type Probes struct {
	fields  []*schema.Field
	columns []columnProbes
}

type columnProbes struct {
	stored    parquet.Type
	hasBounds bool
	values    [probeCount]table.Bound
}

// Draw chooses the values. The same files always give the same ones.
func Draw(ctx context.Context, files table.BoundsReader, columns []*schema.Field) (*Probes, error) {
	p := &Probes{fields: columns, columns: make([]columnProbes, len(columns))}
	for i, column := range columns {
		p.columns[i].stored, _ = column.Primitive()
	}
	random := rand.New(rand.NewPCG(1, 1))
	draws := make([]draw, len(columns))
	err := files.ReadBounds(ctx, columns, func(file *table.FileBounds) {
		for i := range file.Ranges {
			if file.Ranges[i].Known {
				draws[i].offer(&p.columns[i], &file.Ranges[i], file.Size, random)
			}
		}
	})
	return p, err
}

// A draw picks one column's probes from a stream of files of unknown length.
type draw struct {
	bytesSeen float64

	// replaceAt is, for each probe, the count of bytes at which it is drawn anew.
	replaceAt [probeCount]float64
}

func (d *draw) offer(column *columnProbes, bounds *table.Range, size int64, random *rand.Rand) {
	d.bytesSeen += float64(size + 1)
	for i := range probeCount {
		if d.bytesSeen > d.replaceAt[i] {
			column.values[i] = between(column.stored, bounds, random.Float64())
			column.hasBounds = true
			// A pick outlasts a growth of the total from t to u with the chance t/u.
			d.replaceAt[i] = d.bytesSeen / random.Float64()
		}
	}
}

// Middle returns the value half way through a range.
func Middle(stored parquet.Type, bounds *table.Range) table.Bound {
	return between(stored, bounds, 0.5)
}

// between returns the value a fraction of the way through a range.
func between(stored parquet.Type, bounds *table.Range, fraction float64) table.Bound {
	if stored.Logical == parquet.String {
		return table.Bound{Text: textBetween(bounds.Min.Text, bounds.Max.Text, fraction)}
	}
	low := bounds.Min.Number
	high := bounds.Max.Number
	number := low*(1-fraction) + high*fraction
	if !stored.IsFloat() && stored.Logical != parquet.Decimal {
		number = math.Round(number)
	}
	return table.Bound{Number: min(max(number, low), high)}
}

// textBetween takes the eight bytes after the shared prefix as a number.
func textBetween(low, high []byte, fraction float64) []byte {
	shared := parquet.SharedPrefix(low, high)
	from := parquet.PrefixKey(low[len(shared):])
	to := parquet.PrefixKey(high[len(shared):])
	text := binary.BigEndian.AppendUint64(bytes.Clone(shared), from+uint64(fraction*float64(to-from)))
	if bytes.Compare(text, low) < 0 || bytes.Compare(text, high) > 0 {
		return bytes.Clone(low)
	}
	return text
}

// HasBounds reports whether any file had bounds in a column.
func (p *Probes) HasBounds(column int) bool { return p.columns[column].hasBounds }

// mustRead reports whether a query for a probe cannot skip a file with those bounds.
func (c *columnProbes) mustRead(probe int, bounds *table.Range) bool {
	value := &c.values[probe]
	switch {
	case !bounds.Known || !c.hasBounds:
		return true
	case c.stored.Logical == parquet.String:
		return bytes.Compare(bounds.Min.Text, value.Text) <= 0 && bytes.Compare(value.Text, bounds.Max.Text) <= 0
	default:
		return bounds.Min.Number <= value.Number && value.Number <= bounds.Max.Number
	}
}

// A Group is files that a plan sorts together.
type Group struct {
	// Share is, by column, how much of the group a query is expected to read afterwards.
	Share []float64
}

// A tally is what one column's probes read of one group. A plan may have a
// group for each of many partitions, so it is small.
type tally struct {
	bytes     float64
	bytesRead float64

	// readers has a bit for each probe that reads any of the group's files.
	readers [probeCount / 64]uint64
}

func (t *tally) add(column *columnProbes, bounds *table.Range, size int64) {
	t.bytes += float64(size)
	for probe := range probeCount {
		if column.mustRead(probe, bounds) {
			t.bytesRead += float64(size)
			t.readers[probe/64] |= 1 << (probe % 64)
		}
	}
}

// Shares returns each column's share now, and as expected once the groups are
// sorted. groupOf gives a file's group by its path, or nil.
func (p *Probes) Shares(ctx context.Context, files table.BoundsReader, groupOf func(path []byte) *Group) (now, after []float64, err error) {
	tallies := make([]map[*Group]*tally, len(p.columns))
	for column := range tallies {
		tallies[column] = map[*Group]*tally{}
	}
	err = files.ReadBounds(ctx, p.fields, func(file *table.FileBounds) {
		group := groupOf(file.Path)
		for column, byGroup := range tallies {
			if byGroup[group] == nil {
				byGroup[group] = new(tally)
			}
			byGroup[group].add(&p.columns[column], &file.Ranges[column], file.Size)
		}
	})
	now = make([]float64, len(p.columns))
	after = make([]float64, len(p.columns))
	for column, byGroup := range tallies {
		now[column], after[column] = sharesOf(column, byGroup)
	}
	return now, after, err
}

func sharesOf(column int, byGroup map[*Group]*tally) (now, after float64) {
	var total float64
	for group, counted := range byGroup {
		total += counted.bytes * probeCount
		now += counted.bytesRead
		if group == nil {
			after += counted.bytesRead
			continue
		}
		for _, word := range counted.readers {
			after += float64(bits.OnesCount64(word)) * counted.bytes * group.Share[column]
		}
	}
	return now / max(total, 1), after / max(total, 1)
}
