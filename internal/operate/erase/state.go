package erase

import (
	"context"
	"encoding/hex"
	"errors"
	"io/fs"
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/maintainer/maintainer/internal/deltalog/logpath"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/schedule/tablestate"
	"github.com/maintainer/maintainer/storage"
)

// shortestValue keeps a short value from being found in the state by chance.
const shortestValue = 4

// NoteState adds to the findings each state file of passes that names a partition which has lost all its files.
// It takes a listing of the table, and the names of all the files that the table has had.
func NoteState(ctx context.Context, store storage.Store, files []File, had iter.Seq[string], found *reports.Findings) error {
	gone := map[string]bool{}
	for name := range had {
		for folder := range strings.SplitSeq(path.Dir(name), "/") {
			gone[folder] = isPartitionFolder(folder)
		}
	}
	for _, file := range files {
		for folder := range strings.SplitSeq(path.Dir(file.Name), "/") {
			delete(gone, folder)
		}
	}
	for _, file := range files {
		if file.IsFolder || path.Dir(file.Name) != tablestate.Dir {
			continue
		}
		text, err := store.Read(ctx, file.Name, nil)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		for folder, isPartition := range gone {
			if isPartition && namesPartition(string(text), folder) {
				found.Remaining.Add(file.Name, file.Size, "it names a partition that is gone; passes only keep notes there, so delete it, and erase again")
				break
			}
		}
	}
	return nil
}

// namesPartition looks for a folder in a path, and for its value in a partition's key, which has it in hexadecimal.
func namesPartition(text, folder string) bool {
	_, escaped, _ := strings.Cut(folder, "=")
	value := logpath.Decode(escaped)
	spellings := []string{folder + "/", logpath.Encode(folder) + "/"}
	if len(value) >= shortestValue {
		inKey := hex.EncodeToString([]byte(value))
		spellings = append(spellings, inKey+" ", inKey+"/", inKey+`"`)
	}
	return slices.ContainsFunc(spellings, func(spelling string) bool { return strings.Contains(text, spelling) })
}
