// Package zorder clusters files along a space-filling curve.
//
// It is a distribution sort over columns, in three steps. A sample gives each
// key column a scale of ranks, and cuts the curve into buckets of about a row
// group each. Every column is then scattered into those buckets, which spill to
// disk as needed. Last, each bucket is sorted by its keys, and its columns are
// gathered in that order and written.
package zorder

import (
	"cmp"
	"context"
	"os"
	"sync"

	"github.com/maintainer/maintainer/internal/planned"
	"github.com/maintainer/maintainer/internal/rewrite"
	"github.com/maintainer/maintainer/internal/rewrite/cube"
	"github.com/maintainer/maintainer/internal/rewrite/engine"
	"github.com/maintainer/maintainer/internal/spillfile"
	"github.com/maintainer/maintainer/internal/text/invalid"
	"github.com/maintainer/maintainer/internal/text/units"
	"github.com/maintainer/maintainer/planner"
)

// Options are the threads and memory that a rewrite may use. The zero value is valid.
type Options = rewrite.Options

// A Result counts what a rewrite committed, even where an error came after it.
type Result = rewrite.Result

// maxHeldBytes is the most that a sort keeps in memory, whatever the budget.
// Beyond it, the system's file cache serves as well and gives way when asked.
const maxHeldBytes = 128 * units.MiB

// leastGroupBytes keeps a tiny budget from making row groups of a few rows.
const leastGroupBytes = units.MiB

// Run carries out a plan from planner.Cluster, and moves its snapshot on.
func Run(ctx context.Context, plan planner.Rewrite, options Options) (Result, error) {
	options = rewrite.WithDefaults(options)
	heldBytes := min(maxHeldBytes, options.MemoryBytes/16)
	spillDir := cmp.Or(options.SpillDir, os.TempDir())
	spillfile.RemoveLeftovers(spillDir)

	rewriter, err := planned.NewRewriter(plan.Request, options)
	if err != nil {
		return Result{}, err
	}
	// Decoded columns take several times the room of a merge's.
	options.MemoryBytes /= 2
	sizeBins(rewriter, options.MemoryBytes)

	order := plan.Policy.ZOrder
	keys, err := rewriter.Schema().KeysToSortBy(order.By)
	if err != nil {
		return Result{}, invalid.Mark(err)
	}
	rewriter.SortKeys = keys

	work := planned.Plan(plan, rewriter.Schema())
	layout := cube.NewLayout(rewriter.Schema(), keys, order.Curve, order.Weights)
	var largeWrite sync.Mutex
	job := rewrite.Job{
		Method: func(ctx context.Context, bin *engine.Bin) error {
			spilled := &spill{dir: spillDir, room: heldBytes}
			defer spilled.close()
			return newSorter(bin, keys, order.Curve, order.Weights, spilled).run(ctx, &largeWrite)
		},
		CubeTags:     func(rewrite.Bin) map[string]string { return layout.NewTags() },
		BinsAtOnce:   binsAtOnce(work.Bins, rewriter.WindowBytes),
		CommitBytes:  order.CubeBytes,
		CommitsAlone: isLargeCube(work.Bins, order.CubeBytes),
	}
	return rewrite.Run(ctx, work, rewriter, job, options)
}

// sizeBins gives a sort more room than a merge for its row groups, since buckets
// vary in size, and for what it fetches, since it uploads nothing meanwhile.
func sizeBins(rewriter *engine.Rewriter, memoryBytes int64) {
	rewrite.SizeBins(rewriter, memoryBytes)
	rewriter.GroupBytes = max(rewriter.GroupBytes, rewriter.WindowBytes*5/2, leastGroupBytes)
	rewriter.PrefetchBytes = max(rewriter.PrefetchBytes, 6*rewriter.WindowBytes)
}

// binsAtOnce sets no limit where all bins are small. A bin of several windows
// keeps the threads busy by itself, and needs the memory.
func binsAtOnce(bins []rewrite.Bin, windowBytes int64) int {
	for _, bin := range bins {
		if bin.Bytes() > windowBytes {
			return 1
		}
	}
	return 0
}

// isLargeCube returns a test for the bins that are worth a commit of their own.
// Small partitions share one, since each commit can fail a MERGE.
func isLargeCube(bins []rewrite.Bin, cubeBytes int64) func(rewrite.Bin) bool {
	cubesIn := map[string]int{}
	for _, bin := range bins {
		cubesIn[bin.PartitionKey]++
	}
	return func(bin rewrite.Bin) bool { return cubesIn[bin.PartitionKey] > 1 || bin.Bytes() > cubeBytes/8 }
}
