// Package status holds what is known of each table, for the status page and the metrics.
package status

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/policies"
)

// A Board holds the latest status of a lake and of each of its tables. It is
// safe for concurrent use, and its zero value is empty.
type Board struct {
	mu   sync.Mutex
	lake Lake

	// tables is keyed by each table's identity.
	tables map[string]*Table
}

// update replaces a table by a changed copy, so that readers need no lock.
func (b *Board) update(id string, change func(*Table)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if known := b.tables[id]; known != nil {
		changed := *known
		change(&changed)
		changed.derive()
		b.tables[id] = &changed
	}
}

// Register adds a table, or gives it a new policy.
func (b *Board) Register(table policies.Table) {
	b.mu.Lock()
	if b.tables == nil {
		b.tables = map[string]*Table{}
	}
	b.tables[table.ID()] = cmp.Or(b.tables[table.ID()], &Table{Status: Unseen, Plan: []*reports.Job{}})
	b.mu.Unlock()
	policy := table.Settings.Stated()
	b.update(table.ID(), func(t *Table) {
		named := reports.New(table)
		t.Table = named.Table
		t.Origin = named.Origin
		t.Name = table.Name
		t.Entry = table.Entry
		t.Mode = policy.Mode
		t.Schedule = policy.Schedule.String()
		t.Timezone = policy.Zone.String()
	})
}

// Remove forgets a table.
func (b *Board) Remove(id string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.tables, id)
}

// Schedule says when a table's next pass is, and whether that has begun.
func (b *Board) Schedule(id string, next time.Time, running bool) {
	b.update(id, func(t *Table) {
		t.NextRun = next
		t.Running = running
	})
}

// Condition shows only what a report says of the table's failures and pause.
func (b *Board) Condition(id string, report *reports.Table, at time.Time) {
	b.update(id, func(t *Table) { t.showCondition(report, at) })
}

// Preview is Plan for a look at a table that no pass follows, and whose traffic is therefore counted here.
func (b *Board) Preview(id string, report *reports.Table, at time.Time) {
	b.update(id, func(t *Table) {
		t.show(report, at)
		t.Traffic.Add(report.Traffic)
	})
}

// Plan shows what a survey of a table found.
func (b *Board) Plan(id string, report *reports.Table, at time.Time) {
	b.update(id, func(t *Table) { t.show(report, at) })
}

// Reached shows the pause, which may be nil, of a table whose store has answered. It returns the table's trouble.
func (b *Board) Reached(id string, pause *reports.Pause, traffic reports.Traffic) (trouble Trouble) {
	b.update(id, func(t *Table) {
		t.Pause = pause
		t.outage = nil
		t.Traffic.Add(traffic)
		t.derive()
		trouble = t.Trouble()
	})
	return trouble
}

// Unreachable shows a table as failing until its store answers again. An empty error shows nothing.
func (b *Board) Unreachable(id, errorText string, traffic reports.Traffic, at time.Time) {
	b.update(id, func(t *Table) {
		t.Traffic.Add(traffic)
		if errorText != "" {
			t.outage = &reports.Cause{Summary: reports.TableUnreadable, Error: errorText, At: at}
		}
	})
}

// Record shows and counts a pass over a table.
func (b *Board) Record(id string, report *reports.Table, at time.Time) {
	b.update(id, func(t *Table) {
		t.show(report, at)
		t.count(report, at)
	})
}

// IDOf returns the identity of the table with a name or location, or "".
func (b *Board) IDOf(wanted string) string {
	id, _ := b.find(wanted)
	return id
}

// Find returns the table with a name or location, or nil. Callers only read it.
func (b *Board) Find(wanted string) *Table {
	_, table := b.find(wanted)
	return table
}

// find lets a name win over a location of the same spelling, as the commands do.
func (b *Board) find(wanted string) (foundID string, found *Table) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for id, t := range b.tables {
		isNamed := t.Name != "" && (t.Label() == wanted || (t.Catalog != "" && t.Catalog+":"+t.Name == wanted))
		if isNamed {
			return id, t
		}
		if place := strings.TrimSuffix(wanted, "/"); place == strings.TrimSuffix(t.Table, "/") || place == id {
			foundID = id
			found = t
		}
	}
	return foundID, found
}

// Tables returns them all, the worst first. Callers only read them.
func (b *Board) Tables() []*Table {
	b.mu.Lock()
	tables := slices.AppendSeq([]*Table{}, maps.Values(b.tables))
	b.mu.Unlock()
	slices.SortFunc(tables, func(x, y *Table) int {
		return cmp.Or(
			cmp.Compare(y.Trouble(), x.Trouble()),
			cmp.Compare(y.BacklogFiles, x.BacklogFiles),
			cmp.Compare(y.smallFiles(), x.smallFiles()),
			cmp.Compare(x.Table, y.Table),
		)
	})
	return tables
}
