package simulate

import (
	"math"
	"math/bits"
	"slices"

	"github.com/maintainer/maintainer/internal/rewrite/curves"
)

// Two halves of a cell count as equal while their sampled rows differ by under so many standard deviations.
const chanceDeviations = 2.5

// evenOut fills rowsBefore. By chance, a sample's cells differ far more in size than the table's
// do, and files would then miss edges that they really end at. So it evens out what chance explains.
func (s *scratch) evenOut(rowsPerFile float64) {
	s.rowsBefore = slices.Grow(s.rowsBefore[:0], len(s.keys)+1)[:len(s.keys)+1]
	s.evenCell(0, len(s.keys), 0, float64(len(s.keys)), rowsPerFile/2)
	s.rowsBefore[len(s.keys)] = float64(len(s.keys))
}

// evenCell spreads an evened count of rows over some keys, down to cells of leastRows.
func (s *scratch) evenCell(from, to int, before, rows, leastRows float64) {
	middle, isEdge := s.largestEdge(from+1, to-1)
	if rows < leastRows || !isEdge {
		for i := from; i < to; i++ {
			s.rowsBefore[i] = before + rows*float64(i-from)/float64(to-from)
		}
		return
	}
	lower := rows * float64(middle-from) / float64(to-from)
	if difference := float64(from + to - 2*middle); math.Abs(difference) < chanceDeviations*math.Sqrt(float64(to-from)) {
		lower = rows / 2
	}
	s.evenCell(from, middle, before, lower, leastRows)
	s.evenCell(middle, to, before+lower, rows-lower, leastRows)
}

// largestEdge returns the place from low to high at which the keys pass the edge of the largest cell, if they pass any.
func (s *scratch) largestEdge(low, high int) (at int, isEdge bool) {
	differing := bits.Len64(s.keys[low-1] ^ s.keys[high])
	if differing <= rowBits {
		return 0, false
	}
	edge := s.keys[high] >> (differing - 1) << (differing - 1)
	offset, _ := slices.BinarySearch(s.keys[low:high], edge)
	return low + offset, true
}

// cut ends each file where a sort would: at the edge of the largest cell that leaves it near the target size.
func (s *scratch) cut(rowsPerFile float64) {
	s.ends = s.ends[:0]
	for from := 0; ; {
		low := max(s.placeAt(s.rowsBefore[from]+curves.LeastFill*rowsPerFile), from+1)
		high := max(s.placeAt(s.rowsBefore[from]+curves.MostFill*rowsPerFile)-1, low)
		if high >= len(s.keys) {
			s.ends = append(s.ends, len(s.keys))
			return
		}
		end, isEdge := s.largestEdge(low, high)
		if !isEdge {
			end = (low + high) / 2
		}
		s.ends = append(s.ends, end)
		from = end
	}
}

// placeAt returns the first key that has at least so many rows before it.
func (s *scratch) placeAt(rows float64) int {
	place, _ := slices.BinarySearch(s.rowsBefore, rows)
	return place
}
