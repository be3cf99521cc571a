package querylog

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"strings"
)

// maxPositions bounds a cursor, which each table stores.
const maxPositions = 500

// A Cursor says how far each path has been read. It is stored in tables, so its JSON is kept for good.
// It names paths and files by hashes. Nil is the start.
type Cursor map[string]progress

// A progress is how far the files at one path have been read. Its times are in milliseconds since 1970.
type progress struct {
	// Files has the newest ones. Any other is done if it was last changed by Through.
	Files   map[string]position `json:"files,omitempty"`
	Through int64               `json:"through,omitempty"`
}

// A position is how far one file has been read.
type position struct {
	// Size and Modified tell whether it has changed, and Start whether it has only grown. That is a checksum of its first bytes.
	Size     int64  `json:"size"`
	Modified int64  `json:"modified"`
	Start    uint32 `json:"start"`

	// Offset counts bytes of text, after any decompression.
	Offset int64 `json:"offset"`

	// Latest is the time of its newest query. If it must be read again from the start, those up to then are passed over.
	Latest int64 `json:"latest,omitempty"`
}

// Equal reports whether two cursors are at the same place.
func (c Cursor) Equal(other Cursor) bool {
	return maps.EqualFunc(c, other, func(a, b progress) bool { return a.Through == b.Through && maps.Equal(a.Files, b.Files) })
}

// advance calls read for each file that has changed. It takes the files oldest first.
func (p progress) advance(files []file, read func(file, position) position) progress {
	next := progress{Files: map[string]position{}, Through: p.Through}
	for i, f := range files {
		// Spark drops this ending when an application has finished.
		id := shortHash(strings.TrimSuffix(f.name, ".inprogress"))
		modified := f.modified.UnixMilli()
		at, isKnown := p.Files[id]
		if !isKnown && p.Through > 0 && modified <= p.Through {
			continue
		}
		if !isKnown {
			// It may be a file that we had forgotten, and that has grown since.
			at.Latest = p.Through
		}
		if !isKnown || at.Size != f.size || at.Modified != modified {
			at = read(f, at)
		}
		if len(files)-i <= maxPositions {
			next.Files[id] = at
		} else {
			next.Through = max(next.Through, modified)
		}
	}
	return next
}

func shortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
}
