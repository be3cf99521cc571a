package record

import (
	"context"

	"github.com/maintainer/maintainer/internal/parallel"
	"github.com/maintainer/maintainer/internal/parquet"
)

// aheadBatches covers the rows of the largest pages that writers make, so that
// the caller has work while the next such page is decompressed.
const aheadBatches = 128

// A Shortener appends to dst what the caller needs of a value. That must be a few bytes at most.
type Shortener func(dst, value []byte) []byte

// An ahead is a leaf that is read in the background. Its error is valid once batches is closed.
type ahead struct {
	batches chan *parquet.Vector
	err     error
}

// ReadShortened has a selected leaf of long values read in the background, far ahead
// of the others. It must come before the first Next. The caller must call stop before it closes the file.
func (r *Reader) ReadShortened(ctx context.Context, leaf *parquet.Node, shorten Shortener) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	a := &ahead{batches: make(chan *parquet.Vector, aheadBatches)}
	r.cursors[leaf.Column].ahead = a
	go func() {
		defer close(a.batches)
		defer parallel.Recover(&a.err)
		a.err = a.read(ctx, NewReader(r.file, leaf), leaf, shorten)
	}()
	return func() {
		cancel()
		for range a.batches {
			// The channel is closed once the reading has ended.
		}
	}
}

// read cuts the rows into the same batches as the other leaves' reader does.
func (a *ahead) read(ctx context.Context, own *Reader, leaf *parquet.Node, shorten Shortener) error {
	var short []byte
	// Beside those that wait and those that are valid, one is being filled.
	ring := make([]parquet.Vector, aheadBatches+ValidBatches+1)
	for turn := 0; ctx.Err() == nil; turn++ {
		rows, err := own.Next()
		if err != nil || rows == 0 {
			return err
		}
		long := &own.cursors[leaf.Column].batch
		batch := &ring[turn%len(ring)]
		batch.Reset(0)
		batch.Entries = long.Entries
		batch.Rep = append(batch.Rep, long.Rep...)
		batch.Def = append(batch.Def, long.Def...)
		for i := range long.Count() {
			short = shorten(short[:0], long.Value(i))
			batch.Values.Append(short)
		}
		select {
		case a.batches <- batch:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func (a *ahead) next(into *parquet.Vector) error {
	batch, isOpen := <-a.batches
	if !isOpen {
		return a.err
	}
	*into = *batch
	return nil
}
