// Package logdir knows the names of the files in _delta_log, and which of them
// make up a version of the table.
package logdir

import (
	"fmt"
	"io/fs"
	"regexp"
	"strconv"
	"strings"
)

// Names under the table's root.
const (
	Dir            = "_delta_log"
	Sidecars       = Dir + "/_sidecars"
	LastCheckpoint = Dir + "/_last_checkpoint"
	LastVacuum     = Dir + "/_last_vacuum_info"

	// StagedCommits is where a catalog's writers put their commits first.
	StagedCommits = Dir + "/_staged_commits"

	// LockedCommits is where writers with a DynamoDB lock put their commits first.
	LockedCommits = Dir + "/.tmp"
)

// These mark a commit whose actions an erasure has taken out. No engine knows the feature, so none reads on from there.
const (
	BlankOperation = "ERASED"
	BlankFeature   = "historyWasErased"
)

// versionDigits is how many digits of a name spell its version.
const versionDigits = 20

// CommitName is the name of a version's commit.
func CommitName(version int64) string { return fmt.Sprintf("%s/%020d.json", Dir, version) }

// CommitVersion is the reverse of CommitName, and false for any other name.
func CommitVersion(name string) (int64, bool) {
	digits := strings.TrimSuffix(strings.TrimPrefix(name, Dir+"/"), ".json")
	version, err := strconv.ParseUint(digits, 10, 63)
	return int64(version), err == nil && name == CommitName(int64(version))
}

// ChecksumName is the name of a version's checksum file.
func ChecksumName(version int64) string { return fmt.Sprintf("%s/%020d.crc", Dir, version) }

// CheckpointName is the name of a version's classic checkpoint.
func CheckpointName(version int64) string {
	return fmt.Sprintf("%s/%020d.checkpoint.parquet", Dir, version)
}

// Kind is what a file in the log holds.
type Kind int

// The kinds of file.
const (
	Other Kind = iota
	Commit
	Checksum
	Compaction
	ClassicCheckpoint
	CheckpointPart
	UUIDCheckpoint
)

// IsCheckpoint reports whether the file is a checkpoint or a part of one.
func (k Kind) IsCheckpoint() bool { return k >= ClassicCheckpoint }

// MayHaveSidecars reports whether the file can be a V2 checkpoint.
func (k Kind) MayHaveSidecars() bool { return k == ClassicCheckpoint || k == UUIDCheckpoint }

// A File is an entry of _delta_log.
type File struct {
	fs.DirEntry
	Kind Kind

	// Version is -1 for the Kind Other. A compaction covers the versions from Version to last.
	Version int64
	last    int64

	// A CheckpointPart is number part of parts, counted from 1.
	part, parts int
}

// Path is the file's name under the table's root.
func (f File) Path() string { return Dir + "/" + f.Name() }

// Parts is how many files make up the checkpoint that this is a part of.
func (f File) Parts() int { return max(f.parts, 1) }

// Last is the last version that a compaction covers.
func (f File) Last() int64 { return f.last }

var (
	partSuffix       = regexp.MustCompile(`^\.checkpoint\.(\d{10})\.(\d{10})\.parquet$`)
	uuidSuffix       = regexp.MustCompile(`^\.checkpoint\.[^.]+\.(json|parquet)$`)
	compactionSuffix = regexp.MustCompile(`^\.\d{20}\.compacted\.json$`)
)

// Classify says what an entry of _delta_log is.
func Classify(entry fs.DirEntry) File {
	f := File{DirEntry: entry, Version: -1}
	name := entry.Name()
	if len(name) <= versionDigits || entry.IsDir() {
		return f
	}
	version, err := strconv.ParseUint(name[:versionDigits], 10, 63)
	if err != nil {
		return f
	}
	suffix := name[versionDigits:]
	switch {
	case suffix == ".json":
		f.Kind = Commit
	case suffix == ".crc":
		f.Kind = Checksum
	case suffix == ".checkpoint.parquet":
		f.Kind = ClassicCheckpoint
	case uuidSuffix.MatchString(suffix):
		f.Kind = UUIDCheckpoint
	case compactionSuffix.MatchString(suffix):
		f.Kind = Compaction
		f.last, _ = strconv.ParseInt(suffix[1:1+versionDigits], 10, 64)
	default:
		numbers := partSuffix.FindStringSubmatch(suffix)
		if numbers == nil {
			return f
		}
		f.Kind = CheckpointPart
		f.part, _ = strconv.Atoi(numbers[1])
		f.parts, _ = strconv.Atoi(numbers[2])
	}
	f.Version = int64(version)
	return f
}
