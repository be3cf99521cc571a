package cli

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/maintainer/maintainer/internal/observe/notify"
	"github.com/maintainer/maintainer/internal/schedule/discover"
	"github.com/maintainer/maintainer/internal/store/address"
	"github.com/maintainer/maintainer/storage"
)

// newNotifier returns nil unless the command makes real passes under a policy with hooks.
func (a *app) newNotifier(ctx context.Context) *notify.Notifier {
	if !a.makesPasses || a.runner.DryRun {
		return nil
	}
	return notify.New(ctx, a.config.Hooks, a.spareStore())
}

// spareStore keeps what the hooks were told of a table that cannot keep it itself. It is nil where there is no place for that.
func (a *app) spareStore() storage.Store {
	if a.runner.Audit != nil {
		return a.runner.Audit.Store
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil
	}
	store, err := storage.Open(filepath.Join(cache, "maintainer"))
	if err != nil {
		return nil
	}
	return store
}

// notifyOfSearch tells the hooks of folders and catalogs that cannot be searched, whose tables get no pass that could.
func (a *app) notifyOfSearch(found discover.Result) {
	// Every shard makes the same search, so one speaks for all.
	if a.runner.Shard.Index > 0 {
		return
	}
	subject := notify.Subject{ID: address.Identity(a.flags.config)}
	a.runner.Notifier.Tell(subject, notify.OfSearch(a.flags.config, reportsOf(found.Misses), time.Now()))
}
