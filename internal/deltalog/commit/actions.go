// Package commit spells a commit's actions as Spark does, and writes commits.
//
// Every commit goes through Proposal.Put, which says whether it landed, was lost
// or is unknown. What follows a lost race is the caller's choice: Apply plans a
// change again, and the package conflict salvages a rewrite.
package commit

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strconv"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/deltalog/logdir"
)

// An Action is one line of a commit.
type Action struct {
	Info     *Info           `json:"commitInfo,omitzero"`
	Protocol *delta.Protocol `json:"protocol,omitzero"`
	Metadata *delta.Metadata `json:"metaData,omitzero"`
	Domain   *delta.Domain   `json:"domainMetadata,omitzero"`
	Add      *File           `json:"add,omitzero"`
	Remove   *File           `json:"remove,omitzero"`
}

// Info is Spark's commitInfo, so that its history and other engines read it.
type Info struct {
	InCommitTimestamp int64             `json:"inCommitTimestamp,omitzero"`
	Timestamp         int64             `json:"timestamp"`
	Operation         string            `json:"operation"`
	Parameters        map[string]any    `json:"operationParameters"`
	ReadVersion       int64             `json:"readVersion"`
	IsolationLevel    string            `json:"isolationLevel"`
	IsBlindAppend     bool              `json:"isBlindAppend"`
	DataChange        bool              `json:"dataChange"`
	Metrics           Metrics           `json:"operationMetrics"`
	Tags              map[string]string `json:"tags,omitzero"`
	EngineInfo        string            `json:"engineInfo"`
	TxnID             string            `json:"txnId"`
}

// Metrics are written as strings, which is how Spark and Trino type them.
type Metrics map[string]int64

// MarshalJSON implements json.Marshaler.
func (m Metrics) MarshalJSON() ([]byte, error) {
	texts := map[string]string{}
	for name, count := range m {
		texts[name] = strconv.FormatInt(count, 10)
	}
	return json.Marshal(texts)
}

// Follow adds what a table's features ask of the commit after a version.
// previous is that version's commit, or nil to have it read.
func (info *Info) Follow(ctx context.Context, state *delta.State, version int64, previous *delta.Commit) error {
	if state.Active("rowTracking", "delta.enableRowTracking") {
		tags := map[string]string{"delta.rowTracking.preserved": "true"}
		maps.Copy(tags, info.Tags)
		info.Tags = tags
	}
	if !state.Active("inCommitTimestamp", "delta.enableInCommitTimestamps") {
		return nil
	}
	if previous == nil {
		read, err := state.Table.ReadCommit(ctx, version)
		if err != nil {
			return fmt.Errorf("read the last in-commit timestamp: %w", err)
		}
		previous = read
	}
	if previous.Info.InCommitTimestamp == 0 {
		return fmt.Errorf("%s lacks the inCommitTimestamp that the table requires", logdir.CommitName(previous.Version))
	}
	info.InCommitTimestamp = max(info.Timestamp, previous.Info.InCommitTimestamp+1)
	info.Timestamp = info.InCommitTimestamp
	return nil
}

// A File is an add or a remove action.
type File struct {
	Path                    string                `json:"path"`
	PartitionValues         map[string]*string    `json:"partitionValues"`
	Size                    int64                 `json:"size"`
	ModificationTime        *int64                `json:"modificationTime,omitzero"`
	DeletionTimestamp       *int64                `json:"deletionTimestamp,omitzero"`
	DataChange              bool                  `json:"dataChange"`
	ExtendedFileMetadata    bool                  `json:"extendedFileMetadata,omitzero"`
	Stats                   string                `json:"stats,omitzero"`
	Tags                    map[string]*string    `json:"tags,omitempty"`
	DeletionVector          *delta.DeletionVector `json:"deletionVector,omitzero"`
	ClusteringProvider      string                `json:"clusteringProvider,omitzero"`
	BaseRowID               *int64                `json:"baseRowId,omitzero"`
	DefaultRowCommitVersion *int64                `json:"defaultRowCommitVersion,omitzero"`
}

// Removal is the remove of a file that has the given deletion vector in the
// table. It repeats the add's path letter for letter, because some readers match it undecoded.
func Removal(file *delta.File, vector *delta.DeletionVector, now int64) *File {
	remove := &File{
		Path:                    file.Path(),
		PartitionValues:         file.Partition().Values,
		Size:                    file.Size(),
		DeletionTimestamp:       &now,
		ExtendedFileMetadata:    true,
		DeletionVector:          vector,
		BaseRowID:               Optional(file.BaseRowID()),
		DefaultRowCommitVersion: Optional(file.DefaultRowCommitVersion()),
	}
	if vector != nil && file.Rows() != delta.Null {
		// Spelling one number cannot fail.
		remove.Stats, _ = Text(Stats{NumRecords: new(file.Rows())})
	}
	return remove
}

// Addition adds a file again, and takes from its original action what a snapshot does not keep.
func Addition(file *delta.File, original *delta.FileAction) *File {
	return &File{
		Path:                    file.Path(),
		PartitionValues:         file.Partition().Values,
		Size:                    file.Size(),
		ModificationTime:        new(file.ModificationTime()),
		Stats:                   string(original.Stats),
		Tags:                    tagsOf(original),
		DeletionVector:          file.DeletionVector(),
		ClusteringProvider:      file.ClusteringProvider(),
		BaseRowID:               Optional(file.BaseRowID()),
		DefaultRowCommitVersion: Optional(file.DefaultRowCommitVersion()),
	}
}

func tagsOf(action *delta.FileAction) map[string]*string {
	tags := map[string]*string{}
	for _, tag := range action.Tags {
		var value *string
		if tag.Value != nil {
			value = new(string(tag.Value))
		}
		tags[string(tag.Key)] = value
	}
	return tags
}

// Optional is nil for delta.Null.
func Optional(n int64) *int64 {
	if n == delta.Null {
		return nil
	}
	return &n
}

// Lines writes each value as a line of JSON, with no more escapes than JSON needs.
func Lines[T any](values ...T) ([]byte, error) {
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	for i := range values {
		if err := encoder.Encode(&values[i]); err != nil {
			return nil, err
		}
	}
	return data.Bytes(), nil
}
