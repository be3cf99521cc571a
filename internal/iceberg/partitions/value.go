package partitions

import (
	"bytes"
	"strings"
	"time"

	"github.com/maintainer/maintainer/internal/iceberg/values"
	"github.com/maintainer/maintainer/internal/parquet"
	"github.com/maintainer/maintainer/internal/table/scalar"
)

// A Value is what a partition has in one field.
type Value struct {
	field field

	// Plain is nil for null.
	Plain []byte
}

// Values reads a manifest entry's partition, in the order of the spec's fields.
func (s *Spec) Values(tuple map[int]any) ([]Value, error) {
	key, err := s.Key(tuple)
	if err != nil {
		return nil, err
	}
	all := make([]Value, len(s.fields))
	for i, plain := range valuesIn(key) {
		all[i] = Value{field: s.fields[i], Plain: plain}
	}
	return all, nil
}

// Name is that of the partition field.
func (v Value) Name() string { return v.field.Name }

// Type is that of Plain.
func (v Value) Type() parquet.Type { return v.field.stored }

// SourceID is the id of the column that the value derives from.
func (v Value) SourceID() int { return v.field.SourceID }

// IsVoid means that the value says nothing of the rows.
func (v Value) IsVoid() bool { return v.field.isVoid() }

func (v Value) String() string {
	if v.Plain == nil {
		return v.field.Name + "=null"
	}
	return v.field.Name + "=" + v.field.text(v.Plain)
}

// Admits returns a test of whether a column's value, which is not null, belongs in the
// partition. It returns nil where we cannot tell. The test is not safe for concurrent use.
func (v Value) Admits(source parquet.Type) func(value []byte) bool {
	if v.Plain == nil {
		return func([]byte) bool { return false }
	}
	name := v.field.Transform
	if name == "identity" || strings.HasPrefix(name, "truncate") {
		return v.admitsOfOwnType(source)
	}
	transform := values.SortTransform(name, source)
	if transform == nil {
		return nil
	}
	// SortTransform counts years and months from the year 0, and months from 1.
	origin := map[string]int64{"year": firstYear, "month": 12*firstYear + 1}[name]
	stated := parquet.Integer(v.Plain)
	var result []byte
	return func(value []byte) bool {
		result = transform.Append(result[:0], value)
		actual := parquet.Integer(result) - origin
		// Iceberg up to 0.10 put times before 1970 in the next period, and readers allow for that.
		return actual == stated || (actual < 0 && actual+1 == stated)
	}
}

func (v Value) admitsOfOwnType(source parquet.Type) func([]byte) bool {
	// The spec's schema may be older than a promotion of the column.
	stated, ok := values.Decode(source, values.Encode(v.field.stored, v.Plain))
	if !ok {
		return nil
	}
	if v.field.Transform == "identity" {
		return func(value []byte) bool { return source.Compare(value, stated) == 0 }
	}
	transform := values.SortTransform(v.field.Transform, source)
	if transform == nil {
		return nil
	}
	wanted := transform.Append(nil, stated)
	var result []byte
	return func(value []byte) bool {
		result = transform.Append(result[:0], value)
		return bytes.Equal(result, wanted)
	}
}

// Span returns the first and the last value of a column that belong in the partition, whose own value is not null.
// It is false for a transform that does not keep values in order, or that we cannot turn back.
func (v Value) Span(source parquet.Type) (first, last []byte, isKnown bool) {
	if v.Plain == nil {
		return nil, nil, false
	}
	if v.field.Transform == "identity" {
		// The spec's schema may be older than a promotion of the column.
		value, ok := values.Decode(source, values.Encode(v.field.stored, v.Plain))
		return value, value, ok
	}
	start, end, isPeriod := v.period()
	if !isPeriod {
		return nil, nil, false
	}
	count := func(instant time.Time) int64 {
		if source.Logical == parquet.Date {
			return instant.Unix() / scalar.SecondsPerDay
		}
		return instant.Unix() * source.PerSecond
	}
	return scalar.AppendInteger(nil, source, count(start)), scalar.AppendInteger(nil, source, count(end)-1), true
}

// period leaves out the times before 1970, which Iceberg up to 0.10 put in the wrong one, and those that nanoseconds cannot count.
func (v Value) period() (start, end time.Time, isKnown bool) {
	const lastYear = 2261
	startOf, isPeriod := map[string]func(n int) time.Time{
		"year":  func(n int) time.Time { return time.Date(firstYear+n, 1, 1, 0, 0, 0, 0, time.UTC) },
		"month": func(n int) time.Time { return time.Date(firstYear, time.Month(1+n), 1, 0, 0, 0, 0, time.UTC) },
		"day":   func(n int) time.Time { return time.Date(firstYear, 1, 1+n, 0, 0, 0, 0, time.UTC) },
		"hour":  func(n int) time.Time { return time.Date(firstYear, 1, 1, n, 0, 0, 0, time.UTC) },
	}[v.field.Transform]
	if !isPeriod {
		return start, end, false
	}
	n := int(parquet.Integer(v.Plain))
	return startOf(n), startOf(n + 1), n > 0 && startOf(n+1).Year() <= lastYear
}
