package parquet

// A Gatherer copies chosen rows out of a vector, in any order. Its zero value is ready.
//
// Sorted rows lie all over the source, so its loops are written for loads that
// miss the cache: few for each row, and no branch that waits for one.
type Gatherer struct {
	src    *Vector
	maxDef uint8

	// dense means that every entry is a row with a value.
	dense bool

	// stride is the size of each byte array with its length, if all have the same and are short. Otherwise it is 0.
	stride int

	// places is for a leaf in no list. For each row it has the place of its
	// value, or for a null the complement of its level, which is negative.
	places []int32

	// starts is for a leaf in a list. It says where each row begins, and then where the last ends.
	starts []rowStart

	// The rest is working memory.
	spans   [][2]rowStart
	picks   []int32
	numbers []int32
	out     Vector
}

type rowStart struct{ entry, value int32 }

// From prepares to copy from src, a run of leaf's entries. Entries before the
// first row that begins in src count as a row of their own.
func (g *Gatherer) From(src *Vector, leaf *Node) {
	g.src = src
	g.maxDef = leaf.Def
	g.dense = len(src.Rep) == 0 && src.Count() == src.Entries
	g.stride = src.Values.ShortStride()
	switch {
	case g.dense:
	case len(src.Rep) == 0:
		g.findPlaces()
	default:
		g.findStarts()
	}
}

func (g *Gatherer) findPlaces() {
	places := resized(g.places, len(g.src.Def))
	maxDef := g.maxDef
	var value int32
	for row, def := range g.src.Def {
		present := oneIf(def == maxDef)
		// The masks choose the value's place or the null's level, without a branch.
		places[row] = value&-present | ^int32(def)&(present-1)
		value += present
	}
	g.places = places
}

func (g *Gatherer) findStarts() {
	starts := resized(g.starts, g.src.Rows()+2)
	defs := g.src.Def
	maxDef := g.maxDef
	starts[0] = rowStart{}
	var row, value int32
	if len(defs) > 0 {
		row = 1
		value = oneIf(defs[0] == maxDef)
	}
	reps := g.src.Rep[:len(defs)]
	for entry := 1; entry < len(defs); entry++ {
		// Every entry writes the next start, and only one that begins a row keeps it.
		starts[row] = rowStart{int32(entry), value}
		row += oneIf(reps[entry] == 0)
		value += oneIf(defs[entry] == maxDef)
	}
	starts[row] = rowStart{int32(len(defs)), value}
	g.starts = starts[:row+1]
}

// oneIf compiles without a branch, which random nulls would mispredict.
func oneIf(condition bool) int32 {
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
		out.Entries = len(rows)
		if len(src.Def) > 0 {
			out.Def = resized(out.Def, len(rows))
			Fill(out.Def, g.maxDef)
		}
	case len(src.Rep) == 0:
		picks = g.takeFlatLevels(rows)
	case src.Dict != nil:
		out.Dict = src.Dict
		out.Indexes = g.takeLists(out.Indexes, src.Indexes, rows)
		return out
	default:
		g.picks = g.takeLists(g.picks, g.countUpTo(src.Count()), rows)
		picks = g.picks
	}
	out.Dict = src.Dict
	switch {
	case src.Dict != nil:
		out.Indexes = resized(out.Indexes, len(picks))
		pick(out.Indexes, src.Indexes, picks)
	case g.stride > 0:
		out.Values.appendStrided(src.Values.Plain(), g.stride, picks)
	default:
		out.Values.AppendPicked(&src.Values, picks)
	}
	return out
}

// takeFlatLevels copies the rows' levels, and returns the places of their values.
func (g *Gatherer) takeFlatLevels(rows []int32) []int32 {
	defs := resized(g.out.Def, len(rows))
	picks := resized(g.picks, len(rows))
	maxDef := int32(g.maxDef)
	pick(picks, g.places, rows)
	var count int32
	for n, place := range picks {
		// null is -1 for a null, whose pick the next row overwrites, and else 0.
		null := place >> 31
		defs[n] = uint8(^place&null | maxDef&^null)
		picks[count] = place
		count += 1 + null
	}
	g.out.Entries = len(rows)
	g.out.Def = defs
	g.picks = picks
	return picks[:count]
}

// shortList is how many entries are copied whatever a row's length, since the next row overwrites the surplus.
const shortList = 8

// countUpTo returns the numbers from 0 on, which are the places of plain values.
func (g *Gatherer) countUpTo(count int) []int32 {
	for len(g.numbers) < count {
		g.numbers = append(g.numbers, int32(len(g.numbers)))
	}
	return g.numbers
}

// takeLists copies the levels of rows of a leaf in a list. It returns, in the memory of dst, the number that each of their values has.
func (g *Gatherer) takeLists(dst, numbers, rows []int32) []int32 {
	spans := resized(g.spans, len(rows))
	starts := g.starts
	entries := 0
	for n, row := range rows {
		spans[n] = [2]rowStart(starts[row:])
		entries += int(spans[n][1].entry - spans[n][0].entry)
	}
	rep := resized(g.out.Rep, entries+shortList)
	def := resized(g.out.Def, entries+shortList)
	dst = resized(dst, entries+shortList)
	srcDef := g.src.Def
	srcRep := g.src.Rep[:len(srcDef)]
	var at, count int
	for i := range spans {
		entry, value := int(spans[i][0].entry), int(spans[i][0].value)
		length, values := int(spans[i][1].entry)-entry, int(spans[i][1].value)-value
		if length <= shortList && entry+shortList <= len(srcDef) && value+shortList <= len(numbers) {
			*(*[shortList]uint8)(rep[at : at+shortList]) = [shortList]uint8(srcRep[entry : entry+shortList])
			*(*[shortList]uint8)(def[at : at+shortList]) = [shortList]uint8(srcDef[entry : entry+shortList])
			short := [shortList]int32(numbers[value : value+shortList])
			*(*[shortList]int32)(dst[count : count+shortList]) = short
		} else {
			copy(rep[at:], srcRep[entry:entry+length])
			copy(def[at:], srcDef[entry:entry+length])
			copy(dst[count:], numbers[value:value+values])
		}
		at += length
		count += values
	}
	g.out.Entries = entries
	g.out.Rep = rep[:entries]
	g.out.Def = def[:entries]
	g.spans = spans
	return dst[:count]
}

// LongestRow is the most memory that Take needs for any one row, in bytes.
func (g *Gatherer) LongestRow() int {
	values := &g.src.Values
	if len(g.src.Rep) == 0 && g.stride > 0 {
		return g.stride
	}
	if len(g.src.Rep) == 0 {
		return values.longestFrom(0)
	}
	longest := 0
	for row := range len(g.starts) - 1 {
		from := g.starts[row]
		to := g.starts[row+1]
		size := bytesPerListEntry * int(to.entry-from.entry)
		if g.src.Dict == nil {
			ofRow := values.Slice(int(from.value), int(to.value))
			size += len(ofRow.Plain())
		}
		longest = max(longest, size)
	}
	return longest
}
