package pass

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"time"

	"github.com/maintainer/maintainer/storage"
)

const (
	stateName    = "_maintainer/state.json"
	stateVersion = 1

	// fullVacuum is remembered beside the jobs.
	fullVacuum Job = "vacuum-full"
)

// memory is when each job last ran on a table. It is advisory: losing it costs
// only repeated work, so overlapping passes may overwrite each other's.
type memory struct {
	Version int               `json:"version"`
	LastRun map[Job]time.Time `json:"last_run"`

	// Waiting is since when each partition has been left to its writers.
	Waiting map[Job]map[string]time.Time `json:"waiting,omitempty"`

	changed bool
}

func loadMemory(ctx context.Context, store storage.Store) (*memory, error) {
	m := new(memory)
	raw, err := store.Read(ctx, stateName, nil)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return nil, fmt.Errorf("read %s: %w", stateName, err)
	case json.Unmarshal(raw, m) != nil:
		slog.Warn("the state file is damaged, so every job counts as due", "table", store.Location(), "file", stateName)
		m.LastRun = nil
	}
	if m.LastRun == nil {
		m.LastRun = map[Job]time.Time{}
	}
	return m, nil
}

func (m *memory) ran(job Job, at time.Time) {
	m.LastRun[job], m.changed = at.UTC().Truncate(time.Second), true
}

func (m *memory) wait(job Job, partitions map[string]time.Time) {
	if maps.EqualFunc(m.Waiting[job], partitions, time.Time.Equal) {
		return
	}
	if m.changed = true; m.Waiting == nil {
		m.Waiting = map[Job]map[string]time.Time{}
	}
	if m.Waiting[job] = partitions; len(partitions) == 0 {
		delete(m.Waiting, job)
	}
}

// save leaves a newer release's file as it is.
func (m *memory) save(ctx context.Context, store storage.Store) error {
	if !m.changed || m.Version > stateVersion {
		return nil
	}
	m.Version = stateVersion
	return writeJSON(ctx, store, stateName, m)
}

// writeJSON goes on after an interrupt, to record the work that was finished.
func writeJSON(ctx context.Context, store storage.Store, name string, value any) error {
	data, err := json.Marshal(value)
	if err == nil {
		err = storage.WriteFile(context.WithoutCancel(ctx), store, name, append(data, '\n'))
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", name, err)
	}
	return nil
}
