package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/maintainer/maintainer/internal/deltalog/erasing"
	"github.com/maintainer/maintainer/internal/deltalog/logdir"
	"github.com/maintainer/maintainer/internal/deltalog/ratified"
	"github.com/maintainer/maintainer/internal/store/tempname"
	"github.com/maintainer/maintainer/internal/text/units"
)

// A logFile is a file to delete, by its name under the table's root.
type logFile struct {
	name string
	size int64
}

func namesOf(files []logFile) []string {
	var names []string
	for _, file := range files {
		names = append(names, file.name)
	}
	return names
}

// expiredFiles are what can go once the log starts at some version.
type expiredFiles struct {
	oldCommits []logFile

	// recentCommits are young enough for a running job to build on.
	recentCommits []logFile
	others        []logFile
}

func (e expiredFiles) isEmpty() bool {
	return len(e.oldCommits)+len(e.recentCommits)+len(e.others) == 0
}

// inOrder returns the files in the order in which they are deleted.
func (e expiredFiles) inOrder() []logFile {
	return slices.Concat(e.oldCommits, e.recentCommits, e.others)
}

// A collector finds the files that can go once the log begins at start.
type collector struct {
	*cleaner
	start int64

	// dayAgo is the last midnight that is at least a day ago. A later file may still be in use.
	dayAgo time.Time
	found  expiredFiles
}

func (c *cleaner) midnightADayAgo() time.Time {
	return c.state.Table.Clock.Now().Add(-units.Day).UTC().Truncate(units.Day)
}

func (c *cleaner) collect(ctx context.Context, start int64) (expiredFiles, error) {
	finder := collector{cleaner: c, start: start, dayAgo: c.midnightADayAgo()}
	var err error
	if erasing.IsOn(ctx) {
		err = finder.collectErasedCommits(ctx)
	} else {
		err = finder.collectCommits()
	}
	if err != nil {
		return expiredFiles{}, err
	}
	if err := finder.collectCompanions(); err != nil {
		return expiredFiles{}, err
	}
	if err := finder.collectStaged(ctx); err != nil {
		return expiredFiles{}, err
	}
	err = finder.collectSidecars(ctx)
	return finder.found, err
}

// isExpired includes a compaction that begins at the start, since no reader would begin before that.
func (c *collector) isExpired(f logdir.File) bool {
	isEarlier := f.Kind != logdir.Other && f.Version < c.start
	return isEarlier || f.Kind == logdir.Compaction && f.Version == c.start
}

func (c *collector) collectCommits() error {
	var commits []logFile
	old := 0
	for _, f := range c.listing {
		if f.Kind != logdir.Commit || !c.isExpired(f) {
			continue
		}
		info, err := f.Info()
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return err
		}
		commits = append(commits, logFile{name: f.Path(), size: info.Size()})
		if info.ModTime().Before(c.dayAgo) {
			old = len(commits)
		}
	}
	c.found.oldCommits = commits[:old]
	c.found.recentCommits = commits[old:]
	return nil
}

// collectCompanions finds the expired versions' other files, and temporary files that were left behind.
func (c *collector) collectCompanions() error {
	expired := map[string]bool{}
	for _, f := range c.listing {
		if !c.isExpired(f) {
			continue
		}
		expired[f.Name()] = true
		if f.Kind == logdir.Commit {
			continue
		}
		if err := c.add(f.Path(), f, anyAge); err != nil {
			return err
		}
	}
	for _, f := range c.listing {
		var err error
		if owner, ok := hadoopChecksumOwner(f.Name()); ok && expired[owner] {
			err = c.add(f.Path(), f, anyAge)
		} else if tempname.Is(f.Name()) {
			err = c.add(f.Path(), f, dayOld)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// hadoopChecksumOwner returns NAME for .NAME.crc, which Hadoop keeps beside each file on a disk.
func hadoopChecksumOwner(name string) (string, bool) {
	hidden, isChecksum := strings.CutSuffix(name, ".crc")
	owner, isHidden := strings.CutPrefix(hidden, ".")
	return owner, isChecksum && isHidden
}

// collectStaged finds the copies that writers made on their way to a commit.
// Up to the log's new start every version is in place, so nobody needs them to
// finish one. A DynamoDB lock's entry names its copy for a day, so young ones stay.
// So do those that a catalog still names.
func (c *collector) collectStaged(ctx context.Context) error {
	for _, folder := range []string{logdir.StagedCommits, logdir.LockedCommits} {
		entries, err := c.state.Table.Store.List(ctx, folder, "")
		if err != nil {
			return err
		}
		for _, entry := range entries {
			version, isStaged := logdir.StagedVersion(entry)
			if !isStaged || version > c.start || ratified.Of(c.state.Table.Store).Needs(version) {
				continue
			}
			if err := c.add(folder+"/"+entry.Name(), entry, dayOld); err != nil {
				return err
			}
		}
	}
	return nil
}

// collectSidecars spares young ones, whose checkpoint may still be on its way.
// It spares all of them where a checkpoint that stays cannot be read, since that may need any.
func (c *collector) collectSidecars(ctx context.Context) error {
	sidecars, err := c.state.Table.Store.List(ctx, logdir.Sidecars, "")
	if err != nil || len(sidecars) == 0 {
		return err
	}
	needed, isKnown := c.sidecarsNamedIn(ctx, c.listing.Without(func(f logdir.File) bool { return f.Version < c.start }))
	if !isKnown {
		return ctx.Err()
	}
	for _, entry := range sidecars {
		if entry.IsDir() || needed.covers(entry.Name()) {
			continue
		}
		if err := c.add(logdir.Sidecars+"/"+entry.Name(), entry, dayOld); err != nil {
			return err
		}
	}
	return nil
}

// A sidecarSet holds names within the sidecars' folder.
type sidecarSet map[string]bool

func (s sidecarSet) covers(name string) bool {
	owner, _ := hadoopChecksumOwner(name)
	return s[name] || s[owner]
}

// sidecarsNamedIn warns and returns false where one of a listing's checkpoints cannot be read.
func (c *cleaner) sidecarsNamedIn(ctx context.Context, listing logdir.Listing) (_ sidecarSet, isKnown bool) {
	named := sidecarSet{}
	for _, f := range listing {
		if !f.Kind.MayHaveSidecars() {
			continue
		}
		names, err := c.state.Table.Sidecars(ctx, f.Path())
		if ctx.Err() != nil {
			return nil, false
		}
		if err != nil {
			c.warn(fmt.Sprintf("no sidecar was deleted, since %s cannot be read and may need any of them; "+
				"they go once it can be read, or has expired (%v)", f.Path(), err))
			return nil, false
		}
		for _, name := range names {
			named[path.Base(name)] = true
		}
	}
	return named, true
}

// minAge says how old a file must be to go.
type minAge bool

const (
	anyAge minAge = false
	dayOld minAge = true
)

// add takes a file other than a commit, if it is still there and old enough.
func (c *collector) add(name string, entry fs.DirEntry, age minAge) error {
	info, err := entry.Info()
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if age == anyAge || info.ModTime().Before(c.dayAgo) {
		c.found.others = append(c.found.others, logFile{name: name, size: info.Size()})
	}
	return nil
}
