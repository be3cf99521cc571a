package deltaformat

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/deltalog/deltaschema"
	"github.com/maintainer/maintainer/internal/deltalog/provenance"
	"github.com/maintainer/maintainer/internal/deltalog/readset"
	"github.com/maintainer/maintainer/internal/deltalog/writers"
	"github.com/maintainer/maintainer/internal/table/schema"
)

// maxRecentCommits bounds the look back on a table that commits very often.
const maxRecentCommits = 2000

// readingOperations are those that a commit of ours can fail, since they read the files that they change.
var readingOperations = []string{"UPDATE", "DELETE", "MERGE"}

var errMisread = errors.New("the condition does not cover a removed file")

type partitionTest = func(*schema.Partition) bool

// BusyPartitions implements format.History.
func (t *Table) BusyPartitions(ctx context.Context, since time.Time) (func(*schema.Partition) bool, error) {
	columns, err := deltaschema.Of(t.state)
	if err != nil {
		return nil, err
	}
	var readSets []partitionTest
	err = t.state.Recent(ctx, maxRecentCommits, func(commit *delta.Commit) (goOn bool) {
		if commit.Time().IsZero() {
			// An undated commit says nothing of those before it.
			return true
		}
		if commit.Time().Before(since) {
			return false
		}
		// An expiry of our own is no writer that a rewrite could fail.
		isOurs := writers.Identify(commit.Info).Family == writers.Maintainer
		if !isOurs && slices.Contains(readingOperations, strings.ToUpper(commit.Info.Operation)) {
			readSets = append(readSets, t.partitionsReadBy(ctx, commit, columns))
		}
		return true
	})
	isBusy := func(partition *schema.Partition) bool {
		return slices.ContainsFunc(readSets, func(wasRead partitionTest) bool { return wasRead(partition) })
	}
	return isBusy, err
}

func (t *Table) partitionsReadBy(ctx context.Context, commit *delta.Commit, columns *schema.Schema) partitionTest {
	details := provenance.Of(commit.Info)
	condition := details.Parameter("predicate")
	// Such a MERGE looks at the rows that its condition does not match, too.
	if clauses := details.Parameter("notMatchedBySourcePredicates"); clauses != "" && clauses != "[]" {
		condition = ""
	}
	wasRead := readset.MayRead(condition, columns, commit.Time())

	// The commit read what it removed. If its condition says otherwise, we have misread the condition.
	err := t.state.History(ctx, commit.Version, commit.Version, func(_ int64, action *delta.FileAction) error {
		if action.Kind == delta.Remove && action.PartitionValues != nil && !wasRead(action.Partition()) {
			return errMisread
		}
		return nil
	})
	if err != nil {
		return func(*schema.Partition) bool { return true }
	}
	return wasRead
}
