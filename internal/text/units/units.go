// Package units reads and writes sizes, durations and shares as people spell them.
package units

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Sizes and spans that the standard library does not name.
const (
	KiB = 1 << 10
	MiB = 1 << 20
	GiB = 1 << 30
	Day = 24 * time.Hour
)

var sizeForm = regexp.MustCompile(`^(\d+(?:\.\d+)?)\s*(?:([kmgtp])(i?))?(b|bytes?)?$`)

// ParseSize reads a size in a policy or a flag, where MB is decimal and MiB binary.
func ParseSize(text string) (int64, error) { return parseSize(text, 1000) }

// ParseTableSize reads a size in a table property, where Spark takes mb as binary.
func ParseTableSize(text string) (int64, error) { return parseSize(text, 1024) }

func parseSize(text string, base float64) (int64, error) {
	parts := sizeForm.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if parts == nil {
		return 0, fmt.Errorf("%q is not a size; write one such as 256MiB, 1.5GB or 268435456", text)
	}
	number, prefix, binaryMark := parts[1], parts[2], parts[3]
	size, _ := strconv.ParseFloat(number, 64)
	if binaryMark != "" {
		base = 1024
	}
	if prefix != "" {
		size *= math.Pow(base, float64(strings.Index("kmgtp", prefix)+1))
	}
	if size >= 1<<60 {
		return 0, fmt.Errorf("the size %q is too large", text)
	}
	return int64(size), nil
}

// Size spells a number of bytes, rounded for reading.
func Size(bytes int64) string {
	if bytes < KiB {
		return fmt.Sprintf("%d B", bytes)
	}
	size := float64(bytes) / KiB
	unit := 0
	// From 1023.95 on, a size would be rounded to 1024.
	for size >= 1023.95 {
		size /= 1024
		unit++
	}
	number := strings.TrimSuffix(fmt.Sprintf("%.1f", size), ".0")
	return fmt.Sprintf("%s %ciB", number, "KMGTPE"[unit])
}

var (
	durationTerm = regexp.MustCompile(`^\s*(\d+(?:\.\d+)?)\s*([a-z]+)`)
	longUnits    = map[string]time.Duration{
		"week": 7 * Day, "day": Day, "hour": time.Hour, "minute": time.Minute, "second": time.Second,
		"millisecond": time.Millisecond, "microsecond": time.Microsecond,
	}
	shortUnits = map[string]string{
		"w": "week", "d": "day", "h": "hour", "hr": "hour", "hrs": "hour", "m": "minute", "min": "minute",
		"mins": "minute", "s": "second", "sec": "second", "secs": "second", "ms": "millisecond",
	}
)

// ParseDuration reads a duration in a policy or a flag.
func ParseDuration(text string) (time.Duration, error) {
	if strings.TrimSpace(text) == "0" {
		return 0, nil
	}
	if duration, ok := parseDuration(text, shortUnits); ok {
		return duration, nil
	}
	return 0, fmt.Errorf("%q is not a duration; give a number and a unit up to weeks, such as 90m, 168h, 7d or 2 weeks", text)
}

// ParseInterval reads a duration in a table property as Spark does: several
// terms, whole words, and no months or years, whose length varies.
func ParseInterval(text string) (time.Duration, error) {
	if duration, ok := parseDuration(text, nil); ok {
		return duration, nil
	}
	return 0, fmt.Errorf("%q is not an interval such as \"interval 7 days\"", text)
}

// Forever stands for any duration that time.Duration cannot hold. Tables say
// "for good" with retentions of a thousand years.
const Forever = 250 * 365 * Day

func parseDuration(text string, abbreviations map[string]string) (time.Duration, bool) {
	rest := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "interval")
	if rest == "" {
		return 0, false
	}
	var total float64
	for rest != "" {
		term := durationTerm.FindStringSubmatch(rest)
		if term == nil {
			return 0, false
		}
		name, abbreviated := abbreviations[term[2]]
		if !abbreviated {
			name = strings.TrimSuffix(term[2], "s")
		}
		unit, known := longUnits[name]
		if !known {
			return 0, false
		}
		count, _ := strconv.ParseFloat(term[1], 64)
		total += count * float64(unit)
		rest = rest[len(term[0]):]
	}
	return time.Duration(min(total, float64(Forever))), true
}

// Duration spells a duration in its two largest units.
func Duration(d time.Duration) string {
	sizes := []time.Duration{Day, time.Hour, time.Minute, time.Second}
	for i, size := range sizes {
		if d < size {
			continue
		}
		text := fmt.Sprintf("%d%c", d/size, "dhms"[i])
		if i+1 < len(sizes) && d%size >= sizes[i+1] {
			text += fmt.Sprintf("%d%c", d%size/sizes[i+1], "dhms"[i+1])
		}
		return text
	}
	return d.Round(time.Millisecond).String()
}

// Seconds is Duration for a number of seconds, with tenths where they matter.
func Seconds(seconds float64) string {
	d := time.Duration(seconds * float64(time.Second))
	if time.Second <= d && d < 10*time.Second {
		return d.Round(100 * time.Millisecond).String()
	}
	return Duration(d)
}

// ParseShare reads "5%" or "0.05".
func ParseShare(text string) (float64, error) {
	number, percent := strings.CutSuffix(strings.TrimSpace(text), "%")
	share, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if percent {
		share /= 100
	}
	if err != nil || !(share >= 0 && share <= 1) {
		return 0, fmt.Errorf("%q is not a share from 0%% to 100%%; write one such as 5%%", text)
	}
	return share, nil
}

// Count spells a number of things, such as "1 file" or "1,200 files".
func Count[T int | int64](n T, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Number(n) + " " + noun
}

// Number spells a count with separators.
func Number[T int | int64](n T) string {
	digits := strconv.FormatInt(int64(n), 10)
	for at := len(digits) - 3; at > 0 && digits[at-1] != '-'; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

const minMemory = 32 * MiB

// ParseMemory reads a memory budget.
func ParseMemory(text string) (int64, error) {
	size, err := ParseSize(text)
	if err == nil && size < minMemory {
		err = fmt.Errorf("%q is too little memory; give at least %s", text, Size(minMemory))
	}
	return size, err
}
