package report

import (
	"context"

	"github.com/maintainer/maintainer/internal/iceberg/draft"
	"github.com/maintainer/maintainer/internal/iceberg/icetable"
	"github.com/maintainer/maintainer/internal/iceberg/metadata"
	"github.com/maintainer/maintainer/internal/observe/savings"
)

// Iceberg reports on an Iceberg table, by the summaries of its snapshots.
func Iceberg(ctx context.Context, table *icetable.Table, period savings.Period) (savings.Summary, error) {
	return summarize(ctx, table.Store, period, func() (savings.Log, error) {
		latest, err := table.Load(ctx)
		if err != nil {
			return savings.Log{}, err
		}
		return logOf(latest.Metadata, period), nil
	})
}

func logOf(m *metadata.Metadata, period savings.Period) savings.Log {
	ours := map[int64]savings.Committed{}
	for _, snapshot := range m.Snapshots {
		if snapshot.Summary["engine-name"] != draft.Engine || !period.Holds(snapshot.Time()) {
			continue
		}
		// A summary leaves out the counts that are zero.
		count := func(key string) int64 {
			n, _ := snapshot.Count(key)
			return n
		}
		committed := savings.Committed{
			FilesRemoved: count("deleted-data-files"),
			FilesAdded:   count("added-data-files"),
			BytesRemoved: count("removed-files-size"),
			BytesAdded:   count("added-files-size"),
		}
		// A merge of manifests changes no file, and so counts no more than a checkpoint does.
		if committed != (savings.Committed{}) {
			committed.Commits = 1
			ours[snapshot.ID] = committed
		}
	}
	return savings.Log{Ours: ours, Has: func(id int64) bool { return m.Snapshot(id) != nil }}
}
