package delta

import (
	"encoding/json"
	"hash/maphash"
	"strings"

	"github.com/maintainer/maintainer/internal/deltalog/logpath"
	"github.com/maintainer/maintainer/internal/deltalog/record"
)

// Protocol says what a client must understand to use the table.
type Protocol struct {
	MinReaderVersion int      `json:"minReaderVersion"`
	MinWriterVersion int      `json:"minWriterVersion"`
	ReaderFeatures   []string `json:"readerFeatures,omitzero"`
	WriterFeatures   []string `json:"writerFeatures,omitzero"`
}

// Metadata is the table's schema and properties. Nil stands for null.
type Metadata struct {
	ID               string             `json:"id"`
	Name             *string            `json:"name,omitzero"`
	Description      *string            `json:"description,omitzero"`
	Format           Format             `json:"format"`
	SchemaString     string             `json:"schemaString"`
	PartitionColumns []string           `json:"partitionColumns"`
	Configuration    map[string]*string `json:"configuration"`
	CreatedTime      *int64             `json:"createdTime,omitzero"`
}

// Format names the format of the data files.
type Format struct {
	Provider string             `json:"provider"`
	Options  map[string]*string `json:"options"`
}

// UnmarshalJSON takes a property that is a bare number or boolean as its text, as Spark and delta-rs do.
func (m *Metadata) UnmarshalJSON(raw []byte) error {
	type strict Metadata
	lenient := struct {
		*strict
		Configuration map[string]json.RawMessage `json:"configuration"`
		Format        struct {
			Provider string                     `json:"provider"`
			Options  map[string]json.RawMessage `json:"options"`
		} `json:"format"`
	}{strict: (*strict)(m)}
	if err := json.Unmarshal(raw, &lenient); err != nil {
		return err
	}
	m.Configuration = asTexts(lenient.Configuration)
	m.Format = Format{Provider: lenient.Format.Provider, Options: asTexts(lenient.Format.Options)}
	return nil
}

func asTexts(values map[string]json.RawMessage) map[string]*string {
	if values == nil {
		return nil
	}
	texts := make(map[string]*string, len(values))
	for key, raw := range values {
		var text *string
		if json.Unmarshal(raw, &text) != nil {
			text = new(string(raw))
		}
		texts[key] = text
	}
	return texts
}

// Property looks up a table property. Writers other than Spark keep the case
// in which a user typed its name.
func (m *Metadata) Property(key string) (string, bool) {
	value := m.Configuration[key]
	for name, other := range m.Configuration {
		if value == nil && strings.EqualFold(name, key) {
			value = other
		}
	}
	if value == nil {
		return "", false
	}
	return *value, true
}

// Flag reads a boolean property.
func (m *Metadata) Flag(key string, orElse bool) bool {
	if value, ok := m.Property(key); ok {
		return strings.EqualFold(strings.TrimSpace(value), "true")
	}
	return orElse
}

// A Txn records how far an application has written.
type Txn struct {
	AppID       string `json:"appId"`
	Version     int64  `json:"version"`
	LastUpdated *int64 `json:"lastUpdated,omitzero"`
}

// A Domain is a named piece of configuration.
type Domain struct {
	Domain        string `json:"domain"`
	Configuration string `json:"configuration"`
	Removed       bool   `json:"removed"`
}

// FileKind is the kind of a FileAction.
type FileKind int

// The actions that name a file.
const (
	Add FileKind = iota
	Remove
	ChangeData
)

// Null stands for a number that an action leaves out.
const Null = record.Null

// A FileAction is an add, a remove or a cdc action. Nil slices are null. Its
// slices point into buffers that are reused, so a visitor copies what it keeps.
type FileAction struct {
	Kind FileKind

	// Path is as the log spells it.
	Path            []byte
	PartitionValues []Pair
	Tags            []Pair

	// Stats are JSON, however the log held them.
	Stats []byte

	ClusteringProvider      []byte
	DeletionVector          *DeletionVector
	Size                    int64
	ModificationTime        int64
	DeletionTimestamp       int64
	BaseRowID               int64
	DefaultRowCommitVersion int64
	DataChange              bool
	ExtendedFileMetadata    bool
}

func newFileAction(kind FileKind) FileAction {
	return FileAction{
		Kind:                    kind,
		Size:                    Null,
		ModificationTime:        Null,
		DeletionTimestamp:       Null,
		BaseRowID:               Null,
		DefaultRowCommitVersion: Null,
	}
}

// fileKey identifies a logical file: a path and a deletion vector together.
// With 128 bits under random seeds, even a billion files collide with a chance
// below one in 10^20.
type fileKey [2]uint64

// Hash implements hashed.Key.
func (k fileKey) Hash() uint64 { return k[0] }

var keySeeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

func keyOf(path []byte, vector *DeletionVector) fileKey {
	if vector != nil || !logpath.IsPlain(path) {
		path = []byte(logpath.Canonical(string(path)))
		if vector != nil {
			path = append(append(path, 0), vector.ID()...)
		}
	}
	return fileKey{maphash.Bytes(keySeeds[0], path), maphash.Bytes(keySeeds[1], path)}
}
