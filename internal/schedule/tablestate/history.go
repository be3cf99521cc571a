package tablestate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path"
	"strings"

	"github.com/maintainer/maintainer/internal/observe/savings"
	"github.com/maintainer/maintainer/storage"
)

const historyName = "history"

// StoredHistory is what a history file holds. It is apart from the state file,
// which every pass reads, while only a pass with work needs this one.
type StoredHistory struct {
	Version int `json:"version"`
	savings.History
}

// HistoryFile names the history that goes with a state file.
func HistoryFile(stateFile string) string { return beside(stateFile, historyName) }

// NoticeFile names the record of what the hooks were told, which goes with a state file.
func NoticeFile(stateFile string) string { return beside(stateFile, "notices") }

// beside names another file of the shard that keeps a state file.
func beside(stateFile, name string) string {
	if stateFile == OwnerFile {
		return Dir + "/" + name + ".json"
	}
	return Dir + "/" + name + "-" + path.Base(stateFile)
}

// AddToHistory records a pass. It leaves a newer release's file as it is.
func AddToHistory(ctx context.Context, store storage.Store, file string, run savings.Entry) error {
	stored, err := loadHistory(ctx, store, file)
	if err != nil {
		return err
	}
	if stored.Version > FormatVersion {
		return fmt.Errorf("%s is of a newer release", file)
	}
	stored.Version = FormatVersion
	stored.Add(run)
	return WriteJSON(ctx, store, file, stored)
}

// LoadHistory returns what all shards have recorded, the oldest first.
func LoadHistory(ctx context.Context, store storage.Store) ([]savings.Entry, error) {
	files, err := store.List(ctx, Dir, "")
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", Dir, err)
	}
	var histories []savings.History
	for _, file := range files {
		if !strings.HasPrefix(file.Name(), historyName) || path.Ext(file.Name()) != ".json" {
			continue
		}
		stored, err := loadHistory(ctx, store, Dir+"/"+file.Name())
		if err != nil {
			return nil, err
		}
		histories = append(histories, stored.History)
	}
	return savings.Entries(histories...), nil
}

// loadHistory returns an empty history for a missing or damaged file.
func loadHistory(ctx context.Context, store storage.Store, file string) (StoredHistory, error) {
	var stored StoredHistory
	raw, err := store.Read(ctx, file, nil)
	if errors.Is(err, fs.ErrNotExist) {
		return stored, nil
	}
	if err != nil {
		return stored, fmt.Errorf("read %s: %w", file, err)
	}
	if json.Unmarshal(raw, &stored) != nil {
		slog.Warn("the history is damaged, so what earlier passes freed and spent is not known", "table", store.Location(), "file", file)
		return StoredHistory{Version: stored.Version}, nil
	}
	return stored, nil
}
