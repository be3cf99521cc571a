// Package manifest keeps a table's symlink manifests true. Presto, Athena and
// others read those in place of the log, and would lose rows once vacuum
// deletes the files that a stale one names.
package manifest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/deltalog/deltaschema"
	"github.com/maintainer/maintainer/internal/deltalog/logpath"
	"github.com/maintainer/maintainer/internal/parallel"
	"github.com/maintainer/maintainer/internal/store/address"
	"github.com/maintainer/maintainer/internal/store/storekit"
	"github.com/maintainer/maintainer/storage"
)

const (
	folder   = "_symlink_format_manifest"
	fileName = "manifest"

	// maxRounds is how often the manifests are written again for commits that came meanwhile.
	maxRounds = 5

	requestsAtOnce = 8
)

// Enabled reports whether the table asks its writers to keep manifests.
func Enabled(state *delta.State) bool {
	return state.Metadata.Flag("delta.compatibility.symlinkFormatManifest.enabled", false)
}

// Update rewrites the manifests that are out of date, in the given partitions
// or with nil in all. It then looks at the log again, since it may have
// overwritten a newer writer's manifest. It moves the snapshot on.
func Update(ctx context.Context, snapshot *delta.Snapshot, partitions []*delta.Partition) error {
	for range maxRounds {
		if !Enabled(&snapshot.State) {
			return nil
		}
		version := snapshot.Version
		if err := write(ctx, snapshot, partitions); err != nil {
			return fmt.Errorf("update the symlink manifests: %w", err)
		}
		if err := snapshot.Refresh(ctx); err != nil || snapshot.Version == version {
			return err
		}
	}
	// A writer this busy will soon replace them itself.
	return nil
}

func write(ctx context.Context, snapshot *delta.Snapshot, partitions []*delta.Partition) error {
	contents, err := contentsOf(ctx, snapshot, partitions)
	if err != nil {
		return err
	}
	names := slices.Sorted(maps.Keys(contents))
	return parallel.Each(ctx, len(names), requestsAtOnce, func(ctx context.Context, i int) error {
		return writeOne(ctx, snapshot.Table.Store, names[i], contents[names[i]])
	})
}

// contentsOf returns the locations that each of the partitions' manifests should hold, by its name.
func contentsOf(ctx context.Context, snapshot *delta.Snapshot, partitions []*delta.Partition) (map[string][]string, error) {
	columns, err := deltaschema.Of(&snapshot.State)
	if err != nil {
		return nil, err
	}
	names := map[*delta.Partition]string{}
	nameOf := func(partition *delta.Partition) string {
		if names[partition] == "" {
			names[partition] = path.Join(folder, deltaschema.PartitionFolder(columns, partition), fileName)
		}
		return names[partition]
	}
	store := snapshot.Table.Store
	contents := map[string][]string{}
	for _, partition := range partitions {
		contents[nameOf(partition)] = nil
	}
	wantsAll := partitions == nil
	if wantsAll {
		// A manifest's partition may have no files left.
		existing, err := findAll(ctx, store, folder)
		if err != nil {
			return nil, err
		}
		for _, name := range existing {
			contents[name] = nil
		}
	}
	for _, file := range snapshot.Files {
		name := nameOf(file.Partition())
		if _, wanted := contents[name]; !wanted && !wantsAll {
			continue
		}
		if file.DeletionVector() != nil {
			return nil, fmt.Errorf("%s has deleted rows, which a manifest cannot express; run `maintainer purge`", file.Path())
		}
		contents[name] = append(contents[name], hadoopPath(store.Location(), file.Path()))
	}
	return contents, nil
}

// findAll names the manifests in and below a folder.
func findAll(ctx context.Context, store storage.Store, dir string) ([]string, error) {
	entries, err := store.List(ctx, dir, "")
	if err != nil {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		if entry.IsDir() {
			below, err := findAll(ctx, store, name)
			if err != nil {
				return nil, err
			}
			names = append(names, below...)
		} else if entry.Name() == fileName {
			names = append(names, name)
		}
	}
	return names, nil
}

// hadoopPath spells a file's location as Spark's manifests do.
func hadoopPath(root, uri string) string {
	location, inside := logpath.Resolve(root, uri)
	if inside {
		location = root + "/" + location
	}
	if local, ok := address.LocalPath(location); ok {
		return "file:" + local
	}
	return location
}

// writeOne leaves a true manifest alone. It deletes that of an empty partition, and empties that of an unpartitioned table.
func writeOne(ctx context.Context, store storage.Store, name string, files []string) error {
	old, err := store.Read(ctx, name, nil)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	slices.Sort(files)
	listed := slices.Sorted(strings.SplitSeq(string(bytes.TrimSpace(old)), "\n"))
	if len(files) > 0 && slices.Equal(listed, files) {
		return nil
	}
	if len(files) == 0 && path.Dir(name) != folder {
		return store.Delete(ctx, []string{name})
	}
	var text []byte
	for _, file := range files {
		text = append(text, file...)
		text = append(text, '\n')
	}
	return storekit.WriteFile(ctx, store, name, text)
}

// Is reports whether a name under the table's root lies among the manifests.
func Is(name string) bool { return strings.HasPrefix(name, folder+"/") }
