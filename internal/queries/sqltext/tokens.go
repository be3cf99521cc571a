package sqltext

import (
	"slices"
	"strings"
)

// maxDepth bounds the brackets within brackets, and so the parser's recursion.
const maxDepth = 100

func (t token) isAny(spellings ...string) bool {
	return (t.kind == word || t.kind == symbol) && slices.Contains(spellings, t.text)
}

func (t token) isName() bool {
	return t.kind == word || t.kind == quoted || t.kind == doubleQuoted || t.kind == dotted
}

// keyword returns a test for some keywords or symbols.
func keyword(spellings ...string) func(token) bool {
	return func(t token) bool { return t.isAny(spellings...) }
}

// nest turns what stands in brackets into a group, and a.b.c into one token.
// CASE and END count as brackets, so that nothing between them is taken for a part of what is around.
func nest(flat []token) (tokens []token, isBalanced bool) {
	type level struct {
		opener string
		before []token
	}
	var open []level
	closers := map[string]string{"(": ")", "[": "]", "case": "end"}
	for _, t := range flat {
		last := len(tokens) - 1
		switch {
		case last > 0 && tokens[last].is(".") && tokens[last-1].isName() && (t.isName() || t.is("*")):
			tokens[last-1] = extended(tokens[last-1], t)
			tokens = tokens[:last]
		case t.isAny("(", "[", "case"):
			if len(open) == maxDepth {
				return flat, false
			}
			open = append(open, level{opener: t.text, before: tokens})
			tokens = nil
		case len(open) > 0 && t.is(closers[open[len(open)-1].opener]):
			closed := open[len(open)-1]
			open = open[:len(open)-1]
			tokens = append(closed.before, token{kind: group, text: closed.opener, inner: tokens})
		case t.isAny(")", "]"):
			return flat, false
		default:
			tokens = append(tokens, t)
		}
	}
	if len(open) > 0 {
		return flat, false
	}
	return tokens, true
}

func extended(name, part token) token {
	if name.kind != dotted {
		name = token{kind: dotted, inner: []token{name}}
	}
	name.inner = append(name.inner, part)
	return name
}

func (t token) isBracket() bool { return t.kind == group && t.text == "(" }

// isQuery reports whether a token is a query in brackets.
func (t token) isQuery() bool {
	if !t.isBracket() || len(t.inner) == 0 {
		return false
	}
	first := t.inner[0]
	hasOnlyQueries := len(t.inner) == 1 || t.inner[1].isAny(setOperators...)
	return first.isAny("select", "with", "from") || hasOnlyQueries && first.isQuery()
}

// nameOf returns the parts of a name in lower case, or nil if the tokens are anything else.
func nameOf(tokens []token) []string {
	if len(tokens) != 1 || !tokens[0].isName() {
		return nil
	}
	parts := tokens
	if tokens[0].kind == dotted {
		parts = tokens[0].inner
	}
	name := make([]string, len(parts))
	for i, part := range parts {
		name[i] = strings.ToLower(part.text)
	}
	return name
}

// split cuts tokens at each of some separators, which it drops.
func split(tokens []token, separators ...string) [][]token {
	var parts [][]token
	for {
		before, after, found := cut(tokens, separators...)
		parts = append(parts, before)
		if !found {
			return parts
		}
		tokens = after
	}
}

// cut is strings.Cut, at the first of some separators.
func cut(tokens []token, separators ...string) (before, after []token, found bool) {
	i := slices.IndexFunc(tokens, keyword(separators...))
	if i < 0 {
		return tokens, nil, false
	}
	return tokens[:i], tokens[i+1:], true
}

// unwrapped drops brackets that stand around everything, other than those of a query.
func unwrapped(tokens []token) []token {
	for len(tokens) == 1 && tokens[0].isBracket() && !tokens[0].isQuery() {
		tokens = tokens[0].inner
	}
	return tokens
}

// callOf returns the name and the arguments of a function's call, or "" if the tokens are anything else.
func callOf(tokens []token) (function string, arguments [][]token) {
	if len(tokens) != 2 || tokens[0].kind != word || !tokens[1].isBracket() {
		return "", nil
	}
	return tokens[0].text, split(tokens[1].inner, ",")
}

// castOf returns what is cast and the type's first word, or "" if the tokens are no cast.
func castOf(tokens []token) (value []token, typeName string) {
	function, arguments := callOf(tokens)
	var target []token
	switch function {
	case "cast", "try_cast":
		value, target, _ = cut(tokens[1].inner, "as")
	case "date", "to_date", "from_iso8601_date":
		return arguments[0], "date"
	case "timestamp", "to_timestamp", "from_iso8601_timestamp":
		return arguments[0], "timestamp"
	default:
		if len(tokens) > 2 && tokens[1].is("::") && !slices.ContainsFunc(tokens[2:], func(t token) bool { return t.kind == symbol }) {
			value = tokens[:1]
			target = tokens[2:]
		}
	}
	if len(target) == 0 {
		return nil, ""
	}
	return value, target[0].text
}
