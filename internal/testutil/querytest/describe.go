// Package querytest has what the tests of clustering by queries share: a table with
// columns of several kinds, queries on it, and a judge of what they read that uses only the log.
package querytest

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/maintainer/maintainer/internal/queries/filter"
)

// Describe spells scans with their literals, one after the other.
func Describe(scans ...filter.Scan) string {
	var texts []string
	for _, scan := range scans {
		name := cmp.Or(scan.Table.Location, strings.Join(scan.Table.Name, "."))
		texts = append(texts, name+"{"+DescribeCondition(scan.Where)+"}")
	}
	return strings.Join(texts, " ")
}

// DescribeCondition ends in "..." where a part was left out. A value that is not known is "?".
func DescribeCondition(c filter.Condition) string {
	branches, isWhole := c.Branches()
	var alternatives []string
	for _, branch := range branches {
		var terms []string
		for _, term := range branch {
			terms = append(terms, describeTerm(term))
		}
		alternatives = append(alternatives, strings.Join(terms, " & "))
	}
	text := strings.Join(alternatives, " | ")
	if !isWhole {
		text += "..."
	}
	return text
}

func describeTerm(term filter.Term) string {
	column := strings.Join(term.Column, ".")
	if term.ByDay {
		column = "day(" + column + ")"
	}
	var values []string
	for _, value := range term.Values {
		values = append(values, describeLiteral(value))
	}
	switch term.Op {
	case filter.Above:
		values = []string{describeLiteral(term.Low)}
	case filter.Below:
		values = []string{describeLiteral(term.High)}
	case filter.Between:
		values = []string{describeLiteral(term.Low), describeLiteral(term.High)}
	case filter.In:
		if term.Count > len(values) {
			values = []string{fmt.Sprint(term.Count, " values")}
		}
	}
	return strings.TrimSpace(fmt.Sprint(column, " ", term.Op, " ", strings.Join(values, ",")))
}

// describeLiteral marks an end that is outside its range with "!".
func describeLiteral(literal filter.Literal) string {
	text := "?"
	if literal.IsKnown {
		text = literal.Text
	}
	if literal.Excluded {
		text += "!"
	}
	return text
}
