package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/maintainer/maintainer/internal/cli/demo"
	"github.com/maintainer/maintainer/internal/cli/document"
	"github.com/maintainer/maintainer/internal/cli/render"
	"github.com/maintainer/maintainer/internal/schedule/lake"
	"github.com/maintainer/maintainer/policies"
)

func (a *app) demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Build a small, messy lake and maintain it",
		Args:  cobra.NoArgs,
		Long: `Builds a small, messy lake in a temporary folder: two Delta tables, and an Iceberg
table in a SQLite catalog. It gives the lake a real run, and shows it before and
after. The lake stays there for you to play with.`,
		RunE: func(command *cobra.Command, _ []string) error {
			result, err := a.runDemo(command.Context())
			if err != nil {
				return failed(err)
			}
			a.code = exitCode(result.Tables...)
			err = a.show(result, func(page *render.Page) { page.Demo(*result) })
			a.printErrors(result.Tables)
			return err
		},
	}
}

func (a *app) runDemo(ctx context.Context) (*document.Demo, error) {
	dir, err := os.MkdirTemp("", "maintainer-demo-")
	if err == nil {
		dir, err = filepath.Abs(dir)
	}
	if err != nil {
		return nil, err
	}
	policyPath, err := demo.Build(dir)
	if err == nil {
		err = demo.AddIceberg(ctx, dir)
	}
	if err != nil {
		return nil, fmt.Errorf("build the lake in %s: %w", dir, err)
	}
	a.config, err = policies.Load(policyPath)
	if err != nil {
		return nil, err
	}
	found := a.search().Run(ctx)
	if len(found.Misses) > 0 {
		return nil, found.Misses[0].Err
	}
	before, err := demo.Measure(ctx, dir)
	if err != nil {
		return nil, err
	}
	tables := passOver(ctx, lake.Pass{Runner: a.runner, Limits: a.limits}, found.Tables, insistence{named: true})
	after, err := demo.Measure(ctx, dir)
	if err != nil {
		return nil, err
	}
	return &document.Demo{Lake: dir, Policy: policyPath, Before: before, After: after, Tables: tables}, nil
}
