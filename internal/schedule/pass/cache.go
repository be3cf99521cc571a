package pass

import (
	"sync/atomic"
	"time"

	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/schedule/format"
	"github.com/maintainer/maintainer/internal/schedule/tablestate"
	"github.com/maintainer/maintainer/internal/table"
)

// A SnapshotCache bounds the memory of the lists of files that are kept between
// turns. A full one takes no more: tables come round in a cycle, so evicting
// one for another would make every turn a miss.
type SnapshotCache struct {
	Capacity atomic.Int64
	used     atomic.Int64
}

// Used is the bytes that the cache holds.
func (c *SnapshotCache) Used() int64 { return c.used.Load() }

// A CachedTable is what one turn on a table leaves for the next. Only one turn may use it at a time.
type CachedTable struct {
	// Cache may be nil, and then only the table's state is kept.
	Cache *SnapshotCache

	policyHash string

	// state is nil unless the table was neither failing nor paused, so that a survey can go by it.
	state *tablestate.State

	// unsaved is a state that the store did not take, or nil. saveErr says why, unless the store could not even be read.
	unsaved *tablestate.State
	saveErr error

	// standingErr is what the table fails with if the turn that its survey asked for does not come.
	standingErr error

	// These are for previews.
	refusal    hiddenRefusal
	nextDryRun map[jobs.Name]time.Time

	// table is nil unless it has its files loaded, which then take this many bytes of the cache.
	table format.Table
	bytes int64
}

// Drop lets go of the table and its files.
func (c *CachedTable) Drop() {
	if c.Cache != nil {
		c.Cache.used.Add(-c.bytes)
	}
	c.table = nil
	c.bytes = 0
}

// usePolicy forgets what was read under another policy, which may reach the store in another way.
func (c *CachedTable) usePolicy(hash string) {
	if c.policyHash == hash {
		return
	}
	c.Drop()
	c.policyHash = hash
	c.state = nil
	c.refusal = hiddenRefusal{}
	c.nextDryRun = nil
}

// keep reports whether the cache had room for the table.
func (c *CachedTable) keep(opened format.Table, bytes int64) bool {
	c.Drop()
	if c.Cache == nil {
		return false
	}
	c.table = opened
	c.bytes = bytes
	if c.Cache.used.Add(bytes) > c.Cache.Capacity.Load() {
		c.Drop()
		return false
	}
	return true
}

// cacheFiles measures the table's list of files, and then keeps it for the next
// turn, or else lets go of it. It does nothing for a version that it has already seen.
func (t *turn) cacheFiles() {
	// Without a policy, the turn has ended before it read the table.
	if t.Policy.Mode == "" {
		return
	}
	snapshot := t.table.LoadedFiles()
	if snapshot == nil {
		t.options.Cached.Drop()
		return
	}
	if t.cachedVersion != nil && *t.cachedVersion == snapshot.Version() {
		return
	}
	t.cachedVersion = new(snapshot.Version())
	t.Report.Health = reports.HealthOf(snapshot.Files(), t.Policy.Compact.SmallBytes)
	t.Report.Need.ListBytes = t.table.Shrink()
	files := len(snapshot.Files())
	// A short list may yet spare a chore some reading. A long one would add to the memory that a vacuum takes.
	isLastTurn := !t.options.Recurring && !t.options.Preview && !t.isSurvey()
	mayStay := !isLastTurn || files < table.ManyFiles
	if mayStay && t.options.Cached.keep(t.table, t.Report.Need.ListBytes) {
		return
	}
	t.options.Cached.Drop()
	t.table.UnloadFiles()
	table.FreeMemoryOf(files)
}
