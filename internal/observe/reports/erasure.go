package reports

import "time"

// An ErasureResult says how far an erasure came.
type ErasureResult string

// The results of an erasure.
const (
	ErasurePlanned ErasureResult = "planned"

	// Erased means that every file under the table is accounted for, and none holds a deleted value.
	Erased ErasureResult = "erased"

	// ErasedButForSpared means the same of all but some files that the table does not know.
	ErasedButForSpared ErasureResult = "erased-but-for-spared"
	NotErased          ErasureResult = "not-erased"
)

// maxNamedFiles keeps a record readable where a whole table has been spared.
const maxNamedFiles = 1000

// An Erasure is the record of one. It names no deleted value, unless the path of a file that is left holds one.
type Erasure struct {
	Result   ErasureResult `json:"result"`
	Started  time.Time     `json:"started"`
	Finished time.Time     `json:"finished,omitzero"`
	Release  string        `json:"release"`

	// Covers is the version whose deleted rows and dropped columns are erased, with those of all before it.
	Covers int64 `json:"covers_version"`

	// HistoryFrom is the oldest version that can be read afterwards.
	HistoryFrom *int64 `json:"history_from,omitempty"`

	// VersionsLost could be read before, and OldestLost is the time of the first.
	VersionsLost int64     `json:"versions_lost"`
	OldestLost   time.Time `json:"oldest_lost,omitzero"`

	// In a plan, the files are those that are there to be deleted before any purge.
	RowsPurged   int64 `json:"rows_purged"`
	FilesDeleted int64 `json:"files_deleted"`
	BytesDeleted int64 `json:"bytes_deleted"`

	Findings

	// NotReached names the places that no erasure of the table reaches.
	NotReached []string `json:"not_reached"`
}

// Findings are what a look at every file under a table has shown.
type Findings struct {
	FilesChecked int64 `json:"files_checked"`

	// Remaining are files that the table knows, and that may hold deleted values.
	Remaining NamedFiles `json:"remaining"`

	// Spared are files that the table does not know.
	Spared NamedFiles `json:"spared"`
}

// NamedFiles counts some files, and names the first thousand.
type NamedFiles struct {
	Count int64       `json:"count"`
	Bytes int64       `json:"bytes"`
	Files []NamedFile `json:"files,omitempty"`
}

// A NamedFile is a file, and why it is still there.
type NamedFile struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// Add counts a file.
func (n *NamedFiles) Add(path string, size int64, reason string) {
	n.Count++
	n.Bytes += size
	if len(n.Files) < maxNamedFiles {
		n.Files = append(n.Files, NamedFile{Path: path, Reason: reason})
	}
}

// Paths are those of the files that are named.
func (n *NamedFiles) Paths() []string {
	paths := make([]string, len(n.Files))
	for i, file := range n.Files {
		paths[i] = file.Path
	}
	return paths
}
