package expiry_test

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/testutil/passtest"
	"github.com/maintainer/maintainer/internal/testutil/tabletest"
	"github.com/maintainer/maintainer/internal/text/units"
)

type object = tabletest.Object

// A timed table has the columns id and ts, and keeps a day.
type timed struct {
	*passtest.Delta
	t      *testing.T
	cutoff time.Time
}

type timedRow struct {
	ID int64  `parquet:"id"`
	TS *int64 `parquet:"ts,optional,timestamp(microsecond)"`
}

func newTimed(t *testing.T, properties map[string]string, features ...string) timed {
	fields := []object{tabletest.Field("id", "long"), tabletest.Field("ts", "timestamp")}
	table := tabletest.New(t, tabletest.Options{Fields: fields, Properties: properties, Features: features})
	return timed{Delta: &passtest.Delta{Table: table}, t: t, cutoff: table.Clock.Now().Add(time.Hour)}
}

// null stands for no time.
const null = time.Duration(math.MinInt64)

// add commits rows whose times are given from the cutoff. Their ids count from first.
func (table timed) add(first int64, stats object, offsets ...time.Duration) {
	rows := make([]timedRow, len(offsets))
	for i, offset := range offsets {
		rows[i].ID = first + int64(i)
		if offset != null {
			rows[i].TS = new(table.cutoff.Add(offset).UnixMicro())
		}
	}
	var file bytes.Buffer
	tabletest.Must(table.t, parquet.Write(&file, rows))
	table.Table.Commit(table.Table.Adopt("", file.Bytes(), stats).Action())
}

func (table timed) expire(more ...string) *reports.Table {
	table.Clock().Advance(table.cutoff.Add(units.Day).Sub(table.Clock().Now()))
	return passtest.Do(table.t, table, nil, expire, append([]string{"expire.column: ts", "expire.after: 1d", "expire.max_share: 100%"}, more...)...)
}

func TestStatisticsThatMislead(t *testing.T) {
	const withZone, withoutZone = "2006-01-02T15:04:05.000Z07:00", "2006-01-02T15:04:05.000"
	for _, properties := range []map[string]string{nil, {"delta.enableDeletionVectors": "true"}} {
		table := newTimed(t, properties, "deletionVectors")
		stats := func(layout string, low, high time.Duration, nulls any) object {
			spell := func(offset time.Duration) object { return object{"ts": table.cutoff.Add(offset).Format(layout)} }
			return object{"numRecords": 2, "minValues": spell(low), "maxValues": spell(high), "nullCount": object{"ts": nulls}}
		}
		// In each file the even id is old, and the odd one is not.
		table.add(0, nil, -time.Hour, time.Hour)
		table.add(2, object{"numRecords": 0}, -time.Hour, time.Hour)
		table.add(4, stats(withZone, -time.Hour, -time.Hour, 1), -time.Hour, null)
		table.add(6, stats(withZone, -time.Hour, -time.Hour, nil), -time.Hour, null)
		table.add(8, stats(withZone, -time.Hour, -time.Millisecond, 0), -time.Hour, 0)
		table.add(10, stats(withZone, 0, time.Hour, 0), -time.Microsecond, time.Hour)
		table.add(12, stats(withoutZone, -9*time.Hour, -7*time.Hour, 0), -time.Hour, time.Hour)
		table.add(14, stats(withoutZone, 8*time.Hour, 10*time.Hour, 0), -time.Hour, time.Hour)
		table.add(16, stats("1970-01-22T00:00:00Z", 0, 0, 0), -time.Hour, time.Hour)
		table.add(18, stats("no time", 0, 0, 0), -time.Hour, time.Hour)
		table.add(20, stats(withZone, -time.Hour, time.Hour, 2), -time.Hour, time.Hour)
		// Loose bounds lie across the limit, and the rows do not.
		table.add(22, stats(withZone, -time.Hour, time.Hour, 0), -time.Minute, -time.Second)
		table.add(24, stats(withZone, -time.Hour, time.Hour, 0), time.Minute, time.Second)
		table.add(26, object{"numRecords": 2, "nullCount": object{"ts": 2}}, null, null)

		if report := table.expire(); report.Error != "" || report.Jobs[0].RowsExpired != 13 {
			t.Fatalf("%d rows: %s", report.Jobs[0].RowsExpired, report.Error)
		}
		passtest.ExpectIDs(t, table, 1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 24, 25, 26, 27)
	}
}

func TestAFileThatLacksTheColumnStays(t *testing.T) {
	table := newTimed(t, nil)
	table.Table.Append("", 2)
	table.add(2, nil, -time.Hour)
	table.expire()
	passtest.ExpectIDs(t, table, 0, 1)
}

// A reader of changes takes each add for an insert, and each remove for a delete.
func TestTheOnlyChangeOfDataIsTheRemovalOfOldRows(t *testing.T) {
	s := passtest.NewDelta(t, false)
	threeFiles(s)
	report := passtest.Succeed(t, s, nil, expire, below(s, 5)...)
	var removed []tabletest.Add
	for _, version := range report.Versions {
		for _, add := range s.Table.Actions(version, "add") {
			if add["dataChange"] == true {
				t.Errorf("version %d inserts %s", version, add["path"])
			}
		}
		for _, remove := range s.Table.Actions(version, "remove") {
			if remove["dataChange"] == true {
				removed = append(removed, tabletest.Add{Path: remove["path"].(string)})
			}
		}
	}
	if got := s.Table.IDs(removed...); !slices.Equal(got, []int64{1, 2, 3, 4}) {
		t.Errorf("the changes delete %v", got)
	}
}

func TestAnAppendOnlyTableIsRefused(t *testing.T) {
	appendOnly := map[string]string{"delta.appendOnly": "true"}
	table := newTimed(t, appendOnly)
	table.add(0, nil, -time.Hour, time.Hour)
	passtest.ExpectError(t, table.expire(), reports.Refused, "append-only")

	s := passtest.NewDelta(t, true)
	threeFiles(s)
	rival := passtest.BeforeCommit(func() { s.Table.Commit(s.Table.Metadata(appendOnly)) })
	passtest.ExpectError(t, passtest.Do(t, s, rival, expire, below(s, 5)...), reports.Refused, "append-only")
	passtest.ExpectIDs(t, s, 1, 2, 3, 4, 5, 6, 7, 8)
}

func TestADamagedFileAcrossTheLimitStopsTheJob(t *testing.T) {
	table := newTimed(t, nil)
	table.add(0, nil, -time.Hour)
	table.add(1, nil, -time.Hour, time.Hour)
	table.Table.Put("file-1.parquet", []byte("no Parquet"))
	passtest.ExpectError(t, table.expire(), reports.Failed, "file-1.parquet")
	if table.Version() != 2 {
		t.Error("the table was changed")
	}
}

func TestTheGuardGoesByBytesWhereRowsAreNotCounted(t *testing.T) {
	s := passtest.NewDelta(t, false)
	for i, day := range []string{"2001-01-01", "2001-01-02", "2999-01-01"} {
		add := s.Table.Write(day, int64(i))
		add.Stats = ""
		s.Table.Commit(add.Action())
	}
	passtest.ExpectError(t, passtest.Do(t, s, nil, expire, "expire.column: part", "expire.after: 1d"), reports.Failed, "66.7%")
}

func TestPartitionsAsText(t *testing.T) {
	for name, c := range map[string]struct {
		format     string
		partitions []string
		want       []int64
		says       string
	}{
		"ISO":          {"", []string{"2001-01-01", "2999-01-01", "2001-01-01 10:00:00"}, []int64{1}, ""},
		"nulls":        {"yyyyMMdd", []string{"20010101", "", "__HIVE_DEFAULT_PARTITION__"}, []int64{1, 2}, ""},
		"day first":    {"dd.MM.yyyy", []string{"31.12.2001", "01.01.2999"}, []int64{1}, ""},
		"a stray one":  {"yyyyMMdd", []string{"20010101", "latest"}, []int64{1}, `does not fit yyyyMMdd, such as "latest"`},
		"none fits":    {"yyyyMMdd", []string{"2001-01-01"}, []int64{0}, "do not fit yyyyMMdd"},
		"no format":    {"", []string{"20010101"}, []int64{0}, "--format"},
		"month as day": {"dd.MM.yyyy", []string{"01.02.2001", "01.13.2001"}, []int64{0, 1}, "day and month swapped"},
	} {
		t.Run(name, func(t *testing.T) {
			for _, s := range []passtest.Subject{passtest.NewDelta(t, false), passtest.NewIceberg(t, 2)} {
				column := "part"
				if _, isIceberg := s.(*passtest.Iceberg); isIceberg {
					column = "region"
				}
				for i, partition := range c.partitions {
					s.Append(partition, int64(i))
				}
				noData := func(call tabletest.Call, proceed func() error) error {
					if strings.HasSuffix(call.Name, ".parquet") {
						t.Errorf("%s of %s", call.Method, call.Name)
					}
					return proceed()
				}
				report := passtest.Do(t, s, noData, expire, "expire.column: "+column, "expire.after: 90d", "expire.max_share: 100%", "expire.format: "+c.format)
				passtest.ExpectIDs(t, s, c.want...)
				said := report.Error + strings.Join(report.Warnings(), "")
				if !strings.Contains(said, c.says) || c.says == "" && said != "" {
					t.Errorf("it says %q, want %q", said, c.says)
				}
			}
		})
	}
}
