package jsonscan_test

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/maintainer/maintainer/internal/text/jsonscan"
)

func FuzzAgreesWithTheStandardLibrary(f *testing.F) {
	for _, seed := range []string{
		`{"a":[1,-2.5e3,true,null,{}],"b":"\"\\\u00e9\ud83c\udf0d\ud800x\n"}`, `"\ud83c\udf0d"`, `-9223372036854775808`,
		`9223372036854775808`, `{"a":1,}`, `[1 2]`, `{"a"}`, `"\x"`, `"a`, `nul`, `1.`, `007`, "\"\n\"", `{}x`, ``,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(requireAgreement)
}

func TestEscapesAreReadAtEveryPlaceInAWord(t *testing.T) {
	pieces := []string{`\"`, `\"`, `\"`, `\"`, "a", "a", "bc", "0123456", "é", "¢", "\u0700", `\\`, `\n`, `\u0022`, `\`, `"`, "\x1f", " "}
	random := rand.New(rand.NewPCG(1, 1))
	for range 30_000 {
		// Few kinds of piece make long runs that hold only escaped quotes.
		kinds := 1 + random.IntN(len(pieces))
		data := []byte(`"`)
		for range random.IntN(30) {
			data = append(data, pieces[random.IntN(kinds)]...)
		}
		requireAgreement(t, append(data, `"`+strings.Repeat(" ", random.IntN(9))...))
	}
}

func requireAgreement(t *testing.T, data []byte) {
	var s jsonscan.Scanner
	s.Reset(data)
	s.Skip()
	if len(data) < 1000 && (s.End() == nil) != json.Valid(data) {
		t.Fatalf("%q gives %v", data, s.End())
	}
	var text *string
	if json.Unmarshal(data, &text) == nil && text != nil && utf8.Valid(data) {
		s.Reset(data)
		if string(s.String()) != *text {
			t.Fatalf("%q is not read as %q", data, *text)
		}
		s.Reset(jsonscan.AppendString(nil, *text))
		if string(s.String()) != *text {
			t.Fatalf("%q does not survive being written", *text)
		}
	}
	var number *int64
	if json.Unmarshal(data, &number) == nil && number != nil {
		s.Reset(append(data[:len(data):len(data)], ','))
		if s.Int(0) != *number {
			t.Fatalf("%q is not read as %d", data, *number)
		}
	}
}
