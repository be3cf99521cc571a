package serve

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/maintainer/maintainer/internal/catalog"
	"github.com/maintainer/maintainer/internal/observe/status"
	"github.com/maintainer/maintainer/internal/schedule/discover"
	"github.com/maintainer/maintainer/policies"
)

// searchEvery is the longest time between two searches. There is also one at each tick of a glob's schedule.
const searchEvery = 5 * time.Minute

// searchState is where the scheduler stands with its searches for tables.
type searchState struct {
	// cancel is nil unless a search is running.
	cancel func()

	lastStarted time.Time
	next        time.Time

	// generation tells the result of a search under an older policy.
	generation int

	// globs outlasts a change of policy.
	globs globHistory
}

func (s *searchState) untilNext() time.Duration {
	if s.cancel != nil {
		return searchEvery
	}
	return time.Until(s.next)
}

// restart gives up a search under an older policy, and makes a new one due.
func (s *searchState) restart() {
	if s.cancel != nil {
		s.cancel()
	}
	*s = searchState{lastStarted: now(), next: now(), generation: s.generation + 1, globs: s.globs}
}

func (s *Server) searchIfDue(ctx context.Context) {
	if s.search.untilNext() > 0 {
		return
	}
	known := make(map[string]bool, len(s.tables))
	for _, t := range s.tables {
		known[t.Location] = t.Found && t.Binding == nil && !t.removed
	}
	search := s.setup.Search
	search.Known = func(location string) bool { return known[location] }

	generation := s.search.generation
	started := now()
	searchCtx, cancel := context.WithCancel(ctx)
	s.search.cancel = cancel
	s.working.Go(func() {
		defer cancel()
		found := search.Run(searchCtx)
		s.send(ctx, func() {
			if generation == s.search.generation && ctx.Err() == nil {
				s.applySearch(found)
				s.reportSearch(found)
				s.scheduleSearch(started)
			}
		})
	})
}

// applySearch registers the new tables, and removes those that are gone.
func (s *Server) applySearch(result discover.Result) {
	present := make(map[string]bool, len(result.Tables))
	for _, found := range result.Tables {
		present[found.ID()] = true
		known := s.tables[found.ID()]
		switch {
		case known == nil || known.removed:
			// It may have been there for a tick since the last search.
			s.register(found, s.search.lastStarted)
		case result.MayHideNameOf(known.Table.Table):
			// It keeps the settings that it has by that name.
		case !isFoundAlike(known.Table.Table, found):
			// A link or a name has come or gone, and with that a glob's settings.
			s.register(found, now())
		}
	}
	for _, miss := range result.Misses {
		if s.tables[miss.Location] != nil && errors.Is(miss.Err, discover.ErrAmbiguous) {
			s.remove(miss.Location)
		}
	}
	for id, t := range s.tables {
		if !present[id] && !result.MayHide(t.Location) && !result.MayHideNameOf(t.Table.Table) {
			s.remove(id)
		}
	}
}

// isFoundAlike reports whether two searches under one policy found a table by the same path and names.
func isFoundAlike(a, b policies.Table) bool {
	isSame := func(x, y catalog.Binding) bool { return isBoundAlike(&x, &y) && x.IsAmbiguous == y.IsAmbiguous }
	return a.Location == b.Location && a.Outage == b.Outage && slices.EqualFunc(a.Names, b.Names, isSame)
}

// reportSearch logs only what has changed since the last search.
func (s *Server) reportSearch(found discover.Result) {
	if s.setup.Searched != nil {
		s.setup.Searched(found)
	}
	before := s.Board.Lake()
	var searchErrors []string
	for _, miss := range found.Misses {
		text := miss.Location + ": " + miss.Err.Error()
		searchErrors = append(searchErrors, text)
		if !slices.Contains(before.SearchErrors, text) {
			slog.Error("a search has failed", "in", miss.Location, "error", miss.Err.Error())
		}
	}
	s.search.globs.update(found, s.setup.Search.Config)
	warnings := append(found.EmptyGlobs(), s.search.globs.lostTables()...)
	for _, warning := range warnings {
		if !slices.Contains(before.SearchWarnings, warning) {
			slog.Warn(warning)
		}
	}
	if !before.Ready {
		slog.Info("ready", "tables", len(s.tables))
	}
	s.Board.UpdateLake(func(shown *status.Lake) {
		shown.Ready = true
		shown.SearchErrors = searchErrors
		shown.SearchWarnings = warnings
		shown.Matches = found.Matches
		shown.Skipped = found.Skipped
	})
}

func (s *Server) scheduleSearch(lastStarted time.Time) {
	s.search.cancel = nil
	s.search.lastStarted = lastStarted
	s.search.next = now().Add(searchEvery)
	config := s.setup.Search.Config
	var searched []policies.Settings
	for _, glob := range config.Globs() {
		searched = append(searched, config.SettingsOf(glob))
	}
	for _, entry := range config.InCatalogs().Entries() {
		searched = append(searched, entry.Settings)
	}
	for _, settings := range searched {
		if tick := nextTick(settings, now()); tick.Before(s.search.next) {
			s.search.next = tick
		}
	}
}
