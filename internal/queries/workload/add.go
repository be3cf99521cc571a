package workload

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/maintainer/maintainer/internal/parquet"
	"github.com/maintainer/maintainer/internal/queries/filter"
	"github.com/maintainer/maintainer/internal/queries/querylog"
	"github.com/maintainer/maintainer/internal/table/schema"
)

// freshExamples are those of one shape in a batch, and the weight that they stand for.
type freshExamples struct {
	weight   float64
	examples [][]boundTerm
}

// A boundTerm is a term with its literals, and the table's column that it tests.
type boundTerm struct {
	filter.Term
	field *schema.Field
}

// Add takes in scans that were weighed at some time. It counts those that filter on a column that the table lacks.
func (w *Workload) Add(scans *querylog.Scans, weighedAt time.Time, columns *schema.Schema) (onUnknownColumns int) {
	w.Age(weighedAt)
	if hasDiedAway := w.Weight() < 1e-2; w.Since.IsZero() || hasDiedAway || scans.First.Before(w.Since) {
		w.Since = scans.First.UTC().Truncate(time.Second)
	}
	decay := querylog.Decay(w.At.Sub(weighedAt))
	b := binder{columns: columns, fields: map[string]*schema.Field{}}
	for _, shape := range heaviestFirst(scans.Shapes) {
		branches, lacksColumn := b.bind(shape.Examples[0].Branches)
		if lacksColumn {
			onUnknownColumns += shape.Count
		}
		p := w.pattern(termsOf(branches))
		weight := decay * shape.Weight
		p.Count += int64(shape.Count)
		p.Weight += weight
		p.Unmeasured += weight
		p.fresh = append(p.fresh, freshExamples{weight: weight, examples: b.bindExamples(shape.Examples)})
		if len(w.Patterns) > 4*maxPatterns {
			w.Tidy()
		}
	}
	w.Tidy()
	return onUnknownColumns
}

func heaviestFirst(shapes map[string]*querylog.Shape) []*querylog.Shape {
	var sorted []*querylog.Shape
	for _, key := range slices.Sorted(maps.Keys(shapes)) {
		sorted = append(sorted, shapes[key])
	}
	slices.SortStableFunc(sorted, func(a, b *querylog.Shape) int { return cmp.Compare(b.Weight, a.Weight) })
	return sorted
}

// A binder finds the columns that queries name.
type binder struct {
	columns *schema.Schema
	fields  map[string]*schema.Field
}

// find returns nil for a name that the table lacks.
func (b binder) find(name []string) *schema.Field {
	parts := make([]string, len(name))
	for i, part := range name {
		parts[i] = schema.Quote(part)
	}
	path := strings.Join(parts, ".")
	field, isKnown := b.fields[path]
	if !isKnown {
		field, _ = b.columns.Find(path)
		b.fields[path] = field
	}
	return field
}

// bind leaves out the terms on other tables' columns. A branch that then has none matches every row, and so does the filter.
func (b binder) bind(branches [][]filter.Term) (bound [][]boundTerm, lacksColumn bool) {
	matchesAll := false
	for _, branch := range branches {
		var terms []boundTerm
		for _, term := range branch {
			field := b.find(term.Column)
			switch {
			case field == nil:
				lacksColumn = lacksColumn || !term.IsGuess && term.Op.Skips()
			case field.Stored != nil:
				terms = append(terms, boundTerm{Term: asRange(term, field), field: field})
			}
		}
		matchesAll = matchesAll || terms == nil
		bound = append(bound, terms)
	}
	if matchesAll {
		return nil, lacksColumn
	}
	return bound, lacksColumn
}

// asRange turns an equality with a day into the range of that day's times.
func asRange(term filter.Term, field *schema.Field) filter.Term {
	if term.ByDay && term.Op == filter.Equal && field.Stored.Logical == parquet.Timestamp {
		term.Op = filter.Between
		term.Low = term.Values[0]
		term.High = term.Values[0]
	}
	return term
}

func (b binder) bindExamples(examples []querylog.Example) [][]boundTerm {
	var bound [][]boundTerm
	for _, example := range examples {
		branches, _ := b.bind(example.Branches)
		bound = append(bound, slices.DeleteFunc(slices.Concat(branches...), func(term boundTerm) bool { return !term.Op.Skips() }))
	}
	return bound
}

func termsOf(branches [][]boundTerm) [][]Term {
	var plain [][]Term
	for _, branch := range branches {
		terms := make([]Term, len(branch))
		for i, term := range branch {
			terms[i] = Term{Column: term.field.Path(), Op: term.Op}
		}
		plain = append(plain, terms)
	}
	return plain
}
