package parquet

import (
	"fmt"
	"math"
	"strings"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// Logical says what a leaf's bytes mean.
type Logical uint8

// The meanings that a table's types can have.
const (
	// Raw means no more than the physical type says.
	Raw Logical = iota
	Signed
	Unsigned
	String
	Decimal
	Date
	Timestamp

	// Interval is months in an INT32, or microseconds in an INT64. Only a table's schema says so.
	Interval
	AlwaysNull

	// Time is a time of day.
	Time

	// UUID is only written. Such a column is read as the Raw bytes that it is.
	UUID

	// Spatial is a geometry or a geography, in well-known binary.
	Spatial

	// Foreign is annotated as something that no table has a type for.
	Foreign
)

// Ticks of a timestamp in one second.
const (
	Millis = 1_000
	Micros = 1_000_000
	Nanos  = 1_000_000_000
)

// Type is the type of a leaf. Equal types store equal values as equal bytes.
type Type struct {
	Physical format.Type

	// Length is that of a fixed-length byte array.
	Length  int
	Logical Logical

	// Bits is the width of an integer.
	Bits int

	// Precision and Scale are those of a decimal.
	Precision int
	Scale     int

	// PerSecond and UTC describe a timestamp or a time.
	PerSecond int64
	UTC       bool

	// Space says how to annotate a Spatial leaf. It is nil in a type that was read.
	Space *Space
}

// A Space is what the coordinates of a geometry or a geography mean.
type Space struct {
	// CRS is "" for the default.
	CRS string

	// Edges is "" for a geometry, and for a geography the name of its algorithm.
	Edges string
}

func (s *Space) annotation() format.LogicalTypeValue {
	for algorithm := format.Spherical; algorithm <= format.Karney; algorithm++ {
		if strings.EqualFold(algorithm.String(), s.Edges) {
			return &format.GeographyType{CRS: s.CRS, Algorithm: algorithm}
		}
	}
	return &format.GeometryType{CRS: s.CRS}
}

// The types that need no parameters.
var (
	BooleanType = Type{Physical: format.Boolean}
	Int32Type   = IntType(32)
	Int64Type   = IntType(64)
	FloatType   = Type{Physical: format.Float}
	DoubleType  = Type{Physical: format.Double}
	BinaryType  = Type{Physical: format.ByteArray}
	StringType  = Type{Physical: format.ByteArray, Logical: String}
	DateType    = Type{Physical: format.Int32, Logical: Date}
	NullType    = Type{Physical: format.Int32, Logical: AlwaysNull}
	TimeType    = Type{Physical: format.Int64, Logical: Time, PerSecond: Micros}
	UUIDType    = Type{Physical: format.FixedLenByteArray, Length: 16, Logical: UUID}

	YearMonthType = Type{Physical: format.Int32, Logical: Interval}
	DayTimeType   = Type{Physical: format.Int64, Logical: Interval}
)

// IntType is a signed integer of 8, 16, 32 or 64 bits.
func IntType(bits int) Type {
	if bits == 64 {
		return Type{Physical: format.Int64, Logical: Signed, Bits: bits}
	}
	return Type{Physical: format.Int32, Logical: Signed, Bits: bits}
}

// FixedType is raw bytes of one length.
func FixedType(length int) Type { return Type{Physical: format.FixedLenByteArray, Length: length} }

// TimestampType is a timestamp in microseconds.
func TimestampType(utc bool) Type {
	return Type{Physical: format.Int64, Logical: Timestamp, PerSecond: Micros, UTC: utc}
}

// DecimalType is a decimal in the narrowest physical type that holds it.
func DecimalType(precision, scale int) Type {
	t := Type{Logical: Decimal, Precision: precision, Scale: scale}
	switch {
	case precision <= 9:
		t.Physical = format.Int32
	case precision <= 18:
		t.Physical = format.Int64
	default:
		t.Physical = format.FixedLenByteArray
		t.Length = int(math.Ceil((float64(precision)*math.Log2(10) + 1) / 8))
	}
	return t
}

// Width is the size of one value in a Values, or 0 where sizes vary.
func (t Type) Width() int {
	switch t.Physical {
	case format.Boolean:
		return 1
	case format.Int32, format.Float:
		return 4
	case format.Int64, format.Double:
		return 8
	case format.Int96:
		return 12
	case format.FixedLenByteArray:
		return t.Length
	default:
		return 0
	}
}

// IsFloat reports whether values can be NaN.
func (t Type) IsFloat() bool { return t.Physical == format.Float || t.Physical == format.Double }

func (t Type) String() string {
	switch t.Logical {
	case Signed:
		return fmt.Sprintf("int%d", t.Bits)
	case Unsigned:
		return fmt.Sprintf("uint%d", t.Bits)
	case String:
		return "string"
	case Decimal:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case Date:
		return "date"
	case Timestamp:
		return "timestamp"
	case Time:
		return "time"
	case UUID:
		return "uuid"
	case Interval:
		return "interval"
	case AlwaysNull:
		return "void"
	default:
		return strings.ToLower(t.Physical.String())
	}
}

// typeOf reads a leaf's type from its logical type, or else from the older
// converted type.
func typeOf(e *schemaElement) (Type, error) {
	t := Type{Physical: e.Type.V}
	switch t.Physical {
	case format.Int32:
		t = Int32Type
	case format.Int64:
		t = Int64Type
	case format.Int96:
		return Type{Physical: format.Int96, Logical: Timestamp, PerSecond: Nanos, UTC: true}, nil
	case format.FixedLenByteArray:
		t.Length = int(e.TypeLength.V)
		if t.Length <= 0 {
			return t, fmt.Errorf("column %s has the fixed length %d", e.Name, t.Length)
		}
	case format.Boolean, format.Float, format.Double, format.ByteArray:
	default:
		return t, fmt.Errorf("column %s has the unknown physical type %d", e.Name, t.Physical)
	}
	logical := e.LogicalType.Value
	if logical == nil && e.ConvertedType.Valid {
		logical = logicalOf(e)
	}
	return annotated(t, logical), nil
}

// annotated gives a physical type its meaning, or marks it Foreign where the
// two do not go together.
func annotated(t Type, logical format.LogicalTypeValue) Type {
	result := Type{Physical: t.Physical, Length: t.Length, Logical: Foreign}
	integer := t.Logical == Signed
	switch annotation := logical.(type) {
	case nil, *format.UUIDType, *format.BsonType:
		return t
	case *format.NullType:
		result.Logical = AlwaysNull
	case *format.StringType, *format.EnumType, *format.JsonType:
		if t.Physical == format.ByteArray {
			return StringType
		}
	case *format.DateType:
		if t.Physical == format.Int32 {
			return DateType
		}
	case *format.IntType:
		if integer && annotation.BitWidth > 0 && int(annotation.BitWidth) <= t.Bits {
			result.Logical = Unsigned
			result.Bits = int(annotation.BitWidth)
			if annotation.IsSigned {
				result.Logical = Signed
			}
		}
	case *format.DecimalType:
		bytes := t.Physical == format.ByteArray || t.Physical == format.FixedLenByteArray
		if (integer || bytes) && annotation.Scale >= 0 && annotation.Scale <= annotation.Precision && annotation.Precision <= 76 {
			result.Logical = Decimal
			result.Precision = int(annotation.Precision)
			result.Scale = int(annotation.Scale)
		}
	case *format.TimestampType:
		if t.Physical == format.Int64 && annotation.Unit.Value != nil {
			result.Logical = Timestamp
			result.UTC = annotation.IsAdjustedToUTC
			result.PerSecond = Nanos / annotation.Unit.Value.Duration().Nanoseconds()
		}
	case *format.TimeType:
		if integer && annotation.Unit.Value != nil {
			result.Logical = Time
			result.UTC = annotation.IsAdjustedToUTC
			result.PerSecond = Nanos / annotation.Unit.Value.Duration().Nanoseconds()
		}
	case *format.GeometryType, *format.GeographyType:
		if t.Physical == format.ByteArray {
			result.Logical = Spatial
		}
	}
	return result
}

// logicalOf translates an element's converted type.
func logicalOf(e *schemaElement) format.LogicalTypeValue {
	switch converted := e.ConvertedType.V; converted {
	case deprecated.UTF8, deprecated.Enum, deprecated.Json:
		return &format.StringType{}
	case deprecated.Bson:
		return &format.BsonType{}
	case deprecated.Decimal:
		return &format.DecimalType{Scale: e.Scale.V, Precision: e.Precision.V}
	case deprecated.Date:
		return &format.DateType{}
	case deprecated.TimestampMillis:
		return &format.TimestampType{IsAdjustedToUTC: true, Unit: timeUnit(Millis)}
	case deprecated.TimestampMicros:
		return &format.TimestampType{IsAdjustedToUTC: true, Unit: timeUnit(Micros)}
	case deprecated.TimeMillis:
		return &format.TimeType{IsAdjustedToUTC: true, Unit: timeUnit(Millis)}
	case deprecated.TimeMicros:
		return &format.TimeType{IsAdjustedToUTC: true, Unit: timeUnit(Micros)}
	case deprecated.Uint8, deprecated.Uint16, deprecated.Uint32, deprecated.Uint64:
		return &format.IntType{BitWidth: 8 << (converted - deprecated.Uint8)}
	case deprecated.Int8, deprecated.Int16, deprecated.Int32, deprecated.Int64:
		return &format.IntType{BitWidth: 8 << (converted - deprecated.Int8), IsSigned: true}
	default:
		// The rest, such as intervals, are Foreign, as a time without a unit is.
		return &format.TimeType{}
	}
}

func timeUnit(perSecond int64) format.TimeUnit {
	switch perSecond {
	case Millis:
		return format.TimeUnit{Value: &format.MilliSeconds{}}
	case Nanos:
		return format.TimeUnit{Value: &format.NanoSeconds{}}
	default:
		return format.TimeUnit{Value: &format.MicroSeconds{}}
	}
}

// describe writes the type into a schema element, in both the current and the
// older notation.
func (t Type) describe(e *schemaElement) {
	e.Type = thrift.New(t.Physical)
	if t.Physical == format.FixedLenByteArray {
		e.TypeLength = thrift.New(int32(t.Length))
	}
	switch {
	case t.Logical == String:
		e.annotate(&format.StringType{}, deprecated.UTF8)
	case t.Logical == AlwaysNull:
		e.LogicalType.Value = &format.NullType{}
	case t.Logical == Date:
		e.annotate(&format.DateType{}, deprecated.Date)
	case t.Logical == Signed && t.Bits == 8:
		e.annotate(&format.IntType{BitWidth: 8, IsSigned: true}, deprecated.Int8)
	case t.Logical == Signed && t.Bits == 16:
		e.annotate(&format.IntType{BitWidth: 16, IsSigned: true}, deprecated.Int16)
	case t.Logical == Decimal:
		e.Scale = thrift.New(int32(t.Scale))
		e.Precision = thrift.New(int32(t.Precision))
		e.annotate(&format.DecimalType{Scale: e.Scale.V, Precision: e.Precision.V}, deprecated.Decimal)
	case t.Logical == Time:
		e.LogicalType.Value = &format.TimeType{IsAdjustedToUTC: t.UTC, Unit: timeUnit(t.PerSecond)}
	case t.Logical == UUID:
		e.LogicalType.Value = &format.UUIDType{}
	case t.Space != nil:
		e.LogicalType.Value = t.Space.annotation()
	case t.Logical == Timestamp && t.Physical == format.Int64:
		e.LogicalType.Value = &format.TimestampType{IsAdjustedToUTC: t.UTC, Unit: timeUnit(t.PerSecond)}
		// The older notation can only say UTC.
		if t.UTC && t.PerSecond == Micros {
			e.ConvertedType = thrift.New(deprecated.TimestampMicros)
		}
	}
}
