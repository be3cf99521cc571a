package sqltext

import (
	"bufio"
	"io"
	"strings"
	"unicode"
)

// maxTokenBytes is how much of a long name or string is kept.
const maxTokenBytes = 1 << 10

type tokenKind uint8

const (
	endOfInput tokenKind = iota

	// A word is a keyword or a name without quotes, in lower case.
	word

	// A quoted is a name in backquotes. A doubleQuoted is a name in Trino and DuckDB, and a string in Spark.
	quoted
	doubleQuoted
	text
	number
	symbol

	// A parameter is a value that is filled in later, by the engine or by a template.
	parameter

	// An unclosed is a string that ran into the end of its statement.
	unclosed

	// These are made of other tokens: a name with dots, and what stands in brackets.
	dotted
	group
)

type token struct {
	kind       tokenKind
	startsLine bool
	text       string
	inner      []token
}

// is reports whether the token is that keyword or symbol.
func (t token) is(spelling string) bool {
	return t.text == spelling && (t.kind == word || t.kind == symbol)
}

// A lexer takes any text, so that one bad statement costs only itself.
type lexer struct {
	input  *bufio.Reader
	buffer []byte

	// err is the input's first error, which is io.EOF at its end.
	err error
}

const noRune = -1

func (l *lexer) read() rune {
	if l.err != nil {
		return noRune
	}
	r, _, err := l.input.ReadRune()
	if err != nil {
		l.err = err
		return noRune
	}
	return r
}

// ahead returns up to n bytes without reading them.
func (l *lexer) ahead(n int) []byte {
	next, err := l.input.Peek(n)
	if err != nil && err != io.EOF && l.err == nil {
		l.err = err
	}
	return next
}

// take reads the next bytes if they are the given ones.
func (l *lexer) take(wanted string) bool {
	if string(l.ahead(len(wanted))) != wanted {
		return false
	}
	// The bytes are in the buffer, so this cannot fail.
	_, _ = l.input.Discard(len(wanted))
	return true
}

func (l *lexer) keep(r rune) {
	if len(l.buffer) < maxTokenBytes {
		l.buffer = append(l.buffer, string(r)...)
	}
}

func (l *lexer) keepWhile(belongs func(rune) bool) {
	for r := l.read(); r != noRune; r = l.read() {
		if !belongs(r) {
			// A rune has just been read, so this cannot fail.
			_ = l.input.UnreadRune()
			return
		}
		l.keep(r)
	}
}

func (l *lexer) skipPast(end string) {
	for l.err == nil && !l.take(end) {
		l.read()
	}
}

func (l *lexer) next() token {
	startsLine := false
	for {
		r := l.read()
		switch {
		case r == noRune:
			return token{kind: endOfInput}
		case r == '\n' || r == '\r':
			startsLine = true
		case unicode.IsSpace(r) || unicode.IsControl(r) || r > unicode.MaxASCII && unicode.Is(unicode.Cf, r):
			// Text that was pasted or joined has no-break spaces and byte-order marks in it.
		case r == '-' && l.take("-"):
			l.keepWhile(func(r rune) bool { return r != '\n' && r != '\r' })
		case r == '/' && l.take("*"):
			l.skipPast("*/")
		default:
			l.buffer = l.buffer[:0]
			found := l.tokenFrom(r)
			found.startsLine = startsLine
			return found
		}
	}
}

func isWordRune(r rune) bool {
	return r == '_' || r == '$' || unicode.IsLetter(r) || unicode.IsDigit(r)
}

func isDigit(r rune) bool { return '0' <= r && r <= '9' }

func (l *lexer) digitFollows() bool {
	next := l.ahead(1)
	return len(next) == 1 && isDigit(rune(next[0]))
}

func (l *lexer) tokenFrom(first rune) token {
	switch {
	case first == '\'':
		return l.inQuotes(text, '\'')
	case first == '‘' || first == '’':
		return l.inQuotes(text, '’')
	case first == '"':
		return l.inQuotes(doubleQuoted, '"')
	case first == '“':
		return l.inQuotes(doubleQuoted, '”')
	case first == '`':
		return l.inQuotes(quoted, '`')
	case isDigit(first) || first == '.' && l.digitFollows():
		return l.number(first)
	case l.skipParameter(first):
		return token{kind: parameter}
	case isWordRune(first):
		l.keep(first)
		l.keepWhile(isWordRune)
		return token{kind: word, text: strings.ToLower(string(l.buffer))}
	default:
		return l.symbol(first)
	}
}

func (l *lexer) number(first rune) token {
	l.keep(first)
	last := first
	l.keepWhile(func(r rune) bool {
		isExponentSign := (r == '-' || r == '+') && (last == 'e' || last == 'E')
		last = r
		return isWordRune(r) || r == '.' || isExponentSign
	})
	// Spark marks a number's type by letters, and DuckDB allows underscores.
	digits := strings.TrimRight(string(l.buffer), "LSYDFBlsydfb")
	return token{kind: number, text: strings.ReplaceAll(digits, "_", "")}
}

func (l *lexer) skipParameter(first rune) bool {
	switch {
	case first == '?' || first == '%' && l.take("s"):
	case first == '$' && l.take("{") || first == '{' && l.take("{"):
		l.keepWhile(func(r rune) bool { return r != '}' && r != '\n' })
		l.take("}")
		l.take("}")
	case first == '$' || first == '@':
		l.keepWhile(isWordRune)
	default:
		return false
	}
	return true
}

var longSymbols = []string{"<=>", "<=", ">=", "<>", "!=", "==", "::", "||", "->", "=>"}

func (l *lexer) symbol(first rune) token {
	for _, long := range longSymbols {
		if rune(long[0]) == first && l.take(long[1:]) {
			return token{kind: symbol, text: long}
		}
	}
	return token{kind: symbol, text: string(first)}
}

// inQuotes reads up to the closing quote. It gives up at a semicolon that ends a
// line, since a missing quote would otherwise turn the rest of a file inside out.
func (l *lexer) inQuotes(kind tokenKind, closing rune) token {
	for {
		r := l.read()
		switch {
		case r == noRune || r == ';' && (l.take("\n") || l.take("\r")):
			return token{kind: unclosed}
		case r == closing && !l.take(string(closing)):
			return token{kind: kind, text: string(l.buffer)}
		case r == '\\' && kind != quoted && l.isEscape(closing):
			l.keep(l.read())
		default:
			l.keep(r)
		}
	}
}

// isEscape judges a backslash. It escapes a quote in Spark, and is plain text in
// Trino and DuckDB, where what follows the quote then shows that the string has ended.
func (l *lexer) isEscape(closing rune) bool {
	next := l.ahead(2)
	if len(next) < 2 {
		return false
	}
	return next[0] == '\\' || rune(next[0]) == closing && !strings.ContainsRune(" \t\r\n),;", rune(next[1]))
}
