package delta

import "testing"

func TestARowCountIsTheSameWhereverItStands(t *testing.T) {
	for count, want := range map[string]int64{
		"7": 7, "0": 0, "999999999999999999": 999999999999999999, "9223372036854775807": 1<<63 - 1,
		"9223372036854775808": Null, "99999999999999999999": Null, "-1": Null, "null": Null, "": Null,
	} {
		for _, stats := range []string{`{"numRecords":` + count + `,"a":1}`, `{"a":1,"numRecords":` + count + `}`} {
			if got := new(fileBuilder).numRecords([]byte(stats)); got != want {
				t.Errorf("%s gives %d, and not %d", stats, got, want)
			}
			short := new(fileBuilder).appendRowCount(nil, []byte(stats))
			if got := new(fileBuilder).numRecords(short); got != want {
				t.Errorf("%s is shortened to %s", stats, short)
			}
		}
	}
	if got := new(fileBuilder).numRecords([]byte(`{"numRecords":12.5,"a":1}`)); got == 12 || got == 125 {
		t.Errorf("a fraction gives %d", got)
	}
}
