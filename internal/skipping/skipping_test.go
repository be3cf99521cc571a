package skipping

import (
	"bytes"
	"math"
	"testing"
)

func TestNumbersKeepTheirOrderAndValue(t *testing.T) {
	var last []byte
	for _, number := range []float64{-math.MaxFloat64, -2.5, -1e-300, 0, 1e-300, 3, math.MaxFloat64} {
		next := orderedNumber(number, true)
		if bytes.Compare(last, next) >= 0 || numberOf(next) != number {
			t.Errorf("%g is out of order, or came back as %g", number, numberOf(next))
		}
		last = next
	}
}

func TestProbesLieBetweenTheBounds(t *testing.T) {
	for _, c := range []struct{ low, high, middle []byte }{
		{orderedNumber(-10, true), orderedNumber(5, true), orderedNumber(-2.5, true)},
		{orderedNumber(0, false), orderedNumber(5, false), orderedNumber(3, false)},
		{orderedNumber(-math.MaxFloat64, true), orderedNumber(math.MaxFloat64, true), orderedNumber(0, true)},
		{[]byte("\x01page/a"), []byte("\x01page/c"), []byte("\x01page/b\x00\x00\x00\x00\x00\x00\x00")},
		{[]byte("\x01same"), []byte("\x01same"), []byte("\x01same")},
	} {
		if got := between(c.low, c.high, 0.5); !bytes.Equal(got, c.middle) {
			t.Errorf("half way from %q to %q is %q, want %q", c.low, c.high, got, c.middle)
		}
	}
}
