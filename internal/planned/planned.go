// Package planned translates the planner's requests and plans for
// internal/rewrite, which knows neither policies nor any format.
package planned

import (
	"slices"

	"github.com/maintainer/maintainer/internal/deltalog/deltatable"
	"github.com/maintainer/maintainer/internal/parquet"
	"github.com/maintainer/maintainer/internal/rewrite"
	"github.com/maintainer/maintainer/internal/rewrite/cube"
	"github.com/maintainer/maintainer/internal/rewrite/engine"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/internal/table/schema"
	"github.com/maintainer/maintainer/planner"
	"github.com/maintainer/maintainer/policies"
)

// Table returns the table that a request is about, in whichever field it was given.
func Table(request planner.Request) table.Snapshot {
	if request.Snapshot != nil {
		return deltatable.Of(request.Snapshot)
	}
	return request.Table
}

// Check returns what would stop a rewrite before it opens a file:
// table.ErrRefused, or a fault in the policy.
func Check(request planner.Request, options rewrite.Options) error {
	_, err := NewRewriter(request, options)
	return err
}

// NewRewriter returns the engine for a request's table and policy.
func NewRewriter(request planner.Request, options rewrite.Options) (*engine.Rewriter, error) {
	policy := request.Policy
	return rewrite.NewRewriter(Table(request), options, engine.OutputSettings{
		TargetBytes: policy.Compact.TargetBytes,
		SmallBytes:  policy.Compact.SmallBytes,
		Compression: policy.Compact.Compression,
		Effort:      EffortByName(policy.Compact.Effort),
		BloomFilter: policy.Compact.BloomFilter,
		Verify:      policy.Verify == policies.VerifyChecksum,
	})
}

// EffortByName takes a value of compact.effort, or "" for the default.
func EffortByName(name string) parquet.Effort {
	switch name {
	case "fast":
		return parquet.Fast
	case "smallest":
		return parquet.Smallest
	default:
		return parquet.Balanced
	}
}

// RewriterFor is NewRewriter for a job that needs no planner.
func RewriterFor(snapshot table.Snapshot, policy policies.Policy, options rewrite.Options) (*engine.Rewriter, error) {
	return NewRewriter(planner.Request{Table: snapshot, Policy: policy}, options)
}

// Plan translates a plan for a table with the given columns.
func Plan(plan planner.Rewrite, columns *schema.Schema) rewrite.Plan {
	translated := rewrite.Plan{
		Table: Table(plan.Request),
		Operation: table.Operation{
			Predicate: plan.Policy.Compact.Where,
			Auto:      plan.Pass,
			Full:      plan.Full,
			NotAfter:  plan.NotAfter,
		},
	}
	isClustered := func(f *table.File) bool { return cube.IsClustered(f) || plan.SortedElsewhere[f] != nil }
	for _, bin := range plan.Bins {
		// A caller may have taken files out of a plan, and left a bin empty.
		if len(bin.Files) == 0 {
			continue
		}
		translated.Bins = append(translated.Bins, rewrite.Bin{
			Files:          bin.Files,
			PartitionKey:   columns.PartitionKey(bin.Files[0].Partition()),
			PartitionLabel: bin.Partition,
			KeepsCube:      bin.KeepsCube,
			MayReorder:     !slices.ContainsFunc(bin.Files, isClustered),
			Wants:          bin.Wants,
		})
	}
	return translated
}
