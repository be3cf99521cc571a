package zstdframe

import (
	"math/bits"
	"slices"
)

const (
	maxCodes  = 64
	maxStates = 1 << lengthAccuracy

	repeatedCodeMode, describedMode = 1, 2
)

type codeCounts [maxCodes]int32

// An fseTable entropy-codes one of the three kinds of code in a block.
//
// A state is kept with the table's size added. A code that has n of the table's
// cells sheds a state's low bits until the rest is from n to 2n-1, and that
// rest picks one of the code's cells as the next state.
type fseTable struct {
	// accuracy is the logarithm of the table's size. It is 0 where there is only one code.
	accuracy uint32
	cells    codeCounts
	steps    [maxCodes]fseStep

	// states lists the cells of each code in turn.
	states [maxStates]uint16
}

type fseStep struct {
	// Added to a state, shed has the number of bits to shed in its high half.
	shed uint32

	// first is the place of the code's cells in states, less their number.
	first int32
}

func (t *fseTable) fit(counts *codeCounts, accuracy uint32) {
	t.accuracy = accuracy
	t.share(counts)
	size := uint32(1) << t.accuracy

	var next codeCounts
	var codeOfCell [maxStates]uint8
	var listed int32
	var cell uint32
	for code, cells := range t.cells {
		if cells == 0 {
			continue
		}
		mostBits := t.accuracy + 1 - uint32(bits.Len32(uint32(cells)))
		t.steps[code] = fseStep{shed: mostBits<<16 - uint32(cells)<<mostBits, first: listed - cells}
		next[code] = listed
		listed += cells
		for range cells {
			codeOfCell[cell] = uint8(code)
			// The format fixes this stride, which visits every cell once.
			cell = (cell + size>>1 + size>>3 + 3) & (size - 1)
		}
	}
	for cell, code := range codeOfCell[:size] {
		t.states[next[code]] = uint16(size) + uint16(cell)
		next[code]++
	}
}

// share gives each code that occurs at least one cell, and the commonest whatever is left.
func (t *fseTable) share(counts *codeCounts) {
	var total, codes int32
	for _, count := range counts {
		total += count
		codes += min(count, 1)
	}
	if codes == 1 {
		t.accuracy = 0
	}
	size := int32(1) << t.accuracy
	left := size
	for code, count := range counts {
		// Setting one cell aside for each code keeps the sum within the size.
		t.cells[code] = min(count, 1) + count*(size-codes)/total
		left -= t.cells[code]
	}
	t.cells[slices.Index(counts[:], slices.Max(counts[:]))] += left
}

func (t *fseTable) mode() byte {
	if t.accuracy == 0 {
		return repeatedCodeMode
	}
	return describedMode
}

func (t *fseTable) appendDescription(dst []byte) []byte {
	if t.accuracy == 0 {
		return append(dst, byte(slices.Index(t.cells[:], 1)))
	}
	const leastAccuracy, maxBytesPerCode = 5, 2
	w := newBitWriter(dst, maxBytesPerCode*maxCodes)
	pending := bitQueue{}.add(uint64(t.accuracy-leastAccuracy), 4)
	left := int32(1) << t.accuracy
	for rest := t.cells[:]; left > 0; {
		cells := rest[0]
		rest = rest[1:]
		pending = w.flush(pending.addAtMost(cells+1, left+1))
		left -= cells
		if cells == 0 {
			unused := slices.IndexFunc(rest, func(cells int32) bool { return cells > 0 })
			pending = w.flush(pending.addRepeats(unused))
			rest = rest[unused:]
		}
	}
	return w.close(pending)
}

// firstState is for the last sequence, whose code a decoder needs no further bits for.
func (t *fseTable) firstState(code uint32) uint32 {
	return uint32(t.states[t.steps[code].first+t.cells[code]])
}

func (t *fseTable) encode(pending bitQueue, state, code uint32) (_ bitQueue, next uint32) {
	step := t.steps[code]
	shed := (state + step.shed) >> 16 & 31
	next = uint32(t.states[(uint32(step.first)+state>>shed)%maxStates])
	return pending.add(uint64(state&(1<<shed-1)), shed), next
}

func (t *fseTable) finish(pending bitQueue, state uint32) bitQueue {
	return pending.add(uint64(state-1<<t.accuracy), t.accuracy)
}
