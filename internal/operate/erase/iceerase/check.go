package iceerase

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/maintainer/maintainer/internal/iceberg/icetable"
	"github.com/maintainer/maintainer/internal/iceberg/manifests"
	"github.com/maintainer/maintainer/internal/iceberg/metadata"
	"github.com/maintainer/maintainer/internal/iceberg/orphans"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/operate/erase"
)

// A fileCheck has the recorded paths of the table's files, by what keeps them.
type fileCheck struct {
	*Erasure
	latest *icetable.State

	// needed are named by the history that stays, and stale says why each of some others is still there.
	needed map[string]bool
	stale  map[string]string

	// harmless are the manifests and lists of other snapshots that have only needed files.
	harmless []string
}

// Check implements format.Erasure.
func (e *Erasure) Check(ctx context.Context) (found reports.Findings, _ error) {
	files, err := erase.List(ctx, e.table.Store)
	if err != nil {
		return found, err
	}
	c := fileCheck{Erasure: e, needed: map[string]bool{}, stale: map[string]string{}}
	c.latest, err = e.table.Load(ctx)
	if err != nil {
		return found, err
	}
	if err := c.readSnapshots(ctx); err != nil {
		return found, err
	}
	reasons := map[string]string{}
	var outside []string
	for recorded, reason := range c.stale {
		if name, isInside := e.table.Name(recorded); isInside {
			reasons[name] = reason
		} else {
			outside = append(outside, recorded)
		}
	}
	telling, err := e.tellingMetadata(ctx, files, c.latest)
	if err != nil {
		return found, err
	}
	for _, file := range telling {
		reasons[file.Name] = "it names the partitions that an expired snapshot changed"
	}

	needed := e.namesOf(slices.Values(slices.AppendSeq(c.harmless, maps.Keys(c.needed))))
	judge := func(name string) (erase.Standing, string) {
		if reason, isStale := reasons[name]; isStale {
			return erase.Stale, reason
		}
		if needed[name] || orphans.IsMetadataFile(name) || path.Base(name) == "version-hint.text" {
			return erase.Needed, ""
		}
		return erase.Unknown, ""
	}
	found = erase.Survey{Judge: judge, OrphanRetention: e.orphanRetention(), Now: e.table.Clock.Now()}.Run(files)
	if !e.hasBegun {
		return found, nil
	}
	if err := erase.NoteState(ctx, e.table.Store, files, maps.Keys(e.namesOf(maps.Keys(e.known))), &found); err != nil {
		return found, err
	}
	err = erase.NoteOutside(ctx, e.table.Finder(), outside, &found)
	return found, err
}

// checkAreGone fails while one of some files is left although no snapshot keeps it, or the state of passes names their partition.
func (e *Erasure) checkAreGone(ctx context.Context, names map[string]bool) error {
	if !e.hasBegun {
		return nil
	}
	files, err := erase.List(ctx, e.table.Store)
	if err != nil {
		return err
	}
	latest, err := e.table.Load(ctx)
	if err != nil {
		return err
	}
	named, err := orphans.Named(ctx, e.table, latest.Snapshots)
	if err != nil {
		return err
	}
	kept := slices.Collect(maps.Keys(named))
	for _, statistics := range slices.Concat(latest.Statistics, latest.PartitionStatistics) {
		kept = append(kept, statistics.Path)
	}
	isKept := e.namesOf(slices.Values(kept))
	var found reports.Findings
	for _, file := range files {
		if names[file.Name] && !isKept[file.Name] {
			found.Remaining.Add(file.Name, file.Size, erase.StillThere)
		}
	}
	if err := erase.NoteState(ctx, e.table.Store, files, maps.Keys(names), &found); err != nil || found.Remaining.Count == 0 {
		return err
	}
	e.record.Findings = found
	return erase.ErrorOf(found.Remaining)
}

func (c *fileCheck) readSnapshots(ctx context.Context) error {
	onMain := c.latest.Ancestry(c.latest.Current())
	start := slices.Index(onMain, c.latest.Snapshot(c.start))
	if start < 0 && c.hasBegun {
		return fmt.Errorf("the branch main no longer has the snapshot %d, at which its history was to start", c.start)
	}
	staying := onMain[:start+1]
	named, err := orphans.Named(ctx, c.table, staying)
	if err != nil {
		return err
	}
	for recorded := range named {
		c.needed[recorded] = true
	}
	for _, statistics := range slices.Concat(c.latest.Statistics, c.latest.PartitionStatistics) {
		if slices.Contains(staying, c.latest.Snapshot(statistics.SnapshotID)) {
			c.needed[statistics.Path] = true
		}
	}
	for recorded := range c.known {
		if !c.needed[recorded] {
			c.stale[recorded] = ""
		}
	}
	if !c.hasBegun {
		return nil
	}
	if err := c.readEntries(ctx, named); err != nil {
		return err
	}
	for _, snapshot := range c.latest.Snapshots {
		if !slices.Contains(staying, snapshot) {
			if err := c.readKept(ctx, snapshot); err != nil {
				return err
			}
		}
	}
	return nil
}

// readEntries looks in the manifests that stay for any word of a tainted file.
func (c *fileCheck) readEntries(ctx context.Context, named map[string]manifests.Manifest) error {
	for recorded, manifest := range named {
		if manifest == nil {
			continue
		}
		err := manifests.ReadAll(ctx, c.table, manifest, manifests.Bare, func(entry manifests.Entry) error {
			file := entry.DataFile().FilePath()
			wasRemovedEarlier := entry.Status() == iceberg.EntryStatusDELETED && (c.tainted[file] || c.tainted[recorded] || !c.needed[file])
			switch {
			case wasRemovedEarlier:
				c.stale[recorded] = "it is a manifest that has the bounds of a removed file"
			case c.tainted[file]:
				c.stale[file] = "it is live, and has or names rows that were deleted"
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// readKept judges the files of a snapshot that the expiry had to leave.
func (c *fileCheck) readKept(ctx context.Context, snapshot *metadata.Snapshot) error {
	named, err := orphans.Named(ctx, c.table, []*metadata.Snapshot{snapshot})
	if err != nil {
		return err
	}
	// A tag of rows that are all still live holds nothing that was deleted.
	isHarmless := !namesPartitions(snapshot)
	for recorded, manifest := range named {
		isData := manifest == nil && recorded != snapshot.ManifestList
		if isData && !c.needed[recorded] || manifest != nil && manifest.DeletedDataFiles() > 0 {
			isHarmless = false
		}
	}
	for recorded := range named {
		switch {
		case c.needed[recorded] && c.stale[recorded] == "":
		case !isHarmless:
			c.stale[recorded] = c.keeperOf(snapshot)
		case c.stale[recorded] == "":
			delete(c.stale, recorded)
			c.harmless = append(c.harmless, recorded)
		}
	}
	return nil
}

func (c *fileCheck) keeperOf(snapshot *metadata.Snapshot) string {
	for _, name := range slices.Sorted(maps.Keys(c.latest.Refs)) {
		ref := c.latest.Refs[name]
		head := c.latest.Snapshot(ref.SnapshotID)
		if name != metadata.Main && (head == snapshot || ref.Type == metadata.Branch && slices.Contains(c.latest.Ancestry(head), snapshot)) {
			return fmt.Sprintf("the %s %s keeps it; drop that, and erase again", ref.Type, name)
		}
	}
	return fmt.Sprintf("the snapshot %d keeps it, which a stream needs or which perhaps is staged; erase again once that has moved on, "+
		"or after `maintainer clean-log --retain 0 --allow-short-retention` if nothing needs it", snapshot.ID)
}
