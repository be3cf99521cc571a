package tablestate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"

	"github.com/maintainer/maintainer/internal/queries/advisor"
	"github.com/maintainer/maintainer/storage"
)

// QueriesFile holds a table's workload and the keys that were chosen for it.
const QueriesFile = Dir + "/queries.json"

// LoadQueries returns a blank record for a missing or damaged file. The queries are then read again, and the keys found in the cubes' tags.
func LoadQueries(ctx context.Context, store storage.Store) (*advisor.Record, error) {
	record := new(advisor.Record)
	raw, err := store.Read(ctx, QueriesFile, nil)
	if errors.Is(err, fs.ErrNotExist) {
		return record, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", QueriesFile, err)
	}
	if err := json.Unmarshal(raw, record); err != nil {
		slog.Warn("the file of queries is damaged, so they are read again", "table", store.Location(), "file", QueriesFile)
		return &advisor.Record{Version: record.Version}, nil
	}
	return record, nil
}

// SaveQueries writes a record if it has changed. It leaves a newer release's file as it is.
func SaveQueries(ctx context.Context, store storage.Store, record *advisor.Record) error {
	if !record.IsChanged || record.Version > FormatVersion {
		return nil
	}
	record.Version = FormatVersion
	if err := WriteJSON(ctx, store, QueriesFile, record); err != nil {
		return err
	}
	record.IsChanged = false
	return nil
}
