package icefiles_test

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/iceberg-go"

	"github.com/maintainer/maintainer/internal/iceberg/metadata"
	"github.com/maintainer/maintainer/internal/jobs"
	"github.com/maintainer/maintainer/internal/observe/reports"
	"github.com/maintainer/maintainer/internal/testutil/icetest"
)

var byValue = metadata.SortField{SourceID: icetest.ValueField, Transform: "identity", Direction: "desc", NullOrder: "nulls-last"}

func TestEveryFileOfALargeSortIsInTheTablesOrder(t *testing.T) {
	built := icetest.New(t, icetest.Options{})
	setSortOrder(built, metadata.SortField{SourceID: icetest.IDField, Transform: "bucket[4]", Direction: "asc", NullOrder: "nulls-first"}, byValue)
	rows := icetest.MakeRows("eu", 0, 20_000)
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
	built.Append(rows...)

	runTo(t, reports.Done, built, jobs.ZOrder, "compact.target_size", "32KiB")

	bucket := func(row icetest.Row) int32 {
		return iceberg.BucketTransform{NumBuckets: 4}.Apply(iceberg.Optional[iceberg.Literal]{Valid: true, Val: iceberg.NewLiteral(row.ID)}).Val.Any().(int32)
	}
	var all []icetest.Row
	files := liveFiles(built)
	for _, file := range files {
		checkEqual(t, "order", file.SortOrderID(), new(1))
		all = append(all, rowsOf[icetest.Row](built, file)...)
	}
	isSorted := slices.IsSortedFunc(all, func(a, b icetest.Row) int {
		return cmp.Or(cmp.Compare(bucket(a), bucket(b)), cmp.Compare(b.Value, a.Value))
	})
	if !isSorted || len(all) != len(rows) || len(files) < 2 {
		t.Errorf("%d rows in %d files; sorted: %t", len(all), len(files), isSorted)
	}
}

func TestAnOrderThatWasOnlyPartlyKeptIsNotClaimed(t *testing.T) {
	for name, test := range map[string]struct {
		value string
		next  string
	}{
		"a key too long to compare whole": {strings.Repeat("x", 2000), "identity"},
		"an unknown transform":            {"x", "zorder"},
	} {
		t.Run(name, func(t *testing.T) {
			built := icetest.New(t, icetest.Options{})
			setSortOrder(built, byValue, metadata.SortField{SourceID: icetest.IDField, Transform: test.next, Direction: "asc", NullOrder: "nulls-first"})
			addEach(built, nil, icetest.Row{Value: test.value + "a"}, icetest.Row{Value: test.value + "b"})
			runTo(t, reports.Done, built, jobs.ZOrder)
			checkEqual(t, "order", onlyFile(t, built).SortOrderID(), nil)
			runTo(t, reports.Skipped, built, jobs.ZOrder)
		})
	}
}

func TestFilesThatAWriterSortedAreKeptUnlessSmallAndLoseTheirClaimInAMerge(t *testing.T) {
	built := icetest.New(t, icetest.Options{})
	setSortOrder(built, byValue)
	add(built, newEntry(built, nil, icetest.Row{Value: "a"}).SortOrderID(1), newEntry(built, nil, icetest.Row{Value: "b"}).SortOrderID(1))

	runTo(t, reports.Skipped, built, jobs.ZOrder, "compact.small_below", "0.00001%")
	runTo(t, reports.Done, built, jobs.Compact)
	checkEqual(t, "order", onlyFile(t, built).SortOrderID(), nil)
}

func TestACubeOutlastsRenamesExpiryAndNewManifests(t *testing.T) {
	built := withSmallFiles(t, icetest.Options{}, "eu")
	runTo(t, reports.Done, built, jobs.ZOrder, "zorder.by", "id,value")
	sorted := onlyFile(t, built)

	built.Commit(metadata.Delete, nil, []iceberg.DataFile{sorted})
	built.Commit(metadata.Append, []iceberg.DataFile{sorted}, nil)
	built.EditMetadata(func(document icetest.Object) {
		snapshots := document["snapshots"].([]any)
		document["snapshots"] = snapshots[len(snapshots)-1:]
	})
	setSchema(built, column(1, "value", "long"), column(3, "id", "string"))

	runTo(t, reports.Skipped, built, jobs.ZOrder, "zorder.by", "value,id")
	runTo(t, reports.Done, built, jobs.ZOrder, "zorder.by", "id,value")
}

func TestNoRowIsMovedUnderAnOrderThatWeCannotSortBy(t *testing.T) {
	for _, isDeclared := range []bool{false, true} {
		built := icetest.New(t, icetest.Options{})
		if isDeclared {
			setSortOrder(built, metadata.SortField{SourceID: icetest.IDField, Transform: "zorder", Direction: "asc", NullOrder: "nulls-first"})
		}
		rows := icetest.MakeRows("eu", 0, 20_000)
		random := rand.New(rand.NewPCG(1, 2))
		for i := range rows {
			rows[i].ID = random.Int64N(50)
			rows[i].Value = strings.Repeat("x", int(rows[i].ID))
		}
		built.Append(rows[:10_000]...)
		built.Append(rows[:10_000]...)

		runTo(t, reports.Done, built, jobs.Compact, "compact.effort", "smallest")

		stored := rowsOf[icetest.Row](built, onlyFile(t, built))
		keptOrder := slices.EqualFunc(stored[:10_000], rows[:10_000], func(a, b icetest.Row) bool { return a.ID == b.ID })
		checkEqual(t, "the order was kept", keptOrder, isDeclared)
	}
}
