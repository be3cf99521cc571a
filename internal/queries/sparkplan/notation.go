package sparkplan

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/maintainer/maintainer/internal/queries/filter"
)

// These bound the work on one scan's filters.
const (
	maxNotationBytes = 1 << 20
	maxNesting       = 100
	maxLiteralBytes  = 1 << 10
)

var (
	// An attribute is a column's name with a number, as in device#12.os.
	attribute    = regexp.MustCompile("(`[^`]+`|[^#(),\\[\\] ]+)#\\d+L?((?:\\.[\\pL\\pN_]+)*)")
	onlyColumn   = regexp.MustCompile(`^([^#()]*[^#() ])#\d+L?((?:\.[\pL\pN_]+)*)$`)
	startsFilter = regexp.MustCompile(`^(\(|NOT |\w+\(|[^#(),]{1,128}#\d)`)
	notNull      = regexp.MustCompile(`isnotnull\(([^()]+)\)`)
	moreValues   = regexp.MustCompile(`^\.\.\. (\d{1,9}) more fields$`)
)

// IsNotation tells Spark's notation from SQL.
func IsNotation(text string) bool { return attribute.MatchString(text) }

// Condition reads filters as Spark prints them, with commas between them: (id#7L = 5), name#8 IN (a,b).
// Strings have no quotes there, so one with a bracket or a comma in it can be misread. That costs only an estimate.
func Condition(list string) filter.Condition {
	return reader{isColumn: func(string) bool { return true }}.readAll(list)
}

// scanCondition is Condition for a scan, where a column that is compared has been tested for null too.
// That tells it from a string such as Brand#23.
func scanCondition(list string) filter.Condition {
	tested := map[string]bool{}
	for _, found := range notNull.FindAllStringSubmatch(list, -1) {
		tested[found[1]] = true
	}
	return reader{isColumn: func(text string) bool { return tested[text] }}.readAll(list)
}

// A reader is told whether the right side of a comparison is a column, where it looks like one.
type reader struct{ isColumn func(text string) bool }

func (r reader) readAll(list string) filter.Condition {
	if len(list) > maxNotationBytes {
		return filter.NotUnderstood()
	}
	var parts []filter.Condition
	for _, item := range splitOutsideBrackets(list, ", ") {
		parts = append(parts, r.read(item, 0))
	}
	return filter.All(parts...)
}

// splitOutsideBrackets cuts only before what can begin a filter, since a string or a list may hold the separator too.
func splitOutsideBrackets(text, separator string) []string {
	var parts []string
	for start, from := 0, 0; ; {
		at := indexOutsideBrackets(text[from:], separator)
		if at < 0 {
			return append(parts, text[start:])
		}
		end := from + at
		from = end + len(separator)
		if startsFilter.MatchString(text[from:min(from+maxLiteralBytes, len(text))]) {
			parts = append(parts, text[start:end])
			start = from
		}
	}
}

func indexOutsideBrackets(text string, wanted ...string) int {
	depth := 0
	for i := range len(text) {
		switch text[i] {
		case '(':
			depth++
		case ')':
			depth = max(depth-1, 0)
		case ' ', ',':
			if depth == 0 && hasAnyPrefix(text[i:], wanted) {
				return i
			}
		}
	}
	return -1
}

func hasAnyPrefix(text string, prefixes []string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(text, prefix) {
			return true
		}
	}
	return false
}

func (r reader) read(text string, depth int) filter.Condition {
	if depth > maxNesting {
		return filter.NotUnderstood()
	}
	if text == "" || text == "true" || text == "false" {
		return filter.Condition{}
	}
	if negated, isNegated := strings.CutPrefix(text, "NOT "); isNegated {
		return r.read(negated, depth+1).Not()
	}
	if at := indexOutsideBrackets(text, " IN (", " INSET "); at >= 0 {
		return readList(text[:at], text[at:])
	}
	if inner, isInBrackets := argumentsOf(text, ""); isInBrackets {
		return r.readBinary(inner, depth)
	}
	if column, _ := columnOf(text); column != nil {
		return filter.Compare(column, "=", filter.Known("true"))
	}
	return readCall(text)
}

func argumentsOf(text, function string) (arguments string, isCall bool) {
	rest, hasName := strings.CutPrefix(text, function+"(")
	arguments, isClosed := strings.CutSuffix(rest, ")")
	return arguments, hasName && isClosed
}

func (r reader) readBinary(text string, depth int) filter.Condition {
	if sides := splitOutsideBrackets(text, " OR "); len(sides) > 1 {
		return filter.Any(r.readEach(sides, depth)...)
	}
	if sides := splitOutsideBrackets(text, " AND "); len(sides) > 1 {
		return filter.All(r.readEach(sides, depth)...)
	}
	at := indexOutsideBrackets(text, " = ", " <=> ", " < ", " <= ", " > ", " >= ")
	if at < 0 {
		return computedFrom(text)
	}
	left := text[:at]
	operator, right, _ := strings.Cut(text[at+1:], " ")
	if !IsNotation(left) {
		left, right = right, left
		operator = filter.Mirrored(operator)
	}
	column, byDay := columnOf(left)
	other, _ := columnOf(right)
	if !r.isColumn(right) {
		other = nil
	}
	switch {
	case column != nil && other != nil && operator == "=":
		return filter.Joined(column, other)
	case column == nil || other != nil || isSubquery(right):
		return computedFrom(text)
	default:
		return withDays(byDay, filter.Compare(column, operator, literalOf(right)))
	}
}

// isSubquery is true of a value that Spark does not know yet when it chooses files.
func isSubquery(text string) bool { return strings.Contains(text, "ubquery#") }

func (r reader) readEach(texts []string, depth int) []filter.Condition {
	conditions := make([]filter.Condition, len(texts))
	for i, text := range texts {
		conditions[i] = r.read(text, depth+1)
	}
	return conditions
}

func readList(left, list string) filter.Condition {
	column, byDay := columnOf(left)
	if column == nil {
		return computedFrom(left)
	}
	items, isInBrackets := argumentsOf(list, " IN ")
	if !isInBrackets {
		items = strings.TrimPrefix(list, " INSET ")
	}
	var values []filter.Literal
	count := 0
	for item := range strings.SplitSeq(items, ",") {
		item = strings.TrimSpace(item)
		if more := moreValues.FindStringSubmatch(item); more != nil {
			// The pattern allows only digits.
			leftOut, _ := strconv.Atoi(more[1])
			count += leftOut
			continue
		}
		count++
		if len(values) < filter.MaxValues {
			values = append(values, literalOf(item))
		}
	}
	return withDays(byDay, filter.OneOf(column, values, count))
}

func readCall(text string) filter.Condition {
	function, _, _ := strings.Cut(text, "(")
	arguments, isCall := argumentsOf(text, function)
	first, second, _ := strings.Cut(arguments, ", ")
	column, _ := columnOf(first)
	switch {
	case !isCall && !strings.Contains(text, " LIKE "):
		return filter.NotUnderstood()
	case function == "isnotnull":
		return filter.Condition{}
	case function == "isnull" && column != nil:
		return filter.Of(filter.Term{Column: column, Op: filter.IsNull})
	case function == "StartsWith" && column != nil:
		return filter.Of(filter.Term{Column: column, Op: filter.Prefix, Values: []filter.Literal{literalOf(second)}, Count: 1})
	default:
		return computedFrom(text)
	}
}

func withDays(byDay bool, c filter.Condition) filter.Condition {
	return c.Map(func(term filter.Term) filter.Condition {
		term.ByDay = byDay
		return filter.Of(term)
	})
}

// literalOf copies the text, so that a value that is kept does not keep a whole plan in memory.
func literalOf(text string) filter.Literal {
	return filter.Known(strings.Clone(text[:min(len(text), maxLiteralBytes)]))
}

func columnOf(text string) (column []string, byDay bool) {
	if cast, isCast := argumentsOf(text, "cast"); isCast {
		text, byDay = strings.CutSuffix(cast, " as date")
	}
	found := onlyColumn.FindStringSubmatch(text)
	if found == nil {
		return nil, false
	}
	return pathOf(found), byDay
}

// pathOf takes a match of an attribute.
func pathOf(found []string) []string {
	path := []string{strings.Clone(strings.Trim(found[1], "`"))}
	if fields := found[2]; fields != "" {
		path = append(path, strings.Split(strings.Clone(fields[1:]), ".")...)
	}
	return path
}

// computedFrom notes the columns in an expression as ones that are filtered in a way that skips nothing.
func computedFrom(text string) filter.Condition {
	var parts []filter.Condition
	for _, found := range attribute.FindAllStringSubmatch(text, filter.MaxValues) {
		parts = append(parts, filter.Of(filter.Term{Column: pathOf(found), Op: filter.Function, IsGuess: true}))
	}
	if parts == nil {
		return filter.NotUnderstood()
	}
	return filter.All(parts...)
}
