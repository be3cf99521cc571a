// Package age says which values of a column are older than a limit. A date, or a
// text such as 2030-01, stands for a whole period, and is old only once all of that is.
package age

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/maintainer/maintainer/internal/parquet"
	"github.com/maintainer/maintainer/internal/table/predicate"
	"github.com/maintainer/maintainer/internal/table/scalar"
	"github.com/maintainer/maintainer/internal/table/schema"
	"github.com/maintainer/maintainer/internal/text/invalid"
	"github.com/maintainer/maintainer/internal/text/units"
)

// A Rule is what a policy says about the age of rows.
type Rule struct {
	Column string
	After  time.Duration

	// Format is "" for a column of dates or timestamps, and for text in ISO 8601.
	Format string

	// Zone is that of the values which name none.
	Zone *time.Location
}

// A Class is what one value is.
type Class int

// The classes of value. Only a row with an Old one expires.
const (
	Young Class = iota
	Old

	// Unfit is no time in the rule's format.
	Unfit

	// Swapped is Unfit, but would fit with its day and month the other way round.
	Swapped
)

// A Limit is a Rule for one table at one time. It is safe for concurrent use.
type Limit struct {
	Field *schema.Field
	Type  parquet.Type

	// Cutoff is the instant before which rows are old.
	Cutoff time.Time

	// wallClock is what clocks in the rule's zone show at the Cutoff, as a time in UTC.
	wallClock time.Time

	// A column that counts days or parts of a second has no pattern, and is old below firstYoung.
	isCount    bool
	firstYoung int64

	// epochPerSecond is 0 unless the column has plain numbers that count from 1970.
	epochPerSecond int64

	pattern *predicate.PeriodPattern
}

// At fails where the rule does not suit the table's columns.
func (r Rule) At(now time.Time, columns *schema.Schema) (*Limit, error) {
	field, err := columns.Find(r.Column)
	if err != nil {
		return nil, invalid.Mark(fmt.Errorf("expire.column: %w", err))
	}
	l := &Limit{Field: field, Cutoff: now.Add(-r.After).UTC().Truncate(time.Second)}
	l.Type, _ = field.Primitive()
	l.wallClock = earliestWallClock(l.Cutoff.In(cmp.Or(r.Zone, time.UTC)))
	if err := l.useFormat(r.Format); err != nil {
		return nil, invalid.Mark(fmt.Errorf("the column %s has the type %s, %w", field.Path(), field.Type, err))
	}
	return l, nil
}

// earliestWallClock is the least that clocks show from an instant on. Where they are about
// to go back, a value of the repeated hour may be of either, and so counts as the later.
func earliestWallClock(instant time.Time) time.Time {
	shown := func(t time.Time) time.Time {
		_, offset := t.Zone()
		return t.UTC().Add(time.Duration(offset) * time.Second)
	}
	_, change := instant.ZoneBounds()
	if !change.IsZero() && shown(change).Before(shown(instant)) {
		return shown(change)
	}
	return shown(instant)
}

// Classify takes a value that is not null, as we store the column's type.
func (l *Limit) Classify(value []byte) Class {
	switch {
	case l.isCount:
		count := parquet.Integer(value)
		if l.mayBeInAnotherUnit(count, count) {
			return Unfit
		}
		return oldIf(count < l.firstYoung)
	case l.pattern != nil:
		return l.classifyByPattern(l.Spell(value))
	default:
		return l.classifyISO(string(value))
	}
}

// mayBeInAnotherUnit reports whether a range of plain numbers has one that is unlikely to count what the format says.
// Today's time in a coarser unit falls in 1970, and in a finer one after the year 9999.
func (l *Limit) mayBeInAnotherUnit(least, greatest int64) bool {
	if l.epochPerSecond == 0 {
		return false
	}
	hasCoarserUnit := l.epochPerSecond > 1
	year := firstTrustedSecond * l.epochPerSecond
	return hasCoarserUnit && least < year && greatest > -year || greatest/l.epochPerSecond > lastTrustedSecond
}

// ClassifyText takes a partition's value as its table spells it.
func (l *Limit) ClassifyText(text string) Class {
	value, err := scalar.Parse(nil, l.Type, text)
	switch {
	case err != nil:
		return Unfit
	case l.Type.Logical == parquet.Timestamp && l.Type.UTC:
		// A writer that leaves the zone out may have meant UTC or the rule's zone, so the value must be old in both.
		return oldIf(l.Classify(value) == Old && l.classifyISO(text) == Old)
	default:
		return l.Classify(value)
	}
}

// Spell is for a column of text or numbers.
func (l *Limit) Spell(value []byte) string {
	if l.Type == parquet.StringType {
		return string(value)
	}
	return strconv.FormatInt(parquet.Integer(value), 10)
}

func (l *Limit) classifyByPattern(text string) Class {
	isNumber := l.Type != parquet.StringType
	if isNumber && !l.pattern.StartsWithFullYear() && len(text) == len(l.pattern.Spell(l.wallClock))-1 {
		text = "0" + text
	}
	start, err := l.pattern.Read(text)
	switch {
	case err == nil:
		return oldIf(start.Before(l.pattern.Start(l.wallClock)))
	case l.pattern.FitsWithDayForMonth(text):
		return Swapped
	default:
		return Unfit
	}
}

func (l *Limit) classifyISO(text string) Class {
	value, err := scalar.Parse(nil, parquet.TimestampType(true), text)
	if err != nil {
		return Unfit
	}
	limit := l.wallClock
	switch {
	case scalar.HasZone(text):
		limit = l.Cutoff
	case !strings.Contains(text, ":"):
		limit = limit.Truncate(units.Day)
	}
	return oldIf(parquet.Integer(value) < limit.UnixMicro())
}

func oldIf(isOld bool) Class {
	if isOld {
		return Old
	}
	return Young
}

// String says which rows are old, as a condition such as "day < 2030-01-07".
func (l *Limit) String() string {
	return l.Field.Path() + " < " + l.firstYoungText()
}

func (l *Limit) firstYoungText() string {
	const wallClockLayout = "2006-01-02T15:04:05"
	switch {
	case l.pattern != nil:
		return l.pattern.Spell(l.wallClock)
	case l.Type.Logical == parquet.Date:
		return l.wallClock.Format(time.DateOnly)
	case l.Type.Logical == parquet.Signed:
		return strconv.FormatInt(l.firstYoung, 10)
	case l.Type.UTC:
		return l.Cutoff.Format(time.RFC3339)
	default:
		return l.wallClock.Format(wallClockLayout)
	}
}
