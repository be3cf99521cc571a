// Package jsonscan reads JSON in place. Logs hold millions of file actions, and
// encoding/json takes three times as long over them.
package jsonscan

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

const maxDepth = 1000

// A Scanner reads one value. The first error sticks, and reads as the end of
// every object. Slices that it returns point into the input or into Arena.
type Scanner struct {
	// Arena receives the strings that hold escapes. Its owner may empty it.
	Arena []byte

	data []byte
	at   int
	err  error

	// opened means that nothing has been read yet from the innermost object or array.
	opened bool
}

// Reset starts on new input.
func (s *Scanner) Reset(data []byte) {
	s.data = data
	s.at = 0
	s.err = nil
}

// Err is the first error.
func (s *Scanner) Err() error { return s.err }

// End returns the first error, or one for any input that is left.
func (s *Scanner) End() error {
	s.peek()
	if s.at < len(s.data) {
		s.fail("the end")
	}
	return s.err
}

func (s *Scanner) fail(wanted string) {
	switch {
	case s.err != nil:
	case s.at >= len(s.data):
		s.err = fmt.Errorf("the JSON ends early, at byte %d", len(s.data))
	default:
		s.err = fmt.Errorf("expected %s at byte %d, found %q", wanted, s.at+1, s.data[s.at])
	}
	s.at = len(s.data)
}

// peek passes white space, and returns the next byte, or 0 at the end.
func (s *Scanner) peek() byte {
	for ; s.at < len(s.data); s.at++ {
		// The first test alone settles nearly every byte.
		if c := s.data[s.at]; c > ' ' || c != ' ' && c != '\t' && c != '\r' && c != '\n' {
			return c
		}
	}
	return 0
}

func (s *Scanner) expect(c byte) bool {
	if s.peek() != c {
		s.fail(strconv.QuoteRune(rune(c)))
		return false
	}
	s.at++
	return true
}

// word passes a literal if that is what comes next.
func (s *Scanner) word(text string) bool {
	if s.peek() != text[0] || len(s.data)-s.at < len(text) || string(s.data[s.at:s.at+len(text)]) != text {
		return false
	}
	s.at += len(text)
	return true
}

// Object enters an object, or passes a null and returns false.
func (s *Scanner) Object() bool {
	s.opened = !s.word("null") && s.expect('{')
	return s.opened
}

// Array enters an array, or passes a null and returns false.
func (s *Scanner) Array() bool {
	s.opened = !s.word("null") && s.expect('[')
	return s.opened
}

// Key returns the object's next key, or leaves the object and returns nil.
func (s *Scanner) Key() []byte {
	if !s.more('}') || !s.expect('"') {
		return nil
	}
	key := s.text()
	if !s.expect(':') {
		return nil
	}
	return key
}

// Element reports whether the array goes on, and leaves it otherwise.
func (s *Scanner) Element() bool { return s.more(']') }

func (s *Scanner) more(closer byte) bool {
	first := s.opened
	s.opened = false
	if s.peek() == closer {
		s.at++
		return false
	}
	return first || s.expect(',')
}

// String returns a string, or nil for a null.
func (s *Scanner) String() []byte {
	if s.word("null") || !s.expect('"') {
		return nil
	}
	return s.text()
}

// Text returns a string's contents, any other value as it is written, or nil for a null.
func (s *Scanner) Text() []byte {
	if c := s.peek(); c == '"' || c == 'n' {
		return s.String()
	}
	return s.Skip()
}

// Bool returns a boolean. A null is false.
func (s *Scanner) Bool() bool {
	if s.word("true") {
		return true
	}
	if !s.word("false") && !s.word("null") {
		s.fail("true or false")
	}
	return false
}

// Int returns an integer, or orElse for a null.
func (s *Scanner) Int(orElse int64) int64 {
	if s.word("null") {
		return orElse
	}
	var value int64
	start, end := s.at, s.at
	for ; end < len(s.data) && s.data[end]-'0' <= 9; end++ {
		value = value*10 + int64(s.data[end]-'0')
	}
	// Up to 18 digits cannot overflow. Any other number takes the slow way below.
	digits := end - start
	endsHere := end < len(s.data) && (s.data[end] == ',' || s.data[end] == '}')
	if digits > 0 && digits <= 18 && endsHere {
		s.at = end
		return value
	}
	value, err := strconv.ParseInt(string(s.Skip()), 10, 64)
	if err != nil {
		s.at = start
		s.fail("a whole number")
	}
	return value
}

// Skip passes any value, checks its form, and returns it as it is written.
func (s *Scanner) Skip() []byte {
	s.peek()
	start := s.at
	used := len(s.Arena)
	s.skip(0)
	s.Arena = s.Arena[:used]
	return s.data[start:s.at]
}

func (s *Scanner) skip(depth int) {
	switch c := s.peek(); {
	case depth > maxDepth:
		s.fail("less nesting")
	case c == '"':
		s.skipString()
	case c == '{':
		s.Object()
		for s.Key() != nil {
			s.skip(depth + 1)
		}
	case c == '[':
		s.Array()
		for s.Element() {
			s.skip(depth + 1)
		}
	case s.word("null") || s.word("true") || s.word("false"):
	default:
		s.skipNumber()
	}
}

func (s *Scanner) skipString() {
	s.at++
	s.at += quotedLength(s.data[s.at:])
	s.text()
}

func (s *Scanner) skipNumber() {
	end := s.at
	digitsOnly := true
	for ; end < len(s.data); end++ {
		if c := s.data[end]; c == '-' || c == '+' || c == '.' || c == 'e' || c == 'E' {
			digitsOnly = false
		} else if c-'0' > 9 {
			break
		}
	}
	number := s.data[s.at:end]
	isPlain := digitsOnly && len(number) > 0 && (number[0] != '0' || len(number) == 1)
	if !isPlain && !json.Valid(number) {
		s.fail("a value")
		return
	}
	s.at = end
}

// special marks the bytes that end a plain stretch of a string.
var special = func() (table [256]bool) {
	for c := range table {
		table[c] = c < ' ' || c == '"' || c == '\\'
	}
	return table
}()

// text reads the rest of a string whose opening quote was passed.
func (s *Scanner) text() []byte {
	data := s.data
	start := s.at
	at := plainEnd(data, start)
	if at < len(data) && data[at] == '"' {
		s.at = at + 1
		return data[start:at:at]
	}
	// The rest of the input is room enough, since no escape is shorter than what it stands for.
	s.Arena = slices.Grow(s.Arena, len(data)-start)
	out := s.Arena[len(s.Arena):cap(s.Arena)]
	n := copy(out, data[start:at])
	quoted := data[at:][:quotedLength(data[at:])]
	at += len(quoted)
	n += dropBackslashes(out[n:], quoted)
	for at < len(data) {
		c := data[at]
		switch {
		case !special[c]:
			out[n] = c
			n++
			at++
		case c == '\\' && at+1 < len(data) && data[at+1] == '"':
			out[n] = '"'
			n++
			at += 2
		case c == '"':
			s.at = at + 1
			s.Arena = s.Arena[:len(s.Arena)+n]
			return out[:n:n]
		default:
			r, size := unescape(data[at:])
			if size == 0 {
				s.at = at
				s.fail("a character or an escape")
				return nil
			}
			n += utf8.EncodeRune(out[n:], r)
			at += size
		}
	}
	s.at = at
	s.fail("a closing quote")
	return nil
}

// unescape reads the escape at the start of data. Its size is 0 if there is none.
func unescape(data []byte) (r rune, size int) {
	if len(data) < 2 || data[0] != '\\' {
		return 0, 0
	}
	if i := slices.Index([]byte(`"\/bfnrt`), data[1]); i >= 0 {
		return rune("\"\\/\b\f\n\r\t"[i]), 2
	}
	r = codeUnit(data)
	if r < 0 {
		return 0, 0
	}
	if pair := utf16.DecodeRune(r, codeUnit(data[6:])); pair != utf8.RuneError {
		return pair, 12
	}
	return r, 6
}

// codeUnit reads a \u escape, or returns -1.
func codeUnit(data []byte) rune {
	if len(data) < 6 || data[0] != '\\' || data[1] != 'u' {
		return -1
	}
	unit, err := strconv.ParseUint(string(data[2:6]), 16, 16)
	if err != nil {
		return -1
	}
	return rune(unit)
}

// AppendString appends text as a JSON string.
func AppendString[T string | []byte](dst []byte, text T) []byte {
	dst = append(dst, '"')
	for i := range len(text) {
		switch c := text[i]; {
		case c < ' ':
			dst = fmt.Appendf(dst, `\u%04x`, c)
		case special[c]:
			dst = append(dst, '\\', c)
		default:
			dst = append(dst, c)
		}
	}
	return append(dst, '"')
}
