package cli

import (
	"context"

	"github.com/maintainer/maintainer/internal/cli/document"
	"github.com/maintainer/maintainer/internal/cli/render"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/operate/check"
)

// checkLake checks all the tables of a policy. They go one by one, since each check may use all the memory and threads.
func (a *app) checkLake(ctx context.Context, deep bool) error {
	found, err := a.chooseTables(ctx, nil)
	if err != nil {
		return err
	}
	result := document.Check{DryRun: a.runner.DryRun, Tables: []document.CheckedTable{}}
	var outcomes []*reports.Table
	add := func(findings *check.Report, outcome *reports.Table) {
		outcomes = append(outcomes, outcome)
		result.Tables = append(result.Tables, document.CheckedTable{
			Table:  outcome.Table,
			Name:   outcome.Name,
			Origin: outcome.Origin,
			Status: outcome.Status,
			Error:  outcome.Error,
			Report: findings,
		})
	}
	for _, table := range found.Tables {
		if ctx.Err() != nil {
			return failed(ctx.Err())
		}
		findings, outcome := a.findFaults(ctx, table, deep)
		switch {
		case outcome.Error != "":
			findings = nil
			excuseEmptyLog(outcome)
		case len(findings.Faults) > 0:
			outcome.Status = reports.Failed
		default:
			outcome.Status = reports.Done
		}
		add(findings, outcome)
	}
	for _, miss := range reportsOf(found.Misses) {
		add(nil, miss)
	}
	a.code = exitCode(outcomes...)
	defer a.printErrors(outcomes)
	return a.show(result, func(page *render.Page) { page.CheckedLake(result.Tables) })
}
