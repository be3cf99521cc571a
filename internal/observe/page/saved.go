package page

import (
	"slices"
	"time"

	"github.com/maintainer/maintainer/internal/observe/savings"
	"github.com/maintainer/maintainer/internal/observe/status"
)

// saved is what passes have done to some tables in the days of a trend. Its JSON fields are public.
type saved struct {
	Since time.Time `json:"since"`
	savings.Totals
	Estimate *savings.Estimate `json:"estimate,omitempty"`

	Charts []chart `json:"-"`
}

func savedBy(lake status.Lake, now time.Time, tables ...*status.Table) saved {
	trends := make([]*savings.Trend, len(tables))
	for i, t := range tables {
		trends[i] = t.Trend
	}
	calendar := savings.CalendarOf(now, trends...)
	totals := calendar.Sum()
	return saved{Since: calendar[0].Day, Totals: totals, Estimate: totals.Estimate(lake.Prices), Charts: dailyCharts(calendar)}
}

// sizesOf continues a table's recorded sizes with the one that was last seen.
func sizesOf(t *status.Table) []savings.Point {
	if t.Trend == nil || len(t.Trend.Sizes) == 0 {
		return nil
	}
	points := t.Trend.Sizes
	if t.Health == nil || !t.Seen.After(points[len(points)-1].At) {
		return points
	}
	latest := savings.Point{At: t.Seen, Size: savings.Size{Files: t.Health.Files, Bytes: t.Health.Bytes}}
	return append(slices.Clip(points), latest)
}
