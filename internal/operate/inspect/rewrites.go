package inspect

import (
	"context"
	"errors"
	"slices"

	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/planned"
	"github.com/maintainer/maintainer/internal/rewrite/cube"
	"github.com/maintainer/maintainer/internal/schedule/jobrunner"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/planner"
)

// planRewrites plans as a pass would, which leaves out the rewrites that gain too little to be advised.
func (i *inspection) planRewrites(ctx context.Context) (err error) {
	i.Clustering = Clustering{By: []string{}, Columns: []Column{}}
	for _, f := range i.table.Files() {
		if id, _ := cube.Of(f); id == "" && f.ClusteringProvider() == "" {
			i.Clustering.UnclusteredBytes += f.Size()
		}
	}
	defer func() { i.Clustering.ClusteredBytes = table.SizeOf(i.table.Files()) - i.Clustering.UnclusteredBytes }()
	if i.columns == nil {
		return nil
	}
	request := planner.Request{Table: i.table, Policy: i.withStoredKeys(ctx, i.policy), Now: i.now, Pass: true}
	if jobrunner.Clusters(i.table, request.Policy) {
		request.SortedElsewhere, err = i.format.sortedElsewhere(ctx)
		if err != nil {
			return err
		}
		if err := i.planSort(request); err != nil {
			i.warn(err)
		}
	}
	if err := i.planMerge(ctx, request); err != nil {
		i.warn(err)
	}
	if i.refuses(jobs.Compact) {
		i.dropRewrites()
		return nil
	}
	if err := planned.Check(request, i.Runner.Resources); err != nil {
		i.ruleOutRewrites(err)
		return nil
	}
	i.estimateSavings(ctx, request)
	return nil
}

func (i *inspection) dropRewrites() {
	i.sort.Bins = nil
	i.merge.Bins = nil
}

func (i *inspection) ruleOutRewrites(err error) {
	i.dropRewrites()
	if !errors.Is(err, table.ErrRefused) {
		i.warn(err)
		return
	}
	for _, job := range []jobs.Name{jobs.Purge, jobs.ZOrder, jobs.Compact} {
		i.refuse(job, err)
	}
}

func (i *inspection) planSort(request planner.Request) error {
	plan, err := planner.Cluster(request)
	// The figures are for the whole table, even where the policy clusters only some partitions.
	whole := plan
	if err == nil && request.Policy.Compact.Where != "" {
		request.Policy.Compact.Where = ""
		whole, err = planner.Cluster(request)
	}
	if err != nil {
		return err
	}
	i.Clustering.By = slices.Clone(plan.Policy.ZOrder.By)
	i.Clustering.UnclusteredBytes = 0
	for _, bin := range whole.Bins {
		for n, f := range bin.Files {
			// A bin may also take along files that are clustered already.
			if bin.Wants(bin.Files[n : n+1]) {
				i.Clustering.UnclusteredBytes += f.Size()
			}
		}
	}
	// Sorting a lone file that stays one file lets no query skip anything.
	isWorthSorting := func(bin planner.Bin) bool {
		return len(bin.Files) > 1 || bin.Files[0].Size() >= 2*i.policy.Compact.TargetBytes
	}
	if slices.ContainsFunc(plan.Bins, isWorthSorting) {
		i.sort = plan
	}
	return nil
}

func (i *inspection) planMerge(ctx context.Context, request planner.Request) (err error) {
	if !i.policy.Compact.Enabled {
		return nil
	}
	makePlan := func() (planner.Rewrite, error) { return planner.Compact(request) }
	if i.isPresent() && !i.refuses(jobs.Compact) {
		i.merge, err = jobrunner.PlanOnCountedRows(ctx, i.sharedResources(), i.policy.Purge.DeletedRatio, makePlan)
	} else {
		i.merge, err = makePlan()
	}
	// After a sort, all that is left is to purge the files which were in order already.
	if len(i.sort.Bins) > 0 {
		i.merge.Bins = slices.DeleteFunc(i.merge.Bins, func(bin planner.Bin) bool { return !bin.KeepsCube })
		i.merge.Reason = "clustered files with many deleted rows"
	}
	return err
}
