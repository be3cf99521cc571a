// Package deltaerase erases a Delta table's history, after a purge.
//
// It begins with a commit that changes nothing. The files that were removed before
// that version go first, while the log still shows that they are no writer's.
// Then the log is made to start there, at a checkpoint without tombstones.
package deltaerase

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"time"

	"github.com/maintainer/maintainer/checkpoint"
	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/deltalog/commit"
	"github.com/maintainer/maintainer/internal/deltalog/erasing"
	"github.com/maintainer/maintainer/internal/deltalog/logdir"
	"github.com/maintainer/maintainer/internal/deltalog/logpath"
	"github.com/maintainer/maintainer/internal/deltalog/presence"
	"github.com/maintainer/maintainer/internal/deltalog/ratified"
	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/operate/erase"
	"github.com/maintainer/maintainer/internal/schedule/format"
	"github.com/maintainer/maintainer/internal/text/units"
	"github.com/maintainer/maintainer/policies"
	"github.com/maintainer/maintainer/vacuum"
)

// Options join an erasure to the table's policy.
type Options struct {
	// Admit returns a version's policy, unless the table must be refused.
	Admit func(ctx context.Context, job *format.Job, state *delta.State) (policies.Policy, error)

	// ReleaseFiles has the table's mirrors let go of all that is not live.
	ReleaseFiles func(ctx context.Context, job *format.Job, state *delta.State) error
}

// An Erasure implements format.Erasure.
type Erasure struct {
	Options
	table  *delta.Table
	policy policies.Policy
	record *reports.Erasure

	// start is the version from which the history stays. Until the first step it is the one that was planned on.
	start    *delta.State
	hasBegun bool

	// known has the files in the table's folder that the log has named up to the start, and outside the paths of the others.
	known   map[string]bool
	outside map[string]bool

	// tainted are the files that had deleted rows, or were removed, when the erasure was planned or began.
	tainted       map[string]bool
	hasTaintedAll bool
}

// Plan reads the table, and changes nothing.
func Plan(ctx context.Context, table *delta.Table, job *format.Job, record *reports.Erasure, options Options) (*Erasure, error) {
	e := &Erasure{Options: options, table: table, record: record, known: map[string]bool{}, outside: map[string]bool{}}
	state, err := table.State(ctx)
	if err != nil {
		return nil, err
	}
	if err := e.admit(ctx, job, state); err != nil {
		return nil, err
	}
	e.start, err = state.Verify(ctx)
	if err != nil {
		return nil, err
	}
	commits, err := e.learnFiles(ctx)
	if err != nil {
		return nil, err
	}
	record.Covers = state.Version
	record.VersionsLost = int64(len(commits))
	if len(commits) > 0 {
		record.OldestLost = commits[0].Time.UTC().Truncate(time.Second)
	}
	e.tainted = maps.Clone(e.known)
	err = e.start.Replay(ctx, 0, func(add *delta.FileAction) error {
		if add.DeletionVector == nil || add.DeletionVector.Cardinality == 0 {
			delete(e.tainted, e.nameOf(add))
		}
		return nil
	})
	return e, err
}

func (e *Erasure) admit(ctx context.Context, job *format.Job, state *delta.State) (err error) {
	e.policy, err = e.Admit(ctx, job, state)
	if err == nil && !state.Metadata.Flag("delta.enableExpiredLogCleanup", true) {
		return fmt.Errorf("%w: the table sets delta.enableExpiredLogCleanup to false, and its log holds deleted values; set that to true first", delta.ErrRefused)
	}
	return err
}

func (e *Erasure) nameOf(action *delta.FileAction) string {
	name, _ := logpath.Resolve(e.table.Store.Location(), string(action.Path))
	return name
}

// learnFiles notes every file that the log names up to the start. It returns the commits that no earlier erasure has cleared.
func (e *Erasure) learnFiles(ctx context.Context) ([]logdir.Dated, error) {
	root := e.table.Store.Location()
	note := func(action *delta.FileAction) error {
		return presence.EachFile(root, action, func(file presence.File) {
			switch {
			case file.Inside:
				e.known[file.Name] = true
			case !file.IsVector:
				e.outside[string(action.Path)] = true
			}
		})
	}
	if err := e.start.Replay(ctx, delta.Tombstones, note); err != nil {
		return nil, err
	}
	listing, err := logdir.List(ctx, e.table.Store, 0)
	if err != nil {
		return nil, err
	}
	commits, err := listing.DatedCommits(e.start.Version)
	if err != nil || len(commits) == 0 {
		return nil, err
	}
	err = e.start.History(ctx, commits[0].Version, e.start.Version, func(_ int64, action *delta.FileAction) error { return note(action) })
	if starts := listing.StartsBefore(e.start.Version + 1); len(starts) > 0 && starts[0] > commits[0].Version {
		commits = commits[starts[0]-commits[0].Version:]
	}
	return commits, err
}

// Steps implements format.Erasure.
func (e *Erasure) Steps() []format.Step {
	return []format.Step{
		{Job: jobs.EmptyCommit, Run: e.begin},
		{Job: jobs.Vacuum, Run: e.deleteFiles},
		{Job: jobs.Checkpoint, Run: e.writeCheckpoint},
		{Job: jobs.CleanLog, Run: e.cleanLog},
	}
}

func (e *Erasure) begin(ctx context.Context, job *format.Job) error {
	snapshot, err := e.table.Snapshot(ctx)
	if err != nil {
		return err
	}
	committed, err := commit.Apply(ctx, snapshot, job.CommitsEnd(), func() (*commit.Change, error) {
		if snapshot.Metadata.ID != e.start.Metadata.ID {
			return nil, errors.New("the table has been made anew")
		}
		return &commit.Change{Operation: erasing.Operation, Parameters: map[string]any{}}, e.admit(ctx, job, &snapshot.State)
	})
	if !committed {
		return err
	}
	job.ReportWork()
	job.Report.Reason = fmt.Sprintf("the history will start at version %d", snapshot.Version)
	job.Report.Versions = []int64{snapshot.Version}
	job.ReportVersion(snapshot.Version)
	if err != nil {
		return err
	}
	e.start, err = e.table.StateAt(ctx, snapshot.Version)
	e.hasBegun = true
	return err
}

// deleteFiles vacuums the version at which the history will start, so that what writers have removed since stays for its retention.
func (e *Erasure) deleteFiles(ctx context.Context, job *format.Job) error {
	if _, err := e.learnFiles(ctx); err != nil {
		return err
	}
	if err := e.taintRemovedSincePlan(ctx); err != nil {
		return err
	}
	if err := e.ReleaseFiles(ctx, job, e.start); err != nil {
		return err
	}
	progress := format.LazyBar{Job: job}
	result, err := vacuum.Run(erasing.Before(ctx, e.start.Version), e.start, vacuum.Options{
		MaxDeleteBytes: job.DeleteLimit(e.policy),
		Progress:       progress.Show,
	})
	progress.Close()
	job.ReportDeleted(result.Names, result.Bytes)
	job.Warn(result.Warnings...)
	if err != nil {
		return err
	}
	job.Report.Reason = "every removed file, whatever its age"
	if err := e.checkFilesAreGone(ctx); err != nil {
		return err
	}
	warning, err := erase.DeleteEmptyFolders(ctx, e.table.Store, maps.Keys(e.known))
	job.Warn(warning)
	return err
}

// taintRemovedSincePlan takes in the files that the purge has removed for a dropped column.
// It does so in the first round only, so that busy writers cannot keep an erasure from ending.
func (e *Erasure) taintRemovedSincePlan(ctx context.Context) error {
	if e.hasTaintedAll {
		return nil
	}
	removed := maps.Clone(e.known)
	err := e.start.Replay(ctx, 0, func(add *delta.FileAction) error {
		delete(removed, e.nameOf(add))
		return nil
	})
	if err != nil {
		return err
	}
	maps.Copy(e.tainted, removed)
	e.hasTaintedAll = true
	return nil
}

// orphanRetention is how long an untracked file may be a writer's.
func (e *Erasure) orphanRetention() time.Duration {
	// A retention that cannot be read stops the vacuum.
	retention, _ := e.start.Metadata.FileRetention()
	if ours := e.policy.Vacuum.Retain.Period; ours != nil {
		retention = max(retention, *ours)
	}
	return max(retention, units.Day)
}

// checkFilesAreGone keeps the log while a removed file is left. Without it, the next erasure would take that file for a writer's.
func (e *Erasure) checkFilesAreGone(ctx context.Context) error {
	found, err := e.checkFiles(ctx, func(string) (erase.Standing, string) { return erase.Needed, "" })
	if err != nil || found.Remaining.Count == 0 {
		return err
	}
	e.record.Findings = found
	return erase.ErrorOf(found.Remaining)
}

func (e *Erasure) writeCheckpoint(ctx context.Context, job *format.Job) error {
	result, err := checkpoint.Write(erasing.Before(ctx, e.start.Version), e.start, false)
	job.Warn(result.Warning)
	if err != nil || result.Existed {
		return err
	}
	job.ReportWork()
	job.Report.Reason = fmt.Sprintf("version %d, without tombstones", result.Version)
	job.Report.Files = result.Files
	job.Report.Bytes = result.Bytes
	return nil
}

func (e *Erasure) cleanLog(ctx context.Context, job *format.Job) error {
	latest, err := e.table.State(ctx)
	if err != nil {
		return err
	}
	result, err := checkpoint.CleanLog(erasing.Before(ctx, e.start.Version), latest, checkpoint.CleanOptions{})
	job.ReportDeleted(result.Names, result.Bytes)
	job.Warn(result.Warnings...)
	job.Report.Reason = result.Reason
	if err != nil {
		return err
	}
	blanked, err := e.blankRecentCommits(ctx)
	if err != nil {
		return err
	}
	e.record.HistoryFrom = new(e.start.Version)
	if err := e.deleteEnginesCopies(ctx, job); err != nil {
		return err
	}
	job.Report.Reason = fmt.Sprintf("all before version %d", e.start.Version)
	if blanked > 0 {
		job.ReportWork()
		job.Report.Reason += fmt.Sprintf("; %s blanked", units.Count(blanked, "recent commit"))
	}
	return nil
}

// deleteEnginesCopies deletes what engines keep of the erased versions in folders of their own in
// the log, as Databricks does statistics. An ordinary clean-up leaves what it does not know.
func (e *Erasure) deleteEnginesCopies(ctx context.Context, job *format.Job) error {
	store := e.table.Store
	files, err := erase.ListUnder(ctx, store, logdir.Dir)
	if err != nil {
		return err
	}
	var names []string
	var size int64
	for _, file := range files {
		version, hasVersion := versionIn(file.Name)
		folder := path.Dir(file.Name)
		isCopy := hasVersion && !file.IsFolder && folder != logdir.Dir && folder != logdir.Sidecars
		if isCopy && version < e.start.Version && !ratified.Of(store).Needs(version) {
			names = append(names, file.Name)
			size += file.Size
		}
	}
	if len(names) == 0 {
		return nil
	}
	if err := e.table.Permit(ctx, names); err != nil {
		return err
	}
	if err := store.Delete(ctx, names); err != nil {
		return err
	}
	job.ReportWork()
	job.Report.Files += int64(len(names))
	job.Report.Bytes += size
	return nil
}
