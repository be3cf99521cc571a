package querylog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/maintainer/maintainer/internal/store/address"
	"github.com/maintainer/maintainer/internal/text/units"
	"github.com/maintainer/maintainer/storage"
)

const (
	// horizon is how much older than a folder's newest file another may be. Its queries would count for a hundredth.
	horizon = 90 * units.Day

	// These bound the search of a folder that was named by mistake.
	maxFolderDepth = 8
	maxListed      = 200_000
)

// A file is one that may hold queries.
type file struct {
	store storage.Store
	name  string

	// label is its whole path, as the user would spell it.
	label    string
	size     int64
	modified time.Time
}

// A listing is the files at one path, oldest first.
type listing struct {
	path  string
	files []file
	err   *Problem
}

func listAll(ctx context.Context, paths []string, open Opener) []listing {
	var listings []listing
	seen := map[string]bool{}
	isRepeated := func(f file) bool {
		location := address.Join(f.store.Location(), f.name)
		wasSeen := seen[location]
		seen[location] = true
		return wasSeen
	}
	for _, location := range slices.Compact(slices.Sorted(slices.Values(paths))) {
		files, err := list(ctx, location, open)
		listed := listing{path: location, files: slices.DeleteFunc(files, isRepeated)}
		if err != nil {
			listed.err = &Problem{Path: address.Redact(location), IsNamed: true, Err: err}
		}
		listings = append(listings, listed)
	}
	return listings
}

func list(ctx context.Context, location string, open Opener) ([]file, error) {
	single, info := findFile(ctx, location, open)
	switch {
	// Some object stores show a folder as an empty file.
	case info != nil && info.Mode().IsRegular() && info.Size() > 0:
		return []file{single}, nil
	case info != nil && !info.IsDir() && !info.Mode().IsRegular():
		return nil, errors.New("it is a pipe or a device; save the queries in a file")
	}
	store, err := open(ctx, location)
	if err != nil {
		return nil, err
	}
	files, err := listFolder(ctx, store, location, "", nil)
	if len(files) == 0 && info != nil && !info.IsDir() {
		return []file{single}, nil
	}
	if err != nil {
		return nil, err
	}
	if len(files) == 0 && info == nil {
		return nil, errors.New("there is no such file, and no folder with files in it")
	}
	slices.SortFunc(files, func(a, b file) int { return cmp.Or(a.modified.Compare(b.modified), cmp.Compare(a.name, b.name)) })
	for len(files) > 0 && files[len(files)-1].modified.Sub(files[0].modified) > horizon {
		files = files[1:]
	}
	return files, nil
}

// findFile gives no info where the location is not to be seen from its parent, as a bucket or a prefix is not.
func findFile(ctx context.Context, location string, open Opener) (file, fs.FileInfo) {
	parent, name := path.Split(filepath.ToSlash(location))
	if name == "" || name == "." || name == ".." || strings.HasSuffix(parent, "://") {
		return file{}, nil
	}
	store, err := open(ctx, cmp.Or(parent, "."))
	if err != nil {
		return file{}, nil
	}
	info, err := store.Stat(ctx, name)
	if err != nil {
		return file{}, nil
	}
	return file{store: store, name: name, label: location, size: info.Size(), modified: info.ModTime()}, info
}

func listFolder(ctx context.Context, store storage.Store, root, folder string, files []file) ([]file, error) {
	entries, err := store.List(ctx, folder, "")
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		name := path.Join(folder, entry.Name())
		switch {
		case isIgnored(entry.Name()):
		case entry.IsDir() && strings.Count(name, "/") < maxFolderDepth:
			files, err = listFolder(ctx, store, root, name, files)
		case !entry.IsDir():
			files, err = appendFile(ctx, files, file{store: store, name: name, label: address.Join(root, name)}, entry)
		}
		if err != nil {
			return nil, err
		}
		if len(files) > maxListed {
			return nil, fmt.Errorf("it holds over %s; name the folders of recent queries", units.Count(maxListed, "file"))
		}
	}
	return files, nil
}

// isIgnored is true of checksums, markers and locks, and of the status file beside Spark's rolled logs.
func isIgnored(name string) bool {
	return strings.ContainsAny(name[:min(len(name), 1)], "._~") || strings.HasPrefix(name, "appstatus_")
}

func appendFile(ctx context.Context, files []file, f file, entry fs.DirEntry) ([]file, error) {
	info, err := entry.Info()
	// The files of a mounted ConfigMap are links.
	if err == nil && info.Mode()&fs.ModeSymlink != 0 {
		info, err = f.store.Stat(ctx, f.name)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return files, nil
	}
	if err != nil || !info.Mode().IsRegular() {
		return files, err
	}
	f.size = info.Size()
	f.modified = info.ModTime()
	return append(files, f), nil
}
