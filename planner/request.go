package planner

import (
	"slices"
	"time"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/deltalog/deltatable"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/policies"
)

// This file has all that names Delta's types. A delta.File is a table.File, under the name that programs know.

// A Request is what a rewrite is planned from.
type Request struct {
	Snapshot *delta.Snapshot

	// Table is for this module's own use, and is no part of its promised
	// interface. It is planned from where Snapshot is nil.
	Table table.Snapshot

	Policy policies.Policy
	Now    time.Time

	// Pass is for a job that runs again and again, and so waits until a merge is
	// worth its cost. Without it, two small files are enough.
	Pass bool

	// Full asks to rewrite every live file.
	Full bool

	// Outdated holds the files whose footers lack the policy's codec or Bloom filters. They count only with Policy.Compact.Outdated.
	Outdated map[*delta.File]bool

	// NotAfter, unless zero, is the time from which nothing may be committed.
	NotAfter time.Time

	// Owns, unless nil, chooses partitions by a key that is equal for all their spellings.
	Owns func(partition string) bool

	// SortedElsewhere holds the files that another engine is known to have
	// Z-ordered. Those of one sort share a pointer.
	SortedElsewhere map[*delta.File]*ForeignSort
}

// snapshot returns the table, in whichever field it was given.
func (r Request) snapshot() table.Snapshot {
	if r.Snapshot != nil {
		return deltatable.Of(r.Snapshot)
	}
	return r.Table
}

// A Bin is files of one partition that are rewritten together, in order of arrival.
type Bin struct {
	// Partition is a label for people. Two partitions may share one, as null and "null" do.
	Partition string
	Files     []*delta.File

	// KeepsCube marks a bin of one clustered file, whose output stays in its cube.
	KeepsCube bool

	// Saving is how many bytes readers would save in a month for each byte of the bin, or 0
	// where that is not known. Within takes the bins that save the most first.
	Saving float64

	// required means that each file must be rewritten, even if alone. Otherwise
	// the aim is only to have fewer files.
	required bool

	// absorbed holds the files of older cubes, which are only sorted along with new ones.
	absorbed map[*delta.File]bool
}

// Wants reports whether some of the bin's files are worth rewriting without the others.
func (b Bin) Wants(files []*delta.File) bool {
	hasOwnFile := slices.ContainsFunc(files, func(f *delta.File) bool { return !b.absorbed[f] })
	return hasOwnFile && (b.required || len(files) > 1)
}

// Purge plans to rewrite every file that holds a deleted row, or is among those
// with dropped columns. It covers all partitions, and others' clustered files.
func Purge(r Request, withDroppedColumns map[*delta.File]bool) (Rewrite, error) {
	return planPurge(r, withDroppedColumns)
}
