package engine

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/maintainer/maintainer/internal/parallel"
	"github.com/maintainer/maintainer/internal/parquet"
	"github.com/maintainer/maintainer/internal/table"
)

// maxUnreadableFooters is how many files the store may fail to give, before it counts as down.
const maxUnreadableFooters = 100

// WithDroppedColumns returns the files that still store a column which the
// table no longer has. It reads only footers. A bad file may store anything, so
// it is returned too, and the rewrite then names its fault.
func (r *Rewriter) WithDroppedColumns(ctx context.Context, files []*table.File) (map[*table.File]bool, error) {
	if !r.schema.MayHaveDroppedColumns {
		return nil, nil
	}
	return r.filesWhere(ctx, files, func(in *input, _ *layout) (bool, error) { return in.mapping.hasDroppedColumn, nil })
}

// A footerTest is given a file with its mapping to a layout. It may be called concurrently.
type footerTest func(in *input, to *layout) (bool, error)

// filesWhere returns the files that pass a test, and those that cannot be put to it.
func (r *Rewriter) filesWhere(ctx context.Context, files []*table.File, test footerTest) (map[*table.File]bool, error) {
	current, err := r.newLayout(nil, true)
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	mappings := map[*parquet.Schema]*mapping{}
	passes := func(ctx context.Context, file *table.File) (bool, error) {
		in, err := r.openFooter(ctx, entry{File: file}, false)
		if err != nil {
			return false, err
		}
		defer in.close()
		mu.Lock()
		if mappings[in.Schema] == nil {
			mappings[in.Schema], err = r.newMapping(current, in.Schema, nil)
		}
		in.mapping = mappings[in.Schema]
		mu.Unlock()
		if err != nil {
			return false, err
		}
		return test(in, current)
	}

	found := map[*table.File]bool{}
	var storeErrors atomic.Int64
	err = parallel.Each(ctx, len(files), cap(r.opening), func(ctx context.Context, i int) error {
		hasPassed, err := passes(ctx, files[i])
		storeIsDown := isStoreError(err) && storeErrors.Add(1) > maxUnreadableFooters
		if err != nil && (ctx.Err() != nil || storeIsDown) {
			return err
		}
		if hasPassed || err != nil {
			mu.Lock()
			defer mu.Unlock()
			found[files[i]] = true
		}
		return nil
	})
	return found, err
}
