package advisor

import (
	"cmp"
	"slices"

	"github.com/maintainer/maintainer/internal/queries/filter"
	"github.com/maintainer/maintainer/internal/queries/findings"
	"github.com/maintainer/maintainer/internal/queries/simulate"
	"github.com/maintainer/maintainer/internal/queries/workload"
	"github.com/maintainer/maintainer/internal/table/schema"
)

const (
	// An equality is unserved while it reads this much of the cubes that it reaches.
	unservedShare = 1.0 / 3

	// A Bloom filter is advised where such scans make up this share of all that is read,
	// and where a file holds any one value so seldom that it would mostly be ruled out.
	bloomShare      = 0.1
	maxRowsPerValue = 1
)

// A columnUse adds up how the patterns use one column.
type columnUse struct {
	field     *schema.Field
	operators []filter.Op
	scanShare float64

	// matched is the sum of the shares of rows that examples matched, each by its weight, and measured that of the weights.
	matched, measured float64
}

func (r *review) describeColumns() []findings.Column {
	var uses []*columnUse
	for i, pattern := range r.Workload.Patterns {
		uses = r.addUses(uses, pattern, r.Frequency(i))
	}
	slices.SortStableFunc(uses, func(a, b *columnUse) int { return cmp.Compare(b.scanShare, a.scanShare) })
	described := []findings.Column{}
	for _, use := range uses {
		column := findings.Column{Column: use.field.Path(), ScanShare: rounded(use.scanShare), Note: r.noteOn(use)}
		for _, op := range use.operators {
			column.Operators = append(column.Operators, string(op))
		}
		// Bounds alone say too little of where the values lie.
		if use.measured > 0 && r.IsMeasured(use.field) {
			column.Selectivity = new(rounded(use.matched / use.measured))
		}
		described = append(described, column)
	}
	return described
}

func (r *review) addUses(uses []*columnUse, pattern *workload.Pattern, frequency float64) []*columnUse {
	counted := map[*columnUse]bool{}
	nextMatch := 0
	for _, term := range pattern.Terms() {
		match := nextMatch
		if term.Op.Skips() {
			nextMatch++
		}
		field, err := r.columns.Find(term.Column)
		if err != nil {
			continue
		}
		at := slices.IndexFunc(uses, func(use *columnUse) bool { return use.field == field })
		if at < 0 {
			at = len(uses)
			uses = append(uses, &columnUse{field: field})
		}
		use := uses[at]
		if !counted[use] {
			counted[use] = true
			use.scanShare += frequency
		}
		if !slices.Contains(use.operators, term.Op) {
			use.operators = append(use.operators, term.Op)
		}
		if term.Op.Skips() {
			use.addMatches(pattern.Examples, match, frequency)
		}
	}
	return uses
}

func (u *columnUse) addMatches(examples [][]workload.Match, term int, frequency float64) {
	for _, example := range examples {
		if term < len(example) && example[term].IsKnown() {
			weight := frequency / float64(len(examples))
			u.matched += weight * example[term].Share
			u.measured += weight
		}
	}
}

func (r *review) noteOn(use *columnUse) string {
	field := use.field
	switch {
	case r.columns.IsPartition(field):
		return "a partition column"
	case !slices.ContainsFunc(use.operators, filter.Op.Skips):
		return "bounds cannot serve these filters"
	case !field.HasStats || field.HasOnlyCounts:
		return "has no statistics to skip by; " + r.columns.HowToIndex
	case r.IsFollowed(field) && !r.CanSkip(field):
		return "has no statistics to skip by, since its type gets no bounds"
	default:
		return ""
	}
}

// adviseBloomFilters takes the layout that the table is to have, or nil.
func (r *review) adviseBloomFilters(layout *simulate.Prediction) []string {
	reads := r.Now
	if layout != nil {
		reads = layout.Reads
	}
	unserved := map[string]float64{}
	var columns []string
	for i, pattern := range r.Workload.Patterns {
		if len(pattern.Branches) != 1 || reads[i] < unservedShare*r.Reach[i] {
			continue
		}
		for _, term := range pattern.Branches[0] {
			if term.Op.IsEquality() {
				unserved[term.Column] += r.Frequency(i) * reads[i]
				columns = append(columns, term.Column)
			}
		}
	}
	slices.Sort(columns)
	return slices.DeleteFunc(slices.Compact(columns), func(column string) bool {
		isOnlyKey := layout != nil && len(layout.Keys) == 1 && layout.Keys[0].Path() == column
		return isOnlyKey || unserved[column] < bloomShare*r.Mean(reads) || !r.suitsBloomFilter(column)
	})
}

func (r *review) suitsBloomFilter(column string) bool {
	given := r.table.Policy.Compact.BloomFilter
	existing, _ := r.columns.BloomColumns(given)
	withColumn, err := r.columns.BloomColumns([]string{column})
	if err != nil {
		return false
	}
	field := withColumn[len(withColumn)-1]
	rows, isKnown := r.RowsPerValue(field)
	return isKnown && rows < maxRowsPerValue && !slices.Contains(existing, field)
}
