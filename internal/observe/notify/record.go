package notify

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"time"

	"github.com/maintainer/maintainer/internal/store/storekit"
	"github.com/maintainer/maintainer/storage"
)

const (
	recordVersion = 1

	// spareFolder begins with an underscore, so that engines which read the audit log pass over it.
	spareFolder = "_notices"

	// storeTime is short, since the store may be the very thing that fails.
	storeTime = 5 * time.Second
)

// A Record says what each hook was last told of one subject. Later releases must read it, so fields are only added.
type Record struct {
	Version int       `json:"version"`
	At      time.Time `json:"at"`

	// Hooks is keyed by each hook's ID, and leaves out those that know of no trouble.
	Hooks map[string]Known `json:"hooks"`
}

// Known is what one hook was last told.
type Known struct {
	Failing bool `json:"failing,omitempty"`
	Risk    Risk `json:"erasure_risk,omitempty"`
}

// A File is where a record is kept. Read returns fs.ErrNotExist where there is none.
type File interface {
	Read(ctx context.Context) ([]byte, error)
	Write(ctx context.Context, data []byte) error
}

// A spareFile is for a subject whose own file cannot be used.
type spareFile struct {
	store storage.Store
	name  string
}

func (f spareFile) Read(ctx context.Context) ([]byte, error) { return f.store.Read(ctx, f.name, nil) }

func (f spareFile) Write(ctx context.Context, data []byte) error {
	return storekit.WriteFile(ctx, f.store, f.name, data)
}

// filesOf returns a subject's files, in the order in which they are tried.
func (n *Notifier) filesOf(subject Subject) []File {
	var files []File
	if subject.File != nil {
		files = append(files, subject.File)
	}
	if n.spare != nil {
		name := fmt.Sprintf("%s/%x.json", spareFolder, sha256.Sum256([]byte(subject.ID)))
		files = append(files, spareFile{store: n.spare, name: name})
	}
	return files
}

// load returns the newest of the records in the files and the one that is known, and the files that answered.
func load(ctx context.Context, files []File, known Record) (newest Record, reachable []File) {
	newest = known
	for _, file := range files {
		ctx, cancel := context.WithTimeout(ctx, storeTime)
		raw, err := file.Read(ctx)
		cancel()
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			continue
		}
		reachable = append(reachable, file)
		var stored Record
		if json.Unmarshal(raw, &stored) == nil && stored.At.After(newest.At) {
			newest = stored
		}
	}
	return newest, reachable
}

// save writes a record to the first file that takes it. It goes on after an interrupt, since the messages have gone out.
func save(ctx context.Context, files []File, record Record, about string) {
	// A map of plain values always encodes.
	data, _ := json.Marshal(record)
	for _, file := range files {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTime)
		err := file.Write(ctx, append(data, '\n'))
		cancel()
		if err == nil {
			return
		}
	}
	slog.Warn("could not note what the hooks were told, so the next run may tell them again; set audit.path, which then keeps the note", "table", about)
}
