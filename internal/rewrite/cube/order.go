package cube

import (
	"encoding/json"
	"slices"

	"github.com/maintainer/maintainer/internal/rewrite/curves"
	"github.com/maintainer/maintainer/internal/table/schema"
)

// maxDigestKeys bounds the search for the columns behind a digest.
const maxDigestKeys = 4

// Order undoes NewLayout. A digest cannot be read, so its keys are looked for among
// some columns. The keys are nil where they are not found, or have been dropped.
func (l Layout) Order(columns *schema.Schema, among []*schema.Field) (keys []*schema.Field, curve string, weights []int) {
	weights, err := curves.ParseWeights(l.weights)
	if err != nil {
		return nil, "", nil
	}
	if columns.Mapping == schema.ByIDOrNameMapping {
		keys = l.searchKeys(nil, among)
	} else {
		keys = l.readKeys(columns)
	}
	if !curves.IsName(l.curve) || weights != nil && len(weights) != len(keys) {
		return nil, "", nil
	}
	return keys, l.curve, weights
}

func (l Layout) readKeys(columns *schema.Schema) []*schema.Field {
	var paths [][]string
	if err := json.Unmarshal([]byte(l.columns), &paths); err != nil {
		return nil
	}
	leaves := schema.Leaves(columns.Fields)
	var keys []*schema.Field
	for _, path := range paths {
		i := slices.IndexFunc(leaves, func(leaf *schema.Field) bool { return slices.Equal(leaf.PhysicalPath(), path) })
		if i < 0 {
			return nil
		}
		keys = append(keys, leaves[i])
	}
	return keys
}

// searchKeys tries each list of keys that begins with the given ones.
func (l Layout) searchKeys(start, among []*schema.Field) []*schema.Field {
	if digest(start, nil) == l.columns {
		return start
	}
	if len(start) == maxDigestKeys {
		return nil
	}
	for _, next := range among {
		if slices.Contains(start, next) {
			continue
		}
		if keys := l.searchKeys(append(slices.Clip(start), next), among); keys != nil {
			return keys
		}
	}
	return nil
}
