package serve

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/observe/savings"
)

const (
	// maxOpenCalls bounds the passes that have been asked for and have not ended.
	maxOpenCalls = 100

	// keptResults is how many of those that have ended can still be polled.
	keptResults = 500
)

var (
	errQueueFull   = fmt.Errorf("%d passes have been asked for and are not over; try again later", maxOpenCalls)
	errNoSuchTable = errors.New("the policy has no such table; give its name or location as ?table=, as /api/tables lists them")
)

// The statuses of a call whose pass has not ended.
const (
	queued  reports.Status = "queued"
	running reports.Status = "running"
)

// A Result is how a call stands. Its JSON fields are public, and include those of a command's result.
type Result struct {
	// ID is empty for a pause and a resume, which are over when they are answered.
	ID string `json:"id,omitempty"`

	// Status is queued or running, and then the table's. OK means that the work is over, and that the command would exit 0.
	Status reports.Status `json:"status"`
	OK     bool           `json:"ok"`

	DryRun bool             `json:"dry_run"`
	Tables []*reports.Table `json:"tables"`
	Totals *savings.Totals  `json:"totals,omitempty"`
}

func resultOf(report *reports.Table, isDryRun bool) Result {
	isOK := reports.Worst(report.Status, reports.Deferred) == reports.Deferred
	return Result{Status: report.Status, OK: isOK, DryRun: isDryRun, Tables: []*reports.Table{report}}
}

// A pendingCall is a pass over one table that was asked for. Only Run's goroutine touches it until over is closed.
type pendingCall struct {
	result  Result
	isForce bool
	over    chan struct{}
}

// A callBook has the calls that can be polled.
type callBook struct {
	byID map[string]*pendingCall

	// ended has the ids of those that are over, the oldest first.
	ended []string
}

func (b *callBook) open(isDryRun bool) (*pendingCall, error) {
	if len(b.byID)-len(b.ended) >= maxOpenCalls {
		return nil, errQueueFull
	}
	result := Result{ID: uuid.NewString(), Status: queued, DryRun: isDryRun, Tables: []*reports.Table{}}
	c := &pendingCall{result: result, over: make(chan struct{})}
	if b.byID == nil {
		b.byID = map[string]*pendingCall{}
	}
	b.byID[result.ID] = c
	return c, nil
}

func (b *callBook) end(c *pendingCall, report *reports.Table) {
	result := resultOf(report, c.result.DryRun)
	result.ID = c.result.ID
	result.Totals = new(savings.OfPass(result.DryRun, report))
	c.result = result
	close(c.over)

	b.ended = append(b.ended, result.ID)
	if len(b.ended) > keptResults {
		delete(b.byID, b.ended[0])
		b.ended = slices.Delete(b.ended, 0, 1)
	}
}

// enqueue asks for a pass that begins after now, and so sees all that the caller has written.
// Calls that wait for the same table share one pass.
func (s *Server) enqueue(id string, isForce bool) (*pendingCall, error) {
	t := s.tables[id]
	if t == nil || t.removed {
		return nil, errNoSuchTable
	}
	if t.queuedCall == nil {
		c, err := s.calls.open(s.setup.Pass.Runner.DryRun)
		if err != nil {
			return nil, err
		}
		t.queuedCall = c
	}
	t.queuedCall.isForce = t.queuedCall.isForce || isForce
	s.nextDue = now()
	return t.queuedCall, nil
}

// startCalled gives each table that was called for a pass of its own, with its own limits.
func (s *Server) startCalled(ctx context.Context) {
	for _, t := range s.tables {
		switch {
		case t.queuedCall == nil:
		case t.inPreview:
			t.withdraw()
		case !t.busy:
			t.runningCall = t.queuedCall
			t.queuedCall = nil
			t.runningCall.result.Status = running
			if !t.next.After(now()) {
				// This pass also stands for the tick that is owed, which steady calls would else starve.
				t.next = nextTick(t.Settings, now())
			}
			s.Board.Schedule(t.ID(), t.next, true)
			s.start(ctx, s.setup.Pass, []*scheduledTable{t})
		}
	}
}

// settleCall is for a table that a pass or a preview has given back.
func (s *Server) settleCall(t *scheduledTable, report *reports.Table) {
	c := t.runningCall
	t.runningCall = nil
	switch {
	case c == nil:
	case t.revoked && t.queuedCall == nil:
		// A new policy has cut the pass short, and the caller is still owed a whole one.
		c.result.Status = queued
		t.queuedCall = c
	default:
		s.calls.end(c, report)
	}
	if t.queuedCall != nil {
		s.nextDue = now()
	}
}

// dropCall fails the call that waits for a table which has left the policy.
func (s *Server) dropCall(t *scheduledTable) {
	if t.queuedCall == nil {
		return
	}
	report := reports.New(t.Table.Table)
	report.Fail(errors.New("the table has left the policy, or is gone"))
	s.calls.end(t.queuedCall, report)
	t.queuedCall = nil
}
