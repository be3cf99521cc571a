package zorder

import "github.com/maintainer/maintainer/internal/rewrite/curves"

// A key's high bits are a row's place on the curve. The low ones tell how far
// through the input it came, so that a mass of equal rows can still be cut.
const (
	curveBits   = curves.PlaceBits
	arrivalBits = 64 - curveBits
)

// A curve places rows by the ranks of their keys.
type curve struct{ *curves.Curve }

// newCurve gives the columns equal shares unless it has weights for them.
func newCurve(columns int, hilbert bool, weights ...int) *curve {
	return &curve{curves.New(columns, weights, hilbert)}
}

// place adds the rows' places on the curve to their keys. It may change the ranks.
func (c *curve) place(keys []uint64, ranks [][]uint16) { c.Place(keys, ranks) }
