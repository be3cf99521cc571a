// Package curves places rows on a Z-order or a Hilbert curve, by the ranks of their values.
// A sort uses it, and so does the simulation that chooses a sort.
package curves

import "slices"

// These are the names of the orders, as policies and cubes spell them.
const (
	ZOrder  = "zorder"
	Hilbert = "hilbert"
	Linear  = "linear"
)

// IsName reports whether a text is one of those names.
func IsName(text string) bool { return text == ZOrder || text == Hilbert || text == Linear }

const (
	// RankBits is the width of a rank.
	RankBits = 16

	// PlaceBits is how many of a key's highest bits hold a row's place.
	PlaceBits = 48
)

// A Curve halves the space of ranks level by level. On each level it halves the
// heaviest columns, and a lighter one on as large a share of the levels as its weight says.
// Taking those bits in turn is a Z-order, and after hilbertTranspose a Hilbert curve.
type Curve struct {
	hilbert bool
	levels  int

	// toKey moves each column's bits to their places in a key.
	toKey []bitMap

	// toLevels moves each column's bits to the levels that halve it. Only a Hilbert curve with weights has it.
	toLevels []bitMap
}

// A bitMap gives, for the high and the low byte of a rank, where that byte's bits go.
type bitMap [2][256]uint64

// set sends one bit of a rank, counted from the highest, to a target.
func (m *bitMap) set(bit int, target uint64) {
	inByte := 1 << (7 - bit%8)
	for value := range 256 {
		if value&inByte != 0 {
			m[bit/8][value] |= target
		}
	}
}

func (m *bitMap) apply(rank uint16) uint64 { return m[0][rank>>8] | m[1][rank&0xff] }

// New returns the curve over so many columns. With nil for weights, they count alike.
func New(columns int, weights []int, hilbert bool) *Curve {
	equal := slices.Repeat([]int{1}, columns)
	if weights == nil {
		weights = equal
	}
	c := &Curve{hilbert: hilbert, levels: min(RankBits, PlaceBits/columns)}
	if !hilbert {
		c.toKey = interleave(weights)
		return c
	}
	c.toKey = interleave(equal)
	if !slices.Equal(weights, equal) {
		c.toLevels = stretch(weights, c.levels)
	}
	return c
}

// halvedOn returns the columns that a level halves. Cubes are marked by their weights alone, so this rule is kept for good.
func halvedOn(level int, weights []int) []int {
	heaviest := slices.Max(weights)
	halvings := func(levels, weight int) int { return (2*levels*weight + heaviest) / (2 * heaviest) }
	var columns []int
	for column, weight := range weights {
		if halvings(level+1, weight) > halvings(level, weight) {
			columns = append(columns, column)
		}
	}
	return columns
}

// turnsOf returns, for each bit of a Z-order from the highest, the column that it halves.
func turnsOf(weights []int) []int {
	var turns []int
	for level := range RankBits {
		halved := halvedOn(level, weights)
		if len(turns)+len(halved) > PlaceBits {
			break
		}
		turns = append(turns, halved...)
	}
	return turns
}

func interleave(weights []int) []bitMap {
	maps := make([]bitMap, len(weights))
	nextBit := make([]int, len(weights))
	for turn, column := range turnsOf(weights) {
		maps[column].set(nextBit[column], 1<<(63-turn))
		nextBit[column]++
	}
	return maps
}

// stretch leaves a column's bit 0 on the levels that do not halve it, so that
// a Hilbert curve, which halves every column on every level, finds one half empty.
func stretch(weights []int, levels int) []bitMap {
	maps := make([]bitMap, len(weights))
	nextBit := make([]int, len(weights))
	for level := range levels {
		for _, column := range halvedOn(level, weights) {
			maps[column].set(nextBit[column], 1<<(RankBits-1-level))
			nextBit[column]++
		}
	}
	return maps
}

// Place adds the rows' places on the curve to their keys. It takes a list of ranks for each column, and may change them.
func (c *Curve) Place(keys []uint64, ranks [][]uint16) {
	for column := range c.toLevels {
		toLevels := &c.toLevels[column]
		for row, rank := range ranks[column] {
			ranks[column][row] = uint16(toLevels.apply(rank))
		}
	}
	if c.hilbert {
		c.transpose(ranks, len(keys))
	}
	for column := range c.toKey {
		toKey := &c.toKey[column]
		for row, rank := range ranks[column] {
			keys[row] |= toKey.apply(rank)
		}
	}
}

func (c *Curve) transpose(ranks [][]uint16, rows int) {
	point := make([]uint16, len(ranks))
	for row := range rows {
		for column := range point {
			point[column] = ranks[column][row]
		}
		hilbertTranspose(point, c.levels)
		for column, rank := range point {
			ranks[column][row] = rank
		}
	}
}
