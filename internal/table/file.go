package table

import (
	"math"
	"strconv"

	"github.com/maintainer/maintainer/internal/table/schema"
)

// Null stands for a number that a table does not record.
const Null = math.MinInt64

// OwnProvider is the ClusteringProvider of the files that we have clustered.
const OwnProvider = "maintainer"

// A File is a live data file. A table may have millions, so one takes about 50
// bytes with its path: it has no statistics, and shares what files have in common.
//
// Programs know this type as delta.File, so every exported method is promised for good.
type File struct {
	traits *traits

	// offset is where in the traits' page the file is packed.
	offset uint32

	// size is what a plan reads most. One that does not fit here is hugeSize, and is in the packed file.
	size uint32
}

const hugeSize = math.MaxUint32

// traits are as a rule shared by many files that follow each other in a partition.
type traits struct {
	page       []byte
	partition  *sharedPartition
	clustering *clustering
	vector     *DeletionVector
	deletes    *Deletes
}

// A sharedPartition is held once for all the files of a partition.
type sharedPartition struct {
	schema.Partition

	// The files' paths and times are packed as their differences from these.
	firstPath     string
	firstModified int64
}

// A clustering is held once for all the files of one sort.
type clustering struct {
	provider string
	tags     map[string]string
}

var noClustering = &clustering{}

func (f *File) packed() packedFile { return f.traits.page[f.offset:] }

// Path is the file's location, spelled as the table records it.
func (f *File) Path() string {
	var room [usualPathBytes]byte
	return string(AppendPath(room[:0], f))
}

// AppendPath appends a file's Path to dst, which saves an allocation for each file.
func AppendPath(dst []byte, f *File) []byte {
	return appendUnpacked(dst, f.packed().path(), f.traits.partition.firstPath)
}

// Size is in bytes.
func (f *File) Size() int64 {
	if f.size == hugeSize {
		return f.packed().rare().hugeSize
	}
	return int64(f.size)
}

// ModificationTime is in milliseconds since 1970.
func (f *File) ModificationTime() int64 {
	return f.traits.partition.firstModified + f.packed().modified()
}

// Rows counts the stored rows, deleted ones too. It is Null where the table does
// not say. Some converters record 0 for every file, so only the file can confirm a 0.
func (f *File) Rows() int64 { return f.packed().rows() }

// DeletedRows counts the stored rows that are no longer part of the table.
// In a format that does not count them all, it has those that are known.
func (f *File) DeletedRows() int64 {
	if f.traits.vector == nil {
		return 0
	}
	return f.traits.vector.Cardinality
}

// Partition is shared by the files whose values are spelled alike.
func (f *File) Partition() *schema.Partition { return &f.traits.partition.Partition }

// DeletionVector is nil where no row is deleted.
func (f *File) DeletionVector() *DeletionVector { return f.traits.vector }

// BaseRowID is the id of the first row, unless the file stores one. It is Null
// where the table does not track rows.
func (f *File) BaseRowID() int64 { return f.packed().rare().baseRowID }

// DefaultRowCommitVersion is the version that first added the file, or Null.
func (f *File) DefaultRowCommitVersion() int64 { return f.packed().rare().rowVersion }

// ClusteringProvider names the engine that clustered the file, or is empty.
func (f *File) ClusteringProvider() string { return f.traits.clustering.provider }

// Tag returns a tag whose key begins with "maintainer.", or "".
func (f *File) Tag(key string) string { return f.traits.clustering.tags[key] }

// SizeOf adds up the sizes of files.
func SizeOf(files []*File) int64 {
	var bytes int64
	for _, f := range files {
		bytes += f.Size()
	}
	return bytes
}

// A DeletionVector says how many of a file's rows are deleted, and where their
// numbers are stored. Only the table's format interprets that place.
//
// Programs know this type as delta.DeletionVector, so its fields and their JSON
// names are promised for good.
type DeletionVector struct {
	StorageType    string `json:"storageType"`
	PathOrInlineDv string `json:"pathOrInlineDv"`
	Offset         *int32 `json:"offset,omitzero"`
	SizeInBytes    int32  `json:"sizeInBytes"`
	Cardinality    int64  `json:"cardinality"`
}

// ID tells the vectors of one file apart. It is empty for nil.
func (v *DeletionVector) ID() string {
	switch {
	case v == nil:
		return ""
	case v.Offset == nil:
		return v.StorageType + v.PathOrInlineDv
	default:
		return v.StorageType + v.PathOrInlineDv + "@" + strconv.Itoa(int(*v.Offset))
	}
}
