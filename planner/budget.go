package planner

import (
	"cmp"
	"math"
	"slices"

	"github.com/maintainer/maintainer/internal/table"
)

// Gain is how many fewer files queries will open after the plan.
func (r Rewrite) Gain() (files float64) {
	for _, bin := range r.Bins {
		files += r.gainOf(bin)
	}
	return files
}

// gainOf counts the files that merging removes, the files' worth of deleted rows
// that go, and for a sort the new files that a point query will skip.
func (r Rewrite) gainOf(bin Bin) float64 {
	outputs := r.outputsOf(bin)
	gain := max(float64(len(bin.Files))-outputs, 0)
	for _, f := range bin.Files {
		if deleted := f.DeletedRows(); deleted > 0 {
			gain += float64(deleted) / float64(max(f.Rows(), deleted))
		}
	}
	if r.kind == clustering {
		shares := r.ReadShares(bin)
		for _, share := range shares {
			gain += outputs * (1 - share) / float64(len(shares))
		}
	}
	return gain
}

// outputsOf is how many files a bin is expected to become.
func (r Rewrite) outputsOf(bin Bin) float64 {
	targets := float64(table.SizeOf(bin.Files)) / float64(r.Policy.Compact.TargetBytes)
	return max(math.Round(targets), 1)
}

// Within splits a plan into the bins that gain the most within a number of input
// bytes, and the rest. It cuts a bin short rather than leave the bytes unused.
func (r Rewrite) Within(bytes int64) (now, later Rewrite) {
	empty := r
	empty.Bins = nil
	if _, planned := r.Files(); planned <= bytes {
		return r, empty
	}
	now = empty
	later = empty
	for i, count := range r.filesWithin(bytes) {
		bin := r.Bins[i]
		now.addPart(bin, bin.Files[:count:count])
		later.addPart(bin, bin.Files[count:])
	}
	return now, later
}

// filesWithin returns how many of each bin's files to take. Whole bins come first.
func (r Rewrite) filesWithin(bytes int64) []int {
	order := r.byGainPerByte()
	counts := make([]int, len(r.Bins))
	for _, i := range order {
		files := r.Bins[i].Files
		if size := table.SizeOf(files); size <= bytes {
			counts[i] = len(files)
			bytes -= size
		}
	}
	for _, i := range order {
		if counts[i] == 0 {
			start := r.worthwhileStart(r.Bins[i], bytes)
			counts[i] = len(start)
			bytes -= table.SizeOf(start)
		}
	}
	return counts
}

// byGainPerByte returns the bins' indexes, from the best.
func (r Rewrite) byGainPerByte() []int {
	order := make([]int, len(r.Bins))
	gainPerByte := make([]float64, len(r.Bins))
	for i, bin := range r.Bins {
		order[i] = i
		gainPerByte[i] = r.gainOf(bin) / float64(max(table.SizeOf(bin.Files), 1))
	}
	slices.SortStableFunc(order, func(a, b int) int {
		return cmp.Or(cmp.Compare(r.Bins[b].Saving, r.Bins[a].Saving), cmp.Compare(gainPerByte[b], gainPerByte[a]))
	})
	return order
}

// worthwhileStart returns the first files of a bin that fit, if rewriting them is progress.
func (r Rewrite) worthwhileStart(bin Bin, bytes int64) []*table.File {
	// The first files of such a bin are the ones that are in order already.
	if len(bin.absorbed) > 0 {
		return nil
	}
	count := 0
	for count < len(bin.Files) && bin.Files[count].Size() <= bytes {
		bytes -= bin.Files[count].Size()
		count++
	}
	start := bin.Files[:count]
	everyFileCounts := r.kind != compaction || r.Full
	if everyFileCounts || slices.ContainsFunc(start, r.isDueAlone) || r.mergesToFewer(start) {
		return start
	}
	return nil
}

func (r *Rewrite) addPart(bin Bin, files []*table.File) {
	if len(files) > 0 {
		bin.Files = files
		r.Bins = append(r.Bins, bin)
	}
}
