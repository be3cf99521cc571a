// Package iceundo undoes a rewrite of an Iceberg table, by a snapshot that replaces files.
//
// The old files come back as copies under new names. When Iceberg's Java library
// expires the rewrite's snapshot, it deletes each file that this removed, and does
// not look whether a later snapshot has added the same path again.
package iceundo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/apache/iceberg-go"

	"github.com/maintainer/maintainer/internal/iceberg/deletes"
	"github.com/maintainer/maintainer/internal/iceberg/draft"
	"github.com/maintainer/maintainer/internal/iceberg/icefiles"
	"github.com/maintainer/maintainer/internal/iceberg/icetable"
	"github.com/maintainer/maintainer/internal/iceberg/manifests"
	"github.com/maintainer/maintainer/internal/iceberg/metadata"
	"github.com/maintainer/maintainer/internal/operate/undo"
	"github.com/maintainer/maintainer/internal/rewrite"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/policies"
)

// undoneKey in a snapshot's summary lists the snapshots that it has taken back.
const undoneKey = "maintainer.undone"

// Options say how to undo.
type Options struct {
	// SnapshotID is nil for the latest rewrite.
	SnapshotID *int64
	DryRun     bool
	Resources  rewrite.Options

	// Admit is asked about each version that the undo would be committed on, and returns its policy.
	Admit func(*icetable.State) (policies.Policy, error)
}

type undoer struct {
	Options
	files  *icefiles.Snapshot
	result undo.Result

	// entries has that of each input and output, as the rewrite's manifests have it.
	entries map[*table.File]manifests.Entry

	// copies has the entry of each input's copy, and written the paths of all.
	copies  map[*table.File]iceberg.DataFile
	written []string
}

// Run undoes a rewrite. An error may also come after the commit.
func Run(ctx context.Context, state *icetable.State, options Options) (undo.Result, error) {
	if _, err := options.Admit(state); err != nil {
		return undo.Result{}, err
	}
	snapshots, err := findRewrite(state, options.SnapshotID)
	if err != nil || len(snapshots) == 0 {
		return undo.Result{}, err
	}
	u := &undoer{Options: options, entries: map[*table.File]manifests.Entry{}, copies: map[*table.File]iceberg.DataFile{}}
	u.files, err = icefiles.Load(ctx, state)
	if err != nil {
		return undo.Result{}, err
	}
	for _, snapshot := range snapshots {
		if err := u.readRewrite(ctx, snapshot); err != nil {
			return undo.Result{}, err
		}
	}
	if err := undo.LeaveMissing(ctx, state.Table.Finder(), u.result.Bins); err != nil {
		return undo.Result{}, err
	}
	outcome, err := draft.Apply(ctx, state, time.Time{}, func(state *icetable.State) (*draft.Change, error) { return u.plan(ctx, state) })
	outcome.DiscardUnused(ctx, state.Table, u.written)
	if outcome.Landed != nil {
		u.result.Committed = &outcome.SnapshotID
	}
	if errors.Is(err, draft.ErrOvertaken) {
		err = fmt.Errorf("nothing was undone, since %w; stop them for a moment, and try again", err)
	}
	return u.result, err
}

// plan returns nil where there is nothing to commit.
func (u *undoer) plan(ctx context.Context, state *icetable.State) (*draft.Change, error) {
	policy, err := u.Admit(state)
	if err != nil {
		return nil, err
	}
	if err := u.files.MoveTo(ctx, state); err != nil {
		return nil, err
	}
	if err := u.files.CheckRewrite(); err != nil {
		return nil, err
	}
	u.result.WasUndone = slices.ContainsFunc(state.Ancestry(state.Current()), func(snapshot *metadata.Snapshot) bool {
		return undo.IsListed(snapshot.Summary[undoneKey], u.result.Versions[0])
	})
	u.checkOutputs()
	if err := u.checkDeletes(ctx); err != nil {
		return nil, err
	}
	// The old files are read in any case, to be copied.
	check := undo.Check{Table: u.files, Policy: policy, Resources: u.Resources, Definition: u.files.Definition(), ComparesRows: true}
	if err := check.Run(ctx, u.result.Bins); err != nil {
		return nil, err
	}
	bins := undo.Open(u.result.Bins)
	if len(bins) == 0 || u.DryRun {
		return nil, nil
	}
	return u.changeOf(ctx, bins)
}

func (u *undoer) checkOutputs() {
	bins := undo.Open(u.result.Bins)
	listed := map[string][]*table.File{}
	for _, bin := range bins {
		for _, file := range slices.Concat(bin.Inputs, bin.Outputs) {
			listed[file.Path()] = nil
		}
	}
	for _, file := range u.files.Files() {
		if others, isOfBin := listed[file.Path()]; isOfBin {
			listed[file.Path()] = append(others, file)
		}
	}
	for _, bin := range bins {
		for _, output := range bin.Outputs {
			now := listed[output.Path()]
			isAsCommitted := len(now) == 1 && now[0].DefaultRowCommitVersion() == output.DefaultRowCommitVersion() && now[0].BaseRowID() == output.BaseRowID()
			if !isAsCommitted || len(u.files.Deletes().OwnedBy(output.Path())) > 0 {
				bin.Leave(undo.OutputChanged)
			}
		}
		if slices.ContainsFunc(bin.Inputs, func(input *table.File) bool { return len(listed[input.Path()]) > 0 }) {
			bin.Leave(undo.InputIsBack)
		}
	}
}

// checkDeletes leaves a bin if the table's delete files take a row from either side.
// The old files keep their sequence numbers, so deletes may apply to them that do not to the new ones.
func (u *undoer) checkDeletes(ctx context.Context) error {
	type coveredFile struct {
		bin *undo.Bin
		why string
	}
	index := u.files.Deletes()
	var covered []*deletes.Data
	owner := map[*deletes.Data]coveredFile{}
	for _, bin := range undo.Open(u.result.Bins) {
		for i, file := range slices.Concat(bin.Outputs, bin.Inputs) {
			data, err := index.Cover(u.entries[file])
			if err != nil {
				return err
			}
			if data == nil {
				continue
			}
			covered = append(covered, data)
			owner[data] = coveredFile{bin, undo.OutputChanged}
			if i >= len(bin.Outputs) {
				owner[data] = coveredFile{bin, undo.HoldsDeleted}
			}
			if data.Obstacle() != nil {
				bin.Leave("it has a file whose " + data.Obstacle().Error())
			}
		}
	}
	covered = slices.DeleteFunc(covered, func(data *deletes.Data) bool { return owner[data].bin.WhyNot != "" })
	reader := deletes.NewReader(index)
	resources := rewrite.WithDefaults(u.Resources)
	if err := reader.Prepare(ctx, covered, table.Means{MemoryBytes: resources.MemoryBytes, SpillDir: resources.SpillDir}); err != nil {
		return err
	}
	for _, data := range covered {
		deleted, err := reader.Deleted(ctx, data, data.Rows)
		if err != nil {
			return err
		}
		if deleted != nil && !deleted.IsEmpty() {
			owner[data].bin.Leave(owner[data].why)
		}
	}
	return nil
}

func (u *undoer) changeOf(ctx context.Context, bins []*undo.Bin) (*draft.Change, error) {
	if err := u.copyInputs(ctx, bins); err != nil {
		return nil, err
	}
	change := &draft.Change{Operation: metadata.Replace, Summary: map[string]string{undoneKey: undo.List(u.result.Versions)}}
	for _, bin := range bins {
		for _, output := range bin.Outputs {
			change.Removed = append(change.Removed, manifests.Key{Path: output.Path()})
		}
		for _, input := range bin.Inputs {
			change.Added = append(change.Added, draft.Addition{File: u.copies[input], SequenceNumber: new(u.entries[input].SequenceNum())})
		}
	}
	return change, nil
}
