// Package deletes applies Iceberg's delete files: position deletes, deletion
// vectors and equality deletes. An Index says from the manifests alone which
// of them may match a data file. A Reader finds the rows that they delete.
package deletes

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/maintainer/maintainer/internal/iceberg/icetable"
	"github.com/maintainer/maintainer/internal/iceberg/manifests"
	"github.com/maintainer/maintainer/internal/parallel"
	"github.com/maintainer/maintainer/internal/table"
)

// An Index is the live delete files of one snapshot. It is safe for concurrent use.
type Index struct {
	*layout
	files []*File

	// own has the vectors and the position deletes of single data files, in the order of their owners.
	own []*File

	// groups has the other files by partition, and under "" those that apply to every partition.
	groups map[string][]*group

	// keyColumns are the fields that any equality delete is keyed on, in order.
	keyColumns []int

	// byManifest spares a later index the manifests that it shares with this one.
	byManifest map[string][]*File
}

// Load reads those of a snapshot's manifests that list delete files.
func Load(ctx context.Context, state *icetable.State, list []manifests.Manifest) (*Index, error) {
	return new(Index).LoadNext(ctx, state, list)
}

// LoadNext is Load for a later snapshot of the same table. It reads only the manifests that are new.
func (x *Index) LoadNext(ctx context.Context, state *icetable.State, list []manifests.Manifest) (*Index, error) {
	next := &Index{layout: newLayout(state)}
	var known map[string][]*File
	if len(x.files) > 0 && x.ReadsLike(state) {
		known = x.byManifest
	}
	list = slices.DeleteFunc(slices.Clone(list), func(manifest manifests.Manifest) bool {
		return manifest.ManifestContent() == iceberg.ManifestContentData
	})
	listed := make([][]*File, len(list))
	err := parallel.Each(ctx, len(list), manifests.AtOnce(state.Table, list), func(ctx context.Context, i int) (err error) {
		if files, isKnown := known[list[i].FilePath()]; isKnown {
			listed[i] = files
			return nil
		}
		listed[i], err = next.readManifest(ctx, list[i])
		return err
	})
	if err != nil {
		return nil, err
	}
	next = next.with(slices.Concat(listed...))
	next.byManifest = map[string][]*File{}
	rest := next.files
	for i, manifest := range list {
		next.byManifest[manifest.FilePath()] = rest[:len(listed[i])]
		rest = rest[len(listed[i]):]
	}
	return next, nil
}

// readManifest keeps the files in one allocation, and their paths in another.
// Made one by one among the garbage of decoding, they would hold on to far more memory.
func (x *Index) readManifest(ctx context.Context, manifest manifests.Manifest) ([]*File, error) {
	var read []File
	var paths []byte
	err := manifests.Read(ctx, x.state.Table, manifest, manifests.WithBounds, func(entry manifests.Entry) error {
		f, err := x.newFile(entry)
		if err != nil {
			return err
		}
		read = append(read, *f)
		paths = append(paths, f.path...)
		return nil
	})
	if err != nil {
		return nil, err
	}
	kept := slices.Clone(read)
	rest := table.PackedPath(paths)
	files := make([]*File, len(kept))
	for i := range kept {
		length := len(kept[i].path)
		kept[i].path = rest[:length]
		rest = rest[length:]
		files[i] = &kept[i]
	}
	return files, nil
}

// with returns an index of other files, for the same metadata.
func (x *Index) with(files []*File) *Index {
	type groupKey struct {
		kind               Kind
		partition, columns string
		hasObstacle        bool
	}
	made := &Index{layout: x.layout, files: files, groups: map[string][]*group{}}
	shared := map[groupKey][]*File{}
	keyColumns := map[int]bool{}
	for _, f := range files {
		if f.hasOwner() {
			made.own = append(made.own, f)
			continue
		}
		key := groupKey{kind: f.Kind, partition: f.partition, columns: fmt.Sprint(f.columns), hasObstacle: f.obstacle != nil}
		shared[key] = append(shared[key], f)
		for _, id := range f.columns {
			keyColumns[id] = true
		}
	}
	slices.SortFunc(made.own, func(a, b *File) int { return compareOwner(a, b.owner) })
	for key, members := range shared {
		made.groups[key.partition] = append(made.groups[key.partition], newGroup(members))
	}
	delete(keyColumns, pathField)
	made.keyColumns = slices.Sorted(maps.Keys(keyColumns))
	return made
}

func compareOwner(f *File, owner pathHash) int { return slices.Compare(f.owner[:], owner[:]) }

// OwnedBy returns the vectors and position deletes that are for one path alone. Callers only read the list.
func (x *Index) OwnedBy(path string) []*File {
	owner := hashOf(path)
	first, _ := slices.BinarySearchFunc(x.own, owner, compareOwner)
	end := first
	for end < len(x.own) && x.own[end].owner == owner {
		end++
	}
	return x.own[first:end]
}

// Files are the live delete files. Callers only read the list.
func (x *Index) Files() []*File { return x.files }

// CountIn is how many live files were read from one of the snapshot's delete manifests.
func (x *Index) CountIn(manifest manifests.Manifest) int64 {
	return int64(len(x.byManifest[manifest.FilePath()]))
}

// Detail is how much of a data file's entry Cover can use.
func (x *Index) Detail() manifests.Detail {
	if len(x.keyColumns) > 0 {
		return manifests.WithBounds
	}
	return manifests.Bare
}

// Estimate sets the Possible of each data file. It must be given all that Cover has returned.
func (x *Index) Estimate(all []*Data) {
	shares := map[*Data]float64{}
	for g, data := range x.byGroup(all) {
		// Each file's records are spread evenly over the rows that it may match.
		perRowBefore := make([]float64, len(g.files)+1)
		for i, rows := range g.rowsUnder(data) {
			perRowBefore[i+1] = perRowBefore[i] + float64(max(g.files[i].Records, 0))/float64(max(rows, 1))
		}
		for _, d := range data {
			for r := range g.runsFor(d) {
				shares[d] += float64(d.Rows) * (perRowBefore[r.end] - perRowBefore[r.first])
			}
		}
	}
	for d, share := range shares {
		d.Possible = d.Known + max(int64(math.Round(share)), 1)
	}
}

// byGroup returns the data files that each group may match.
func (x *Index) byGroup(data []*Data) map[*group][]*Data {
	matched := map[*group][]*Data{}
	for _, d := range data {
		for _, g := range x.coverOf(d).groups {
			matched[g] = append(matched[g], d)
		}
	}
	return matched
}
