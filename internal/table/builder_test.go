package table

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"unsafe"

	"github.com/google/uuid"
)

func pair(key, value string) Pair { return Pair{Key: []byte(key), Value: []byte(value)} }

func record(path string, partition ...Pair) *FileRecord {
	return &FileRecord{Path: []byte(path), PartitionValues: partition, BaseRowID: Null, DefaultRowCommitVersion: Null}
}

func TestAFileKeepsItsRecordAfterTheBuffersAreReused(t *testing.T) {
	given := record("day=1/a.parquet", pair("day", "1"))
	given.Size = 100
	given.ModificationTime = 200
	given.Rows = 30
	given.DeletionVector = &DeletionVector{Cardinality: 4}
	given.BaseRowID = 50
	given.DefaultRowCommitVersion = 6
	given.ClusteringProvider = []byte("liquid")
	given.Tags = []Pair{pair("maintainer.cube", "c"), pair("theirs", "t")}
	f := new(FileBuilder).Build(given)
	for _, buffer := range [][]byte{given.Path, given.PartitionValues[0].Value, given.ClusteringProvider, given.Tags[0].Value} {
		clear(buffer)
	}

	got := fmt.Sprintln(f.Path(), f.Size(), f.ModificationTime(), f.Rows(), f.DeletedRows(), f.BaseRowID(),
		f.DefaultRowCommitVersion(), f.Partition().Value("DAY"), f.ClusteringProvider(), f.Tag("maintainer.cube"))
	if want := "day=1/a.parquet 100 200 30 4 50 6 1 liquid c\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if f.Tag("theirs") != "" {
		t.Error("another writer's tag was kept")
	}
	if path := string(AppendPath([]byte("/"), f)); path != "/day=1/a.parquet" {
		t.Errorf("the appended path is %q", path)
	}
}

func TestFilesThatShareAPageKeepTheirOwnRecords(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	number := func() int64 {
		return []int64{Null, Null + 1, -1, 0, 63, 64, math.MaxUint32, math.MaxInt64, random.Int64() >> random.IntN(63)}[random.IntN(8)]
	}
	var builder FileBuilder
	wanted := map[*File]string{}
	for i := range 5000 {
		given := record(fmt.Sprint(strings.Repeat("x", random.IntN(3)*200), i), pair("day", fmt.Sprint(random.IntN(3))))
		given.Size = number()
		given.ModificationTime = max(number(), 0)
		given.Rows = number()
		given.BaseRowID = number()
		given.DefaultRowCommitVersion = number()
		given.ClusteringProvider = []byte([]string{"", "", "a", "b"}[random.IntN(4)])
		if random.IntN(4) == 0 {
			given.DeletionVector = &DeletionVector{PathOrInlineDv: fmt.Sprint(i)}
		}
		f := builder.Build(given)
		wanted[f] = fmt.Sprintln(string(given.Path), string(given.PartitionValues[0].Value), given.Size, given.ModificationTime,
			given.Rows, given.BaseRowID, given.DefaultRowCommitVersion, string(given.ClusteringProvider), given.DeletionVector.ID())
		// The files beside this one must not get its deletes.
		SetDeletes(builder.Build(given), &Deletes{Known: DeletionVector{PathOrInlineDv: "another's"}})
	}
	for f, want := range wanted {
		got := fmt.Sprintln(f.Path(), f.Partition().Value("day"), f.Size(), f.ModificationTime(),
			f.Rows(), f.BaseRowID(), f.DefaultRowCommitVersion(), f.ClusteringProvider(), f.DeletionVector().ID())
		if got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
}

func TestOnlyFilesWhoseValuesAreSpelledAlikeShareAPartition(t *testing.T) {
	var builder FileBuilder
	spellings := [][]Pair{
		{pair("a", "")},
		{{Key: []byte("a")}},
		{pair("a", "bc")},
		{pair("ab", "c")},
		{pair("a", "b"), pair("c", "")},
	}
	for i, first := range spellings {
		for j, second := range spellings {
			one := builder.Build(record("x", first...))
			other := builder.Build(record("y", second...))
			if areShared := one.Partition() == other.Partition(); areShared != (i == j) {
				t.Errorf("%q and %q share a partition: %t", first, second, areShared)
			}
		}
	}
}

func TestAFileWithDeletedRowsIsNotTakenAsEmpty(t *testing.T) {
	var builder FileBuilder
	given := record("a")
	if rows := builder.Build(given).Rows(); rows != 0 {
		t.Errorf("an empty file has %d rows", rows)
	}
	given.DeletionVector = &DeletionVector{Cardinality: 1}
	if rows := builder.Build(given).Rows(); rows != Null {
		t.Errorf("a file with a deleted row has %d rows", rows)
	}
}

func TestAFileTakesLittleMemory(t *testing.T) {
	if size := unsafe.Sizeof(File{}); size > fileBytes {
		t.Errorf("a File takes %d bytes", size)
	}
	const files = 20_000
	var builder FileBuilder
	for i := range files {
		name := fmt.Sprintf("day=1/part-%05d-%s-c000.snappy.parquet", i%200, uuid.NewSHA1(uuid.Nil, fmt.Append(nil, i)))
		given := record(name, pair("day", "1"))
		given.Size = 100 << 20
		given.ModificationTime = 1_700_000_000_000 + int64(i)*1000
		given.Rows = 1_000_000
		builder.Build(given)
	}
	if each := builder.Bytes() / int64(builder.Built()); builder.Built() != files || each < 40 || each > 52 {
		t.Errorf("%d files take %d bytes each", builder.Built(), each)
	}
	next := record("day=1/part-x.snappy.parquet", pair("day", "1"))
	if allocations := testing.AllocsPerRun(5000, func() { builder.Build(next) }); allocations > 0 {
		t.Errorf("a file takes %v allocations", allocations)
	}
}
