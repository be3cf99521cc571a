package serve

import (
	"context"
	"log/slog"
	"time"

	"github.com/maintainer/maintainer/internal/observe/status"
	"github.com/maintainer/maintainer/internal/policycheck"
	"github.com/maintainer/maintainer/internal/schedule/discover"
	"github.com/maintainer/maintainer/policies"
)

// pollEvery is how often the policy is read for changes. Comparing its contents
// sees an edit, a rename and a ConfigMap's swap of links alike, on any file system.
const pollEvery = 2 * time.Second

// reloadIfChanged waits until two polls agree, since half a file may be a valid policy that lacks a retention.
func (s *Server) reloadIfChanged(ctx context.Context) {
	hash := s.Hash()
	if hash != s.triedHash && hash == s.polledHash {
		s.reload(ctx, hash)
	}
	s.polledHash = hash
}

func (s *Server) reload(ctx context.Context, hash string) {
	s.triedHash = hash
	setup, err := s.Load(ctx)
	if err != nil {
		slog.Error("the new policy is wrong, so the old one stays", "error", err.Error())
		s.Board.UpdateLake(func(shown *status.Lake) { shown.PolicyError = err.Error() })
		return
	}
	if setup.Search.Config.Hash != hash {
		// The policy has changed again, and a later poll will take it.
		return
	}
	s.applyPolicy(setup)
	slog.Info("policy reloaded", "hash", hash)
}

// applyPolicy puts a policy in force for the known tables at once. Those whose
// settings are the same keep their place in a pass that has begun.
func (s *Server) applyPolicy(setup Setup) {
	config := setup.Search.Config
	if old := s.setup.Search.Config; old != nil && old.AuditPath != config.AuditPath {
		for _, t := range s.tables {
			t.withdraw()
		}
	}
	policycheck.LogClosedWindows(config, now())
	s.setup = setup
	s.triedHash = config.Hash
	s.budgetUntil = time.Time{}
	s.Board.UpdateLake(func(shown *status.Lake) {
		shown.PolicyHash = config.Hash
		shown.PolicyLoaded = time.Now()
		shown.PolicyError = ""
		shown.Prices = config.Prices
	})
	unsearched := beforeSearch(config)
	for id, t := range s.tables {
		registered := config.InCatalogs().Again(t.Location, t.Names)
		stillListed := registered.Entry != "" && registered.ID() == id && setup.Search.StillAllows(registered)
		if stillListed && !t.removed {
			s.register(unsearched(registered), now())
		} else {
			s.remove(id)
		}
	}
	for _, listed := range config.Tables {
		if known := s.tables[listed.ID()]; known == nil || known.removed {
			s.register(unsearched(listed), now())
		}
	}
	s.search.restart()
}

// beforeSearch returns a function that holds back a table's deletes until the search
// has shown whether the policy protects it under some name in a catalog.
func beforeSearch(config *policies.Config) func(policies.Table) policies.Table {
	protecting := discover.ProtectionsOf(config)
	return func(table policies.Table) policies.Table {
		table.Outage = discover.OutageOf(table, protecting)
		return table
	}
}
