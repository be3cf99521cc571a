// Package engine rewrites data files one column at a time, as typed pages.
//
// A Rewriter turns a bin of input files into output files. The bin's layout is
// the table's current schema in Parquet. A mapping for each distinct input
// schema says which stored leaf fills each leaf of that layout. Inputs are taken
// in windows of about one row group, and a window's columns are worked on side
// by side. Statistics fall out of the same pass.
package engine

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/maintainer/maintainer/internal/parquet"
	"github.com/maintainer/maintainer/internal/store/storekit"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/internal/table/schema"
	"github.com/maintainer/maintainer/internal/text/invalid"
)

// remoteRequests is how many files are fetched at once where latency, not the
// processor, is the limit.
const remoteRequests = 64

// OutputSettings say what a Rewriter writes.
type OutputSettings struct {
	TargetBytes int64

	// SmallBytes is the size below which a file would be merged again.
	SmallBytes int64

	// Compression is "" for that of the inputs.
	Compression string

	Effort parquet.Effort

	// BloomFilter names the columns that get one.
	BloomFilter []string

	// Verify asks to read the outputs back, and to compare their rows with the inputs'.
	Verify bool
}

// Settings say what a Rewriter writes, and with what.
type Settings struct {
	OutputSettings
	Threads int

	// WindowBytes is how much input goes into one row group.
	WindowBytes int64

	// GroupBytes is the most that a row group may take once it is encoded. It is 0 for no limit.
	GroupBytes int64

	// PrefetchBytes is how much of its remote files a bin may hold.
	PrefetchBytes int64

	// WaitsForUploads means that there is no room for one output's last parts beside the next one's first.
	WaitsForUploads bool

	Memory Memory

	// Progress is told of input bytes as they are done. It may be called concurrently.
	Progress func(bytes int64)
}

// A Rewriter rewrites files of one version of a table. It is safe for
// concurrent use, and its bins share its threads.
type Rewriter struct {
	Settings

	// SortKeys are the columns that the Method sorts by, if any.
	SortKeys []*schema.Field

	dataFiles table.DataFiles
	schema    *schema.Schema
	rules     table.FileRules
	indexed   []*schema.Field
	bloom     []*schema.Field

	// checkSchema is a second copy of the schema, which only crossCheck uses.
	checkSchema *schema.Schema

	storedSchemas parquet.SchemaCache
	workers       chan *Worker
	largeTurn     largeTurn
	remote        bool
	spareTunings  spareTunings

	// startTurn holds a token while a bin keeps the next from starting.
	startTurn chan struct{}

	// opening holds a token for each file that is being opened.
	opening chan struct{}

	// hasOverflowed means that some row group has outgrown its room, so others of this table may too.
	hasOverflowed atomic.Bool
}

// New returns a Rewriter, or table.ErrRefused for a table that it cannot write.
func New(dataFiles table.DataFiles, settings Settings) (*Rewriter, error) {
	columns, err := dataFiles.Schema()
	if err != nil {
		return nil, err
	}
	r := &Rewriter{
		Settings:  settings,
		dataFiles: dataFiles,
		schema:    columns,
		indexed:   columns.Indexed(),
		workers:   make(chan *Worker, settings.Threads),
		largeTurn: make(largeTurn, 1),
		startTurn: make(chan struct{}, 1),
		remote:    storekit.TraitsOf(dataFiles.Store()).HighLatency,
		opening:   make(chan struct{}, settings.Threads),
	}
	if err := r.loadRules(); err != nil {
		return nil, fmt.Errorf("%w: %w", table.ErrRefused, err)
	}
	r.bloom, err = columns.BloomColumns(settings.BloomFilter)
	if err != nil {
		return nil, invalid.Mark(fmt.Errorf("compact.bloom_filter: %w", err))
	}
	if settings.Verify {
		r.checkSchema, err = dataFiles.Schema()
		if err != nil {
			return nil, err
		}
	}
	if r.remote {
		r.opening = make(chan struct{}, remoteRequests)
	}
	for id := range settings.Threads {
		r.workers <- &Worker{ID: id, claim: r.newClaim()}
	}
	return r, nil
}

// loadRules fails unless a file that keeps the table's rules can hold its columns.
func (r *Rewriter) loadRules() error {
	rules, err := r.dataFiles.FileRules()
	if err != nil {
		return err
	}
	r.rules = rules
	_, err = r.newLayout(nil, false)
	return err
}

// Schema is the table's schema.
func (r *Rewriter) Schema() *schema.Schema { return r.schema }

// IsRemote reports whether the table's files are fetched and uploaded over a network.
func (r *Rewriter) IsRemote() bool { return r.remote }

// An Outcome is what became of a bin.
type Outcome struct {
	Replacements []table.Replacement

	// Left says, for each file that cannot be rewritten, why.
	Left []error
}

// A Method writes all of a bin's rows.
type Method func(ctx context.Context, bin *Bin) error

// Rewrite rewrites files of one partition. Files that cannot share an output
// are rewritten in groups, each only if wanted says so. After an error no output is left.
func (r *Rewriter) Rewrite(ctx context.Context, files []*table.File, method Method, wanted func([]*table.File) bool) (Outcome, error) {
	replacement, err := r.rewriteGroup(ctx, files, method)
	if errors.Is(err, errKeepApart) {
		return r.rewriteApart(ctx, files, method, wanted)
	}
	if err != nil {
		return Outcome{}, err
	}
	return Outcome{Replacements: []table.Replacement{replacement}}, nil
}

func (r *Rewriter) rewriteApart(ctx context.Context, files []*table.File, method Method, wanted func([]*table.File) bool) (Outcome, error) {
	groups, left, err := r.keepApart(ctx, files)
	if err != nil {
		return Outcome{}, err
	}
	outcome := Outcome{Left: left}
	for _, group := range groups {
		if !wanted(group) {
			continue
		}
		replacement, err := r.rewriteGroup(ctx, group, method)
		if err != nil {
			for _, earlier := range outcome.Replacements {
				r.discard(ctx, earlier.Outputs)
			}
			return Outcome{}, err
		}
		outcome.Replacements = append(outcome.Replacements, replacement)
	}
	return outcome, nil
}

// rewriteGroup starts again at most once for each of its two causes.
func (r *Rewriter) rewriteGroup(ctx context.Context, files []*table.File, method Method) (table.Replacement, error) {
	nullable := false
	for {
		replacement, err := r.attempt(ctx, files, method, nullable)
		switch {
		case errors.Is(err, errGroupUnfinished):
			// The next attempt holds each row group until it is known to fit.
		case errors.Is(err, errUnexpectedNull) && !nullable && !r.rules.EnforcesNotNull:
			// Not every writer enforces NOT NULL, and those rows must survive too.
			nullable = true
		default:
			return replacement, err
		}
	}
}

// attempt rewrites files once. With nullable it disregards NOT NULL.
func (r *Rewriter) attempt(ctx context.Context, files []*table.File, method Method, nullable bool) (table.Replacement, error) {
	letNextStart, err := r.waitToStart(ctx, files)
	if err != nil {
		return table.Replacement{}, err
	}
	defer letNextStart()
	bin, err := r.openBin(ctx, entries(files), nullable)
	if err != nil {
		return table.Replacement{}, err
	}
	bin.letNextStart = letNextStart
	writeErr := bin.write(ctx, method)
	letNextStart()
	outputs, err := bin.finish(writeErr)
	replacement := table.Replacement{
		Inputs:    files,
		InputRows: bin.queue.storedRows,
		Outputs:   outputs,
		Partition: r.schema.NormalizePartition(files[0].Partition()),
		CubeTags:  bin.CubeTags,

		SortOrderID:     bin.SortOrderID,
		IsReordered:     bin.isReordered,
		UsedNameMapping: bin.usedNameMapping(),
	}
	if err == nil && r.Verify {
		err = r.verify(ctx, replacement, nullable)
	}
	if err != nil {
		r.discard(ctx, outputs)
		bin.Advance(-bin.reported)
		return table.Replacement{}, err
	}
	return replacement, nil
}

// discard deletes outputs that no commit names. Vacuum collects any that stay.
func (r *Rewriter) discard(ctx context.Context, outputs []table.Output) {
	ctx = context.WithoutCancel(ctx)
	var ownNames []string
	for _, output := range outputs {
		if r.rules.NewPath == nil {
			ownNames = append(ownNames, output.Name)
		} else if store, name, err := r.dataFiles.Locate(output.Name); err == nil {
			_ = store.Delete(ctx, []string{name})
		}
	}
	if len(ownNames) > 0 {
		_ = r.dataFiles.Store().Delete(ctx, ownNames)
	}
}
