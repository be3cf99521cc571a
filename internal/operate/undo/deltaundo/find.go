package deltaundo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/deltalog/commit"
	"github.com/maintainer/maintainer/internal/deltalog/deltaschema"
	"github.com/maintainer/maintainer/internal/deltalog/dv"
	"github.com/maintainer/maintainer/internal/deltalog/erasing"
	"github.com/maintainer/maintainer/internal/deltalog/provenance"
	"github.com/maintainer/maintainer/internal/deltalog/writers"
	"github.com/maintainer/maintainer/internal/operate/undo"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/internal/table/binlist"
	"github.com/maintainer/maintainer/internal/text/invalid"
	"github.com/maintainer/maintainer/internal/text/units"
)

const (
	rewriteOperation = "OPTIMIZE"
	undoOperation    = "UNDO"

	// undoneParameter lists the versions that an undo has taken back.
	undoneParameter = "versions"
)

// A pastRewrite is one commit of the rewrite that is undone.
type pastRewrite struct {
	*delta.Commit

	// before is the version that the commit followed.
	before *delta.State
}

// details is what our own commits say of a rewrite.
type details struct {
	ReadVersion int64
	Tags        map[string]string
}

func detailsOf(c *delta.Commit) (d details) {
	// We wrote the commit, so it has these fields.
	_ = json.Unmarshal([]byte(c.Info.JSON), &d)
	return d
}

func isOurs(c *delta.Commit, operation string) bool {
	return c.Info.Operation == operation && writers.Identify(c.Info).Family == writers.Maintainer
}

func isRewrite(c *delta.Commit) bool {
	isSplit := strings.HasPrefix(provenance.Of(c.Info).Parameter("predicate"), `["`+table.SplitPrefix)
	return isOurs(c, rewriteOperation) && !isSplit
}

func isSort(c *delta.Commit) bool {
	parameters := provenance.Of(c.Info)
	return strings.Contains(parameters.Parameter("zOrderBy")+parameters.Parameter("clusterBy"), `"`)
}

// findVersions returns the version that was asked for, or else all that the latest rewrite has committed from one plan.
func (u *undoer) findVersions(ctx context.Context) (versions []int64, _ error) {
	state := &u.snapshot.State
	if u.Version != nil {
		return []int64{*u.Version}, nil
	}
	var plannedOn int64
	err := state.Recent(ctx, math.MaxInt32, func(c *delta.Commit) (goOn bool) {
		switch {
		case len(versions) > 0 && c.Version <= plannedOn:
			return false
		case !isRewrite(c):
		case len(versions) == 0 || detailsOf(c).ReadVersion == plannedOn:
			plannedOn = detailsOf(c).ReadVersion
			versions = append(versions, c.Version)
		}
		return true
	})
	slices.Reverse(versions)
	return versions, err
}

// readRewrite adds one commit's bins to the result.
func (u *undoer) readRewrite(ctx context.Context, version int64) error {
	opened := u.snapshot.Table
	if version < 0 || version > u.snapshot.Version {
		return invalid.Mark(fmt.Errorf("there is no version %d; the latest is %d", version, u.snapshot.Version))
	}
	c, err := opened.ReadCommit(ctx, version)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("version %d has been cleaned from the log, so it cannot be undone", version)
	}
	if err != nil {
		return err
	}
	if !isRewrite(c) {
		return undo.NotARewrite(fmt.Sprintf("version %d", version))
	}
	before, err := opened.StateAt(ctx, version-1)
	if err == nil {
		before, err = before.Verify(ctx)
	}
	if err != nil {
		return fmt.Errorf("version %d cannot be undone without the one before it: %w", version, err)
	}
	columns, err := deltaschema.Of(before)
	if err != nil {
		return err
	}
	inputs, outputs, err := u.filesOf(ctx, pastRewrite{Commit: c, before: before})
	if err != nil {
		return err
	}
	u.before[version] = before
	u.result.Sorted = u.result.Sorted || isSort(c)
	u.result.Bins = append(u.result.Bins, undo.Group(columns, version, inputs, outputs, detailsOf(c).Tags[binlist.Key])...)
	return nil
}

// filesOf takes the inputs from the version before the commit, since a remove has neither statistics nor tags.
func (u *undoer) filesOf(ctx context.Context, r pastRewrite) (inputs, outputs []*table.File, _ error) {
	removed := map[dv.Key]bool{}
	for i := range r.Files {
		action := &r.Files[i]
		if action.Kind == delta.Add {
			outputs = append(outputs, u.fileOf(action))
		} else {
			removed[keyOf(action)] = true
		}
	}
	err := r.before.Replay(ctx, delta.Details, func(action *delta.FileAction) error {
		if removed[keyOf(action)] {
			file := u.fileOf(action)
			inputs = append(inputs, file)
			u.additions[file] = commit.Addition(file, action)
		}
		return nil
	})
	if err == nil && len(inputs) != len(removed) {
		err = fmt.Errorf("version %d removes files that the version before it does not have; `maintainer check` looks for damage", r.Version)
	}
	// A replay gives the newest first, and readers that go by the log's order should find the rows as they were.
	slices.Reverse(inputs)
	return inputs, outputs, err
}

func keyOf(action *delta.FileAction) dv.Key {
	return dv.KeyOf(string(action.Path), action.DeletionVector)
}

func (u *undoer) fileOf(action *delta.FileAction) *table.File {
	rows := int64(table.Null)
	if recorded, err := commit.ParseStats(string(action.Stats)); err == nil && recorded.NumRecords != nil {
		rows = *recorded.NumRecords
	}
	return u.builder.Build(&table.FileRecord{
		Path:                    action.Path,
		Size:                    action.Size,
		ModificationTime:        action.ModificationTime,
		Rows:                    rows,
		PartitionValues:         action.PartitionValues,
		DeletionVector:          action.DeletionVector,
		BaseRowID:               action.BaseRowID,
		DefaultRowCommitVersion: action.DefaultRowCommitVersion,
		ClusteringProvider:      action.ClusteringProvider,
	})
}

// readLaterCommits looks at each commit after the rewrite's first once.
func (u *undoer) readLaterCommits(ctx context.Context) error {
	unseen := int(u.snapshot.Version - u.seenThrough)
	u.seenThrough = u.snapshot.Version
	return u.snapshot.Recent(ctx, unseen, func(c *delta.Commit) (goOn bool) {
		u.wasErased = u.wasErased || erasing.IsMarker(c)
		u.vacuumRetention = min(u.vacuumRetention, retentionNamedBy(c))
		undone := provenance.Of(c.Info).Parameter(undoneParameter)
		if isOurs(c, undoOperation) && undo.IsListed(undone, u.result.Versions[0]) {
			u.result.WasUndone = true
		}
		return true
	})
}

// retentionNamedBy is forever, unless the commit starts another engine's vacuum with a retention of its own.
func retentionNamedBy(c *delta.Commit) time.Duration {
	if c.Info.Operation != "VACUUM START" {
		return units.Forever
	}
	millis, err := strconv.ParseInt(provenance.Of(c.Info).Parameter("specifiedRetentionMillis"), 10, 64)
	if err != nil {
		return units.Forever
	}
	return time.Duration(min(millis, units.Forever.Milliseconds())) * time.Millisecond
}
