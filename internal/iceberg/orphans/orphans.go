// Package orphans deletes the files in an Iceberg table's folder that nothing reaches.
//
// Iceberg records only what a table has, so every file is found by listing the
// folder and taking away what the metadata names. Whatever is missed in the
// metadata is thus deleted, and so any doubt stops the job or spares the file.
package orphans

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/maintainer/maintainer/internal/iceberg/expire"
	"github.com/maintainer/maintainer/internal/iceberg/icetable"
	"github.com/maintainer/maintainer/internal/iceberg/metadata"
	"github.com/maintainer/maintainer/internal/store/address"
	"github.com/maintainer/maintainer/internal/sweep"
	"github.com/maintainer/maintainer/internal/text/units"
)

// Options tune a vacuum. The zero value keeps nothing that is unreachable.
type Options struct {
	// Retention is how long ago a file must have been written.
	Retention time.Duration

	// AfterExpiry is how long ago a file must have become unreachable.
	AfterExpiry time.Duration

	// Only, unless nil, takes the place of Retention. It chooses among the unreachable files, whatever
	// their age, and is for those that the table is known to have let go of.
	Only func(name string) bool

	// Keep has the ids of snapshots that the table must still have.
	Keep []int64

	// Remember lets the vacuum note the table's snapshots, where the metadata log is too short to show what has just expired.
	Remember bool

	// MaxDeleteBytes, unless 0, fails a vacuum that would delete more.
	MaxDeleteBytes int64

	DryRun bool

	// Progress is told how many files are done, of how many.
	Progress func(done, total int)
}

// A Result lists what was deleted, or in a dry run would be.
type Result struct {
	Names []string
	Bytes int64

	// Waiting counts the files that stay only because they were, or may have been, freed too lately.
	Waiting int

	// Warnings say what was spared, and why.
	Warnings []string
}

type vacuum struct {
	Options
	table *icetable.Table

	// state is the newest version whose files are in reach.
	state *icetable.State
	now   time.Time
	reach *reach

	listing
	result Result

	// toRemember is nil unless the next vacuum needs a note from this one.
	toRemember *sightings
}

// Run vacuums a table from a state that was just read. It makes no commit. Where
// some files cannot be deleted, it deletes the rest and returns an error beside its result.
func Run(ctx context.Context, state *icetable.State, options Options) (Result, error) {
	v, err := findTwice(ctx, state, options)
	if err != nil {
		return Result{}, err
	}
	slices.SortFunc(v.candidates, func(a, b file) int { return cmp.Compare(a.name, b.name) })
	var planned Result
	planned.add(v.candidates, nil)
	if err := sweep.CheckLimit(len(v.candidates), planned.Bytes, options.MaxDeleteBytes); err != nil {
		return v.result, err
	}
	if options.DryRun {
		v.result.Names = planned.Names
		v.result.Bytes = planned.Bytes
	} else {
		err = v.deleteAll(ctx)
	}
	slices.Sort(v.result.Names)
	return v.result, err
}

// findTwice starts again if another engine has expired snapshots meanwhile, since that deletes their files at once.
func findTwice(ctx context.Context, state *icetable.State, options Options) (*vacuum, error) {
	v, err := find(ctx, state, options)
	if err == nil {
		return v, nil
	}
	latest, reloadErr := state.Reload(ctx)
	if reloadErr != nil {
		return nil, err
	}
	hasExpired := func(snapshot *metadata.Snapshot) bool { return latest.Snapshot(snapshot.ID) == nil }
	if !slices.ContainsFunc(state.Snapshots, hasExpired) {
		return nil, err
	}
	return find(ctx, latest, options)
}

// find returns a vacuum whose candidates may all be deleted.
func find(ctx context.Context, state *icetable.State, options Options) (*vacuum, error) {
	v := &vacuum{Options: options, table: state.Table, now: state.Table.Clock.Now(), reach: newReach(state.Table)}
	if err := v.moveTo(ctx, state); err != nil {
		return nil, err
	}
	cutoff := v.now.Add(-options.Retention)
	isCandidate := func(f file) bool { return !f.modified.After(cutoff) }
	if options.Only != nil {
		// No folder counts as idle, since a writer may just have made it.
		cutoff = time.Time{}
		isCandidate = func(f file) bool { return options.Only(f.name) }
	}
	var err error
	v.listing, err = list(ctx, state, v.reach, cutoff, isCandidate)
	if err != nil {
		return nil, err
	}
	v.warnOfUnswept()
	if err := v.checkListing(ctx); err != nil {
		return nil, err
	}
	if err := v.spareForDamagedPaths(ctx); err != nil {
		return nil, err
	}
	if len(v.candidates) == 0 {
		return v, nil
	}
	// The listing may show commits that came after the state.
	if err := v.catchUp(ctx); err != nil {
		return nil, err
	}
	past, err := readHistory(ctx, v.state, v.metadataFiles)
	if err != nil {
		return nil, err
	}
	if err := v.keepWhatCatalogOmits(ctx, past); err != nil {
		return nil, err
	}
	v.dropReached()
	if err := v.checkOtherMetadata(ctx, past); err != nil {
		return nil, err
	}
	if err := v.spareForFlink(ctx); err != nil {
		return nil, err
	}
	err = v.spareJustFreed(ctx, past)
	return v, err
}

// moveTo adds a version's files to those that are reached, unless it forbids deletes.
func (v *vacuum) moveTo(ctx context.Context, state *icetable.State) error {
	if err := state.CheckChange(); err != nil {
		return err
	}
	if err := expire.CheckAllowed(state.Metadata, v.Keep); err != nil {
		return err
	}
	v.reach.keep(state.Pointer.Location)
	v.reach.keepLogAndStatistics(state.Metadata)
	if err := v.reach.requireSnapshots(ctx, state.Snapshots); err != nil {
		return fmt.Errorf("cannot tell which files the table needs: %w", err)
	}
	v.state = state
	return nil
}

func (v *vacuum) catchUp(ctx context.Context) error {
	latest, err := v.state.Reload(ctx)
	if err != nil || latest.Metadata == v.state.Metadata {
		return err
	}
	return v.moveTo(ctx, latest)
}

// keepWhatCatalogOmits reads the current metadata file, where the catalog gave its own account of
// that. A server may send only the snapshots that refs name, or leave out fields that it does not know.
func (v *vacuum) keepWhatCatalogOmits(ctx context.Context, past *history) error {
	pointer := v.state.Pointer
	_, isInside := v.table.Name(pointer.Location)
	if pointer.Metadata == nil || !isInside {
		return nil
	}
	stored, err := past.read(ctx, pointer.Location)
	if errors.Is(err, errGone) {
		return nil
	}
	if err != nil {
		return err
	}
	v.reach.keepLogAndStatistics(stored)
	return v.reach.keepRemains(ctx, stored.Snapshots)
}

// dropReached takes off the list whatever has come into reach, and returns those files.
func (v *vacuum) dropReached() []string {
	return v.drop(func(f file) bool { return v.reach.mayNeed(f.name) })
}

func (v *vacuum) drop(isSpared func(file) bool) (spared []string) {
	v.candidates = slices.DeleteFunc(v.candidates, func(f file) bool {
		if !isSpared(f) {
			return false
		}
		spared = append(spared, f.name)
		return true
	})
	return spared
}

func (v *vacuum) warnOfSpared(spared []string, reason string) {
	if len(spared) > 0 {
		v.warn("kept %s, such as %s: %s", units.Count(len(spared), "file"), slices.Min(spared), reason)
	}
}

func (v *vacuum) warn(format string, args ...any) {
	v.result.Warnings = append(v.result.Warnings, fmt.Sprintf(format, args...))
}

// dataPathProperties say where new data files go. The last two are older names for the first.
var dataPathProperties = []string{"write.data.path", "write.object-storage.path", "write.folder-storage.path"}

const metadataPathProperty = "write.metadata.path"

// foldersOutside returns those of some properties' folders that are not in the table's own.
func foldersOutside(state *icetable.State, properties ...string) (folders []string) {
	for _, property := range properties {
		folder := state.Properties[property]
		_, isInside := state.Table.Name(icetable.Canonical(folder) + "/file")
		if folder != "" && !isInside {
			folders = append(folders, address.Redact(folder))
		}
	}
	return folders
}

func (v *vacuum) warnOfUnswept() {
	for _, folder := range slices.Concat(foldersOutside(v.state, dataPathProperties...), foldersOutside(v.state, metadataPathProperty)) {
		v.warn("the table also writes to %s, where nothing is deleted, since other tables may share that folder", folder)
	}
	if len(v.streamFolders) > 0 {
		v.warn("left %s with a stream's checkpoint alone, such as %s/", units.Count(len(v.streamFolders), "folder"), slices.Min(v.streamFolders))
	}
}
