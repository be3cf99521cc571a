package simulate

import (
	"bytes"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/maintainer/maintainer/internal/rewrite/curves"
	"github.com/maintainer/maintainer/internal/rewrite/engine"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/internal/table/schema"
)

// These keep the cost of choosing well below that of the sort.
const (
	// One cube in so many is sampled, within these limits, and fewer where together they would make over maxOutputs files.
	cubesPerSample = 8
	leastCubes     = 4
	maxCubes       = 16
	maxOutputs     = 512

	// A cube's rows come from at least so many of its files, or two for each file that it would become.
	leastFiles = 16

	// Beyond so many rows in those files, only some of their row groups are decoded.
	maxDecodedRows = 2 << 20

	// One row in so many is kept, within these limits for each new file, and for the whole sample.
	rowsPerSampled     = 8
	leastRowsPerOutput = 64
	maxRowsPerOutput   = 128
	leastSampledRows   = 8192
	maxSampledRows     = 1 << 16

	// assumedRowBytes serves a table that does not count its rows.
	assumedRowBytes = 100
)

// A cubeSample is some rows of one cube, in order of arrival.
type cubeSample struct {
	*group

	// weight is the share of the table that it stands for, among the cubes that a sort splits.
	weight float64
	rows   int

	// These have an entry for each of the model's columns, which is nil unless that is sampled.
	// The values give way to codes once there are scales. A value is NaN for null.
	values [][]table.Bound
	codes  [][]int32
	ranks  [][]uint16

	// probes are those that the cube's own bounds do not rule out.
	probes []*probe
}

// A fileSample is the part of a cube's sample that one file gives.
type fileSample struct {
	order  engine.SampleOrder
	of     *cubeSample
	values [][]table.Bound
	err    error
}

func (s *Simulation) takeSamples(ctx context.Context, rewriter *engine.Rewriter) error {
	var fields []*schema.Field
	var columns []int
	for i, c := range s.columns {
		if c.isSampled {
			fields = append(fields, c.field)
			columns = append(columns, i)
		}
	}
	if len(fields) == 0 {
		return nil
	}
	s.samples = s.chooseCubes()
	parts := s.chooseFiles(fields)
	err := rewriter.Parallel(ctx, len(parts), func(worker *engine.Worker, i int) error {
		part := &parts[i]
		part.values = make([][]table.Bound, len(fields))
		part.err = rewriter.Sample(ctx, worker, part.order, func(field int, value []byte) {
			if part.values[field] == nil {
				part.values[field] = make([]table.Bound, 0, part.order.Rows)
			}
			part.values[field] = append(part.values[field], s.columns[columns[field]].sampled(value))
		})
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	for _, part := range parts {
		if part.err != nil {
			s.Unread = append(s.Unread, part.err)
			continue
		}
		part.of.rows += len(part.values[0])
		for field, values := range part.values {
			part.of.values[columns[field]] = append(part.of.values[columns[field]], values...)
		}
	}
	s.samples = slices.DeleteFunc(s.samples, func(sample *cubeSample) bool { return sample.rows == 0 })
	if len(s.samples) == 0 && len(s.Unread) > 0 {
		return errors.New("no file could be sampled: " + s.Unread[0].Error())
	}
	return nil
}

// sampled takes NaN for null, which is where bounds leave it too.
func (c *column) sampled(plain []byte) table.Bound {
	if plain == nil {
		return table.Bound{Number: math.NaN()}
	}
	value := c.clipped(table.BoundOf(c.kind, plain))
	value.Text = bytes.Clone(value.Text)
	return value
}

// chooseCubes favours the cubes that queries read most. Where a sort would split none, one still tells how selective filters are.
func (m *model) chooseCubes() []*cubeSample {
	groups := slices.DeleteFunc(slices.Clone(m.groups), func(g *group) bool { return !g.isSplit() })
	if len(groups) == 0 {
		groups = m.groups
	}
	var outputs float64
	for _, g := range groups {
		outputs += g.outputs
	}
	wanted := min(max(len(groups)/cubesPerSample, leastCubes), maxCubes)
	wanted = max(min(wanted, int(maxOutputs*float64(len(groups))/max(outputs, 1))), 1)
	if len(groups) > wanted {
		m.findHeat()
	}
	sizes := make([]float64, len(groups))
	for i, g := range groups {
		// A cube that no probe reaches keeps a small chance, or there might be nothing to draw.
		sizes[i] = g.standsFor * float64(g.bytes) * (g.reached + 1e-6)
	}
	var samples []*cubeSample
	for _, drawn := range drawBySize(sizes, wanted) {
		g := groups[drawn.index]
		weight := drawn.standsFor * g.standsFor * float64(g.bytes) / m.bytes
		samples = append(samples, &cubeSample{group: g, weight: weight, values: make([][]table.Bound, len(m.columns))})
	}
	return samples
}

// findHeat goes by the bounds alone. It measures a copy of the workload, since the literals are needed again once there is a sample.
func (m *model) findHeat() {
	rough := *m
	rough.Workload = m.Workload.Clone()
	rough.fitScales(nil)
	rough.Workload.Measure(rough.match)
	rough.drawProbes()
	rough.tally()
}

func (s *Simulation) chooseFiles(fields []*schema.Field) []fileSample {
	rowsPerByte := s.rowsPerByte
	if rowsPerByte == 0 {
		rowsPerByte = 1.0 / assumedRowBytes
	}
	var outputs float64
	for _, sample := range s.samples {
		outputs += max(sample.outputs, 1)
	}
	rowsPerOutput := min(max(rowsPerByte*float64(s.TargetBytes)/rowsPerSampled, leastRowsPerOutput), maxRowsPerOutput)
	rowsPerOutput = min(max(rowsPerOutput, leastSampledRows/outputs), maxSampledRows/outputs)

	var parts []fileSample
	var rowsInFiles float64
	for _, sample := range s.samples {
		sizes := make([]float64, len(sample.files))
		for i, f := range sample.files {
			sizes[i] = float64(f.Size())
		}
		rowsPerKeptByte := rowsPerOutput * max(sample.outputs, 1) / float64(max(sizeOf(sample.files), 1))
		for _, drawn := range drawBySize(sizes, min(max(int(2*sample.outputs), leastFiles), 2*maxOutputs)) {
			size := sizes[drawn.index]
			rowsInFiles += rowsPerByte * size
			parts = append(parts, fileSample{of: sample, order: engine.SampleOrder{
				File:    sample.files[drawn.index].File,
				Columns: fields,
				Rows:    int(math.Ceil(rowsPerKeptByte * size * drawn.standsFor)),
				Random:  rand.New(rand.NewPCG(5, uint64(len(parts)))),
			}})
		}
	}
	for i := range parts {
		parts[i].order.GroupShare = min(maxDecodedRows/rowsInFiles, 1)
	}
	return parts
}

// appendSightings also makes room for the codes of a column.
func (c *cubeSample) appendSightings(seen []sighting, column int) []sighting {
	if c.codes == nil {
		c.codes = make([][]int32, len(c.values))
	}
	if c.values[column] == nil {
		return seen
	}
	c.codes[column] = make([]int32, c.rows)
	seen = slices.Grow(seen, c.rows)
	for row, value := range c.values[column] {
		c.codes[column][row] = nullCode
		if !math.IsNaN(value.Number) {
			seen = append(seen, sighting{value: value, mass: sampledMass, code: &c.codes[column][row]})
		}
	}
	c.values[column] = nil
	return seen
}

// prepare ranks the rows within the cube, as its sort would, and finds the probes that reach it.
func (c *cubeSample) prepare(m *model) {
	c.ranks = make([][]uint16, len(c.codes))
	for column, codes := range c.codes {
		if codes != nil {
			c.ranks[column] = ranksOf(codes, len(m.columns[column].scale.values))
		}
	}
	for i := range m.probes {
		if p := &m.probes[i]; p.reads(c.box) {
			c.probes = append(c.probes, p)
		}
	}
}

// ranksOf ranks each value at the middle of its rows.
func ranksOf(codes []int32, codeCount int) []uint16 {
	// The entry for a code is two places on, to leave room for null and for the total before it.
	below := make([]int, codeCount+2)
	for _, code := range codes {
		below[code+2]++
	}
	for i := 1; i < len(below); i++ {
		below[i] += below[i-1]
	}
	ranks := make([]uint16, len(codes))
	for row, code := range codes {
		ranks[row] = uint16((below[code+1] + below[code+2]) << (curves.RankBits - 1) / len(codes))
	}
	return ranks
}
