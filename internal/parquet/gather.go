package parquet

import "encoding/binary"

// A Gatherer copies chosen rows out of a vector, in any order. Its zero value is ready.
//
// Sorted rows lie all over the source, so its loops are written for loads that
// miss the cache: few for each row, and no branch that waits for one.
type Gatherer struct {
	src    *Vector
	maxDef uint8
	dense  bool       // every entry is a row with a value
	places []int32    // outside lists: each row's value, or for a null ^level
	starts []rowStart // in lists
	spans  [][2]rowStart
	picks  []int32
	out    Vector
}

type rowStart struct{ entry, value int32 }

// From prepares to copy from src, a run of leaf's entries. Entries before the
// first row that begins in src count as a row of their own.
func (g *Gatherer) From(src *Vector, leaf *Node) {
	g.src, g.maxDef = src, leaf.Def
	switch g.dense = len(src.Rep) == 0 && src.Count() == src.Entries; {
	case g.dense:
	case len(src.Rep) == 0:
		g.findPlaces()
	default:
		g.findStarts()
	}
}

func (g *Gatherer) findPlaces() {
	places, maxDef := resized(g.places, len(g.src.Def)), g.maxDef
	var value int32
	for row, def := range g.src.Def {
		present := one(def == maxDef)
		places[row] = value&-present | ^int32(def)&(present-1)
		value += present
	}
	g.places = places
}

func (g *Gatherer) findStarts() {
	starts, defs, maxDef := resized(g.starts, g.src.Entries+1), g.src.Def, g.maxDef
	starts[0] = rowStart{}
	var row, value int32
	if len(defs) > 0 {
		row, value = 1, one(defs[0] == maxDef)
	}
	for entry, reps := 1, g.src.Rep[:len(defs)]; entry < len(defs); entry++ {
		starts[row] = rowStart{int32(entry), value}
		row, value = row+one(reps[entry] == 0), value+one(defs[entry] == maxDef)
	}
	starts[row] = rowStart{int32(len(defs)), value}
	g.starts = starts[:row+1]
}

// one compiles to no branch, which random nulls would mispredict.
func one(condition bool) int32 {
	if condition {
		return 1
	}
	return 0
}

// Take returns the given rows, in that order. The result is valid until the next call.
func (g *Gatherer) Take(rows []int32) *Vector {
	src, out := g.src, &g.out
	out.Reset(src.Values.Width)
	picks := rows
	switch {
	case g.dense:
		if out.Entries = len(rows); len(src.Def) > 0 {
			out.Def = resized(out.Def, len(rows))
			Fill(out.Def, g.maxDef)
		}
	case len(src.Rep) == 0:
		picks = g.takeFlatLevels(rows)
	default:
		picks = g.takeListLevels(rows)
	}
	if out.Dict = src.Dict; src.Dict != nil {
		out.Indexes = resized(out.Indexes, len(picks))
		pick(out.Indexes, src.Indexes, picks)
	} else {
		out.Values.AppendPicked(&src.Values, picks)
	}
	return out
}

func (g *Gatherer) takeFlatLevels(rows []int32) []int32 {
	defs, picks, maxDef := resized(g.out.Def, len(rows)), resized(g.picks, len(rows)), int32(g.maxDef)
	pick(picks, g.places, rows)
	var count int32
	for n, place := range picks {
		null := place >> 31
		defs[n], picks[count] = uint8(^place&null|maxDef&^null), place
		count += 1 + null
	}
	g.out.Entries, g.out.Def, g.picks = len(rows), defs, picks
	return picks[:count]
}

// shortList is how many entries are copied whatever a row's length, since the next row overwrites the surplus.
const shortList = 8

func (g *Gatherer) takeListLevels(rows []int32) []int32 {
	spans, starts, entries := resized(g.spans, len(rows)), g.starts, 0
	for n, row := range rows {
		spans[n] = [2]rowStart(starts[row:])
		entries += int(spans[n][1].entry - spans[n][0].entry)
	}
	rep, def, picks := resized(g.out.Rep, entries+shortList), resized(g.out.Def, entries+shortList), resized(g.picks, entries+shortList)
	srcRep, srcDef := g.src.Rep, g.src.Def
	var at, count int32
	for _, span := range spans {
		from, to := span[0], span[1]
		if to.entry-from.entry <= shortList && int(from.entry)+shortList <= len(srcDef) {
			binary.LittleEndian.PutUint64(rep[at:], binary.LittleEndian.Uint64(srcRep[from.entry:]))
			binary.LittleEndian.PutUint64(def[at:], binary.LittleEndian.Uint64(srcDef[from.entry:]))
			p, v := (*[shortList]int32)(picks[count:]), from.value
			p[0], p[1], p[2], p[3], p[4], p[5], p[6], p[7] = v, v+1, v+2, v+3, v+4, v+5, v+6, v+7
		} else {
			copy(rep[at:], srcRep[from.entry:to.entry])
			copy(def[at:], srcDef[from.entry:to.entry])
			for i := range to.value - from.value {
				picks[count+i] = from.value + i
			}
		}
		at, count = at+to.entry-from.entry, count+to.value-from.value
	}
	g.out.Entries, g.out.Rep, g.out.Def, g.picks, g.spans = entries, rep[:entries], def[:entries], picks, spans
	return picks[:count]
}
