package planner

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/cube"
	"github.com/maintainer/maintainer/internal/schema"
	"github.com/maintainer/maintainer/internal/units"
	"github.com/maintainer/maintainer/policies"
)

// cubeBytes bounds one sort, and so the disk that it spills to and the work
// that a conflict can cost.
const cubeBytes = 4 * units.GiB

// Cluster plans to sort the files that are in no cube of the policy's columns.
func Cluster(r Request) (Rewrite, error) {
	if r.Snapshot.Protocol.Has("clustering") {
		return Rewrite{}, fmt.Errorf("%w: the table has the feature clustering, so its own keys decide its order; "+
			"use compact, which leaves its clustered files alone", delta.ErrRefused)
	}
	partitions, columns, err := r.partitions(r.Policy.Compact.Where)
	if err != nil {
		return Rewrite{}, err
	}
	keys, err := columns.SortKeys(r.Policy.ZOrder.By)
	if err != nil {
		return Rewrite{}, policies.Invalid(err)
	}
	plan, layout := Rewrite{Request: r}, cube.NewLayout(keys, r.Policy.ZOrder.Curve)
	unsorted := 0
	for _, p := range partitions {
		files, cubes := r.sortOut(p, layout)
		if len(files) == 0 {
			continue
		}
		unsorted += len(files)
		files = absorb(files, cubes)
		byArrival(files)
		for _, run := range split(files, max(cubeBytes, 8*r.Policy.Compact.TargetBytes)) {
			plan.Bins = append(plan.Bins, Bin{Partition: p.label, Files: run, Required: true})
		}
	}
	switch by := names(keys); {
	case len(plan.Bins) == 0:
		plan.Reason = "every file is clustered by " + by
	case r.Full:
		plan.Reason = "every file was asked for, by " + by
	default:
		plan.Reason = fmt.Sprintf("%s not clustered by %s", units.Count(unsorted, "file"), by)
	}
	return plan.checked()
}

func names(keys []*schema.Field) string {
	var paths []string
	for _, key := range keys {
		paths = append(paths, key.Path())
	}
	return strings.Join(paths, ", ")
}

// sortOut parts the files that need sorting from the cubes that are in order.
func (r Request) sortOut(p *partition, layout cube.Layout) (unsorted []*delta.File, cubes [][]*delta.File) {
	places := map[string]int{}
	for _, f := range p.files {
		switch id, sortedBy := cube.Of(f); {
		case f.ClusteringProvider() != "" && !r.Full:
		case id == "" || sortedBy != layout || r.Full:
			unsorted = append(unsorted, f)
		default:
			if _, known := places[id]; !known {
				places[id], cubes = len(cubes), append(cubes, nil)
			}
			cubes[places[id]] = append(cubes[places[id]], f)
		}
	}
	return unsorted, cubes
}

// absorb adds the cubes that are no larger than what is being sorted anyway,
// and a lone tiny file. A byte is then rewritten only when its cube doubles,
// and cubes stay few.
func absorb(files []*delta.File, cubes [][]*delta.File) []*delta.File {
	slices.SortStableFunc(cubes, func(a, b []*delta.File) int { return cmp.Compare(sizeOf(a), sizeOf(b)) })
	size := sizeOf(files)
	for _, other := range cubes {
		more := sizeOf(other)
		if more <= size && size+more <= cubeBytes || len(other) == 1 && more < tinyBytes {
			files, size = append(files, other...), size+more
		}
	}
	return files
}
