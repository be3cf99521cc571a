package engine

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/maintainer/maintainer/internal/parallel"
	"github.com/maintainer/maintainer/internal/parquet"
)

// A Worker is one thread's memory.
type Worker struct {
	// ID runs from 0 to Threads-1.
	ID     int
	Writer parquet.ChunkWriter

	claim    claim
	reader   parquet.ChunkReader
	gatherer parquet.Gatherer

	// These buffers hold what a leafReader makes or changes.
	rep, def  []uint8
	liveRows  []int32
	generated parquet.Vector
	converted parquet.Values

	// These are for reordering rows.
	whole     wholeColumn
	estimator parquet.Estimator

	// dict is an input's dictionary after conversion, and dictSource is that input dictionary's ID.
	dict       parquet.Dictionary
	dictSource uint64
}

// HasLargeTurn reports whether the current task has met a page or value beyond a thread's part of the memory.
func (w *Worker) HasLargeTurn() bool { return w.claim.hasTurn }

// TakeLargeTurn waits until the current task is the only one that goes beyond its part of the memory.
func (w *Worker) TakeLargeTurn() { w.claim.takeTurn() }

// endTask gives up the buffers that a large page or value has grown.
func (w *Worker) endTask() {
	if w.claim.hasTurn {
		*w = Worker{ID: w.ID, claim: w.claim}
		w.claim.release()
	}
}

// startReading points the worker's reader at a chunk, within the budget.
func (r *Rewriter) startReading(worker *Worker, in *input, group int, leaf *parquet.Node) {
	if worker.reader.Budget.Reserve == nil {
		worker.reader.Budget = r.budgetFor(&worker.claim)
	}
	worker.reader.Reset(in.File, group, leaf)
}

// Parallel calls do for 0 to n-1, in that order, each on a free thread.
func (r *Rewriter) Parallel(ctx context.Context, n int, do func(worker *Worker, i int) error) error {
	return parallel.Each(ctx, n, r.Threads, func(ctx context.Context, i int) error {
		select {
		case worker := <-r.workers:
			defer func() { r.workers <- worker }()
			defer worker.endTask()
			return do(worker, i)
		case <-ctx.Done():
			return ctx.Err()
		}
	})
}

// Costs remembers how long each task of some recurring work took. Its zero value is ready.
type Costs []time.Duration

// order puts the long tasks first, from the longest down. The short ones keep
// their order, since neighbouring columns lie side by side in memory and on disk.
func (c Costs) order(threads int) []int {
	const shortTasksPerThread = 64
	var total time.Duration
	for _, took := range c {
		total += took
	}
	short := total / time.Duration(shortTasksPerThread*threads)
	order := make([]int, len(c))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(max(c[b], short), max(c[a], short)) })
	return order
}

// LongestFirst is Parallel, but starts with the tasks that took longest last
// time, so that no thread is left to finish a long one alone.
func (r *Rewriter) LongestFirst(ctx context.Context, costs *Costs, n int, do func(worker *Worker, i int) error) error {
	if *costs == nil {
		*costs = make(Costs, n)
	}
	took := *costs
	order := took.order(r.Threads)
	return r.Parallel(ctx, n, func(worker *Worker, i int) error {
		task := order[i]
		start := time.Now()
		err := do(worker, task)
		took[task] = time.Since(start)
		return err
	})
}
