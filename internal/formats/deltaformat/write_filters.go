package deltaformat

import (
	"context"

	"github.com/maintainer/maintainer/internal/deltalog/writefilters"
	"github.com/maintainer/maintainer/internal/queries/filter"
)

// WriteFilters implements format.FilterHistory.
func (t *Table) WriteFilters(ctx context.Context, from int64) ([]filter.Dated, int64, error) {
	return writefilters.Read(ctx, t.state, from)
}
