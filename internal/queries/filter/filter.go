// Package filter is what a query asks of one table, in whichever language it was written.
// Its values hold literals, which can be personal data, so they are never stored or printed.
package filter

import "time"

// An Op is how a term tests its column. Its spelling is stored in tables, and is kept for good.
type Op string

// A reader can skip files for these, by their bounds.
const (
	Equal   Op = "="
	In      Op = "in"
	Below   Op = "<"
	Above   Op = ">"
	Between Op = "between"
	Prefix  Op = "prefix"
)

// For these, bounds skip nothing.
const (
	NotEqual Op = "!="
	IsNull   Op = "null"

	// Join is an equality with another column.
	Join Op = "join"

	// Function is any test of a value that is computed from the column.
	Function Op = "function"
)

// Skips reports whether bounds can rule out a file for such a term.
func (o Op) Skips() bool { return o.IsEquality() || o.IsRange() || o == Prefix }

// IsEquality is true of Equal and In.
func (o Op) IsEquality() bool { return o == Equal || o == In }

// IsRange is true of Below, Above and Between.
func (o Op) IsRange() bool { return o == Below || o == Above || o == Between }

// MaxValues is how many values of a list are kept.
const MaxValues = 16

// A Literal is a value as the query spells it. The zero value is one that we cannot know, such as a parameter.
type Literal struct {
	Text    string
	IsKnown bool

	// Excluded marks the end of a range that is not itself in the range.
	Excluded bool
}

// Known returns the literal with that text.
func Known(text string) Literal { return Literal{Text: text, IsKnown: true} }

// A Term is one test of one column.
type Term struct {
	// Column has the parts of a name, as in alias.struct.field.
	Column []string
	Op     Op

	// Values are the first of an equality's, or a prefix. Count is how many there are in all.
	Values []Literal
	Count  int

	// Low and High are the ends that a range has.
	Low, High Literal

	// ByDay means that the column was cast to a date, so that a value stands for a whole day.
	ByDay bool

	// Other is the other column of a Join.
	Other []string

	// IsGuess means that the column may be another table's, or no column at all.
	IsGuess bool
}

// A Table is how a query names a table: by its location, or else by the parts of its name in lower case.
type Table struct {
	Location string
	Name     []string
}

// A Scan is one read of one table by a query.
type Scan struct {
	Table Table
	Where Condition
}

// A Dated is a scan, and when it was made.
type Dated struct {
	Scan
	At time.Time
}

// Compare returns the condition for a column, an SQL operator and a value.
func Compare(column []string, operator string, value Literal) Condition {
	term := Term{Column: column}
	switch operator {
	case "=", "==", "<=>":
		return OneOf(column, []Literal{value}, 1)
	case "<", "<=":
		term.Op = Below
		term.High = value
		term.High.Excluded = operator == "<"
	case ">", ">=":
		term.Op = Above
		term.Low = value
		term.Low.Excluded = operator == ">"
	default:
		term.Op = NotEqual
	}
	return Of(term)
}

// Mirrored returns the operator that says the same once its two sides have changed places.
func Mirrored(operator string) string {
	switch operator {
	case "<":
		return ">"
	case "<=":
		return ">="
	case ">":
		return "<"
	case ">=":
		return "<="
	default:
		return operator
	}
}

// OneOf returns the condition that a column has one of count values, of which some are given.
func OneOf(column []string, values []Literal, count int) Condition {
	kept := min(len(values), MaxValues)
	term := Term{Column: column, Op: In, Values: values[:kept:kept], Count: count}
	if count == 1 {
		term.Op = Equal
	}
	return Of(term)
}

// Joined returns the condition that two columns are equal.
func Joined(a, b []string) Condition {
	return All(Of(Term{Column: a, Op: Join, Other: b}), Of(Term{Column: b, Op: Join, Other: a}))
}
