package zorder

import (
	"math"
	"math/bits"
	"slices"

	"github.com/maintainer/maintainer/internal/rewrite/curves"
)

// No edge of a linear sort is better than another, so its files end between these shares of the target size if they can.
const (
	leastLinearFill = 0.95
	mostLinearFill  = 1.05
)

// A cut ends a row group before one of a bucket's sorted rows.
type cut struct {
	end      int
	endsFile bool
}

// chooseCuts divides the sorted keys of bucket i, or of a part of it, into row groups.
func (w *writer) chooseCuts(i int, keys []uint64) []cut {
	var cuts []cut
	from := 0
	fileBytes := w.fileBytes
	for {
		least := w.rowsToReach(curves.LeastFill, fileBytes)
		most := w.rowsToReach(curves.MostFill, fileBytes)
		left := len(keys) - from
		if left <= most {
			allRowsFit := int64(left)+w.rowsLeft <= int64(most)
			endsFile := left >= least && !allRowsFit && !w.betterEdgeFollows(i, most-left)
			return append(cuts, cut{end: len(keys), endsFile: endsFile})
		}
		low := w.rowsToReach(leastLinearFill, fileBytes)
		high := w.rowsToReach(mostLinearFill, fileBytes)
		if w.isLinear() && keys[from+low-1]>>arrivalBits != keys[from+high]>>arrivalBits {
			least, most = low, high
		}
		from, _ = cellBoundary(keys, from+least, from+most)
		cuts = append(cuts, cut{end: from, endsFile: true})
		fileBytes = 0
	}
}

// rowsToReach is how many more rows bring a file to a share of the target size. It is at least 1.
func (w *writer) rowsToReach(fill float64, fileBytes int64) int {
	rows := (fill*float64(w.TargetBytes) - float64(fileBytes)) / w.bytesPerRow
	return max(int(min(rows, math.MaxInt32)), 1)
}

// betterEdgeFollows reports whether a larger cell ends within that many rows of bucket i's end.
func (w *writer) betterEdgeFollows(i, rows int) bool {
	for next := i + 1; next < len(w.edges); next++ {
		rows -= w.buckets[next].rows
		if rows < 0 {
			break
		}
		if bits.TrailingZeros64(w.edges[next]) > bits.TrailingZeros64(w.edges[i]) {
			return true
		}
	}
	return false
}

// cellBoundary returns the place from low to high at which sorted keys pass the
// edge of the largest cell, and the first key beyond that edge. A file that
// ends there has tighter bounds than one that straddles it.
func cellBoundary(keys []uint64, low, high int) (at int, edge uint64) {
	differingBits := bits.Len64(keys[low-1] ^ keys[high])
	if differingBits == 0 {
		return (low + high) / 2, keys[high]
	}
	edge = keys[high] >> (differingBits - 1) << (differingBits - 1)
	offset, _ := slices.BinarySearch(keys[low:high], edge)
	return low + offset, edge
}
