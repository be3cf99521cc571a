// Package vacuum deletes the files that no version within the retention needs.
// A deletion cannot be undone, so any doubt stops it or spares the file.
package vacuum

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/deltalog/deltaschema"
	"github.com/maintainer/maintainer/internal/deltalog/ledger"
	"github.com/maintainer/maintainer/internal/deltalog/presence"
	"github.com/maintainer/maintainer/internal/sweep"
	"github.com/maintainer/maintainer/internal/text/units"
)

const concurrency = sweep.Concurrency

// Options tune a vacuum. The zero value lists the table, with its own retention.
type Options struct {
	Retention delta.Retention

	// Lite finds files in the log and not by listing, and so misses those that
	// were never committed. It lists after all where the log is too short.
	Lite bool

	// Remember notes in the log how far the vacuum came, for the next lite one.
	Remember bool

	DryRun bool

	// KeepVersions stay readable, however old they are.
	KeepVersions []int64

	// MaxDeleteBytes, unless 0, fails a vacuum that would delete more.
	MaxDeleteBytes int64

	// Progress is told how many files are done, of how many.
	Progress func(done, total int)
}

// A Result lists what was deleted, or in a dry run would be.
type Result struct {
	Retention time.Duration
	Listed    bool
	Names     []string
	Bytes     int64

	// Undated counts the files that were spared because the log cannot show that
	// they are unneeded: it is shorter than the retention, or lacks a staged commit.
	Undated int

	// Overdue names the files that are past the retention by the log's word, or
	// dated in the future, and were spared for any reason or could not be deleted.
	Overdue []string

	// Warnings say what was spared and why, and what is wrong with the log.
	Warnings []string

	// DamagedCheckpoint means that the vacuum went by the commits, and that a new checkpoint is due.
	DamagedCheckpoint bool
}

// A candidate is a file that may be past the retention.
type candidate struct {
	name string
	size int64

	// On a disk Hadoop keeps a hidden checksum beside each file, which goes with it.
	checksumSize int64
	hasChecksum  bool

	// tracked means that the log says when it was removed.
	tracked bool
}

func (c candidate) checksumName() string { return sweep.ChecksumOf(c.name) }

type vacuum struct {
	Options
	state  *delta.State
	root   string
	ledger *ledger.Ledger
	hidden hiddenRule
	result Result

	tableRetention time.Duration
	now            time.Time

	// A removed file may go if it was removed by cutoff, and an untracked one if it was written by orphanCutoff.
	cutoff       time.Time
	orphanCutoff time.Time

	// The ledger keeps no names, so those that are needed later are noted as it is filled.
	expiredNames []string
	pinnedNames  []string

	// unlisted counts the live files that no listing has shown yet.
	unlisted       int
	hasLiveVectors bool

	candidates     []candidate
	emptiedFolders []string

	// foreignFolders are those that were left alone, by what they hold.
	foreignFolders map[string][]string
	rootTenants    []sweep.Tenant

	// sparedTracked means that the next lite vacuum must look at the same commits again.
	sparedTracked bool

	// missing says which live file the listing lacks, or is nil.
	missing error
}

// Run vacuums a table from a state that was just read. It writes no commit.
// Where a live file is missing it deletes only the files that the log has
// removed and that cannot be that file, and returns an error beside its result.
// It does the same after deleting all the rest, where some files cannot be deleted.
func Run(ctx context.Context, state *delta.State, options Options) (Result, error) {
	v, err := findVerified(ctx, state, options)
	if err != nil {
		return Result{}, err
	}
	if err := v.spareAll(ctx); err != nil {
		return v.result, errors.Join(v.missing, err)
	}
	// The ledger is most of the memory, and deleting does not need it.
	v.ledger = nil
	candidates := v.candidates
	slices.SortFunc(candidates, func(a, b candidate) int { return cmp.Compare(a.name, b.name) })
	if err := checkLimit(candidates, options.MaxDeleteBytes); err != nil {
		return v.result, errors.Join(v.missing, err)
	}
	if options.DryRun {
		v.result.add(candidates, nil)
		slices.Sort(v.result.Names)
		return v.result, v.missing
	}
	err = v.delete(ctx, candidates)
	if v.missing != nil {
		return v.result, errors.Join(v.missing, err)
	}
	if err == nil && options.Remember && !v.sparedTracked {
		err = v.remember(ctx)
	}
	return v.result, err
}

func checkLimit(candidates []candidate, maxBytes int64) error {
	var bytes int64
	for _, c := range candidates {
		bytes += c.size + c.checksumSize
	}
	return sweep.CheckLimit(len(candidates), bytes, maxBytes)
}

// add counts the candidates and their checksum files, but for those that are kept.
func (r *Result) add(candidates []candidate, kept map[string]bool) {
	count := func(name string, size int64) {
		if !kept[name] {
			r.Names = append(r.Names, name)
			r.Bytes += size
		}
	}
	for _, c := range candidates {
		count(c.name, c.size)
		if c.hasChecksum {
			count(c.checksumName(), c.checksumSize)
		}
	}
}

func newVacuum(state *delta.State, options Options) (*vacuum, error) {
	if err := state.Check(delta.Vacuum); err != nil {
		return nil, err
	}
	tableRetention, err := state.Metadata.FileRetention()
	if err != nil {
		return nil, err
	}
	retention, err := options.Retention.Resolve(tableRetention)
	if err != nil {
		return nil, err
	}
	columns, err := deltaschema.Of(state)
	if err != nil {
		return nil, err
	}
	// A file that the log does not know may be on its way to a commit.
	orphanRetention := max(retention, units.Day)
	if options.Retention.AllowShort {
		orphanRetention = retention
	}
	root := state.Table.Store.Location()
	now := state.Table.Clock.Now()
	cutoff := now.Add(-retention)
	return &vacuum{
		Options:        options,
		state:          state,
		root:           root,
		ledger:         ledger.New(root, cutoff),
		hidden:         newHiddenRule(columns),
		result:         Result{Retention: retention},
		tableRetention: tableRetention,
		now:            now,
		cutoff:         cutoff,
		orphanCutoff:   now.Add(-orphanRetention),
		foreignFolders: map[string][]string{},
	}, nil
}

// eachFile visits an action's data file and its deletion vector's file.
func (v *vacuum) eachFile(action *delta.FileAction, visit func(presence.File)) error {
	return presence.EachFile(v.root, action, visit)
}
