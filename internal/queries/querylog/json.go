package querylog

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/maintainer/maintainer/internal/queries/sparkplan"
	"github.com/maintainer/maintainer/internal/text/jsonscan"
)

// maxFieldDepth is how deep a field is looked for. Trino has its text in metadata.query, and Athena its time in QueryExecution.Status.
const maxFieldDepth = 3

// addJSON takes one row of history, or an API's page of them. It is false unless there was a query.
func (r *fileReader) addJSON(value []byte) (isValid bool) {
	var row record
	lists, err := collectFields(&row, value, 1)
	if err != nil {
		return false
	}
	if r.addRecord(&row) {
		return true
	}
	for _, list := range lists {
		var items jsonscan.Scanner
		items.Reset(list)
		for isList := items.Array(); isList && items.Element(); {
			var item record
			_, err := collectFields(&item, items.Skip(), 1)
			isValid = err == nil && r.addRecord(&item) || isValid
		}
	}
	return isValid
}

// collectFields fills a record from an object and those within it, and returns the object's lists.
func collectFields(row *record, object []byte, depth int) (lists [][]byte, _ error) {
	var members jsonscan.Scanner
	members.Reset(object)
	if !members.Object() {
		return nil, errors.New("no object")
	}
	for key := members.Key(); key != nil; key = members.Key() {
		name, isKnown := fieldNamed(string(key))
		value := bytes.TrimSpace(members.Skip())
		switch {
		case len(value) == 0:
		case value[0] == '[':
			lists = append(lists, value)
		case value[0] == '{' && depth < maxFieldDepth:
			// The outer scanner reports what is wrong with the inner object.
			_, _ = collectFields(row, value, depth+1)
		case value[0] != '{' && isKnown:
			var scalar jsonscan.Scanner
			scalar.Reset(value)
			row.set(name, string(scalar.Text()))
		}
	}
	return lists, members.End()
}

// readDocument takes a list of rows, or objects that each fill several lines.
func (r *fileReader) readDocument(text io.Reader) (done int64, err error) {
	buffered := bufio.NewReader(text)
	// The format was told from these bytes, so they are there.
	start, _ := buffered.Peek(buffered.Size())
	limited := &io.LimitedReader{R: buffered, N: maxRecordBytes}
	values := json.NewDecoder(limited)
	if bytes.HasPrefix(bytes.TrimSpace(start), []byte("[")) {
		_, err = values.Token()
	}
	for err == nil && values.More() {
		limited.N = maxRecordBytes
		var value json.RawMessage
		if err = values.Decode(&value); err == nil && !r.addValue(value) {
			r.batch.NotUnderstood++
		}
	}
	_, isSyntax := errors.AsType[*json.SyntaxError](err)
	switch {
	case limited.N == 0:
		err = errTooLong
	case isSyntax || errors.Is(err, io.ErrUnexpectedEOF):
		// The decoder's own words would quote the file.
		err = fmt.Errorf("its JSON is cut short or not valid, after byte %d", values.InputOffset())
	}
	return values.InputOffset(), err
}

// addValue takes an event of Spark's too, in a log that someone has reformatted.
func (r *fileReader) addValue(value []byte) (isValid bool) {
	if sparkplan.IsStart(value) {
		return r.addEvent(value)
	}
	return bytes.Contains(value, []byte(`"Event"`)) || r.addJSON(value)
}
