package age

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/maintainer/maintainer/internal/parquet"
	"github.com/maintainer/maintainer/internal/table/predicate"
	"github.com/maintainer/maintainer/internal/table/scalar"
	"github.com/maintainer/maintainer/internal/text/suggest"
)

// epochUnits are the formats of a number that counts from 1970, with how many it counts in a second.
var epochUnits = map[string]int64{"epoch_seconds": 1, "epoch_millis": 1_000, "epoch_micros": 1_000_000}

// CheckFormat fails for a format that suits no column.
func CheckFormat(format string) error {
	if format == "" || epochUnits[format] != 0 {
		return nil
	}
	if strings.HasPrefix(format, "epoch") {
		return fmt.Errorf("%q is not a format; %s", format, suggest.Among(format, slices.Sorted(maps.Keys(epochUnits))))
	}
	_, err := predicate.ParsePeriodPattern(format)
	return err
}

// useFormat returns an error that reads on from the column's type.
func (l *Limit) useFormat(format string) error {
	isTime := l.Type.Logical == parquet.Date || l.Type.Logical == parquet.Timestamp
	switch {
	case isTime && format != "":
		return errors.New("which needs no format; remove expire.format")
	case isTime:
		l.isCount = true
		l.firstYoung = l.firstYoungTime()
		return nil
	case l.Type.Logical == parquet.Signed:
		return l.useNumberFormat(format)
	case l.Type != parquet.StringType:
		return errors.New("and expire needs dates, timestamps, text or whole numbers; choose another as expire.column")
	case epochUnits[format] != 0:
		return fmt.Errorf("and %s is only for numbers; give expire.format a pattern such as yyyy-MM-dd", format)
	case format == "":
		return nil
	default:
		return l.usePattern(format)
	}
}

func (l *Limit) firstYoungTime() int64 {
	switch {
	case l.Type.Logical == parquet.Date:
		return scalar.FloorDiv(l.wallClock.Unix(), scalar.SecondsPerDay)
	case l.Type.UTC:
		return l.Cutoff.Unix() * l.Type.PerSecond
	default:
		return l.wallClock.Unix() * l.Type.PerSecond
	}
}

func (l *Limit) useNumberFormat(format string) error {
	const examples = "such as yyyyMMdd or epoch_millis"
	if format == "" {
		return errors.New("so say how it spells a time, with --format or expire.format, " + examples)
	}
	if perSecond := epochUnits[format]; perSecond != 0 {
		l.isCount = true
		l.epochPerSecond = perSecond
		l.firstYoung = l.Cutoff.Unix() * perSecond
		return nil
	}
	if err := l.usePattern(format); err != nil {
		return err
	}
	if _, err := strconv.ParseUint(l.pattern.Spell(l.wallClock), 10, 63); err != nil {
		return fmt.Errorf("and no number fits %s; give expire.format one %s", format, examples)
	}
	return nil
}

func (l *Limit) usePattern(format string) (err error) {
	l.pattern, err = predicate.ParsePeriodPattern(format)
	if err != nil {
		return fmt.Errorf("and %w", err)
	}
	return nil
}
