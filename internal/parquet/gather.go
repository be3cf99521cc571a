package parquet

// A Gatherer copies chosen rows out of a vector. It serves both to drop
// deleted rows and to put rows in a new order. Its zero value is ready.
type Gatherer struct {
	src    *Vector
	maxDef uint8
	dense  bool // every entry is a row with a value
	starts []rowStart
	picks  []int32
	out    Vector
}

type rowStart struct{ entry, value int32 }

// From prepares to copy from src, a run of leaf's entries. Entries before the
// first row that begins in src count as a row of their own.
func (g *Gatherer) From(src *Vector, leaf *Node) {
	g.src, g.maxDef = src, leaf.Def
	if g.dense = len(src.Rep) == 0 && src.Count() == src.Entries; g.dense {
		return
	}
	starts := resized(g.starts, src.Entries+1)
	var row, value int32
	for entry, def := range src.Def {
		starts[row] = rowStart{int32(entry), value}
		if len(src.Rep) == 0 || entry == 0 {
			row++
		} else {
			row += one(src.Rep[entry] == 0)
		}
		value += one(def == leaf.Def)
	}
	starts[row] = rowStart{int32(src.Entries), value}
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
	g.out.Entries, g.out.Def = len(rows), resized(g.out.Def, len(rows))
	g.picks = resized(g.picks, len(rows)+1)
	var count int32
	for n, row := range rows {
		def := g.src.Def[row]
		g.out.Def[n], g.picks[count] = def, g.starts[row].value
		count += one(def == g.maxDef)
	}
	return g.picks[:count]
}

func (g *Gatherer) takeListLevels(rows []int32) []int32 {
	entries := 0
	for _, row := range rows {
		entries += int(g.starts[row+1].entry - g.starts[row].entry)
	}
	rep, def, picks := resized(g.out.Rep, entries), resized(g.out.Def, entries), resized(g.picks, entries+1)
	srcRep, srcDef := g.src.Rep, g.src.Def
	var at, count int32
	for _, row := range rows {
		start, end := g.starts[row], g.starts[row+1].entry
		for entry, value := start.entry, start.value; entry < end; entry++ {
			rep[at], def[at], picks[count] = srcRep[entry], srcDef[entry], value
			step := one(srcDef[entry] == g.maxDef)
			at, count, value = at+1, count+step, value+step
		}
	}
	g.out.Entries, g.out.Rep, g.out.Def, g.picks = entries, rep, def, picks
	return picks[:count]
}
