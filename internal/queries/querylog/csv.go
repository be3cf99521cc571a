package querylog

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"io"
	"regexp"
	"strings"

	"golang.org/x/text/transform"
)

// maxTitleLines is how far down a header is looked for.
const maxTitleLines = 20

// A header says how the rows of a CSV file are read.
type header struct {
	separator rune
	columns   int
	fields    map[int]fieldName

	// hasBackslashes means that a quote within a cell has a backslash before it, as Spark writes CSV.
	hasBackslashes bool

	// end is the offset of the first row.
	end int64
}

var (
	startsSQL = regexp.MustCompile(`(?i)^\s*(--|/\*|(select|with|insert|create)\b\s)`)

	// In any other CSV, a quote is doubled or ends its cell.
	escapedQuote = regexp.MustCompile(`\\"[^",;\t|\r\n]`)
)

// findHeader looks for the line that names a column of SQL text, with any usual separator.
func findHeader(head []byte) (header, bool) {
	var end int64
	lines := 0
	for line := range bytes.Lines(head) {
		end += int64(len(line))
		lines++
		if lines > maxTitleLines || startsSQL.Match(line) {
			break
		}
		var best header
		for _, separator := range ",;\t|" {
			if found, isHeader := parseHeader(line, separator); isHeader && found.columns > best.columns {
				best = found
			}
		}
		if best.columns > 0 {
			best.end = end
			best.hasBackslashes = escapedQuote.Match(head)
			return best, true
		}
	}
	return header{}, false
}

func parseHeader(line []byte, separator rune) (found header, hasText bool) {
	names, err := newCSV(bytes.NewReader(line), separator).Read()
	if err != nil {
		return header{}, false
	}
	found = header{separator: separator, columns: len(names), fields: map[int]fieldName{}}
	for column, name := range names {
		if known, isKnown := fieldNamed(name); isKnown {
			found.fields[column] = known
			hasText = hasText || known.field == textField
		}
	}
	return found, hasText
}

func newCSV(text io.Reader, separator rune) *csv.Reader {
	rows := csv.NewReader(text)
	rows.Comma = separator
	rows.FieldsPerRecord = -1
	rows.LazyQuotes = true
	rows.TrimLeadingSpace = separator != '\t'
	rows.ReuseRecord = true
	return rows
}

// quoteDoubler turns \" into "", which keeps every offset.
type quoteDoubler struct{ transform.NopResetter }

func (quoteDoubler) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	count := copy(dst, src)
	if count < len(src) {
		err = transform.ErrShortDst
	}
	if count > 0 && dst[count-1] == '\\' && (err != nil || !atEOF) {
		count--
		err = cmp.Or(err, transform.ErrShortSrc)
	}
	copy(dst, bytes.ReplaceAll(dst[:count], []byte(`\"`), []byte(`""`)))
	return count, count, err
}

func (r *fileReader) readCSV(text io.Reader, h header) (done int64, _ error) {
	if h.hasBackslashes {
		text = transform.NewReader(text, quoteDoubler{})
	}
	limited := &io.LimitedReader{R: text}
	rows := newCSV(limited, h.separator)
	for {
		limited.N = maxRecordBytes
		cells, err := rows.Read()
		switch {
		case limited.N == 0:
			return done, errTooLong
		case errors.Is(err, io.EOF):
			return rows.InputOffset(), nil
		case err != nil:
			return done, err
		}
		done = rows.InputOffset()
		if !r.addRow(cells, h) {
			r.batch.NotUnderstood++
		}
	}
}

func (r *fileReader) addRow(cells []string, h header) (isValid bool) {
	for len(cells) > 0 && strings.TrimSpace(cells[len(cells)-1]) == "" {
		cells = cells[:len(cells)-1]
	}
	if len(cells) > h.columns {
		// A separator in a cell without quotes has cut the query short.
		return false
	}
	var row record
	for column, cell := range cells {
		if name, isKnown := h.fields[column]; isKnown {
			row.set(name, cell)
		}
	}
	// Files that were joined have their header several times.
	name, isName := fieldNamed(row.values[textField][:min(len(row.values[textField]), 32)])
	if len(cells) == 0 || isName && name.field == textField {
		return true
	}
	return r.addRecord(&row)
}
