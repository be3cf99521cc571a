// Package iceerase erases an Iceberg table's history, after a purge.
//
// It commits a snapshot whose manifests tell of no removed file, expires all
// before that on the branch main, and deletes the files that only those named.
package iceerase

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/apache/iceberg-go"

	"github.com/maintainer/maintainer/internal/iceberg/draft"
	"github.com/maintainer/maintainer/internal/iceberg/expire"
	"github.com/maintainer/maintainer/internal/iceberg/icetable"
	"github.com/maintainer/maintainer/internal/iceberg/manifests"
	"github.com/maintainer/maintainer/internal/iceberg/merge"
	"github.com/maintainer/maintainer/internal/iceberg/metadata"
	"github.com/maintainer/maintainer/internal/iceberg/orphans"
	"github.com/maintainer/maintainer/internal/iceberg/retention"
	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/operate/erase"
	"github.com/maintainer/maintainer/internal/schedule/erasure"
	"github.com/maintainer/maintainer/internal/schedule/format"
	"github.com/maintainer/maintainer/internal/text/units"
	"github.com/maintainer/maintainer/policies"
)

// An Admit returns a version's policy and the options of an ordinary expiry, unless the table must be refused.
type Admit func(*format.Job, *icetable.State) (policies.Policy, expire.Options, error)

// A fileKind is a file's place in a snapshot. Each kind is named by the next.
type fileKind int

const (
	contentFile fileKind = iota
	manifestFile
	listFile
)

// An Erasure implements format.Erasure.
type Erasure struct {
	table  *icetable.Table
	admit  Admit
	policy policies.Policy
	record *reports.Erasure

	// start is the snapshot from which the history stays. Until the first step it is the one that was planned on.
	start    int64
	hasBegun bool

	// known has the recorded paths of all that the table's snapshots have named.
	known map[string]fileKind

	// wasOnMain has the ancestors of main, through the snapshots that have expired too.
	wasOnMain map[int64]bool

	// tainted are the files that were not live when the erasure was planned, or were delete files.
	tainted map[string]bool
}

// Plan reads the table, and changes nothing.
func Plan(ctx context.Context, t *icetable.Table, job *format.Job, record *reports.Erasure, admit Admit) (*Erasure, error) {
	state, err := t.Load(ctx)
	if err != nil {
		return nil, err
	}
	e := &Erasure{table: t, admit: admit, record: record, start: state.Version(), known: map[string]fileKind{}, wasOnMain: map[int64]bool{}}
	options, err := e.expiryOptions(job, state)
	if err != nil {
		return nil, err
	}
	if err := e.learnFiles(ctx, state); err != nil {
		return nil, err
	}
	plan, err := expire.Choose(state.Metadata, options, t.Clock.Now())
	if err != nil {
		return nil, err
	}
	job.Warn(plan.Holds...)
	e.describeLoss(state, plan)
	e.tainted = map[string]bool{}
	for recorded := range e.known {
		e.tainted[recorded] = true
	}
	err = manifests.EachLive(ctx, t, state.Current(), manifests.Bare, func(entry manifests.Entry) error {
		if file := entry.DataFile(); file.ContentType() == iceberg.EntryContentData {
			delete(e.tainted, file.FilePath())
		}
		return nil
	})
	return e, err
}

func (e *Erasure) expiryOptions(job *format.Job, state *icetable.State) (options expire.Options, err error) {
	e.policy, options, err = e.admit(job, state)
	options.EraseBefore = &e.start
	options.WasOnMain = e.wasOnMain
	return options, err
}

func (e *Erasure) describeLoss(state *icetable.State, plan expire.Plan) {
	record := e.record
	record.Covers = state.Version()
	lost := plan.Snapshots
	if state.Current() != nil {
		lost = append(lost, state.Version())
	}
	record.VersionsLost = int64(len(lost))
	for _, id := range lost {
		record.OldestLost = erasure.Earlier(record.OldestLost, state.Snapshot(id).Time().UTC().Truncate(time.Second))
	}
	for _, name := range slices.Sorted(maps.Keys(state.Refs)) {
		if name != metadata.Main && !slices.Contains(plan.Refs, name) {
			record.NotReached = append(record.NotReached, fmt.Sprintf("the %s %s, and the files that it keeps", state.Refs[name].Type, name))
		}
	}
}

// learnFiles takes in the expired snapshots too, as far as the metadata files reach, since their files may not have been vacuumed.
func (e *Erasure) learnFiles(ctx context.Context, state *icetable.State) error {
	snapshots, statistics, err := orphans.HadSince(ctx, state, time.Time{})
	if err != nil {
		return err
	}
	e.learnAncestors(state.Current(), snapshots)
	named, err := orphans.Named(ctx, e.table, snapshots)
	for _, recorded := range statistics {
		e.known[recorded] = contentFile
	}
	for recorded, manifest := range named {
		e.known[recorded] = contentFile
		if manifest != nil {
			e.known[recorded] = manifestFile
		}
	}
	for _, snapshot := range snapshots {
		if _, isThere := named[snapshot.ManifestList]; isThere {
			e.known[snapshot.ManifestList] = listFile
		}
	}
	return err
}

func (e *Erasure) learnAncestors(head *metadata.Snapshot, snapshots []*metadata.Snapshot) {
	byID := map[int64]*metadata.Snapshot{}
	for _, snapshot := range snapshots {
		byID[snapshot.ID] = snapshot
	}
	for head != nil && head.ParentID != nil {
		parent := *head.ParentID
		e.wasOnMain[parent] = true
		head = byID[parent]
		// This ends the walk where damaged parents form a loop.
		delete(byID, parent)
	}
}

// orphanRetention is how long an untracked file may be a writer's.
func (e *Erasure) orphanRetention() time.Duration {
	if ours := e.policy.Vacuum.Retain.Period; ours != nil {
		return max(*ours, retention.Orphans)
	}
	return retention.Orphans
}

// Steps implements format.Erasure.
func (e *Erasure) Steps() []format.Step {
	return []format.Step{
		{Job: jobs.Checkpoint, Run: e.begin},
		{Job: jobs.CleanLog, Run: e.expireSnapshots},
		{Job: jobs.Vacuum, Run: e.deleteFiles},
	}
}

// begin always commits, so that the history starts at a snapshot with no other engine's summary or statistics.
func (e *Erasure) begin(ctx context.Context, job *format.Job) error {
	state, err := e.table.Load(ctx)
	if err != nil || state.Current() == nil {
		return err
	}
	merged, err := merge.Run(ctx, state, merge.Options{DropRemoved: true})
	job.Warn(merged.Warnings...)
	if err != nil {
		return err
	}
	if merged.Committed != nil {
		e.start = merged.SnapshotID
		job.Report.Files = merged.Files
		job.Report.Bytes = merged.Bytes
	} else if e.start, err = commitNothing(ctx, state); err != nil {
		return err
	}
	e.hasBegun = true
	job.ReportWork()
	job.ReportVersion(e.start)
	job.Report.Reason = "manifests that tell of no removed file"
	return nil
}

func commitNothing(ctx context.Context, state *icetable.State) (snapshotID int64, _ error) {
	outcome, err := draft.Apply(ctx, state, time.Time{}, func(state *icetable.State) (*draft.Change, error) {
		// A new list would make the loss of a cut one's manifests final.
		return &draft.Change{Operation: metadata.Replace}, merge.CheckParent(ctx, state)
	})
	return outcome.SnapshotID, err
}

func (e *Erasure) expireSnapshots(ctx context.Context, job *format.Job) error {
	if !e.hasBegun {
		return nil
	}
	result, err := expire.Run(ctx, e.table, func(state *icetable.State) (expire.Options, error) {
		if err := e.learnFiles(ctx, state); err != nil {
			return expire.Options{}, err
		}
		return e.expiryOptions(job, state)
	})
	if err != nil {
		return err
	}
	job.Warn(result.Holds...)
	job.Warn(result.Warnings...)
	if !result.IsEmpty() {
		job.ReportWork()
	}
	job.Report.Reason = units.Count(len(result.Snapshots), "snapshot") + ", whatever their age"
	e.record.HistoryFrom = new(e.start)
	return nil
}

// deleteFiles takes one kind only when the kind before has gone. Otherwise the next erasure would take what is left for a writer's.
func (e *Erasure) deleteFiles(ctx context.Context, job *format.Job) error {
	var all orphans.Result
	for _, kind := range []fileKind{contentFile, manifestFile, listFile} {
		if err := e.deleteKind(ctx, job, kind, &all); err != nil {
			return err
		}
	}
	job.Report.Reason = "every file that only those had, whatever its age"
	return e.deleteTellingMetadata(ctx, job, &all)
}

func (e *Erasure) deleteKind(ctx context.Context, job *format.Job, kind fileKind, all *orphans.Result) error {
	ofKind := maps.Clone(e.known)
	maps.DeleteFunc(ofKind, func(_ string, other fileKind) bool { return other != kind })
	names := e.namesOf(maps.Keys(ofKind))
	state, err := e.table.Load(ctx)
	if err != nil {
		return err
	}
	result, err := orphans.Run(ctx, state, orphans.Options{
		Only:           func(name string) bool { return names[name] },
		MaxDeleteBytes: job.DeleteLimit(e.policy),
	})
	all.Names = append(all.Names, result.Names...)
	all.Bytes += result.Bytes
	job.ReportDeleted(all.Names, all.Bytes)
	job.Warn(result.Warnings...)
	if err != nil {
		return err
	}
	warning, err := erase.DeleteEmptyFolders(ctx, e.table.Store, maps.Keys(names))
	job.Warn(warning)
	if err != nil || kind == listFile {
		return err
	}
	return e.checkAreGone(ctx, names)
}

// namesOf leaves out the paths that lie outside the table's folder.
func (e *Erasure) namesOf(paths iter.Seq[string]) map[string]bool {
	names := map[string]bool{}
	for recorded := range paths {
		if name, isInside := e.table.Name(recorded); isInside {
			names[name] = true
		}
	}
	return names
}
