package jobrunner

import (
	"context"

	"github.com/maintainer/maintainer/compact"
	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/parquet"
	"github.com/maintainer/maintainer/internal/planned"
	"github.com/maintainer/maintainer/internal/policycheck"
	"github.com/maintainer/maintainer/internal/rewrite"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/planner"
	"github.com/maintainer/maintainer/policies"
)

// LoadFiles returns the table with its list of files, which is read only once.
func (s *Session) LoadFiles(ctx context.Context) (table.Snapshot, error) {
	if snapshot := s.Table.LoadedFiles(); snapshot != nil {
		return snapshot, nil
	}
	if err := s.Terms.Supervisor.BeforeLoadingFiles(ctx); err != nil {
		return nil, err
	}
	return s.Table.LoadFiles(ctx)
}

// Clusters reports whether a table has columns to be clustered by, in the policy or of its own.
func Clusters(snapshot table.Snapshot, policy policies.Policy) bool {
	if !policy.ZOrder.Enabled {
		return false
	}
	// A schema that cannot be read fails whichever rewrite comes next.
	columns, err := snapshot.Schema()
	if err == nil && columns.IsClustered {
		return len(columns.ClusteringKeys) > 0
	}
	return len(policy.ZOrder.By) > 0 || err == nil && columns.SortOrder != nil
}

func (s *Session) resources() compact.Options {
	return rewrite.WithShare(s.runner.Resources, s.Terms.MemoryBytes)
}

// plan gathers what the planner needs for a rewrite, and asks it.
func (s *Session) plan(ctx context.Context, order jobs.Order) (planner.Rewrite, error) {
	request, err := s.planRequest(ctx, order)
	if err != nil {
		return planner.Rewrite{}, err
	}
	// A pass leaves outdated files to its compaction.
	takesOutdated := order.Job == jobs.Compact || order.Job == jobs.ZOrder && !request.Pass
	if takesOutdated && request.Policy.Compact.Outdated && !order.Full {
		request.Outdated, err = s.findOutdated(ctx, request)
		if err != nil {
			return planner.Rewrite{}, err
		}
	}
	switch order.Job {
	case jobs.ZOrder:
		return s.planSort(ctx, request)
	case jobs.Purge:
		withDroppedColumns, err := compact.WithDroppedColumns(ctx, request, s.resources())
		if err != nil {
			return planner.Rewrite{}, err
		}
		return PlanOnCountedRows(ctx, s.resources(), 0, func() (planner.Rewrite, error) { return planner.Purge(request, withDroppedColumns) })
	default:
		return PlanOnCountedRows(ctx, s.resources(), request.Policy.Purge.DeletedRatio, func() (planner.Rewrite, error) { return planner.Compact(request) })
	}
}

func (s *Session) planRequest(ctx context.Context, order jobs.Order) (planner.Request, error) {
	snapshot, err := s.LoadFiles(ctx)
	if err != nil {
		return planner.Request{}, err
	}
	s.Report.Version = new(snapshot.Version())
	if err := snapshot.CheckRewrite(); err != nil {
		return planner.Request{}, err
	}
	policy, err := s.Table.ResolvePolicy(s.Registered.Settings)
	if err != nil {
		return planner.Request{}, err
	}
	request := planner.Request{
		Table:    snapshot,
		Policy:   policy,
		Now:      s.Table.Clock().Now(),
		Pass:     s.Terms.Scheduled,
		Full:     order.Full,
		NotAfter: s.commitsEnd(),
	}
	if len(s.Terms.SetAside) > 0 {
		request.Table = table.Without(snapshot, s.isSetAside)
	}
	s.Terms.Supervisor.Narrow(order.Job, &request)
	mayReorder := order.Job != jobs.ZOrder && planned.EffortByName(policy.Compact.Effort) == parquet.Smallest
	keepsSorts := order.Job == jobs.ZOrder || policy.Compact.Outdated || Clusters(snapshot, policy)
	if mayReorder || keepsSorts && !order.Full {
		request.SortedElsewhere, err = s.Table.SortedElsewhere(ctx)
	}
	return request, err
}

// Validate reports what is wrong with a policy for one table, such as a column that the table lacks.
func (r *Runner) Validate(ctx context.Context, registered policies.Table) *reports.Table {
	return r.With(ctx, registered, func(session *Session) error {
		opened := session.Table
		if err := opened.Read(ctx); err != nil {
			return err
		}
		// Planning for no files checks all but the files.
		outline := opened.Outline()
		session.Report.Version = new(outline.Version())
		if err := opened.CheckHousekeeping(); err != nil {
			return err
		}
		policy, err := opened.ResolvePolicy(registered.Settings)
		if err != nil {
			return err
		}
		if err := checkExpiry(outline, policy); err != nil {
			return err
		}
		request := planner.Request{Table: outline, Policy: policy, Now: opened.Clock().Now(), Pass: true}
		plan := planner.Compact
		if Clusters(outline, policy) {
			plan = planner.Cluster
		}
		if _, err := plan(request); err != nil {
			return err
		}
		return planned.Check(request, r.Resources)
	})
}

func checkExpiry(outline table.Snapshot, policy policies.Policy) error {
	if !policycheck.Expires(policy) {
		return nil
	}
	columns, err := outline.Schema()
	if err == nil {
		_, err = policycheck.ExpiryRule(policy).At(outline.Clock().Now(), columns)
	}
	return err
}
