package deletes

import (
	"errors"
	"slices"

	"github.com/maintainer/maintainer/internal/iceberg/manifests"
	"github.com/maintainer/maintainer/internal/iceberg/partitions"
	"github.com/maintainer/maintainer/internal/table"
)

// Data is a data file, as far as deletes depend on it.
type Data struct {
	Path string
	Rows int64

	// Known counts the rows that the manifests say are deleted from this very file.
	Known int64

	// Possible adds the file's share of the deletes that may be for other files, or for no row at all. It starts from 1.
	Possible int64

	size      int64
	sequence  int64
	partition *partition
	obstacle  error

	// spans has an entry for each of columns.
	columns []int
	spans   []span
}

// Obstacle is nil, or why the file's deletes cannot be applied. The file must then be left as it is.
// The text reads on from "its" or "whose".
func (d *Data) Obstacle() error { return d.obstacle }

func (d *Data) spansOf(columns []int) []span {
	spans := make([]span, len(columns))
	for i, id := range columns {
		place, isKnown := slices.BinarySearch(d.columns, id)
		switch {
		case id == pathField:
			spans[i] = pointSpan(d.Path)
		case isKnown:
			spans[i] = d.spans[place]
		default:
			spans[i] = anySpan
		}
	}
	return spans
}

// Cover returns nil for a data file that no delete file may match.
func (x *Index) Cover(entry manifests.Entry) (*Data, error) {
	if len(x.groups) == 0 && len(x.OwnedBy(entry.DataFile().FilePath())) == 0 {
		return nil, nil
	}
	d, err := x.Describe(entry)
	if err != nil {
		return nil, err
	}
	return x.CoverOf(d), nil
}

// CoverOf is Cover for a file that has been described. It returns a copy, with its counts.
func (x *Index) CoverOf(described *Data) *Data {
	c := x.coverOf(described)
	if c.isEmpty() {
		return nil
	}
	d := new(*described)
	for _, f := range c.own {
		d.Known += max(f.Records, 0)
	}
	if d.Rows > 0 {
		d.Known = min(d.Known, d.Rows)
	}
	// Even an empty vector has to be read, and goes only with its file.
	d.Possible = max(d.Known, 1)
	d.obstacle = x.obstacleIn(c, d)
	return d
}

// SharesDeletes is false where the manifests count all of a file's deletes, so that there is nothing to estimate or prepare.
func (x *Index) SharesDeletes(d *Data) bool { return len(x.coverOf(d).groups) > 0 }

// DescribeFile is Describe without the bounds of columns, so that any equality delete in its scope may match the file.
func (x *Index) DescribeFile(file *table.File, sequence int64) *Data {
	spec := x.specs()[partitions.SpecID(file.Partition())]
	return &Data{
		Path:      file.Path(),
		Rows:      file.Rows(),
		size:      file.Size(),
		sequence:  sequence,
		partition: x.partitionWith(spec, partitions.KeyOf(file.Partition())),
	}
}

// HasBoundsOf reports whether a file was described with all the columns that the index is keyed on.
func (x *Index) HasBoundsOf(d *Data) bool {
	return !slices.ContainsFunc(x.keyColumns, func(id int) bool { return !slices.Contains(d.columns, id) })
}

// Describe reads what deletes depend on from a data file's entry.
func (x *Index) Describe(entry manifests.Entry) (*Data, error) {
	file := entry.DataFile()
	partition, err := x.partitionOf(file)
	if err != nil {
		return nil, err
	}
	d := &Data{
		Path:      file.FilePath(),
		Rows:      file.Count(),
		size:      file.FileSizeBytes(),
		sequence:  entry.SequenceNum(),
		partition: partition,
		columns:   x.keyColumns,
	}
	if len(d.columns) == 0 {
		return d, nil
	}
	recorded := metricsOf(file)
	d.spans = make([]span, len(d.columns))
	for i, id := range d.columns {
		d.spans[i] = anySpan
		// A column that is no valid key is the obstacle of its delete files.
		if field, err := x.keyField(id); err == nil {
			d.spans[i] = recorded.span(field)
		}
	}
	return d, nil
}

// A cover is the delete files that may match one data file.
type cover struct {
	own       []*File
	groups    []*group
	hasVector bool
}

func (c cover) isEmpty() bool { return len(c.own) == 0 && len(c.groups) == 0 }

func (x *Index) coverOf(d *Data) cover {
	c := x.unsupersededCoverOf(d)
	if c.hasVector {
		c.own = slices.DeleteFunc(c.own, func(f *File) bool { return f.Kind == Positions })
		c.groups = slices.DeleteFunc(c.groups, func(g *group) bool { return g.model().Kind == Positions })
	}
	return c
}

// unsupersededCoverOf keeps the position deletes that a vector has taken the place of.
func (x *Index) unsupersededCoverOf(d *Data) cover {
	var c cover
	for _, f := range x.OwnedBy(d.Path) {
		if d.sequence <= f.Sequence {
			c.own = append(c.own, f)
			c.hasVector = c.hasVector || f.Kind == Vector
		}
	}
	for _, scope := range [...]string{"", d.partition.key} {
		for _, g := range x.groups[scope] {
			if g.mayMatch(d) {
				c.groups = append(c.groups, g)
			}
		}
	}
	return c
}

func (x *Index) obstacleIn(c cover, d *Data) error {
	if d.partition.spec == nil {
		return errors.New("partition spec is one that this release cannot read")
	}
	if c.hasVector && len(c.own) > 1 {
		return errors.New("deletes are in several vectors, which Iceberg forbids")
	}
	for _, f := range x.OwnedBy(d.Path) {
		// The spec ignores such a delete file, and Iceberg's Java library applies it.
		if d.sequence <= f.Sequence && f.partition != d.partition.key {
			return errors.New("deletes are listed in another partition, so that readers disagree on them")
		}
	}
	for _, f := range c.own {
		if f.obstacle != nil {
			return f.obstacle
		}
	}
	for _, g := range c.groups {
		if g.model().obstacle != nil {
			return g.model().obstacle
		}
	}
	return nil
}
