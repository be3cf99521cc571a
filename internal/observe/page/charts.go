package page

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/maintainer/maintainer/internal/observe/savings"
	"github.com/maintainer/maintainer/internal/text/units"
)

// Every chart is drawn in a box of this size, which the page stretches.
const (
	chartWidth  = 300.0
	chartHeight = 100.0

	dayFormat    = "Jan 2"
	minuteFormat = "Jan 2 15:04"
)

// A chart has either bars or a line. Its scale goes from zero to Top.
type chart struct {
	ID, Title string
	Top       string
	From, To  string

	Bars []mark
	Line string

	// Spots lie over the line, and say what it shows there.
	Spots []mark
}

// A mark is a rectangle with a tooltip.
type mark struct {
	X, Y, Width, Height float64
	Label               string
}

// dailyCharts returns none for a time in which nothing was changed.
func dailyCharts(calendar savings.Calendar) []chart {
	if !calendar.Sum().HasChanges() {
		return nil
	}
	fewerFiles := func(day savings.Day) int64 { return max(day.FilesRemoved-day.FilesAdded, 0) }
	bytesFreed := func(day savings.Day) int64 { return day.BytesFreed }
	return []chart{
		barChart("fewer-files", "Fewer files to open, each day", calendar, fewerFiles, units.Number[int64]),
		barChart("freed", "Storage freed, each day", calendar, bytesFreed, units.Size),
	}
}

func barChart(id, title string, calendar savings.Calendar, valueOf func(savings.Day) int64, spell func(int64) string) chart {
	var top int64
	for _, day := range calendar {
		top = max(top, valueOf(day))
	}
	c := chart{ID: id, Title: title, Top: spell(top), From: calendar[0].Day.Format(dayFormat), To: "today"}
	const slot = chartWidth / savings.TrendDays
	for i, day := range calendar {
		value := valueOf(day)
		if value == 0 {
			continue
		}
		// A least height keeps a small day visible.
		height := max(heightOf(value, top), 1.5)
		label := day.Day.Format(dayFormat) + ": " + spell(value)
		c.Bars = append(c.Bars, mark{X: slot*float64(i) + 1, Y: chartHeight - height, Width: slot - 2, Height: height, Label: label})
	}
	return c
}

// sizeCharts returns none where the points span no time.
func sizeCharts(points []savings.Point) []chart {
	if len(points) < 2 || !points[len(points)-1].At.After(points[0].At) {
		return nil
	}
	return []chart{
		lineChart("files-over-time", "Live files", points, func(p savings.Point) int64 { return p.Files }, units.Number[int64]),
		lineChart("size-over-time", "Size", points, func(p savings.Point) int64 { return p.Bytes }, units.Size),
	}
}

func lineChart(id, title string, points []savings.Point, valueOf func(savings.Point) int64, spell func(int64) string) chart {
	highest := slices.MaxFunc(points, func(a, b savings.Point) int { return cmp.Compare(valueOf(a), valueOf(b)) })
	top := valueOf(highest)
	start := points[0].At
	end := points[len(points)-1].At
	c := chart{ID: id, Title: title, Top: spell(top), From: inUTC(start, minuteFormat), To: inUTC(end, minuteFormat)}

	// A margin keeps a drop at either end off the frame.
	const margin, spotWidth = 4.0, 6.0
	var line []string
	for _, point := range points {
		x := margin + (chartWidth-2*margin)*float64(point.At.Sub(start))/float64(end.Sub(start))
		y := chartHeight - heightOf(valueOf(point), top)
		line = append(line, fmt.Sprintf("%.1f,%.1f", x, y))
		label := inUTC(point.At, minuteFormat) + ": " + spell(valueOf(point))
		c.Spots = append(c.Spots, mark{X: x - spotWidth/2, Y: y - spotWidth, Width: spotWidth, Height: 2 * spotWidth, Label: label})
	}
	c.Line = strings.Join(line, " ")
	return c
}

func heightOf(value, top int64) float64 {
	return chartHeight * float64(max(value, 0)) / float64(max(top, 1))
}

func inUTC(at time.Time, format string) string { return at.UTC().Format(format) + " UTC" }
