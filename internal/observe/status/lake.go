package status

import (
	"time"

	"github.com/maintainer/maintainer/internal/catalog"
	"github.com/maintainer/maintainer/internal/prices"
)

// Lake is what concerns no one table. Its JSON fields are public.
type Lake struct {
	// Ready means that the first search for tables is over.
	Ready bool `json:"ready"`

	PolicyHash   string    `json:"policy_hash"`
	PolicyLoaded time.Time `json:"policy_loaded,omitzero"`

	// PolicyError is what is wrong with a newer policy, which is therefore not in force.
	PolicyError string `json:"policy_error,omitempty"`

	SearchErrors []string `json:"search_errors,omitempty"`

	// SearchWarnings name the globs that find no table, and the tables that a glob has lately lost.
	SearchWarnings []string `json:"search_warnings,omitempty"`

	// Matches has the locations of each glob's tables, for the globs that were searched in full.
	Matches map[string][]string `json:"-"`

	// Skipped counts the names in catalogs that cannot be maintained, by what they are.
	Skipped map[catalog.Format]int `json:"skipped,omitempty"`

	Prices prices.List `json:"-"`

	LastPass time.Time `json:"last_pass,omitzero"`
}

// UpdateLake changes the lake's status under the lock.
func (b *Board) UpdateLake(change func(*Lake)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change(&b.lake)
}

// Lake returns a copy of the lake's status.
func (b *Board) Lake() Lake {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.lake
}
