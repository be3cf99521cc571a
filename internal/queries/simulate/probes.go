package simulate

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/maintainer/maintainer/internal/queries/filter"
	"github.com/maintainer/maintainer/internal/queries/workload"
)

const (
	// probeCount is about how many probes stand for a workload, and leastProbes how many for its rarest pattern.
	probeCount  = 512
	leastProbes = 4

	// A list of more values than this leaves no file between its ends unread.
	maxPoints = 256

	// A zone with at most this many values has few enough to tell them apart by their shares.
	fewValues = 64

	// A range whose ends are not known is taken to match these shares, as query planners have long assumed.
	assumedOpenShare   = 1.0 / 3
	assumedClosedShare = 1.0 / 10
)

// A probe is a query like those of one pattern.
type probe struct {
	pattern int

	// weight is its share of the pattern, lowered where hash buckets rule out most of the partitions.
	weight float64

	// branches are an OR of ANDs. Nil reads everything.
	branches [][]test

	// A probe of one branch reads no file that lies outside this span of that column. Its narrowest test gives them.
	narrowColumn int
	narrowSpan   span
	isNarrowed   bool
}

// isRuledOut is a quick check, which settles most files.
func (p *probe) isRuledOut(bounds box) bool {
	return p.isNarrowed && (bounds[p.narrowColumn].low > p.narrowSpan.high || bounds[p.narrowColumn].high < p.narrowSpan.low)
}

func (p *probe) narrow() {
	if len(p.branches) != 1 {
		return
	}
	width := func(s span) int { return int(s.high) - int(s.low) }
	for _, t := range p.branches[0] {
		whole := span{low: t.spans[0].low, high: t.spans[len(t.spans)-1].high}
		if !p.isNarrowed || width(whole) < width(p.narrowSpan) {
			p.narrowColumn = t.column
			p.narrowSpan = whole
			p.isNarrowed = true
		}
	}
}

// A test asks for some codes of a column. Its spans are in ascending order.
type test struct {
	column int
	spans  []span
}

func (t *test) mayMatch(bounds span) bool {
	spans := t.spans
	if len(spans) > 1 {
		first, _ := slices.BinarySearchFunc(spans, bounds.low, func(s span, low int32) int { return cmp.Compare(s.high, low) })
		spans = spans[min(first, len(spans)-1):]
	}
	return spans[0].high >= bounds.low && spans[0].low <= bounds.high
}

// reads reports whether a reader must open a file with those bounds.
func (p *probe) reads(bounds box) bool {
nextBranch:
	for _, branch := range p.branches {
		for i := range branch {
			if !branch[i].mayMatch(bounds[branch[i].column]) {
				continue nextBranch
			}
		}
		return true
	}
	return p.branches == nil
}

// drawProbes gives the same probes for the same workload. They are not the past
// queries, but drawn from the same zones, so that a layout is not fitted to values that will not come again.
func (m *model) drawProbes() {
	random := rand.New(rand.NewPCG(4, 4))
	var rootTotal float64
	for _, frequency := range m.frequencies {
		rootTotal += math.Sqrt(frequency)
	}
	m.probes = nil
	for i, pattern := range m.Workload.Patterns {
		columns := m.columnsOf(pattern)
		// A rare pattern may read much, so it gets more than its share.
		count := max(int(probeCount*math.Sqrt(m.frequencies[i])/rootTotal), leastProbes)
		if len(columns) == 0 {
			count = 1
		}
		examples := pattern.Examples
		if len(examples) == 0 {
			examples = [][]workload.Match{nil}
		}
		rounds := (count + len(examples) - 1) / len(examples)
		for range rounds {
			for _, example := range examples {
				next := m.drawProbe(pattern, columns, example, random)
				next.pattern = i
				next.weight /= float64(rounds * len(examples))
				m.probes = append(m.probes, next)
			}
		}
	}
}

// columnsOf has an entry for each term that can skip, as an example does. That is -1 where its column's bounds cannot.
func (m *model) columnsOf(pattern *workload.Pattern) []int {
	var columns []int
	for _, term := range pattern.Terms() {
		if !term.Op.Skips() {
			continue
		}
		// A column that is not found is no column of the model either.
		field, _ := m.Columns.Find(term.Column)
		i := m.indexOf(field)
		if i >= 0 && (!m.columns[i].canSkip || len(m.columns[i].scale.values) == 0) {
			i = -1
		}
		columns = append(columns, i)
	}
	return columns
}

func (m *model) drawProbe(pattern *workload.Pattern, columns []int, example []workload.Match, random *rand.Rand) probe {
	if len(example) != len(columns) {
		example = make([]workload.Match, len(columns))
	}
	p := probe{weight: 1}
	// One draw serves all terms, so that those on correlated columns still meet in the same rows.
	fraction := random.Float64()
	next := 0
	for _, branch := range pattern.Branches {
		var tests []test
		for _, term := range branch {
			if !term.Op.Skips() {
				continue
			}
			if i := columns[next]; i >= 0 {
				c := m.columns[i]
				tests = append(tests, test{column: i, spans: c.scale.draw(term.Op, example[next], fraction, random)})
				if c.buckets > 0 && term.Op.IsEquality() && len(pattern.Branches) == 1 {
					p.weight *= 1 - math.Pow(1-1/float64(c.buckets), float64(max(example[next].Values, 1)))
				}
			}
			next++
		}
		p.branches = append(p.branches, tests)
	}
	p.narrow()
	return p
}

// draw returns the codes that a query like the matched one asks for. The fraction says how far through the zone it lies.
func (s *scale) draw(op filter.Op, match workload.Match, fraction float64, random *rand.Rand) []span {
	from, to := match.Stretch()
	if !match.IsKnown() {
		fraction = random.Float64()
	}
	place := from + fraction*(to-from)
	if op.IsEquality() {
		return s.drawValues(match, place, random)
	}
	share := min(max(match.Share, 0), 1)
	switch {
	case match.IsKnown():
	case op == filter.Above || op == filter.Below:
		share = assumedOpenShare
	default:
		share = assumedClosedShare
	}
	switch op {
	case filter.Below:
		return []span{{low: math.MinInt32 + 1, high: max(s.edgeNear(share)-1, 0)}}
	case filter.Above:
		return []span{{low: min(s.edgeNear(1-share), s.codeAt(1)), high: math.MaxInt32 - 1}}
	default:
		place = min(place, 1-share)
		low := s.codeAt(place)
		return []span{{low: low, high: max(s.edgeNear(s.below[low]+share)-1, low)}}
	}
}

func (s *scale) drawValues(match workload.Match, place float64, random *rand.Rand) []span {
	count := max(match.Values, 1)
	if count == 1 {
		code := s.drawValue(match, place, random)
		return []span{{code, code}}
	}
	width := min(max(match.Span, 0), 1)
	place = min(place, 1-width)
	places := []float64{place, place + width}
	if !match.IsKnown() {
		place, width, places = 0, 1, nil
	}
	if count > maxPoints {
		return []span{{s.codeAt(place), s.codeAt(place + width)}}
	}
	for len(places) < count {
		places = append(places, place+width*random.Float64())
	}
	slices.Sort(places)
	spans := make([]span, len(places))
	for i, at := range places {
		code := s.codeAt(at)
		spans[i] = span{code, code}
	}
	return slices.Compact(spans)
}

// drawValue tells a rare value from a frequent one beside it, where a zone has few.
func (s *scale) drawValue(match workload.Match, place float64, random *rand.Rand) int32 {
	from, to := match.Stretch()
	first, last := s.codeAt(from), s.codeAt(to)
	if !match.IsKnown() || match.Share == 0 || last-first > fewValues {
		return s.codeAt(place)
	}
	var alike []int32
	for code := first; code <= last; code++ {
		ratio := s.shareOf(code) / match.Share
		middle := s.below[code] + s.shareOf(code)/2
		if 0.5 < ratio && ratio < 2 && from <= middle && middle <= to {
			alike = append(alike, code)
		}
	}
	if alike == nil {
		return s.codeAt(place)
	}
	return alike[random.IntN(len(alike))]
}

// tally finds what the probes read as the files are, and notes the same for each group.
func (m *model) tally() (now, reach, unsorted Reads) {
	now = make(Reads, len(m.frequencies))
	reach = make(Reads, len(m.frequencies))
	unsorted = make(Reads, len(m.frequencies))
	for _, g := range m.groups {
		g.readNow, g.reached = 0, 0
		shareOfTable := g.standsFor * float64(g.bytes) / m.bytes
		keptBytes := float64(max(sizeOf(g.files), 1))
		for i := range m.probes {
			p := &m.probes[i]
			if !p.reads(g.box) {
				continue
			}
			read := p.weight * float64(p.bytesRead(g.files)) / keptBytes
			g.readNow += m.frequencies[p.pattern] * read
			g.reached += m.frequencies[p.pattern] * p.weight
			now[p.pattern] += shareOfTable * read
			reach[p.pattern] += shareOfTable * p.weight
			if !g.isSplit() {
				unsorted[p.pattern] += shareOfTable * p.weight
			}
		}
	}
	return now, reach, unsorted
}

func (p *probe) bytesRead(files []*file) (size int64) {
	for _, f := range files {
		if p.reads(f.box) {
			size += f.Size()
		}
	}
	return size
}
