package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"hash/maphash"
	"io"
	"slices"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/deltalog/logpath"
	"github.com/maintainer/maintainer/internal/deltalog/record"
	"github.com/maintainer/maintainer/internal/hashed"
	"github.com/maintainer/maintainer/internal/parallel"
	"github.com/maintainer/maintainer/internal/parquet"
	"github.com/maintainer/maintainer/storage"
)

// A sidecar is reused only if it holds exactly what a whole checkpoint would
// write of its files. So it keeps no value that an erasure waits to be rid of.
//
// Reuse also stands in for verifying the previous checkpoint, which would cost
// as much as writing the next. We wrote that one from a verified state, so it
// is sound for as long as neither it nor its commits have changed.

const (
	sidecarsAtOnce     = 4
	checksumBlockBytes = 1 << 20
)

var errNoReuse = errors.New("no sidecar can be reused")

// A reuse is what a checkpoint takes over from the previous one.
type reuse struct {
	from     *previous
	sidecars sidecars

	// rest is the state without those sidecars.
	rest *delta.State
}

// findReuse fails where the whole checkpoint is to be written.
func findReuse(ctx context.Context, state *delta.State, layout string, keptFrom int64) (*reuse, error) {
	if state.CheckpointVersion < 0 || state.CheckpointVersion == state.Version {
		return nil, errNoReuse
	}
	from, err := readPrevious(ctx, state)
	if err != nil {
		return nil, err
	}
	// Spark and delta-kernel read all sidecars by the schema of the first. Another engine's have no fingerprint.
	if from.tags.Layout != layout {
		return nil, errNoReuse
	}
	if err := from.checkContent(ctx); err != nil {
		return nil, err
	}
	if err := from.checkCounts(ctx); err != nil {
		return nil, err
	}
	if err := from.checkCommits(ctx, state); err != nil {
		return nil, err
	}
	kept, err := untouched(ctx, state, from.sidecars)
	if err != nil {
		return nil, err
	}
	kept = slices.DeleteFunc(kept, func(s sidecar) bool { return s.Tags.Removes > 0 && s.Tags.OldestRemoval < keptFrom })
	r, err := newReuse(ctx, state, from, withoutCrowded(kept))
	if err != nil {
		return nil, err
	}
	hasMore, err := hasUnexpired(ctx, r.rest, keptFrom)
	if err != nil {
		return nil, err
	}
	if hasMore {
		return r, nil
	}
	// Only a new sidecar tells a clean-up that this checkpoint is on its way, so one is written again.
	smallest := slices.MinFunc(r.sidecars, byActions)
	return newReuse(ctx, state, from, slices.DeleteFunc(r.sidecars, func(s sidecar) bool { return s == smallest }))
}

func newReuse(ctx context.Context, state *delta.State, from *previous, kept sidecars) (*reuse, error) {
	if len(kept) == 0 {
		return nil, errNoReuse
	}
	sum := kept.totals()
	rest, err := state.WithoutSidecars(ctx, kept.names(), sum.adds, sum.liveBytes)
	if err != nil {
		return nil, err
	}
	return &reuse{from: from, sidecars: kept, rest: rest}, nil
}

// hasUnexpired reports whether a state has any file action that a checkpoint must hold.
func hasUnexpired(ctx context.Context, state *delta.State, keptFrom int64) (bool, error) {
	errFound := errors.New("found")
	err := state.Replay(ctx, delta.Tombstones, func(a *delta.FileAction) error {
		if hasExpired(a, keptFrom) {
			return nil
		}
		return errFound
	})
	if errors.Is(err, errFound) {
		return true, nil
	}
	return false, err
}

func byActions(a, b sidecar) int { return cmp.Compare(a.actions(), b.actions()) }

// withoutCrowded leaves out the small sidecars that are to be merged. Of those that are not full, each
// that stays is larger than all smaller ones of its kind together, so their number grows only with the logarithm.
func withoutCrowded(all sidecars) sidecars {
	bySize := slices.SortedStableFunc(slices.Values(all), byActions)
	type kind struct{ smallerActions, mergeUpTo int64 }
	kinds := map[bool]*kind{true: {}, false: {}}
	kindOf := func(s sidecar) *kind { return kinds[s.Tags.Adds > 0] }
	for _, s := range bySize {
		k := kindOf(s)
		if s.actions() < sidecarActions && s.actions() <= k.smallerActions {
			k.mergeUpTo = s.actions()
		}
		k.smallerActions += s.actions()
	}
	return slices.DeleteFunc(all, func(s sidecar) bool { return s.actions() <= kindOf(s).mergeUpTo })
}

// untouched returns the sidecars that hold no path which a later commit names. It fails if any sidecar has changed.
func untouched(ctx context.Context, state *delta.State, all sidecars) (sidecars, error) {
	named := &pathSet{seed: maphash.MakeSeed()}
	err := state.History(ctx, state.CheckpointVersion+1, state.Version, func(_ int64, a *delta.FileAction) error {
		named.keys.Add(named.keyOf(a.Path))
		return nil
	})
	if err != nil {
		return nil, err
	}
	isTouched := make([]bool, len(all))
	err = parallel.Each(ctx, len(all), sidecarsAtOnce, func(ctx context.Context, i int) (err error) {
		isTouched[i], err = examine(ctx, state.Table.Store, all[i], named)
		return err
	})
	var kept sidecars
	for i, s := range all {
		if !isTouched[i] {
			kept = append(kept, s)
		}
	}
	return kept, err
}

func examine(ctx context.Context, store storage.Store, s sidecar, named *pathSet) (isTouched bool, _ error) {
	source, err := store.Open(ctx, s.name())
	if err != nil {
		return false, err
	}
	defer source.Close()
	checksum := crc32.New(castagnoli)
	block := make([]byte, min(max(source.Size(), 1), checksumBlockBytes))
	if _, err := io.CopyBuffer(checksum, io.NewSectionReader(source, 0, source.Size()), block); err != nil {
		return false, err
	}
	if source.Size() != s.SizeInBytes || checksum.Sum32() != s.Tags.Checksum {
		return false, fmt.Errorf("%s has changed since it was written", s.name())
	}
	file, err := parquet.Open(source, source.Size(), nil)
	if err != nil {
		return false, err
	}
	kind := "remove"
	if s.Tags.Adds > 0 {
		kind = "add"
	}
	return named.hasAnyOf(file, file.Schema.Root.Child(kind).Child("path"))
}

// A pathSet holds hashes. Two paths with the same one only cost a sidecar its reuse.
type pathSet struct {
	seed maphash.Seed
	keys hashed.Map[hashed.Uint64, struct{}]
}

// keyOf is equal for all the spellings that a replay takes for one path.
func (s *pathSet) keyOf(path []byte) hashed.Uint64 {
	if !logpath.IsPlain(path) {
		path = []byte(logpath.Canonical(string(path)))
	}
	return hashed.Uint64(maphash.Bytes(s.seed, path))
}

func (s *pathSet) hasAnyOf(file *parquet.File, paths *parquet.Node) (bool, error) {
	r := record.NewReader(file, paths)
	for {
		rows, err := r.Next()
		if err != nil || rows == 0 {
			return false, err
		}
		for range rows {
			if s.keys.Find(s.keyOf(r.Bytes(paths))) != nil {
				return true, nil
			}
		}
	}
}
