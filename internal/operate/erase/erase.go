// Package erase has the proof of an erasure for any format: a look at every
// file under a table, hidden ones too, that shares nothing with the jobs which delete.
package erase

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/parallel"
	"github.com/maintainer/maintainer/internal/schedule/tablestate"
	"github.com/maintainer/maintainer/internal/store/address"
	"github.com/maintainer/maintainer/internal/store/storekit/present"
	"github.com/maintainer/maintainer/internal/sweep"
	"github.com/maintainer/maintainer/internal/text/units"
	"github.com/maintainer/maintainer/storage"
)

// A Standing is what a table says of a file.
type Standing int

// The standings.
const (
	Unknown Standing = iota

	// Needed files belong to the history that stays, and hold no value that is erased.
	Needed

	// Stale files belong only to the history that goes.
	Stale
)

// StillThere is why a Stale file remains, where nothing more is known.
const StillThere = "it could not be deleted, or something still needs it; see the warnings"

// A Survey looks at every file under a table.
type Survey struct {
	// Judge may give the reason for which a file that is not Needed is still there. It is called for one file at a time.
	Judge func(name string) (_ Standing, reason string)

	// A file that the table does not know is left to its writer for this long.
	OrphanRetention time.Duration
	Now             time.Time
}

// A File is one that a listing has shown. A folder that holds nothing is listed too.
type File struct {
	Name     string
	Size     int64
	Modified time.Time
	IsFolder bool
}

// List returns every file under a table, in order. It follows no link.
func List(ctx context.Context, store storage.Store) ([]File, error) { return ListUnder(ctx, store, "") }

// ListUnder is List for one folder.
func ListUnder(ctx context.Context, store storage.Store, folder string) ([]File, error) {
	var mu sync.Mutex
	var files []File
	for level := []string{folder}; len(level) > 0; {
		var next []string
		err := parallel.Each(ctx, len(level), sweep.Concurrency, func(ctx context.Context, i int) error {
			found, folders, err := listFolder(ctx, store, level[i])
			mu.Lock()
			defer mu.Unlock()
			files = append(files, found...)
			next = append(next, folders...)
			return err
		})
		if err != nil {
			return nil, err
		}
		level = next
	}
	slices.SortFunc(files, func(a, b File) int { return cmp.Compare(a.Name, b.Name) })
	return files, nil
}

func listFolder(ctx context.Context, store storage.Store, folder string) (files []File, folders []string, _ error) {
	entries, err := store.List(ctx, folder, "")
	if err != nil {
		return nil, nil, fmt.Errorf("list %s/: %w", folder, err)
	}
	for _, entry := range entries {
		name := strings.TrimPrefix(folder+"/"+entry.Name(), "/")
		if entry.Name() == "" {
			continue
		}
		if entry.IsDir() {
			folders = append(folders, name)
			continue
		}
		info, err := entry.Info()
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, nil, err
		}
		files = append(files, File{Name: name, Size: info.Size(), Modified: info.ModTime()})
	}
	if len(files)+len(folders) == 0 && folder != "" {
		files = append(files, File{Name: folder, IsFolder: true})
	}
	return files, folders, nil
}

// Run sorts the files of a listing. The table must have been read after that, so that it knows every committed file.
func (s Survey) Run(files []File) (found reports.Findings) {
	inUse := foldersInUse(files)
	for _, file := range files {
		if file.IsFolder {
			if isPartitionFolder(file.Name) {
				found.Spared.Add(file.Name+"/", 0, "it is an empty folder, whose name has a partition's value")
			}
			continue
		}
		found.FilesChecked++
		switch standing, reason := s.Judge(file.Name); {
		case standing == Stale:
			found.Remaining.Add(file.Name, file.Size, cmp.Or(reason, StillThere))
		case standing == Unknown && !holdsNoValue(file):
			found.Spared.Add(file.Name, file.Size, cmp.Or(reason, s.whySpared(file)))
		case standing == Unknown && marksUnusedPartition(file, inUse):
			found.Spared.Add(file.Name, file.Size, "it holds no row, but its path has the value of a partition that has no files; delete it")
		}
	}
	return found
}

// holdsNoValue is true for markers, for Hadoop's checksums and for the state of passes, which NoteState judges.
func holdsNoValue(file File) bool {
	last := path.Base(file.Name)
	isChecksum := strings.HasPrefix(last, ".") && strings.HasSuffix(last, ".crc")
	return file.Size == 0 || isChecksum || strings.HasPrefix(file.Name, tablestate.Dir+"/")
}

// foldersInUse are those with more than markers in them, at any depth.
func foldersInUse(files []File) map[string]bool {
	inUse := map[string]bool{}
	for _, file := range files {
		if holdsNoValue(file) {
			continue
		}
		for folder := path.Dir(file.Name); isPartitionFolder(folder) && !inUse[folder]; folder = path.Dir(folder) {
			inUse[folder] = true
		}
	}
	return inUse
}

func marksUnusedPartition(marker File, inUse map[string]bool) bool {
	// EMR marks a folder by a file beside it.
	folder, isBeside := strings.CutSuffix(marker.Name, "_$folder$")
	if !isBeside {
		folder = path.Dir(marker.Name)
	}
	return isPartitionFolder(folder) && !inUse[folder]
}

func (s Survey) whySpared(file File) string {
	until := file.Modified.Add(s.OrphanRetention)
	if until.After(s.Now) {
		return "a writer may be about to commit it; a vacuum can take it from " + until.UTC().Format(time.RFC3339)
	}
	return "no commit names it, so it may have been removed long ago; run `maintainer vacuum`, and look at it if it stays"
}

func isPartitionFolder(name string) bool { return strings.Contains(name, "=") }

// DeleteEmptyFolders deletes the partitions' folders that some deleted files have left empty, since their names hold values.
func DeleteEmptyFolders(ctx context.Context, store storage.Store, deleted iter.Seq[string]) (warning string, _ error) {
	folders := map[string]bool{}
	for name := range deleted {
		for folder := path.Dir(name); isPartitionFolder(folder); folder = path.Dir(folder) {
			folders[folder] = true
		}
	}
	return sweep.DeleteEmptyFolders(ctx, store, slices.Sorted(maps.Keys(folders)))
}

// NoteOutside adds to the findings those of some files outside the table's folder that are still there.
func NoteOutside(ctx context.Context, finder present.Finder, paths []string, found *reports.Findings) error {
	slices.Sort(paths)
	findings, err := finder.Find(ctx, paths)
	for i, finding := range findings {
		if !finding.Missing {
			found.Remaining.Add(address.Redact(finder.Label(paths[i])), finding.Size,
				"it lies outside the table's folder, where nothing is deleted; erase the table that owns it, or delete it")
		}
	}
	return err
}

// ErrorOf is the error of an erasure that has left some files, of which there must be at least one.
func ErrorOf(remaining reports.NamedFiles) error {
	first := remaining.Files[0]
	return fmt.Errorf("deleted rows may remain in %s, such as %s: %s", units.Count(remaining.Count, "file"), first.Path, first.Reason)
}
