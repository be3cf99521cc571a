package zorder

import (
	"slices"

	"github.com/maintainer/maintainer/internal/parquet"
)

const (
	// fragmentBytes is what a bucket gets of a column at a time, on average. Less would make more writes.
	fragmentBytes = 64 << 10

	// Every bucket's rows are picked from all over a part, so it should stay in the processor's cache.
	// It must also give each bucket enough rows to be worth the visit.
	cachedPartBytes = 256 << 10
	leastPieceBytes = 2 << 10

	// A waiting fragment keeps room for each kind of column that it has held.
	roomPerWaitingByte = 10
)

// A distributor sends one column's rows to the buckets that list them, a part at a time.
type distributor struct {
	*sorter
	scratch      *scratch
	leaf         *parquet.Node
	rowsOfBucket [][]int32
	targets      []bucket

	// partBytes is how much of the column its caller should collect for each call of add.
	partBytes int

	// joinsPieces means that a part gives each bucket only a piece of a fragment, which waits in the scratch for more.
	joinsPieces bool

	nextRow int32
}

func (s *sorter) newDistributor(scratch *scratch, leaf *parquet.Node, rowsOfBucket [][]int32, targets []bucket) *distributor {
	d := &distributor{sorter: s, scratch: scratch, leaf: leaf, rowsOfBucket: rowsOfBucket, targets: targets}
	allFragments := len(targets) * fragmentBytes
	// A thread holds a part about three times.
	d.partBytes = min(int(s.WindowBytes), int(s.Memory.ThreadBytes/4), allFragments)
	cached := max(cachedPartBytes, len(targets)*leastPieceBytes)
	d.joinsPieces = cached < d.partBytes && int64(roomPerWaitingByte*allFragments) <= s.Memory.ThreadBytes
	if d.joinsPieces {
		d.partBytes = cached
		scratch.waiting = resize(scratch.waiting, len(targets))
		for i := range scratch.waiting {
			scratch.waiting[i].Reset(leaf.Type.Width())
		}
	}
	return d
}

// add takes the next whole rows.
func (d *distributor) add(v *parquet.Vector) error {
	firstRow := d.nextRow
	d.nextRow += int32(v.Rows())
	scratch := d.scratch
	scratch.gatherer.From(v, d.leaf)
	for i, allRows := range d.rowsOfBucket {
		from, _ := slices.BinarySearch(allRows, firstRow)
		to, _ := slices.BinarySearch(allRows, d.nextRow)
		if from == to {
			continue
		}
		// The gatherer numbers the vector's rows from 0.
		rows := resize(scratch.rows, to-from)
		for n, row := range allRows[from:to] {
			rows[n] = row - firstRow
		}
		scratch.rows = rows
		if err := d.addPiece(i, scratch.gatherer.Take(rows)); err != nil {
			return err
		}
	}
	return nil
}

func (d *distributor) addPiece(i int, piece *parquet.Vector) error {
	if !d.joinsPieces {
		return d.store(i, piece)
	}
	waiting := &d.scratch.waiting[i]
	if waiting.Dict != piece.Dict || bufferedBytes(waiting)+bufferedBytes(piece) > fragmentBytes {
		if err := d.storeWaiting(i); err != nil {
			return err
		}
	}
	if bufferedBytes(piece) > fragmentBytes {
		return d.store(i, piece)
	}
	waiting.AppendRaw(piece)
	return nil
}

// finish stores the fragments that wait.
func (d *distributor) finish() error {
	for i := 0; d.joinsPieces && i < len(d.targets); i++ {
		if err := d.storeWaiting(i); err != nil {
			return err
		}
	}
	return nil
}

func (d *distributor) storeWaiting(i int) error {
	waiting := &d.scratch.waiting[i]
	if waiting.Entries == 0 {
		return nil
	}
	defer waiting.Reset(d.leaf.Type.Width())
	return d.store(i, waiting)
}

func (d *distributor) store(i int, fragment *parquet.Vector) error {
	return d.scratch.codec.store(d.spill, &d.targets[i].columns[d.leaf.Column], fragment, d.leaf)
}

func bufferedBytes(v *parquet.Vector) int {
	return len(v.Values.Data) + 4*len(v.Indexes) + len(v.Def)
}
