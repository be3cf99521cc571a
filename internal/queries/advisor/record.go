package advisor

import (
	"time"

	"github.com/maintainer/maintainer/internal/queries/findings"
	"github.com/maintainer/maintainer/internal/queries/querylog"
	"github.com/maintainer/maintainer/internal/queries/workload"
)

// A Record is what passes remember of a table's queries. Later releases must read it, so fields are only added.
// The workload and the cursors are in one file, so that no query is counted twice or lost, whichever pass writes last.
type Record struct {
	Version  int               `json:"version"`
	Workload workload.Workload `json:"workload"`

	// Cursor is how far the files of queries have been read, and NextCommit the first of the table's commits that has not.
	Cursor     querylog.Cursor `json:"cursor,omitempty"`
	NextCommit int64           `json:"next_commit,omitempty"`

	// Keys are those that were last chosen, at ChosenAt. Previous are the ones before, while any file still has them.
	Keys     *findings.Keys `json:"keys,omitempty"`
	ChosenAt time.Time      `json:"chosen_at,omitzero"`
	Previous *findings.Keys `json:"previous,omitempty"`

	// Unreported is the change to Keys, until a job has put it in its report and the audit log.
	Unreported *findings.KeyChange `json:"unreported,omitempty"`

	LastReview Review `json:"last_review,omitzero"`

	// IsChanged means that there is something to save.
	IsChanged bool `json:"-"`
}

// A Review is when the layouts were last compared, on a table of what size, and what came of it.
type Review struct {
	At      time.Time `json:"at"`
	Files   int       `json:"files"`
	Bytes   int64     `json:"bytes"`
	Verdict string    `json:"verdict"`

	// ReadRatio is the share of a sorted cube that a scan reads, if it reads any.
	ReadRatio float64 `json:"read_ratio"`
}

// forgetQueries keeps only the keys.
func (r *Record) forgetQueries() {
	r.Workload = workload.Workload{}
	r.Cursor = nil
	r.NextCommit = 0
	r.LastReview = Review{}
}
