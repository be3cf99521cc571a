package advisor

import (
	"slices"

	"github.com/maintainer/maintainer/internal/queries/findings"
	"github.com/maintainer/maintainer/internal/queries/simulate"
	"github.com/maintainer/maintainer/internal/rewrite/cube"
	"github.com/maintainer/maintainer/internal/rewrite/curves"
	"github.com/maintainer/maintainer/internal/table/schema"
	"github.com/maintainer/maintainer/policies"
)

// maxGuessedColumns bounds the columns among which the keys of an Iceberg cube are looked for.
const maxGuessedColumns = 8

// Apply makes keys those of a policy.
func Apply(keys findings.Keys, policy *policies.Policy) {
	policy.ZOrder.By = keys.By
	policy.ZOrder.Curve = keys.Curve
	policy.ZOrder.Weights = keys.Weights
}

func keysOf(layout simulate.Layout) findings.Keys {
	return findings.Keys{By: schema.Paths(layout.Keys), Curve: layout.Curve, Weights: layout.Weights}
}

// layoutOf is false for nil, and for keys that the table cannot be sorted by.
func (a *Advisor) layoutOf(keys *findings.Keys) (simulate.Layout, bool) {
	if keys == nil {
		return simulate.Layout{}, false
	}
	fields, err := a.columns.SortKeys(keys.By)
	weights, weightsErr := curves.ParseWeights(curves.FormatWeights(keys.Weights))
	isValid := err == nil && weightsErr == nil && (weights == nil || len(weights) == len(fields)) && curves.IsName(keys.Curve)
	return simulate.Layout{Keys: fields, Curve: keys.Curve, Weights: curves.Reduced(weights)}, isValid
}

func (a *Advisor) tagsOf(layout simulate.Layout) cube.Layout {
	return cube.NewLayout(a.columns, layout.Keys, layout.Curve, layout.Weights)
}

// followFiles takes over the keys of a sort that came after the last choice, if it has sorted more than those have.
// So a pass does not undo what a user has done by hand, and finds its keys again if the record is lost.
func (a *Advisor) followFiles() {
	record := a.Record
	bytesIn := map[cube.Layout]int64{}
	newBytesIn := map[cube.Layout]int64{}
	for _, f := range a.table.Snapshot.Files() {
		id, tags := cube.Of(f)
		if id == "" {
			continue
		}
		bytesIn[tags] += f.Size()
		if f.ModificationTime() > record.ChosenAt.UnixMilli() {
			newBytesIn[tags] += f.Size()
		}
	}
	// A purge makes new files in the old order while a change is being worked off.
	if previous, isValid := a.layoutOf(record.Previous); isValid && bytesIn[a.tagsOf(previous)] > 0 {
		delete(newBytesIn, a.tagsOf(previous))
	} else if record.Previous != nil {
		record.Previous = nil
		record.IsChanged = true
	}
	var mostBytes int64
	if chosen, isValid := a.layoutOf(record.Keys); isValid {
		mostBytes = bytesIn[a.tagsOf(chosen)]
	}
	for tags, bytes := range newBytesIn {
		if bytes <= mostBytes {
			continue
		}
		fields, curve, weights := tags.Order(a.columns, a.likelyKeys())
		keys := keysOf(simulate.Layout{Keys: fields, Curve: curve, Weights: weights})
		if _, isValid := a.layoutOf(&keys); isValid {
			mostBytes = bytes
			record.Keys = &keys
			record.Unreported = nil
			record.IsChanged = true
		}
	}
}

// likelyKeys are the columns that most scans filter on, and that a table can be sorted by.
func (a *Advisor) likelyKeys() []*schema.Field {
	var fields []*schema.Field
	for _, pattern := range a.Record.Workload.Patterns {
		for _, term := range pattern.Terms() {
			if !term.Op.Skips() || len(fields) == maxGuessedColumns {
				continue
			}
			if found, err := a.columns.SortKeys([]string{term.Column}); err == nil && !slices.Contains(fields, found[0]) {
				fields = append(fields, found[0])
			}
		}
	}
	return fields
}
