package age

import (
	"bytes"

	"github.com/maintainer/maintainer/internal/parquet"
	"github.com/maintainer/maintainer/internal/table/scalar"
)

// Bounds are what a table records of one file's values. The zero value says nothing.
type Bounds struct {
	// Min and Max are as we store the column's type, or nil. They may be wider than
	// the values, a timestamp may be rounded either way, and a text cut short.
	Min, Max []byte

	// ZoneIsInDoubt means that the timestamps may be off by any zone's offset.
	ZoneIsInDoubt bool

	HasNoNulls, HasOnlyNulls bool
}

// A Verdict is what becomes of a file.
type Verdict uint8

// The verdicts. The zero value claims nothing.
const (
	MustBeRead Verdict = iota
	Stays
	Goes
)

const (
	// Writers cut a timestamp's bounds to milliseconds or seconds, and not all round outwards.
	roundingSeconds = 1

	greatestOffsetSeconds = 18 * 60 * 60

	// Some writers record milliseconds as microseconds, which puts every date in 1970.
	firstTrustedSecond = 365 * scalar.SecondsPerDay

	// This ends the year 9999. Nanoseconds that are taken for microseconds lie far beyond it.
	lastTrustedSecond = 253_402_300_799
)

// Judge says what a file's bounds prove.
func (l *Limit) Judge(bounds Bounds) Verdict {
	switch {
	case bounds.HasOnlyNulls:
		return Stays
	case bounds.Min == nil:
		return MustBeRead
	case l.isCount:
		return l.judgeCounts(bounds)
	case l.sortsAfterLimit(bounds.Min):
		return Stays
	}
	// Between two numbers that fit a pattern there are others that do not, and a text may be cut short.
	isOneNumber := l.Type != parquet.StringType && bytes.Equal(bounds.Min, bounds.Max)
	if isOneNumber && bounds.HasNoNulls && l.Classify(bounds.Min) == Old {
		return Goes
	}
	return MustBeRead
}

func (l *Limit) judgeCounts(bounds Bounds) Verdict {
	if bounds.Max == nil {
		return MustBeRead
	}
	least := parquet.Integer(bounds.Min)
	greatest := parquet.Integer(bounds.Max)
	var slack int64
	isPlausible := least <= greatest && !l.mayBeInAnotherUnit(least, greatest)
	if l.Type.Logical == parquet.Timestamp {
		perSecond := l.Type.PerSecond
		slack = roundingSeconds * perSecond
		if bounds.ZoneIsInDoubt {
			slack += greatestOffsetSeconds * perSecond
		}
		isPlausible = isPlausible && greatest >= firstTrustedSecond*perSecond && least/perSecond <= lastTrustedSecond
	}
	switch {
	case !isPlausible:
		return MustBeRead
	case least >= l.firstYoung+slack:
		return Stays
	case greatest < l.firstYoung-slack && bounds.HasNoNulls:
		return Goes
	default:
		return MustBeRead
	}
}

// sortsAfterLimit reports that no value from this one on is old. It holds for the start of a text too.
func (l *Limit) sortsAfterLimit(least []byte) bool {
	if l.pattern == nil || !l.pattern.IsOrdered() || l.Classify(least) != Young {
		return false
	}
	// A number that has lost a leading zero sorts before longer ones that are older.
	return l.Type == parquet.StringType || l.pattern.StartsWithFullYear()
}
