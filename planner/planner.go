// Package planner decides what to do to a table. It does no I/O, so equal
// inputs give equal plans, and a dry run shows what a real run would do.
package planner

import (
	"fmt"
	"hash/maphash"
	"strings"

	"github.com/parquet-go/bitpack/unsafecast"

	"github.com/maintainer/maintainer/internal/hashed"
	"github.com/maintainer/maintainer/internal/table"
)

// A ForeignSort is one Z-order by another engine. Without Columns, it is a sort in the order that the table declares.
type ForeignSort struct{ Columns []string }

// A Rewrite is a plan to replace files. Without bins, nothing is due.
type Rewrite struct {
	Request

	// Reason says why the plan is due, or why not.
	Reason string
	Bins   []Bin

	kind planKind
}

// planKind says which function made a plan.
type planKind int

const (
	compaction planKind = iota
	purge
	clustering
)

// Files counts the files that the plan replaces.
func (r Rewrite) Files() (count int, bytes int64) {
	for _, bin := range r.Bins {
		count += len(bin.Files)
		bytes += table.SizeOf(bin.Files)
	}
	return count, bytes
}

// checked refuses a plan that would read one file twice, and so double its rows.
func (r Rewrite) checked() (Rewrite, error) {
	if name, found := r.repeatedFile(); found {
		return Rewrite{}, fmt.Errorf("version %d lists %s as live twice, which its format forbids", r.snapshot().Version(), name)
	}
	return r, nil
}

// repeatedFile compares hashes first, since a plan may hold millions of names.
func (r Rewrite) repeatedFile() (name string, found bool) {
	seed := maphash.MakeSeed()
	var hashes hashed.Repeats
	for name := range r.fileNames {
		hashes.Add(maphash.String(seed, name))
	}
	repeated := hashes.Found()
	if len(repeated) == 0 {
		return "", false
	}
	suspects := map[string]bool{}
	for name := range r.fileNames {
		if suspects[name] {
			return name, true
		}
		if repeated[maphash.String(seed, name)] {
			suspects[strings.Clone(name)] = true
		}
	}
	return "", false
}

// fileNames gives names that are valid only until the next one. As garbage, they would take more memory than the files.
func (r Rewrite) fileNames(yield func(string) bool) {
	snapshot := r.snapshot()
	var path []byte
	for _, bin := range r.Bins {
		for _, f := range bin.Files {
			path = table.AppendPath(path[:0], f)
			if !yield(snapshot.FileName(unsafecast.String(path))) {
				return
			}
		}
	}
}

// splitEvenly cuts files into runs of like size, each about maxBytes at most.
func splitEvenly(files []*table.File, maxBytes int64) [][]*table.File {
	bytesLeft := table.SizeOf(files)
	// A remainder of under a quarter gets no run of its own.
	runsLeft := max((bytesLeft+maxBytes*3/4)/maxBytes, 1)
	var runs [][]*table.File
	for len(files) > 0 {
		count := len(files)
		if runsLeft > 1 {
			count = countToReach(files, bytesLeft/runsLeft)
		}
		run := files[:count:count]
		runs = append(runs, run)
		files = files[count:]
		bytesLeft -= table.SizeOf(run)
		runsLeft--
	}
	return runs
}

// countToReach counts the first files that together have that many bytes. It takes at least one.
func countToReach(files []*table.File, bytes int64) int {
	for i, f := range files {
		bytes -= f.Size()
		if bytes <= 0 {
			return i + 1
		}
	}
	return len(files)
}
