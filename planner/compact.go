package planner

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/maintainer/maintainer/internal/rewrite/cube"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/internal/text/units"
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
	partitions, _, err := r.partitions()
	if err != nil {
		return Rewrite{}, err
	}
	plan := Rewrite{Request: r, kind: compaction}
	var counts compactionCounts
	for _, p := range partitions {
		if r.Full {
			plan.addBins(p, p.files, true)
		} else {
			plan.compactPartition(p, &counts)
		}
	}
	plan.Reason = plan.compactionReason(counts)
	return plan.checked()
}

// compactionCounts say why a plan's files were taken.
type compactionCounts struct{ small, manyDeleted, manyDeletes, outdated int }

func (r Rewrite) compactionReason(counts compactionCounts) string {
	settings := r.Policy.Compact
	switch {
	case len(r.Bins) == 0 && r.Pass:
		return fmt.Sprintf("no partition has %d small files of like size", settings.MinFiles)
	case len(r.Bins) == 0:
		return "no partition has small files to merge"
	case r.Full:
		return "every file was asked for"
	}
	var reasons []string
	if counts.small > 1 {
		reasons = append(reasons, fmt.Sprintf("%s under %s", units.Count(counts.small, "file"), units.Size(settings.SmallBytes)))
	}
	if counts.manyDeleted > 0 {
		reasons = append(reasons, fmt.Sprintf("%s with %.3g%% or more of the rows deleted",
			units.Count(counts.manyDeleted, "file"), 100*r.Policy.Purge.DeletedRatio))
	}
	if counts.manyDeletes > 0 {
		reasons = append(reasons, units.Count(counts.manyDeletes, "file")+" that readers must check against many deletes")
	}
	if counts.outdated > 0 {
		reasons = append(reasons, units.Count(counts.outdated, "outdated file"))
	}
	return strings.Join(reasons, ", and ")
}

// isSmall and the other tests of one file take a pointer, since copying a Request would take longer than they do.
func (r *Request) isSmall(f *table.File) bool { return f.Size() < r.Policy.Compact.SmallBytes }

func (r *Request) isClustered(f *table.File) bool {
	return cube.IsClustered(f) || r.SortedElsewhere[f] != nil
}

// hasManyDeletedRows reports whether a file's deleted rows alone make it worth rewriting.
func (r *Request) hasManyDeletedRows(f *table.File) bool {
	return r.areManyFor(f, table.PossibleDeletes(f))
}

// isDueAlone reports whether a file is worth rewriting even with no other to merge it with.
func (r *Request) isDueAlone(f *table.File) bool { return r.hasManyDeletedRows(f) || r.isOutdated(f) }

func (r *Request) areManyFor(f *table.File, deletes int64) bool {
	return deletes > 0 && float64(deletes) >= r.Policy.Purge.DeletedRatio*float64(f.Rows())
}

// compactPartition uses up the partition's list of files.
func (r *Rewrite) compactPartition(p *partition, counts *compactionCounts) {
	lastWrite := time.UnixMilli(p.files[len(p.files)-1].ModificationTime())
	candidates := p.files[:0]
	for _, f := range p.files {
		// A file that another engine has clustered is left for that engine to recluster.
		needsPurge := r.hasManyDeletedRows(f) && !cube.IsAnothers(f)
		needsMerge := r.isSmall(f) && !r.isClustered(f)
		switch {
		case needsPurge && r.areManyFor(f, f.DeletedRows()):
			counts.manyDeleted++
		case needsPurge:
			counts.manyDeletes++
		}
		isOutdated := r.isOutdated(f)
		if isOutdated {
			counts.outdated++
		}
		if needsPurge || needsMerge || isOutdated {
			candidates = append(candidates, f)
		}
	}
	candidates = r.addClusteredBins(p, candidates)

	merge := func(files []*table.File) {
		counts.small += r.addBins(p, files, slices.ContainsFunc(files, r.isDueAlone))
	}
	isStillWritten := r.Now.Sub(lastWrite) < idleAfter
	if r.Pass && isStillWritten {
		for _, tier := range r.tiers(candidates) {
			var ofLikeSize []*table.File
			ofLikeSize, candidates = tier.take(candidates)
			merge(ofLikeSize)
		}
		// The other small files wait for more of their size.
		candidates = slices.DeleteFunc(candidates, func(f *table.File) bool { return !r.isDueAlone(f) })
	}
	merge(candidates)
}

// A tier is the least and the greatest size of files that are worth merging in a pass.
type tier struct{ minBytes, maxBytes int64 }

// take returns the files of the tier, and the others in the memory of the given list.
func (t tier) take(files []*table.File) (taken, others []*table.File) {
	others = files[:0]
	for _, f := range files {
		if f.Size() >= t.minBytes && f.Size() <= t.maxBytes {
			taken = append(taken, f)
		} else {
			others = append(others, f)
		}
	}
	return taken, others
}

// tiers finds the groups of enough small files of like size, from the smallest.
func (r Request) tiers(files []*table.File) []tier {
	var sizes []int64
	for _, f := range files {
		if r.isSmall(f) {
			sizes = append(sizes, f.Size())
		}
	}
	slices.Sort(sizes)
	minFiles := r.Policy.Compact.MinFiles
	var tiers []tier
	for len(sizes) >= minFiles {
		tooLarge := max(likeSizeFactor*sizes[0]+1, tinyBytes)
		count, _ := slices.BinarySearch(sizes, tooLarge)
		if count < minFiles {
			sizes = sizes[1:]
			continue
		}
		tiers = append(tiers, tier{minBytes: sizes[0], maxBytes: sizes[count-1]})
		sizes = sizes[count:]
	}
	return tiers
}

// addBins packs files, and returns how many small ones it took. Unless they are
// required, it takes only bins that will end up as fewer files.
func (r *Rewrite) addBins(p *partition, files []*table.File, required bool) (smallFiles int) {
	binBytes := max(targetsPerBin*r.Policy.Compact.TargetBytes, leastBinBytes)
	for _, run := range splitEvenly(files, binBytes) {
		if !required && !r.mergesToFewer(run) {
			continue
		}
		r.Bins = append(r.Bins, Bin{Partition: p.label, Files: run, required: required})
		for _, f := range run {
			if r.isSmall(f) {
				smallFiles++
			}
		}
	}
	return smallFiles
}

// mergesToFewer allows for the last output passing the target size by a twentieth.
func (r *Request) mergesToFewer(files []*table.File) bool {
	target := r.Policy.Compact.TargetBytes
	fitInOneLess := table.SizeOf(files) <= int64(len(files)-1)*target+target/20
	return len(files) > 1 && fitInOneLess
}

// addClusteredBins gives each clustered file a bin of its own, which keeps its rows
// in order and its bounds tight. It returns the others, in the memory of the given list.
func (r *Rewrite) addClusteredBins(p *partition, files []*table.File) (unclustered []*table.File) {
	unclustered = files[:0]
	for _, f := range files {
		if r.isClustered(f) {
			r.Bins = append(r.Bins, Bin{Partition: p.label, Files: []*table.File{f}, required: true, KeepsCube: true})
		} else {
			unclustered = append(unclustered, f)
		}
	}
	return unclustered
}
