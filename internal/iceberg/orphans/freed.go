package orphans

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"time"

	"github.com/maintainer/maintainer/internal/iceberg/metadata"
	"github.com/maintainer/maintainer/internal/text/units"
)

// Nothing records when a snapshot expired. So the files that were freed lately
// are found from the versions of that time, which still have the snapshots.

// sightingsFile lies beside the state of passes. Later releases must read it, so fields are only added.
const sightingsFile = "_maintainer/iceberg-snapshots.json"

// sightings stand in for the metadata log, on a table that deletes its old metadata files within the hour.
type sightings struct {
	TableUUID string `json:"table_uuid"`

	// Seen has the newest first.
	Seen []sighting `json:"seen"`
}

// A sighting is what a table had at one time.
type sighting struct {
	Time       time.Time                 `json:"time"`
	Snapshots  []*metadata.Snapshot      `json:"snapshots"`
	Statistics []metadata.StatisticsFile `json:"statistics,omitempty"`
}

func sightingOf(m *metadata.Metadata, at time.Time) sighting {
	seen := sighting{Time: at, Statistics: statisticsOf(m)}
	for _, snapshot := range m.Snapshots {
		withoutSummary := *snapshot
		withoutSummary.Summary = nil
		seen.Snapshots = append(seen.Snapshots, &withoutSummary)
	}
	return seen
}

// A witness is all that the table has had since some time.
type witness struct {
	// isComplete is false where nothing reaches back far enough.
	isComplete bool

	// A file written after knownUntil may belong to a snapshot that came and went unseen. It is zero if none can have.
	knownUntil time.Time

	snapshots map[int64]*metadata.Snapshot

	// files are the statistics files, and the metadata files that the next vacuum will need for its own witness.
	files []string

	// toRemember is the note with which a later vacuum gets further, or nil.
	toRemember *sightings
}

func (w *witness) add(snapshots []*metadata.Snapshot, statistics []metadata.StatisticsFile) {
	for _, snapshot := range snapshots {
		if snapshot != nil {
			w.snapshots[snapshot.ID] = snapshot
		}
	}
	for _, file := range statistics {
		w.files = append(w.files, file.Path)
	}
}

// witnessSince goes by the metadata files, and else by what an earlier vacuum has noted.
func (h *history) witnessSince(ctx context.Context, horizon time.Time) (*witness, error) {
	w := &witness{snapshots: map[int64]*metadata.Snapshot{}}
	last := h.currentAt(horizon)
	w.isComplete = last >= 0 || h.isWhole
	if last < 0 {
		last = len(h.versions) - 1
	}
	for _, version := range h.versions[:last+1] {
		w.files = append(w.files, version.File)
	}
	if w.isComplete && last > 0 {
		err := h.addVersions(ctx, w, last)
		if err != nil && !errors.Is(err, errGone) {
			return nil, err
		}
		w.isComplete = err == nil
	}
	if w.isComplete {
		return w, nil
	}
	return w, h.addSighting(ctx, w, horizon)
}

// currentAt is the position of the version that was current at a time, or -1.
func (h *history) currentAt(instant time.Time) int {
	return slices.IndexFunc(h.versions, func(version metadata.MetadataLogEntry) bool { return version.TimestampMs <= instant.UnixMilli() })
}

func (h *history) addVersions(ctx context.Context, w *witness, last int) error {
	oldest, err := h.addVersion(ctx, w, last)
	if err != nil {
		return err
	}
	return h.addBetween(ctx, w, 0, last, h.current, oldest)
}

func (h *history) addVersion(ctx context.Context, w *witness, position int) (*metadata.Metadata, error) {
	version, err := h.read(ctx, h.versions[position].File)
	if err == nil {
		w.add(version.Snapshots, statisticsOf(version))
	}
	return version, err
}

// addBetween reads the versions between two positions only where a snapshot may have come and gone there.
func (h *history) addBetween(ctx context.Context, w *witness, from, to int, newer, older *metadata.Metadata) error {
	if to-from < 2 || hasAllSince(newer, older) {
		return nil
	}
	half := (from + to) / 2
	middle, err := h.addVersion(ctx, w, half)
	if err != nil {
		return err
	}
	if err := h.addBetween(ctx, w, from, half, newer, middle); err != nil {
		return err
	}
	return h.addBetween(ctx, w, half, to, middle, older)
}

// hasAllSince reports whether a version still has each snapshot that was made after an older one. Format 1 does not number them.
func hasAllSince(newer, older *metadata.Metadata) bool {
	numbers := map[int64]bool{}
	for _, snapshot := range newer.Snapshots {
		if snapshot.SequenceNumber > older.LastSequenceNumber {
			numbers[snapshot.SequenceNumber] = true
		}
	}
	return older.FormatVersion > 1 && int64(len(numbers)) == newer.LastSequenceNumber-older.LastSequenceNumber
}

func (h *history) addSighting(ctx context.Context, w *witness, horizon time.Time) error {
	text, err := h.table.Store.Read(ctx, sightingsFile, nil)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("read %s: %w", sightingsFile, err)
	}
	var stored sightings
	if json.Unmarshal(text, &stored) != nil || stored.TableUUID != h.current.UUID {
		stored = sightings{}
	}
	usable := slices.IndexFunc(stored.Seen, func(seen sighting) bool { return !seen.Time.After(horizon) })
	if usable >= 0 {
		w.isComplete = true
		w.knownUntil = stored.Seen[usable].Time
		for _, seen := range stored.Seen[:usable+1] {
			w.add(seen.Snapshots, seen.Statistics)
		}
	}
	// A sighting that is still too young is left to age, or frequent vacuums would never have an old one.
	if usable == 0 || len(stored.Seen) == 0 {
		latest := []sighting{sightingOf(h.current, h.table.Clock.Now())}
		w.toRemember = &sightings{TableUUID: h.current.UUID, Seen: append(latest, stored.Seen[:usable+1]...)}
	}
	return nil
}

// spareJustFreed keeps the files that a query on a snapshot which has just expired may still be reading.
func (v *vacuum) spareJustFreed(ctx context.Context, past *history) error {
	if v.AfterExpiry == 0 || len(v.candidates) == 0 {
		return nil
	}
	w, err := past.witnessSince(ctx, v.now.Add(-v.AfterExpiry))
	if err != nil {
		return err
	}
	v.toRemember = w.toRemember
	if !w.isComplete {
		spared := v.drop(func(file) bool { return true })
		v.result.Waiting = len(spared)
		v.warnOfSpared(spared, fmt.Sprintf("the table's metadata files do not reach back %s, so these may just have been freed by an expiry; "+
			"a later `maintainer run` gets past that, and so does a higher write.metadata.previous-versions-max", units.Duration(v.AfterExpiry)))
		return nil
	}
	for _, recorded := range w.files {
		v.reach.keep(recorded)
	}
	maps.DeleteFunc(w.snapshots, func(id int64, _ *metadata.Snapshot) bool { return v.state.Snapshot(id) != nil })
	if err := v.reach.keepRemains(ctx, slices.Collect(maps.Values(w.snapshots))); err != nil {
		return err
	}
	mayBeUnseen := func(f file) bool { return !w.knownUntil.IsZero() && f.modified.After(w.knownUntil) }
	v.result.Waiting = len(v.dropReached()) + len(v.drop(mayBeUnseen))
	return nil
}
