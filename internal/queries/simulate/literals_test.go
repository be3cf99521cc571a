package simulate

import (
	"math/rand/v2"
	"testing"

	"github.com/maintainer/maintainer/internal/parquet"
	"github.com/maintainer/maintainer/internal/queries/filter"
	"github.com/maintainer/maintainer/internal/queries/workload"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/internal/table/scalar"
	"github.com/maintainer/maintainer/internal/table/schema"
)

// modelOf has one column, whose rows hold the given values.
func modelOf(t *testing.T, kind parquet.Type, texts ...string) *model {
	c := &column{field: &schema.Field{Name: "c"}, kind: kind, prefixLength: 4}
	var seen []sighting
	for _, text := range texts {
		plain, err := scalar.Parse([]byte{}, kind, text)
		if err != nil {
			t.Fatal(err)
		}
		seen = append(seen, sighting{value: c.sampled(plain), mass: sampledMass})
	}
	var masses []float64
	c.scale, masses = newScale(seen)
	m := &model{columns: []*column{c}}
	all := &file{File: fileOfOneByte(), box: box{allCodes}}
	m.groups = []*group{{files: []*file{all}, bytes: 1, standsFor: 1}}
	c.scale.below = m.spread(0, masses)
	return m
}

func fileOfOneByte() *table.File {
	return new(table.FileBuilder).Build(&table.FileRecord{Path: []byte("a"), Size: 1})
}

func TestALiteralMatchesTheRowsThatAnEngineWould(t *testing.T) {
	times := []string{"2030-01-01 10:00:00", "2030-01-02 00:00:00", "2030-01-02 23:59:59", "2030-01-03 00:00:00"}
	days := []string{"1970-01-01", "1970-01-02", "1970-01-03", "1970-01-04"}
	for _, c := range []struct {
		kind              parquet.Type
		values            []string
		operator, literal string
		byDay             bool
		want              float64
	}{
		{parquet.Int64Type, []string{"-5", "0", "0", "7"}, "=", "0", false, 0.5},
		{parquet.Int64Type, []string{"-5", "0", "0", "7"}, "<", "0", false, 0.25},
		{parquet.Int64Type, []string{"-5", "0", "0", "7"}, ">=", "-0.5", false, 0.75},
		{parquet.DecimalType(5, 2), []string{"0.05", "0.07", "0.08", "1"}, "<=", "0.07", false, 0.5},
		{parquet.DateType, days, ">", "1970-01-03", false, 0.25},
		{parquet.DateType, days, ">=", "1", false, 0.75},
		{parquet.TimestampType(true), times, "<=", "2030-01-02", false, 0.5},
		{parquet.TimestampType(true), times, "<=", "2030-01-02", true, 0.75},
		{parquet.TimestampType(true), times, ">", "2030-01-02", true, 0.25},
		{parquet.BooleanType, []string{"true", "false", "false", "false"}, "=", "true", false, 0.25},
		// Bounds keep four characters here, and so cannot tell the first three apart.
		{parquet.StringType, []string{"éééé1", "éééé2", "éééé3", ""}, "=", "éééé2", false, 0.75},
	} {
		m := modelOf(t, c.kind, c.values...)
		term := filter.Compare(nil, c.operator, filter.Known(c.literal)).Required()[0]
		term.ByDay = c.byDay
		if got := m.match(m.columns[0].field, term); !got.IsKnown() || got.Share != c.want {
			t.Errorf("%s %s among %q matches %+v, want a share of %v", c.operator, c.literal, c.values, got, c.want)
		}
	}
	m := modelOf(t, parquet.DateType, days...)
	if got := m.match(m.columns[0].field, filter.Compare(nil, "=", filter.Known("${day}")).Required()[0]); got.IsKnown() {
		t.Errorf("a template matches %+v", got)
	}
}

func TestAProbeAsksForARareValueWhereTheQueryDid(t *testing.T) {
	values := []string{"a"}
	for range 199 {
		values = append(values, "b")
	}
	m := modelOf(t, parquet.StringType, values...)
	c := m.columns[0]
	match := m.match(c.field, filter.Compare(nil, "=", filter.Known("a")).Required()[0])
	if got := c.scale.draw(filter.Equal, match, 0.9, rand.New(rand.NewPCG(1, 1))); got[0] != (span{0, 0}) {
		t.Errorf("%+v gives the codes %v", match, got)
	}
}

func TestAnEqualityReadsOneOfItsColumnsHashBuckets(t *testing.T) {
	m := modelOf(t, parquet.Int64Type, "1", "2")
	m.columns[0].buckets = 8
	for op, want := range map[filter.Op]float64{filter.Equal: 0.125, filter.Above: 1} {
		pattern := &workload.Pattern{Branches: [][]workload.Term{{{Column: "c", Op: op}}}}
		if got := m.drawProbe(pattern, []int{0}, nil, rand.New(rand.NewPCG(1, 1))).weight; got != want {
			t.Errorf("%s reads %v of the buckets, want %v", op, got, want)
		}
	}
}
