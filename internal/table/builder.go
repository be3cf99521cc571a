package table

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/maintainer/maintainer/internal/table/schema"
)

// tagPrefix begins the tags that we write. A File keeps only those, since
// other writers' tags differ from file to file and would double its size.
const tagPrefix = "maintainer."

// A slab is one allocation for some of a partition's Files, and a page is one for their packed bytes.
const (
	minSlabFiles = 4
	maxSlabFiles = 256
	maxSlabItems = 16 << 10

	// slabShare keeps the unused part of a partition's slab to one in so many of its files.
	slabShare = 16
)

// These are rough sizes in memory.
const (
	fileBytes   = 16
	traitsBytes = 64
	vectorBytes = 128
	mapBytes    = 512
)

// A Pair is a map's entry. A nil Value is null.
type Pair struct{ Key, Value []byte }

// A FileRecord is what a table records of a data file. The methods of File
// explain the fields. A number that the table does not record is Null.
type FileRecord struct {
	Path                    []byte
	Size                    int64
	ModificationTime        int64
	Rows                    int64
	PartitionValues         []Pair
	DeletionVector          *DeletionVector
	BaseRowID               int64
	DefaultRowCommitVersion int64
	ClusteringProvider      []byte
	Tags                    []Pair
}

// A FileBuilder makes Files in slabs, which the collector scans cheaply. Its
// zero value is ready.
type FileBuilder struct {
	partitions  map[string]*growingPartition
	clusterings map[string]*clustering

	// These are working memory.
	scratch []byte
	path    []byte

	built int
	bytes int64
}

// A growingPartition keeps its files side by side in memory, since a plan goes through them together.
type growingPartition struct {
	sharedPartition
	built      int
	spareFiles []File

	// latest are the traits of the last file without a vector. Their page is filled up to used.
	latest *traits
	used   int
}

// Built counts the files that have been built.
func (b *FileBuilder) Built() int { return b.built }

// Bytes is about how much memory the files that have been built take.
func (b *FileBuilder) Bytes() int64 { return b.bytes }

// Build copies what it needs from the record's slices, so the caller may reuse them.
func (b *FileBuilder) Build(record *FileRecord) *File {
	if b.partitions == nil {
		b.partitions = map[string]*growingPartition{}
		b.clusterings = map[string]*clustering{}
	}
	partition := b.partitionOf(record)
	clustering := b.clusteringOf(record)
	offset := b.keep(partition, b.pack(record, &partition.sharedPartition))
	f := b.newFile(partition)
	*f = File{traits: b.traitsOf(partition, clustering, record.DeletionVector), offset: uint32(offset), size: shortSize(record.Size)}
	return f
}

func shortSize(size int64) uint32 { return uint32(min(uint64(size), hugeSize)) }

// pack returns bytes that are valid until the builder's next step.
func (b *FileBuilder) pack(record *FileRecord, partition *sharedPartition) packedFile {
	rows := record.Rows
	// A file with deleted rows is not empty, whatever the table says.
	if rows == 0 && record.DeletionVector != nil && record.DeletionVector.Cardinality > 0 {
		rows = Null
	}
	rare := rareNumbers{hugeSize: Null, baseRowID: record.BaseRowID, rowVersion: record.DefaultRowCommitVersion}
	if shortSize(record.Size) == hugeSize {
		rare.hugeSize = record.Size
	}
	modified := max(record.ModificationTime, 0) - partition.firstModified
	b.path = appendPacked(b.path[:0], record.Path, partition.firstPath)
	b.scratch = appendPackedFile(b.scratch[:0], modified, rows, b.path, rare)
	return b.scratch
}

// newSlab grows with the partition, since a lake keeps thousands of small ones.
// It has room for some items for each file, and for whatever more the allocator rounds that up to.
func newSlab[T any](p *growingPartition, itemsPerFile int) []T {
	files := min(max(p.built/slabShare, minSlabFiles), maxSlabFiles)
	slab := slices.Grow([]T(nil), max(min(files*itemsPerFile, maxSlabItems), itemsPerFile))
	return slab[:cap(slab)]
}

// keep copies a file to the partition's latest page, and returns where it is.
func (b *FileBuilder) keep(p *growingPartition, packed packedFile) (offset int) {
	if p.latest == nil || p.used+len(packed) > len(p.latest.page) {
		p.latest = &traits{page: newSlab[byte](p, len(packed)), partition: &p.sharedPartition, clustering: noClustering}
		p.used = 0
		b.bytes += traitsBytes + int64(len(p.latest.page))
	}
	offset = p.used
	p.used += copy(p.latest.page[offset:], packed)
	return offset
}

func (b *FileBuilder) newFile(p *growingPartition) *File {
	if len(p.spareFiles) == 0 {
		p.spareFiles = newSlab[File](p, 1)
		b.bytes += fileBytes * int64(len(p.spareFiles))
	}
	f := &p.spareFiles[0]
	p.spareFiles = p.spareFiles[1:]
	p.built++
	b.built++
	return f
}

// traitsOf is for a file in the partition's latest page.
func (b *FileBuilder) traitsOf(p *growingPartition, clustering *clustering, vector *DeletionVector) *traits {
	if vector == nil && clustering == p.latest.clustering {
		return p.latest
	}
	changed := new(*p.latest)
	changed.clustering = clustering
	changed.vector = vector
	b.bytes += traitsBytes
	if vector == nil {
		p.latest = changed
	} else {
		b.bytes += vectorBytes + int64(len(vector.PathOrInlineDv))
	}
	return changed
}

func (b *FileBuilder) partitionOf(record *FileRecord) *growingPartition {
	b.scratch = b.scratch[:0]
	for _, pair := range record.PartitionValues {
		b.scratch = appendPair(b.scratch, pair)
	}
	if known := b.partitions[string(b.scratch)]; known != nil {
		return known
	}
	partition := &growingPartition{sharedPartition: sharedPartition{
		Partition:     *NewPartition(record.PartitionValues),
		firstPath:     string(record.Path),
		firstModified: max(record.ModificationTime, 0),
	}}
	b.partitions[string(b.scratch)] = partition
	b.bytes += mapBytes + int64(len(record.Path))
	return partition
}

// NewPartition returns a partition with a copy of the values.
func NewPartition(values []Pair) *schema.Partition {
	partition := &schema.Partition{Values: map[string]*string{}}
	for _, pair := range values {
		var value *string
		if pair.Value != nil {
			value = new(string(pair.Value))
		}
		partition.Values[string(pair.Key)] = value
	}
	return partition
}

func (b *FileBuilder) clusteringOf(record *FileRecord) *clustering {
	b.scratch = append(b.scratch[:0], record.ClusteringProvider...)
	for _, tag := range record.Tags {
		if isOurs(tag) {
			b.scratch = appendPair(b.scratch, tag)
		}
	}
	if len(b.scratch) == 0 {
		return noClustering
	}
	if known := b.clusterings[string(b.scratch)]; known != nil {
		return known
	}
	shared := &clustering{provider: string(record.ClusteringProvider), tags: map[string]string{}}
	for _, tag := range record.Tags {
		if isOurs(tag) {
			shared.tags[string(tag.Key)] = string(tag.Value)
		}
	}
	b.clusterings[string(b.scratch)] = shared
	b.bytes += mapBytes
	return shared
}

func isOurs(tag Pair) bool { return bytes.HasPrefix(tag.Key, []byte(tagPrefix)) }

// appendPair extends a map's key, so that no two lists of pairs give the same one.
func appendPair(key []byte, pair Pair) []byte {
	for _, part := range [...][]byte{pair.Key, pair.Value} {
		length := len(part)
		if part == nil {
			length = -1
		}
		key = binary.AppendVarint(key, int64(length))
		key = append(key, part...)
	}
	return key
}
