package querylog_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/maintainer/maintainer/internal/queries/querylog"
	"github.com/maintainer/maintainer/internal/store"
	"github.com/maintainer/maintainer/internal/store/storekit"
	"github.com/maintainer/maintainer/internal/testutil/fuzztest"
	"github.com/maintainer/maintainer/internal/testutil/storetest"
	"github.com/maintainer/maintainer/internal/testutil/tabletest"
	"github.com/maintainer/maintainer/internal/text/units"
	"github.com/maintainer/maintainer/storage"
)

var now = time.Date(2030, 1, 15, 0, 0, 0, 0, time.UTC)

// A folder is files of queries, and how far they have been read.
type folder struct {
	t      testing.TB
	dir    string
	cursor querylog.Cursor
	writes int
}

func newFolder(t testing.TB) *folder { return &folder{t: t, dir: t.TempDir()} }

// write gives each file a later time than the one before.
func (f *folder) write(name, text string) {
	path := filepath.Join(f.dir, name)
	tabletest.Must(f.t, os.MkdirAll(filepath.Dir(path), 0o777))
	tabletest.Must(f.t, os.WriteFile(path, []byte(text), 0o666))
	f.writes++
	modified := now.Add(time.Duration(f.writes) * time.Millisecond)
	tabletest.Must(f.t, os.Chtimes(path, modified, modified))
}

func openDisk(_ context.Context, location string) (storage.Store, error) {
	return storage.Open(location)
}

// read reads what is new, as another process would: with the cursor as a table has stored it.
func (f *folder) read() *querylog.Batch {
	batch, err := new(querylog.Library).Read(f.t.Context(), []string{f.dir}, openDisk, f.cursor, now)
	tabletest.Must(f.t, err)
	stored, err := json.Marshal(batch.Next)
	tabletest.Must(f.t, err)
	f.cursor = nil
	tabletest.Must(f.t, json.Unmarshal(stored, &f.cursor))
	return batch
}

// summary counts the shapes of the scans of /lake/events, and says what else happened.
func summary(batch *querylog.Batch) string {
	own, _ := batch.Of(querylog.Subject{Location: "/lake/events"})
	counts := map[string]int{}
	for _, scans := range own {
		for shape, seen := range scans.Shapes {
			counts[shape] += seen.Count
		}
	}
	var parts []string
	for _, shape := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprint(counts[shape], " of ", shape))
	}
	if batch.NotUnderstood > 0 {
		parts = append(parts, fmt.Sprint(batch.NotUnderstood, " not understood"))
	}
	for _, problem := range batch.Problems {
		parts = append(parts, problem.Err.Error())
	}
	return strings.Join(parts, ", ")
}

func (f *folder) want(want string) *querylog.Batch {
	f.t.Helper()
	batch := f.read()
	if got := summary(batch); got != want {
		f.t.Errorf("read %q, want %q", got, want)
	}
	return batch
}

func fixture(t testing.TB, name string) string {
	data, err := os.ReadFile(filepath.Join("testdata", name))
	tabletest.Must(t, err)
	return string(data)
}

func event(id int) string {
	const line = `{"Event":"org.apache.spark.sql.execution.ui.SparkListenerSQLExecutionStart","executionId":%d,"sparkPlanInfo":{"nodeName":"Scan parquet ",` +
		`"metadata":{"Location":"PreparedDeltaFileIndex(1 paths)[file:/lake/events]","DataFilters":"[(id#1L = %[1]d)]"}},"time":%d}` + "\n"
	return fmt.Sprintf(line, id, now.UnixMilli()+int64(id))
}

func gzipped(text string) string {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	fmt.Fprint(writer, text)
	writer.Close()
	return packed.String()
}

const (
	logStart = `{"Event":"SparkListenerLogStart","Spark Version":"4.2.0"}` + "\n"
	one      = "SELECT * FROM events WHERE id = 1"
	two      = "SELECT * FROM events WHERE id = 2"
)

// Each of these holds two queries that filter on id.
func forms(t testing.TB) map[string]string {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("Query\tStatus\r\n" + one + "\tok\r\n" + two + "\tok\r\n")
	tabletest.Must(t, err)
	return map[string]string{
		"app-1":                             logStart + event(1) + event(2),
		"eventlog_v2_app/events_1_app.zstd": fixture(t, "events.zstd"),
		"app.lz4":                           fixture(t, "events.lz4"),
		"app.snappy.inprogress":             fixture(t, "events.snappy"),
		"eventlog.gz":                       gzipped(logStart + event(1) + event(2)),
		"plain.sql":                         "\ufeff-- a, query, b\r\n" + one + ";\r\n" + two,
		"notes.txt":                         "SELECT id, query, sql FROM events WHERE id = 1\n" + two + "\n",
		"athena.csv": `"Execution ID","Query","Start time","Status"` + "\n" +
			`"1","SELECT ""a"", b` + "\n" + `FROM events WHERE id = 1","2030-01-14T10:00:00.000+01:00","SUCCEEDED"` + "\n" +
			`"2","` + two + `","2030-01-14T11:00:00.000+01:00","SUCCEEDED"` + "\n" + `"3","` + two + `","","FAILED"` + "\n",
		"databricks.csv": "sep=;\nHistory for January\n\nstatement_id;statement_text;from_result_cache;\n1;" + one + ";false;\n;;;\n2;" + two + ";false;\n3;" + two + ";true;\n",
		"joined.csv":     "query\n" + one + "\nquery\n" + two + "\n",
		"spark.csv":      "id,statement_text\n" + `1,"SELECT * FROM events WHERE id = \"x\""` + "\n2," + two,
		"excel.txt":      utf16,
		"trino.jsonl": `{"metadata":{"queryId":"1","query":"` + one + `","queryState":"QUEUED"},"createTime":"2030-01-14T10:00:00Z"}` + "\n" +
			`{"metadata":{"queryId":"1","query":"` + one + `","queryState":"FINISHED"},"context":{"schema":null},"createTime":"2030-01-14T10:00:00Z"}` + "\n\n" +
			`{"metadata":{"queryId":"2","query":"` + two + `","queryState":"FINISHED"},"createTime":1894615200.5}`,
		"athena.json": "{\n" + `"QueryExecutions": [{"Query": "` + one + `", "Status": {"State": "SUCCEEDED"}},` + "\n" +
			`{"Query": "` + two + `", "Status": {"State": "CANCELLED"}}]` + "\n}\n{\n" + `"QueryExecution": {"Query": "` + two + `"}}`,
		"api.json":  `{"has_next_page":false,"res":[{"query_text":"` + one + `"},{"query_text":"` + two + `","query_start_time_ms":1894615200000}]}`,
		"list.json": `[{"sql": "` + one + `"}, {"sql": "` + two + `"}]`,
	}
}

func TestEveryFormGivesTheSameQueriesOnce(t *testing.T) {
	for name, text := range forms(t) {
		t.Run(name, func(t *testing.T) {
			f := newFolder(t)
			f.write(name, text)
			f.write(".hidden.crc", "\x00")
			f.write("eventlog_v2_app/appstatus_app", "")
			f.want("2 of id =")
			if again := f.want(""); again.Files > 0 {
				t.Errorf("%d files were opened again", again.Files)
			}
		})
	}
}

func TestTheWrongFileIsNamedWithItsCause(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"app.lzf":      {fixture(t, "events.lzf"), "compressed with LZF"},
		"logs.zip":     {"PK\x03\x04...", "unpack it"},
		"h.parquet":    {"PAR1...", "it is Parquet"},
		"image":        {"\x89PNG\x00\x00", "it is no text"},
		"bare.csv":     {`"1","` + one + `"`, "no header names a column of SQL text"},
		"other.jsonl":  {`{"message":"hello"}` + "\n", "nothing in it was understood"},
		"redacted.csv": {"statement_text\n<REDACTED>\n", "1 not understood"},
		"mac.csv":      {"query\r" + one + "\r", "carriage return alone"},
		"cut.jsonl":    {`{"sql": "` + one + `"}` + "\n" + `{"sql": "secret`, "1 of id =, 1 not understood"},
		"cut.json":     {`[{"sql": "` + one + `"}, {"sql": "secret`, "1 of id =, its JSON is cut short"},
		"open.csv":     {"query\n\"" + strings.Repeat("secret ", 2<<20), "lacks a closing quote"},
		"broken.lz4":   {fixture(t, "events.lz4")[:30] + strings.Repeat("\xff", 400), "damaged"},
	} {
		f := newFolder(t)
		f.write(name, c.text)
		if got := summary(f.read()); !strings.Contains(got, c.want) || strings.Contains(got, "secret") {
			t.Errorf("%s gives %q, want %q", name, got, c.want)
		}
	}
}

func TestALiveLogIsCountedOnceWhereverItIsCut(t *testing.T) {
	for _, whole := range []string{logStart + event(1) + event(2), fixture(t, "events.zstd"), fixture(t, "events.lz4"), fixture(t, "events.snappy")} {
		for cut := 30; cut < len(whole); cut += 23 {
			f := newFolder(t)
			f.write("app.inprogress", whole[:cut])
			first := f.read()
			tabletest.Must(t, os.Remove(filepath.Join(f.dir, "app.inprogress")))
			f.write("app", whole)
			second := f.read()
			if first.Queries+second.Queries != 2 || first.NotUnderstood+second.NotUnderstood+len(first.Problems)+len(second.Problems) > 0 {
				t.Errorf("%.4q cut at %d gives %q and then %q", whole, cut, summary(first), summary(second))
			}
		}
	}
}

func TestOnlyWhatIsNewIsRead(t *testing.T) {
	f := newFolder(t)
	long := strings.Repeat(one+";\n", 5000)
	f.write("a.sql", long)
	f.write("b.csv", "created,query\n2030-01-10,"+one+"\n")
	f.want("5001 of id =")

	f.write("a.sql", long+two+";\n")
	f.write("b.csv", "created,query\n2030-01-10,"+one+"\n2030-01-11,"+two+"\n")
	if batch := f.want("2 of id ="); batch.Bytes > 100 {
		t.Errorf("%d bytes were read for two lines", batch.Bytes)
	}

	// A new export overlaps the last one.
	f.write("b.csv", "created,query\n2030-01-12,"+one+"\n2030-01-11,"+two+"\n")
	f.want("1 of id =")
}

func TestACursorStaysSmallForAnyNumberOfFiles(t *testing.T) {
	f := newFolder(t)
	for i := range 700 {
		f.write(fmt.Sprint("app-", i), event(i))
	}
	f.want("700 of id =")
	f.write("app-700", event(700))
	// The cursor has forgotten this file, and tells its old query by its time.
	f.write("app-0", event(0)+event(701))
	f.want("2 of id =")
	if stored, _ := json.Marshal(f.cursor); len(stored) > 60*units.KiB {
		t.Errorf("the cursor takes %d bytes", len(stored))
	}
}

func TestTablesShareOneReading(t *testing.T) {
	f := newFolder(t)
	f.write("a.sql", one)
	var library querylog.Library
	read := func(from querylog.Cursor, at time.Time) *querylog.Batch {
		batch, err := library.Read(t.Context(), []string{f.dir, filepath.Join(f.dir, "a.sql")}, openDisk, from, at)
		tabletest.Must(t, err)
		return batch
	}
	first := read(nil, now)
	f.write("b.sql", two)
	if second := read(nil, now.Add(time.Minute)); second != first || first.Queries != 1 {
		t.Errorf("two tables got %+v and %+v", first.Counts, second.Counts)
	}
	if next := read(first.Next, now.Add(time.Hour)); next.Queries != 1 || next.Files != 1 {
		t.Errorf("the next pass got %+v", next.Counts)
	}
}

func TestAFileAPrefixAndABucketAreReadFromAnObjectStore(t *testing.T) {
	endpoint, bucket := storetest.S3(t, nil)
	open := func(ctx context.Context, location string) (storage.Store, error) {
		return store.Open(ctx, location, store.Config{Endpoint: endpoint})
	}
	root, err := open(t.Context(), "s3://"+bucket)
	tabletest.Must(t, err)
	tabletest.Must(t, storekit.WriteFile(t.Context(), root, "logs/a.sql", []byte(one)))
	tabletest.Must(t, storekit.WriteFile(t.Context(), root, "logs/eventlog_v2_app/events_1_app.zstd", []byte(fixture(t, "events.zstd"))))
	for path, want := range map[string]string{
		"": "3 of id =", "/logs": "3 of id =", "/logs/": "3 of id =", "/logs/a.sql": "1 of id =",
		"/log": "there is no such file, and no folder with files in it",
	} {
		batch, err := new(querylog.Library).Read(t.Context(), []string{"s3a://" + bucket + path}, open, nil, now)
		tabletest.Must(t, err)
		if got := summary(batch); got != want {
			t.Errorf("%q gives %q, want %q", path, got, want)
		}
	}
}

func TestOlderQueriesCountLess(t *testing.T) {
	f := newFolder(t)
	f.write("h.csv", "start_time,query\n2030-01-01 00:00:00.000 UTC,"+one+"\n2029/12/18,"+one+"\n01/02/2030,"+one+"\n")
	batch := f.read()
	// The third row's date is ambiguous, so it takes the file's.
	if weight := batch.All()[0].Shapes["id ="].Weight; math.Abs(weight-1.75) > 1e-6 || batch.Undated != 1 {
		t.Errorf("the weight is %v with %d undated rows, want 1.75 with 1", weight, batch.Undated)
	}
}

func TestATableIsFoundByAnyOfItsNames(t *testing.T) {
	f := newFolder(t)
	var text string
	for i, name := range []string{"clicks", "logs.clicks", "main.LOGS.clicks", "sales.clicks", "web", "t_17", "delta.`s3a://lake/logs.db/t_17/`", "delta.`s3://other/t_17`", "sales.t_17"} {
		text += fmt.Sprintf("SELECT * FROM %s WHERE c%d = 1;", name, i)
	}
	f.write("a.sql", text)
	own, ofNamesakes := f.read().Of(querylog.Subject{Location: "s3://lake/logs.db/t_17", CatalogNames: [][]string{{"logs", "clicks"}}, PolicyName: "web"})
	var shapes []string
	for _, scans := range own {
		shapes = slices.AppendSeq(shapes, maps.Keys(scans.Shapes))
	}
	slices.Sort(shapes)
	if got, want := strings.Join(shapes, ""), "c0 =c1 =c2 =c4 =c5 =c6 ="; got != want || ofNamesakes != 3 {
		t.Errorf("found %q and %d scans of namesakes, want %q and 3", got, ofNamesakes, want)
	}
}

func TestRareShapesGiveWayWhenMemoryRunsOut(t *testing.T) {
	f := newFolder(t)
	var text strings.Builder
	for i := range 30_000 {
		fmt.Fprintf(&text, "SELECT * FROM tmp_%d WHERE a = 1;", i)
		if i%100 == 0 {
			text.WriteString(one + ";")
		}
	}
	f.write("a.sql", text.String())
	batch := f.want("300 of id =")
	if kept := len(batch.All()) - 1; batch.Dropped == 0 || kept+batch.Dropped != 30_000 {
		t.Errorf("%d scans were kept and %d dropped", kept, batch.Dropped)
	}
}

func BenchmarkReading(b *testing.B) {
	for name, text := range map[string]string{"events": event(1), "q.sql": one + ";\n", "h.jsonl": `{"query":"` + one + `"}` + "\n"} {
		b.Run(name, func(b *testing.B) {
			f := newFolder(b)
			f.write(name, strings.Repeat(text, 20_000))
			b.SetBytes(int64(20_000 * len(text)))
			for b.Loop() {
				f.cursor = nil
				f.read()
			}
		})
	}
}

func FuzzFile(f *testing.F) {
	fuzztest.LimitMinimizing(f)
	for _, text := range forms(f) {
		f.Add(text, uint8(100))
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string, cut uint8) {
		files := &folder{t: t, dir: dir}
		files.write("file", text[:min(int(cut), len(text))])
		files.read()
		files.write("file", text)
		if len(files.read().Problems) == 0 {
			files.want("")
		}
	})
}
