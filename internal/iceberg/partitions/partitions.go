// Package partitions spells an Iceberg file's partition as a schema.Partition, and reads it back exactly.
//
// Such a Partition has each field's value as text, for predicates and for people.
// Under schema.ExactKey it has its key: the spec's id, and then each value's bytes in hexadecimal.
package partitions

import (
	"encoding/hex"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/apache/iceberg-go"

	"github.com/maintainer/maintainer/internal/iceberg/manifests"
	"github.com/maintainer/maintainer/internal/iceberg/metadata"
	"github.com/maintainer/maintainer/internal/iceberg/values"
	"github.com/maintainer/maintainer/internal/parquet"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/internal/table/schema"
)

const (
	keySeparator = "/"
	nullInKey    = "null"
	firstYear    = 1970
)

// A Spec is a partition spec whose transforms we know.
type Spec struct {
	manifests.Partitioning
	ID     int
	fields []field
}

type field struct {
	metadata.SpecField

	// result is the type of the field's values, and stored how we hold them. That is NullType where all are null.
	result iceberg.Type
	stored parquet.Type
}

// SpecOf returns table.ErrRefused for a spec whose values we could not write without loss.
func SpecOf(m *metadata.Metadata, id int) (*Spec, error) {
	partitioning, err := manifests.PartitioningOf(m, id)
	if err != nil {
		return nil, err
	}
	written, err := m.Spec(id)
	if err != nil {
		return nil, err
	}
	spec := &Spec{Partitioning: partitioning, ID: id}
	for i, result := range partitioning.Spec.PartitionType(partitioning.Schema).FieldList {
		stored, isKnown := values.TypeOf(result.Type)
		if !isKnown {
			stored = parquet.NullType
		}
		spec.fields = append(spec.fields, field{SpecField: written.Fields[i], result: result.Type, stored: stored})
	}
	return spec, nil
}

// Specs returns the table's specs by their ids, without those that SpecOf refuses.
func Specs(m *metadata.Metadata) map[int]*Spec {
	specs := map[int]*Spec{}
	for _, written := range m.Specs {
		if spec, err := SpecOf(m, written.ID); err == nil {
			specs[spec.ID] = spec
		}
	}
	return specs
}

// Key takes a manifest entry's partition. It is equal for two entries just where Iceberg takes their partitions to be.
func (s *Spec) Key(tuple map[int]any) (string, error) {
	key := strconv.AppendInt(nil, int64(s.ID), 10)
	for _, f := range s.fields {
		key = append(key, keySeparator...)
		value, isGiven := tuple[f.ID]
		if !isGiven && !f.isVoid() {
			return "", fmt.Errorf("its partition lacks the field %s, whose id is %d", f.Name, f.ID)
		}
		if value == nil || f.isVoid() {
			key = append(key, nullInKey...)
			continue
		}
		plain, ok := values.FromLibrary(f.stored, value)
		if !ok {
			return "", fmt.Errorf("its value of the partition field %s is no %s", f.Name, f.result)
		}
		key = hex.AppendEncode(key, plain)
	}
	return string(key), nil
}

// KeyOf returns the Key that a partition was made from.
func KeyOf(p *schema.Partition) string { return p.Value(schema.ExactKey) }

// SpecID returns the id of a partition's spec.
func SpecID(p *schema.Partition) int {
	digits, _, _ := strings.Cut(KeyOf(p), keySeparator)
	// Key has written it, so it is a number.
	id, _ := strconv.Atoi(digits)
	return id
}

// valuesIn returns the value of each field, with nil for null.
func valuesIn(key string) [][]byte {
	parts := strings.Split(key, keySeparator)[1:]
	plain := make([][]byte, len(parts))
	for i, part := range parts {
		if part != nullInKey {
			// Key has written it, so it can be decoded.
			plain[i], _ = hex.AppendDecode([]byte{}, []byte(part))
		}
	}
	return plain
}

// Pairs are the values of the partition with a key, for a table.FileRecord.
func (s *Spec) Pairs(key string) []table.Pair {
	pairs := []table.Pair{{Key: []byte(schema.ExactKey), Value: []byte(key)}}
	for i, plain := range valuesIn(key) {
		f := s.fields[i]
		if f.isVoid() {
			continue
		}
		pair := table.Pair{Key: []byte(f.physicalName())}
		if plain != nil {
			pair.Value = []byte(f.text(plain))
		}
		pairs = append(pairs, pair)
	}
	return pairs
}

// Tuple returns a partition as a new manifest entry takes it.
func (s *Spec) Tuple(p *schema.Partition) (map[int]any, error) {
	tuple := map[int]any{}
	for i, plain := range valuesIn(KeyOf(p)) {
		f := s.fields[i]
		tuple[f.ID] = nil
		if plain == nil {
			continue
		}
		value, err := values.ToLibrary(f.stored, plain)
		if err != nil {
			return nil, fmt.Errorf("the partition field %s: %w", f.Name, err)
		}
		tuple[f.ID] = value
	}
	return tuple, nil
}

// Identity returns what all rows of a partition hold in a column of a given type, with nil for null.
// It is false unless the spec has the identity of that column.
func (s *Spec) Identity(p *schema.Partition, columnID int, stored parquet.Type) (plain []byte, isGiven bool) {
	for i, f := range s.fields {
		if f.Transform != "identity" || f.SourceID != columnID {
			continue
		}
		plain = valuesIn(KeyOf(p))[i]
		if plain == nil {
			return nil, true
		}
		// The spec's schema may be older than a promotion of the column.
		return values.Decode(stored, values.Encode(f.stored, plain))
	}
	return nil, false
}

// Folder is where Iceberg's Java library puts a partition's files, under the data folder. Readers never go by it.
func (s *Spec) Folder(p *schema.Partition) string {
	var levels []string
	for i, plain := range valuesIn(KeyOf(p)) {
		text := "null"
		if plain != nil {
			text = s.fields[i].text(plain)
		}
		levels = append(levels, escape(s.fields[i].Name)+"="+escape(text))
	}
	return strings.Join(levels, "/")
}

// escape goes beyond Java in two things: some readers take * for a pattern, and some stores drop a name's last dot.
func escape(text string) string {
	escaped := strings.ReplaceAll(url.QueryEscape(text), "~", "%7E")
	if start, endsInDot := strings.CutSuffix(escaped, "."); endsInDot {
		return start + "%2E"
	}
	return escaped
}

// Fields describes the spec's fields, other than void ones, for Schema.Partitions.
func (s *Spec) Fields() []*schema.Field {
	var described []*schema.Field
	for _, f := range s.fields {
		if f.isVoid() {
			continue
		}
		// No column has a negative id, so the field is never looked for in a file.
		next := &schema.Field{Name: f.Name, Physical: f.physicalName(), ID: -1, Nullable: true, Type: f.result.Type(), Stored: new(f.stored)}
		if f.Transform == "month" || f.Transform == "hour" {
			next.Type = "string"
			next.Stored = new(parquet.StringType)
		}
		if _, err := fmt.Sscanf(f.Transform, "bucket[%d]", &next.Buckets); err == nil {
			next.SourceID = int32(f.SourceID)
		}
		described = append(described, next)
	}
	return described
}

func (f field) isVoid() bool { return f.Transform == "void" || f.stored == parquet.NullType }

// physicalName says what the field means. Its name may change, and format 1 uses one id for different fields.
func (f field) physicalName() string { return fmt.Sprintf("%s(%d)", f.Transform, f.SourceID) }

func (f field) text(plain []byte) string {
	switch f.Transform {
	case "year":
		return fmt.Sprintf("%04d", firstYear+parquet.Integer(plain))
	case "month":
		return time.Date(firstYear, time.January+time.Month(parquet.Integer(plain)), 1, 0, 0, 0, 0, time.UTC).Format("2006-01")
	case "hour":
		return time.Unix(3600*parquet.Integer(plain), 0).UTC().Format("2006-01-02-15")
	default:
		return values.Text(f.stored, plain)
	}
}
