package policies

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // containers often have no zone files
)

const minutesPerDay = 24 * 60

// A Window is the days and hours in which rewrites may run. Its zero value is always open.
type Window struct {
	text  string
	spans []span
}

// A span is in minutes after the midnight that begins one of its days. It may
// run into the next day.
type span struct {
	days       [7]bool
	start, end int
}

func (w Window) String() string { return cmp.Or(w.text, "always") }

// Open reports whether the window is open at a time, by that time's wall clock,
// and when it then closes. The zero time means never.
func (w Window) Open(at time.Time) (open bool, closes time.Time) {
	if !w.covers(at) {
		return false, time.Time{}
	}
	// Stepping through real minutes is right across daylight-saving changes.
	for minute := 1; w.spans != nil && minute <= 8*minutesPerDay; minute++ {
		if next := at.Truncate(time.Minute).Add(time.Duration(minute) * time.Minute); !w.covers(next) {
			return true, next
		}
	}
	return true, time.Time{}
}

func (w Window) covers(at time.Time) bool {
	minute, day := at.Hour()*60+at.Minute(), at.Weekday()
	return w.spans == nil || slices.ContainsFunc(w.spans, func(s span) bool {
		return s.days[day] && minute >= s.start && minute < s.end || s.days[(day+6)%7] && minute+minutesPerDay < s.end
	})
}

var spanForm = regexp.MustCompile(`^([a-z, -]*?)\s*(?:(\d\d?):(\d\d)\s*-\s*(\d\d?):(\d\d))?$`)

// parseWindow reads spans such as "Mon-Fri 01:00-05:00; Sat,Sun".
func parseWindow(text string) (Window, error) {
	w := Window{text: text}
	if strings.EqualFold(text, "always") {
		return w, nil
	}
	for part := range strings.SplitSeq(strings.ToLower(strings.ReplaceAll(text, "–", "-")), ";") {
		s, ok := parseSpan(strings.TrimSpace(part))
		if !ok {
			return w, fmt.Errorf("%q is not a window; write days, hours or both, as in \"Mon-Fri 01:00-05:00; Sat,Sun\"", text)
		}
		w.spans = append(w.spans, s)
	}
	return w, nil
}

func parseSpan(text string) (s span, ok bool) {
	parts := spanForm.FindStringSubmatch(text)
	if parts == nil || text == "" {
		return s, false
	}
	if s.end = minutesPerDay; parts[2] != "" {
		var n [4]int
		for i := range n {
			n[i], _ = strconv.Atoi(parts[2+i])
		}
		s.start, s.end = n[0]*60+n[1], n[2]*60+n[3]
		if n[1] > 59 || n[3] > 59 || s.start >= minutesPerDay || s.end > minutesPerDay || s.start == s.end {
			return s, false
		}
		if s.end < s.start {
			s.end += minutesPerDay
		}
	}
	if parts[1] == "" {
		parts[1] = "sun-sat"
	}
	for days := range strings.SplitSeq(parts[1], ",") {
		from, to, isRange := strings.Cut(days, "-")
		if !isRange {
			to = from
		}
		day, last := weekday(from), weekday(to)
		if day < 0 || last < 0 {
			return s, false
		}
		for s.days[last] = true; day != last; day = (day + 1) % 7 {
			s.days[day] = true
		}
	}
	return s, true
}

func weekday(name string) int {
	name = strings.TrimSpace(name)
	for day := range 7 {
		if len(name) >= 3 && strings.HasPrefix(strings.ToLower(time.Weekday(day).String()), name) {
			return day
		}
	}
	return -1
}

func parseZone(text string) (*time.Location, error) {
	zone, err := time.LoadLocation(text)
	if err != nil || text == "" {
		return nil, fmt.Errorf("%q is not a time zone; write one such as UTC or Europe/Berlin", text)
	}
	return zone, nil
}
