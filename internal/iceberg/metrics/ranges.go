package metrics

import (
	"math"

	"github.com/apache/iceberg-go"
	"github.com/maintainer/maintainer/internal/iceberg/values"
	"github.com/maintainer/maintainer/internal/parquet"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/internal/table/schema"
)

// Ranges returns where a file's values lie in some columns, by its entry's bounds.
func Ranges(file iceberg.DataFile, columns []*schema.Field) []table.Range {
	lower := file.LowerBoundValues()
	upper := file.UpperBoundValues()
	ranges := make([]table.Range, len(columns))
	for i, column := range columns {
		low, hasLow := boundOf(column, lower)
		high, hasHigh := boundOf(column, upper)
		if hasLow && hasHigh {
			ranges[i] = table.Range{Known: true, Min: low, Max: high}
		}
	}
	return ranges
}

func boundOf(column *schema.Field, bounds map[int][]byte) (table.Bound, bool) {
	t, isPrimitive := column.Primitive()
	encoded, isRecorded := bounds[int(column.ID)]
	if !isPrimitive || !isRecorded || t.Logical == parquet.Spatial {
		return table.Bound{}, false
	}
	plain, ok := values.Decode(t, encoded)
	if !ok {
		return table.Bound{}, false
	}
	bound := table.BoundOf(t, plain)
	return bound, !math.IsNaN(bound.Number) && !math.IsInf(bound.Number, 0)
}
