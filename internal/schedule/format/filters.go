package format

import (
	"context"

	"github.com/maintainer/maintainer/internal/queries/filter"
)

// FilterHistory is a Table whose commits say which rows each write looked for.
type FilterHistory interface {
	// WriteFilters returns the scans of the deletes, updates and merges from a version on, and the version to go on from.
	WriteFilters(ctx context.Context, from int64) (scans []filter.Dated, next int64, err error)
}
