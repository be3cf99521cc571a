// Package iceschema reads an Iceberg table's metadata as a schema.Schema.
package iceschema

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/maintainer/maintainer/internal/iceberg/metadata"
	"github.com/maintainer/maintainer/internal/iceberg/metrics"
	"github.com/maintainer/maintainer/internal/iceberg/partitions"
	"github.com/maintainer/maintainer/internal/iceberg/values"
	"github.com/maintainer/maintainer/internal/parquet"
	"github.com/maintainer/maintainer/internal/table/schema"
)

// NameMappingProperty holds the ids of the columns in files that have none.
const NameMappingProperty = "schema.name-mapping.default"

const (
	bloomFilterPrefix  = "write.parquet.bloom-filter-enabled.column."
	falseMatchesPrefix = "write.parquet.bloom-filter-fpp.column."
	bloomBytesProperty = "write.parquet.bloom-filter-max-bytes"

	// leastFalseMatches keeps a mistaken setting from making filters far larger than their values.
	leastFalseMatches = 1e-6
)

// Of reads the current schema, with all that the table says of its columns.
func Of(m *metadata.Metadata) (*schema.Schema, error) {
	names, err := NameMapping(m)
	if err != nil {
		return nil, err
	}
	columns := &schema.Schema{
		Fields:              Fields(m, m.Schema()),
		Partitions:          partitionFields(m),
		HasHiddenPartitions: true,
		Mapping:             schema.ByIDOrNameMapping,
		NameMapping:         names,
		HowToIndex:          metrics.HowToAsk,
	}
	byID := ByID(columns.Fields)
	// Ids count up from 1, and none is used twice.
	columns.MayHaveDroppedColumns = len(byID) != m.LastColumnID
	columns.SortOrder = sortOrder(m.SortOrder(), columns.Fields)
	columns.DeclaresOrder = len(m.SortOrder().Fields) > 0
	columns.BloomFilters = bloomFilters(m, byID)
	modes := metrics.ModesOf(m)
	for _, leaf := range schema.Leaves(columns.Fields) {
		mode, isLeaf := modes[int(leaf.ID)]
		leaf.HasStats = isLeaf && mode != metrics.None
		leaf.HasOnlyCounts = isLeaf && mode == metrics.Counts
	}
	return columns, nil
}

// ByID returns some fields and all that are inside them, by their ids.
func ByID(fields []*schema.Field) map[int]*schema.Field {
	byID := map[int]*schema.Field{}
	for _, field := range fields {
		byID[int(field.ID)] = field
		if len(field.Children) > 0 {
			maps.Copy(byID, ByID(field.Children))
		}
	}
	return byID
}

// partitionFields lists the default spec's fields, and then those that only older specs have.
func partitionFields(m *metadata.Metadata) []*schema.Field {
	specs := partitions.Specs(m)
	ids := slices.SortedFunc(maps.Keys(specs), func(a, b int) int { return cmp.Compare(b, a) })
	if specs[m.DefaultSpecID] != nil {
		ids = slices.Insert(ids, 0, m.DefaultSpecID)
	}
	var fields []*schema.Field
	isListed := map[string]bool{}
	for _, id := range ids {
		for _, field := range specs[id].Fields() {
			if !isListed[field.Physical] {
				isListed[field.Physical] = true
				fields = append(fields, field)
			}
		}
	}
	return fields
}

// sortOrder ends before the first key that we cannot sort by. It is nil where that leaves none.
func sortOrder(declared metadata.SortOrder, fields []*schema.Field) *schema.SortOrder {
	leaves := schema.Leaves(fields)
	order := &schema.SortOrder{ID: declared.ID}
	for _, written := range declared.Fields {
		if written.Transform == "void" {
			continue
		}
		key, canSort := sortKey(written, leaves)
		if !canSort {
			order.ID = 0
			break
		}
		order.Keys = append(order.Keys, key)
	}
	if len(order.Keys) == 0 {
		return nil
	}
	return order
}

func sortKey(written metadata.SortField, leaves []*schema.Field) (schema.SortKey, bool) {
	i := slices.IndexFunc(leaves, func(leaf *schema.Field) bool { return int(leaf.ID) == written.SourceID })
	if i < 0 || leaves[i].Stored == nil || leaves[i].Stored.Logical == parquet.Spatial {
		return schema.SortKey{}, false
	}
	key := schema.SortKey{
		Field:      leaves[i],
		Descending: strings.EqualFold(written.Direction, "desc"),
		NullsLast:  strings.EqualFold(written.NullOrder, "nulls-last"),
		Transform:  values.SortTransform(written.Transform, *leaves[i].Stored),
	}
	return key, key.Transform != nil || written.Transform == "identity"
}

func bloomFilters(m *metadata.Metadata, byID map[int]*schema.Field) []*schema.Field {
	var wanted []*schema.Field
	for property := range m.Properties {
		name, isAboutFilter := strings.CutPrefix(property, bloomFilterPrefix)
		if !isAboutFilter || !m.Flag(property, false) {
			continue
		}
		if column, exists := m.Schema().FindFieldByName(name); exists {
			byID[column.ID].BloomSize = bloomSize(m, name)
			wanted = append(wanted, byID[column.ID])
		}
	}
	return wanted
}

// bloomSize passes over a value that is not valid.
func bloomSize(m *metadata.Metadata, column string) (size parquet.BloomSize) {
	if share, err := strconv.ParseFloat(m.Properties[falseMatchesPrefix+column], 64); err == nil && share > 0 && share < 1 {
		size.FalseMatches = max(share, leastFalseMatches)
	}
	if bytes, err := strconv.Atoi(m.Properties[bloomBytesProperty]); err == nil {
		size.MaxBytes = bytes
	}
	return size
}

// NameMapping returns nil for a table that has none.
func NameMapping(m *metadata.Metadata) (schema.NameMapping, error) {
	text := m.Properties[NameMappingProperty]
	if text == "" {
		return nil, nil
	}
	var written iceberg.NameMapping
	if err := json.Unmarshal([]byte(text), &written); err != nil {
		return nil, fmt.Errorf("the table property %s is no name mapping (%w); mend or remove it", NameMappingProperty, err)
	}
	return byName(written), nil
}

func byName(fields []iceberg.MappedField) schema.NameMapping {
	names := schema.NameMapping{}
	for _, field := range fields {
		mapped := schema.MappedName{ID: int32(field.ID()), HasID: field.FieldID != nil, Fields: byName(field.Fields)}
		for _, name := range field.Names {
			names[name] = mapped
		}
	}
	return names
}
