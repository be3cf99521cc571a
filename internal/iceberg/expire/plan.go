// Package expire removes old snapshots and refs from an Iceberg table's
// metadata. It deletes no file: a later vacuum finds those that were freed.
package expire

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/maintainer/maintainer/internal/iceberg/metadata"
	"github.com/maintainer/maintainer/internal/iceberg/retention"
	"github.com/maintainer/maintainer/internal/table"
)

// Options say what an expiry keeps, beside what the table's refs and properties do.
type Options struct {
	// Age takes the place of the table's history.expire.max-snapshot-age-ms.
	Age time.Duration

	// AtLeast is a retention that the user has stated. It also holds for a branch whose own is shorter.
	AtLeast time.Duration

	// Keep has the ids of the snapshots that stay for good.
	Keep []int64

	// IgnoreWriters lets go of the state of Flink and Kafka Connect, and
	// IgnoreReaders of the snapshot at which a streaming reader may stand.
	IgnoreWriters bool
	IgnoreReaders bool

	// EraseBefore, unless nil, is a snapshot on Main. All before it there goes whatever the limits
	// say, unless a writer needs it, and so does all that was rolled back.
	EraseBefore *int64

	// WasOnMain has, for an erasure, the ancestors of Main that earlier expiries have cut off from it.
	WasOnMain map[int64]bool

	DryRun bool
}

// A Plan is what an expiry removes.
type Plan struct {
	Snapshots []int64
	Refs      []string

	// Holds say which writers keep snapshots beyond their age.
	Holds []string
}

// IsEmpty reports that there is nothing to commit.
func (p Plan) IsEmpty() bool { return len(p.Snapshots)+len(p.Refs) == 0 }

type chooser struct {
	Options
	table  *metadata.Metadata
	limits retention.Limits
	now    time.Time

	plan Plan
	kept map[int64]bool

	// onBranch has the snapshots that some remaining branch descends from.
	onBranch map[int64]bool
}

// Choose applies the retention rules to one version of a table. It does no I/O.
func Choose(m *metadata.Metadata, options Options, now time.Time) (Plan, error) {
	if err := CheckAllowed(m, options.Keep); err != nil {
		return Plan{}, err
	}
	limits, err := retention.Read(m.Properties)
	if err != nil {
		return Plan{}, err
	}
	c := chooser{Options: options, table: m, limits: limits, now: now, kept: map[int64]bool{}, onBranch: map[int64]bool{}}
	for _, id := range options.Keep {
		c.kept[id] = true
	}
	for _, name := range slices.Sorted(maps.Keys(m.Refs)) {
		if err := c.judgeRef(name, m.Refs[name]); err != nil {
			return Plan{}, err
		}
	}
	for _, snapshot := range m.Snapshots {
		// A young snapshot that is on no branch may be staged, and wait to be published.
		mayBeStaged := !c.onBranch[snapshot.ID] && c.isWithin(snapshot, options.Age) && !c.isErased(snapshot)
		if !c.kept[snapshot.ID] && !mayBeStaged {
			c.plan.Snapshots = append(c.plan.Snapshots, snapshot.ID)
		}
	}
	return c.plan, nil
}

// CheckAllowed fails where no snapshot may expire, and no file be deleted.
func CheckAllowed(m *metadata.Metadata, keep []int64) error {
	if !retention.AllowsDeletes(m.Properties) {
		return fmt.Errorf("%w: the table sets gc.enabled to false, so its files may be another table's too; set it to true if they are not", table.ErrRefused)
	}
	for _, id := range keep {
		if m.Snapshot(id) == nil {
			return fmt.Errorf("vacuum.keep_versions names the snapshot %d, which the table does not have, so nothing was removed; "+
				"if it is gone for good, take it off the list", id)
		}
	}
	return nil
}

// isErased is for a snapshot on no branch, which may be staged unless it has been published or been current.
func (c *chooser) isErased(snapshot *metadata.Snapshot) bool {
	if c.EraseBefore == nil {
		return false
	}
	if id := snapshot.Summary["wap.id"]; id != "" {
		return slices.ContainsFunc(c.table.Snapshots, func(other *metadata.Snapshot) bool { return other.Summary["published-wap-id"] == id })
	}
	wasCurrent := slices.ContainsFunc(c.table.SnapshotLog, func(entry metadata.SnapshotLogEntry) bool { return entry.SnapshotID == snapshot.ID })
	return wasCurrent || c.WasOnMain[snapshot.ID]
}

func (c *chooser) isWithin(snapshot *metadata.Snapshot, age time.Duration) bool {
	return snapshot.Time().After(c.now.Add(-age))
}

func (c *chooser) judgeRef(name string, ref metadata.Ref) error {
	if err := checkRef(name, ref); err != nil {
		return err
	}
	head := c.table.Snapshot(ref.SnapshotID)
	refAge := c.limits.RefAge
	if ref.MaxRefAgeMs != nil {
		refAge = retention.Milliseconds(*ref.MaxRefAgeMs)
	}
	if name != metadata.Main && c.now.Sub(head.Time()) > refAge {
		c.plan.Refs = append(c.plan.Refs, name)
		return nil
	}
	c.kept[head.ID] = true
	if ref.Type == metadata.Tag {
		return nil
	}
	ancestry := c.table.Ancestry(head)
	depth := c.depthByLimits(ref, ancestry)
	if !c.IgnoreReaders {
		depth = max(depth, depthForReaders(ancestry))
	}
	if name == metadata.Main && c.EraseBefore != nil {
		if start := slices.Index(ancestry, c.table.Snapshot(*c.EraseBefore)); start >= 0 {
			depth = start + 1
		}
	}
	if !c.IgnoreWriters {
		depth = c.deepenForWriters(ancestry, depth)
	}
	for i, snapshot := range ancestry {
		c.onBranch[snapshot.ID] = true
		if i < depth {
			c.kept[snapshot.ID] = true
		}
	}
	return nil
}

func checkRef(name string, ref metadata.Ref) error {
	isNegative := func(limit *int64) bool { return limit != nil && *limit < 0 }
	switch {
	case ref.Type != metadata.Branch && ref.Type != metadata.Tag:
		return fmt.Errorf("the ref %q has the type %q, which is neither branch nor tag, so no snapshot was expired", name, ref.Type)
	case isNegative(ref.MaxRefAgeMs) || isNegative(ref.MaxSnapshotAgeMs):
		return fmt.Errorf("the ref %q has a negative retention, so no snapshot was expired; correct it", name)
	default:
		return nil
	}
}

// depthByLimits is how many of a branch's newest snapshots its limits keep.
func (c *chooser) depthByLimits(ref metadata.Ref, ancestry []*metadata.Snapshot) int {
	age := c.Age
	if ref.MaxSnapshotAgeMs != nil {
		age = max(retention.Milliseconds(*ref.MaxSnapshotAgeMs), c.AtLeast)
	}
	depth := c.limits.MinSnapshots
	if ref.MinSnapshotsToKeep != nil {
		depth = *ref.MinSnapshotsToKeep
	}
	// One writer's slow clock must not cost the young snapshots before its own.
	for i, snapshot := range ancestry {
		if c.isWithin(snapshot, age) {
			depth = max(depth, i+1)
		}
	}
	return depth
}
