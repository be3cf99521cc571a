package simulate

import (
	"math/bits"
	"slices"

	"github.com/maintainer/maintainer/internal/rewrite/curves"
)

const (
	// A key has a row's place on the curve in its high half, and the row's number in its low half.
	rowBits = 32
	rowMask = 1<<rowBits - 1

	// linearCells is how many cells a linear sort cuts its order into.
	linearCells = 1 << 12
)

// The order of rows changes their size, and a few percent decide whether files end at the edges of
// cells. So a prediction is the mean over these sizes, and no layout wins by a fit that is only luck.
var sizeErrors = []float64{0.95, 1, 1.05}

// scratch is the memory that one prediction leaves to the next.
type scratch struct {
	keys, spare []uint64
	ranks       [][]uint16
	boxes       []span

	// ends are where the files end among the keys, and rowsBefore has the evened count of the rows before each key.
	ends       []int
	rowsBefore []float64
}

// Predict returns what the workload would read under a layout, whose keys must have been sampled.
//
// The bounds of all cubes tell which of them each probe reaches. The sampled cubes tell how much of such a cube it then reads.
func (s *Simulation) Predict(layout Layout) Reads {
	columns := make([]int, len(layout.Keys))
	for i, key := range layout.Keys {
		columns[i] = s.indexOf(key)
	}
	var curve *curves.Curve
	if len(columns) > 1 && layout.Curve != curves.Linear {
		curve = curves.New(len(columns), layout.Weights, layout.Curve == curves.Hilbert)
	}
	read := make([]float64, len(s.Now))
	reached := make([]float64, len(s.Now))
	for _, sample := range s.samples {
		if !sample.isSplit() {
			continue
		}
		s.scratch.sort(sample, columns, curve)
		for i, share := range s.scratch.sharesRead(sample) {
			p := sample.probes[i]
			read[p.pattern] += sample.weight * p.weight * share
			reached[p.pattern] += sample.weight * p.weight
		}
	}
	predicted := slices.Clone(s.Now)
	for i := range predicted {
		switch {
		case reached[i] > 0:
			predicted[i] = s.unsorted[i] + (s.Reach[i]-s.unsorted[i])*read[i]/reached[i]
		case s.unsorted[i] == s.Reach[i]:
			predicted[i] = s.Reach[i]
		}
	}
	return predicted
}

// sharesRead returns, for each of a sorted sample's probes, the share of the cube that it reads.
func (s *scratch) sharesRead(sample *cubeSample) []float64 {
	means := make([]float64, len(sample.probes))
	shares := make([]float64, len(sample.probes))
	s.evenOut(float64(sample.rows) / sample.outputs)
	var lastEnds []int
	for _, sizeError := range sizeErrors {
		s.cut(float64(sample.rows) / (sample.outputs * sizeError))
		if !slices.Equal(s.ends, lastEnds) {
			lastEnds = slices.Clone(s.ends)
			s.findBounds(sample)
			for i, p := range sample.probes {
				shares[i] = s.shareRead(p, len(sample.box))
			}
		}
		for i, share := range shares {
			means[i] += share / float64(len(sizeErrors))
		}
	}
	return means
}

// sort puts a sample's keys in order. A nil curve is a linear sort.
func (s *scratch) sort(sample *cubeSample, columns []int, curve *curves.Curve) {
	s.keys = append(s.keys[:0], make([]uint64, sample.rows)...)
	if curve != nil {
		s.placeOnCurve(sample, columns, curve)
	} else {
		s.placeInLine(sample, columns)
	}
	for row := range s.keys {
		s.keys[row] = s.keys[row]&^rowMask | uint64(row)
	}
	s.sortKeys()
	if curve == nil {
		numberCells(s.keys)
	}
}

func (s *scratch) placeOnCurve(sample *cubeSample, columns []int, curve *curves.Curve) {
	for len(s.ranks) < len(columns) {
		s.ranks = append(s.ranks, nil)
	}
	for i, column := range columns {
		s.ranks[i] = append(s.ranks[i][:0], sample.ranks[column]...)
	}
	curve.Place(s.keys, s.ranks[:len(columns)])
}

// placeInLine gives each column only the bits that tell its ranks apart, so that more columns fit in a key.
func (s *scratch) placeInLine(sample *cubeSample, columns []int) {
	used := 0
	for _, column := range columns {
		var isPresent [1 << curves.RankBits]bool
		for _, rank := range sample.ranks[column] {
			isPresent[rank] = true
		}
		var dense [1 << curves.RankBits]uint16
		distinct := 0
		for rank := range isPresent {
			dense[rank] = uint16(distinct)
			if isPresent[rank] {
				distinct++
			}
		}
		used += bits.Len(uint(distinct - 1))
		if used > 64 {
			return
		}
		for row, rank := range sample.ranks[column] {
			s.keys[row] |= uint64(dense[rank]) << (64 - used)
		}
	}
}

// sortKeys is a radix sort by the places. It is stable, so equal rows stay in order of arrival.
func (s *scratch) sortKeys() {
	const digitBits = 11
	s.spare = slices.Grow(s.spare[:0], len(s.keys))[:len(s.keys)]
	for shift := rowBits; shift < 64; shift += digitBits {
		var next [1 << digitBits]int32
		for _, key := range s.keys {
			next[key>>shift%(1<<digitBits)]++
		}
		var total int32
		for digit, count := range next {
			next[digit] = total
			total += count
		}
		for _, key := range s.keys {
			at := &next[key>>shift%(1<<digitBits)]
			s.spare[*at] = key
			*at++
		}
		s.keys, s.spare = s.spare, s.keys
	}
}

// numberCells replaces the places of a linear sort by the numbers of its cells, whose edges are where it prefers to end a file.
func numberCells(keys []uint64) {
	cellRows := max(len(keys)/linearCells, 1)
	var cell, lastPlace uint64
	cellStart := 0
	for i, key := range keys {
		place := key >> rowBits
		if place != lastPlace && i-cellStart >= cellRows {
			cell++
			cellStart = i
		}
		lastPlace = place
		keys[i] = cell<<rowBits | key&rowMask
	}
}

// findBounds gives each file the cube's own bounds in the columns that were not sampled.
func (s *scratch) findBounds(sample *cubeSample) {
	s.boxes = s.boxes[:0]
	from := 0
	for _, end := range s.ends {
		for column, codes := range sample.codes {
			if codes == nil {
				s.boxes = append(s.boxes, sample.box[column])
			} else {
				s.boxes = append(s.boxes, spanOf(codes, s.keys[from:end]))
			}
		}
		from = end
	}
}

// spanOf leaves out nulls, whose code is the highest of all once it is taken as unsigned.
func spanOf(codes []int32, keys []uint64) span {
	low := uint32(noCodes.low)
	high := int32(nullCode)
	for _, key := range keys {
		code := codes[key&rowMask]
		low = min(low, uint32(code))
		high = max(high, code)
	}
	if high == nullCode {
		return noCodes
	}
	return span{low: int32(low), high: high}
}

func (s *scratch) shareRead(p *probe, columns int) float64 {
	var rows float64
	from := 0
	for i, end := range s.ends {
		bounds := s.boxes[i*columns : (i+1)*columns]
		if !p.isRuledOut(bounds) && p.reads(bounds) {
			rows += s.rowsBefore[end] - s.rowsBefore[from]
		}
		from = end
	}
	return rows / float64(len(s.keys))
}
