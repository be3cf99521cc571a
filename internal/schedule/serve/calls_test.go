package serve_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/observe/status"
	"github.com/maintainer/maintainer/internal/observe/token"
	"github.com/maintainer/maintainer/internal/schedule/serve"
	"github.com/maintainer/maintainer/internal/testutil/promise"
	"github.com/maintainer/maintainer/internal/testutil/tabletest"
)

const yearly = "tables: [{path: 'gs://lake/*', schedule: '0 0 1 6 *'}]"

// A caller has the token.
type caller struct {
	t         *testing.T
	tokenFile string
	handler   http.Handler
}

func (s *service) caller() caller {
	file := filepath.Join(s.t.TempDir(), "token")
	must(s.t, os.WriteFile(file, []byte("\ufeffsesame\r\n"), 0o600))
	return caller{t: s.t, tokenFile: file, handler: s.server.Handler(token.File(file), http.NotFoundHandler())}
}

func (c caller) send(request *http.Request, authorization string) *httptest.ResponseRecorder {
	request.Header.Set("Authorization", authorization)
	reply := httptest.NewRecorder()
	c.handler.ServeHTTP(reply, request)
	return reply
}

func (c caller) ask(method, target string, wantCode int) (result serve.Result, location string) {
	c.t.Helper()
	reply := c.send(httptest.NewRequest(method, target, nil), "Bearer sesame")
	if reply.Code != wantCode || json.Unmarshal(reply.Body.Bytes(), &result) != nil {
		c.t.Errorf("%s %s gave %d, want %d: %s", method, target, reply.Code, wantCode, reply.Body)
	}
	return result, reply.Header().Get("Location")
}

// slowRewrites makes each take a minute.
func (s *service) slowRewrites() {
	s.Watch(func(_ string, call tabletest.Call) error {
		if call.Method == "Create" && strings.HasPrefix(call.Name, "part-") {
			time.Sleep(time.Minute)
		}
		return nil
	})
}

func TestCallsArePromised(t *testing.T) {
	withService(t, func(t *testing.T, s *service) {
		s.Add("t", plain, 5, 1)
		s.start(yearly)
		lines := promise.Fields("a call", serve.Result{})
		for _, route := range []string{"run?wait=true&force=true", "pause?for=1h&reason=r", "resume?"} {
			s.caller().ask("POST", "/api/table/"+route+"&table=gs://lake/t", http.StatusOK)
			lines = append(lines, "POST /api/table/"+route+"&table=t")
		}
		result, location := s.caller().ask("POST", "/api/table/run?wait=true&table=gs://lake/t", http.StatusOK)
		s.caller().ask("GET", location, http.StatusOK)
		lines = append(lines, "GET "+strings.Replace(location, result.ID, "ID", 1))
		promise.Keep(t, "calls", lines)
	})
}

func TestACallNeedsTheTokenAndATableOfThePolicy(t *testing.T) {
	withService(t, func(t *testing.T, s *service) {
		table := s.Add("t", plain, 5, 1)
		s.Add("other", plain, 5, 1)
		s.start("tables: [{path: gs://lake/t, name: orders, schedule: '0 0 1 6 *'}]")
		c := s.caller()
		off := caller{t: t, handler: s.server.Handler("", http.NotFoundHandler())}
		for _, route := range []string{"/api/table/run", "/api/table/pause", "/api/table/resume"} {
			off.ask("POST", route+"?table=orders", http.StatusForbidden)
			for _, authorization := range []string{"", "Bearer ", "Bearer sesam", "Bearer sesame2", "sesame", "Basic OnNlc2FtZQ=="} {
				if reply := c.send(httptest.NewRequest("POST", route+"?table=orders", nil), authorization); reply.Code != http.StatusUnauthorized {
					t.Errorf("%s with %q gave %d", route, authorization, reply.Code)
				}
			}
			c.ask("POST", route+"?table=gs://lake/other", http.StatusNotFound)
			for _, query := range []string{"", "?table=orders&dry_run=true", "?table=orders&table=orders", "?table=orders&wait=soon", "?table=orders&for=6"} {
				c.ask("POST", route+query, http.StatusBadRequest)
			}
		}
		// A body that comes in chunks has the length -1.
		for _, length := range []int64{13, -1} {
			withJSON := httptest.NewRequest("POST", "/api/table/pause?table=orders", strings.NewReader(`{"for": "9d"}`))
			withJSON.ContentLength = length
			if reply := c.send(withJSON, "Bearer sesame"); reply.Code != http.StatusBadRequest {
				t.Errorf("parameters in JSON of length %d gave %d", length, reply.Code)
			}
		}
		c.ask("GET", "/api/run?id=1", http.StatusNotFound)
		for _, rotated := range []string{"another", ""} {
			must(t, os.WriteFile(c.tokenFile, []byte(rotated), 0o600))
			c.ask("POST", "/api/table/run?table=orders", http.StatusUnauthorized)
		}
		advance(time.Minute)
		if names := table.Names("_maintainer"); len(table.Live()) != 5 || len(names) > 0 {
			t.Errorf("the table has %d files, and %v", len(table.Live()), names)
		}
	})
}

func TestACallDuringAPassGetsTheNextOne(t *testing.T) {
	withService(t, func(t *testing.T, s *service) {
		table := s.Add("t", plain, 5, 1)
		s.start(yearly)
		s.slowRewrites()
		c := s.caller()
		const run = "/api/table/run?table=gs://lake/t"
		_, first := c.ask("POST", run, http.StatusAccepted)
		advance(time.Second)
		for range 5 {
			table.Append("", 1)
		}
		_, second := c.ask("POST", run, http.StatusAccepted)
		for location, want := range map[string]reports.Status{first: "running", second: "queued"} {
			if result, _ := c.ask("GET", location, http.StatusAccepted); result.Status != want || result.OK {
				t.Errorf("a call that is %s has %+v", want, result)
			}
		}
		waited, third := c.ask("POST", run+"&wait=true", http.StatusOK)
		if third != second || !waited.OK || len(table.Live()) != 1 {
			t.Errorf("after %+v the table has %d files", waited, len(table.Live()))
		}
		if result, _ := c.ask("GET", first, http.StatusOK); result.Status != reports.Done || result.Totals.FilesRemoved < 5 {
			t.Errorf("the first call has %+v", result)
		}
		if next := s.shown("t").NextRun; next.Month() != time.June || next.Year() != time.Now().Year() {
			t.Errorf("the schedule has moved to %s", next)
		}
	})
}

func TestACallPausesAndResumes(t *testing.T) {
	withService(t, func(t *testing.T, s *service) {
		table := s.Add("t", plain, 5, 1)
		s.start(yearly)
		c := s.caller()
		c.ask("POST", "/api/table/pause?table=gs://lake/t&for=2h&reason=backfill", http.StatusOK)
		if pause := s.shown("t").Pause; pause == nil || pause.Reason != "backfill" || time.Until(pause.Until) != 2*time.Hour {
			t.Errorf("the pause is %v", pause)
		}
		const run = "/api/table/run?table=gs://lake/t&wait=true&force=true"
		if result, _ := c.ask("POST", run, http.StatusOK); result.Status != reports.Deferred || len(table.Live()) != 5 {
			t.Errorf("a paused table got %+v", result)
		}
		c.ask("POST", "/api/table/resume?table=gs://lake/t", http.StatusOK)
		if result, _ := c.ask("POST", run, http.StatusOK); result.Status != reports.Done || len(table.Live()) != 1 {
			t.Errorf("a resumed table got %+v", result)
		}
	})
}

func TestTheQueueIsBoundedAndNoCallerIsLeftWaiting(t *testing.T) {
	withService(t, func(t *testing.T, s *service) {
		s.Add("t", plain, 5, 1)
		s.Add("u", plain, 5, 1)
		for i := range 100 {
			s.Add(fmt.Sprint(i), plain, 0, 0)
		}
		s.start("limits: {tables_at_once: 1}\n" + yearly)
		s.slowRewrites()
		c := s.caller()
		_, dropped := c.ask("POST", "/api/table/run?table=gs://lake/t", http.StatusAccepted)
		synctest.Wait()
		for i := range 99 {
			c.ask("POST", fmt.Sprint("/api/table/run?force=true&table=gs://lake/", i), http.StatusAccepted)
		}
		c.ask("POST", "/api/table/run?table=gs://lake/99", http.StatusTooManyRequests)

		s.mount("tables: [{path: gs://lake/u, schedule: '0 0 1 6 *'}]")
		advance(2 * time.Minute)
		if result, _ := c.ask("GET", dropped, http.StatusOK); result.OK || !strings.Contains(result.Tables[0].Error, "left the policy") {
			t.Errorf("a table that was dropped has %+v", result)
		}
		go c.ask("POST", "/api/table/run?table=gs://lake/u&wait=true", http.StatusServiceUnavailable)
		advance(time.Second)
		s.stop()
	})
}

func TestTheHistoryOutlivesARestart(t *testing.T) {
	withService(t, func(t *testing.T, s *service) {
		s.Add("t", plain, 6, 1)
		s.start(everyMinute)
		advance(3 * time.Minute)
		before := s.shown("t")
		s.stop()
		s.board = new(status.Board)
		s.start(everyMinute)
		for _, shown := range []*status.Table{before, s.shown("t")} {
			if len(shown.Runs) != 1 || shown.Runs[0].FilesRemoved != 6 || len(shown.Trend.Days) != 1 {
				t.Fatalf("the runs are %+v, and the trend %+v", shown.Runs, shown.Trend)
			}
			if sizes := shown.Trend.Sizes; len(sizes) != 2 || sizes[0].Files != 6 || sizes[1].Files != 1 {
				t.Errorf("the sizes are %+v", sizes)
			}
		}
	})
}
