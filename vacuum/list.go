package vacuum

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/maintainer/maintainer/internal/logdir"
	"github.com/maintainer/maintainer/internal/logpath"
	"github.com/maintainer/maintainer/internal/parallel"
	"github.com/maintainer/maintainer/internal/schema"
	"github.com/maintainer/maintainer/internal/tempname"
)

const changeFolder = "_change_data"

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
	if dir == "" && name == "metadata" { // Iceberg's, even after UniForm was switched off
		return true
	}
	if name == "" || name[0] != '_' && name[0] != '.' || name == changeFolder || tempname.Is(name) {
		return name == ""
	}
	return !slices.ContainsFunc(h, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

type folder struct {
	name  string
	entry fs.DirEntry // nil for the root
}

// list walks the table a level at a time, and finds the files that are old
// enough and that the ledger does not keep.
func (v *vacuum) list(ctx context.Context) ([]candidate, error) {
	l := lister{vacuum: v}
	for level := []folder{{}}; len(level) > 0; level, l.deeper = l.deeper, nil {
		if err := parallel.Each(ctx, len(level), concurrency, func(ctx context.Context, i int) error {
			return l.visit(ctx, level[i])
		}); err != nil {
			return nil, err
		}
	}
	return l.found, nil
}

type lister struct {
	*vacuum
	mu     sync.Mutex // guards the ledger too
	deeper []folder
	found  []candidate
}

func (l *lister) visit(ctx context.Context, dir folder) error {
	entries, err := l.state.Table.Store.List(ctx, dir.name, "")
	if err != nil {
		return fmt.Errorf("list %s/: %w", dir.name, err)
	}
	if dir.entry != nil && slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == logdir.Dir }) {
		return nil // another table
	}
	unkept, folders := l.sortOut(dir.name, entries)
	var found []candidate
	for _, file := range unkept {
		info, err := file.entry.Info()
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		if modified := info.ModTime(); !modified.After(l.orphanCutoff) || file.tracked && !modified.After(l.cutoff) {
			file.size = info.Size()
			found = append(found, file.candidate)
		}
	}
	// A folder that was used lately may be about to get a file.
	emptied := dir.entry != nil && len(found)+folders == len(entries)
	if emptied {
		info, err := dir.entry.Info()
		emptied = err == nil && !info.ModTime().IsZero() && !info.ModTime().After(l.orphanCutoff)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.found = append(l.found, found...); emptied {
		l.emptied = append(l.emptied, dir.name)
	}
	return nil
}

type listedFile struct {
	candidate
	entry fs.DirEntry
}

// sortOut queues the folders, and returns the files that the log does not keep.
// Links are neither followed nor deleted.
func (l *lister) sortOut(dir string, entries []fs.DirEntry) (unkept []listedFile, folders int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, entry := range entries {
		name := entry.Name()
		if dir != "" {
			name = dir + "/" + name
		}
		switch s := l.ledger.markListed(name); {
		case l.hidden.hides(dir, entry.Name()):
		case entry.IsDir():
			l.deeper, folders = append(l.deeper, folder{name, entry}), folders+1
		case s <= expired && entry.Type().IsRegular():
			unkept = append(unkept, listedFile{candidate{name: name, tracked: s == expired}, entry})
		}
	}
	return unkept, folders
}
