// Package serve makes passes over a lake, each table on its schedule, until it is stopped.
package serve

import (
	"context"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/maintainer/maintainer/internal/observe/status"
	"github.com/maintainer/maintainer/internal/schedule/discover"
	"github.com/maintainer/maintainer/internal/schedule/lake"
	"github.com/maintainer/maintainer/internal/schedule/pass"
	"github.com/maintainer/maintainer/policies"
)

// A Setup is all that follows from one version of the policy.
type Setup struct {
	Search discover.Search
	Pass   lake.Pass

	// WithFlags puts the command line's settings on top of a table's.
	WithFlags func(policies.Table) policies.Table

	// Searched, unless nil, is told of each search for tables.
	Searched func(discover.Result)
}

// A Server is the scheduler. Its exported fields are set before Run.
type Server struct {
	Board *status.Board

	// Load reads the policy again, and Hash returns the hash of its files as they are now.
	Load func(context.Context) (Setup, error)
	Hash func() string

	// Hangups ask for the policy to be read again at once.
	Hangups <-chan os.Signal

	// lifetime is nil until Run has begun, and then its context.
	lifetime atomic.Pointer[context.Context]

	// Only Run's goroutine touches the fields from here on. Other goroutines send it functions to call.
	events  chan func()
	working sync.WaitGroup

	lake   *lake.Lake
	setup  Setup
	search searchState
	round  pollRound
	calls  callBook

	// tables is keyed by each table's identity.
	tables map[string]*scheduledTable

	// triedHash is that of the last policy that was loaded or found wrong, and polledHash what the last poll saw.
	triedHash  string
	polledHash string

	// nextDue is a time before which no table is due.
	nextDue time.Time

	// budget is shared by the passes that start before budgetUntil.
	budget      *pass.Budget
	budgetUntil time.Time
}

// Run returns once the context has ended, and with it all work.
func (s *Server) Run(ctx context.Context, first Setup) {
	s.events = make(chan func())
	s.lake = lake.New()
	s.tables = map[string]*scheduledTable{}
	defer s.working.Wait()
	s.applyPolicy(first)
	s.lifetime.Store(&ctx)

	// The poll also wakes us after the clock has jumped, or the machine has slept.
	poll := time.NewTicker(pollEvery)
	defer poll.Stop()
	alarm := time.NewTimer(0)
	defer alarm.Stop()
	for ctx.Err() == nil {
		s.searchIfDue(ctx)
		s.startDue(ctx)
		alarm.Reset(min(time.Until(s.nextDue), s.search.untilNext()))
		select {
		case <-ctx.Done():
		case <-alarm.C:
		case event := <-s.events:
			event()
		case <-s.Hangups:
			s.reload(ctx, s.Hash())
		case <-poll.C:
			s.reloadIfChanged(ctx)
			s.pollTables(ctx)
		}
	}
}

// send has Run's goroutine call a function, unless it has stopped.
func (s *Server) send(ctx context.Context, event func()) {
	select {
	case s.events <- event:
	case <-ctx.Done():
	}
}

// ask has Run's goroutine call a function, and returns its error.
func (s *Server) ask(question func() error) error {
	if s.lifetime.Load() == nil {
		return errNotRunning
	}
	answer := make(chan error, 1)
	select {
	case s.events <- func() { answer <- question() }:
		return <-answer
	case <-s.stopping():
		return errNotRunning
	}
}

// stopping is closed once Run is to end. It must have begun.
func (s *Server) stopping() <-chan struct{} { return (*s.lifetime.Load()).Done() }

// now goes by the wall clock alone, as schedules do.
func now() time.Time { return time.Now().Round(0) }
