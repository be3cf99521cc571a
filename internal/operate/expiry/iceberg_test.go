package expiry_test

import (
	"testing"

	"github.com/apache/iceberg-go"

	"github.com/maintainer/maintainer/internal/iceberg/metadata"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/testutil/icetest"
	"github.com/maintainer/maintainer/internal/testutil/passtest"
)

func TestEqualityDeletesStillApply(t *testing.T) {
	for _, version := range []int{2, 3} {
		s := passtest.NewIceberg(t, version)
		threeFiles(s)
		s.Table.DeleteIDs(3, 6)
		passtest.Succeed(t, s, passtest.BeforeCommit(func() { s.Table.DeleteIDs(5) }), expire, below(s, 5)...)
		passtest.ExpectIDs(t, s, 7, 8)
	}
}

func TestAFileTakesItsVectorWithIt(t *testing.T) {
	s := passtest.NewIceberg(t, 3)
	threeFiles(s).Delete(1)
	s.Delete(6)
	passtest.Succeed(t, s, nil, expire, below(s, 5)...)
	if _, deletes := s.Table.Entries(s.Table.State().Current()); len(deletes) != 1 || deletes[0].DataFile().Count() != 3 {
		t.Errorf("the table has %d delete files, want one of 3 rows", len(deletes))
	}
}

func TestATableThatAsksForCopyOnWriteGetsNoVector(t *testing.T) {
	s := passtest.NewIceberg(t, 3)
	s.Table.Change(metadata.Change{SetProperties: map[string]string{"write.delete.mode": "copy-on-write"}})
	passtest.Succeed(t, threeFiles(s), nil, expire, below(s, 5)...)
	passtest.ExpectIDs(t, s, 5, 6, 7, 8)
	if _, deletes := s.Table.Entries(s.Table.State().Current()); len(deletes) > 0 {
		t.Error("the table has a delete file")
	}
}

func TestFormat1(t *testing.T) {
	s := threeFiles(passtest.NewIceberg(t, 1))
	passtest.Succeed(t, s, nil, expire, below(s, 5)...)
	passtest.ExpectIDs(t, s, 5, 6, 7, 8)
}

func TestFilesThatWeCannotReadGoWholeOrAreNamed(t *testing.T) {
	s := passtest.NewIceberg(t, 2)
	for name, ids := range map[string][]int64{"old.orc": {1, 2}, "across.orc": {3, 6}, "young.orc": {7, 8}} {
		file := s.Table.Describe(iceberg.EntryContentData, s.Store().Location()+"/data/"+name, iceberg.OrcFile, 1, "a", 2, 100)
		s.Table.Commit(metadata.Append, []iceberg.DataFile{icetest.WithIDBounds(file, ids...).Build()}, nil)
	}
	passtest.ExpectError(t, passtest.Do(t, s, nil, expire, below(s, 5)...), reports.Failed, "1 data file that maintainer cannot read (data/across.orc)")
	if data, _ := s.Table.Entries(s.Table.State().Current()); len(data) != 2 {
		t.Errorf("%d files are left", len(data))
	}
}

func TestAFileThatIsListedTwiceStopsTheJob(t *testing.T) {
	for _, version := range []int{2, 3} {
		s := passtest.NewIceberg(t, version)
		s.Append("a", 3, 6)
		data, _ := s.Table.Entries(s.Table.State().Current())
		s.Table.Commit(metadata.Append, []iceberg.DataFile{data[0].DataFile()}, nil)
		report := passtest.Do(t, s, nil, expire, below(s, 5)...)
		passtest.ExpectIDs(t, s, 3, 3, 6, 6)
		passtest.ExpectError(t, report, reports.Failed, "twice")
	}
}
