package savings

import (
	"time"

	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/text/units"
)

// TrendDays is how many days in UTC a trend covers, today included.
const TrendDays = 30

// A Trend is the part of a table's history that the status page draws. Both lists have the oldest first.
type Trend struct {
	// Days leaves out those without a recorded pass.
	Days []Day `json:"days"`

	// Sizes has the live files before and after each pass.
	Sizes []Point `json:"sizes"`

	ReadShares []reports.ReadShare `json:"read_shares,omitempty"`
}

// A Day is what passes did in the day that begins at Day.
type Day struct {
	Day time.Time `json:"day"`
	Totals
}

// A Point is a table's size at one time.
type Point struct {
	At time.Time `json:"at"`
	Size
}

// TrendStart is when the trend that ends now begins.
func TrendStart(now time.Time) time.Time { return DayOf(now).Add(-(TrendDays - 1) * units.Day) }

// TrendOf takes entries with the oldest first.
func TrendOf(entries []Entry, now time.Time) *Trend {
	trend := &Trend{Days: []Day{}, Sizes: []Point{}}
	for _, entry := range entries {
		if entry.At.Before(TrendStart(now)) {
			continue
		}
		day := DayOf(entry.At)
		if len(trend.Days) == 0 || !trend.Days[len(trend.Days)-1].Day.Equal(day) {
			trend.Days = append(trend.Days, Day{Day: day})
		}
		trend.Days[len(trend.Days)-1].Add(entry.Totals)
		trend.Sizes = append(trend.Sizes, entry.points()...)
		trend.ReadShares = joinShares(trend.ReadShares, entry.ReadShares)
	}
	return trend
}

func (e Entry) points() []Point {
	if e.Live == nil {
		return nil
	}
	after := Point{At: e.At, Size: *e.Live}
	// A day's passes have others' writes between them, so their sums do not tell what came before.
	isOnePass := e.Summary != ""
	if !isOnePass || e.Commits == 0 {
		return []Point{after}
	}
	before := after
	before.Files += e.FilesRemoved - e.FilesAdded
	before.Bytes += e.BytesRemoved - e.BytesAdded
	return []Point{before, after}
}

// A Calendar has the totals of each day of a trend, for any number of tables.
type Calendar [TrendDays]Day

// CalendarOf adds up trends, any of which may be nil.
func CalendarOf(now time.Time, trends ...*Trend) (calendar Calendar) {
	start := TrendStart(now)
	for i := range calendar {
		calendar[i].Day = start.AddDate(0, 0, i)
	}
	for _, trend := range trends {
		if trend == nil {
			continue
		}
		for _, day := range trend.Days {
			if i := day.Day.Sub(start) / units.Day; 0 <= i && i < TrendDays {
				calendar[i].Add(day.Totals)
			}
		}
	}
	return calendar
}

// Sum adds up all the days.
func (c Calendar) Sum() (totals Totals) {
	for _, day := range c {
		totals.Add(day.Totals)
	}
	return totals
}
