package querylog

import (
	"hash/fnv"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// A field is one of the things that we take from a row of query history.
type field int

const (
	textField field = iota
	timeField
	stateField
	idField
	databaseField
	cachedField
	fieldCount
)

const textNames = "query, query_text, statement_text or sql"

// fieldNames are what Trino, Athena and Databricks call those, in their tables, APIs and consoles.
var fieldNames = [fieldCount][]string{
	textField:     {"statementtext", "querytext", "querystring", "sqltext", "query", "sql", "statement"},
	timeField:     {"starttime", "createtime", "created", "submissiondatetime", "querystarttimems", "started", "timestamp", "time", "date"},
	stateField:    {"executionstatus", "querystate", "state", "status"},
	idField:       {"statementid", "queryexecutionid", "queryid", "executionid"},
	databaseField: {"database", "schema"},
	cachedField:   {"fromresultcache", "resultfromcache", "reusedpreviousresult"},
}

// A fieldName is a field, and the place of one name among its names. The first is the best.
type fieldName struct {
	field field
	place int
}

var fieldsByName = func() map[string]fieldName {
	byName := map[string]fieldName{}
	for f, names := range fieldNames {
		for place, name := range names {
			byName[name] = fieldName{field: field(f), place: place}
		}
	}
	return byName
}()

// fieldNamed takes "Start time", start_time and startTime for one name, and Status.State for State.
func fieldNamed(name string) (fieldName, bool) {
	name = name[strings.LastIndexByte(strings.TrimRight(name, ". "), '.')+1:]
	name, _, _ = strings.Cut(name, "(")
	found, isKnown := fieldsByName[strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)]
	return found, isKnown
}

// A record is one row of query history.
type record struct {
	values [fieldCount]string
	places [fieldCount]int
}

func (r *record) set(name fieldName, value string) {
	value = strings.TrimSpace(value)
	if value != "" && (r.values[name.field] == "" || name.place < r.places[name.field]) {
		r.values[name.field] = value
		r.places[name.field] = name.place
	}
}

// readsNothing is true of a query that failed, or was answered from a cache.
func (r *record) readsNothing() bool {
	state := strings.ToLower(r.values[stateField])
	return state == "failed" || strings.HasPrefix(state, "cancel") || strings.EqualFold(r.values[cachedField], "true")
}

// addRecord is false for a row without a query.
func (r *fileReader) addRecord(row *record) bool {
	text := row.values[textField]
	if text == "" {
		return false
	}
	at := parseTime(row.values[timeField])
	if row.readsNothing() || !r.isNew(at) || r.isRepeated(row) {
		return true
	}
	if at.IsZero() {
		r.batch.Undated++
	}
	r.sql.Database = strings.Clone(row.values[databaseField])
	// A string gives no error.
	_ = r.addStatements(strings.NewReader(text), at)
	return true
}

func (r *fileReader) isRepeated(row *record) bool {
	const maxSeen = 200_000
	if row.values[idField] == "" {
		return false
	}
	hash := fnv.New64a()
	// Writing to a hash cannot fail.
	_, _ = hash.Write([]byte(row.values[idField] + "\x00" + row.values[textField]))
	wasSeen := r.seenQueries[hash.Sum64()]
	if len(r.seenQueries) == maxSeen {
		clear(r.seenQueries)
	}
	r.seenQueries[hash.Sum64()] = true
	return wasSeen
}

// parseTime takes a time that begins with its year, or counts from 1970. A few hours mean nothing
// to a query's age, so the zone is left out. It is zero for anything else, such as the ambiguous 01/02/2024.
func parseTime(text string) time.Time {
	const year2001, year2286 = 1e9, 1e10
	if count, err := strconv.ParseFloat(text, 64); err == nil {
		for _, perSecond := range []float64{1, 1e3, 1e6, 1e9} {
			if seconds := count / perSecond; year2001 <= seconds && seconds < year2286 {
				return time.UnixMilli(int64(seconds * 1e3))
			}
		}
		return time.Time{}
	}
	text = timeSpelling.Replace(text)
	for _, layout := range []string{"2006-01-02 15:04:05.000", time.DateTime, "2006-01-02 15:04", time.DateOnly} {
		if at, err := time.Parse(layout, text[:min(len(text), len(layout))]); err == nil {
			return at
		}
	}
	return time.Time{}
}

var timeSpelling = strings.NewReplacer("T", " ", "/", "-")
