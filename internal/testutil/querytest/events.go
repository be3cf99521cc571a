package querytest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"

	"github.com/maintainer/maintainer/internal/testutil/tabletest"
)

// Columns are those of Events, in order. seq follows the order of arrival, and second nearly so.
// status has four values, account is skewed, and device, amount and noise are even.
var Columns = []string{"seq", "second", "status", "account", "device", "amount", "noise"}

type row struct {
	Seq     int64 `parquet:"seq"`
	Second  int64 `parquet:"second"`
	Status  int64 `parquet:"status"`
	Account int64 `parquet:"account"`
	Device  int64 `parquet:"device"`
	Amount  int64 `parquet:"amount"`
	Noise   int64 `parquet:"noise"`
}

// Events is a Delta table, and all the values that it holds.
type Events struct {
	*tabletest.Table
	t      tabletest.T
	random *rand.Rand
	values map[string][]int64

	// isSorted means that each column's values are in order.
	isSorted bool
}

// Options returns options for a table with the columns of Events.
func Options(options tabletest.Options) tabletest.Options {
	for _, column := range Columns {
		options.Fields = append(options.Fields, tabletest.Field(column, "long"))
	}
	return options
}

// NewEvents takes an empty table that was made with Options.
func NewEvents(t tabletest.T, table *tabletest.Table, seed uint64) *Events {
	return &Events{Table: table, t: t, random: rand.New(rand.NewPCG(seed, 1)), values: map[string][]int64{}}
}

// Load commits some files of some rows each.
func (e *Events) Load(part string, files, rowsPerFile int) {
	var adds []tabletest.Object
	for range files {
		adds = append(adds, e.write(part, rowsPerFile).Action())
	}
	e.Commit(adds...)
}

func (e *Events) write(part string, count int) tabletest.Add {
	rows := make([]row, count)
	first := len(e.values["seq"])
	for i := range rows {
		seq := int64(first + i)
		skewed := e.random.Float64() * e.random.Float64()
		r := row{seq, seq/3 + e.random.Int64N(20), e.random.Int64N(4), 7e9 + int64(1e8*skewed), 8e9 + e.random.Int64N(1e6), e.random.Int64N(1e5), e.random.Int64()}
		rows[i] = r
		for column, value := range []int64{r.Seq, r.Second, r.Status, r.Account, r.Device, r.Amount, r.Noise} {
			e.values[Columns[column]] = append(e.values[Columns[column]], value)
		}
	}
	e.isSorted = false
	low, high := tabletest.Object{}, tabletest.Object{}
	for column, values := range e.values {
		low[column] = slices.Min(values[first:])
		high[column] = slices.Max(values[first:])
	}
	var data bytes.Buffer
	tabletest.Must(e.t, parquet.Write(&data, rows))
	return e.Adopt(part, data.Bytes(), tabletest.Object{"numRecords": count, "minValues": low, "maxValues": high})
}

// A Kind is some share of the queries. For each column that they filter, it has the share of the rows that match, with 0 for one value.
type Kind struct {
	Share   float64
	Filters map[string]float64
}

// A Query asks for the rows within some ranges, both ends included.
type Query map[string][2]int64

// Draw returns about count queries, of each kind as many as its share says.
func (e *Events) Draw(count int, kinds ...Kind) []Query {
	if !e.isSorted {
		for _, values := range e.values {
			slices.Sort(values)
		}
		e.isSorted = true
	}
	var queries []Query
	for _, kind := range kinds {
		for range int(kind.Share*float64(count) + 0.5) {
			query := Query{}
			for _, column := range slices.Sorted(maps.Keys(kind.Filters)) {
				values := e.values[column]
				width := int(kind.Filters[column] * float64(len(values)))
				start := e.random.IntN(len(values) - width)
				query[column] = [2]int64{values[start], values[start+width]}
			}
			queries = append(queries, query)
		}
	}
	return queries
}

// SQL spells queries on a table. Any further conditions are added to each.
func SQL(table string, queries []Query, conditions ...string) string {
	var text strings.Builder
	for _, query := range queries {
		terms := slices.Clone(conditions)
		for _, column := range slices.Sorted(maps.Keys(query)) {
			if ends := query[column]; ends[0] == ends[1] {
				terms = append(terms, fmt.Sprintf("%s = %d", column, ends[0]))
			} else {
				terms = append(terms, fmt.Sprintf("%s BETWEEN %d AND %d", column, ends[0], ends[1]))
			}
		}
		fmt.Fprintf(&text, "SELECT sum(noise) FROM %s WHERE %s;\n", table, strings.Join(terms, " AND "))
	}
	return text.String()
}

// BytesRead is what one of the queries reads on average: the files that the log's bounds do not rule out.
func (e *Events) BytesRead(queries []Query) float64 {
	e.Sync()
	var total int64
	for _, add := range e.Live() {
		var stats struct{ MinValues, MaxValues map[string]int64 }
		tabletest.Must(e.t, json.Unmarshal([]byte(add.Stats), &stats))
	nextQuery:
		for _, query := range queries {
			for column, ends := range query {
				if stats.MinValues[column] > ends[1] || stats.MaxValues[column] < ends[0] {
					continue nextQuery
				}
			}
			total += add.Size
		}
	}
	return float64(total) / float64(len(queries))
}
