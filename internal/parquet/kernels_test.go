package parquet

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/parquet-go/parquet-go/format"
	"pgregory.net/rapid"
)

type entry struct {
	rep, def uint8
	value    string
}

// A shape is a kind of column.
type shape struct {
	name     string
	leaf     Node
	longest  int // list
	distinct int
	indexed  bool
}

var shapes = []shape{
	{"int32", Node{Type: Type{Physical: format.Int32}}, 1, 100, false},
	{"optional int64", Node{Type: Int64Type, Def: 1}, 1, 1 << 30, false},
	{"indexed int64 in a struct", Node{Type: Int64Type, Def: 2}, 1, 5000, true},
	{"strings", Node{Type: BinaryType, Def: 1}, 1, 1 << 30, false},
	{"strings of one length", Node{Type: BinaryType, Def: 1}, 1, 1, false},
	{"short lists", Node{Type: BinaryType, Def: 3, Rep: 1}, 4, 300, true},
	{"long lists", Node{Type: Int64Type, Def: 5, Rep: 2}, 20, 300, false},
}

// make returns random rows, as they are and as a vector.
func (s shape) make(random *rand.Rand, count int) (rows [][]entry, v *Vector) {
	width := s.leaf.Type.Width()
	v, indexes := new(Vector), map[string]int32{}
	v.Reset(width)
	if s.indexed {
		v.Dict = new(Dictionary)
		v.Dict.Reset(width)
		v.Dict.Renew()
	}
	for range count {
		var row []entry
		for i := range 1 + random.IntN(s.longest) {
			e := entry{def: min(uint8(random.IntN(4*int(s.leaf.Def)+1)), s.leaf.Def)}
			if i > 0 {
				e.rep = 1 + uint8(random.IntN(int(s.leaf.Rep)))
			}
			v.AppendNull(&s.leaf, e.rep, e.def)
			n := random.IntN(s.distinct)
			if e.def == s.leaf.Def {
				e.value = fmt.Sprintf("%0*d", n%60, n)[min(n%7, 1):]
				if width > 0 {
					e.value = string(appendLittleEndian(nil, uint64(n), width))
				}
				if _, known := indexes[e.value]; s.indexed && !known {
					indexes[e.value] = int32(v.Dict.Len())
					v.Dict.Append([]byte(e.value))
				}
				if s.indexed {
					v.Indexes = append(v.Indexes, indexes[e.value])
				} else {
					v.Values.Append([]byte(e.value))
				}
			}
			row = append(row, e)
		}
		rows = append(rows, row)
	}
	return rows, v
}

func (s shape) entriesOf(v *Vector) (entries []entry) {
	value := 0
	for i := range v.Entries {
		var e entry
		if s.leaf.Rep > 0 {
			e.rep = v.Rep[i]
		}
		if s.leaf.Def > 0 {
			e.def = v.Def[i]
		}
		if e.def == s.leaf.Def {
			e.value, value = string(v.Value(value)), value+1
		}
		entries = append(entries, e)
	}
	if value != v.Count() {
		return nil
	}
	return entries
}

// The fast loops are held to slices of rows. Their memory is reused throughout, as in a job.
func TestKernelsKeepEveryEntry(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	var gatherer Gatherer
	var packer Packer
	var buffer Buffer
	for range 40 {
		for _, s := range shapes {
			buffer.Reset(s.leaf.Type)
			var all []entry
			for range 3 {
				rows, v := s.make(random, 1+random.IntN(1<<random.IntN(10)))
				var picks []int32
				var want []entry
				for range random.IntN(2 * len(rows)) {
					row := random.IntN(len(rows))
					picks, want = append(picks, int32(row)), append(want, rows[row]...)
				}
				gatherer.From(v, &s.leaf)
				taken := gatherer.Take(picks)
				if !slices.Equal(s.entriesOf(taken), want) {
					t.Fatalf("%s: the rows %v were gathered wrongly", s.name, picks)
				}
				packed := packer.Append(nil, v, &s.leaf)
				unpacked := &Vector{Entries: v.Entries, Values: v.Values, Dict: v.Dict}
				if packer.Unpack(unpacked, packed, &s.leaf) != nil || !slices.Equal(s.entriesOf(unpacked), slices.Concat(rows...)) {
					t.Fatalf("%s: %d rows were packed wrongly", s.name, len(rows))
				}
				buffer.Append(taken)
				buffer.Append(taken)
				all = slices.Concat(all, want, want)
			}
			distinct := map[string]bool{}
			for _, e := range all {
				if e.def == s.leaf.Def {
					distinct[e.value] = true
				}
			}
			// An entry that no row uses could be a deleted row's.
			if !slices.Equal(s.entriesOf(&buffer.Vector), all) || buffer.Dict.Len() != len(distinct) {
				t.Fatalf("%s: %d distinct values were merged wrongly, into %d", s.name, len(distinct), buffer.Dict.Len())
			}
		}
	}
}

const benchmarkRows = 100_000

func eachShape(b *testing.B, run func(s shape, v *Vector, order []int32)) {
	for _, s := range shapes {
		b.Run(s.name, func(b *testing.B) {
			random := rand.New(rand.NewPCG(1, 1))
			_, v := s.make(random, benchmarkRows)
			var order []int32
			for _, row := range random.Perm(benchmarkRows) {
				order = append(order, int32(row))
			}
			b.SetBytes(int64(v.PlainBytes()))
			for b.Loop() {
				run(s, v, order)
			}
		})
	}
}

func BenchmarkGather(b *testing.B) {
	var g Gatherer
	eachShape(b, func(s shape, v *Vector, order []int32) {
		g.From(v, &s.leaf)
		for rows := range slices.Chunk(order, 4096) {
			g.Take(rows)
		}
	})
}

func BenchmarkMergeDictionaries(b *testing.B) {
	var buffer Buffer
	eachShape(b, func(s shape, v *Vector, _ []int32) {
		buffer.Reset(s.leaf.Type)
		buffer.Append(v)
	})
}

func BenchmarkWriteChunk(b *testing.B) {
	var w ChunkWriter
	eachShape(b, func(s shape, v *Vector, _ []int32) {
		s.leaf.Parent = new(Node)
		w.Reset(&s.leaf, format.Zstd)
		failure := w.Write(v)
		chunk, err := w.Finish()
		if failure != nil || err != nil {
			b.Fatal(failure, err)
		}
		chunk.Release()
	})
}

func TestAllBelowFindsAnyStrayIndex(t *testing.T) {
	seeded(t, func(t *rapid.T) {
		size := rapid.SampledFrom([]int{0, 1, 5, math.MaxInt32}).Draw(t, "size")
		indexes := rapid.SliceOfN(rapid.Int32Range(0, 4), 1, 40).Draw(t, "indexes")
		indexes[rapid.IntRange(0, len(indexes)-1).Draw(t, "at")] =
			rapid.SampledFrom([]int32{math.MinInt32, -1, 0, 4, 5, math.MaxInt32}).Draw(t, "odd")
		if want := !slices.ContainsFunc(indexes, func(i int32) bool { return i < 0 || int(i) >= size }); allBelow(indexes, size) != want {
			t.Fatalf("want %t", want)
		}
	})
}

func TestPickingFromMoreThanTheCacheHolds(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	_, v := shapes[3].make(random, 20_000)
	if len(v.Values.Data) <= cachedBytes {
		t.Fatal("the source is too small")
	}
	picks := []int32{int32(v.Count() - 1), 0}
	for range 3 * touchAhead {
		picks = append(picks, random.Int32N(int32(v.Count())))
	}
	var picked Values
	picked.Reset(0)
	picked.AppendPicked(&v.Values, picks)
	for n, i := range picks {
		if !slices.Equal(picked.At(n), v.Value(int(i))) {
			t.Fatalf("pick %d is wrong", n)
		}
	}
}

func TestLevelsOfEveryWidthComeBack(t *testing.T) {
	random := rand.New(rand.NewPCG(6, 6))
	for round := range 2000 {
		maxLevel := uint8(1 + random.IntN(1<<(1+round%8)-1))
		var levels []uint8
		for range 1 + random.IntN(60) {
			run := slices.Repeat([]uint8{uint8(random.IntN(int(maxLevel) + 1))}, 1+random.IntN(1<<random.IntN(9)))
			levels = append(levels, run...)
		}
		packer := Packer{HasLongRuns: round%3 == 0}
		got := make([]uint8, len(levels), len(levels)+levelSlack)
		_, err := decodeSizedLevels(got, packer.appendLevels(nil, levels, maxLevel), maxLevel)
		if err != nil || !slices.Equal(got, levels) {
			t.Fatalf("%d levels up to %d came back wrong: %v", len(levels), maxLevel, err)
		}
	}
}

func TestEveryLongRunIsFound(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 7))
	for range 2000 {
		var values []int32
		for range 1 + random.IntN(20) {
			values = append(values, slices.Repeat([]int32{int32(random.IntN(2)) << (8 * random.IntN(4))}, 1+random.IntN(30))...)
		}
		from, leastRun := random.IntN(len(values)), groupValues+random.IntN(25)
		want := from
		for want < len(values) && runLength(values[want:]) < leastRun {
			want += groupValues
		}
		if got := nextLongRun(values, from, leastRun); got != min(want, len(values)) {
			t.Fatalf("in %v from %d, %d equal values begin at %d and not %d", values, from, leastRun, want, got)
		}
	}
}
