package serve

import (
	"context"
	"log/slog"
	"time"
)

// showHistory reads what passes have recorded in a table, ours and others', and puts that on the board.
func (s *Server) showHistory(ctx context.Context, t *scheduledTable) {
	if t.isReadingHistory {
		t.historyIsStale = true
		return
	}
	t.isReadingHistory = true
	t.historyIsStale = false
	runner := s.setup.Pass.Runner
	registered := t.Table.Table
	s.working.Go(func() {
		readCtx, cancel := context.WithTimeout(ctx, pollTimeout)
		defer cancel()
		entries, traffic, err := runner.History(readCtx, registered)
		if err == nil {
			s.Board.History(registered.ID(), entries, traffic, time.Now())
		} else {
			// The polls report a store that does not answer.
			slog.Debug("the history cannot be read", "table", registered.Location, "error", err.Error())
		}
		s.send(ctx, func() {
			t.isReadingHistory = false
			if t.historyIsStale && !t.removed {
				s.showHistory(ctx, t)
			}
		})
	})
}
