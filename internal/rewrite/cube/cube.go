// Package cube marks the files of one sort, so that they are not sorted again.
// The tags are stored in tables, so their keys and values are kept for good.
package cube

import (
	"encoding/json"

	"github.com/google/uuid"

	"github.com/maintainer/maintainer/internal/rewrite/curves"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/internal/table/schema"
)

const (
	idTag      = "maintainer.cube"
	columnsTag = "maintainer.cube.columns"
	curveTag   = "maintainer.cube.curve"

	// weightsTag is left out where the weights are equal, as it is in the cubes of older releases.
	weightsTag = "maintainer.cube.weights"
)

// A Layout is what a cube is sorted by.
type Layout struct {
	// columns are physical paths, which a rename leaves alone, spelled as the tag stores them.
	// Where only ids outlast a rename, they are a digest of those.
	columns string
	curve   string
	weights string
}

// NewLayout describes a sort of a table with those columns. Weights are nil where they are equal.
func NewLayout(columns *schema.Schema, keys []*schema.Field, curve string, weights []int) Layout {
	layout := Layout{curve: curve, weights: curves.FormatWeights(curves.Reduced(weights))}
	if columns.Mapping == schema.ByIDOrNameMapping {
		layout.columns = digest(keys, columns.OwnOrder(keys, curve))
		return layout
	}
	var paths [][]string
	for _, key := range keys {
		paths = append(paths, key.PhysicalPath())
	}
	// Lists of strings can always be encoded.
	text, _ := json.Marshal(paths)
	layout.columns = string(text)
	return layout
}

// NewTags returns the tags for the files of a new cube.
func (l Layout) NewTags() map[string]string { return l.tags(uuid.NewString()) }

func (l Layout) tags(id string) map[string]string {
	tags := map[string]string{idTag: id, columnsTag: l.columns, curveTag: l.curve}
	if l.weights != "" {
		tags[weightsTag] = l.weights
	}
	return tags
}

// Of returns a file's cube, or "", and its layout.
func Of(f *table.File) (id string, layout Layout) {
	return f.Tag(idTag), Layout{columns: f.Tag(columnsTag), curve: f.Tag(curveTag), weights: f.Tag(weightsTag)}
}

// TagsOf returns the tags that keep a rewritten file in its cube, if it has one.
func TagsOf(f *table.File) map[string]string {
	id, layout := Of(f)
	if id == "" {
		return nil
	}
	return layout.tags(id)
}

// IsAnothers reports whether another engine clustered a file, and so is the one to recluster it.
func IsAnothers(f *table.File) bool {
	return f.ClusteringProvider() != "" && f.ClusteringProvider() != table.OwnProvider
}

// IsClustered reports whether the table records a file as clustered, by us or by another engine.
func IsClustered(f *table.File) bool { return f.Tag(idTag) != "" || f.ClusteringProvider() != "" }
