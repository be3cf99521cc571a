package deltaerase

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/deltalog/logdir"
	"github.com/maintainer/maintainer/internal/deltalog/logpath"
	"github.com/maintainer/maintainer/internal/deltalog/manifest"
	"github.com/maintainer/maintainer/internal/deltalog/presence"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/operate/erase"
	"github.com/maintainer/maintainer/internal/parallel"
)

const oldLog = "it is a part of the log from before the erasure"

// Check implements format.Erasure.
func (e *Erasure) Check(ctx context.Context) (reports.Findings, error) {
	log := &logCheck{Erasure: e, verdicts: map[string]string{}}
	if err := log.read(ctx); err != nil {
		return reports.Findings{}, err
	}
	found, err := e.checkFiles(ctx, log.judge)
	if err != nil || !e.hasBegun {
		return found, err
	}
	err = e.checkOutside(ctx, &found)
	return found, err
}

// checkFiles judges the data files itself, and leaves those of the log to judgeLog.
func (e *Erasure) checkFiles(ctx context.Context, judgeLog func(name string) (erase.Standing, string)) (reports.Findings, error) {
	files, err := erase.List(ctx, e.table.Store)
	if err != nil {
		return reports.Findings{}, err
	}
	needed, err := e.neededFiles(ctx)
	if err != nil {
		return reports.Findings{}, err
	}
	judge := func(name string) (erase.Standing, string) {
		holdsRows, isNeeded := needed[name]
		switch {
		case strings.HasPrefix(name, logdir.Dir+"/"):
			return judgeLog(name)
		case holdsRows && e.tainted[name] && e.hasBegun:
			return erase.Stale, "it is live, and has rows that were deleted; a writer may have restored it"
		case isNeeded:
			return erase.Needed, ""
		case e.known[name]:
			return erase.Stale, ""
		case manifest.Is(name) && manifest.Enabled(e.start):
			// The erasure's commit has brought them up to date.
			return erase.Needed, ""
		case strings.HasPrefix(name, "metadata/"):
			return erase.Unknown, "it is Iceberg's metadata, which its readers may need, and which may have the bounds of removed files"
		default:
			return erase.Unknown, ""
		}
	}
	survey := erase.Survey{Judge: judge, OrphanRetention: e.orphanRetention(), Now: e.table.Clock.Now()}
	found := survey.Run(files)
	err = erase.NoteState(ctx, e.table.Store, files, maps.Keys(e.known), &found)
	return found, err
}

// neededFiles has those of the start and of all later commits. It is false for a file of deletion vectors.
func (e *Erasure) neededFiles(ctx context.Context) (map[string]bool, error) {
	needed := map[string]bool{}
	note := func(action *delta.FileAction) error {
		return presence.EachFile(e.table.Store.Location(), action, func(file presence.File) { needed[file.Name] = !file.IsVector })
	}
	// The state may have been read from commits that are gone by now.
	start, err := e.table.StateAt(ctx, e.start.Version)
	if err != nil {
		return nil, err
	}
	if err := start.Replay(ctx, 0, note); err != nil {
		return nil, err
	}
	latest, err := e.table.State(ctx)
	if err != nil {
		return nil, err
	}
	err = latest.History(ctx, start.Version+1, latest.Version, func(_ int64, action *delta.FileAction) error { return note(action) })
	return needed, err
}

func (e *Erasure) checkOutside(ctx context.Context, found *reports.Findings) error {
	if len(e.outside) == 0 {
		return nil
	}
	needed, err := e.neededFiles(ctx)
	if err != nil {
		return err
	}
	removed := slices.DeleteFunc(slices.Collect(maps.Keys(e.outside)), func(uri string) bool {
		name, _ := logpath.Resolve(e.table.Store.Location(), uri)
		return needed[name]
	})
	return erase.NoteOutside(ctx, presence.FinderOf(e.table), removed, found)
}

// A logCheck reads every file of the log that could still tell of the erased history.
type logCheck struct {
	*Erasure

	// verdicts say, for each file that was looked at, why it is stale, or "" where it is not.
	verdicts map[string]string

	// livePartitions are those whose values are no secret. They are read when first needed.
	livePartitions map[string]bool
}

func (c *logCheck) judge(name string) (erase.Standing, string) {
	reason, wasSeen := c.verdicts[name]
	version, hasVersion := versionIn(name)
	// A sidecar may outlive the version in its name, and goes by the checkpoints that name it.
	hasVersion = hasVersion && path.Dir(name) != logdir.Sidecars
	switch {
	case reason != "":
		return erase.Stale, reason
	case wasSeen, name == logdir.LastCheckpoint, name == logdir.LastVacuum:
		return erase.Needed, ""
	case hasVersion && version >= c.start.Version:
		return erase.Needed, ""
	case hasVersion:
		return erase.Stale, oldLog
	default:
		return erase.Unknown, ""
	}
}

// versionIn finds the version that begins the name of a file in the log, or of a copy of one.
func versionIn(name string) (int64, bool) {
	digits, _, _ := strings.Cut(path.Base(name), ".")
	return logdir.CommitVersion(logdir.Dir + "/" + digits + ".json")
}

func (c *logCheck) read(ctx context.Context) error {
	listing, err := logdir.List(ctx, c.table.Store, 0)
	if err != nil {
		return err
	}
	var mu sync.Mutex
	err = parallel.Each(ctx, len(listing), commitsAtOnce, func(ctx context.Context, i int) error {
		file := listing[i]
		if file.Kind != logdir.Commit || file.Version >= c.start.Version || !c.hasBegun {
			return nil
		}
		old, err := c.table.ReadCommit(ctx, file.Version)
		if err == nil && isBlank(old) {
			mu.Lock()
			defer mu.Unlock()
			c.verdicts[file.Path()] = ""
		}
		// A commit that cannot be read stays stale, unless it has gone.
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	for _, file := range listing {
		if file.Kind.IsCheckpoint() && file.Version >= c.start.Version {
			if err := c.readCheckpointFile(ctx, file.Path()); err != nil {
				return err
			}
		}
	}
	return c.judgeUnnamedSidecars(ctx)
}

// readCheckpointFile goes by the actions that a file stores, and not by those that a reader would use.
func (c *logCheck) readCheckpointFile(ctx context.Context, name string) error {
	if _, wasRead := c.verdicts[name]; wasRead {
		return nil
	}
	var suspects []string
	hasBounds := false
	contents, err := c.table.ReadLogFile(ctx, name, func(action *delta.FileAction) error {
		if c.tainted[c.nameOf(action)] {
			hasBounds = hasBounds || bytes.Contains(action.Stats, []byte("Values"))
			suspects = append(suspects, partitionOf(action))
		}
		return nil
	})
	if err == nil && len(suspects) > 0 {
		err = c.readLivePartitions(ctx)
	}
	if err != nil {
		return err
	}
	c.verdicts[name] = ""
	if hasBounds || slices.ContainsFunc(suspects, func(partition string) bool { return !c.livePartitions[partition] }) {
		c.verdicts[name] = "it is a checkpoint that has the bounds or the partition of a removed file"
	}
	for _, sidecar := range contents.Sidecars {
		if err := c.readCheckpointFile(ctx, logdir.Sidecars+"/"+path.Base(sidecar)); err != nil {
			return err
		}
	}
	return nil
}

func partitionOf(action *delta.FileAction) string {
	if len(action.PartitionValues) == 0 {
		// A tombstone may leave its values out, and its folder then still has them.
		folder := path.Dir(string(action.Path))
		if strings.Contains(folder, "=") {
			return folder
		}
		return ""
	}
	// A map of strings can always be encoded, and its keys come in order.
	text, _ := json.Marshal(action.Partition().Values)
	return string(text)
}

func (c *logCheck) readLivePartitions(ctx context.Context) error {
	if c.livePartitions != nil {
		return nil
	}
	c.livePartitions = map[string]bool{"": true}
	start, err := c.table.StateAt(ctx, c.start.Version)
	if err != nil {
		return err
	}
	return start.Replay(ctx, 0, func(add *delta.FileAction) error {
		c.livePartitions[partitionOf(add)] = true
		c.livePartitions[path.Dir(string(add.Path))] = true
		return nil
	})
}

// judgeUnnamedSidecars leaves unknown only those that may be on their way to a later checkpoint.
func (c *logCheck) judgeUnnamedSidecars(ctx context.Context) error {
	entries, err := c.table.Store.List(ctx, logdir.Sidecars, "")
	if err != nil || len(entries) == 0 {
		return err
	}
	begun, err := c.table.Store.Stat(ctx, logdir.CommitName(c.start.Version))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := logdir.Sidecars + "/" + entry.Name()
		_, isNamed := c.verdicts[name]
		info, err := entry.Info()
		if !isNamed && err == nil && !strings.HasPrefix(entry.Name(), ".") && !info.ModTime().After(begun.ModTime()) {
			c.verdicts[name] = oldLog
		}
	}
	return nil
}
