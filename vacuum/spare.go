package vacuum

import (
	"context"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/deltalog/ledger"
	"github.com/maintainer/maintainer/internal/deltalog/logpath"
	"github.com/maintainer/maintainer/internal/deltalog/manifest"
	"github.com/maintainer/maintainer/internal/deltalog/presence"
	"github.com/maintainer/maintainer/internal/text/units"
	"github.com/maintainer/maintainer/internal/uniform"
)

// spareAll takes every file off the list that anything speaks for.
func (v *vacuum) spareAll(ctx context.Context) error {
	v.reportForeignFolders()
	steps := []func(context.Context) error{
		v.spareUntrackedInErasure, v.dateUntracked, v.spareNamesakes, v.spareDisputed, v.spareNamedByManifests, v.spareMirrored,
	}
	for _, step := range steps {
		if len(v.candidates) == 0 {
			break
		}
		if err := step(ctx); err != nil {
			return err
		}
	}
	v.spareForRootTenants()
	v.spareForDoubts()
	if err := v.spareForMissing(ctx); err != nil {
		return err
	}
	if v.missing != nil || len(v.rootTenants) > 0 {
		// An empty folder may be a mount point, or somebody else's.
		v.emptiedFolders = nil
	}
	for _, name := range v.pinnedNames {
		if v.ledger.Of(name) == ledger.Pinned {
			v.result.Overdue = append(v.result.Overdue, name)
		}
	}
	slices.Sort(v.result.Overdue)
	return nil
}

// spareForDoubts reports what is wrong with the checkpoints, and keeps the files that one may have lost.
func (v *vacuum) spareForDoubts() {
	for _, doubt := range v.state.Doubts {
		v.warn("%s", doubt)
		if doubt.PassedOver {
			v.result.DamagedCheckpoint = true
		} else {
			v.spare(isUntracked, "the log does not know them, but its checkpoint is in doubt")
		}
	}
}

// spare takes the chosen files off the list, and returns how many they were.
// Unless the reason is empty, it gives that in a warning.
func (v *vacuum) spare(chosen func(candidate) bool, reason string) int {
	var spared []string
	v.candidates = slices.DeleteFunc(v.candidates, func(c candidate) bool {
		if !chosen(c) {
			return false
		}
		spared = append(spared, c.name)
		v.sparedTracked = v.sparedTracked || c.tracked
		return true
	})
	v.result.Overdue = append(v.result.Overdue, spared...)
	if len(spared) > 0 && reason != "" {
		v.warn("kept %s, such as %s: %s", units.Count(len(spared), "file"), slices.Min(spared), reason)
	}
	return len(spared)
}

func (v *vacuum) warn(format string, args ...any) {
	v.result.Warnings = append(v.result.Warnings, fmt.Sprintf(format, args...))
}

func isUntracked(c candidate) bool { return !c.tracked }

// lastName is equal for all that may be one file, in whatever folder and spelling.
func lastName(name string) string { return logpath.Loosely(path.Base(name)) }

// A nameSet is the candidates' last names, and which of them turned out to be needed.
type nameSet map[string]bool

func (v *vacuum) candidateNames() nameSet {
	names := nameSet{}
	for _, c := range v.candidates {
		names[lastName(c.name)] = false
	}
	return names
}

func (s nameSet) need(name string) {
	last := lastName(name)
	if _, isCandidate := s[last]; isCandidate {
		s[last] = true
	}
}

func (s nameSet) isNeeded(c candidate) bool { return s[lastName(c.name)] }

// spareNamesakes covers needed files that were not found under the name in the
// log. Such a file may be in the table all the same: behind a link or another
// mount, in another case, or encoded by a careless writer. So any candidate
// with its last name stays.
func (v *vacuum) spareNamesakes(ctx context.Context) error {
	mayBeMisspelt := v.result.Listed && (v.unlisted > 0 || len(v.pinnedNames) > 0)
	if !v.ledger.NeedsOutside() && !mayBeMisspelt {
		return nil
	}
	names := v.candidateNames()
	note := func(action *delta.FileAction) error {
		if v.ledger.StandingOf(action, time.Time{}) <= ledger.Expired {
			return nil
		}
		return v.eachFile(action, func(file presence.File) {
			// The few names are quicker to ask than the ledger.
			if _, isNamesake := names[lastName(file.Name)]; !isNamesake {
				return
			}
			standing := v.ledger.Of(file.Name)
			mayBeUnlisted := v.result.Listed && (standing == ledger.Live || standing == ledger.Pinned)
			if !file.Inside || mayBeUnlisted {
				names.need(file.Name)
			}
		})
	}
	if err := v.state.Replay(ctx, delta.Tombstones, note); err != nil {
		return err
	}
	if err := v.eachKept(ctx, note); err != nil {
		return err
	}
	// They count as live, so they are not overdue.
	v.candidates = slices.DeleteFunc(v.candidates, names.isNeeded)
	return nil
}

// spareDisputed keeps the files that some engines take as live.
func (v *vacuum) spareDisputed(ctx context.Context) error {
	from := int64(0)
	if !v.result.Listed {
		from = min(v.firstUnvacuumed(ctx), v.state.CheckpointVersion+1)
	}
	commits, err := v.commitsFrom(ctx, from)
	if err != nil || len(commits) == 0 {
		return err
	}
	files, err := v.state.Disputed(ctx, commits[0].Version)
	if err != nil || len(files) == 0 {
		return err
	}
	names := v.candidateNames()
	for i := range files {
		if err := v.eachFile(&files[i], func(file presence.File) { names.need(file.Name) }); err != nil {
			return err
		}
	}
	v.spare(names.isNeeded, "one commit both adds and removes such a file, so some engines read it as live; a later commit must remove it")
	return nil
}

// spareNamedByManifests keeps what Athena, Presto and others would still read.
func (v *vacuum) spareNamedByManifests(ctx context.Context) error {
	var names nameSet
	err := manifest.EachNamed(ctx, v.state.Table.Store, func(location string) {
		if names == nil {
			names = v.candidateNames()
		}
		names.need(location)
	})
	if names != nil {
		v.spare(names.isNeeded, "a stale symlink manifest still names them; generate the manifests again, "+
			"or delete _symlink_format_manifest if nobody reads it")
	}
	return err
}

// spareMirrored keeps what Iceberg's readers of the table would still read.
func (v *vacuum) spareMirrored(ctx context.Context) error {
	// A real run would have expired the older snapshots by now.
	willExpire := v.DryRun && v.state.Table.Publishing != nil
	holders, err := uniform.Holders(ctx, v.state, v.cutoff, willExpire)
	if err != nil {
		return errMirrorUnread(ctx, err)
	}
	for _, holder := range holders {
		names := v.candidateNames()
		if err := holder.EachNeeded(ctx, names.need); err != nil {
			return errMirrorUnread(ctx, err)
		}
		v.spare(names.isNeeded, holder.Reason)
	}
	return nil
}

func errMirrorUnread(ctx context.Context, cause error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return fmt.Errorf("the table's Iceberg metadata may need any file and cannot be read, so no data file was deleted: %w", cause)
}
