// Package document holds the results of the commands. --output json prints them
// as they are, so their JSON fields are promised. Package render lays them out
// for people.
package document

import (
	"github.com/maintainer/maintainer/internal/catalog"
	"github.com/maintainer/maintainer/internal/cli/demo"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/observe/savings"
	"github.com/maintainer/maintainer/internal/operate/check"
	"github.com/maintainer/maintainer/internal/operate/history"
	"github.com/maintainer/maintainer/internal/operate/inspect"
	"github.com/maintainer/maintainer/policies"
)

// Jobs is the result of a pass or of a single job, and of any command that could not start.
type Jobs struct {
	DryRun bool             `json:"dry_run"`
	Tables []*reports.Table `json:"tables"`
	Error  string           `json:"error,omitempty"`
	Faults []PolicyFault    `json:"faults,omitempty"`
	Search

	// Totals are set for a pass. In a dry run they are what it would replace and free.
	Totals *savings.Totals `json:"totals,omitempty"`
}

// Search is what a search of catalogs has passed over.
type Search struct {
	// Skipped counts the names that cannot be maintained, by what they are.
	Skipped map[catalog.Format]int `json:"skipped,omitempty"`
}

// A PolicyFault is one error in a policy file.
type PolicyFault struct {
	File    string `json:"file"`
	Line    int    `json:"line,omitempty"`
	Message string `json:"message"`
}

// A Listing is the result of a command that only describes tables.
type Listing[T any] struct {
	Tables []T `json:"tables"`
}

// Inspection is the result of `inspect`.
type Inspection struct {
	Tables []*inspect.Report `json:"tables"`
	Policy string            `json:"policy,omitempty"`
	Search
}

// Check is the result of `check`.
type Check struct {
	DryRun bool           `json:"dry_run"`
	Tables []CheckedTable `json:"tables"`
}

// A CheckedTable is what `check` says of a table.
type CheckedTable struct {
	Table string `json:"table"`
	Name  string `json:"name,omitempty"`
	reports.Origin
	Status reports.Status `json:"status"`
	Error  string         `json:"error,omitempty"`
	*check.Report
	Repair *reports.Job `json:"repair,omitempty"`
}

// A History is what `history` says of a table.
type History struct {
	Table string `json:"table"`
	Name  string `json:"name,omitempty"`
	reports.Origin
	Status  reports.Status `json:"status"`
	Version int64          `json:"version"`
	*history.Report
}

// Tables is the result of `tables`.
type Tables struct {
	Tables []RegisteredTable `json:"tables"`
	Search
}

// A RegisteredTable is a line of `tables`.
type RegisteredTable struct {
	Table string `json:"table"`
	Name  string `json:"name,omitempty"`
	reports.Origin
	Entry string `json:"entry,omitempty"`

	// Status is "ok", "empty", the table's mode, or the status that a pass would end in.
	Status string `json:"status"`

	Version *int64 `json:"version,omitempty"`
	Reason  string `json:"reason,omitempty"`

	// These are as passes and users have stored them in the table.
	Pause *reports.Pause `json:"pause,omitempty"`
	reports.Condition
}

// ValidPolicy is the result of `policy validate` for a policy without errors.
type ValidPolicy struct {
	Valid  bool   `json:"valid"`
	Hash   string `json:"hash"`
	Listed int    `json:"listed"`
	Globs  int    `json:"globs"`
}

// An ExplainedTable is what `policy explain` says of a table.
type ExplainedTable struct {
	Table string `json:"table"`
	Name  string `json:"name,omitempty"`
	reports.Origin
	Entry    string                 `json:"entry,omitempty"`
	Settings []policies.Explanation `json:"settings"`
	Warning  string                 `json:"warning,omitempty"`
	Error    string                 `json:"error,omitempty"`
}

// Demo is the result of `demo`.
type Demo struct {
	Lake   string           `json:"lake"`
	Policy string           `json:"policy"`
	Before []demo.Health    `json:"before"`
	After  []demo.Health    `json:"after"`
	Tables []*reports.Table `json:"tables"`
}

// Release is the result of `version`.
type Release struct {
	Version string `json:"version"`
}
