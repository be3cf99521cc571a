package expiry

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/maintainer/maintainer/internal/parallel"
	"github.com/maintainer/maintainer/internal/planned"
	"github.com/maintainer/maintainer/internal/rewrite/engine"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/internal/table/age"
	"github.com/maintainer/maintainer/policies"
)

// readUndecided finds the rows that expire in the files which their records do not decide.
func (p *planner) readUndecided(ctx context.Context, limit *age.Limit, policy policies.Policy, files []*table.File) error {
	files = slices.DeleteFunc(slices.Clone(files), func(file *table.File) bool {
		_, wasRead := p.cuts[file]
		return wasRead || p.verdicts[file] != age.MustBeRead
	})
	if len(files) == 0 {
		return nil
	}
	snapshot := p.table.Snapshot()
	rewriter, err := planned.RewriterFor(snapshot, policy, p.resources)
	if err != nil {
		return err
	}
	if deleteFiles := table.DeleteFilesOf(snapshot); deleteFiles != nil {
		means := table.Means{MemoryBytes: p.resources.MemoryBytes, SpillDir: p.resources.SpillDir}
		if err := deleteFiles.CountDeletedRows(ctx, files, means); err != nil {
			return err
		}
	}
	searches := make([]*search, len(files))
	cuts := make([]Cut, len(files))
	err = parallel.Each(ctx, len(files), min(filesAtOnce, rewriter.Threads), func(ctx context.Context, i int) (err error) {
		searches[i] = p.searches[files[i].Path()]
		if searches[i] == nil {
			searches[i], err = searchFile(ctx, rewriter, limit, files[i])
		}
		if err == nil {
			cuts[i], err = searches[i].cut(ctx, snapshot, files[i])
		}
		return err
	})
	if err != nil {
		return err
	}
	for i, file := range files {
		p.searches[file.Path()] = searches[i]
		p.cuts[file] = cuts[i]
		p.misfits.add(searches[i].misfits)
	}
	return nil
}

func searchFile(ctx context.Context, rewriter *engine.Rewriter, limit *age.Limit, file *table.File) (_ *search, err error) {
	found := new(search)
	// Text is slow to classify, and mostly comes in runs.
	var last []byte
	var class age.Class
	isOld := func(value []byte) bool {
		if len(value) == 0 {
			return false
		}
		if !bytes.Equal(value, last) {
			last = append(last[:0], value...)
			class = limit.Classify(value)
			found.misfits.note(class, func() string { return limit.Spell(value) })
		}
		return class == age.Old
	}
	found.old, found.storedRows, err = rewriter.FindRows(ctx, file, limit.Field, isOld)
	if err != nil {
		return nil, fmt.Errorf("look for old rows: %w", err)
	}
	found.old.RunOptimize()
	return found, nil
}

// cut takes the file's deleted rows into account.
func (s *search) cut(ctx context.Context, snapshot table.Snapshot, file *table.File) (Cut, error) {
	cut := Cut{File: file, StoredRows: s.storedRows, Expired: s.old, Deleted: s.old}
	deleted, err := snapshot.ReadDeletedRows(ctx, file, s.storedRows)
	if err != nil {
		return Cut{}, fmt.Errorf("data file %s: %w", snapshot.FileName(file.Path()), err)
	}
	if deleted != nil {
		cut.Expired = roaring.AndNot(s.old, deleted)
		cut.Deleted = roaring.Or(s.old, deleted)
	}
	return cut, nil
}
