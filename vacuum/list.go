package vacuum

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/maintainer/maintainer/internal/deltalog/ledger"
	"github.com/maintainer/maintainer/internal/deltalog/logpath"
	"github.com/maintainer/maintainer/internal/parallel"
	"github.com/maintainer/maintainer/internal/store/tempname"
	"github.com/maintainer/maintainer/internal/sweep"
	"github.com/maintainer/maintainer/internal/table/schema"
)

const changeFolder = "_change_data"

// entriesAtOnce is how many names of a listing are looked up together.
const entriesAtOnce = 256

// clockSkew is how far ahead of ours a writer's or a store's clock may be.
const clockSkew = time.Hour

// isOurs reports whether only a Delta writer can have made a file, and no version ever lists it as live.
func isOurs(name string) bool {
	return strings.HasPrefix(name, changeFolder+"/") || tempname.Is(path.Base(name))
}

// hiddenRule tells which names belong to others. It holds the prefixes of the
// partition folders, which may begin with an underscore too.
type hiddenRule []string

func newHiddenRule(columns *schema.Schema) hiddenRule {
	var prefixes hiddenRule
	for _, f := range columns.Partitions {
		prefixes = append(prefixes, f.Physical+"=", strings.TrimSuffix(logpath.PartitionFolder(f.Physical, "x"), "x"))
	}
	return prefixes
}

func (h hiddenRule) hides(dir, name string) bool {
	switch {
	case name == "":
		return true
	case dir == "" && name == "metadata":
		// That folder is Iceberg's, even after UniForm was switched off.
		return true
	case name[0] != '_' && name[0] != '.', name == changeFolder, tempname.Is(name):
		return false
	default:
		isPartition := slices.ContainsFunc(h, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
		return !isPartition
	}
}

// A folder is one that is still to be listed. The zero value is the table's root.
type folder struct {
	name  string
	entry fs.DirEntry
}

func (f folder) isRoot() bool { return f.entry == nil }

// list walks the table a level at a time, and finds the files that are old
// enough and that the ledger does not keep.
func (v *vacuum) list(ctx context.Context) error {
	l := lister{vacuum: v, nextLevel: []folder{{}}}
	for len(l.nextLevel) > 0 {
		level := l.nextLevel
		l.nextLevel = nil
		err := parallel.Each(ctx, len(level), concurrency, func(ctx context.Context, i int) error {
			return l.visit(ctx, level[i])
		})
		if err != nil {
			return err
		}
	}
	return nil
}

type lister struct {
	*vacuum

	// mu guards nextLevel, and the vacuum's lists and its ledger too.
	mu        sync.Mutex
	nextLevel []folder
}

func (l *lister) visit(ctx context.Context, dir folder) error {
	entries, err := l.state.Table.Store.List(ctx, dir.name, "")
	if err != nil {
		return fmt.Errorf("list %s/: %w", dir.name, err)
	}
	tenants, err := l.tenantsOf(ctx, dir.name, entries)
	if err != nil {
		return err
	}
	if dir.isRoot() {
		l.rootTenants = tenants
	} else if len(tenants) > 0 {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.noteForeignFolder(dir.name, tenants[0])
		return nil
	}
	unkept, folders := l.sortOut(dir.name, entries)
	found, overdue, err := l.oldEnough(unkept, sweep.ChecksumsIn(entries))
	if err != nil {
		return err
	}
	losesAllFiles := len(namesOf(found))+folders == len(entries)
	emptied := !dir.isRoot() && losesAllFiles && l.isIdle(dir)

	l.mu.Lock()
	defer l.mu.Unlock()
	l.candidates = append(l.candidates, found...)
	l.result.Overdue = append(l.result.Overdue, overdue...)
	if emptied {
		l.emptiedFolders = append(l.emptiedFolders, dir.name)
	}
	return nil
}

// isIdle is false for a folder that was used lately, since it may be about to get a file.
func (l *lister) isIdle(dir folder) bool {
	info, err := dir.entry.Info()
	return err == nil && !info.ModTime().IsZero() && !info.ModTime().After(l.orphanCutoff)
}

// oldEnough returns the files whose own times let them go. Of the others, it
// names those that cannot be on their way to a commit.
func (l *lister) oldEnough(files []listedFile, checksums map[string]fs.DirEntry) (found []candidate, overdue []string, _ error) {
	found = make([]candidate, 0, len(files))
	for _, file := range files {
		info, err := file.entry.Info()
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, nil, err
		}
		modified := info.ModTime()
		cutoff := l.orphanCutoff
		if file.tracked {
			cutoff = l.cutoff
		}
		if modified.After(cutoff) {
			if file.tracked || modified.After(l.now.Add(clockSkew)) {
				overdue = append(overdue, file.name)
			}
			continue
		}
		file.size = info.Size()
		if checksum := checksums[file.entry.Name()]; checksum != nil {
			if info, err := checksum.Info(); err == nil {
				file.hasChecksum = true
				file.checksumSize = info.Size()
			}
		}
		found = append(found, file.candidate)
	}
	return found, overdue, nil
}

type listedFile struct {
	candidate
	entry fs.DirEntry
}

// sortOut queues the folders, and returns the files that the log does not keep.
// Links are neither followed nor deleted.
func (l *lister) sortOut(dir string, entries []fs.DirEntry) (unkept []listedFile, folders int) {
	for part := range slices.Chunk(entries, entriesAtOnce) {
		var moreFolders int
		unkept, moreFolders = l.sortOutPart(unkept, dir, part)
		folders += moreFolders
	}
	return unkept, folders
}

func (l *lister) sortOutPart(unkept []listedFile, dir string, entries []fs.DirEntry) (_ []listedFile, folders int) {
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
		if dir != "" {
			names[i] = dir + "/" + entry.Name()
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ledger.Expect(names)
	for i, entry := range entries {
		name := names[i]
		standing := l.ledger.MarkListed(name)
		if standing == ledger.Live {
			l.unlisted--
		}
		switch {
		case l.hidden.hides(dir, entry.Name()):
		case entry.IsDir():
			l.nextLevel = append(l.nextLevel, folder{name: name, entry: entry})
			folders++
		case standing <= ledger.Expired && entry.Type().IsRegular():
			file := candidate{name: name, tracked: standing == ledger.Expired}
			unkept = append(unkept, listedFile{candidate: file, entry: entry})
		}
	}
	return unkept, folders
}
