package delta

import (
	"hash/maphash"
	"sync/atomic"

	"github.com/maintainer/maintainer/internal/hashed"
)

// A statedVersion is what a checkpoint says of its own version, before any later commit is applied.
type statedVersion struct {
	definition

	// otherActions counts those that name no data file.
	otherActions int64

	// files is nil until a replay has read all their details.
	files atomic.Pointer[summary]
}

// A digest is equal for two sets of live files that a job would treat alike.
type digest struct {
	files int64
	sum   uint64
}

func (d *digest) add(a *FileAction, key fileKey) {
	d.files++
	d.sum += fingerprint(a, key)
}

// fingerprint covers what decides which rows a file gives. It leaves out the
// statistics and the times, which writers of checkpoints spell anew or drop.
func fingerprint(a *FileAction, key fileKey) uint64 {
	seed := keySeeds[0]
	// A sum does not depend on the order of the pairs.
	var partition uint64
	for _, pair := range a.PartitionValues {
		if len(pair.Value) > 0 {
			partition += maphash.Bytes(seed, pair.Key) * (maphash.Bytes(seed, pair.Value) | 1)
		}
	}
	var deleted int64
	if a.DeletionVector != nil {
		deleted = a.DeletionVector.Cardinality
	}
	return maphash.Comparable(seed, [...]uint64{
		key[0], partition, uint64(a.Size), uint64(deleted), uint64(a.BaseRowID), uint64(a.DefaultRowCommitVersion),
	})
}

// A summary is what one reading of a checkpoint's file actions found.
type summary struct {
	digest
	tombstones int64

	// repeated holds the hashes of the paths that the checkpoint adds more than once.
	repeated map[uint64]bool

	// paths holds the hash of every added path, until the summary is finished.
	paths *hashed.Repeats
}

func newSummary() *summary { return &summary{paths: new(hashed.Repeats)} }

func pathHash(a *FileAction, key fileKey) uint64 {
	if a.DeletionVector != nil {
		key = keyOf(a.Path, nil)
	}
	return key[0]
}

func (s *summary) note(a *FileAction, key fileKey) {
	if a.Kind != Add {
		s.tombstones++
		return
	}
	s.add(a, key)
	s.paths.Add(pathHash(a, key))
}

func (s *summary) finish() {
	s.repeated = s.paths.Found()
	s.paths = nil
}
