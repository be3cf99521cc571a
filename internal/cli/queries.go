package cli

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/maintainer/maintainer/internal/queries/advisor"
	"github.com/maintainer/maintainer/internal/queries/querylog"
	"github.com/maintainer/maintainer/internal/store/access"
	"github.com/maintainer/maintainer/internal/text/invalid"
	"github.com/maintainer/maintainer/storage"
)

// querySources are the files of queries at some paths, which are opened as the policy says of their stores.
func (a *app) querySources(paths []string) advisor.Sources {
	config := a.config
	open := func(ctx context.Context, location string) (storage.Store, error) {
		return access.OpenStore(ctx, location, config.At(location).Settings)
	}
	return advisor.Sources{Paths: paths, Open: open, Library: new(querylog.Library)}
}

// queriesFlag gives a command --queries, which takes the place of the policy's and of all that passes have stored.
func (a *app) queriesFlag(command *cobra.Command) {
	paths := command.Flags().StringArray("queries", nil,
		"`path` of a file or folder of Spark event logs, SQL text, or query history as CSV or JSON; may be repeated")
	command.PreRunE = func(command *cobra.Command, _ []string) error {
		if len(*paths) == 0 {
			return nil
		}
		a.runner.Queries = a.querySources(*paths)
		a.runner.Queries.AreAll = true
		return checkQueries(command.Context(), a.runner.Queries)
	}
}

// checkQueries reads them before any table is touched. The tables then share what was read.
func checkQueries(ctx context.Context, sources advisor.Sources) error {
	for _, path := range sources.Paths {
		if path == "" {
			return invalid.Mark(fmt.Errorf("--queries: %q is no path", path))
		}
	}
	batch, err := sources.Read(ctx, nil, time.Now())
	if err != nil {
		return failed(err)
	}
	for _, problem := range batch.Problems {
		if problem.IsNamed {
			return invalid.Mark(fmt.Errorf("--queries %s: %w", problem.Path, problem.Err))
		}
	}
	slog.Debug("read the queries", "files", batch.Files, "bytes", batch.Bytes, "queries", batch.Queries)
	return nil
}
