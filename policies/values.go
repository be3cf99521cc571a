package policies

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/maintainer/maintainer/internal/parquet"
	"github.com/maintainer/maintainer/internal/rewrite/curves"
	"github.com/maintainer/maintainer/internal/table/predicate"
	"github.com/maintainer/maintainer/internal/table/scalar"
	"github.com/maintainer/maintainer/internal/table/schema"
	"github.com/maintainer/maintainer/internal/text/suggest"
	"github.com/maintainer/maintainer/internal/text/units"
)

const (
	minTargetBytes = units.KiB
	maxSortColumns = 8

	none = "none"
)

// A kind is how one type of value is read and shown.
type kind[T any] struct {
	parse func(string) (T, error)
	show  func(T) string
	form
}

// A form is the ways in which a value may be written.
type form struct {
	// scalar is the value's JSON type, where that is not a string.
	scalar string

	// choices is nil where any text may be written.
	choices []string

	// separator joins the items of a value that may be written as a list.
	separator string

	// onlyList means that a single value must be written as a list too.
	onlyList bool
}

var (
	text     = kind[string]{parse: func(text string) (string, error) { return text, nil }, show: orElse(none)}
	endpoint = kind[string]{parse: parseEndpoint, show: orElse(none)}
	boolean  = kind[bool]{parseBool, strconv.FormatBool, form{scalar: "boolean"}}
	integer  = kind[int]{parseInteger, strconv.Itoa, form{scalar: "integer"}}
	share    = kind[float64]{units.ParseShare, showShare, form{scalar: "number"}}

	duration      = kind[time.Duration]{units.ParseDuration, showDuration, form{scalar: "integer"}}
	durationLimit = limit(duration)
	period        = kind[*time.Duration]{parsePeriod, showPeriod, duration.form}

	fileSize  = kind[int64]{parseTarget, units.Size, form{scalar: "integer"}}
	sizeLimit = limit(kind[int64]{units.ParseSize, units.Size, fileSize.form})
	memory    = limit(kind[int64]{units.ParseMemory, units.Size, fileSize.form})

	names    = kind[[]string]{parseNames, showNames, form{separator: ","}}
	columns  = kind[[]string]{parseColumns, showNames, names.form}
	weights  = kind[[]int]{parseWeights, showWeights, form{scalar: "integer", separator: ","}}
	versions = kind[[]int64]{parseVersions, showVersions, form{scalar: "integer", separator: ",", onlyList: true}}

	// A path may hold a comma, so only a list gives several.
	locations = kind[[]string]{parseLocations, showNames, form{separator: "\n"}}

	where       = kind[string]{parse: parseWhere, show: orElse("all")}
	zone        = kind[*time.Location]{parse: parseZone, show: (*time.Location).String}
	window      = kind[Window]{parseWindow, Window.String, form{separator: ";"}}
	schedule    = kind[Schedule]{parse: parseSchedule, show: Schedule.String}
	codec       = oneOf("zstd", "snappy", "gzip", "lz4_raw", "lz4", "brotli", "none")
	compression = kind[string]{parseCompression, orElse("as the inputs"), codec.form}
	shardBy     = boolOf(oneOf("table", "partition"))
)

func orElse(empty string) func(string) string {
	return func(text string) string { return cmp.Or(text, empty) }
}

func oneOf[T ~string](choices ...T) kind[T] {
	k := kind[T]{show: func(choice T) string { return cmp.Or(string(choice), none) }}
	for _, choice := range choices {
		k.choices = append(k.choices, string(choice))
	}
	k.parse = func(text string) (T, error) {
		if i := slices.IndexFunc(k.choices, func(choice string) bool { return strings.EqualFold(text, choice) }); i >= 0 {
			return choices[i], nil
		}
		return "", fmt.Errorf("%q is not a choice; %s", text, suggest.Among(text, k.choices))
	}
	return k
}

// unset says what a kind's zero value stands for.
func unset[T comparable](k kind[T], meaning string) kind[T] {
	show := k.show
	k.show = func(value T) string {
		if value == *new(T) {
			return meaning
		}
		return show(value)
	}
	return k
}

// boolOf makes a kind that is true for the second of two choices.
func boolOf(two kind[string]) kind[bool] {
	parse := func(text string) (bool, error) {
		choice, err := two.parse(text)
		return choice == two.choices[1], err
	}
	show := func(second bool) string {
		if second {
			return two.choices[1]
		}
		return two.choices[0]
	}
	return kind[bool]{parse, show, two.form}
}

// limit is a kind whose zero stands for no limit, and so cannot be written.
func limit[T ~int64](k kind[T]) kind[T] {
	parse := func(text string) (T, error) {
		value, err := k.parse(text)
		if err == nil && value == 0 {
			err = fmt.Errorf("%q must be above zero; leave the key out for no limit", text)
		}
		return value, err
	}
	show := func(value T) string {
		if value == 0 {
			return none
		}
		return k.show(value)
	}
	return kind[T]{parse, show, k.form}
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

// plainDigits respells a whole number such as 10.0 or 2.68435456e+08, which is how
// programs that know only floats write one. Any other text stays as it is.
func plainDigits(text string) string {
	number, isNumber := scalar.ParseNumber(text)
	if !isNumber || !number.IsInt() || !number.Num().IsInt64() {
		return text
	}
	return number.Num().String()
}

func parseInteger(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil {
		return 0, fmt.Errorf("%q is not a whole number; write one such as 10", text)
	}
	return n, nil
}

func atLeast(least int) kind[int] {
	k := integer
	k.parse = func(text string) (int, error) {
		n, err := strconv.Atoi(text)
		if err != nil || n < least {
			return 0, fmt.Errorf("%q is not a whole number of at least %d", text, least)
		}
		return n, nil
	}
	return k
}

func showShare(share float64) string { return fmt.Sprintf("%.4g%%", 100*share) }

func showDuration(d time.Duration) string {
	if d == 0 {
		return "0"
	}
	return units.Duration(d)
}

func parsePeriod(text string) (*time.Duration, error) {
	period, err := units.ParseDuration(text)
	return &period, err
}

func showPeriod(period *time.Duration) string {
	if period == nil {
		return "the table's"
	}
	return showDuration(*period)
}

func parseTarget(text string) (int64, error) {
	size, err := units.ParseSize(text)
	if err == nil && size < minTargetBytes {
		err = fmt.Errorf("%q is only %d bytes; give a unit, as in 256MiB", text, size)
	}
	return size, err
}

func parseWhere(text string) (string, error) {
	_, err := predicate.Parse(text)
	return text, err
}

func parseCompression(text string) (string, error) {
	if known, ok := parquet.CodecByName(strings.ToLower(text)); ok {
		return parquet.CodecName(known), nil
	}
	return codec.parse(text)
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

func parseLocations(text string) ([]string, error) {
	var all []string
	for line := range strings.Lines(text) {
		location := strings.TrimSpace(line)
		if location == "" {
			continue
		}
		if err := checkLocation(location); err != nil {
			return nil, err
		}
		all = append(all, location)
	}
	return all, nil
}

func parseWeights(text string) ([]int, error) {
	items := schema.SplitNames(text)
	for i, item := range items {
		items[i] = plainDigits(item)
	}
	return curves.ParseWeights(strings.Join(items, ","))
}

func showWeights(weights []int) string { return cmp.Or(curves.FormatWeights(weights), "equal") }

func parseNames(text string) ([]string, error) {
	return slices.DeleteFunc(schema.SplitNames(text), func(name string) bool { return name == "" }), nil
}

func showNames(names []string) string { return cmp.Or(strings.Join(names, ", "), none) }

func parseVersions(text string) (versions []int64, err error) {
	items, _ := parseNames(text)
	for _, item := range items {
		version, err := strconv.ParseUint(plainDigits(item), 10, 63)
		if err != nil {
			return nil, fmt.Errorf("%q is not a version; list them by number, as in [120, 450]", item)
		}
		versions = append(versions, int64(version))
	}
	return versions, nil
}

func showVersions(versions []int64) string {
	var items []string
	for _, version := range versions {
		items = append(items, strconv.FormatInt(version, 10))
	}
	return showNames(items)
}

// parseEndpoint does not repeat a value that it rejects, which may hold a secret.
func parseEndpoint(text string) (string, error) {
	endpoint, err := url.Parse(text)
	isHTTP := err == nil && (endpoint.Scheme == "http" || endpoint.Scheme == "https")
	switch {
	case !isHTTP || endpoint.Host == "":
		return "", errors.New("write it as a URL, such as https://s3.example.com:9000")
	case endpoint.User != nil || endpoint.RawQuery != "":
		return "", errors.New("it must not hold credentials; they come from the cloud's usual chain")
	default:
		return text, nil
	}
}
