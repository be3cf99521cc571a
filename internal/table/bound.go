package table

import (
	"math"

	"github.com/parquet-go/parquet-go/format"

	"github.com/maintainer/maintainer/internal/parquet"
	"github.com/maintainer/maintainer/internal/table/scalar"
)

// BoundOf returns a value as a Range would have it. A string is not copied.
func BoundOf(t parquet.Type, plain []byte) Bound {
	if t == parquet.StringType {
		return Bound{Text: plain}
	}
	return Bound{Number: numberOf(t, plain)}
}

func numberOf(t parquet.Type, plain []byte) float64 {
	isInteger := t.Physical == format.Int32 || t.Physical == format.Int64
	switch {
	case t.IsFloat():
		return parquet.Float(plain)
	case t.Logical == parquet.Decimal && isInteger:
		return float64(parquet.Integer(plain)) / math.Pow10(t.Scale)
	case t.Logical == parquet.Decimal:
		number, _ := scalar.Rational(t, plain).Float64()
		return number
	case t.PerSecond == parquet.Nanos:
		return float64(parquet.Integer(plain)) / (parquet.Nanos / parquet.Micros)
	case isInteger:
		return float64(parquet.Integer(plain))
	case t == parquet.BooleanType:
		return float64(min(plain[0], 1))
	default:
		return float64(parquet.PrefixKey(plain))
	}
}
