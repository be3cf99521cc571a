// Package rewrite carries out a plan: it rewrites the bins side by side, and
// commits them in batches, so that long work can be stopped and keeps its progress.
package rewrite

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/maintainer/maintainer/internal/parallel"
	"github.com/maintainer/maintainer/internal/rewrite/engine"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/internal/table/schema"
)

const (
	// Each commit can fail a concurrent MERGE, so commits are kept rare.
	batchTime  = 2 * time.Minute
	batchFiles = 50_000

	// lastCommitTime is how long finished bins may take to commit after an interrupt.
	lastCommitTime = 8 * time.Second
)

// A Plan says which files of a table to rewrite.
type Plan struct {
	Table     table.Snapshot
	Operation table.Operation
	Bins      []Bin
}

// A Bin is files of one partition that are rewritten together, in order of arrival.
type Bin struct {
	Files          []*table.File
	PartitionKey   string
	PartitionLabel string

	// KeepsCube marks a bin of one clustered file, whose output stays in its cube.
	KeepsCube bool

	// MayReorder means that none of the files is known to be clustered or sorted.
	MayReorder bool

	// Wants reports whether some of the files are worth rewriting without the others.
	Wants func(files []*table.File) bool
}

// Bytes is the size of the bin's files.
func (b Bin) Bytes() int64 { return table.SizeOf(b.Files) }

// A Job is what one kind of rewrite does with a bin.
type Job struct {
	Method engine.Method

	// CubeTags returns the tags for a bin's outputs, or nil if they are in no cube. It may be called concurrently.
	CubeTags func(Bin) map[string]string

	// BinsAtOnce is 0 for as many as the options allow.
	BinsAtOnce int

	// CommitBytes, unless 0, is the most input that bins may share a commit for.
	CommitBytes int64

	// CommitsAlone, unless nil, chooses the bins that are committed at once, each by itself.
	CommitsAlone func(Bin) bool
}

// A runner carries out one plan.
type runner struct {
	plan     Plan
	job      Job
	rewriter *engine.Rewriter

	// binOf gives some bin of each partition, to name it by.
	binOf map[*schema.Partition]*Bin

	// mu guards what follows, and every method of txn but Lost.
	mu         sync.Mutex
	txn        table.Txn
	batch      batch
	lastCommit time.Time
	result     Result
	badFiles   table.BadFiles

	// leftAlone has the keys of the partitions in which a job on demand has met a bad file.
	leftAlone map[string]bool

	// unknownErr is the error of a commit whose outcome is unknown, or nil.
	unknownErr error
}

// A batch counts the inputs that wait for the next commit.
type batch struct {
	files int
	bytes int64
}

// Run rewrites and commits a plan's bins, and moves its snapshot on. An error
// discards what is not yet committed; an interrupt commits the finished bins.
//
// A bad file stops neither: the other work is committed, and the error then holds table.BadFiles.
func Run(ctx context.Context, plan Plan, rewriter *engine.Rewriter, job Job, options Options) (Result, error) {
	// The commit must not claim an order that the rewriter does not keep.
	plan.Operation.SortKeys = rewriter.SortKeys
	txn, err := plan.Table.Begin(plan.Operation)
	if err != nil {
		return Result{}, err
	}
	r := &runner{
		plan:       plan,
		job:        job,
		rewriter:   rewriter,
		binOf:      binsByPartition(plan.Bins),
		txn:        txn,
		lastCommit: plan.Table.Clock().Now(),
		leftAlone:  map[string]bool{},
	}
	err = parallel.Each(ctx, len(plan.Bins), r.binsAtOnce(options), func(ctx context.Context, i int) error {
		return r.runBin(ctx, plan.Bins[i])
	})
	wasInterrupted := ctx.Err() != nil && errors.Is(err, ctx.Err())
	if err != nil && !wasInterrupted {
		txn.Discard(ctx)
		return r.result, r.finalError(err)
	}
	commitErr := r.commit(ctx)
	return r.result, r.finalError(cmp.Or(commitErr, err))
}

// finalError puts an unknown outcome before any other error, since it forbids deleting.
func (r *runner) finalError(err error) error {
	if r.unknownErr != nil {
		err = unknownOutcome{r.unknownErr}
	}
	return JoinBadFiles(err, r.badFiles)
}

func binsByPartition(bins []Bin) map[*schema.Partition]*Bin {
	binOf := map[*schema.Partition]*Bin{}
	for i := range bins {
		for _, file := range bins[i].Files {
			binOf[file.Partition()] = &bins[i]
		}
	}
	return binOf
}

func (r *runner) runBin(ctx context.Context, bin Bin) error {
	if r.skips(bin) {
		return nil
	}
	tags := r.job.CubeTags(bin)
	method := func(ctx context.Context, opened *engine.Bin) error {
		opened.CubeTags = tags
		opened.MayReorder = bin.MayReorder
		return r.job.Method(ctx, opened)
	}
	outcome, err := r.rewriter.Rewrite(ctx, bin.Files, method, bin.Wants)
	if err != nil {
		return r.goOnAfter(ctx, bin, err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.addToBatch(ctx, bin, outcome)
}

// skips reports whether a bin is not worth starting, and counts it if it is lost to another writer.
func (r *runner) skips(bin Bin) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.txn.Lost(bin.Files) {
		r.giveUp(bin.Files)
		return true
	}
	return r.leftAlone[bin.PartitionKey]
}

// addToBatch hands a rewritten bin to the transaction, and commits when it is time.
func (r *runner) addToBatch(ctx context.Context, bin Bin, outcome engine.Outcome) error {
	r.result.Left = append(r.result.Left, outcome.Left...)
	isAlone := r.job.CommitsAlone != nil && r.job.CommitsAlone(bin)
	overfillsBatch := r.job.CommitBytes > 0 && r.batch.bytes+bin.Bytes() > r.job.CommitBytes
	var err error
	if isAlone || overfillsBatch {
		err = r.commit(ctx)
	}

	// The bin is handed over even after an error, so that its outputs are discarded.
	for _, replacement := range outcome.Replacements {
		r.txn.Replace(replacement)
		r.batch.files += len(replacement.Inputs)
	}
	r.batch.bytes += bin.Bytes()
	if err != nil {
		return err
	}
	if isAlone || r.isBatchDue() {
		return r.commit(ctx)
	}
	return nil
}

func (r *runner) isBatchDue() bool {
	now := r.plan.Table.Clock().Now()
	deadline := r.plan.Operation.NotAfter
	isDeadlineNear := !deadline.IsZero() && deadline.Sub(now) < batchTime
	return r.batch.files >= batchFiles || now.Sub(r.lastCommit) >= batchTime || isDeadlineNear
}

func (r *runner) commit(interruptible context.Context) error {
	isEmpty := r.batch.files == 0
	r.batch = batch{}
	if isEmpty {
		return nil
	}
	ctx, cancel := parallel.Outlast(interruptible, lastCommitTime)
	defer cancel()

	outcome, err := r.txn.Commit(ctx)
	r.lastCommit = r.plan.Table.Clock().Now()
	r.result.Conflicts += outcome.Races
	for _, replacement := range outcome.GivenUp {
		r.giveUp(replacement.Inputs)
		r.result.FilesDiscarded += len(replacement.Outputs)
	}
	if outcome.Status == table.Landed {
		slog.Debug("committed", "table", r.plan.Table.Store().Location(), "version", outcome.Version, "bins", len(outcome.Committed))
		r.result.countCommitted(outcome)
	}
	if outcome.Status == table.Unknown {
		r.unknownErr = err
	}
	return err
}

// An unknownOutcome is table.ErrOutcomeUnknown, in the format's own words.
type unknownOutcome struct{ error }

func (u unknownOutcome) Unwrap() []error { return []error{u.error, table.ErrOutcomeUnknown} }

func (r *runner) giveUp(files []*table.File) {
	if r.txn.Overtaken(files) {
		r.result.Conflicts++
	}
	r.result.countDeferred(files, r.binOf[files[0].Partition()])
}
