package serve

import (
	"reflect"
	"time"

	"github.com/maintainer/maintainer/internal/catalog"
	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/schedule/lake"
	"github.com/maintainer/maintainer/internal/text/units"
	"github.com/maintainer/maintainer/policies"
)

// A scheduledTable is a table under the scheduler.
type scheduledTable struct {
	lake.Table

	// next is the tick at which its next pass is due.
	next time.Time

	// needsPreview means that what is shown of it may be out of date.
	needsPreview bool

	// needsOpening means that what its last turn has cached is not to be used.
	needsOpening bool

	// busy means that a pass has the table, so that no other may start. revoke ends its part in that pass.
	busy    bool
	revoke  func(cause error)
	revoked bool

	// These say whether that pass is a preview, and when it started.
	inPreview bool
	started   time.Time

	polling pollState

	// queuedCall waits for a pass to begin, and runningCall for the one that has. Either may be nil.
	queuedCall  *pendingCall
	runningCall *pendingCall

	// historyIsStale means that the history may have changed while it was being read.
	isReadingHistory bool
	historyIsStale   bool

	// late means that a tick came while it was busy.
	late bool

	// removed means that it is to be forgotten once it is not busy.
	removed bool

	// These are remembered so that the same refusal or warning is logged only once.
	lastError    string
	lastWarnings []string
}

// withdraw ends the table's part in a preview, or in a pass that might delete what a new policy keeps.
func (t *scheduledTable) withdraw() {
	if t.busy {
		t.revoked = true
		t.revoke(jobs.Deferral("its policy has changed"))
	}
}

func isBoundAlike(a, b *catalog.Binding) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Config == b.Config && reflect.DeepEqual(a.Table, b.Table)
}

func nextTick(settings policies.Settings, after time.Time) time.Time {
	policy := settings.Stated()
	tick := policy.Schedule.Next(after.In(policy.Zone))
	if tick.IsZero() {
		return after.Add(units.Forever)
	}
	return tick
}

// register adds a table or renews its policy. Its first pass is at the first tick after a time.
func (s *Server) register(registered policies.Table, after time.Time) {
	registered = s.setup.WithFlags(registered)
	t := s.tables[registered.ID()]
	if t == nil {
		t = &scheduledTable{Table: s.lake.Add(registered)}
		s.tables[registered.ID()] = t
	}
	if !t.Settings.Equal(registered.Settings) {
		t.withdraw()
	}
	// A table that is kept open goes on with the credentials and the catalog that it was opened with.
	if !isBoundAlike(t.Binding, registered.Binding) {
		t.withdraw()
		t.needsOpening = true
	}
	tickIsOwed := !t.next.IsZero() && !t.next.After(now())
	if !tickIsOwed {
		t.next = nextTick(registered.Settings, after)
	}
	t.Table.Table = registered
	t.needsPreview = true
	t.removed = false
	s.nextDue = now()

	s.Board.Register(registered)
	if !t.busy {
		s.Board.Schedule(t.ID(), t.next, false)
	}
}

func (s *Server) remove(id string) {
	t := s.tables[id]
	s.Board.Remove(id)
	t.withdraw()
	t.removed = true
	s.dropCall(t)
	if !t.busy {
		t.Cached.Drop()
		delete(s.tables, id)
	}
}
