package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/maintainer/maintainer/internal/catalog"
	"github.com/maintainer/maintainer/internal/formats"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/schedule/discover"
	"github.com/maintainer/maintainer/internal/store/access"
	"github.com/maintainer/maintainer/internal/text/glob"
	"github.com/maintainer/maintainer/internal/text/invalid"
	"github.com/maintainer/maintainer/internal/text/units"
	"github.com/maintainer/maintainer/policies"
)

// chooseTables returns the named tables, or with none all that the policy lists or finds.
func (a *app) chooseTables(ctx context.Context, args []string) (discover.Result, error) {
	switch {
	case len(args) > 0:
		return a.findTables(ctx, args)
	case a.flags.config == "" && a.chosenCatalog == nil:
		return discover.Result{}, errors.New("name a table, or give a policy file with --config")
	case a.flags.config == "" && !a.onlyReads && !a.runner.DryRun:
		return discover.Result{}, errors.New("name the tables to maintain, as in 'sales.*', or all of the catalog's as '**'")
	default:
		return a.findAll(ctx)
	}
}

// findAll returns the tables of the policy. Without one it returns those of the catalog that --catalog gives.
func (a *app) findAll(ctx context.Context) (discover.Result, error) {
	if a.flags.config == "" && a.chosenCatalog != nil {
		return a.findTables(ctx, []string{a.wholeCatalog()})
	}
	if err := a.needConfig(); err != nil {
		return discover.Result{}, err
	}
	if a.chosenCatalog != nil {
		return discover.Result{}, errors.New("--catalog says where a TABLE is, and does not narrow a policy; name the tables, as in 'sales.*'")
	}
	found := a.search().Run(ctx)
	a.searched.Skipped = found.Skipped
	warnOfEmptyGlobs(found)
	for i, table := range found.Tables {
		found.Tables[i] = a.flags.override(table)
	}
	return found, nil
}

// wholeCatalog is the argument that stands for every table of the chosen catalog.
func (a *app) wholeCatalog() string { return a.chosenCatalog.Name + ":" + glob.AnyDepth }

func warnOfEmptyGlobs(found discover.Result) {
	for _, warning := range found.EmptyGlobs() {
		slog.Warn(warning)
	}
}

func (a *app) search() discover.Search {
	return discover.Search{
		Config:      a.config,
		Open:        access.OpenStore,
		IsTable:     formats.IsTable,
		IsDelta:     formats.IsDelta,
		IsIceberg:   formats.IsIceberg,
		OpenCatalog: a.catalogs.Open,
		KeepsFiles:  a.onlyReads || a.onlyAdds,
	}
}

// findTables takes a table once, however often it is named.
func (a *app) findTables(ctx context.Context, args []string) (discover.Result, error) {
	var all discover.Result
	isTaken := map[string]bool{}
	for _, arg := range args {
		found, err := a.findArgument(ctx, arg)
		if err != nil {
			return discover.Result{}, err
		}
		for _, table := range found.Tables {
			if !isTaken[table.ID()] {
				isTaken[table.ID()] = true
				all.Tables = append(all.Tables, a.flags.override(table))
			}
		}
		all.Misses = append(all.Misses, found.Misses...)
		for format, count := range found.Skipped {
			if a.searched.Skipped == nil {
				a.searched.Skipped = map[catalog.Format]int{}
			}
			a.searched.Skipped[format] += count
		}
	}
	return all, nil
}

// findTable is for the commands that take one table.
func (a *app) findTable(ctx context.Context, arg string) (policies.Table, error) {
	found, err := a.findTables(ctx, []string{arg})
	if err != nil {
		return policies.Table{}, err
	}
	if len(found.Misses) > 0 {
		return policies.Table{}, errorOfMisses(arg, found, 1)
	}
	if len(found.Tables) > 1 {
		return policies.Table{}, invalid.Mark(fmt.Errorf("%s matches %s, and this command takes one; `maintainer run --only JOB` takes several",
			arg, units.Count(len(found.Tables), "table")))
	}
	found.Tables[0].Found = false
	return found.Tables[0], nil
}

func (a *app) needConfig() error {
	switch {
	case a.flags.config == "":
		return errors.New("give a policy file with --config")
	case len(a.config.Tables)+len(a.config.Globs())+len(a.config.InCatalogs().Entries()) == 0:
		return invalid.Mark(fmt.Errorf("%s lists no tables; add them under `tables`", a.flags.config))
	default:
		return nil
	}
}

// reportsOf gives each folder that could not be searched a failed report.
func reportsOf(misses []discover.Miss) []*reports.Table {
	var results []*reports.Table
	for _, miss := range misses {
		report := reports.New(policies.Table{Location: miss.Location})
		report.Fail(miss.Err)
		results = append(results, report)
	}
	return results
}

// excuseEmptyLog is for a table that a glob found just as it was dropped or being made, which is no failure.
func excuseEmptyLog(report *reports.Table) {
	if report.Found && report.NotATable {
		slog.Debug("the folder has no commit", "table", report.Table)
		report.Status = reports.Skipped
		report.Reason = "its log is empty"
		report.Error = ""
		report.Condition = reports.Condition{}
	}
}
