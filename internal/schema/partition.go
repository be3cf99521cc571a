package schema

import (
	"fmt"
	"path"
	"strings"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/logpath"
	"github.com/maintainer/maintainer/internal/parquet"
	"github.com/maintainer/maintainer/internal/scalar"
)

// PartitionKey is equal for two spellings of one partition, such as 2021 and
// 2021.0. A timestamp without a zone means what its reader's zone makes it, so
// it never equals one with a zone.
func (s *Schema) PartitionKey(p *delta.Partition) string {
	var key []byte
	for _, f := range s.Partitions {
		text := p.Value(f.Physical)
		t, known := f.Primitive()
		if value, err := scalar.Parse(nil, t, text); known && err == nil && text != "" {
			key = fmt.Appendf(key, "%x %t,", value, t.Logical == parquet.Timestamp && scalar.HasZone(text))
		} else {
			key = fmt.Appendf(key, "%q,", text)
		}
	}
	return string(key)
}

// PartitionLabel names a partition for people. It is empty for a table without partitions.
func (s *Schema) PartitionLabel(p *delta.Partition) string {
	var parts []string
	for _, f := range s.Partitions {
		value := p.Value(f.Physical)
		if value == "" {
			value = "null"
		}
		parts = append(parts, f.Name+"="+value)
	}
	return strings.Join(parts, "/")
}

// PartitionFolder is the partition's folder in Hive's layout.
func (s *Schema) PartitionFolder(p *delta.Partition) string {
	var parts []string
	for _, f := range s.Partitions {
		parts = append(parts, logpath.PartitionFolder(f.Physical, p.Value(f.Physical)))
	}
	return path.Join(parts...)
}

// PartitionValues spells a partition for a new add action.
func (s *Schema) PartitionValues(p *delta.Partition) map[string]*string {
	values := map[string]*string{}
	for _, f := range s.Partitions {
		values[f.Physical] = nil
		if value := p.Value(f.Physical); value != "" {
			values[f.Physical] = &value
		}
	}
	return values
}
