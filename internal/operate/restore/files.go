package restore

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/deltalog/dv"
	"github.com/maintainer/maintainer/internal/deltalog/logpath"
	"github.com/maintainer/maintainer/internal/deltalog/presence"
	"github.com/maintainer/maintainer/internal/text/units"
)

// sizeCheck says whether a file must also have the size that the log gives it.
type sizeCheck bool

const (
	withSizes sizeCheck = true
	ofAnySize sizeCheck = false
)

// A sizeRange is what a file's size may be. A vector's file may hold other vectors too.
type sizeRange struct{ least, most int64 }

func (r sizeRange) holds(size int64) bool { return r.least <= size && size <= r.most }

// requireFiles fails unless the files and their deletion vectors are there.
func requireFiles(ctx context.Context, table *delta.Table, files []*delta.File, check sizeCheck) error {
	var uris []string
	var sizes []sizeRange
	for _, file := range files {
		uris = append(uris, file.Path())
		sizes = append(sizes, sizeRange{least: file.Size(), most: file.Size()})
		vectorURI, err := dv.URI(file.DeletionVector())
		if err != nil {
			return err
		}
		if vectorURI != "" {
			uris = append(uris, vectorURI)
			sizes = append(sizes, sizeRange{least: dv.End(file.DeletionVector()), most: math.MaxInt64})
		}
	}
	findings, err := presence.Find(ctx, table, uris)
	if err != nil {
		return err
	}
	var faults []string
	for i, found := range findings {
		name := logpath.Decode(uris[i])
		switch {
		case found.Err != nil:
			return found.Err
		case found.Missing:
			faults = append(faults, name)
		case check == withSizes && !sizes[i].holds(found.Size):
			faults = append(faults, fmt.Sprintf("%s (it has %d bytes, and the log needs %d)", name, found.Size, sizes[i].least))
		}
	}
	if len(faults) > 0 {
		return fmt.Errorf("it is missing %s: %s", units.Count(len(faults), "file"), units.FirstFew(faults))
	}
	return nil
}

// A pathHistory is what the current version knows of a path that is to come back.
type pathHistory struct {
	// isLive means that the path is live with another deletion vector.
	isLive bool

	// removedAt holds the time of each tombstone, by its deletion vector's id.
	removedAt map[string]int64

	// These are the newest row ids that the path has had, or delta.Null.
	baseRowID, rowVersion int64
}

// readHistories returns a history for each restored file, by its canonical path.
func (r *restore) readHistories(ctx context.Context) (map[string]*pathHistory, error) {
	histories := map[string]*pathHistory{}
	for _, file := range r.restored {
		histories[logpath.Canonical(file.Path())] = &pathHistory{removedAt: map[string]int64{}, baseRowID: delta.Null}
	}
	err := r.current.Replay(ctx, delta.Tombstones|delta.Details, func(action *delta.FileAction) error {
		history := histories[logpath.Canonical(string(action.Path))]
		if history == nil {
			return nil
		}
		if action.Kind == delta.Add {
			history.isLive = true
		} else {
			history.removedAt[action.DeletionVector.ID()] = action.DeletionTimestamp
		}
		// A replay gives the newest action first.
		if history.baseRowID == delta.Null {
			history.baseRowID = action.BaseRowID
			history.rowVersion = action.DefaultRowCommitVersion
		}
		return nil
	})
	return histories, err
}

// VacuumCutoff is the time after which a file must have been removed, in order to come back safely.
func VacuumCutoff(now time.Time, retention time.Duration) time.Time {
	// A vacuum may start between this look and the commit.
	margin := min(retention/10, time.Hour)
	return now.Add(margin - retention)
}

// checkRetention fails where a vacuum may have a restored file on its list.
// Other engines' vacuums do not look at the log again before they delete.
func (r *restore) checkRetention(histories map[string]*pathHistory, retention time.Duration) error {
	cutoff := VacuumCutoff(r.current.Table.Clock.Now(), retention).UnixMilli()
	var exposed []string
	for _, file := range r.restored {
		history := histories[logpath.Canonical(file.Path())]
		// A malformed vector has failed the look for the files already.
		vectorURI, _ := dv.URI(file.DeletionVector())
		if history.isLive && vectorURI == "" {
			continue
		}
		if removed, known := history.removedAt[file.DeletionVector().ID()]; !known || removed <= cutoff {
			exposed = append(exposed, logpath.Decode(file.Path()))
		}
	}
	if len(exposed) == 0 {
		return nil
	}
	return fmt.Errorf("%w: version %d needs %s at or past the end of the retention of %s, which a vacuum could be deleting now (%s); "+
		"make sure that none runs, then pass --allow-short-retention",
		delta.ErrShortRetention, r.target.Version, units.Count(len(exposed), "file"), units.Duration(retention), units.FirstFew(exposed))
}
