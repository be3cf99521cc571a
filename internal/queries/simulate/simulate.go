// Package simulate finds the layout under which a table's workload reads the fewest bytes.
//
// It draws probes, which are queries like those of the workload. What they read now follows from
// the files' recorded bounds. For a layout, it sorts a sample of some cubes' rows as a real sort
// would, cuts them into as many files, and takes the bounds of those. So a filter that matches
// most rows, a correlated column, a partition and the order of arrival need no rules of their own.
package simulate

import (
	"context"
	"slices"

	"github.com/maintainer/maintainer/internal/queries/workload"
	"github.com/maintainer/maintainer/internal/rewrite/cube"
	"github.com/maintainer/maintainer/internal/rewrite/engine"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/internal/table/schema"
)

// An Input is a table and its workload.
type Input struct {
	Table    table.Snapshot
	Columns  *schema.Schema
	Workload *workload.Workload

	// Cubes are the files that a sort would take together. Any other file stays as it is.
	Cubes       [][]*table.File
	TargetBytes int64

	// Shrink is the share of their size that files in no cube keep when they are rewritten. 0 stands for all of it.
	Shrink float64

	// Needed are columns that must be sampled, whether or not queries filter on them.
	Needed []*schema.Field
}

// BytesAfter is the size of some files once they are rewritten.
func (in Input) BytesAfter(files []*table.File) (bytes float64) {
	for _, f := range files {
		if id, _ := cube.Of(f); id == "" && in.Shrink > 0 {
			bytes += in.Shrink * float64(f.Size())
		} else {
			bytes += float64(f.Size())
		}
	}
	return bytes
}

// A Layout is a way to sort a table.
type Layout struct {
	Keys  []*schema.Field
	Curve string

	// Weights are in their lowest terms, and nil where they are equal.
	Weights []int
}

// Equal takes layouts whose keys come from one schema.
func (l Layout) Equal(other Layout) bool {
	return slices.Equal(l.Keys, other.Keys) && l.Curve == other.Curve && slices.Equal(l.Weights, other.Weights)
}

// Reads has, for each of the workload's patterns, the share of the table's bytes that one of its scans reads.
type Reads []float64

// A Simulation predicts what a workload reads under any layout of the sampled columns.
type Simulation struct {
	*model

	// Now is what the workload reads as the files are.
	Now Reads

	// Reach is what it would read if no file within a cube could be skipped.
	Reach Reads

	// Unread has an error for each file that was left out of the sample.
	Unread []error

	// unsorted is the part of Reach that no sort changes: cubes of one file, and files in no cube.
	unsorted Reads
	samples  []*cubeSample
	scratch  scratch
}

// New samples the table, and measures the workload's new scans against it. Without a rewriter it
// goes by the files' bounds alone, and can then tell only what the workload reads now.
func New(ctx context.Context, input Input, rewriter *engine.Rewriter) (*Simulation, error) {
	m, err := newModel(ctx, input)
	if err != nil {
		return nil, err
	}
	s := &Simulation{model: m}
	if rewriter != nil {
		if err := s.takeSamples(ctx, rewriter); err != nil {
			return nil, err
		}
	}
	m.fitScales(s.samples)
	input.Workload.Measure(m.match)
	m.drawProbes()
	s.Now, s.Reach, s.unsorted = m.tally()
	for _, sample := range s.samples {
		sample.prepare(m)
	}
	return s, nil
}

// Mean weighs the patterns' shares by how often each comes.
func (s *Simulation) Mean(reads Reads) float64 {
	var mean float64
	for i, share := range reads {
		mean += s.frequencies[i] * share
	}
	return mean
}

// Frequency is a pattern's share of all scans.
func (s *Simulation) Frequency(pattern int) float64 { return s.frequencies[pattern] }

// Candidates are the columns that layouts are made of, from the one that most scans filter on.
func (s *Simulation) Candidates() []*schema.Field {
	var fields []*schema.Field
	for _, c := range s.columns {
		if c.isSampled && c.weight > 0 && c.isSortable {
			fields = append(fields, c.field)
		}
	}
	return fields
}

// IsFollowed is false for a column that too few scans filter on to be part of the simulation.
func (s *Simulation) IsFollowed(field *schema.Field) bool { return s.columnOf(field) != nil }

// IsMeasured reports whether it is known where a column's values lie, from a sample or from the partitions.
func (s *Simulation) IsMeasured(field *schema.Field) bool {
	c := s.columnOf(field)
	return c != nil && (c.isPartition || c.isSampled && len(s.samples) > 0)
}

// CanSkip is false for a column whose bounds readers do not get, now or after a rewrite.
func (s *Simulation) CanSkip(field *schema.Field) bool {
	c := s.columnOf(field)
	return c != nil && c.canSkip
}

// CanSort is false where no sort can leave a file to skip, because no cube fills two files, or no rows were sampled.
func (s *Simulation) CanSort() bool {
	return slices.ContainsFunc(s.samples, func(sample *cubeSample) bool { return sample.isSplit() })
}

// RowsPerValue is how many of a file's rows hold any one value of a column, on average. It is false where that is not known.
func (s *Simulation) RowsPerValue(field *schema.Field) (rows float64, isKnown bool) {
	c := s.columnOf(field)
	if c == nil || !c.isSampled || len(s.samples) == 0 || s.rowsPerByte == 0 {
		return 0, false
	}
	return c.scale.chanceOfEqual * s.rowsPerByte * float64(min(s.TargetBytes, s.samples[0].bytes)), true
}

// Heat returns, for each of the input's cubes, the share of its bytes that one scan reads now, and the share of
// scans that read any of it. It opens no data file. Of very many cubes, some take their neighbour's figures.
func Heat(ctx context.Context, input Input) (now, reach []float64, err error) {
	m, err := newModel(ctx, input)
	if err != nil {
		return nil, nil, err
	}
	m.fitScales(nil)
	m.drawProbes()
	m.tally()
	now = make([]float64, len(input.Cubes))
	reach = make([]float64, len(input.Cubes))
	kept := slices.DeleteFunc(slices.Clone(m.groups), func(g *group) bool { return g.cube < 0 })
	for cube := range input.Cubes {
		for len(kept) > 1 && kept[0].cube < cube {
			kept = kept[1:]
		}
		if len(kept) > 0 {
			now[cube] = kept[0].readNow
			reach[cube] = kept[0].reached
		}
	}
	return now, reach, nil
}
