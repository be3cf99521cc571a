package conflict

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/logdir"
	"github.com/maintainer/maintainer/internal/logpath"
	"github.com/maintainer/maintainer/internal/schema"
	"github.com/maintainer/maintainer/internal/version"
)

const rowTrackingDomain = "delta.rowTracking"

type action struct {
	CommitInfo *commitInfo   `json:"commitInfo,omitzero"`
	Domain     *delta.Domain `json:"domainMetadata,omitzero"`
	Add        *fileAction   `json:"add,omitzero"`
	Remove     *fileAction   `json:"remove,omitzero"`
}

// commitInfo is Spark's, so that its history and other engines read it.
type commitInfo struct {
	InCommitTimestamp int64             `json:"inCommitTimestamp,omitzero"`
	Timestamp         int64             `json:"timestamp"`
	Operation         string            `json:"operation"`
	Parameters        map[string]any    `json:"operationParameters"`
	ReadVersion       int64             `json:"readVersion"`
	IsolationLevel    string            `json:"isolationLevel"`
	IsBlindAppend     bool              `json:"isBlindAppend"`
	DataChange        bool              `json:"dataChange"`
	Metrics           map[string]string `json:"operationMetrics"`
	Tags              map[string]string `json:"tags,omitzero"`
	EngineInfo        string            `json:"engineInfo"`
	TxnID             string            `json:"txnId"`
}

type fileAction struct {
	Path                    string                `json:"path"`
	PartitionValues         map[string]*string    `json:"partitionValues"`
	Size                    int64                 `json:"size"`
	ModificationTime        *int64                `json:"modificationTime,omitzero"`
	DeletionTimestamp       *int64                `json:"deletionTimestamp,omitzero"`
	DataChange              bool                  `json:"dataChange"` // never set
	ExtendedFileMetadata    bool                  `json:"extendedFileMetadata,omitzero"`
	Stats                   string                `json:"stats,omitzero"`
	Tags                    map[string]string     `json:"tags,omitempty"`
	DeletionVector          *delta.DeletionVector `json:"deletionVector,omitzero"`
	ClusteringProvider      string                `json:"clusteringProvider,omitzero"`
	BaseRowID               *int64                `json:"baseRowId,omitzero"`
	DefaultRowCommitVersion *int64                `json:"defaultRowCommitVersion,omitzero"`
}

// encode writes the commit for one version. Its times and row ids depend on
// what came before, so each try works them out again.
func (a *attempt) encode(ctx context.Context, commitVersion int64) ([]byte, error) {
	now := a.table.Clock.Now().UnixMilli()
	info, err := a.commitInfo(ctx, now)
	if err != nil {
		return nil, err
	}
	actions := []action{{CommitInfo: info}}
	for _, bin := range a.bins {
		for i, output := range bin.Outputs {
			add := &fileAction{
				Path: logpath.Encode(output.Name), PartitionValues: bin.PartitionValues, Size: output.Size,
				ModificationTime: &now, Stats: output.Stats, Tags: bin.Tags, ClusteringProvider: bin.ClusteringProvider,
			}
			if bin.move != nil && bin.move.outputs[i] != nil {
				add.DeletionVector, add.Stats = bin.move.outputs[i], loosened(add.Stats)
			}
			actions = append(actions, action{Add: add})
		}
	}
	if a.protocol.Has("rowTracking") && !a.metadata.Flag("delta.rowTrackingSuspended", false) && len(actions) > 1 {
		domain, err := a.assignRowIDs(actions[1:], commitVersion)
		if err != nil {
			return nil, err
		}
		actions = append(actions, action{Domain: domain})
	}
	for _, bin := range a.bins {
		for i, f := range bin.Inputs {
			actions = append(actions, action{Remove: removal(f, bin.vectorOf(i), &now)})
		}
	}
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	for i := range actions {
		if err := encoder.Encode(&actions[i]); err != nil {
			return nil, err
		}
	}
	return data.Bytes(), nil
}

// vectorOf is the deletion vector that an input has in the table now.
func (b *Bin) vectorOf(input int) *delta.DeletionVector {
	if b.move != nil {
		return b.move.inputs[input]
	}
	return b.Inputs[input].DeletionVector()
}

// removal repeats the add's path letter for letter: some readers match it undecoded.
func removal(f *delta.File, vector *delta.DeletionVector, now *int64) *fileAction {
	remove := &fileAction{
		Path: f.Path(), PartitionValues: f.Partition().Values, Size: f.Size(), DeletionTimestamp: now,
		ExtendedFileMetadata: true, DeletionVector: vector,
		BaseRowID: optional(f.BaseRowID()), DefaultRowCommitVersion: optional(f.DefaultRowCommitVersion()),
	}
	if vector != nil && f.Rows() != delta.Null {
		remove.Stats = fmt.Sprintf(`{"numRecords":%d}`, f.Rows())
	}
	return remove
}

func optional(n int64) *int64 {
	if n == delta.Null {
		return nil
	}
	return &n
}

func (a *attempt) assignRowIDs(adds []action, commitVersion int64) (*delta.Domain, error) {
	configuration := a.snapshot.Domains[rowTrackingDomain]
	for _, c := range a.unapplied {
		for _, domain := range c.Domains {
			if domain.Domain == rowTrackingDomain && !domain.Removed {
				configuration = domain.Configuration
			}
		}
	}
	mark := struct {
		Highest int64 `json:"rowIdHighWaterMark"`
	}{-1}
	if err := json.Unmarshal([]byte(configuration), &mark); err != nil && configuration != "" {
		return nil, fmt.Errorf("the domain %s is malformed: %w", rowTrackingDomain, err)
	}
	for _, bin := range a.bins {
		for _, output := range bin.Outputs {
			adds[0].Add.BaseRowID, adds[0].Add.DefaultRowCommitVersion = new(mark.Highest+1), &commitVersion
			mark.Highest, adds = mark.Highest+output.Rows, adds[1:]
		}
	}
	raw, err := json.Marshal(mark)
	return &delta.Domain{Domain: rowTrackingDomain, Configuration: string(raw)}, err
}

func (a *attempt) commitInfo(ctx context.Context, now int64) (*commitInfo, error) {
	info := &commitInfo{
		Timestamp: now, Operation: "OPTIMIZE", ReadVersion: a.readVersion, IsolationLevel: "SnapshotIsolation",
		Metrics: metrics(a.bins), EngineInfo: version.EngineInfo(), TxnID: a.id,
		Parameters: map[string]any{
			"predicate": jsonList(a.operation.Predicate), "zOrderBy": jsonList(a.operation.ZOrderBy...),
			"clusterBy": "[]", "auto": a.operation.Auto,
		},
	}
	if a.protocol.Has("clustering") {
		columns, err := schema.Of(&a.snapshot.State)
		if err != nil {
			return nil, err
		}
		var keys []string
		for _, key := range columns.ClusteringKeys() {
			keys = append(keys, key.Path())
		}
		info.Parameters["zOrderBy"] = "[]"
		info.Parameters["clusterBy"], info.Parameters["isFull"] = jsonList(keys...), a.operation.Full
	}
	if a.snapshot.Active("rowTracking", "delta.enableRowTracking") {
		info.Tags = map[string]string{"delta.rowTracking.preserved": "true"}
	}
	if a.snapshot.Active("inCommitTimestamp", "delta.enableInCommitTimestamps") {
		previous, err := a.previousTimestamp(ctx)
		if err != nil {
			return nil, err
		}
		info.InCommitTimestamp = max(now, previous+1)
		info.Timestamp = info.InCommitTimestamp
	}
	return info, nil
}

func (a *attempt) previousTimestamp(ctx context.Context) (_ int64, err error) {
	var previous *delta.Commit
	if n := len(a.unapplied); n > 0 {
		previous = a.unapplied[n-1]
	} else if previous, err = a.table.ReadCommit(ctx, a.tail.Version); err != nil {
		return 0, fmt.Errorf("read the last in-commit timestamp: %w", err)
	}
	if previous.Info.InCommitTimestamp == 0 {
		return 0, fmt.Errorf("%s lacks the inCommitTimestamp that the table requires", logdir.CommitName(previous.Version))
	}
	return previous.Info.InCommitTimestamp, nil
}

// jsonList is a JSON array inside a string, as Spark writes parameters.
func jsonList(items ...string) string {
	var list bytes.Buffer
	encoder := json.NewEncoder(&list)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(slices.DeleteFunc(append([]string{}, items...), func(item string) bool { return item == "" }))
	return string(bytes.TrimSpace(list.Bytes()))
}

func metrics(bins []Bin) map[string]string {
	counts := map[string]int64{"numAddedFiles": 0, "numAddedBytes": 0, "numDeletionVectorsRemoved": 0}
	var sizes []int64
	for _, bin := range bins {
		for i, f := range bin.Inputs {
			counts["numRemovedFiles"]++
			counts["numRemovedBytes"] += f.Size()
			if bin.vectorOf(i) != nil {
				counts["numDeletionVectorsRemoved"]++
			}
		}
		for _, output := range bin.Outputs {
			counts["numAddedFiles"]++
			counts["numAddedBytes"] += output.Size
			sizes = append(sizes, output.Size)
		}
	}
	if slices.Sort(sizes); len(sizes) > 0 {
		for quarter, name := range []string{"minFileSize", "p25FileSize", "p50FileSize", "p75FileSize", "maxFileSize"} {
			counts[name] = sizes[min(len(sizes)*quarter/4, len(sizes)-1)]
		}
	}
	texts := map[string]string{}
	for name, count := range counts {
		texts[name] = strconv.FormatInt(count, 10)
	}
	return texts
}
