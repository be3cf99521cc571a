package restore

import (
	"context"
	"fmt"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/deltalog/commit"
	"github.com/maintainer/maintainer/internal/deltalog/dv"
	"github.com/maintainer/maintainer/internal/deltalog/logpath"
	"github.com/maintainer/maintainer/internal/parquet"
)

// adds repeats the target's own actions, with their statistics and tags.
func (r *restore) adds(ctx context.Context, next *settings, histories map[string]*pathHistory) ([]commit.Action, error) {
	wanted := map[dv.Key]*delta.File{}
	for _, file := range r.restored {
		wanted[keyOf(file)] = file
	}
	var actions []commit.Action
	err := r.target.Replay(ctx, delta.Details, func(original *delta.FileAction) error {
		key := dv.KeyOf(string(original.Path), original.DeletionVector)
		file := wanted[key]
		if file == nil {
			return nil
		}
		delete(wanted, key)
		add := commit.Addition(file, original)
		add.DataChange = true
		actions = append(actions, commit.Action{Add: add})
		if add.BaseRowID != nil || !commit.GivesRowIDs(&next.protocol, &next.metadata) {
			return nil
		}
		// The file is older than row tracking. It takes the ids that it was given later, or else new ones.
		if history := histories[key.Path]; history.baseRowID != delta.Null {
			add.BaseRowID = &history.baseRowID
			add.DefaultRowCommitVersion = commit.Optional(history.rowVersion)
			return nil
		}
		rows, err := rowsOf(ctx, r.current.Table, file)
		if err != nil {
			return fmt.Errorf("count the rows of %s: %w", logpath.Decode(file.Path()), err)
		}
		next.rowIDs.Give(add, rows, r.current.Version+1)
		return nil
	})
	if err == nil && len(wanted) > 0 {
		err = fmt.Errorf("version %d: %w", r.target.Version, delta.ErrStale)
	}
	return actions, err
}

func rowsOf(ctx context.Context, table *delta.Table, f *delta.File) (int64, error) {
	// Some converters log 0 for a file that has rows.
	if f.Rows() > 0 {
		return f.Rows(), nil
	}
	store, name, err := table.Locate(f.Path())
	if err != nil {
		return 0, err
	}
	source, err := store.Open(ctx, name)
	if err != nil {
		return 0, err
	}
	defer source.Close()
	file, err := parquet.Open(source, source.Size(), new(parquet.SchemaCache))
	if err != nil {
		return 0, err
	}
	return file.Rows, nil
}
