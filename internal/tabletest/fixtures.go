package tabletest

import (
	"context"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/storage"
)

// A Fixture is a table that another engine wrote, and what that engine reads in it.
type Fixture struct {
	Name    string
	Version int64               `json:"version"`
	IDs     []int64             `json:"ids"`
	RowIDs  map[string][2]int64 `json:"row_ids"`

	Dir string
}

// Fixtures lists the tables in testdata/tables.
func Fixtures(t T) []Fixture {
	t.Helper()
	_, source, _, _ := runtime.Caller(0)
	paths, err := filepath.Glob(filepath.Join(filepath.Dir(source), "..", "..", "testdata", "tables", "*.json"))
	if Must(t, err); len(paths) == 0 {
		t.Fatalf("testdata/tables holds no table")
	}
	fixtures := make([]Fixture, len(paths))
	for i, path := range paths {
		raw, err := os.ReadFile(path)
		Must(t, err)
		Must(t, json.Unmarshal(raw, &fixtures[i]))
		fixtures[i].Dir = strings.TrimSuffix(path, ".json")
		fixtures[i].Name = filepath.Base(fixtures[i].Dir)
	}
	return fixtures
}

// Load copies a fixture into memory, with its files dated now by the clock.
func (f Fixture) Load(t T, clock *Clock) *delta.Table {
	t.Helper()
	table, files := delta.New(storage.NewMemory(clock.Now)), os.DirFS(f.Dir)
	table.Clock = clock
	Must(t, fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(files, name)
		if err != nil {
			return err
		}
		return storage.WriteFile(context.Background(), table.Store, name, data)
	}))
	return table
}
