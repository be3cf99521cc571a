package querylog

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"time"

	"github.com/maintainer/maintainer/internal/queries/sparkplan"
	"github.com/maintainer/maintainer/internal/text/units"
)

// maxRecordBytes is the longest line, row or JSON value that is read.
const maxRecordBytes = 8 * units.MiB

var errTooLong = fmt.Errorf("a record is over the limit of %s, or lacks a closing quote; export the history as JSON lines", units.Size(maxRecordBytes))

// A format is a way to read a file's text.
type format struct {
	// read returns how many bytes it is done with. Those leave out a last line that is still being written.
	read func(text io.Reader) (done int64, err error)

	// headerBytes is where the queries start.
	headerBytes int64

	// isWhole marks a format that can only be read from its start.
	isWhole bool
}

var (
	eventLine    = regexp.MustCompile(`^\s*\{.*"Event"\s*:\s*"`)
	jsonDocument = regexp.MustCompile(`^\s*(\[|\{[ \t]*[\r\n])`)
	jsonLine     = regexp.MustCompile(`^\s*\{\s*"`)
	endsInCR     = regexp.MustCompile(`^[^\r\n]*\r+[^\r\n]`)
	csvName      = regexp.MustCompile(`(?i)\.[ct]sv(\.\w+)?$`)
	sqlName      = regexp.MustCompile(`(?i)\.sql(\.\w+)?$`)
)

// formatOf goes by a file's first text, since event logs and exports have all kinds of names.
func (r *fileReader) formatOf(name string, head []byte) (format, error) {
	switch {
	case bytes.IndexByte(head, 0) >= 0:
		return format{}, errors.New("it is no text; save it as UTF-8")
	case endsInCR.Match(head) && !sqlName.MatchString(name) && !jsonDocument.Match(head):
		return format{}, errors.New("its lines end in a carriage return alone; save it with the line ends of Unix or Windows")
	case eventLine.Match(head):
		return format{read: r.byLines(r.addEvent, true)}, nil
	case jsonDocument.Match(head):
		return format{read: r.needingQueries(r.readDocument), isWhole: true}, nil
	case jsonLine.Match(head):
		return format{read: r.needingQueries(r.byLines(r.addJSON, false))}, nil
	case sqlName.MatchString(name) || len(bytes.TrimSpace(head)) == 0:
		return format{read: r.readSQL}, nil
	}
	if found, hasHeader := findHeader(head); hasHeader {
		return format{read: func(text io.Reader) (int64, error) { return r.readCSV(text, found) }, headerBytes: found.end}, nil
	}
	if csvName.MatchString(name) {
		return format{}, errors.New("no header names a column of SQL text; export it with a header, and call that column " + textNames)
	}
	return format{read: r.needingQueries(r.readSQL)}, nil
}

// needingQueries fails for a file in which nothing made sense, since that is more likely the wrong file than bad queries.
func (r *fileReader) needingQueries(read func(io.Reader) (int64, error)) func(io.Reader) (int64, error) {
	return func(text io.Reader) (int64, error) {
		before := r.batch.Counts
		done, err := read(text)
		if err == nil && r.batch.Queries == before.Queries && r.batch.NotUnderstood > before.NotUnderstood {
			err = errors.New("nothing in it was understood; give a Spark event log, SQL text, or history whose SQL is not redacted and is called " + textNames)
		}
		return done, err
	}
}

// byLines calls add for each line, which reports whether it was valid.
// A last line that is cut short is read again once the file has grown. In a live log that is no fault.
func (r *fileReader) byLines(add func(line []byte) (isValid bool), mayBeLive bool) func(io.Reader) (int64, error) {
	return func(text io.Reader) (done int64, _ error) {
		lines := bufio.NewReaderSize(text, headBytes)
		for {
			size, err := r.readLine(lines)
			if err != nil && !errors.Is(err, io.EOF) {
				return done, err
			}
			isValid := len(bytes.TrimSpace(r.line)) == 0 || add(r.line)
			isCutShort := err != nil && !isValid
			if !isValid && (!isCutShort || !mayBeLive) {
				r.batch.NotUnderstood++
			}
			if !isCutShort {
				done += size
			}
			if err != nil {
				return done, nil
			}
		}
	}
}

// readLine keeps only the start of a line that is too long, which is then no valid JSON.
func (r *fileReader) readLine(lines *bufio.Reader) (size int64, _ error) {
	r.line = r.line[:0]
	for {
		part, err := lines.ReadSlice('\n')
		size += int64(len(part))
		if size <= maxRecordBytes {
			r.line = append(r.line, part...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return size, err
		}
	}
}

func (r *fileReader) addEvent(line []byte) (isValid bool) {
	if !sparkplan.IsStart(line) {
		// A line that is cut before the event's name must be read again. One that is too long is of no interest.
		return bytes.HasSuffix(line, []byte("\n")) || len(line) > maxRecordBytes-headBytes
	}
	scans, at, err := sparkplan.Scans(line)
	if at.UnixMilli() <= 0 {
		at = time.Time{}
	}
	if len(scans) > 0 && r.isNew(at) {
		r.add(scans, at)
	}
	return err == nil
}

func (r *fileReader) readSQL(text io.Reader) (done int64, err error) {
	const unlimited = 1 << 62
	counted := &io.LimitedReader{R: text, N: unlimited}
	r.sql.Database = ""
	err = r.addStatements(counted, time.Time{})
	return unlimited - counted.N, err
}

func (r *fileReader) addStatements(text io.Reader, at time.Time) error {
	// A query for the last 7 days is taken to be for those before now, since it is held against today's rows.
	r.sql.Now = r.batch.At
	r.sql.Reset(text)
	for {
		statement, err := r.sql.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if !statement.IsUnderstood {
			r.batch.NotUnderstood++
		}
		r.add(statement.Scans, at)
	}
}
