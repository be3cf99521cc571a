package simulate

import (
	"bytes"
	"cmp"
	"context"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/maintainer/maintainer/internal/parquet"
	"github.com/maintainer/maintainer/internal/rewrite/curves"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/internal/table/scalar"
	"github.com/maintainer/maintainer/internal/table/schema"
)

const (
	// maxFiles is about how many files stand for a table of any size.
	maxFiles = 8192

	// Of the columns that most scans filter on, so many are followed, and so many of those are sampled.
	maxColumns        = 24
	maxSampledColumns = 8

	// leastPrefixLength is what Iceberg keeps of a string by default.
	leastPrefixLength = 16
)

// A model is a table as its metadata has it.
type model struct {
	Input
	columns []*column
	groups  []*group

	// bytes is that of the groups, with what each stands for.
	bytes       float64
	rowsPerByte float64

	frequencies []float64
	probes      []probe
}

// A column is one that scans filter on.
type column struct {
	field *schema.Field
	kind  parquet.Type

	// weight is the share of scans that could skip files by it.
	weight float64

	isPartition, canSkip, isSortable, isSampled bool

	// prefixLength is how many characters of a string its bounds keep.
	prefixLength int

	// buckets is how many partitions it is hashed into, or 0.
	buckets int
	scale   *scale
}

// A group is a cube, or one file that is in none.
type group struct {
	files []*file
	bytes int64

	// cube is its place among the input's, or -1.
	cube int

	// standsFor is how many such groups it stands for, and outputs how many files a sort would make of it.
	standsFor float64
	outputs   float64

	// box covers all its files.
	box box

	// readNow is the share of its bytes that a scan reads, and reached the share of scans that its box does not rule out.
	readNow, reached float64
}

// isSplit reports whether a sort would make several files of the group.
func (g *group) isSplit() bool { return g.cube >= 0 && g.outputs > curves.MostFill }

type file struct {
	*table.File
	ranges []table.Range

	// isNull marks the partition columns in which it has no value.
	isNull []bool
	box    box
}

// A box has, for each column, the codes that some rows lie between.
type box []span

// A span is codes from low to high, both included. It is empty where low is above high.
type span struct{ low, high int32 }

var (
	noCodes  = span{low: math.MaxInt32, high: math.MinInt32}
	allCodes = span{low: math.MinInt32, high: math.MaxInt32}
)

func (s span) with(other span) span { return span{min(s.low, other.low), max(s.high, other.high)} }

func newModel(ctx context.Context, input Input) (*model, error) {
	m := &model{Input: input}
	total := input.Workload.Weight()
	for _, p := range input.Workload.Patterns {
		m.frequencies = append(m.frequencies, p.Weight/total)
	}
	m.findColumns()
	m.chooseGroups()
	if err := m.readBounds(ctx); err != nil {
		return nil, err
	}
	m.judgeColumns()
	return m, nil
}

func (m *model) columnOf(field *schema.Field) *column {
	if i := m.indexOf(field); i >= 0 {
		return m.columns[i]
	}
	return nil
}

func (m *model) indexOf(field *schema.Field) int {
	return slices.IndexFunc(m.columns, func(c *column) bool { return c.field == field })
}

func (m *model) findColumns() {
	add := func(field *schema.Field) *column {
		if m.indexOf(field) < 0 {
			m.columns = append(m.columns, &column{field: field, kind: *field.Stored, isPartition: m.Columns.IsPartition(field)})
		}
		return m.columnOf(field)
	}
	for _, field := range m.Needed {
		add(field)
	}
	for i, p := range m.Workload.Patterns {
		counted := map[*schema.Field]bool{}
		for _, term := range p.Terms() {
			// A column may have been dropped since the workload was stored.
			field, err := m.Columns.Find(term.Column)
			if err == nil && field.Stored != nil && term.Op.Skips() && !counted[field] {
				counted[field] = true
				add(field).weight += m.frequencies[i]
			}
		}
	}
	slices.SortStableFunc(m.columns, func(a, b *column) int { return cmp.Compare(b.weight, a.weight) })
	kept := 0
	m.columns = slices.DeleteFunc(m.columns, func(c *column) bool {
		kept++
		return kept > maxColumns && !slices.Contains(m.Needed, c.field)
	})
}

// chooseGroups keeps every group of a small table. Of a large one it keeps some, in proportion to their bytes.
func (m *model) chooseGroups() {
	all := m.Table.Files()
	inCubes := 0
	for _, files := range m.Cubes {
		inCubes += len(files)
	}
	m.keepSome(len(m.Cubes), inCubes, func(i int) ([]*table.File, int) { return m.Cubes[i], i })
	if inCubes == len(all) {
		return
	}
	isInCube := make(map[*table.File]bool, inCubes)
	for _, files := range m.Cubes {
		for _, f := range files {
			isInCube[f] = true
		}
	}
	others := slices.DeleteFunc(slices.Clone(all), func(f *table.File) bool { return isInCube[f] })
	m.keepSome(len(others), len(others), func(i int) ([]*table.File, int) { return others[i : i+1], -1 })
}

func (m *model) keepSome(groups, files int, groupAt func(int) (files []*table.File, cube int)) {
	sizes := make([]float64, groups)
	for i := range sizes {
		members, _ := groupAt(i)
		sizes[i] = float64(table.SizeOf(members))
	}
	wanted := max(groups*maxFiles/max(files, 1), 1)
	for _, drawn := range drawBySize(sizes, wanted) {
		members, cube := groupAt(drawn.index)
		g := &group{cube: cube, bytes: table.SizeOf(members), standsFor: drawn.standsFor}
		g.outputs = m.BytesAfter(members) / float64(m.TargetBytes)
		// One cube of very many small files is thinned too.
		step := (len(members) + maxFiles - 1) / maxFiles
		for i := 0; i < len(members); i += step {
			g.files = append(g.files, &file{File: members[i], ranges: make([]table.Range, len(m.columns)), isNull: make([]bool, len(m.columns))})
		}
		m.groups = append(m.groups, g)
		m.bytes += g.standsFor * float64(g.bytes)
	}
}

// A draw is an item that was chosen, and how many like it that stands for.
type draw struct {
	index     int
	standsFor float64
}

// drawBySize takes all the items if they are no more than wanted. Otherwise it cuts
// their total size into that many stretches, and takes the item in the middle of each.
func drawBySize(sizes []float64, wanted int) []draw {
	var total float64
	for _, size := range sizes {
		total += size
	}
	stretch := total / float64(wanted)
	var draws []draw
	var end float64
	for i, size := range sizes {
		start := end
		end += size
		if size <= 0 {
			continue
		}
		if len(sizes) <= wanted {
			draws = append(draws, draw{index: i, standsFor: 1})
		} else if middles := math.Round(end/stretch) - math.Round(start/stretch); middles > 0 {
			draws = append(draws, draw{index: i, standsFor: middles * stretch / size})
		}
	}
	return draws
}

func (m *model) readBounds(ctx context.Context) error {
	byPath := map[string]*file{}
	var rows, countedBytes int64
	for _, g := range m.groups {
		for _, f := range g.files {
			byPath[f.Path()] = f
			if f.Rows() > 0 {
				rows += f.Rows()
				countedBytes += f.Size()
			}
		}
	}
	m.rowsPerByte = float64(rows) / float64(max(countedBytes, 1))
	if len(m.columns) == 0 {
		return nil
	}
	fields := make([]*schema.Field, len(m.columns))
	for i, c := range m.columns {
		fields[i] = c.field
	}
	return m.Table.ReadBounds(ctx, fields, func(bounds *table.FileBounds) {
		if f := byPath[string(bounds.Path)]; f != nil {
			for i, c := range m.columns {
				f.setRange(i, c, bounds.Ranges[i])
			}
		}
	})
}

func (f *file) setRange(i int, c *column, recorded table.Range) {
	if !c.isPartition {
		recorded.Min.Text = bytes.Clone(recorded.Min.Text)
		recorded.Max.Text = bytes.Clone(recorded.Max.Text)
		f.ranges[i] = recorded
		return
	}
	text := c.field.PartitionValue(f.Partition())
	if text == nil {
		f.isNull[i] = true
		return
	}
	if plain, err := scalar.Parse([]byte{}, c.kind, *text); err == nil {
		value := table.BoundOf(c.kind, plain)
		f.ranges[i] = table.Range{Known: true, Min: value, Max: value}
	}
}

func (m *model) judgeColumns() {
	sampled := 0
	for i, c := range m.columns {
		hasBounds, longest := m.boundsOf(i)
		// Delta keeps no bounds of these two types, whatever the table asks for.
		getsBounds := hasBounds || c.kind != parquet.BooleanType && c.kind != parquet.BinaryType
		_, err := m.Columns.SortKeys([]string{c.field.Path()})
		c.isSortable = err == nil && getsBounds && c.field.HasStats
		c.canSkip = c.isSortable || hasBounds
		c.isSampled = slices.Contains(m.Needed, c.field) || !c.isPartition && sampled < maxSampledColumns
		if c.isSampled {
			sampled++
		}
		c.prefixLength = cmp.Or(m.Columns.PrefixLength, max(longest, leastPrefixLength))
		if c.isPartition {
			c.prefixLength = math.MaxInt
		}
		for _, partition := range m.Columns.Partitions {
			if partition.Buckets > 0 && partition.SourceID == c.field.ID && c.buckets == 0 {
				c.buckets = partition.Buckets
			}
		}
	}
}

// boundsOf reports whether any file has bounds in a column, and the most characters that a lower one has.
func (m *model) boundsOf(column int) (hasBounds bool, longest int) {
	for _, g := range m.groups {
		for _, f := range g.files {
			hasBounds = hasBounds || f.ranges[column].Known
			longest = max(longest, utf8.RuneCount(f.ranges[column].Min.Text))
		}
	}
	return hasBounds, longest
}

// clipped cuts a string as its bounds are cut, so that a long shared prefix skips as little here as it does for a reader.
func (c *column) clipped(value table.Bound) table.Bound {
	if len(value.Text) <= c.prefixLength {
		return value
	}
	end := 0
	for range c.prefixLength {
		_, size := utf8.DecodeRune(value.Text[end:])
		end += size
	}
	value.Text = value.Text[:end]
	return value
}
