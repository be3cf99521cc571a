package engine

import (
	"context"
	"sync"
	"time"

	"github.com/maintainer/maintainer/internal/table"
)

// A bin of small files holds a window of them in memory. While its columns keep
// every thread busy, a second bin would double that and finish no sooner. So
// such a bin starts only once the one before has handed out all the columns of its first window.

// leastStaggeredBytes lets tiny bins start freely, since they wait for the disk more than they work.
const leastStaggeredBytes = 4 << 20

// shortTail is how long the next bin waits for the last columns. Most end within it, and give it their memory.
const shortTail = 5 * time.Millisecond

// waitToStart returns a function that lets the next bin start. It may be called more than once.
func (r *Rewriter) waitToStart(ctx context.Context, files []*table.File) (letNextStart func(), err error) {
	if !r.isStaggered(files) {
		return func() {}, nil
	}
	select {
	case r.startTurn <- struct{}{}:
		return sync.OnceFunc(func() { <-r.startTurn }), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// isStaggered is false where threads would wait meanwhile: for a network, or for a sort's serial steps.
func (r *Rewriter) isStaggered(files []*table.File) bool {
	if r.remote || len(r.SortKeys) > 0 {
		return false
	}
	var heldBytes int64
	for _, file := range files {
		if r.isSmall(file.Size()) {
			heldBytes += file.Size()
		}
	}
	return heldBytes >= leastStaggeredBytes
}
