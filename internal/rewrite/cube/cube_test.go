package cube

import (
	"slices"
	"strings"
	"testing"

	"github.com/maintainer/maintainer/internal/table/schema"
)

func TestALayoutGivesBackItsOrder(t *testing.T) {
	fields := []*schema.Field{{Physical: "a", ID: 1}, {Physical: "b", ID: 2}, {Physical: "c", ID: 3}}
	keys := []*schema.Field{fields[2], fields[0]}
	for _, mapping := range []schema.Mapping{schema.ByName, schema.ByIDOrNameMapping} {
		columns := &schema.Schema{Fields: fields, Mapping: mapping}
		layout := NewLayout(columns, keys, "hilbert", []int{6, 2})
		got, curve, weights := layout.Order(columns, fields)
		if !slices.Equal(got, keys) || curve != "hilbert" || !slices.Equal(weights, []int{3, 1}) {
			t.Errorf("mapping %d gives %v, %s and %v", mapping, got, curve, weights)
		}
		if got, _, _ := layout.Order(&schema.Schema{Fields: fields[:2], Mapping: mapping}, fields[:2]); got != nil {
			t.Errorf("mapping %d finds the keys %v although one was dropped", mapping, got)
		}
	}
}

func TestOnlyUnequalWeightsAreRecorded(t *testing.T) {
	const id = "01234567-0123-0123-0123-0123456789ab"
	keys := []*schema.Field{{ID: 1}, {ID: 2}}
	columns := &schema.Schema{Fields: keys, Mapping: schema.ByIDOrNameMapping}
	plain := "cube-" + id + "-zorder-" + digest(keys, nil)
	for want, weights := range map[string][]int{plain: {2, 2}, plain + "-w3x1": {3, 1}} {
		tags := NewLayout(columns, keys, "zorder", weights).tags(id)
		if got := Label(tags); got != want {
			t.Errorf("the weights %v give the label %s, want %s", weights, got, want)
		}
		read := TagsInName("00000-" + want + ".parquet")
		if _, hasWeights := tags[weightsTag]; len(read) != len(tags) || hasWeights != strings.HasSuffix(want, "x1") {
			t.Errorf("the label %s is read as %s, and was made from %v", want, read, tags)
		}
		for _, pair := range read {
			if tags[string(pair.Key)] != string(pair.Value) {
				t.Errorf("the label %s gives %s for %s", want, pair.Value, pair.Key)
			}
		}
	}
}
