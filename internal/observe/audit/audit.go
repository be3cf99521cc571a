// Package audit records who did what to a table, in JSON lines outside it.
//
// An object cannot be appended to, so each line is a file. Paths are written
// down before they are deleted, which leaves a record even of a job that is killed.
package audit

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/user"
	"path"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/maintainer/maintainer/internal/store/storekit"
	"github.com/maintainer/maintainer/internal/version"
	"github.com/maintainer/maintainer/storage"
)

// Who names the user and the host, which in Kubernetes is the pod.
var Who = sync.OnceValue(func() string {
	name := "uid-" + strconv.Itoa(os.Getuid())
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	// Without a host, the user alone still says something.
	host, _ := os.Hostname()
	return name + "@" + host
})

// A Log is a folder of records.
type Log struct {
	Store      storage.Store
	PolicyHash string

	// Identity is that of the folder's location, which must not lie inside a table.
	Identity string
}

// A Subject is what a trail is about.
type Subject struct {
	Table string `json:"table"`
	Name  string `json:"name,omitempty"`
	Job   string `json:"job"`

	// Pass is false for a job on demand.
	Pass bool `json:"pass"`
}

// A record is one line. The lines of one job share an ID. Its JSON fields are public.
type record struct {
	Time  time.Time `json:"time"`
	ID    string    `json:"id"`
	Event string    `json:"event"`
	Subject
	Who        string   `json:"who"`
	Release    string   `json:"release"`
	PolicyHash string   `json:"policy_hash"`
	Caller     string   `json:"caller,omitempty"`
	Version    *int64   `json:"version,omitempty"`
	Paths      []string `json:"paths,omitempty"`
	Result     any      `json:"result,omitempty"`
}

// A Trail is the lines of one job. A nil one records nothing.
type Trail struct {
	log     *Log
	subject Subject
	now     func() time.Time
	id      string
	prefix  string
	lines   atomic.Int64
}

var notInNames = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// Begin writes nothing yet. A nil log gives a nil trail.
func (l *Log) Begin(subject Subject, now func() time.Time) *Trail {
	if l == nil {
		return nil
	}
	id := uuid.NewString()
	started := now().UTC()
	table := notInNames.ReplaceAllString(path.Base(subject.Table), "-")
	prefix := fmt.Sprintf("%s/%s-%.60s-%s-%s", started.Format(time.DateOnly), started.Format("150405"), table, subject.Job, id)
	return &Trail{log: l, subject: subject, now: now, id: id, prefix: prefix}
}

// Before is called before each change to the table, with what that deletes.
// No change may follow an error.
func (t *Trail) Before(ctx context.Context, version *int64, deletes []string) error {
	switch {
	case t == nil:
		return nil
	case len(deletes) > 0:
		return t.write(ctx, record{Event: "delete", Version: version, Paths: deletes})
	case t.lines.Load() == 0:
		return t.write(ctx, record{Event: "start", Version: version})
	default:
		return nil
	}
}

// Call records that a request to serve, from an address, has asked for the job.
func (t *Trail) Call(ctx context.Context, caller string) error {
	if t == nil {
		return nil
	}
	return t.write(context.WithoutCancel(ctx), record{Event: "call", Caller: caller})
}

// End records the outcome, even after an interrupt.
func (t *Trail) End(ctx context.Context, version *int64, result any) error {
	if t == nil {
		return nil
	}
	return t.write(context.WithoutCancel(ctx), record{Event: "end", Version: version, Result: result})
}

func (t *Trail) write(ctx context.Context, r record) error {
	r.Time = t.now().UTC()
	r.ID = t.id
	r.Subject = t.subject
	r.Who = Who()
	r.Release = version.Number()
	r.PolicyHash = t.log.PolicyHash
	line, err := json.Marshal(r)
	if err == nil {
		name := fmt.Sprintf("%s-%05d.jsonl", t.prefix, t.lines.Add(1))
		err = storekit.WriteFile(ctx, t.log.Store, name, append(line, '\n'))
	}
	if err != nil {
		return fmt.Errorf("write the audit record in %s, without which nothing is changed; check audit.path: %w", t.log.Store.Location(), err)
	}
	return nil
}
