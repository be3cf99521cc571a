package logpath

import (
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// IsStorable is false for a name that only damage can have made. Stores answer
// a request for one with an error of their own, and not with "not found".
func IsStorable(name string) bool { return utf8.ValidString(name) && !strings.Contains(name, "\x00") }

// Loosely is equal for the spellings that a careless writer, a copy or a file
// system can give one name: in its escapes, its case and its Unicode form.
func Loosely(name string) string {
	if hasOneSpelling(name) {
		return name
	}
	for decoded := Decode(name); decoded != name; decoded = Decode(name) {
		name = decoded
	}
	return norm.NFC.String(strings.ToLower(strings.ReplaceAll(name, "+", " ")))
}

// hasOneSpelling spares most names the four passes that would leave them as they are.
func hasOneSpelling(name string) bool {
	for i := range len(name) {
		if c := name[i]; c >= utf8.RuneSelf || c-'A' <= 'Z'-'A' || c == '%' || c == '+' {
			return false
		}
	}
	return true
}
