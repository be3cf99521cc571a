// Package sqltext finds the tables that SQL statements read, and the filters on each.
//
// It takes the dialects of Spark, Trino and DuckDB together, and checks none of them. It groups
// tokens by their brackets, cuts them at keywords, and passes over whatever does not bear on a filter.
package sqltext

import (
	"bufio"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/maintainer/maintainer/internal/queries/filter"
)

// A statement beyond these limits counts as not understood.
const (
	maxTokens         = 100_000
	maxStatementBytes = 4 << 20
)

// A Statement is what one statement reads. One that is no query, such as SHOW TABLES, is understood and has no scans.
type Statement struct {
	Scans        []filter.Scan
	IsUnderstood bool
}

// A Reader reads one statement after another, in memory that does not grow with its input.
type Reader struct {
	// Now is what current_date and the like stand for.
	Now time.Time

	// Database is put before a table's name that has none. USE changes it.
	Database string

	lexer  lexer
	tokens []token

	// pending is the first token of the next statement, where no semicolon came before it.
	pending *token
}

// Reset starts on an input.
func (r *Reader) Reset(input io.Reader) {
	if r.lexer.input == nil {
		r.lexer.input = bufio.NewReader(nil)
	}
	r.lexer.input.Reset(input)
	r.lexer.err = nil
	r.pending = nil
}

// Next returns the next statement, or the input's error, which is io.EOF after the last one.
func (r *Reader) Next() (Statement, error) {
	for {
		isSound := r.collect()
		if err := r.lexer.err; err != nil && !errors.Is(err, io.EOF) {
			return Statement{}, err
		}
		switch {
		case !isSound:
			return Statement{}, nil
		case len(r.tokens) > 0:
			return r.parse(), nil
		case r.lexer.err != nil:
			return Statement{}, io.EOF
		}
	}
}

// collect reads the tokens of one statement. It is false if they are too many, or a quote is not closed.
func (r *Reader) collect() (isSound bool) {
	r.tokens = r.tokens[:0]
	var seen outline
	count, size := 0, 0
	for {
		next := r.nextToken()
		fits := count <= maxTokens && size <= maxStatementBytes
		switch {
		case next.kind == unclosed:
			return false
		case next.kind == endOfInput || next.is(";"):
			return fits
		case count > 0 && seen.endsBefore(next):
			r.pending = &next
			return fits
		case fits:
			r.tokens = append(r.tokens, next)
		}
		seen.add(next, count == 0)
		count++
		size += len(next.text)
	}
}

func (r *Reader) nextToken() token {
	if pending := r.pending; pending != nil {
		r.pending = nil
		return *pending
	}
	return r.lexer.next()
}

var (
	readingVerbs = []string{"select", "with", "from", "insert", "create", "replace", "delete", "update", "merge", "copy", "unload", "cache", "("}
	otherVerbs   = []string{
		"alter", "analyze", "attach", "begin", "call", "comment", "commit", "deallocate", "declare", "desc", "describe", "detach", "drop",
		"explain", "grant", "install", "load", "msck", "optimize", "pragma", "prepare", "refresh", "reorg", "reset", "restore", "revoke",
		"rollback", "set", "show", "start", "truncate", "uncache", "use", "vacuum", "values",
	}
	setOperators = []string{"union", "intersect", "except", "minus"}
)

// IsVerb reports whether a statement can begin with a word, in any case.
func IsVerb(first string) bool {
	first = strings.ToLower(first)
	return slices.Contains(readingVerbs, first) || slices.Contains(otherVerbs, first)
}

// An outline is enough of a statement to tell where it ends, in a file without semicolons.
type outline struct {
	first token
	depth int

	hasSelect, isComplete bool
}

func (o *outline) add(t token, isFirst bool) {
	if isFirst {
		o.first = t
		o.isComplete = !IsVerb(t.text) || t.isAny("use", "set", "show")
	}
	switch {
	case t.is("("):
		o.depth++
	case t.is(")"):
		o.depth--
	case o.depth > 0:
	case t.isAny(setOperators...):
		o.isComplete = false
	case t.is("select"):
		o.hasSelect = true
	case t.is("where") || t.is("from") && o.hasSelect:
		o.isComplete = !o.first.is("merge")
	}
}

func (o *outline) endsBefore(next token) bool {
	mayEnd := next.startsLine && o.isComplete && o.depth <= 0
	return mayEnd && next.isAny("select", "with", "insert", "create", "delete", "update", "merge")
}

func (r *Reader) parse() Statement {
	tokens, isBalanced := nest(r.tokens)
	first := r.tokens[0]
	switch {
	case first.is("use"):
		if name := nameOf(tokens[len(tokens)-1:]); name != nil && !slices.ContainsFunc(tokens, keyword("catalog")) {
			r.Database = name[len(name)-1]
		}
		return Statement{IsUnderstood: true}
	case first.isAny(otherVerbs...) || definesView(r.tokens):
		return Statement{IsUnderstood: true}
	case !isBalanced || !first.isAny(readingVerbs...):
		return Statement{}
	}
	p := &parser{now: r.Now, database: r.Database}
	p.query(tokens, nil)
	if p.isLost {
		return Statement{}
	}
	return Statement{Scans: p.scans(), IsUnderstood: true}
}

// definesView is true of a statement that holds a query and does not run it.
func definesView(tokens []token) bool {
	// The longest form is CREATE OR REPLACE GLOBAL TEMPORARY VIEW.
	head := tokens[:min(len(tokens), 6)]
	return head[0].is("create") && slices.ContainsFunc(head, keyword("view"))
}

// Condition reads what could follow WHERE. Commas stand for AND, as in a list of filters.
func Condition(condition string, now time.Time) filter.Condition {
	var r Reader
	r.Reset(strings.NewReader(condition))
	if !r.collect() {
		return filter.NotUnderstood()
	}
	tokens, isBalanced := nest(r.tokens)
	if !isBalanced {
		return filter.NotUnderstood()
	}
	if len(tokens) == 0 {
		return filter.Condition{}
	}
	p := &parser{now: now}
	var parts []filter.Condition
	for _, part := range split(tokens, ",") {
		parts = append(parts, p.condition(part))
	}
	return filter.All(parts...)
}
