package engine

import (
	"testing"

	"github.com/parquet-go/parquet-go/format"

	"github.com/maintainer/maintainer/internal/parquet"
)

func usualLooks() binLooks {
	return binLooks{
		leaves: []*parquet.Node{parquet.NewLeaf("id", parquet.Int64Type)},
		style:  parquet.Style{Codec: format.Zstd, Effort: parquet.Balanced},
		rows:   100_000,
		sizes:  []leafSize{{stored: 5, uncompressed: 8}},
	}
}

func TestOnlyABinThatLooksAlikeGoesOnFromAnother(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*binLooks)
		goesOn bool
	}{
		"a little larger": {func(l *binLooks) { l.rows = 150_000 }, true},
		"far more rows":   {func(l *binLooks) { l.rows = 300_000 }, false},
		"far fewer rows":  {func(l *binLooks) { l.rows = 1000 }, false},
		"another codec":   {func(l *binLooks) { l.style.Codec = format.Snappy }, false},
		"other encodings": {func(l *binLooks) { l.style.Deltas = parquet.DeltaEncodings }, false},
		"another type":    {func(l *binLooks) { l.leaves[0] = parquet.NewLeaf("id", parquet.StringType) }, false},
		"one column more": {func(l *binLooks) { l.leaves = append(l.leaves, parquet.NewLeaf("b", parquet.Int64Type)) }, false},
	} {
		var spares spareTunings
		first := spares.take(usualLooks())
		spares.put(first)
		looks := usualLooks()
		c.change(&looks)
		if goesOn := spares.take(looks) == first; goesOn != c.goesOn {
			t.Errorf("%s: going on from the first is %v", name, goesOn)
		}
	}
}

func TestNoTwoBinsShareATuning(t *testing.T) {
	var spares spareTunings
	spares.put(spares.take(usualLooks()))
	if first, second := spares.take(usualLooks()), spares.take(usualLooks()); first == second {
		t.Error("both have the same")
	}
}

func TestTheSmallestEffortTriesEveryBin(t *testing.T) {
	looks := usualLooks()
	looks.style.Effort = parquet.Smallest
	var spares spareTunings
	first := spares.take(looks)
	spares.put(first)
	if spares.take(looks) == first {
		t.Error("the second bin goes on from the first")
	}
}
