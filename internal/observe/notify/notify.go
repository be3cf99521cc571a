// Package notify tells hooks when a table begins to fail, recovers, or has an
// erasure at risk. It notes what each was told, so that it is told only once
// by any number of runs, and so that one which was down is told by a later pass.
package notify

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/maintainer/maintainer/internal/webhook"
	"github.com/maintainer/maintainer/storage"
)

const (
	// restTime keeps a dead hook from costing each of many tables a timeout.
	restTime = 10 * time.Second

	// finishTime is how long a run waits for its messages once its pass is over.
	finishTime = 20 * time.Second

	maxLoadsAtOnce = 32
)

// A Subject is a table, or a search.
type Subject struct {
	ID string

	// File is the subject's own place for its record, or nil.
	File File
}

// A Notifier works in the background, so that no hook holds up a pass. A nil one does nothing.
type Notifier struct {
	ctx       context.Context
	stop      func()
	receivers []*receiver
	spare     storage.Store
	loads     *semaphore.Weighted
	working   sync.WaitGroup

	mu     sync.Mutex
	queues map[string]*queue
}

// A queue keeps one subject's messages in order.
type queue struct {
	// next is the work on the latest finding that has not been dealt with, or nil.
	next      func()
	isRunning bool

	// Only the queue's one goroutine touches these.
	record   Record
	isLoaded bool
}

// New returns nil if there are no hooks. The spare store, unless nil, keeps the records that their subjects cannot.
func New(ctx context.Context, hooks []webhook.Hook, spare storage.Store) *Notifier {
	if len(hooks) == 0 {
		return nil
	}
	n := &Notifier{spare: spare, loads: semaphore.NewWeighted(maxLoadsAtOnce), queues: map[string]*queue{}}
	n.ctx, n.stop = context.WithCancel(ctx)
	for _, hook := range hooks {
		n.receivers = append(n.receivers, &receiver{Hook: hook, turn: semaphore.NewWeighted(1)})
	}
	return n
}

// Tell returns at once, and then posts whatever is news in a finding.
func (n *Notifier) Tell(subject Subject, finding Finding) {
	if n == nil {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	q := n.queues[subject.ID]
	if q == nil {
		q = new(queue)
		n.queues[subject.ID] = q
	}
	q.next = func() { n.tell(q, subject, finding) }
	if !q.isRunning {
		q.isRunning = true
		n.working.Go(func() {
			for work := n.take(q); work != nil; work = n.take(q) {
				work()
			}
		})
	}
}

func (n *Notifier) take(q *queue) (work func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	work = q.next
	q.next = nil
	q.isRunning = work != nil
	return work
}

// Finish waits for the messages that are under way, and gives up on those that take too long.
func (n *Notifier) Finish() {
	if n == nil {
		return
	}
	defer n.stop()
	finished := make(chan struct{})
	go func() {
		n.working.Wait()
		close(finished)
	}()
	giveUp := time.AfterFunc(finishTime, n.stop)
	defer giveUp.Stop()
	select {
	case <-finished:
	case <-time.After(finishTime + storeTime):
		// A hung mount ignores the context.
	}
}

func (n *Notifier) tell(q *queue, subject Subject, finding Finding) {
	hasNews := func(r *receiver) bool { return len(finding.stepsFrom(q.record.Hooks[r.ID()])) > 0 }
	if q.isLoaded && !slices.ContainsFunc(n.receivers, hasNews) {
		return
	}
	// Another process may have told them since.
	if n.loads.Acquire(n.ctx, 1) != nil {
		return
	}
	var files []File
	q.record, files = load(n.ctx, n.filesOf(subject), q.record)
	q.isLoaded = true
	n.loads.Release(1)

	told := n.tellEach(finding, q.record.Hooks)
	if maps.Equal(told, q.record.Hooks) {
		return
	}
	// The new record must count as the newest, whatever another machine's clock has said.
	at := slices.MaxFunc([]time.Time{time.Now().UTC(), q.record.At.Add(time.Millisecond)}, time.Time.Compare)
	q.record = Record{Version: recordVersion, At: at, Hooks: told}
	save(n.ctx, files, q.record, finding.about.Table)
}

// tellEach posts to the hooks side by side, so that a dead one delays no other. It returns what they know afterwards.
func (n *Notifier) tellEach(finding Finding, before map[string]Known) map[string]Known {
	known := make([]Known, len(n.receivers))
	var posting sync.WaitGroup
	for i, r := range n.receivers {
		posting.Go(func() { known[i] = r.update(n.ctx, finding, before[r.ID()]) })
	}
	posting.Wait()

	after := map[string]Known{}
	maps.Copy(after, before)
	for i, r := range n.receivers {
		after[r.ID()] = known[i]
	}
	maps.DeleteFunc(after, func(_ string, known Known) bool { return known == Known{} })
	return after
}

// A receiver is a hook that gets one message at a time.
type receiver struct {
	webhook.Hook

	turn       *semaphore.Weighted
	restsUntil time.Time
}

// update returns what the hook knows once it has taken as many of its messages as it will.
func (r *receiver) update(ctx context.Context, finding Finding, known Known) Known {
	for _, step := range finding.stepsFrom(known) {
		if step.message != nil && r.Wants(step.message.Event) && !r.post(ctx, *step.message) {
			break
		}
		known = step.after
	}
	return known
}

func (r *receiver) post(ctx context.Context, message webhook.Message) (wasTaken bool) {
	if r.turn.Acquire(ctx, 1) != nil {
		return false
	}
	defer r.turn.Release(1)
	if time.Now().Before(r.restsUntil) {
		return false
	}
	if err := r.Post(ctx, message); err != nil {
		slog.Warn("a hook was not told, so the next pass tries again", "hook", r.Place, "error", err.Error())
		r.restsUntil = time.Now().Add(restTime)
		return false
	}
	slog.Info("a hook was told", "hook", r.Place, "event", string(message.Event), "table", message.Table)
	return true
}
