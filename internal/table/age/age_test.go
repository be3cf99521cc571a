package age_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/maintainer/maintainer/internal/parquet"
	"github.com/maintainer/maintainer/internal/table/age"
	"github.com/maintainer/maintainer/internal/table/scalar"
	"github.com/maintainer/maintainer/internal/table/schema"
	"github.com/maintainer/maintainer/internal/testutil/tabletest"
	"github.com/maintainer/maintainer/internal/text/invalid"
	"github.com/maintainer/maintainer/internal/text/units"
)

// With this, rows expire before 2030-01-07T12:30:00Z.
var now = time.Date(2030, time.April, 7, 12, 30, 0, 0, time.UTC)

var (
	instant   = parquet.TimestampType(true)
	wallClock = parquet.TimestampType(false)
)

func limitOn(stored parquet.Type, format, zone string, at time.Time) (*age.Limit, error) {
	location, err := time.LoadLocation(zone)
	if err != nil {
		return nil, err
	}
	columns := &schema.Schema{Fields: []*schema.Field{{Name: "c", Physical: "c", Type: stored.String(), Stored: &stored}}}
	return age.Rule{Column: "c", After: 90 * units.Day, Format: format, Zone: location}.At(at, columns)
}

func TestValues(t *testing.T) {
	const text, number = "text", "number"
	types := map[string]parquet.Type{text: parquet.StringType, number: parquet.Int64Type, "date": parquet.DateType, "instant": instant, "wall clock": wallClock}
	for _, c := range []struct {
		kind, format, zone, value string
		want                      age.Class
	}{
		{"instant", "", "UTC", "2030-01-07T12:29:59.999999Z", age.Old},
		{"instant", "", "UTC", "2030-01-07T12:30:00Z", age.Young},
		{"instant", "", "Asia/Tokyo", "2030-01-07T12:30:00Z", age.Young},
		{"instant", "", "UTC", "2030-01-07T13:00:00+01:00", age.Old},
		{"instant", "", "Asia/Tokyo", "2030-01-07 12:29:59", age.Old},
		{"instant", "", "Asia/Tokyo", "2030-01-07 12:30:00", age.Young},
		{"instant", "", "America/Los_Angeles", "2030-01-07 04:29:59", age.Old},
		{"instant", "", "America/Los_Angeles", "2030-01-07 04:30:00", age.Young},
		{"wall clock", "", "UTC", "2030-01-07 12:30:00", age.Young},
		{"wall clock", "", "Asia/Tokyo", "2030-01-07 21:29:59", age.Old},
		{"date", "", "UTC", "2030-01-06", age.Old},
		{"date", "", "UTC", "2030-01-07", age.Young},
		{"date", "", "Pacific/Auckland", "2030-01-07", age.Old},
		{"date", "", "UTC", "2030-1-6", age.Old},
		{"date", "", "UTC", "1500-01-01", age.Old},
		{text, "", "UTC", "2030-01-06", age.Old},
		{text, "", "UTC", "2030-01-07", age.Young},
		{text, "", "UTC", "2030-01-07 12:29:59", age.Old},
		{text, "", "UTC", "2030-01-07T12:00:00-08:00", age.Young},
		{text, "", "UTC", "20300101", age.Unfit},
		{text, "yyyy-MM", "UTC", "2030-01", age.Young},
		{text, "yyyy-MM", "UTC", "2029-12", age.Old},
		{text, "yyyy-MM-dd-HH", "UTC", "2030-01-07-12", age.Young},
		{text, "yyyy-MM-dd-HH", "UTC", "2030-01-07-11", age.Old},
		{text, "d.M.yyyy", "UTC", "31.12.2029", age.Old},
		{text, "d.M.yyyy", "UTC", "1.2.2030", age.Young},
		{text, "dd.MM.yyyy", "UTC", "01.13.2029", age.Swapped},
		{text, "yyyyMMdd", "UTC", "20290230", age.Unfit},
		{text, "yyyyMMdd", "UTC", "20290101-old", age.Unfit},
		{number, "yyyyMMdd", "UTC", "20300106", age.Old},
		{number, "yyyyMMdd", "UTC", "20300106.0", age.Old},
		{number, "yyyyMMdd", "UTC", "20300107", age.Young},
		{number, "yyyyMMdd", "UTC", "300401", age.Unfit},
		{number, "yyyyMMdd", "UTC", "0", age.Unfit},
		{number, "yyyyMMdd", "UTC", "-1", age.Unfit},
		{number, "ddMMyyyy", "UTC", "1012030", age.Old},
		{number, "ddMMyyyy", "UTC", "1022030", age.Young},
		{number, "yyyy", "UTC", "2030", age.Young},
		{number, "yyyy", "UTC", "2029", age.Old},
		{number, "epoch_millis", "Asia/Tokyo", "1894019399999", age.Old},
		{number, "epoch_millis", "Asia/Tokyo", "1894019400000", age.Young},
		{number, "epoch_millis", "UTC", "1901795400", age.Unfit},
		{number, "epoch_micros", "UTC", "1901795400000", age.Unfit},
		{number, "epoch_millis", "UTC", "-1", age.Unfit},
		{number, "epoch_millis", "UTC", "-315619200000", age.Old},
		{number, "epoch_seconds", "UTC", "1000000000000", age.Unfit},
	} {
		limit, err := limitOn(types[c.kind], c.format, c.zone, now)
		tabletest.Must(t, err)
		if got := limit.ClassifyText(c.value); got != c.want {
			t.Errorf("%+v is of the class %d", c, got)
		}
	}
}

func TestAnHourThatRepeatsCountsAsTheLaterOne(t *testing.T) {
	// Berlin's clocks show 02:30 for the first time, and go back to 02:00 half an hour later.
	cutoff := time.Date(2029, time.October, 28, 0, 30, 0, 0, time.UTC)
	limit, err := limitOn(wallClock, "", "Europe/Berlin", cutoff.Add(90*units.Day))
	tabletest.Must(t, err)
	if limit.ClassifyText("2029-10-28 02:15:00") != age.Young || limit.ClassifyText("2029-10-28 01:59:59") != age.Old {
		t.Errorf("the limit is %s", limit)
	}
}

func TestRulesThatDoNotSuitTheColumn(t *testing.T) {
	for _, c := range []struct {
		stored       parquet.Type
		format, want string
	}{
		{parquet.Int32Type, "", "say how it spells a time"},
		{parquet.Int32Type, "yyyy-MM-dd", "no number fits"},
		{parquet.DateType, "yyyyMMdd", "needs no format"},
		{parquet.DoubleType, "epoch_seconds", "choose another"},
		{parquet.StringType, "epoch_seconds", "only for numbers"},
		{parquet.StringType, "yyyymmdd", "MM is the month"},
		{parquet.StringType, "MMdd", "does not name one"},
		{parquet.StringType, "yyyyMd", "does not name one"},
		{parquet.StringType, "YYYYMMDD", "use yyyy"},
		{parquet.StringType, "%Y%m%d", "use yyyy"},
		{parquet.StringType, "-", "does not name one"},
	} {
		_, err := limitOn(c.stored, c.format, "UTC", now)
		if !errors.Is(err, invalid.Err) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s as %q gives %v, want %q", c.stored, c.format, err, c.want)
		}
	}
}

func TestBoundsProveOnlyWhatTheyMust(t *testing.T) {
	for name, c := range map[string]struct {
		stored           parquet.Type
		format, min, max string
		bounds           age.Bounds
		want             age.Verdict
	}{
		"old":                      {instant, "", "2029-01-01", "2030-01-07T12:29:58Z", age.Bounds{HasNoNulls: true}, age.Goes},
		"young":                    {instant, "", "2030-01-07T12:30:01Z", "2031-01-01", age.Bounds{}, age.Stays},
		"nulls are not counted":    {instant, "", "2029-01-01", "2029-01-02", age.Bounds{}, age.MustBeRead},
		"a maximum cut short":      {instant, "", "2029-01-01", "2030-01-07T12:29:59.999Z", age.Bounds{HasNoNulls: true}, age.MustBeRead},
		"a minimum rounded up":     {instant, "", "2030-01-07T12:30:00Z", "2031-01-01", age.Bounds{}, age.MustBeRead},
		"no zone":                  {instant, "", "2029-01-01", "2030-01-07T01:00:00", age.Bounds{HasNoNulls: true, ZoneIsInDoubt: true}, age.MustBeRead},
		"millis taken for micros":  {instant, "", "1970-01-22", "1970-01-23", age.Bounds{HasNoNulls: true}, age.MustBeRead},
		"nanos taken for micros":   {instant, "", "57000-01-01", "57001-01-01", age.Bounds{}, age.MustBeRead},
		"old milliseconds":         {parquet.Int64Type, "epoch_millis", "1000000000000", "1000000000001", age.Bounds{HasNoNulls: true}, age.Goes},
		"seconds among them":       {parquet.Int64Type, "epoch_millis", "1901795400", "1000000000000", age.Bounds{HasNoNulls: true}, age.MustBeRead},
		"millis for seconds":       {parquet.Int64Type, "epoch_seconds", "1000000000000", "1000000000001", age.Bounds{}, age.MustBeRead},
		"minimum above maximum":    {parquet.DateType, "", "2031-01-01", "2029-01-01", age.Bounds{HasNoNulls: true}, age.MustBeRead},
		"the day of the limit":     {parquet.DateType, "", "2029-01-01", "2030-01-07", age.Bounds{HasNoNulls: true}, age.MustBeRead},
		"the day before":           {parquet.DateType, "", "2029-01-01", "2030-01-06", age.Bounds{HasNoNulls: true}, age.Goes},
		"text may be cut short":    {parquet.StringType, "yyyyMMdd", "20290101", "20290101", age.Bounds{HasNoNulls: true}, age.MustBeRead},
		"young text":               {parquet.StringType, "yyyyMMdd", "20300107", "20300108", age.Bounds{}, age.Stays},
		"text in another order":    {parquet.StringType, "ddMMyyyy", "01012031", "31122031", age.Bounds{}, age.MustBeRead},
		"numbers that are no days": {parquet.Int32Type, "yyyyMMdd", "20290101", "20290301", age.Bounds{HasNoNulls: true}, age.MustBeRead},
		"one number":               {parquet.Int32Type, "yyyyMMdd", "20290101", "20290101", age.Bounds{HasNoNulls: true}, age.Goes},
	} {
		limit, err := limitOn(c.stored, c.format, "UTC", now)
		tabletest.Must(t, err)
		c.bounds.Min, err = scalar.Parse(nil, c.stored, c.min)
		tabletest.Must(t, err)
		c.bounds.Max, err = scalar.Parse(nil, c.stored, c.max)
		tabletest.Must(t, err)
		if got := limit.Judge(c.bounds); got != c.want {
			t.Errorf("%s: the verdict is %d, want %d", name, got, c.want)
		}
	}
}
