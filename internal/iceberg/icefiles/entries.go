package icefiles

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/maintainer/maintainer/internal/iceberg/deletes"
	"github.com/maintainer/maintainer/internal/iceberg/iceschema"
	"github.com/maintainer/maintainer/internal/iceberg/manifests"
	"github.com/maintainer/maintainer/internal/iceberg/partitions"
	"github.com/maintainer/maintainer/internal/parallel"
	"github.com/maintainer/maintainer/internal/table"
)

// VisitEntries reads the entries of some live data files again, which are given by their paths. It visits one at a time.
func (s *Snapshot) VisitEntries(ctx context.Context, files map[string]*table.File, detail manifests.Detail, visit func(*table.File, manifests.Entry)) error {
	parts := slices.DeleteFunc(slices.Clone(s.current.Load().parts), func(p *part) bool {
		return !slices.ContainsFunc(p.files, func(file *table.File) bool { return files[file.Path()] != nil }) &&
			!slices.ContainsFunc(p.others, func(other OtherFile) bool { return files[other.Path] != nil })
	})
	var mu sync.Mutex
	return parallel.Each(ctx, len(parts), manifestsAtOnce(s.table, parts), func(ctx context.Context, i int) error {
		return parts[i].visit(ctx, s.table, detail, func(entry manifests.Entry) error {
			if file := files[entry.DataFile().FilePath()]; file != nil {
				mu.Lock()
				defer mu.Unlock()
				visit(file, entry)
			}
			return nil
		})
	})
}

// FileOf describes any entry of a data file as the Files are, but without its deletes. It is nil for a file that no rewrite takes.
func (s *Snapshot) FileOf(entry manifests.Entry) *table.File {
	current := s.current.Load()
	reader := partReader{part: new(part), listing: current, spec: current.specs[int(entry.DataFile().SpecID())], pairs: map[string][]table.Pair{}}
	reader.add(entry)
	if len(reader.files) == 0 || reader.refusal != nil {
		return nil
	}
	return reader.files[0]
}

// Deletes is the index of the live delete files, of a snapshot that was loaded.
func (s *Snapshot) Deletes() *deletes.Index { return s.current.Load().deletes.index }

// Spec returns nil for a partition spec whose files we cannot write.
func (s *Snapshot) Spec(id int) *partitions.Spec { return s.current.Load().specs[id] }

// Definition changes whenever a file's values may have to be read in another way.
func (s *Snapshot) Definition() string {
	state := s.State()
	return fmt.Sprint(state.CurrentSchemaID, state.FormatVersion, state.Properties[iceschema.NameMappingProperty])
}
