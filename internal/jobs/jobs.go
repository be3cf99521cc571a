// Package jobs names the kinds of work on a table, and what a caller can ask of each.
package jobs

import (
	"slices"
	"time"
)

// A Name is one kind of work, spelled as its command is.
type Name string

// The jobs that a pass runs, in its order.
const (
	Expire     Name = "expire"
	Purge      Name = "purge"
	ZOrder     Name = "zorder"
	Compact    Name = "compact"
	Vacuum     Name = "vacuum"
	Checkpoint Name = "checkpoint"
	CleanLog   Name = "clean-log"
)

// Upkeep lists the jobs of a pass that change no row, in its order.
var Upkeep = []Name{Purge, ZOrder, Compact, Vacuum, Checkpoint, CleanLog}

// Scheduled lists the jobs that a pass runs, in its order.
var Scheduled = append([]Name{Expire}, Upkeep...)

// No pass runs these jobs.
const (
	Erase   Name = "erase"
	Undo    Name = "undo"
	Restore Name = "restore"
	Repair  Name = "repair"
)

// EmptyCommit gives a quiet table a version for its log to start at. It is a
// step of an erasure, and has no command.
const EmptyCommit Name = "empty-commit"

// Publish brings a table's mirror in another format up to date. It follows the other jobs, and has no command.
const Publish Name = "publish"

// Commits reports whether the job's work is a new version of a Delta table.
func (n Name) Commits() bool {
	return n.Rewrites() || slices.Contains([]Name{Expire, Undo, Restore, Repair, EmptyCommit}, n)
}

// Rewrites reports whether the job replaces data files by others with the same rows.
func (n Name) Rewrites() bool {
	return n == Purge || n == ZOrder || n == Compact
}

// Deletes reports whether the job deletes files for good.
func (n Name) Deletes() bool { return n == Vacuum || n == CleanLog }

// An Order is a job to run, with its options. A job ignores the options of the others.
type Order struct {
	Job Name

	// Full makes a rewrite take every live file.
	Full bool

	// Lite makes a vacuum go by the log, without listing the table.
	Lite bool

	// Retention applies to a vacuum, a log clean-up, a restore and an undo.
	Retention Retention

	// AsOf is the version that a restore goes back to, or that an undo takes back.
	AsOf AsOf

	// Confirmed lets a repair give up the rows of missing files, and an erasure the table's history.
	Confirmed bool

	// AfterVersion makes an empty commit needless once the table has a newer version.
	AfterVersion int64
}

// A Retention is what the command line says about how long old files are kept.
type Retention struct {
	// Period is nil where the policy decides.
	Period *time.Duration

	// AllowShort permits a period below the table's own.
	AllowShort bool
}
