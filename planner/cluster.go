package planner

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/maintainer/maintainer/internal/rewrite/cube"
	"github.com/maintainer/maintainer/internal/rewrite/curves"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/internal/table/schema"
	"github.com/maintainer/maintainer/internal/text/invalid"
	"github.com/maintainer/maintainer/internal/text/units"
)

// Cluster plans to sort the files that are in no cube of the wanted columns, curve
// and weights. A clustered table's own keys decide those columns, and so does a table's
// sort order where the policy names none. The plan's policy names what was decided.
func Cluster(r Request) (Rewrite, error) {
	partitions, columns, err := r.partitions()
	if err != nil {
		return Rewrite{}, err
	}
	named := r.Policy.ZOrder.By
	keys, err := r.settleOrder(columns)
	if err == nil {
		err = r.settleWeights(columns, named, keys)
	}
	if err != nil {
		return Rewrite{}, invalid.Mark(err)
	}
	order := r.Policy.ZOrder
	plan := Rewrite{Request: r, kind: clustering}
	wanted := sortOrder{columns: columns, keys: keys, layout: cube.NewLayout(columns, keys, order.Curve, order.Weights)}
	unsortedFiles := 0
	for _, p := range partitions {
		unsorted, cubes := r.withOutdatedCubes(r.findUnsorted(p, wanted))
		unsortedFiles += len(unsorted)
		plan.addSortBins(p, unsorted, cubes)
	}
	by := schema.List(keys)
	if order.Weights != nil {
		by += " with weights " + curves.FormatWeights(order.Weights)
	}
	switch {
	case len(plan.Bins) == 0:
		plan.Reason = "every file is clustered by " + by
	case r.Full:
		plan.Reason = "every file was asked for, by " + by
	default:
		plan.Reason = fmt.Sprintf("%s not clustered by %s", units.Count(unsortedFiles, "file"), by)
	}
	return plan.checked()
}

// settleOrder returns the columns to sort by, and puts the order that was decided in the request's policy.
func (r *Request) settleOrder(columns *schema.Schema) ([]*schema.Field, error) {
	order := &r.Policy.ZOrder
	if len(order.By) == 0 && columns.SortOrder != nil {
		order.By = schema.Paths(columns.SortOrder.Columns())
		order.Curve = cmp.Or(order.Curve, "linear")
	}
	if !columns.IsClustered {
		order.Curve = cmp.Or(order.Curve, "zorder")
		return columns.KeysToSortBy(order.By)
	}
	// A pass may have its columns from `defaults`, which speak of other tables.
	ownKeys := columns.ClusteringKeys
	asksForColumns := !r.Pass && len(order.By) > 0
	if asksForColumns && len(ownKeys) > 0 && !namesAreKeys(columns, order.By, ownKeys) {
		return nil, fmt.Errorf("the table is clustered by its own keys, %s; leave --by out, or change them with ALTER TABLE ... CLUSTER BY",
			schema.List(ownKeys))
	}
	order.By = schema.Paths(ownKeys)
	order.Curve = cmp.Or(order.Curve, "hilbert")
	return columns.KeysToSortBy(nil)
}

// settleWeights puts the policy's weights in the order of the keys, and in their lowest terms.
// named are the columns that the policy gave them for, which on a clustered table may be in another order.
func (r *Request) settleWeights(columns *schema.Schema, named []string, keys []*schema.Field) error {
	order := &r.Policy.ZOrder
	given := order.Weights
	areForOtherTables := len(named) > 0 && !namesAreKeys(columns, named, keys)
	if len(given) == 0 || areForOtherTables {
		order.Weights = nil
		return nil
	}
	if len(given) != len(keys) || len(named) > len(keys) {
		return fmt.Errorf("%s for %s (%s); give one for each column in --weights or zorder.weights",
			units.Count(len(given), "weight"), units.Count(len(keys), "column"), schema.List(keys))
	}
	weights := slices.Clone(given)
	for i, name := range named {
		// The names are those of the keys, so each is found.
		column, _ := columns.Find(name)
		weights[slices.Index(keys, column)] = given[i]
	}
	order.Weights = curves.Reduced(weights)
	if order.Weights != nil && order.Curve == curves.Linear {
		return errors.New("a linear sort takes its columns one after the other, and has no weights; leave them out, or choose the curve zorder or hilbert")
	}
	return nil
}

// namesAreKeys reports whether names are those of the keys, in any order.
func namesAreKeys(columns *schema.Schema, names []string, keys []*schema.Field) bool {
	named := map[*schema.Field]bool{}
	for _, name := range names {
		column, err := columns.Find(name)
		if err != nil || !slices.Contains(keys, column) {
			return false
		}
		named[column] = true
	}
	return len(named) == len(keys)
}

// A sortOrder is what a plan sorts by.
type sortOrder struct {
	columns *schema.Schema
	keys    []*schema.Field
	layout  cube.Layout
}

// A sortID tells one earlier sort from another. It names one of our cubes, or another engine's Z-order.
type sortID struct {
	cube    string
	foreign *ForeignSort
}

// sortOf returns the earlier sort that has put a file in the wanted order, if any has.
func (r Request) sortOf(f *table.File, wanted sortOrder) (id sortID, isSorted bool) {
	if cubeID, layout := cube.Of(f); cubeID != "" && layout == wanted.layout {
		return sortID{cube: cubeID}, true
	}
	foreign := r.SortedElsewhere[f]
	if foreign != nil && r.Policy.ZOrder.Weights == nil && foreign.isIn(wanted, r.Policy.ZOrder.Curve) {
		return sortID{foreign: foreign}, true
	}
	return sortID{}, false
}

func (s *ForeignSort) isIn(wanted sortOrder, curve string) bool {
	if len(s.Columns) == 0 {
		return wanted.columns.OwnOrder(wanted.keys, curve) != nil
	}
	return curve == "zorder" && namesAreKeys(wanted.columns, s.Columns, wanted.keys)
}

// findUnsorted returns the files that need sorting, and the cubes that are in
// order. A file that another engine is to recluster is in neither.
func (r Request) findUnsorted(p *partition, wanted sortOrder) (unsorted []*table.File, cubes [][]*table.File) {
	if r.Full {
		return p.files, nil
	}
	indexOf := map[sortID]int{}
	for _, f := range p.files {
		id, isSorted := r.sortOf(f, wanted)
		if !isSorted {
			if !cube.IsAnothers(f) {
				unsorted = append(unsorted, f)
			}
			continue
		}
		index, isKnown := indexOf[id]
		if !isKnown {
			index = len(cubes)
			indexOf[id] = index
			cubes = append(cubes, nil)
		}
		cubes[index] = append(cubes[index], f)
	}
	return unsorted, cubes
}

// addSortBins adds a bin for each new cube.
func (r *Rewrite) addSortBins(p *partition, unsorted []*table.File, cubes [][]*table.File) {
	if len(unsorted) == 0 {
		return
	}
	files := unsorted
	absorbed := map[*table.File]bool{}
	for _, f := range r.filesToAbsorb(table.SizeOf(unsorted), cubes) {
		files = append(files, f)
		absorbed[f] = true
	}
	sortByArrival(files)
	for _, run := range splitEvenly(files, r.Policy.ZOrder.CubeBytes) {
		r.Bins = append(r.Bins, Bin{Partition: p.label, Files: run, required: true, absorbed: absorbed})
	}
}

// filesToAbsorb takes the cubes that are about as large as what is being sorted
// anyway, or smaller, and a lone tiny file. A byte is then rewritten only when
// its cube about doubles, and cubes stay few.
func (r Request) filesToAbsorb(sortedBytes int64, cubes [][]*table.File) []*table.File {
	slices.SortStableFunc(cubes, func(a, b []*table.File) int { return cmp.Compare(table.SizeOf(a), table.SizeOf(b)) })
	var absorbed []*table.File
	for _, files := range cubes {
		bytes := table.SizeOf(files)
		fits := sortedBytes+bytes <= r.Policy.ZOrder.CubeBytes
		isNotMuchLarger := bytes <= sortedBytes+sortedBytes/4
		isTinyFile := len(files) == 1 && bytes < min(tinyBytes, r.Policy.Compact.SmallBytes)
		if fits && (isNotMuchLarger || isTinyFile) {
			absorbed = append(absorbed, files...)
			sortedBytes += bytes
		}
	}
	return absorbed
}

// ReadShares guesses, for each column of a plan from Cluster, what share of a bin a
// point query will read. It takes the columns to be independent, with many distinct
// values: a curve then cuts each of d columns into the d-th root of the number of files,
// or with weights into a root that follows its share.
func (r Rewrite) ReadShares(bin Bin) []float64 {
	files := r.outputsOf(bin)
	shares := curves.Shares(len(r.Policy.ZOrder.By), r.Policy.ZOrder.Weights)
	for i, shareOfCurve := range shares {
		switch {
		case r.Policy.ZOrder.Curve != "linear":
			shares[i] = math.Pow(files, -shareOfCurve)
		case i == 0:
			shares[i] = 1 / files
		default:
			shares[i] = 1
		}
	}
	return shares
}
