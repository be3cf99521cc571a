package vacuum

import (
	"context"
	"path"
	"strings"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/deltalog/ledger"
	"github.com/maintainer/maintainer/internal/deltalog/logpath"
	"github.com/maintainer/maintainer/internal/deltalog/presence"
)

// A live file whose name is damaged in the log looks missing, and the true file
// looks unneeded. A tombstone does not rule that out: a delete by a vector
// removes a file and adds it again, and so does a restore. So a candidate is
// taken for a lookalike of a live file if both hold deletion vectors, or if it
// has that data file's size.

// spareForMissing keeps the files that may be a missing live file under its true name.
func (v *vacuum) spareForMissing(ctx context.Context) error {
	if v.missing == nil {
		return nil
	}
	v.spare(isUntracked, "")
	if len(v.candidates) == 0 {
		return nil
	}
	missingSizes, missesVector, err := v.describeMissing(ctx)
	isLookalike := func(c candidate) bool { return missingSizes[c.size] || missesVector && isVectorFile(c.name) }
	v.spare(isLookalike, "the log has removed them, but one may be the missing file under its true name")
	return err
}

// describeMissing says which of the candidates' sizes a missing data file has, and whether a vector's file is missing.
func (v *vacuum) describeMissing(ctx context.Context) (missingSizes map[int64]bool, missesVector bool, _ error) {
	missingSizes = map[int64]bool{}
	for _, c := range v.candidates {
		missingSizes[c.size] = false
	}
	noteSize := func(size int64) {
		if _, isCandidates := missingSizes[size]; isCandidates {
			missingSizes[size] = true
		}
	}
	// The ledger cannot tell a vector's file from a data file, and otherwise spares a reading of the log.
	if !v.hasLiveVectors {
		for standing, size := range v.ledger.All() {
			if standing == ledger.Live {
				noteSize(size)
			}
		}
		return missingSizes, false, nil
	}
	err := v.eachLiveInside(ctx, func(file presence.File) {
		switch {
		case v.ledger.Of(file.Name) == ledger.Listed:
		case file.IsVector:
			missesVector = true
		default:
			noteSize(file.Size)
		}
	})
	return missingSizes, missesVector, err
}

func isVectorFile(name string) bool { return strings.HasPrefix(path.Base(name), "deletion_vector_") }

// eachLiveInside visits the live files, and those of their vectors, that should lie in the table's folder.
func (v *vacuum) eachLiveInside(ctx context.Context, visit func(presence.File)) error {
	return v.state.Replay(ctx, 0, func(action *delta.FileAction) error {
		return v.eachFile(action, func(file presence.File) {
			if file.Inside {
				visit(file)
			}
		})
	})
}

// missesLookalike is a lite vacuum's look for a missing file. It asks the store
// only about the live files that a candidate could be.
func (v *vacuum) missesLookalike(ctx context.Context) (bool, error) {
	names, err := v.liveLookalikes(ctx)
	if err != nil {
		return false, err
	}
	var uris []string
	for name := range names {
		if !logpath.IsStorable(name) {
			return true, nil
		}
		uris = append(uris, logpath.Encode(name))
	}
	findings, err := presence.Find(ctx, v.state.Table, uris)
	if err != nil {
		return false, err
	}
	for _, finding := range findings {
		if finding.Missing || finding.Err != nil {
			return finding.Missing, finding.Err
		}
	}
	return false, nil
}

// liveLookalikes returns the names of the live files that some candidate could be.
func (v *vacuum) liveLookalikes(ctx context.Context) (map[string]bool, error) {
	sizes := map[int64]bool{}
	deletesVector := false
	for _, c := range v.candidates {
		sizes[c.size] = true
		deletesVector = deletesVector || isVectorFile(c.name)
	}
	// Where the ledger shows that there is none, the log need not be read again.
	if !v.hasLiveVectors && !v.hasLiveFileOf(sizes) {
		return nil, nil
	}
	names := map[string]bool{}
	err := v.eachLiveInside(ctx, func(file presence.File) {
		if file.IsVector && deletesVector || !file.IsVector && sizes[file.Size] {
			names[file.Name] = true
		}
	})
	return names, err
}

func (v *vacuum) hasLiveFileOf(sizes map[int64]bool) bool {
	for standing, size := range v.ledger.All() {
		if standing == ledger.Live && sizes[size] {
			return true
		}
	}
	return false
}
