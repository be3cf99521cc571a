package engine

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"sync"

	"github.com/maintainer/maintainer/internal/parquet"
)

// maxReorderKeys is where further keys stop making runs longer in most tables.
const maxReorderKeys = 8

// errTooManyValues ends the reading of a column that cannot be a key.
var errTooManyValues = errors.New("a column has too many values to sort by")

// A reorderKey is one column of a window, as a number for each row that orders as its value does.
type reorderKey struct {
	leaf  *parquet.Node
	codes []uint16

	// values counts the distinct codes, with one for null if a row has it.
	values int
}

// readKeys returns those of some leaves that have the fewest values, from the fewest. It passes over any with only one.
func (b *Bin) readKeys(ctx context.Context, window *Window, leaves []*parquet.Node) ([]reorderKey, error) {
	var mu sync.Mutex
	var keys []reorderKey
	err := b.Parallel(ctx, len(leaves), func(worker *Worker, i int) error {
		if leaves[i].Rep > 0 {
			return nil
		}
		key, err := readKey(worker, window, leaves[i])
		if errors.Is(err, errTooManyValues) {
			return nil
		}
		if err != nil || key.values < 2 {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		keys = append(keys, key)
		slices.SortFunc(keys, func(a, b reorderKey) int {
			return cmp.Or(cmp.Compare(a.values, b.values), cmp.Compare(a.leaf.Column, b.leaf.Column))
		})
		keys = slices.Delete(keys, min(len(keys), maxReorderKeys), len(keys))
		return nil
	})
	return keys, err
}

func readKey(worker *Worker, window *Window, leaf *parquet.Node) (reorderKey, error) {
	column := &worker.whole.Buffer
	// Booleans get no dictionary, but the bytes that stand for them do.
	kind := leaf.Type
	if kind == parquet.BooleanType {
		kind = parquet.FixedType(1)
	}
	column.Reset(kind)
	key := reorderKey{leaf: leaf, codes: make([]uint16, 0, window.Rows)}
	hasNull := false
	err := window.Read(worker, leaf, func(v *parquet.Vector) error {
		if v.Count() == 1 && len(v.Value(0)) > maxGatherBytes {
			return errTooManyValues
		}
		column.Drain()
		column.Append(v)
		if column.Outgrown() || column.Dict.Len() >= math.MaxUint16 {
			return errTooManyValues
		}
		hasNull = hasNull || v.Count() < v.Entries
		key.codes = appendCodes(key.codes, &column.Vector, leaf)
		return nil
	})
	if err != nil {
		return reorderKey{}, err
	}
	ranks := ranksOf(column.Dict, leaf.Type)
	for row, code := range key.codes {
		key.codes[row] = ranks[code]
	}
	key.values = column.Dict.Len()
	if hasNull {
		key.values++
	}
	return key, nil
}

// appendCodes gives a null 0, and a value its index plus one.
func appendCodes(codes []uint16, v *parquet.Vector, leaf *parquet.Node) []uint16 {
	indexes := v.Indexes
	for entry := range v.Entries {
		if len(v.Def) > 0 && v.Def[entry] != leaf.Def {
			codes = append(codes, 0)
			continue
		}
		codes = append(codes, uint16(indexes[0]+1))
		indexes = indexes[1:]
	}
	return codes
}

// ranksOf renumbers codes by their values, since columns that follow a key then change in small steps.
func ranksOf(dict *parquet.Dictionary, kind parquet.Type) []uint16 {
	sorted := identity(dict.Len())
	slices.SortFunc(sorted, func(a, b int32) int { return kind.Compare(dict.At(int(a)), dict.At(int(b))) })
	ranks := make([]uint16, 1+dict.Len())
	for rank, index := range sorted {
		ranks[index+1] = uint16(rank + 1)
	}
	return ranks
}

func identity(rows int) []int32 {
	order := make([]int32, rows)
	for row := range order {
		order[row] = int32(row)
	}
	return order
}

// sortByKeys is a radix sort, so rows with equal keys keep the order that they have.
func sortByKeys(rows int, keys []reorderKey) []int32 {
	order := identity(rows)
	spare := make([]int32, rows)
	for _, key := range slices.Backward(keys) {
		// Each count becomes the place of the next row with that code.
		next := make([]int32, key.values+1)
		for _, code := range key.codes {
			next[code]++
		}
		var total int32
		for code, count := range next {
			next[code] = total
			total += count
		}
		for _, row := range order {
			at := &next[key.codes[row]]
			spare[*at] = row
			*at++
		}
		order, spare = spare, order
	}
	return order
}
