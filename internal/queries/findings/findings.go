// Package findings is what is said about a table's queries and the layouts that would serve them.
// Its JSON fields are public. Nothing in it comes from a query's literals.
package findings

import (
	"slices"
	"strings"

	"github.com/maintainer/maintainer/internal/queries/querylog"
	"github.com/maintainer/maintainer/internal/rewrite/curves"
)

// Findings are the result of one look at a table's workload.
type Findings struct {
	// Read is what was new in the files of queries, for all tables together.
	Read querylog.Counts `json:"read"`

	// Scans counts this table's, those that passes have stored included. FromCommits are the new ones of its own writes.
	Scans         int64 `json:"scans"`
	FromCommits   int   `json:"from_commits"`
	ScansPerMonth int64 `json:"scans_per_month"`

	// These count new scans: with a filter that was not understood, with one on a
	// column that the table lacks, and of another table whose name ends the same.
	PartlyUnderstood int `json:"partly_understood"`
	OnUnknownColumns int `json:"on_unknown_columns"`
	OfNamesakes      int `json:"of_namesakes"`

	Columns []Column `json:"columns"`

	// Now is what a scan reads as the files are. It is null where there are no scans.
	Now *Reads `json:"now"`

	// Layouts are the best few, from the best. Chosen is null where none is worth changing to.
	Layouts []Layout `json:"layouts"`
	Chosen  *Layout  `json:"chosen"`

	// Verdict says why that was chosen, or why none was.
	Verdict string `json:"verdict"`

	// BloomFilters are the columns whose equality filters the order leaves unserved.
	BloomFilters []string `json:"bloom_filters,omitempty"`
}

// A Column is one that scans filter on.
type Column struct {
	Column    string   `json:"column"`
	Operators []string `json:"operators"`

	// ScanShare is the share of all scans that filter on it, with older ones counting less.
	ScanShare float64 `json:"scan_share"`

	// Selectivity is the share of the rows that such a filter matches on average. It is null where that is not known.
	Selectivity *float64 `json:"selectivity"`

	// Note says why the column cannot be a key, if it cannot.
	Note string `json:"note,omitempty"`
}

// Reads are what one scan reads on average, in whole files.
type Reads struct {
	ReadShare float64 `json:"read_share"`
	ReadBytes int64   `json:"read_bytes"`
}

// A Layout is an order, with what the workload would read in it and what it costs.
type Layout struct {
	Keys
	Reads

	// RewriteBytes are the files that are not in that order yet.
	RewriteBytes int64 `json:"rewrite_bytes"`

	// RepaidAfter is how many scans save as much as that rewrite costs. It is left out where they save nothing.
	RepaidAfter int64 `json:"repaid_after_scans,omitempty"`

	// IsCurrent marks the order that the table has, or is being given.
	IsCurrent bool `json:"current,omitempty"`
}

// Keys are an order, as a policy would give it. They are also stored in tables.
type Keys struct {
	By      []string `json:"by"`
	Curve   string   `json:"curve"`
	Weights []int    `json:"weights,omitempty"`
}

// Equal takes nil for no order.
func (k *Keys) Equal(other *Keys) bool {
	if k == nil || other == nil {
		return k == other
	}
	return slices.Equal(k.By, other.By) && k.Curve == other.Curve && slices.Equal(k.Weights, other.Weights)
}

// String leaves out what is the default.
func (k Keys) String() string {
	var details []string
	if k.Weights != nil {
		details = append(details, "weights "+curves.FormatWeights(k.Weights))
	}
	if k.Curve != curves.ZOrder {
		details = append(details, k.Curve)
	}
	if details == nil {
		return strings.Join(k.By, ", ")
	}
	return strings.Join(k.By, ", ") + " (" + strings.Join(details, ", ") + ")"
}

// A KeyChange is a pass's decision to cluster a table in another way. It is also stored in tables, until a sort has begun on it.
type KeyChange struct {
	// From is null where the table had no keys.
	From   *Keys  `json:"from"`
	To     Keys   `json:"to"`
	Reason string `json:"reason"`
}

func (c *KeyChange) String() string {
	if c.From == nil {
		return "the keys become " + c.To.String() + ": " + c.Reason
	}
	return "the keys change from " + c.From.String() + " to " + c.To.String() + ": " + c.Reason
}
