// Package writefilters reads the predicates that a table's own DELETE, UPDATE and MERGE commits have logged.
package writefilters

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/deltalog/deltaschema"
	"github.com/maintainer/maintainer/internal/deltalog/provenance"
	"github.com/maintainer/maintainer/internal/queries/filter"
	"github.com/maintainer/maintainer/internal/queries/sparkplan"
	"github.com/maintainer/maintainer/internal/queries/sqltext"
	"github.com/maintainer/maintainer/internal/table/schema"
)

// maxCommits bounds the look back, which costs a request for each.
const maxCommits = 300

// Read returns the scans of the commits from a version on, and the version after the last.
func Read(ctx context.Context, state *delta.State, from int64) (scans []filter.Dated, next int64, err error) {
	next = state.Version + 1
	if from > next {
		// Another table has taken the place of the one that was read.
		from = 0
	}
	columns, err := deltaschema.Of(state)
	if err != nil {
		return nil, 0, err
	}
	err = state.Recent(ctx, int(min(next-from, maxCommits)), func(commit *delta.Commit) (goOn bool) {
		operation := strings.ToUpper(commit.Info.Operation)
		if !commit.Time().IsZero() && (operation == "DELETE" || operation == "UPDATE" || operation == "MERGE") {
			scans = append(scans, filter.Dated{Scan: filter.Scan{Where: conditionOf(commit, columns)}, At: commit.Time()})
		}
		return true
	})
	return scans, next, err
}

// conditionOf takes Spark's JSON list in its own notation, and delta-rs's SQL.
func conditionOf(commit *delta.Commit, columns *schema.Schema) filter.Condition {
	details := provenance.Of(commit.Info)
	// delta-rs has a MERGE's condition under a name of its own.
	logged := cmp.Or(details.Parameter("mergePredicate"), details.Parameter("predicate"))
	var texts []string
	if json.Unmarshal([]byte(logged), &texts) != nil {
		texts = []string{logged}
	}
	var parts []filter.Condition
	for _, text := range texts {
		if sparkplan.IsNotation(text) {
			parts = append(parts, sparkplan.Condition(text))
		} else {
			parts = append(parts, sqltext.Condition(text, commit.Time()))
		}
	}
	target := target{columns: columns, sourceRows: sourceRows(details)}
	return filter.All(parts...).Map(target.term)
}

// sourceRows is 1 where a MERGE does not say.
func sourceRows(details provenance.Details) int {
	for _, metric := range []string{"numSourceRows", "num_source_rows"} {
		if rows, err := strconv.Atoi(strings.Trim(string(details.OperationMetrics[metric]), `"`)); err == nil {
			return max(rows, 1)
		}
	}
	return 1
}

// A target finds the table's side of a condition, which a MERGE does not mark.
type target struct {
	columns    *schema.Schema
	sourceRows int

	// keys are the columns that have been taken for the table's side of an equality.
	keys [][]string
}

// term takes a MERGE's key for a list of as many values as its source has rows, since it rewrites the files that hold those.
func (t *target) term(term filter.Term) filter.Condition {
	written := term.Column
	isQualified := len(written) > 1 && t.columns.Column(written[0]) == nil
	if isQualified {
		term.Column = written[1:]
	}
	isSource := isQualified && slices.Contains([]string{"s", "src", "source", "updates"}, written[0])
	if isSource || t.columns.Column(term.Column[0]) == nil {
		return filter.Condition{}
	}
	if term.Other == nil {
		return filter.Of(term)
	}
	if slices.ContainsFunc(t.keys, func(key []string) bool { return slices.Equal(key, term.Other) }) {
		return filter.Condition{}
	}
	t.keys = append(t.keys, written)
	return filter.OneOf(term.Column, []filter.Literal{{}}, t.sourceRows)
}
