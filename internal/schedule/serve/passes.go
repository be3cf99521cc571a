package serve

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/observe/status"
	"github.com/maintainer/maintainer/internal/schedule/lake"
	"github.com/maintainer/maintainer/internal/schedule/pass"
	"github.com/maintainer/maintainer/internal/text/units"
	"github.com/maintainer/maintainer/policies"
)

// startDue starts one pass over all the tables that are due, and a preview of those that need one.
func (s *Server) startDue(ctx context.Context) {
	at := now()
	if at.Before(s.nextDue) {
		return
	}
	s.startCalled(ctx)
	var dueNow, toPreview []*scheduledTable
	s.nextDue = at.Add(units.Day)
	for _, t := range s.tables {
		switch {
		case t.inPreview && !t.next.After(at):
			t.withdraw()
		case t.busy && !t.inPreview:
		case !t.next.After(at):
			dueNow = append(dueNow, t)
		case t.needsPreview && !t.busy:
			toPreview = append(toPreview, t)
		case t.next.Before(s.nextDue):
			s.nextDue = t.next
		}
	}
	if len(toPreview) > 0 {
		terms := s.setup.Pass
		terms.Preview = true
		// The tables may come due during the preview.
		s.nextDue = earliestTick(toPreview, s.nextDue)
		s.start(ctx, terms, toPreview)
	}
	if len(dueNow) == 0 {
		return
	}
	for _, t := range dueNow {
		s.Board.Schedule(t.ID(), t.next, true)
		// One pass makes up for however many ticks were missed.
		t.next = nextTick(t.Settings, at)
	}
	terms := s.setup.Pass
	terms.Budget = s.budgetFor(dueNow, at)
	s.start(ctx, terms, dueNow)
}

func earliestTick(tables []*scheduledTable, latest time.Time) time.Time {
	for _, t := range tables {
		if t.next.Before(latest) {
			latest = t.next
		}
	}
	return latest
}

// budgetFor gives each tick a new budget. Tables that come late, one by one, share that of the tick which they missed.
func (s *Server) budgetFor(tables []*scheduledTable, at time.Time) *pass.Budget {
	anyOnTime := slices.ContainsFunc(tables, func(t *scheduledTable) bool { return !t.late })
	if anyOnTime || !at.Before(s.budgetUntil) {
		soonest := slices.MinFunc(tables, func(a, b *scheduledTable) int { return a.next.Compare(b.next) })
		s.budget = s.setup.Pass.NewBudget()
		s.budgetUntil = soonest.next
	}
	return s.budget
}

func (s *Server) start(ctx context.Context, terms lake.Pass, tables []*scheduledTable) {
	slices.SortFunc(tables, func(a, b *scheduledTable) int { return cmp.Compare(a.Location, b.Location) })
	// The pass gets copies, since a new policy may change the tables while it runs.
	members := make([]lake.Table, len(tables))
	for i, t := range tables {
		t.busy = true
		t.inPreview = terms.Preview
		t.started = now()
		t.needsPreview = false
		if t.needsOpening {
			t.Cached.Drop()
			t.needsOpening = false
		}
		members[i] = t.Table
		// A caller has named the table, and so wants a try even if it is backing off.
		members[i].Force = t.runningCall != nil
		members[i].IgnoresEvery = t.runningCall != nil && t.runningCall.isForce
		members[i].Revoked, t.revoke = context.WithCancelCause(context.Background())
	}
	terms.Recurring = true
	terms.Runner.Measure = true
	terms.Due = func(i int, survey *reports.Table) {
		if terms.Preview {
			// The survey's plan is only a part of the one that the preview goes on to make.
			s.Board.Condition(members[i].ID(), survey, time.Now())
		} else {
			s.Board.Plan(members[i].ID(), survey, time.Now())
		}
	}
	terms.Done = func(i int, report *reports.Table) {
		wasRevoked := members[i].Revoked.Err() != nil
		switch {
		case !terms.Preview:
			s.Board.Record(members[i].ID(), report, time.Now())
		case !wasRevoked:
			s.Board.Preview(members[i].ID(), report, time.Now())
		}
		s.send(ctx, func() { s.finished(ctx, tables[i], report) })
	}
	s.working.Go(func() {
		s.lake.Run(ctx, terms, members)
		if !terms.Preview {
			s.Board.UpdateLake(func(shown *status.Lake) { shown.LastPass = time.Now() })
		}
	})
}

// finished takes a table back from a pass.
func (s *Server) finished(ctx context.Context, t *scheduledTable, report *reports.Table) {
	wasPreview := t.inPreview
	if t.revoked && !wasPreview {
		// The tick that started the pass is still owed.
		t.next = now()
	}
	s.settleCall(t, report)
	t.busy = false
	t.inPreview = false
	t.revoked = false
	t.late = !t.next.After(now())
	t.polling.noteTurn(t.started, wasPreview)
	if t.removed || (t.Found && report.NotATable) {
		s.remove(t.ID())
		return
	}
	s.Board.Schedule(t.ID(), t.next, false)
	// A preview follows each start and each pass of another process.
	isOff := t.Settings.Stated().Mode == policies.Off
	if report.IsRecorded || (wasPreview && !isOff) {
		s.showHistory(ctx, t)
	}
	if t.needsPreview {
		s.nextDue = now()
	} else if t.next.Before(s.nextDue) {
		s.nextDue = t.next
	}

	t.logOutcome(report, wasPreview)
}

// logOutcome logs a failed pass each time, and any other error or a warning only when it is new.
func (t *scheduledTable) logOutcome(report *reports.Table, wasPreview bool) {
	if report.Status == reports.Interrupted {
		return
	}
	passFailed := report.Status == reports.Failed && !wasPreview
	if passFailed || (report.Error != "" && report.Error != t.lastError) {
		slog.Error("table "+string(report.Status), "table", report.Label(), "error", report.Error)
	}
	t.lastError = report.Error

	warnings := report.Warnings()
	for _, warning := range warnings {
		if !slices.Contains(t.lastWarnings, warning) {
			slog.Warn(warning, "table", report.Label())
		}
	}
	t.lastWarnings = warnings
}
