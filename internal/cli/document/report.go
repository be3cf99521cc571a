package document

import (
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/observe/savings"
)

// Report is the result of `report`.
type Report struct {
	savings.Period
	Totals   savings.Totals    `json:"totals"`
	Estimate *savings.Estimate `json:"estimate,omitempty"`
	Tables   []ReportedTable   `json:"tables"`
	Search
}

// A ReportedTable is what `report` says of a table. With an Error, its figures may be too low.
type ReportedTable struct {
	Table string `json:"table"`
	Name  string `json:"name,omitempty"`
	reports.Origin
	Status reports.Status `json:"status"`
	Error  string         `json:"error,omitempty"`
	savings.Summary
	Estimate *savings.Estimate `json:"estimate,omitempty"`
}
