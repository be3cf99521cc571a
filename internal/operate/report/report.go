// Package report says what maintenance did to a table in a period, from its
// log and from the history that passes keep in it. It only reads.
package report

import (
	"context"
	"errors"
	"slices"

	"github.com/maintainer/maintainer/internal/observe/savings"
	"github.com/maintainer/maintainer/internal/operate/undo"
	"github.com/maintainer/maintainer/internal/schedule/tablestate"
	"github.com/maintainer/maintainer/storage"
)

// summarize gives what it could read together with an error, so that a damaged log still leaves the history.
func summarize(ctx context.Context, store storage.Store, period savings.Period, readLog func() (savings.Log, error)) (savings.Summary, error) {
	// The history comes first, or it could have a commit that is newer than the log that was read.
	entries, historyErr := tablestate.LoadHistory(ctx, store)
	log, logErr := readLog()
	return savings.Summarize(period, entries, log), errors.Join(logErr, historyErr)
}

// undoneLists has an undo.List for each undo in a period.
type undoneLists []string

func (u *undoneLists) add(list string) {
	if list != "" {
		*u = append(*u, list)
	}
}

func (u *undoneLists) has(version int64) bool {
	return slices.ContainsFunc(*u, func(list string) bool { return undo.IsListed(list, version) })
}
