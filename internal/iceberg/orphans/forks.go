package orphans

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/maintainer/maintainer/internal/iceberg/draft"
	"github.com/maintainer/maintainer/internal/iceberg/metadata"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/internal/text/units"
)

// A metadata file that is not in the table's history is one of these.
//
//   - Another table's, by its UUID. That stops the vacuum.
//   - Two or more commits off the history. Only a catalog that pointed to the first could have made
//     the second, so our pointer is stale or the table is registered twice. That stops the vacuum.
//   - One commit off the history. A commit that failed looks the same as another catalog's
//     first, so its files are spared unless something shows that it failed.
//   - Older than all of the history that can still be read.
const (
	// raceTime is how close together two commits on one version are, if one lost a race to the other.
	raceTime = 10 * time.Minute

	// raceGrace is how long the files of what looks like a lost race are spared all the same.
	raceGrace = 7 * units.Day
)

// checkOtherMetadata judges the metadata files that the history does not have, newest first.
func (v *vacuum) checkOtherMetadata(ctx context.Context, past *history) error {
	if v.state.Pointer.Location == "" {
		// The catalog does not say which file is the current one.
		v.drop(func(f file) bool { return IsMetadataFile(f.name) })
	}
	slices.SortFunc(v.metadataFiles, func(a, b file) int { return b.modified.Compare(a.modified) })
	isVouchedFor := map[string]bool{}
	for _, f := range v.metadataFiles {
		recorded := v.table.Store.Location() + "/" + f.name
		if past.has(recorded) || isVouchedFor[f.name] {
			continue
		}
		other, err := past.read(ctx, recorded)
		if errors.Is(err, errGone) {
			continue
		}
		if err != nil {
			return err
		}
		if err := v.checkSameHistory(f.name, other, past); err != nil {
			return err
		}
		if v.Only != nil {
			// A commit that lost a race names all that the table had then, and must not keep it from an erasure.
			continue
		}
		if !past.isBefore(other) || v.clashes(other) > 0 {
			err = v.spareFork(ctx, recorded, other, past)
		} else {
			// Its log says the same of up to a hundred more files, which need not be read.
			for _, earlier := range other.MetadataLog {
				isVouchedFor[v.table.FileName(earlier.File)] = true
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// isBefore reports that a version is older than all of a history that does not reach back to the table's start.
// Where a writer keeps no log, each of its versions looks like the start.
func (h *history) isBefore(other *metadata.Metadata) bool {
	mayPrecede := !h.isWhole || len(other.MetadataLog) == 0
	return mayPrecede && other.LastUpdatedMs <= h.oldest().TimestampMs && other.LastSequenceNumber <= h.current.LastSequenceNumber
}

// predecessor is the zero entry for a version without a log.
func predecessor(m *metadata.Metadata) metadata.MetadataLogEntry {
	if len(m.MetadataLog) == 0 {
		return metadata.MetadataLogEntry{}
	}
	return m.MetadataLog[len(m.MetadataLog)-1]
}

func (v *vacuum) checkSameHistory(name string, other *metadata.Metadata, past *history) error {
	if !strings.EqualFold(other.UUID, v.state.UUID) {
		return fmt.Errorf("%w: %s belongs to another table (UUID %s), whose files cannot be told from orphans; "+
			"give each table its own location, or if that one was dropped, delete its metadata files", table.ErrRefused, name, other.UUID)
	}
	before := predecessor(other)
	wouldBeKnown := before.TimestampMs > past.oldest().TimestampMs
	if (wouldBeKnown && !past.has(before.File)) || v.clashes(other) > 1 {
		return fmt.Errorf("%w: %s has commits to this table that its catalog does not know of; "+
			"either the catalog points to an old version, or another catalog entry writes here too; "+
			"if those commits were given up on purpose, delete their metadata files", table.ErrRefused, name)
	}
	return nil
}

// clashes counts a version's snapshots whose sequence numbers the table has given to others.
func (v *vacuum) clashes(other *metadata.Metadata) (count int) {
	taken := map[int64]bool{}
	for _, snapshot := range v.state.Snapshots {
		taken[snapshot.SequenceNumber] = true
	}
	for _, snapshot := range other.Snapshots {
		if snapshot.SequenceNumber > 0 && taken[snapshot.SequenceNumber] && v.state.Snapshot(snapshot.ID) == nil {
			count++
		}
	}
	return count
}

// spareFork keeps the files of a version that is one commit off the history, unless that commit failed.
func (v *vacuum) spareFork(ctx context.Context, recorded string, fork *metadata.Metadata, past *history) error {
	position, isKnown := past.find(predecessor(fork).File)
	isAhead := (isKnown && position == 0) || fork.LastUpdatedMs > v.state.LastUpdatedMs
	rival := past.oldest()
	if isKnown && position > 0 {
		rival = past.versions[position-1]
	}
	written := time.UnixMilli(fork.LastUpdatedMs)
	looksLikeRace := past.isBefore(fork) || written.Sub(time.UnixMilli(rival.TimestampMs)).Abs() <= raceTime
	if !isAhead {
		addsFiles, err := v.addsFiles(ctx, fork)
		if err != nil || !addsFiles || (looksLikeRace && v.now.Sub(written) > raceGrace) {
			return err
		}
	}
	v.reach.keep(recorded)
	v.reach.keepLogAndStatistics(fork)
	if err := v.reach.keepRemains(ctx, fork.Snapshots); err != nil {
		return err
	}
	spared := v.dropReached()
	if (isAhead || !looksLikeRace) && v.now.Sub(written) > raceTime {
		// The next vacuum needs the files in between, in order to see that this one is off the history.
		spared = append(spared, v.drop(func(f file) bool { return IsMetadataFile(f.name) })...)
	}
	v.warnOfSpared(spared, fmt.Sprintf("%s is a commit that the catalog does not know of; if no catalog points to that file, delete it",
		v.table.FileName(recorded)))
	return nil
}

// addsFiles reports whether a fork has a snapshot of its own that can still be read. A writer
// that tries again keeps its snapshot's id, and one that gives up deletes its manifest list.
func (v *vacuum) addsFiles(ctx context.Context, fork *metadata.Metadata) (bool, error) {
	for _, snapshot := range fork.Snapshots {
		isNew := snapshot.TimestampMs > predecessor(fork).TimestampMs && v.state.Snapshot(snapshot.ID) == nil
		// Our own snapshots change no row, and we leave the metadata file of each race that we lose.
		if !isNew || (snapshot.Summary["engine-name"] == draft.Engine && snapshot.Operation() == metadata.Replace) {
			continue
		}
		name, isInside := v.table.Name(snapshot.ManifestList)
		if !isInside {
			return true, nil
		}
		_, err := v.table.Store.Stat(ctx, name)
		if !errors.Is(err, fs.ErrNotExist) {
			return true, err
		}
	}
	return false, nil
}
