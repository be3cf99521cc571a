package engine

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/maintainer/maintainer/internal/table"
)

func filesOf(count int, size int64) []*table.File {
	file := new(table.FileBuilder).Build(&table.FileRecord{Path: []byte("a"), Size: size})
	return slices.Repeat([]*table.File{file}, count)
}

func TestOnlyABinThatHoldsManySmallFilesWaitsForAnother(t *testing.T) {
	r := &Rewriter{startTurn: make(chan struct{}, 1)}
	heavy := filesOf(500, 20<<10)
	letNextStart, err := r.waitToStart(t.Context(), heavy)
	if err != nil {
		t.Fatal(err)
	}
	// A bin that would wait gives up at once under this context.
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := r.waitToStart(ended, heavy); !errors.Is(err, context.Canceled) {
		t.Errorf("a second such bin got %v", err)
	}
	for _, files := range [][]*table.File{filesOf(5, 20<<10), filesOf(5, 30<<20)} {
		if _, err := r.waitToStart(ended, files); err != nil {
			t.Errorf("a bin of %d bytes waited: %v", table.SizeOf(files), err)
		}
	}

	letNextStart()
	if _, err := r.waitToStart(t.Context(), heavy); err != nil {
		t.Fatal(err)
	}
	letNextStart()
	if _, err := r.waitToStart(ended, heavy); err == nil {
		t.Error("a late call of the first bin gave away the second one's turn")
	}
}
