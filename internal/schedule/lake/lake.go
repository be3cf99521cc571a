// Package lake makes a pass over many tables, within limits that they share.
//
// It first surveys them all, many at once, which is the whole pass for a healthy
// table. Those with work are then ranked, and take their turns a few at a time.
package lake

import (
	"context"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/schedule/pass"
	"github.com/maintainer/maintainer/policies"
)

// A Lake holds the memory that passes share, however many of them overlap.
type Lake struct {
	cache        pass.SnapshotCache
	surveyMemory memoryPool
	turnMemory   memoryPool
	surveySlots  *semaphore.Weighted
}

// A Table is one table of a lake, and what its turns leave for each other.
type Table struct {
	policies.Table
	Cached *pass.CachedTable

	// Force ignores a back-off.
	Force bool

	// IgnoresEvery takes each job as due, however lately it ran.
	IgnoresEvery bool

	// Revoked, unless nil, ends the table's part in a pass as an interrupt would. Its cause is a jobs.Deferral.
	Revoked context.Context
}

// A Pass is the terms of one pass.
type Pass struct {
	Runner pass.Runner

	// Limits must have its MemoryBytes set.
	Limits policies.Limits

	// Only lists the jobs that may run. Nil stands for all.
	Only []jobs.Name

	// Started, unless zero, is when the run time began.
	Started time.Time

	// Recurring says that more passes follow, and may overlap this one.
	Recurring bool

	// Preview makes the pass a dry run that finds out which failures have ended.
	Preview bool

	// Budget, unless nil, is an earlier pass's that this one goes on with.
	Budget *pass.Budget

	// Due, unless nil, is told of each table that now waits for its turn. It
	// must not keep the report, and may be called concurrently.
	Due func(index int, survey *reports.Table)

	// Done is told of each table as soon as the pass is through with it. It may be called concurrently.
	Done func(index int, report *reports.Table)
}

// New returns a lake with no pass running.
func New() *Lake {
	return &Lake{
		surveyMemory: newMemoryPool(),
		turnMemory:   newMemoryPool(),
		surveySlots:  semaphore.NewWeighted(maxSurveys),
	}
}

// Add returns a table whose snapshots the lake caches.
func (l *Lake) Add(registered policies.Table) Table {
	return Table{Table: registered, Cached: &pass.CachedTable{Cache: &l.cache}}
}

// CachedBytes is the memory that cached snapshots take.
func (l *Lake) CachedBytes() int64 { return l.cache.Used() }

// NewBudget gives a shard its share, so that together the shards spend what one pass would.
func (p Pass) NewBudget() *pass.Budget {
	shards := int64(max(p.Runner.Shard.Count, 1))
	return pass.NewBudget((p.Limits.RewriteBytes + shards - 1) / shards)
}
