package filter

import "slices"

// A Condition is terms, joined by AND and OR. The zero value holds for every row.
type Condition struct {
	kind  kind
	term  *Term
	parts []Condition
}

type kind int

const (
	always kind = iota
	unknown
	single
	conjunction
	disjunction
)

// NotUnderstood stands for a part of a query that could not be read. It is taken to hold for every row.
func NotUnderstood() Condition { return Condition{kind: unknown} }

// Of returns the condition that is one term.
func Of(term Term) Condition { return Condition{kind: single, term: &term} }

// All joins conditions by AND.
func All(parts ...Condition) Condition { return joined(conjunction, parts) }

// Any joins conditions by OR.
func Any(parts ...Condition) Condition { return joined(disjunction, parts) }

func joined(by kind, parts []Condition) Condition {
	if len(parts) == 1 {
		return parts[0]
	}
	whole := Condition{kind: by, parts: make([]Condition, 0, len(parts))}
	for _, part := range parts {
		if part.kind == by {
			whole.parts = append(whole.parts, part.parts...)
		} else {
			whole.parts = append(whole.parts, part)
		}
	}
	return whole
}

// Map replaces each term by a condition.
func (c Condition) Map(replace func(Term) Condition) Condition {
	if c.kind == single {
		return replace(*c.term)
	}
	if len(c.parts) == 0 {
		return c
	}
	parts := make([]Condition, len(c.parts))
	for i, part := range c.parts {
		parts[i] = part.Map(replace)
	}
	return joined(c.kind, parts)
}

// Required returns the terms that every matching row meets.
func (c Condition) Required() []Term {
	if c.kind == single {
		return []Term{*c.term}
	}
	var terms []Term
	// No part of a conjunction is a conjunction itself.
	for _, part := range c.parts {
		if c.kind == conjunction && part.kind == single {
			terms = append(terms, *part.term)
		}
	}
	return terms
}

// Size counts the parts, at any depth.
func (c Condition) Size() int {
	size := 1
	for _, part := range c.parts {
		size += part.Size()
	}
	return size
}

// IsUnderstood is false if any part is NotUnderstood.
func (c Condition) IsUnderstood() bool {
	return c.kind != unknown && !slices.ContainsFunc(c.parts, func(part Condition) bool { return !part.IsUnderstood() })
}

// Not returns the opposite. What was taken to hold for every row still is, since that may only stand for what we do not know.
func (c Condition) Not() Condition {
	if c.kind == single {
		return c.term.not()
	}
	if len(c.parts) == 0 {
		return c
	}
	parts := make([]Condition, len(c.parts))
	for i, part := range c.parts {
		parts[i] = part.Not()
	}
	if c.kind == conjunction {
		return Any(parts...)
	}
	return All(parts...)
}

func (t Term) not() Condition {
	below := Term{Column: t.Column, Op: Below, High: t.Low, ByDay: t.ByDay}
	below.High.Excluded = !t.Low.Excluded
	above := Term{Column: t.Column, Op: Above, Low: t.High, ByDay: t.ByDay}
	above.Low.Excluded = !t.High.Excluded
	switch t.Op {
	case Above:
		return Of(below)
	case Below:
		return Of(above)
	case Between:
		return Any(Of(below), Of(above))
	case IsNull:
		// Engines add this test to nearly every column that a query touches.
		return Condition{}
	case Function:
		return Of(t)
	default:
		return Of(Term{Column: t.Column, Op: NotEqual})
	}
}
