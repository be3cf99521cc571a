package cli

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/maintainer/maintainer/internal/testutil/project"
	"github.com/maintainer/maintainer/internal/testutil/tabletest"
	"github.com/maintainer/maintainer/internal/text/units"
)

// A hookServer stands in for Slack.
type hookServer struct {
	isDown atomic.Bool

	// holdsUntil, unless nil, keeps the hook from taking a message while it is false.
	holdsUntil func() bool

	mu     sync.Mutex
	bodies [][]byte
}

// serveHook puts the hook's URL in a variable.
func serveHook(t *testing.T, variable string) *hookServer {
	hook := new(hookServer)
	server := httptest.NewServer(hook)
	t.Cleanup(server.Close)
	t.Setenv(variable, server.URL+"/s3cret")
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("HOME", t.TempDir())
	return hook
}

func (h *hookServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	for h.holdsUntil != nil && !h.holdsUntil() {
		select {
		case <-r.Context().Done():
			return
		case <-time.After(time.Millisecond):
		}
	}
	if err != nil || h.isDown.Load() {
		http.Error(w, r.URL.Path, http.StatusInternalServerError)
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.bodies = append(h.bodies, body)
}

// take returns what has come since it was last called.
func (h *hookServer) take() [][]byte {
	h.mu.Lock()
	defer h.mu.Unlock()
	bodies := h.bodies
	h.bodies = nil
	return bodies
}

func (h *hookServer) expect(t *testing.T, want string) {
	t.Helper()
	var events []string
	for _, body := range h.take() {
		var message struct{ Event, Name string }
		tabletest.Must(t, json.Unmarshal(body, &message))
		events = append(events, strings.TrimSpace(message.Event+" "+message.Name))
	}
	if got := strings.Join(events, ", "); got != want {
		t.Errorf("the hook got %q, want %q", got, want)
	}
}

func runWithHooks(t *testing.T, wantCode int, flags ...string) {
	t.Helper()
	// The hooks log beside the pass, which a file can take and a buffer cannot.
	output, err := os.Create("output")
	tabletest.Must(t, err)
	defer output.Close()
	code := execute(t.Context(), append([]string{"run", "--config", "policy.yaml", "--log-level", "debug"}, flags...), output, output)
	if text := string(readAll(t, "output")[0]); code != wantCode || strings.Contains(text, "s3cret") || strings.Contains(text, "127.0.0.1") {
		t.Fatalf("exit %d, want %d: %s", code, wantCode, text)
	}
}

func lakeWithHooks(t *testing.T, policy string) {
	fixture := os.DirFS(project.Path("testdata/tables/rs-checkpoint"))
	t.Chdir(t.TempDir())
	tabletest.Must(t, os.CopyFS("t", fixture))
	tabletest.Must(t, os.WriteFile("policy.yaml", []byte(policy), 0o666))
}

const badCommit = "t/_delta_log/00000000000000000006.json"

func TestEachHookIsToldOnceByAnyNumberOfRuns(t *testing.T) {
	all, pager := serveHook(t, "ALL"), serveHook(t, "PAGER")
	lakeWithHooks(t, `
notify: [{url: "${ALL}"}, {url: "${PAGER}", on: [failure]}, {url: "${ALL}", on: failure}, {url: "${NOT_SET:-}"}]
tables: [{path: t, name: orders, compact: {enabled: false}}]`)
	runWithHooks(t, exitDone)
	tabletest.Must(t, os.WriteFile(badCommit, []byte("{"), 0o666))
	runWithHooks(t, exitFailed, "--dry-run")
	all.expect(t, "")

	pager.isDown.Store(true)
	runWithHooks(t, exitFailed)
	all.expect(t, "failure orders")
	pager.isDown.Store(false)
	// The next runs are on other machines, and the last finds the table backing off.
	for range 3 {
		t.Setenv("XDG_CACHE_HOME", t.TempDir())
		runWithHooks(t, exitFailed)
	}
	all.expect(t, "")
	pager.expect(t, "failure orders")
	if record := readAll(t, "t/_maintainer/notices.json"); len(record) != 1 || bytes.Contains(record[0], []byte("s3cret")) {
		t.Errorf("the table has %s", record)
	}

	tabletest.Must(t, os.Remove(badCommit))
	runWithHooks(t, exitDone, "--force")
	runWithHooks(t, exitDone)
	all.expect(t, "recovery orders")
	pager.expect(t, "")
}

func TestAHookThatDoesNotAnswerHoldsUpNoPass(t *testing.T) {
	hook := serveHook(t, "HOOK")
	lakeWithHooks(t, "notify: [{url: '${HOOK}'}]\ntables: [{path: gone, name: gone}, {path: t, writer_quiet: 0, compact: {min_files: 2}}]")
	// The survey finds the first table gone, and the second gets its turn only after that.
	hook.holdsUntil = func() bool { return len(readAll(t, "t/_maintainer/history.json")) > 0 }
	runWithHooks(t, exitFailed)
	hook.expect(t, "failure gone")
}

// ageState moves every time in the table's state back.
func ageState(t *testing.T, by time.Duration) {
	const file = "t/_maintainer/state.json"
	aged := regexp.MustCompile(`\d{4}-[-\dT:]+Z`).ReplaceAllFunc(readAll(t, file)[0], func(text []byte) []byte {
		at, err := time.Parse(time.RFC3339, string(text))
		tabletest.Must(t, err)
		return at.Add(-by).AppendFormat(nil, time.RFC3339)
	})
	tabletest.Must(t, os.WriteFile(file, aged, 0o666))
}

func TestAPausedErasureIsToldOfWhenItIsNearAndWhenItIsMissed(t *testing.T) {
	hook := serveHook(t, "HOOK")
	lakeWithHooks(t, "notify: [{url: '${HOOK}'}]\ntables: [{path: t, name: orders, purge: {erase_within: 30d}}]")
	runWithHooks(t, exitDone)
	if code := execute(t.Context(), []string{"pause", "t", "--for", "1d"}, io.Discard, io.Discard); code != exitDone {
		t.Fatalf("pause exits %d", code)
	}
	// The next purge must come within 23 days, to leave its old files their retention.
	for _, step := range []struct {
		later time.Duration
		want  string
	}{{21 * units.Day, ""}, {36 * time.Hour, "erasure orders"}, {time.Hour, ""}, {units.Day, "erasure orders"}, {units.Day, ""}} {
		ageState(t, step.later)
		runWithHooks(t, exitDone)
		hook.expect(t, step.want)
	}
}

func TestATableThatIsGoneIsToldOfOnceAndStaysGone(t *testing.T) {
	for _, audit := range []string{"", "audit: {path: audit}\n"} {
		hook := serveHook(t, "HOOK")
		lakeWithHooks(t, audit+"notify: [{url: '${HOOK}'}]\ntables: [{path: later, name: orders}]")
		for range 2 {
			runWithHooks(t, exitFailed)
		}
		hook.expect(t, "failure orders")
		if notes := readAll(t, filepath.Join("audit", "_notices", "*")); (len(notes) > 0) != (audit != "") {
			t.Errorf("with %q the audit folder has %s", audit, notes)
		}
		tabletest.Must(t, os.Rename("t", "later"))
		for range 2 {
			runWithHooks(t, exitDone)
		}
		hook.expect(t, "recovery orders")
	}
}

func TestASearchThatFailsIsToldOfOnce(t *testing.T) {
	hook := serveHook(t, "HOOK")
	lakeWithHooks(t, "notify: [{url: '${HOOK}'}]\ntables: [{path: lake/*}]")
	for _, shard := range []string{"0/2", "1/2", "0/2"} {
		runWithHooks(t, exitFailed, "--shard", shard)
	}
	hook.expect(t, "failure")
	tabletest.Must(t, os.Mkdir("lake", 0o777))
	runWithHooks(t, exitDone)
	hook.expect(t, "recovery")
}

func TestAHooksFaultsDoNotShowItsURL(t *testing.T) {
	for _, hooks := range []string{
		"[{url: 'ftp://host/s3cret'}]", "[{url: 'https://host:x/s3cret'}]", "['https://host/s3cret']", "https://host/s3cret",
		"[{url: 'https://host/s3cret', on: [failur]}]", "[{url: 'https://host/s3cret', on: []}]", "[{on: failure}]",
		"[{url: 'https://host/s3cret}]", "[{url: https://host/s3cret?a=1&b=[2]}]", "[{url:https://host/s3cret}]", "[{https://host/s3cret}]",
		"[{on: [failure, 'https://host/s3cret']}]", "[{format: 'https://host/s3cret'}]",
	} {
		lakeWithHooks(t, "tables: [{path: t}]\nnotify: "+hooks)
		runWithHooks(t, exitUsage)
	}
}
