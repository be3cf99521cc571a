package planner

import (
	"slices"

	"github.com/maintainer/maintainer/internal/rewrite/cube"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/internal/text/units"
)

// A file is far above the target at twice its size. There is room for a footer
// beside a tiny target, or what a rewrite wrote would be split again and again.
const (
	targetsPerLargeFile = 2
	footerRoomBytes     = 64 * units.KiB
)

// isOutdated reports whether a file is to be brought up to the policy. One that names
// another engine as its clustering provider is left, since a rewrite would lose that engine's tags.
func (r *Request) isOutdated(f *table.File) bool {
	if !r.Policy.Compact.Outdated || cube.IsAnothers(f) {
		return false
	}
	canBeSplit := f.Rows() != 1
	isLarge := f.Size() > targetsPerLargeFile*r.Policy.Compact.TargetBytes+footerRoomBytes
	return r.Outdated[f] || isLarge && canBeSplit
}

// withOutdatedCubes has a sort on demand take the whole of each cube with an outdated
// file. A pass leaves those files to its compaction, which keeps them in their cubes.
func (r Request) withOutdatedCubes(unsorted []*table.File, cubes [][]*table.File) ([]*table.File, [][]*table.File) {
	if r.Pass {
		return unsorted, cubes
	}
	var current [][]*table.File
	for _, files := range cubes {
		if slices.ContainsFunc(files, r.isOutdated) {
			unsorted = append(unsorted, files...)
		} else {
			current = append(current, files)
		}
	}
	return unsorted, current
}
