package zorder

import (
	"slices"

	"github.com/maintainer/maintainer/internal/parquet"
	"github.com/maintainer/maintainer/internal/table/schema"
)

// A term is one part of a linear sort's order.
type term struct {
	schema.SortKey

	// column is the field's place among the key columns, and kind the type that is compared.
	column int
	kind   parquet.Type

	// partsZeros puts -0 before 0, as a table's own order requires.
	partsZeros bool
}

// termsOf returns the terms of the table's own order, or for nil the keys ascending with nulls first.
func termsOf(keys []*schema.Field, own *schema.SortOrder) []term {
	var terms []term
	if own == nil {
		for i, key := range keys {
			terms = append(terms, term{column: i, kind: *key.Stored})
		}
		return terms
	}
	for _, key := range own.Keys {
		kind := *key.Field.Stored
		if key.Transform != nil {
			kind = key.Transform.Result
		}
		terms = append(terms, term{SortKey: key, column: slices.Index(keys, key.Field), kind: kind, partsZeros: kind.IsFloat()})
	}
	return terms
}
