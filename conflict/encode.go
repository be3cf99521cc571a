package conflict

import (
	"context"
	"slices"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/deltalog/commit"
	"github.com/maintainer/maintainer/internal/deltalog/deltaschema"
	"github.com/maintainer/maintainer/internal/deltalog/logpath"
	"github.com/maintainer/maintainer/internal/table/binlist"
	"github.com/maintainer/maintainer/internal/version"
)

// encode writes the commit for one version. Its times and row ids depend on
// what came before, so each try works them out again.
func (a *attempt) encode(ctx context.Context, commitVersion int64) ([]byte, error) {
	now := a.table.Clock.Now().UnixMilli()
	info, err := a.commitInfo(ctx, now)
	if err != nil {
		return nil, err
	}
	ids, err := a.rowIDs()
	if err != nil {
		return nil, err
	}
	actions := []commit.Action{{Info: info}}
	for _, bin := range a.bins {
		adds, err := bin.adds(now)
		if err != nil {
			return nil, err
		}
		for i, add := range adds {
			if ids != nil {
				ids.Give(add, bin.Outputs[i].Rows, commitVersion)
			}
			actions = append(actions, commit.Action{Add: add})
		}
	}
	hasAdds := len(actions) > 1
	if ids != nil && hasAdds {
		actions = append(actions, ids.Action())
	}
	for _, bin := range a.bins {
		for i, f := range bin.Inputs {
			actions = append(actions, commit.Action{Remove: commit.Removal(f, bin.vectorOf(i), now)})
		}
	}
	return commit.Lines(actions...)
}

// adds returns an action for each output, in their order.
func (b *Bin) adds(now int64) ([]*commit.File, error) {
	tags := map[string]*string{}
	for name, value := range b.Tags {
		tags[name] = &value
	}
	// Readers require the map, even where the table has no partitions.
	partitionValues := b.PartitionValues
	if partitionValues == nil {
		partitionValues = map[string]*string{}
	}
	var adds []*commit.File
	for i, output := range b.Outputs {
		add := &commit.File{
			Path:               logpath.Encode(output.Name),
			PartitionValues:    partitionValues,
			Size:               output.Size,
			ModificationTime:   &now,
			Stats:              output.Stats,
			Tags:               tags,
			ClusteringProvider: b.ClusteringProvider,
		}
		if b.move != nil && b.move.outputs[i] != nil {
			stats, err := output.widenedStats()
			if err != nil {
				return nil, err
			}
			add.Stats = stats
			add.DeletionVector = b.move.outputs[i]
		}
		adds = append(adds, add)
	}
	return adds, nil
}

// widenedStats are the output's statistics once some of its rows are deleted.
func (o Output) widenedStats() (string, error) {
	stats, err := commit.ParseStats(o.Stats)
	if err != nil {
		return "", err
	}
	return commit.Text(stats.Widened(o.Rows))
}

// vectorOf is the deletion vector that an input has in the table now.
func (b *Bin) vectorOf(input int) *delta.DeletionVector {
	if b.move != nil {
		return b.move.inputs[input]
	}
	return b.Inputs[input].DeletionVector()
}

// rowIDs is nil where the table gives out none.
func (a *attempt) rowIDs() (*commit.RowIDs, error) {
	if !commit.GivesRowIDs(&a.protocol, &a.metadata) {
		return nil, nil
	}
	configuration := a.snapshot.Domains[commit.RowTrackingDomain]
	for _, c := range a.unapplied {
		for _, domain := range c.Domains {
			if domain.Domain == commit.RowTrackingDomain && !domain.Removed {
				configuration = domain.Configuration
			}
		}
	}
	ids, err := commit.ParseRowIDs(configuration)
	return &ids, err
}

func (a *attempt) commitInfo(ctx context.Context, now int64) (*commit.Info, error) {
	info := &commit.Info{
		Timestamp:      now,
		Operation:      "OPTIMIZE",
		ReadVersion:    a.readVersion,
		IsolationLevel: "SnapshotIsolation",
		Metrics:        metrics(a.bins),
		EngineInfo:     version.EngineInfo(),
		TxnID:          a.txnID,
		Parameters: map[string]any{
			"predicate": jsonList(a.operation.Predicate),
			"zOrderBy":  jsonList(a.operation.ZOrderBy...),
			"clusterBy": "[]",
			"auto":      a.operation.Auto,
		},
	}
	if a.protocol.Has("clustering") {
		columns, err := deltaschema.Of(&a.snapshot.State)
		if err != nil {
			return nil, err
		}
		var keys []string
		for _, key := range columns.ClusteringKeys {
			keys = append(keys, key.Path())
		}
		info.Parameters["zOrderBy"] = "[]"
		info.Parameters["clusterBy"] = jsonList(keys...)
		info.Parameters["isFull"] = a.operation.Full
	}
	var previous *delta.Commit
	if n := len(a.unapplied); n > 0 {
		previous = a.unapplied[n-1]
	}
	if list := binList(a.bins); list != "" {
		info.Tags = map[string]string{binlist.Key: list}
	}
	return info, info.Follow(ctx, &a.snapshot.State, a.tail.Version, previous)
}

func binList(bins []Bin) string {
	listed := make([]binlist.Bin, len(bins))
	for i, bin := range bins {
		listed[i].Partition = bin.Inputs[0].Partition()
		for _, input := range bin.Inputs {
			listed[i].Paths = append(listed[i].Paths, input.Path())
		}
		for _, output := range bin.Outputs {
			listed[i].Paths = append(listed[i].Paths, logpath.Encode(output.Name))
		}
	}
	return binlist.Encode(listed)
}

// jsonList is a JSON array inside a string, as Spark writes parameters. It leaves out empty items.
func jsonList(items ...string) string {
	list := []string{}
	for _, item := range items {
		if item != "" {
			list = append(list, item)
		}
	}
	// Spelling strings cannot fail.
	text, _ := commit.Text(list)
	return text
}

func metrics(bins []Bin) commit.Metrics {
	counts := commit.Metrics{"numAddedFiles": 0, "numAddedBytes": 0, "numDeletionVectorsRemoved": 0}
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
	slices.Sort(sizes)
	if len(sizes) > 0 {
		for quarter, name := range []string{"minFileSize", "p25FileSize", "p50FileSize", "p75FileSize", "maxFileSize"} {
			counts[name] = sizes[min(len(sizes)*quarter/4, len(sizes)-1)]
		}
	}
	return counts
}
