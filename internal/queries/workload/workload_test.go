package workload_test

import (
	"encoding/json"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/maintainer/maintainer/internal/parquet"
	"github.com/maintainer/maintainer/internal/queries/filter"
	"github.com/maintainer/maintainer/internal/queries/querylog"
	"github.com/maintainer/maintainer/internal/queries/sqltext"
	"github.com/maintainer/maintainer/internal/queries/workload"
	"github.com/maintainer/maintainer/internal/table/schema"
	"github.com/maintainer/maintainer/internal/text/units"
)

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func add(w *workload.Workload, at time.Time, conditions ...string) {
	columns := &schema.Schema{Fields: []*schema.Field{{Name: "Email", Stored: new(parquet.StringType)}}}
	for i := range 200 {
		columns.Fields = append(columns.Fields, &schema.Field{Name: fmt.Sprint("c", i), Stored: new(parquet.Int64Type)})
	}
	batch := querylog.NewBatch(at)
	for _, condition := range conditions {
		batch.AddQuery([]filter.Scan{{Where: sqltext.Condition(condition, at)}}, at)
	}
	w.Add(batch.All()[0], at, columns)
}

func TestWhatIsStoredHasNoLiteral(t *testing.T) {
	var w workload.Workload
	add(&w, start, "email = 'ann@example.com' AND secret = 1")
	w.Measure(func(*schema.Field, filter.Term) workload.Match { return workload.NewMatch(0.123456, 0.00123456, 0) })
	stored, err := json.Marshal(w)
	// Later releases must go on reading this.
	const want = `{"at":"2030-01-01T00:00:00Z","since":"2030-01-01T00:00:00Z","patterns":[` +
		`{"filter":[[{"column":"Email","op":"="}]],"count":1,"weight":1,"examples":[[{"zone":2,"share":0.0012}]]}]}`
	if err != nil || string(stored) != want {
		t.Errorf("stored %s and %v, want %s", stored, err, want)
	}
}

func TestTheRateFollowsTheQueries(t *testing.T) {
	var w workload.Workload
	for day := range 60 {
		add(&w, start.Add(time.Duration(day)*units.Day), "c1 = 1", "c2 > 2")
	}
	if got := w.PerMonth(); math.Abs(got-60) > 3 {
		t.Errorf("two scans a day give %v a month", got)
	}
	w.Age(w.At.Add(140 * units.Day))
	if got := w.PerMonth(); got > 0.1 {
		t.Errorf("after 140 days without a scan, %v a month are expected", got)
	}
}

func TestThePatternsStayFewAndKeepTheirCount(t *testing.T) {
	var w workload.Workload
	conditions := []string{"c199 = 1", "c199 = 2"}
	for i := range 199 {
		conditions = append(conditions, fmt.Sprintf("c%d = 1", i))
	}
	add(&w, start, conditions...)
	if len(w.Patterns) != 128 || w.Count() != 201 || w.Patterns[0].Terms()[0].Column != "c199" {
		t.Errorf("%d patterns count %d scans, and the first is %+v", len(w.Patterns), w.Count(), w.Patterns[0])
	}
}
