package predicate

import (
	"fmt"
	"slices"
	"time"
)

// A PeriodPattern spells whole periods of time, such as the days of yyyyMMdd.
type PeriodPattern struct {
	pattern *pattern

	// finest is the smallest part of a time that the pattern has.
	finest int
}

// ParsePeriodPattern fails unless each text of the pattern names one period.
func ParsePeriodPattern(source string) (*PeriodPattern, error) {
	parsed, err := parsePattern(source)
	if err != nil {
		return nil, err
	}
	p := &PeriodPattern{pattern: parsed}
	for _, field := range parsed.fields {
		p.finest = max(p.finest, field.part)
	}
	// With these two, a part that is missing or runs into the next does not come back as it was.
	for _, sample := range []time.Time{time.Date(2021, 2, 12, 2, 12, 2, 0, time.UTC), time.Date(2021, 12, 2, 12, 2, 12, 0, time.UTC)} {
		read, err := parsed.read(parsed.spell(sample))
		if err != nil || !read.Equal(p.Start(sample)) || len(parsed.fields) != p.finest-yearPart+1 {
			return nil, fmt.Errorf("the pattern %q does not name one year, month, day or time; write one such as yyyyMMdd, in which MM is the month and mm the minute", source)
		}
	}
	return p, nil
}

// Start returns the start of the period that holds a time, which is read as its own clock shows it.
func (p *PeriodPattern) Start(instant time.Time) time.Time {
	parts := partsOf(instant)
	copy(parts[p.finest+1:], startOfYear[p.finest+1:])
	// The start of a real time's period is a real time.
	start, _ := parts.instant()
	return start
}

// Read returns the start of the period that a text names.
func (p *PeriodPattern) Read(text string) (time.Time, error) { return p.pattern.read(text) }

// Spell names the period that holds a time.
func (p *PeriodPattern) Spell(instant time.Time) string { return p.pattern.spell(instant) }

// IsOrdered reports whether the pattern's texts sort as their periods do.
func (p *PeriodPattern) IsOrdered() bool {
	for i, field := range p.pattern.fields {
		if field.part != yearPart+i || field.digits == 1 {
			return false
		}
	}
	return true
}

// StartsWithFullYear reports whether no text of the pattern can begin with a zero that a number would lose.
func (p *PeriodPattern) StartsWithFullYear() bool {
	return p.pattern.fields[0] == patternFields["yyyy"]
}

// FitsWithDayForMonth reports whether a text names a period once its day is taken for its month.
func (p *PeriodPattern) FitsWithDayForMonth(text string) bool {
	if p.finest < dayPart {
		return false
	}
	swapped := *p.pattern
	swapped.fields = slices.Clone(swapped.fields)
	for i, field := range swapped.fields {
		switch field.part {
		case monthPart:
			swapped.fields[i].part = dayPart
		case dayPart:
			swapped.fields[i].part = monthPart
		}
	}
	_, err := swapped.read(text)
	return err == nil
}
