package planner

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/cube"
	"github.com/maintainer/maintainer/internal/units"
)

const (
	// A pass merges files within this factor of each other, and all the tiny
	// ones, so that a large file is not rewritten to take in a few small ones.
	likeSizeFactor = 4
	tinyBytes      = units.MiB

	// A partition that was not written for this long gets one last merge.
	idleAfter = units.Day

	// A bin holds several outputs' worth, so that few are left part full; but
	// not many, since a conflict costs a whole bin.
	targetsPerBin = 4
	leastBinBytes = 64 * units.MiB
)

// Compact plans to merge small files, and to rewrite those with many deleted rows.
func Compact(r Request) (Rewrite, error) {
	partitions, _, err := r.partitions(r.Policy.Compact.Where)
	if err != nil {
		return Rewrite{}, err
	}
	plan := Rewrite{Request: r}
	var tally compactTally
	for _, p := range partitions {
		if r.Full {
			plan.addBins(p, p.files, true)
		} else {
			plan.compactPartition(p, &tally)
		}
	}
	plan.Reason = tally.reason(plan)
	return plan.checked()
}

type compactTally struct{ small, dirty int }

func (t compactTally) reason(plan Rewrite) string {
	settings := plan.Policy.Compact
	var reasons []string
	if t.small > 0 {
		reasons = append(reasons, fmt.Sprintf("%s under %s", units.Count(t.small, "file"), units.Size(settings.SmallBytes)))
	}
	if t.dirty > 0 {
		reasons = append(reasons, fmt.Sprintf("%s with %.3g%% or more of its rows deleted",
			units.Count(t.dirty, "file"), 100*plan.Policy.Purge.DeletedRatio))
	}
	switch {
	case len(plan.Bins) > 0 && plan.Full:
		return "every file was asked for"
	case len(plan.Bins) > 0:
		return strings.Join(reasons, ", and ")
	case plan.Pass:
		return fmt.Sprintf("no partition has %d small files of like size", settings.MinFiles)
	default:
		return "no partition has small files to merge"
	}
}

func isClustered(f *delta.File) bool {
	id, _ := cube.Of(f)
	return id != "" || f.ClusteringProvider() != ""
}

func hasDeletedRows(f *delta.File) bool {
	return f.DeletionVector() != nil && f.DeletionVector().Cardinality > 0
}

func (r Request) isDirty(f *delta.File) bool {
	return hasDeletedRows(f) && float64(f.DeletionVector().Cardinality) >= r.Policy.Purge.DeletedRatio*float64(f.Rows())
}

func (r *Rewrite) compactPartition(p *partition, tally *compactTally) {
	var small, dirty []*delta.File
	for _, f := range p.files {
		switch {
		case f.ClusteringProvider() != "": // another engine's to recluster
		case r.isDirty(f):
			dirty = append(dirty, f)
		case f.Size() < r.Policy.Compact.SmallBytes && !isClustered(f):
			small = append(small, f)
		}
	}
	tally.dirty += len(dirty)
	dirty = r.purgeClustered(p, dirty)
	newest := time.UnixMilli(p.files[len(p.files)-1].ModificationTime())
	groups := [][]*delta.File{small}
	if r.Pass && r.Now.Sub(newest) < idleAfter {
		groups = r.likeSized(small)
	} else if len(dirty) > 0 {
		tally.small += len(small)
		groups, dirty = nil, append(dirty, small...)
	}
	for _, files := range groups {
		tally.small += r.addBins(p, files, false)
	}
	r.addBins(p, dirty, true)
}

// likeSized returns the groups of small files that are worth a merge in a pass.
func (r Request) likeSized(small []*delta.File) [][]*delta.File {
	slices.SortStableFunc(small, func(a, b *delta.File) int { return cmp.Compare(a.Size(), b.Size()) })
	var groups [][]*delta.File
	for len(small) >= r.Policy.Compact.MinFiles {
		limit := max(likeSizeFactor*small[0].Size(), tinyBytes-1)
		n, _ := slices.BinarySearchFunc(small, limit+1, func(f *delta.File, size int64) int { return cmp.Compare(f.Size(), size) })
		if n >= r.Policy.Compact.MinFiles {
			groups, small = append(groups, small[:n:n]), small[n:]
		} else {
			small = small[1:]
		}
	}
	return groups
}

// addBins packs files, and returns how many it took. Unless they are required,
// it takes only bins that will end up as fewer files.
func (r *Rewrite) addBins(p *partition, files []*delta.File, required bool) (taken int) {
	byArrival(files)
	target := r.Policy.Compact.TargetBytes
	for _, run := range split(files, max(targetsPerBin*target, leastBinBytes)) {
		if required || len(run) > 1 && sizeOf(run) <= int64(len(run)-1)*target+target/10 {
			r.Bins, taken = append(r.Bins, Bin{Partition: p.label, Files: run, Required: required}), taken+len(run)
		}
	}
	return taken
}

// purgeClustered gives each clustered file a bin of its own, which keeps its
// rows in order and its bounds tight. It returns the other files.
func (r *Rewrite) purgeClustered(p *partition, files []*delta.File) []*delta.File {
	return slices.DeleteFunc(files, func(f *delta.File) bool {
		if isClustered(f) {
			r.Bins = append(r.Bins, Bin{Partition: p.label, Files: []*delta.File{f}, Required: true, KeepsCube: true})
		}
		return isClustered(f)
	})
}

// Purge plans to rewrite every file that holds a deleted row, or is among those
// with dropped columns. It covers all partitions, and others' clustered files.
func Purge(r Request, withDroppedColumns map[*delta.File]bool) (Rewrite, error) {
	partitions, _, err := r.partitions("")
	if err != nil {
		return Rewrite{}, err
	}
	r.Policy.Compact.Where = ""
	plan := Rewrite{Request: r, Reason: "no file holds a deleted row or a dropped column"}
	var rows int64
	for _, p := range partitions {
		files := slices.DeleteFunc(p.files, func(f *delta.File) bool { return !hasDeletedRows(f) && !withDroppedColumns[f] })
		for _, f := range files {
			if hasDeletedRows(f) {
				rows += f.DeletionVector().Cardinality
			}
		}
		plan.addBins(p, plan.purgeClustered(p, files), true)
	}
	if len(plan.Bins) > 0 {
		plan.Reason = fmt.Sprintf("%s, and %s with dropped columns",
			units.Count(rows, "deleted row"), units.Count(len(withDroppedColumns), "file"))
	}
	return plan.checked()
}
