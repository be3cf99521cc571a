package policies

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/maintainer/maintainer/internal/parquet"
	"github.com/maintainer/maintainer/internal/predicate"
	"github.com/maintainer/maintainer/internal/schema"
	"github.com/maintainer/maintainer/internal/suggest"
	"github.com/maintainer/maintainer/internal/units"
)

const (
	minTargetBytes = units.KiB
	maxSortColumns = 8
)

// A keyParser reads a key's value, and returns what sets it.
type keyParser func(text string) (func(*Policy), error)

func key[T any](parse func(string) (T, error), field func(*Policy) *T) keyParser {
	return func(text string) (func(*Policy), error) {
		value, err := parse(strings.TrimSpace(text))
		return func(p *Policy) { *field(p) = value }, err
	}
}

// keys are the settings that `defaults` and a table's entry can hold.
var keys = map[string]keyParser{
	"mode":    key(oneOf(Apply, PlanOnly, Off), func(p *Policy) *Mode { return &p.Mode }),
	"uniform": key(parseUniForm, func(p *Policy) *bool { return &p.UniFormRefreshedElsewhere }),
	"verify":  key(oneOf(VerifyCounts, VerifyChecksum), func(p *Policy) *Verification { return &p.Verify }),

	"window":       key(parseWindow, func(p *Policy) *Window { return &p.Window }),
	"timezone":     key(parseZone, func(p *Policy) **time.Location { return &p.Zone }),
	"writer_quiet": key(units.ParseDuration, func(p *Policy) *time.Duration { return &p.WriterQuiet }),
	"max_defer":    key(units.ParseDuration, func(p *Policy) *time.Duration { return &p.MaxDefer }),

	"commit":            key(oneOf(Conditional, DynamoDB, Exclusive), func(p *Policy) *CommitMode { return &p.Commit }),
	"accept_writers":    key(parseNames, func(p *Policy) *[]string { return &p.AcceptWriters }),
	"dynamodb.table":    key(anyText, func(p *Policy) *string { return &p.DynamoDB.Table }),
	"dynamodb.scheme":   key(oneOf("s3", "s3a"), func(p *Policy) *string { return &p.DynamoDB.Scheme }),
	"dynamodb.endpoint": key(parseEndpoint, func(p *Policy) *string { return &p.DynamoDB.Endpoint }),
	"dynamodb.region":   key(anyText, func(p *Policy) *string { return &p.DynamoDB.Region }),

	"compact.enabled":      key(parseBool, func(p *Policy) *bool { return &p.Compact.Enabled }),
	"compact.target_size":  key(parseTarget, func(p *Policy) *int64 { return &p.Compact.TargetBytes }),
	"compact.small_below":  parseSmallBelow,
	"compact.min_files":    key(atLeast(2), func(p *Policy) *int { return &p.Compact.MinFiles }),
	"compact.where":        key(parseWhere, func(p *Policy) *string { return &p.Compact.Where }),
	"compact.every":        key(units.ParseDuration, func(p *Policy) *time.Duration { return &p.Compact.Every }),
	"compact.compression":  key(parseCompression, func(p *Policy) *string { return &p.Compact.Compression }),
	"compact.bloom_filter": key(parseNames, func(p *Policy) *[]string { return &p.Compact.BloomFilter }),

	"zorder.enabled":   key(parseBool, func(p *Policy) *bool { return &p.ZOrder.Enabled }),
	"zorder.by":        key(parseColumns, func(p *Policy) *[]string { return &p.ZOrder.By }),
	"zorder.curve":     key(oneOf("zorder", "hilbert", "linear"), func(p *Policy) *string { return &p.ZOrder.Curve }),
	"zorder.cube_size": key(parseTarget, func(p *Policy) *int64 { return &p.ZOrder.CubeBytes }),
	"zorder.every":     key(units.ParseDuration, func(p *Policy) *time.Duration { return &p.ZOrder.Every }),

	"purge.deleted_ratio": key(units.ParseShare, func(p *Policy) *float64 { return &p.Purge.DeletedRatio }),
	"purge.erase_within":  key(positive(units.ParseDuration), func(p *Policy) *time.Duration { return &p.Purge.EraseWithin }),

	"checkpoint.enabled":    key(parseBool, func(p *Policy) *bool { return &p.Checkpoint.Enabled }),
	"checkpoint.every":      key(atLeast(1), func(p *Policy) *int { return &p.Checkpoint.Every }),
	"checkpoint.clean_log":  key(parseBool, func(p *Policy) *bool { return &p.Checkpoint.CleanLog }),
	"checkpoint.retain_log": key(parsePeriod, func(p *Policy) **time.Duration { return &p.Checkpoint.RetainLog.Period }),

	"vacuum.enabled":               key(parseBool, func(p *Policy) *bool { return &p.Vacuum.Enabled }),
	"vacuum.every":                 key(units.ParseDuration, func(p *Policy) *time.Duration { return &p.Vacuum.Every }),
	"vacuum.full_every":            key(units.ParseDuration, func(p *Policy) *time.Duration { return &p.Vacuum.FullEvery }),
	"vacuum.retain":                key(parsePeriod, func(p *Policy) **time.Duration { return &p.Vacuum.Retain.Period }),
	"vacuum.allow_short_retention": key(parseBool, func(p *Policy) *bool { return &p.Vacuum.Retain.AllowShort }),
	"vacuum.max_delete":            key(positive(units.ParseSize), func(p *Policy) *int64 { return &p.Vacuum.MaxDeleteBytes }),
}

// listSeparators join the items of the keys that take a YAML list too.
var listSeparators = map[string]string{"zorder.by": ",", "compact.bloom_filter": ",", "accept_writers": ",", "window": ";"}

// reserved keys belong to the policy format, but this version cannot honour
// them. Ignoring a limit or a version to keep could do harm, so they are errors.
var reserved = []string{
	"audit", "limits.tables_at_once", "limits.run_time", "limits.rewrite_per_run",
	"exclude", "preset", "schedule", "priority", "shard_by", "vacuum.keep_versions",
}

// isSection reports whether a name holds further keys.
func isSection(name string) bool {
	for key := range keys {
		if strings.HasPrefix(key, name+".") {
			return true
		}
	}
	return false
}

// unknownKey suggests from the keys of the same section, and from others.
func unknownKey(name string, others ...string) error {
	section, last := "", name
	if before, after, nested := strings.Cut(name, "."); nested && isSection(before) {
		section, last, others = before+".", after, nil
	}
	known := others
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		rest, inSection := strings.CutPrefix(key, section)
		if !inSection {
			continue
		}
		first, _, _ := strings.Cut(rest, ".")
		if section == "" && strings.HasSuffix(key, "."+name) && name != "every" && name != "enabled" {
			return fmt.Errorf("unknown key %q; did you mean %q?", name, key)
		}
		known = append(known, first)
	}
	return unknownAmong(name, last, slices.Compact(known))
}

func unknownAmong(name, last string, known []string) error {
	if slices.Contains(reserved, name) {
		return fmt.Errorf("the key %q is not supported by this version of maintainer; remove it", name)
	}
	return fmt.Errorf("unknown key %q; %s", name, suggest.Among(last, known))
}

func oneOf[T ~string](choices ...T) func(string) (T, error) {
	return func(text string) (T, error) {
		var names []string
		for _, choice := range choices {
			if names = append(names, string(choice)); strings.EqualFold(text, string(choice)) {
				return choice, nil
			}
		}
		return "", fmt.Errorf("%q is not a choice; %s", text, suggest.Among(text, names))
	}
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	default:
		return false, fmt.Errorf("%q is neither true nor false", text)
	}
}

func parseUniForm(text string) (bool, error) {
	choice, err := oneOf("refuse", "refreshed-elsewhere")(text)
	return choice == "refreshed-elsewhere", err
}

func atLeast(least int) func(string) (int, error) {
	return func(text string) (int, error) {
		n, err := strconv.Atoi(text)
		if err != nil || n < least {
			return 0, fmt.Errorf("%q is not a whole number of at least %d", text, least)
		}
		return n, nil
	}
}

func positive[T ~int64](parse func(string) (T, error)) func(string) (T, error) {
	return func(text string) (T, error) {
		value, err := parse(text)
		if err == nil && value == 0 {
			err = fmt.Errorf("%q must be above zero; leave the key out for no limit", text)
		}
		return value, err
	}
}

func parsePeriod(text string) (*time.Duration, error) {
	period, err := units.ParseDuration(text)
	return &period, err
}

func parseTarget(text string) (int64, error) {
	size, err := units.ParseSize(text)
	if err == nil && size < minTargetBytes {
		err = fmt.Errorf("%q is only %d bytes; give a unit, as in 256MiB", text, size)
	}
	return size, err
}

// parseSmallBelow reads a share of the target size, or a size.
func parseSmallBelow(text string) (func(*Policy), error) {
	if share, err := units.ParseShare(text); err == nil && share > 0 {
		return func(p *Policy) { p.Compact.SmallShare = share }, nil
	}
	size, err := parseTarget(text)
	if err != nil {
		err = fmt.Errorf("%q is neither a share of the target size, such as 75%%, nor a size, such as 32MiB", text)
	}
	return func(p *Policy) { p.Compact.SmallShare, p.Compact.SmallBytes = 0, size }, err
}

func parseWhere(text string) (string, error) {
	_, err := predicate.Parse(text)
	return text, err
}

func parseCompression(text string) (string, error) {
	if codec, ok := parquet.CodecByName(strings.ToLower(text)); ok {
		return parquet.CodecName(codec), nil
	}
	return oneOf("zstd", "snappy", "gzip", "lz4_raw", "lz4", "brotli", "none")(text)
}

func parseColumns(text string) ([]string, error) {
	if text == "" {
		return nil, nil
	}
	names := schema.SplitNames(text)
	if slices.Contains(names, "") || len(names) > maxSortColumns {
		return nil, fmt.Errorf("%q is not a list of one to %d columns", text, maxSortColumns)
	}
	return names, nil
}

func parseNames(text string) ([]string, error) {
	return slices.DeleteFunc(schema.SplitNames(text), func(name string) bool { return name == "" }), nil
}
