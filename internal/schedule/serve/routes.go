package serve

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/maintainer/maintainer/internal/observe/audit"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/observe/token"
	"github.com/maintainer/maintainer/internal/schedule/pass"
	"github.com/maintainer/maintainer/policies"
)

// maxRunCalls bounds the callers that wait for a pass. A pause is never turned away, since it is the brake.
const maxRunCalls = 256

var errNotRunning = errors.New("the scheduler is starting or stopping; try again")

// routes lets others start passes and pause tables.
type routes struct {
	server   *Server
	token    token.File
	runCalls *semaphore.Weighted
}

// A request is a call that has shown the token, for a table of the policy.
type request struct {
	parameters
	registered policies.Table
	runner     pass.Runner
}

// Handler serves the routes that change something, and leaves all else to the pages. Without a token those routes are off.
func (s *Server) Handler(tokenFile token.File, pages http.Handler) http.Handler {
	a := routes{server: s, token: tokenFile, runCalls: semaphore.NewWeighted(maxRunCalls)}
	mux := http.NewServeMux()
	mux.Handle("POST /api/table/run", a.forTable(a.run, "table", "wait", "force"))
	mux.Handle("POST /api/table/pause", a.forTable(a.pause, "table", "for", "reason"))
	mux.Handle("POST /api/table/resume", a.forTable(a.resume, "table"))
	mux.HandleFunc("GET /api/run", a.poll)
	mux.Handle("GET /", pages)
	return mux
}

// admit answers a request itself unless it has the token. A browser's
// password does not count, since other sites can make a browser send that.
func (a routes) admit(w http.ResponseWriter, r *http.Request) bool {
	switch {
	case a.token == "":
		refuse(w, http.StatusForbidden, errors.New("this route is off; start serve with --token-file"))
		return false
	case !a.token.Matches(token.Bearer(r)):
		slog.Warn("a call had a wrong token", "route", r.URL.Path, "caller", r.RemoteAddr)
		w.Header().Set("WWW-Authenticate", `Bearer realm="maintainer"`)
		refuse(w, http.StatusUnauthorized, errors.New("give the token as Authorization: Bearer"))
		return false
	default:
		return true
	}
}

func (a routes) forTable(handle func(http.ResponseWriter, *http.Request, request), allowed ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !a.admit(w, r) {
			return
		}
		given, err := parseParameters(w, r, allowed)
		if err != nil {
			refuse(w, http.StatusBadRequest, err)
			return
		}
		call := request{parameters: given}
		id := a.server.Board.IDOf(given.table)
		err = a.server.ask(func() error {
			t := a.server.tables[id]
			if t == nil || t.removed {
				return errNoSuchTable
			}
			call.registered = t.Table.Table
			call.runner = a.server.setup.Pass.Runner
			return nil
		})
		if err != nil {
			a.refuseFor(w, err)
			return
		}
		handle(w, r, call)
	}
}

func (a routes) run(w http.ResponseWriter, r *http.Request, call request) {
	if !a.runCalls.TryAcquire(1) {
		refuse(w, http.StatusTooManyRequests, errors.New("too many callers are waiting; try again later, or poll instead of waiting"))
		return
	}
	defer a.runCalls.Release(1)
	if err := call.audit(r, "run"); err != nil {
		refuse(w, http.StatusInternalServerError, err)
		return
	}
	var result Result
	var pending *pendingCall
	err := a.server.ask(func() (err error) {
		pending, err = a.server.enqueue(call.registered.ID(), call.force)
		if err == nil {
			result = pending.result
		}
		return err
	})
	if err != nil {
		a.refuseFor(w, err)
		return
	}
	w.Header().Set("Location", "/api/run?id="+result.ID)
	if !call.wait {
		answer(w, http.StatusAccepted, result)
		return
	}
	// A pass may outlast the server's limit. The error means that there is none.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Time{})
	select {
	case <-pending.over:
		answer(w, http.StatusOK, pending.result)
	case <-a.server.stopping():
		a.refuseFor(w, errNotRunning)
	case <-r.Context().Done():
		// The pass goes on without its caller.
	}
}

func (a routes) poll(w http.ResponseWriter, r *http.Request) {
	if !a.admit(w, r) {
		return
	}
	var result Result
	err := a.server.ask(func() error {
		if pending := a.server.calls.byID[r.FormValue("id")]; pending != nil {
			result = pending.result
		}
		return nil
	})
	switch {
	case err != nil:
		a.refuseFor(w, err)
	case result.ID == "":
		refuse(w, http.StatusNotFound, errors.New("no such pass is known, as after a restart; ask for another"))
	case result.Status == queued || result.Status == running:
		answer(w, http.StatusAccepted, result)
	default:
		answer(w, http.StatusOK, result)
	}
}

func (a routes) pause(w http.ResponseWriter, r *http.Request, call request) {
	a.changePause(w, r, call, "pause", func(ctx context.Context) *reports.Table {
		return call.runner.Pause(ctx, call.registered, call.period, call.reason)
	})
}

func (a routes) resume(w http.ResponseWriter, r *http.Request, call request) {
	a.changePause(w, r, call, "resume", func(ctx context.Context) *reports.Table {
		return call.runner.Resume(ctx, call.registered)
	})
}

// changePause audits the call afterwards, so that a broken audit log cannot keep anyone from pausing.
func (a routes) changePause(w http.ResponseWriter, r *http.Request, call request, job string, change func(context.Context) *reports.Table) {
	report := change(r.Context())
	if err := call.audit(r, job); err != nil {
		report.Fail(err)
	}
	result := resultOf(report, call.runner.DryRun)
	if !result.OK {
		answer(w, http.StatusInternalServerError, result)
		return
	}
	if !result.DryRun {
		// The page shows it at once, and the next poll brings the rest.
		a.server.Board.Reached(call.registered.ID(), report.Pause, report.Traffic)
	}
	answer(w, http.StatusOK, result)
}

// audit notes who has called, in the log and in the audit log.
func (call request) audit(r *http.Request, job string) error {
	named := reports.New(call.registered)
	slog.Info("called to "+job, "table", named.Label(), "caller", r.RemoteAddr)
	if call.runner.DryRun {
		return nil
	}
	trail := call.runner.Audit.Begin(audit.Subject{Table: named.Table, Name: named.Name, Job: job}, time.Now)
	return trail.Call(r.Context(), r.RemoteAddr)
}

func (a routes) refuseFor(w http.ResponseWriter, err error) {
	switch {
	case errors.Is(err, errQueueFull):
		refuse(w, http.StatusTooManyRequests, err)
	case errors.Is(err, errNoSuchTable) && a.server.Board.Lake().Ready:
		refuse(w, http.StatusNotFound, err)
	default:
		// Until the first search is over, a table that is not known may yet be found.
		refuse(w, http.StatusServiceUnavailable, errNotRunning)
	}
}

func refuse(w http.ResponseWriter, code int, err error) {
	if code == http.StatusTooManyRequests || code == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "10")
	}
	answer(w, code, map[string]string{"error": err.Error()})
}

func answer(w http.ResponseWriter, code int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(code)
	// An error can only mean that the client has gone.
	_ = json.NewEncoder(w).Encode(body)
}
