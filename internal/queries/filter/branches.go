package filter

import (
	"cmp"
	"slices"
	"strings"
)

// These bound the work on one scan, and the memory that it keeps.
const (
	maxBranches = 8
	maxTerms    = 24
)

// Branches spells a condition as an OR of ANDs, with the terms of each in a fixed order.
// It has at least one branch. What would make it too large is left out, and isWhole is then false.
func (c Condition) Branches() (branches [][]Term, isWhole bool) {
	e := expansion{isWhole: c.IsUnderstood()}
	branches = e.expand(c)
	for i, branch := range branches {
		branches[i] = tidied(branch)
	}
	return branches, e.isWhole
}

type expansion struct{ isWhole bool }

func everyRow() [][]Term { return [][]Term{nil} }

func (e *expansion) expand(c Condition) [][]Term {
	switch c.kind {
	case single:
		return [][]Term{{*c.term}}
	case conjunction:
		return e.expandAll(c.parts)
	case disjunction:
		return e.expandAny(c.parts)
	default:
		return everyRow()
	}
}

func (e *expansion) expandAll(parts []Condition) [][]Term {
	branches := everyRow()
	for _, part := range parts {
		if part.kind == always {
			continue
		}
		alternatives := e.expand(part)
		if len(branches)*len(alternatives) > maxBranches || len(branches[0])+len(alternatives[0]) > maxTerms {
			e.isWhole = false
			continue
		}
		if len(alternatives) == 1 {
			// Most parts are like this, and need no copies.
			for i := range branches {
				branches[i] = append(branches[i], alternatives[0]...)
			}
			continue
		}
		var product [][]Term
		for _, branch := range branches {
			for _, alternative := range alternatives {
				product = append(product, slices.Concat(branch, alternative))
			}
		}
		branches = product
	}
	return branches
}

func (e *expansion) expandAny(parts []Condition) [][]Term {
	var branches [][]Term
	for _, part := range parts {
		for _, branch := range e.expand(part) {
			if len(branch) == 0 {
				return everyRow()
			}
			branches = withBranch(branches, branch)
		}
		if len(branches) > maxBranches {
			e.isWhole = false
			return everyRow()
		}
	}
	if len(branches) == 0 {
		return everyRow()
	}
	return branches
}

// withBranch turns a = 1 OR a = 2 into a list.
func withBranch(branches [][]Term, next []Term) [][]Term {
	isEquality := func(branch []Term) bool { return len(branch) == 1 && branch[0].Op.IsEquality() }
	i := slices.IndexFunc(branches, func(branch []Term) bool {
		return isEquality(branch) && isEquality(next) && slices.Equal(branch[0].Column, next[0].Column)
	})
	if i < 0 {
		return append(branches, next)
	}
	list := &branches[i][0]
	list.Op = In
	list.Count += next[0].Count
	list.Values = slices.Concat(list.Values, next[0].Values)
	list.Values = list.Values[:min(len(list.Values), MaxValues)]
	return branches
}

// tidied sorts terms, joins the two ends of a range, and drops repeated terms that have no values.
func tidied(terms []Term) []Term {
	slices.SortStableFunc(terms, func(a, b Term) int {
		return cmp.Or(slices.Compare(a.Column, b.Column), cmp.Compare(rankOf(a.Op), rankOf(b.Op)))
	})
	kept := terms[:0]
	for _, term := range terms {
		if len(kept) == 0 || !kept[len(kept)-1].absorb(term) {
			kept = append(kept, term)
		}
	}
	return kept
}

// rankOf puts the two ends of a range side by side.
func rankOf(op Op) int { return slices.Index(rankedOps, op) }

var rankedOps = []Op{Above, Below, Between, Equal, In, Prefix, NotEqual, IsNull, Join, Function}

func (t *Term) absorb(next Term) bool {
	if !slices.Equal(t.Column, next.Column) {
		return false
	}
	if t.Op == Above && next.Op == Below && t.ByDay == next.ByDay {
		t.Op = Between
		t.High = next.High
		return true
	}
	return t.Op == next.Op && !t.Op.Skips()
}

// Shape spells branches without their values. Scans of one shape differ only in those.
func Shape(branches [][]Term) string {
	var text strings.Builder
	for i, branch := range branches {
		if i > 0 {
			text.WriteString(" OR ")
		}
		for j, term := range branch {
			if j > 0 {
				text.WriteString(" AND ")
			}
			text.WriteString(strings.Join(term.Column, "."))
			text.WriteString(" ")
			text.WriteString(string(term.Op))
		}
	}
	return text.String()
}
