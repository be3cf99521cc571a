package planner

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/internal/table/predicate"
	"github.com/maintainer/maintainer/internal/table/schema"
	"github.com/maintainer/maintainer/internal/text/invalid"
)

// A partition is the live files that have equal partition values, however those are spelled.
type partition struct {
	label string

	// files are in order of arrival.
	files []*table.File

	// fileCount is taken first, since lists that grew would take several times the memory.
	fileCount int
}

const unreadableAdvice = "give the spelling, as in to_date(day, 'dd.MM.yyyy'), or leave the value out, as in day != 'none' AND ..."

// partitions returns those that the policy's predicate chooses and the request
// owns, in the order of their labels. It also returns the table's columns.
func (r Request) partitions() ([]*partition, *schema.Schema, error) {
	snapshot := r.snapshot()
	columns, err := snapshot.Schema()
	if err != nil {
		return nil, nil, err
	}
	isChosen, err := r.partitionFilter(columns)
	if err != nil {
		return nil, nil, invalid.Mark(err)
	}
	grouper := partitionGrouper{columns: columns, owns: r.Owns, byKey: map[string]*partition{}}
	bySpelling := map[*schema.Partition]*partition{}
	for _, f := range snapshot.Files() {
		p, isKnown := bySpelling[f.Partition()]
		if !isKnown {
			chosen, err := isChosen(f.Partition())
			if err != nil {
				return nil, nil, invalid.Mark(fmt.Errorf("the predicate %q: %w; %s", r.Policy.Compact.Where, err, unreadableAdvice))
			}
			if chosen {
				p = grouper.partitionOf(f.Partition())
			}
			bySpelling[f.Partition()] = p
		}
		if p != nil {
			p.fileCount++
		}
	}
	for _, p := range grouper.all {
		p.files = make([]*table.File, 0, p.fileCount)
	}
	for _, f := range snapshot.Files() {
		if p := bySpelling[f.Partition()]; p != nil {
			p.files = append(p.files, f)
		}
	}
	sortEachByArrival(grouper.all)
	slices.SortStableFunc(grouper.all, func(a, b *partition) int { return cmp.Compare(a.label, b.label) })
	return grouper.all, columns, nil
}

func (r Request) partitionFilter(columns *schema.Schema) (func(*schema.Partition) (bool, error), error) {
	where := r.Policy.Compact.Where
	if where == "" {
		return func(*schema.Partition) (bool, error) { return true, nil }, nil
	}
	condition, err := predicate.Parse(where)
	if err != nil {
		return nil, err
	}
	isChosen, err := condition.Filter(columns, r.Now)
	if err != nil {
		return nil, fmt.Errorf("the predicate %q: %w", where, err)
	}
	return isChosen, nil
}

// A partitionGrouper gives all spellings of some values the same partition.
type partitionGrouper struct {
	columns *schema.Schema
	owns    func(key string) bool

	byKey map[string]*partition
	all   []*partition
}

// partitionOf returns nil for values that the request does not own.
func (g *partitionGrouper) partitionOf(values *schema.Partition) *partition {
	key := g.columns.PartitionKey(values)
	if known := g.byKey[key]; known != nil {
		return known
	}
	if g.owns != nil && !g.owns(key) {
		return nil
	}
	p := &partition{label: g.columns.PartitionLabel(values)}
	g.byKey[key] = p
	g.all = append(g.all, p)
	return p
}

func sortByArrival(files []*table.File) {
	byTime := func(a, b *table.File) int { return cmp.Compare(a.ModificationTime(), b.ModificationTime()) }
	// A log's order is mostly that already, and looking is much quicker than sorting.
	if !slices.IsSortedFunc(files, byTime) {
		slices.SortStableFunc(files, byTime)
	}
}

// sortEachByArrival shares the partitions among the cores, since a table may have millions of files.
func sortEachByArrival(partitions []*partition) {
	var sorting sync.WaitGroup
	for share := range slices.Chunk(partitions, 1+len(partitions)/runtime.GOMAXPROCS(0)) {
		sorting.Go(func() {
			for _, p := range share {
				sortByArrival(p.files)
			}
		})
	}
	sorting.Wait()
}
