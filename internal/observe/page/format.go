package page

import (
	"fmt"
	"html/template"
	"slices"
	"strings"
	"time"

	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/observe/savings"
	"github.com/maintainer/maintainer/internal/observe/status"
	"github.com/maintainer/maintainer/internal/prices"
	"github.com/maintainer/maintainer/internal/text/printable"
	"github.com/maintainer/maintainer/internal/text/units"
	"github.com/maintainer/maintainer/internal/version"
)

var templateFuncs = template.FuncMap{
	"size":    units.Size,
	"number":  units.Number[int64],
	"count":   units.Number[int],
	"line":    printable.Line,
	"lines":   func(text string) string { return printable.Lines(text, "") },
	"brief":   brief,
	"tone":    func(t *status.Table) string { return [...]string{"good", "waiting", "refused", "bad"}[t.Trouble()] },
	"when":    relative,
	"stamp":   func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
	"bars":    barsOf,
	"release": version.Number,
	"seconds": units.Seconds,
	"money":   func(amount float64, currency string) string { return printable.Line(prices.Spell(amount, currency)) },
	"percent": func(share float64) string { return fmt.Sprintf("%.3g%%", 100*share) },
	"now":     time.Now,
	"clock":   func(t time.Time) string { return inUTC(t, time.DateTime) },
	"days":    func() int { return savings.TrendDays },
	"refresh": func() int { return refreshSeconds },
}

// refreshSeconds is how often a page loads itself again.
const refreshSeconds = 30

// briefRunes is enough for a file's name and a cause.
const briefRunes = 400

// brief gives the start of an error's first line, for the list of tables.
func brief(text string) string {
	first, _, _ := strings.Cut(text, "\n")
	short := fmt.Sprintf("%.*s", briefRunes, first)
	if short != text {
		short += " …"
	}
	return printable.Line(short)
}

func relative(t time.Time) string {
	d := time.Until(t).Round(time.Second)
	switch {
	case d > 0:
		return "in " + units.Duration(d)
	case d < 0:
		return units.Duration(-d) + " ago"
	default:
		return "now"
	}
}

// A bar is one class of a histogram that is barHeight high.
type bar struct {
	Label        string
	Files        int64
	X, Y, Height int
}

const (
	barHeight  = 20
	barSpacing = 7
)

func barsOf(health *reports.Health) []bar {
	most := max(slices.Max(health.Sizes[:]), 1)
	bars := make([]bar, len(health.Sizes))
	for class, files := range health.Sizes {
		// Rounding up keeps a class of a few files visible.
		height := int((files*barHeight + most - 1) / most)
		bars[class] = bar{Label: sizeClassLabel(class), Files: files, X: barSpacing * class, Y: barHeight - height, Height: height}
	}
	return bars
}

func sizeClassLabel(class int) string {
	if class < len(reports.SizeBounds) {
		return "< " + units.Size(reports.SizeBounds[class])
	}
	return "≥ " + units.Size(reports.SizeBounds[class-1])
}
