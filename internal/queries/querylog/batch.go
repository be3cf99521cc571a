package querylog

import (
	"cmp"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/maintainer/maintainer/internal/queries/filter"
	"github.com/maintainer/maintainer/internal/text/units"
)

const (
	// HalfLife is the age at which a query counts half.
	HalfLife = 14 * units.Day

	// MaxExamples is how many scans of one shape are kept, to tell how selective they are.
	MaxExamples = 32

	// maxBatchBytes is about the most memory that a batch takes, however much was read.
	maxBatchBytes = 12 * units.MiB

	// maxAge keeps the weight of a file that is dated 1970 above zero.
	maxAge = 3650 * units.Day
)

// Decay is what a query of that age counts for.
func Decay(age time.Duration) float64 { return math.Exp2(-halvings(age)) }

func halvings(age time.Duration) float64 {
	return float64(min(max(age, 0), maxAge)) / float64(HalfLife)
}

// A Batch is the scans of all tables in some queries. Once it is read, it is only looked at, and may be shared.
type Batch struct {
	Counts

	// At is the time for which the weights hold.
	At time.Time

	// Problems has an entry for each path or file that could not be read, or not to its end.
	Problems []*Problem

	// Next is where the next batch starts.
	Next Cursor

	tables map[string]*Scans
	bytes  int
	random *rand.Rand

	// byLastName and byLocation find the tables, once all are in.
	byLastName, byLocation map[string][]*Scans
}

// Counts say how much was read, of any table.
type Counts struct {
	Files int   `json:"files"`
	Bytes int64 `json:"bytes"`

	// Queries counts the statements and plans that read a table.
	Queries int `json:"queries"`

	// NotUnderstood counts those that were cut short, redacted, too long or no SQL that we know.
	NotUnderstood int `json:"not_understood"`

	// Undated counts the rows of query history that took their file's time, since their own could not be read.
	Undated int `json:"undated,omitempty"`

	// Dropped counts the scans of rare shapes for which there was no memory.
	Dropped int `json:"dropped,omitempty"`
}

// Scans are those that name a table in one way.
type Scans struct {
	Table  filter.Table
	Shapes map[string]*Shape

	// First is the time of the earliest.
	First time.Time

	// Partial counts those with a filter that was not understood.
	Partial int
}

// A Shape is scans that differ only in their values.
type Shape struct {
	Count int

	// Weight is the count, with older scans counting less.
	Weight float64

	// Examples are drawn at random, by their weights. There is at least one.
	Examples []Example

	bytes int
}

// An Example is one scan's filter, as an OR of ANDs.
type Example struct {
	Branches [][]filter.Term
	priority float64
}

// NewBatch returns an empty batch. The same scans always give the same examples.
func NewBatch(now time.Time) *Batch {
	return &Batch{At: now, tables: map[string]*Scans{}, random: rand.New(rand.NewPCG(3, 3))}
}

// AddQuery adds the scans of one query.
func (b *Batch) AddQuery(scans []filter.Scan, at time.Time) {
	if len(scans) > 0 {
		b.Queries++
	}
	for _, scan := range scans {
		b.add(scan, at)
		for b.bytes > maxBatchBytes {
			b.shrink()
		}
	}
}

func (b *Batch) add(scan filter.Scan, at time.Time) {
	tableKey := cmp.Or(scan.Table.Location, "\x00"+strings.Join(scan.Table.Name, "\x00"))
	scans := b.tables[tableKey]
	if scans == nil {
		scans = &Scans{Table: scan.Table, Shapes: map[string]*Shape{}, First: at}
		b.tables[tableKey] = scans
	}
	if at.Before(scans.First) {
		scans.First = at
	}
	branches, isWhole := scan.Where.Branches()
	if !isWhole {
		scans.Partial++
	}
	shapeKey := filter.Shape(branches)
	shape := scans.Shapes[shapeKey]
	if shape == nil {
		// Each shape is charged for a table too, since it may be its table's only one.
		const overheadBytes = 600
		shape = &Shape{bytes: overheadBytes + 2*len(tableKey) + len(shapeKey)}
		scans.Shapes[shapeKey] = shape
		b.bytes += shape.bytes
	}
	age := b.At.Sub(at)
	shape.Count++
	shape.Weight += Decay(age)
	// Keeping the highest of these draws examples in proportion to their weights.
	priority := -halvings(age) - math.Log2(b.random.ExpFloat64())
	b.bytes += shape.offer(Example{Branches: branches, priority: priority})
}

// offer returns by how much the shape's memory has grown.
func (s *Shape) offer(next Example) (grownBytes int) {
	if len(s.Examples) == MaxExamples {
		last := s.Examples[MaxExamples-1]
		if next.priority <= last.priority {
			return 0
		}
		grownBytes -= last.memoryBytes()
		s.Examples = s.Examples[:MaxExamples-1]
	}
	at, _ := slices.BinarySearchFunc(s.Examples, next, func(a, b Example) int { return cmp.Compare(b.priority, a.priority) })
	s.Examples = slices.Insert(s.Examples, at, next)
	return grownBytes + next.memoryBytes()
}

func (e Example) memoryBytes() int {
	const exampleBytes, termBytes, literalBytes = 96, 240, 32
	size := exampleBytes
	for _, branch := range e.Branches {
		size += termBytes * cap(branch)
		for _, term := range branch {
			size += len(term.Low.Text) + len(term.High.Text)
			for _, text := range slices.Concat(term.Column, term.Other) {
				size += len(text)
			}
			for _, value := range term.Values {
				size += literalBytes + len(value.Text)
			}
		}
	}
	return size
}

// shrink keeps the heaviest shapes that fit in half of the memory, each with half of its examples.
func (b *Batch) shrink() {
	type entry struct {
		tableKey, shapeKey string
		*Shape
	}
	var entries []entry
	for tableKey, scans := range b.tables {
		for shapeKey, shape := range scans.Shapes {
			entries = append(entries, entry{tableKey, shapeKey, shape})
		}
	}
	slices.SortFunc(entries, func(x, y entry) int {
		return cmp.Or(cmp.Compare(y.Weight, x.Weight), cmp.Compare(x.tableKey, y.tableKey), cmp.Compare(x.shapeKey, y.shapeKey))
	})
	b.bytes = 0
	for _, e := range entries {
		e.Examples = slices.Clone(e.Examples[:(len(e.Examples)+1)/2])
		size := e.bytes
		for _, example := range e.Examples {
			size += example.memoryBytes()
		}
		if b.bytes+size <= maxBatchBytes/2 {
			b.bytes += size
			continue
		}
		b.Dropped += e.Count
		delete(b.tables[e.tableKey].Shapes, e.shapeKey)
	}
	maps.DeleteFunc(b.tables, func(_ string, scans *Scans) bool { return len(scans.Shapes) == 0 })
}

// All returns the scans of every table, in a fixed order.
func (b *Batch) All() []*Scans {
	var all []*Scans
	for _, key := range slices.Sorted(maps.Keys(b.tables)) {
		all = append(all, b.tables[key])
	}
	return all
}
