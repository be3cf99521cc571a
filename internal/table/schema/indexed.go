package schema

import (
	"errors"
	"fmt"
	"slices"

	"github.com/maintainer/maintainer/internal/parquet"
)

// Indexed returns the leaves that get statistics, in the schema's order.
func (s *Schema) Indexed() []*Field {
	return slices.DeleteFunc(Leaves(s.Fields), func(f *Field) bool { return !f.HasStats })
}

// KeysToSortBy returns a clustered table's own keys, and for any other table
// the named columns. It checks that sorting by them can help a reader.
func (s *Schema) KeysToSortBy(names []string) ([]*Field, error) {
	if !s.IsClustered {
		return s.SortKeys(names)
	}
	if len(s.ClusteringKeys) == 0 {
		return nil, errors.New("the table is a clustered one without keys; give it some with ALTER TABLE ... CLUSTER BY")
	}
	for i, key := range s.ClusteringKeys {
		if err := s.checkSortKey(key, s.ClusteringKeys[:i]); err != nil {
			return nil, err
		}
	}
	return s.ClusteringKeys, nil
}

// SortKeys finds the columns that a user wants to cluster by, and checks that
// clustering by them can help a reader.
func (s *Schema) SortKeys(names []string) ([]*Field, error) {
	if len(names) == 0 {
		return nil, errors.New("no column to cluster by; name them with --by or zorder.by, or have them chosen with --auto")
	}
	// The table's own order is kept even where it helps no reader to skip files.
	if own := s.SortOrder.Columns(); slices.Equal(names, Paths(own)) {
		return own, nil
	}
	var keys []*Field
	for _, name := range names {
		key, err := s.Find(name)
		if err != nil {
			return nil, err
		}
		if err := s.checkSortKey(key, keys); err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	return keys, nil
}

func (s *Schema) checkSortKey(key *Field, earlier []*Field) error {
	stored, isOrdered := key.Primitive()
	switch {
	case s.IsPartition(key):
		return fmt.Errorf("%s is a partition column, so each file already holds one value of it; leave it out", key.Path())
	case !isOrdered || stored.Logical == parquet.Spatial:
		return fmt.Errorf("%s has the type %s, which has no order; name a plain column, or a struct's field as a.b", key.Path(), key.Type)
	case stored.Logical == parquet.Interval:
		return fmt.Errorf("%s is an interval, which gets no bounds, so readers could not skip on it; leave it out", key.Path())
	case !key.HasStats:
		return fmt.Errorf("%s has no statistics, so readers could not skip on it; %s", key.Path(), s.HowToIndex)
	case key.HasOnlyCounts:
		return fmt.Errorf("%s gets no bounds, so readers could not skip on it; %s", key.Path(), s.HowToIndex)
	case slices.Contains(earlier, key):
		return fmt.Errorf("%s is named twice", key.Path())
	default:
		return nil
	}
}

// BloomColumns finds the columns that a user or the table wants Bloom filters for.
func (s *Schema) BloomColumns(names []string) ([]*Field, error) {
	columns := slices.DeleteFunc(slices.Clone(s.BloomFilters), func(f *Field) bool { return !s.canHaveBloomFilter(f) })
	for _, name := range names {
		column, err := s.Find(name)
		if err != nil {
			return nil, err
		}
		if !s.canHaveBloomFilter(column) {
			return nil, fmt.Errorf("%s cannot have one; name columns of strings, integers, decimals, dates or times "+
				"that are not partition columns", column.Path())
		}
		columns = append(columns, column)
	}
	return columns, nil
}

// canHaveBloomFilter is false for floats, since equal ones, such as 0 and -0,
// hash differently, and a filter could then hide a row.
func (s *Schema) canHaveBloomFilter(f *Field) bool {
	stored, isPrimitive := f.Primitive()
	return isPrimitive && stored != parquet.BooleanType && !stored.IsFloat() && !s.IsPartition(f)
}
