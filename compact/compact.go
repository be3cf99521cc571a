// Package compact rewrites files with their rows in the same order: to merge
// small ones, and to purge deleted rows and dropped columns.
package compact

import (
	"context"

	"github.com/maintainer/maintainer/internal/planned"
	"github.com/maintainer/maintainer/internal/rewrite"
	"github.com/maintainer/maintainer/internal/rewrite/cube"
	"github.com/maintainer/maintainer/internal/rewrite/curves"
	"github.com/maintainer/maintainer/internal/rewrite/engine"
	"github.com/maintainer/maintainer/internal/table/schema"
	"github.com/maintainer/maintainer/planner"
)

// Options are the threads and memory that a rewrite may use. The zero value is valid.
type Options = rewrite.Options

// A Result counts what a rewrite committed, even where an error came after it.
type Result = rewrite.Result

// Run carries out a plan from planner.Compact or planner.Purge, and moves its snapshot on.
func Run(ctx context.Context, plan planner.Rewrite, options Options) (Result, error) {
	rewriter, err := planned.NewRewriter(plan.Request, options)
	if err != nil {
		return Result{}, err
	}
	job := rewrite.Job{Method: engine.Merge, CubeTags: cubeTags(plan, rewriter.Schema())}
	return rewrite.Run(ctx, planned.Plan(plan, rewriter.Schema()), rewriter, job, options)
}

// cubeTags keeps a clustered file in its cube. Spark's Z-order is known only by the paths
// of its files, so what they become is marked as a cube of ours, by the same columns.
func cubeTags(plan planner.Rewrite, columns *schema.Schema) func(rewrite.Bin) map[string]string {
	ofSort := map[*planner.ForeignSort]map[string]string{}
	for _, sort := range plan.SortedElsewhere {
		if sort == nil || len(sort.Columns) == 0 || ofSort[sort] != nil {
			continue
		}
		// A sort by columns that the table has since lost is no longer worth a mark.
		if keys, err := columns.SortKeys(sort.Columns); err == nil {
			ofSort[sort] = cube.NewLayout(columns, keys, curves.ZOrder, nil).NewTags()
		}
	}
	return func(bin rewrite.Bin) map[string]string {
		if !bin.KeepsCube {
			return nil
		}
		if tags := cube.TagsOf(bin.Files[0]); tags != nil {
			return tags
		}
		return ofSort[plan.SortedElsewhere[bin.Files[0]]]
	}
}
