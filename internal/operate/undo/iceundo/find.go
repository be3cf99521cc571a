package iceundo

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/maintainer/maintainer/internal/iceberg/draft"
	"github.com/maintainer/maintainer/internal/iceberg/icefiles"
	"github.com/maintainer/maintainer/internal/iceberg/icetable"
	"github.com/maintainer/maintainer/internal/iceberg/manifests"
	"github.com/maintainer/maintainer/internal/iceberg/metadata"
	"github.com/maintainer/maintainer/internal/operate/undo"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/internal/table/binlist"
	"github.com/maintainer/maintainer/internal/text/invalid"
)

func isRewrite(snapshot *metadata.Snapshot) bool {
	summary := snapshot.Summary
	removed, _ := snapshot.Count("deleted-data-files")
	isOurs := snapshot.Operation() == metadata.Replace && summary["engine-name"] == draft.Engine
	return isOurs && removed > 0 && summary[undoneKey] == "" && !strings.HasPrefix(summary[icefiles.PredicateKey], table.SplitPrefix)
}

// findRewrite returns the snapshot that was asked for, or else all that the latest rewrite has committed from one plan, oldest first.
func findRewrite(state *icetable.State, id *int64) ([]*metadata.Snapshot, error) {
	onMain := state.Ancestry(state.Current())
	if id != nil {
		snapshot := state.Snapshot(*id)
		switch {
		case snapshot == nil:
			return nil, invalid.Mark(fmt.Errorf("the table has no snapshot %d; it may have expired, and `maintainer history` lists the others", *id))
		case !slices.Contains(onMain, snapshot):
			return nil, invalid.Mark(fmt.Errorf("the snapshot %d is not on the branch main, so there is nothing to undo there", *id))
		case !isRewrite(snapshot):
			return nil, undo.NotARewrite(fmt.Sprintf("the snapshot %d", *id))
		}
		return []*metadata.Snapshot{snapshot}, nil
	}
	latest := slices.IndexFunc(onMain, isRewrite)
	if latest < 0 {
		return nil, nil
	}
	plannedOn := onMain[latest].Summary[icefiles.PlannedOnKey]
	found := []*metadata.Snapshot{onMain[latest]}
	for _, snapshot := range onMain[latest+1:] {
		if plannedOn != "" && isRewrite(snapshot) && snapshot.Summary[icefiles.PlannedOnKey] == plannedOn {
			found = append(found, snapshot)
		}
	}
	slices.Reverse(found)
	return found, nil
}

// readRewrite adds one snapshot's bins to the result.
func (u *undoer) readRewrite(ctx context.Context, snapshot *metadata.Snapshot) error {
	opened := u.files.State().Table
	list, err := manifests.List(ctx, opened, snapshot)
	if err != nil {
		return err
	}
	byStatus := map[iceberg.ManifestEntryStatus][]*table.File{}
	for _, manifest := range list {
		if manifest.SnapshotID() != snapshot.ID || manifest.ManifestContent() != iceberg.ManifestContentData {
			continue
		}
		err := manifests.ReadAll(ctx, opened, manifest, manifests.Whole, func(entry manifests.Entry) error {
			if entry.Status() == iceberg.EntryStatusEXISTING {
				return nil
			}
			file := u.files.FileOf(entry)
			if file == nil {
				return fmt.Errorf("the snapshot %d cannot be undone, since %s cannot be listed again", snapshot.ID, opened.FileName(entry.DataFile().FilePath()))
			}
			u.entries[file] = entry
			byStatus[entry.Status()] = append(byStatus[entry.Status()], file)
			return nil
		})
		if err != nil {
			return err
		}
	}
	columns, err := u.files.Schema()
	if err != nil {
		return err
	}
	bins := undo.Group(columns, snapshot.ID, byStatus[iceberg.EntryStatusDELETED], byStatus[iceberg.EntryStatusADDED], snapshot.Summary[binlist.Key])
	for _, bin := range bins {
		if hasRowIDs(bin.Outputs) && !hasRowIDs(bin.Inputs) {
			bin.Leave(undo.LacksRowIDs)
		}
	}
	u.result.Bins = append(u.result.Bins, bins...)
	u.result.Versions = append(u.result.Versions, snapshot.ID)
	u.result.Sorted = u.result.Sorted || snapshot.Summary[icefiles.SortedByKey] != ""
	return nil
}

func hasRowIDs(files []*table.File) bool {
	return !slices.ContainsFunc(files, func(file *table.File) bool { return file.BaseRowID() == table.Null })
}
