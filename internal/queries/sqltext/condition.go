package sqltext

import (
	"slices"
	"strings"

	"github.com/maintainer/maintainer/internal/queries/filter"
)

var comparisons = []string{"=", "==", "<=>", "<", "<=", ">", ">=", "<>", "!="}

// These words stand in an expression without naming a column. An operator that stands alone is a column's name after all.
var (
	valueWords    = []string{"current_date", "current_timestamp", "localtimestamp", "true", "false", "null"}
	operatorWords = []string{
		"all", "and", "any", "array", "as", "at", "between", "both", "distinct", "else", "escape", "for",
		"from", "ilike", "in", "interval", "is", "like", "not", "or", "then", "when", "zone",
	}
)

func (p *parser) condition(tokens []token) filter.Condition {
	var alternatives []filter.Condition
	for _, alternative := range split(unwrapped(tokens), "or") {
		var parts []filter.Condition
		for _, part := range splitAtAnd(alternative) {
			parts = append(parts, p.negatable(part))
		}
		alternatives = append(alternatives, filter.All(parts...))
	}
	return filter.Any(alternatives...)
}

// splitAtAnd leaves the AND of a BETWEEN where it is.
func splitAtAnd(tokens []token) [][]token {
	var parts [][]token
	start := 0
	inBetween := false
	for i, t := range tokens {
		switch {
		case t.is("between"):
			inBetween = true
		case t.is("and") && inBetween:
			inBetween = false
		case t.is("and"):
			parts = append(parts, tokens[start:i])
			start = i + 1
		}
	}
	return append(parts, tokens[start:])
}

func (p *parser) negatable(tokens []token) filter.Condition {
	isNegated := false
	for len(tokens) > 0 && tokens[0].isAny("not", "!") {
		isNegated = !isNegated
		tokens = tokens[1:]
	}
	return negatedIf(isNegated, p.predicate(tokens))
}

func negatedIf(isNegated bool, c filter.Condition) filter.Condition {
	if isNegated {
		return c.Not()
	}
	return c
}

func (p *parser) predicate(tokens []token) filter.Condition {
	if len(tokens) == 1 && tokens[0].isBracket() && !tokens[0].isQuery() {
		return p.condition(tokens[0].inner)
	}
	at := slices.IndexFunc(tokens, func(t token) bool {
		return t.isAny(comparisons...) || t.isAny("between", "in", "like", "ilike", "rlike", "regexp", "is")
	})
	if at < 0 {
		return p.withoutOperator(tokens)
	}
	left := tokens[:at]
	right := tokens[at+1:]
	isNegated := at > 0 && left[at-1].is("not")
	if isNegated {
		left = left[:at-1]
	}
	if len(left) == 0 || len(right) == 0 {
		return filter.NotUnderstood()
	}
	return negatedIf(isNegated, p.test(left, tokens[at].text, right))
}

func (p *parser) test(left []token, operator string, right []token) filter.Condition {
	switch operator {
	case "between":
		low, high, _ := cut(right, "and")
		return filter.All(p.comparison(left, ">=", low), p.comparison(left, "<=", high))
	case "in":
		return p.list(left, right)
	case "like":
		return p.like(left, right)
	case "is":
		return p.is(left, right)
	case "ilike", "rlike", "regexp":
		return computedFrom(left)
	default:
		return p.comparison(left, operator, right)
	}
}

// withoutOperator takes a boolean column, a constant, or a function that gives true or false.
func (p *parser) withoutOperator(tokens []token) filter.Condition {
	function, arguments := callOf(tokens)
	column, _ := columnOf(tokens)
	switch {
	case column != nil:
		return filter.Compare(column, "=", filter.Known("true"))
	case (function == "starts_with" || function == "startswith") && len(arguments) == 2:
		return prefixTest(arguments[0], p.literal(arguments[1]))
	case function != "" || len(tokens) == 1:
		return computedFrom(tokens)
	default:
		return filter.NotUnderstood()
	}
}

func (p *parser) comparison(left []token, operator string, right []token) filter.Condition {
	if len(left) == 0 || len(right) == 0 {
		return filter.NotUnderstood()
	}
	leftColumn, _ := columnOf(left)
	rightColumn, _ := columnOf(right)
	switch {
	case isSparkString(left, right):
		return onColumn(left, func(column []string) filter.Condition {
			return filter.Compare(column, operator, filter.Known(right[0].text))
		})
	case p.isValue(right):
		return onColumn(left, func(column []string) filter.Condition { return filter.Compare(column, operator, p.literal(right)) })
	case p.isValue(left):
		return p.comparison(right, filter.Mirrored(operator), left)
	case leftColumn != nil && rightColumn != nil && operator == "=":
		return filter.Joined(leftColumn, rightColumn)
	default:
		return filter.All(computedFrom(left), computedFrom(right))
	}
}

// isSparkString takes a = "b" for a test against a string. Who quotes names quotes them on both sides.
func isSparkString(left, right []token) bool {
	name := left[len(left)-1]
	if name.kind == dotted {
		name = name.inner[len(name.inner)-1]
	}
	return len(right) == 1 && right[0].kind == doubleQuoted && name.kind != doubleQuoted && name.isName()
}

func (p *parser) list(left, right []token) filter.Condition {
	return onColumn(left, func(column []string) filter.Condition {
		switch {
		case right[0].isQuery():
			return filter.Of(filter.Term{Column: column, Op: filter.Join})
		case right[0].kind != group:
			return filter.OneOf(column, []filter.Literal{{}}, 1)
		}
		items := split(right[0].inner, ",")
		var values []filter.Literal
		for _, item := range items[:min(len(items), filter.MaxValues)] {
			values = append(values, p.literal(item))
		}
		return filter.OneOf(column, values, len(items))
	})
}

func (p *parser) like(left, right []token) filter.Condition {
	right, _, _ = cut(right, "escape")
	pattern := p.literal(right)
	wildcard := strings.IndexAny(pattern.Text, `%_\`)
	switch {
	case !pattern.IsKnown || wildcard == 0:
		return computedFrom(left)
	case wildcard < 0:
		return onColumn(left, func(column []string) filter.Condition { return filter.Compare(column, "=", pattern) })
	default:
		return prefixTest(left, filter.Known(pattern.Text[:wildcard]))
	}
}

func prefixTest(left []token, prefix filter.Literal) filter.Condition {
	return onColumn(left, func(column []string) filter.Condition {
		return filter.Of(filter.Term{Column: column, Op: filter.Prefix, Values: []filter.Literal{prefix}, Count: 1})
	})
}

func (p *parser) is(left, right []token) filter.Condition {
	isNegated := right[0].is("not")
	if isNegated {
		right = right[1:]
	}
	switch {
	case len(right) > 2 && right[0].is("distinct"):
		return negatedIf(!isNegated, p.comparison(left, "=", right[2:]))
	case len(right) == 1 && right[0].is("null"):
		isNull := onColumn(left, func(column []string) filter.Condition {
			return filter.Of(filter.Term{Column: column, Op: filter.IsNull})
		})
		return negatedIf(isNegated, isNull)
	default:
		return negatedIf(isNegated, p.comparison(left, "=", right))
	}
}

// onColumn makes a test of a column, unless the tokens compute something from it.
func onColumn(tokens []token, test func(column []string) filter.Condition) filter.Condition {
	column, byDay := columnOf(tokens)
	if column == nil {
		return computedFrom(tokens)
	}
	return test(column).Map(func(term filter.Term) filter.Condition {
		term.ByDay = byDay
		return filter.Of(term)
	})
}

// columnOf sees through a cast to a date, which engines turn into a range of the column itself.
func columnOf(tokens []token) (column []string, byDay bool) {
	tokens = unwrapped(tokens)
	if value, typeName := castOf(tokens); typeName == "date" {
		tokens = value
		byDay = true
	}
	if len(tokens) == 1 && tokens[0].isAny(valueWords...) {
		return nil, false
	}
	return nameOf(tokens), byDay
}

// computedFrom notes the columns in an expression as ones that are filtered in a way that skips nothing.
func computedFrom(tokens []token) filter.Condition {
	var parts []filter.Condition
	for _, column := range columnsIn(tokens) {
		parts = append(parts, filter.Of(filter.Term{Column: column, Op: filter.Function, IsGuess: true}))
	}
	return filter.All(parts...)
}

// columnsIn leaves out subqueries, and the names of functions, types, units and parameters.
func columnsIn(tokens []token) [][]string {
	var columns [][]string
	for i, t := range tokens {
		isKeyword := t.isAny(valueWords...) || len(tokens) > 1 && t.isAny(operatorWords...)
		isFunctionOrType := i+1 < len(tokens) && (tokens[i+1].isBracket() || tokens[i+1].kind == text || tokens[i+1].is("from"))
		isUnitOrType := i > 0 && (tokens[i-1].kind == text || tokens[i-1].kind == number || tokens[i-1].isAny("as", "::", ":", "at"))
		switch {
		case t.kind == group && !t.isQuery():
			columns = append(columns, columnsIn(t.inner)...)
		case t.isName() && !isKeyword && !isFunctionOrType && !isUnitOrType:
			columns = append(columns, nameOf(tokens[i:i+1]))
		}
	}
	return columns
}

// isValue reports whether an expression is the same for every row.
func (p *parser) isValue(tokens []token) bool {
	isString := len(tokens) == 1 && tokens[0].kind == doubleQuoted
	return len(columnsIn(tokens)) == 0 || !isString && p.literal(tokens).IsKnown
}
