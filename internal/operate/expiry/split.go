package expiry

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/maintainer/maintainer/internal/planned"
	"github.com/maintainer/maintainer/internal/rewrite"
	"github.com/maintainer/maintainer/internal/rewrite/cube"
	"github.com/maintainer/maintainer/internal/rewrite/engine"
	"github.com/maintainer/maintainer/internal/table"
)

// split rewrites some files that lie across the limit as files that do not. It changes no row.
func (e *expiry) split(ctx context.Context, files []*table.File, notAfter time.Time) error {
	snapshot := e.table.Snapshot()
	expired := map[*table.File]*roaring.Bitmap{}
	for _, cut := range e.last.Cuts {
		expired[cut.File] = cut.Expired
	}
	bar := e.job.NewBar(table.SizeOf(files), true)
	defer bar.Close()
	options := e.resources
	options.Progress = bar.Add

	rewriter, err := planned.RewriterFor(snapshot, e.policy, options)
	if err != nil {
		return err
	}
	plan := rewrite.Plan{
		Table:     snapshot,
		Operation: table.Operation{Predicate: table.SplitPrefix + e.last.Limit.String(), Auto: e.job.Scheduled, NotAfter: notAfter},
	}
	for _, file := range files {
		plan.Bins = append(plan.Bins, rewrite.Bin{
			Files:        []*table.File{file},
			PartitionKey: rewriter.Schema().PartitionKey(file.Partition()),
			Wants:        func([]*table.File) bool { return true },
		})
	}
	job := rewrite.Job{
		Method:   engine.Split(func(file *table.File) *roaring.Bitmap { return expired[file] }),
		CubeTags: func(bin rewrite.Bin) map[string]string { return cube.TagsOf(bin.Files[0]) },
	}
	result, err := rewrite.Run(ctx, plan, rewriter, job, options)
	e.reportSplit(result)
	if err == nil && len(result.Left) > 0 {
		err = fmt.Errorf("a file with old rows cannot be rewritten: %w", errors.Join(result.Left...))
	}
	if _, isAboutFiles := errors.AsType[table.BadFiles](err); isAboutFiles {
		// The cause is not wrapped, or a pass would set the files aside and take this job for done.
		return errors.New(err.Error())
	}
	return err
}
