// Package tablestate reads and writes the files that passes keep in a table's
// _maintainer folder. Later releases must read them, so fields are only added.
package tablestate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"path"
	"time"

	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/store/storekit"
	"github.com/maintainer/maintainer/storage"
)

const (
	// Dir holds our files, under the table's root.
	Dir = "_maintainer"

	// OwnerFile is the state file of whoever runs the table's housekeeping.
	OwnerFile = Dir + "/state.json"

	// FormatVersion is written into every file.
	FormatVersion = 1

	shardPrefix = "shard-"
)

// LastRun has these times beside those of the jobs.
const (
	FullVacuum      jobs.Name = "vacuum-full"
	ErasureStart    jobs.Name = "erasure-start"
	LogErasureStart jobs.Name = "log-erasure-start"
)

// ShardFile is the state file of a shard that only rewrites some of the table's partitions.
func ShardFile(index int) string {
	return fmt.Sprintf("%s/%s%d.json", Dir, shardPrefix, index)
}

// A State is what passes remember of a table. It is advisory: losing it costs
// only repeated work, so overlapping passes may overwrite each other's.
type State struct {
	Version int                     `json:"version"`
	LastRun map[jobs.Name]time.Time `json:"last_run"`

	// Shard is the share of the partitions that the rewrites covered, or "" for all.
	Shard string `json:"shard,omitempty"`

	// Waiting is since when each partition has been left to its writers. The
	// first release went by a partition's label, and later ones go by its key.
	Waiting map[jobs.Name]map[string]time.Time `json:"waiting,omitempty"`

	// DeferredSince is since when each job has had work left over.
	DeferredSince map[jobs.Name]time.Time `json:"put_off,omitempty"`

	Footers FooterCheck `json:"footers,omitzero"`

	Faults
	Fit

	// EraseBy is the erasure deadline. It is stored because it matters most once the table can no longer be read.
	EraseBy time.Time `json:"erase_by,omitzero"`

	ErasureProgress

	file    string
	changed bool

	// unreadable means that the store failed to give the file, which must then not be replaced.
	unreadable bool
}

func blank(file string) *State {
	return &State{
		file:          file,
		LastRun:       map[jobs.Name]time.Time{},
		DeferredSince: map[jobs.Name]time.Time{},
	}
}

// Load reads a state file. It returns a blank state for a missing or damaged
// file, and also together with an error.
func Load(ctx context.Context, store storage.Store, file string) (*State, error) {
	state := blank(file)
	raw, err := store.Read(ctx, file, nil)
	if errors.Is(err, fs.ErrNotExist) {
		return state, nil
	}
	if err != nil {
		state.unreadable = true
		return state, fmt.Errorf("read %s: %w", file, err)
	}
	err = json.Unmarshal(raw, state)
	if err == nil && state.LastRun != nil && state.DeferredSince != nil {
		maps.DeleteFunc(state.JobFailures, func(_ jobs.Name, failure *Failure) bool { return failure == nil })
		return state, nil
	}
	slog.Warn("the state file is damaged, so every job counts as due", "table", store.Location(), "file", file)
	fresh := blank(file)
	// Keeping the version stops Save from replacing a newer release's file.
	fresh.Version = state.Version
	return fresh, nil
}

// LoadShards reads the states of the shards that do not own the table.
func LoadShards(ctx context.Context, store storage.Store) ([]*State, error) {
	entries, err := store.List(ctx, Dir, "")
	if err != nil {
		return nil, err
	}
	var states []*State
	for _, entry := range entries {
		if isShardFile, _ := path.Match(shardPrefix+"*.json", entry.Name()); !isShardFile {
			continue
		}
		state, err := Load(ctx, store, Dir+"/"+entry.Name())
		if err != nil {
			return nil, err
		}
		states = append(states, state)
	}
	return states, nil
}

// Save writes the state if it has changed. It leaves a newer release's file as it is.
func (s *State) Save(ctx context.Context, store storage.Store) error {
	if !s.NeedsSaving() {
		return nil
	}
	s.Version = FormatVersion
	if err := WriteJSON(ctx, store, s.file, s); err != nil {
		return err
	}
	s.changed = false
	return nil
}

// NeedsSaving reports whether Save would write.
func (s *State) NeedsSaving() bool { return s.changed && !s.unreadable && s.Version <= FormatVersion }

// MarkChanged makes the next Save write. Whoever sets a field directly must call it.
func (s *State) MarkChanged() { s.changed = true }

// WasRead is false where the store failed to give the file.
func (s *State) WasRead() bool { return !s.unreadable }

// SetShard forgets the rewrites of another share, which say nothing of this one's partitions.
func (s *State) SetShard(shard string) {
	if s.Shard == shard {
		return
	}
	maps.DeleteFunc(s.LastRun, func(job jobs.Name, _ time.Time) bool { return job.Rewrites() })
	s.Footers = FooterCheck{}
	s.Shard = shard
}

// RecordRun notes when a job last ran.
func (s *State) RecordRun(job jobs.Name, at time.Time) {
	s.LastRun[job] = StoredTime(at)
	s.changed = true
}

// RecordDeferred notes that a job has work left over. An earlier time stands.
func (s *State) RecordDeferred(job jobs.Name, at time.Time) {
	if _, known := s.DeferredSince[job]; !known {
		s.DeferredSince[job] = StoredTime(at)
		s.changed = true
	}
}

// ClearDeferred notes that a job has no work left over.
func (s *State) ClearDeferred(job jobs.Name) {
	if _, known := s.DeferredSince[job]; known {
		delete(s.DeferredSince, job)
		s.changed = true
	}
}

// SetWaiting replaces the list of partitions that a job leaves to their writers.
func (s *State) SetWaiting(job jobs.Name, partitions map[string]time.Time) {
	if maps.EqualFunc(s.Waiting[job], partitions, time.Time.Equal) {
		return
	}
	s.changed = true
	if len(partitions) == 0 {
		delete(s.Waiting, job)
		return
	}
	if s.Waiting == nil {
		s.Waiting = map[jobs.Name]map[string]time.Time{}
	}
	s.Waiting[job] = partitions
}

// setEntry stores a value in one of the state's maps, where the zero value is no entry.
func setEntry[V comparable](s *State, byJob *map[jobs.Name]V, job jobs.Name, value V) {
	if (*byJob)[job] == value {
		return
	}
	s.changed = true
	var zero V
	if value == zero {
		delete(*byJob, job)
		return
	}
	if *byJob == nil {
		*byJob = map[jobs.Name]V{}
	}
	(*byJob)[job] = value
}

// StoredTime is a time as our files hold it: in UTC, and in whole seconds.
func StoredTime(at time.Time) time.Time { return at.UTC().Truncate(time.Second) }

// WriteJSON replaces one of our files. It goes on after an interrupt, to record the work that was finished.
func WriteJSON(ctx context.Context, store storage.Store, name string, value any) error {
	data, err := json.Marshal(value)
	if err == nil {
		err = storekit.WriteFile(context.WithoutCancel(ctx), store, name, append(data, '\n'))
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", name, err)
	}
	return nil
}
