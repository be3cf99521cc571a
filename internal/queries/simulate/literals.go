package simulate

import (
	"math"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/maintainer/maintainer/internal/parquet"
	"github.com/maintainer/maintainer/internal/queries/filter"
	"github.com/maintainer/maintainer/internal/queries/workload"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/internal/table/scalar"
	"github.com/maintainer/maintainer/internal/table/schema"
)

// match finds which rows a term with literals matches. This is the last use of those literals.
func (m *model) match(field *schema.Field, term filter.Term) workload.Match {
	c := m.columnOf(field)
	var found workload.Match
	switch {
	case c == nil || len(c.scale.values) == 0:
	case term.Op.IsEquality():
		found = c.matchValues(term)
	case term.Op == filter.Prefix:
		found = c.matchPrefix(term.Values[0])
	default:
		found = c.matchRange(term)
	}
	if term.Op == filter.In {
		found.Values = term.Count
	}
	return found
}

func (c *column) matchValues(term filter.Term) workload.Match {
	first, last := 1.0, 0.0
	var share float64
	for _, literal := range term.Values {
		value, isKnown := c.valueOf(literal)
		if !isKnown {
			return workload.Match{}
		}
		from, to := c.scale.placesOf(value)
		share += to - from
		first = min(first, (from+to)/2)
		last = max(last, (from+to)/2)
	}
	if last < first {
		return workload.Match{}
	}
	// Only the first values of a long list were kept.
	share = min(share*float64(term.Count)/float64(len(term.Values)), 1)
	span := min((last-first)*float64(term.Count-1)/float64(max(len(term.Values)-1, 1)), 1)
	return workload.NewMatch(first, share, span)
}

func (c *column) matchPrefix(prefix filter.Literal) workload.Match {
	if !prefix.IsKnown || c.kind != parquet.StringType {
		return workload.Match{}
	}
	low := c.clipped(table.Bound{Text: []byte(prefix.Text)})
	from, _ := c.scale.placesOf(low)
	to, _ := c.scale.placesOf(table.Bound{Text: append(low.Text, 0xff)})
	return workload.NewMatch(from, to-from, 0)
}

func (c *column) matchRange(term filter.Term) workload.Match {
	from, to := 0.0, 1.0
	lowIsKnown, highIsKnown := true, true
	if term.Op != filter.Below {
		from, lowIsKnown = c.placeOfEnd(term.Low, term.Low.Excluded, term.ByDay)
	}
	if term.Op != filter.Above {
		to, highIsKnown = c.placeOfEnd(term.High, !term.High.Excluded, term.ByDay)
	}
	if !lowIsKnown || !highIsKnown {
		return workload.Match{}
	}
	return workload.NewMatch(from, max(to-from, 0), 0)
}

// placeOfEnd returns the place in the order that is before a value's rows, or else after them.
func (c *column) placeOfEnd(literal filter.Literal, isAfter, byDay bool) (place float64, isKnown bool) {
	value, isKnown := c.valueOf(literal)
	if isAfter && byDay && c.kind.Logical == parquet.Timestamp {
		value.Number += scalar.MicrosPerDay - 1
	}
	from, to := c.scale.placesOf(value)
	if isAfter {
		return to, isKnown
	}
	return from, isKnown
}

// valueOf reads a literal as an engine would for the column's type.
func (c *column) valueOf(literal filter.Literal) (value table.Bound, isKnown bool) {
	text := literal.Text
	switch {
	case !literal.IsKnown:
		return table.Bound{}, false
	case c.kind == parquet.StringType:
		return c.clipped(table.Bound{Text: []byte(text)}), true
	case c.kind.Logical == parquet.UUID:
		id, err := uuid.Parse(text)
		return table.BoundOf(c.kind, id[:]), err == nil
	case c.kind == parquet.BooleanType:
		truth, err := strconv.ParseBool(text)
		if truth {
			value.Number = 1
		}
		return value, err == nil
	}
	// Iceberg's scans spell a date or a time as the number that is stored.
	if number, err := strconv.ParseFloat(strings.TrimSpace(text), 64); err == nil {
		return table.Bound{Number: number}, !math.IsNaN(number)
	}
	instant, err := scalar.Parse(nil, parquet.TimestampType(true), strings.TrimSuffix(text, " UTC"))
	if err != nil {
		return table.Bound{}, false
	}
	micros := float64(parquet.Integer(instant))
	if c.kind.Logical == parquet.Date {
		return table.Bound{Number: micros / scalar.MicrosPerDay}, true
	}
	return table.Bound{Number: micros}, c.kind.Logical == parquet.Timestamp
}
