// Package undo takes back a rewrite of ours, by a commit that changes no row. It
// has what the formats share: the bins, the checks on their files, and the report.
//
// A file that holds deleted rows or a dropped column never comes back. The
// rewrite has purged those, and an erasure may be counting on that.
package undo

import (
	"cmp"
	"context"
	"slices"

	"github.com/maintainer/maintainer/internal/planned"
	"github.com/maintainer/maintainer/internal/rewrite"
	"github.com/maintainer/maintainer/internal/rewrite/engine"
	"github.com/maintainer/maintainer/internal/store/storekit/present"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/internal/table/binlist"
	"github.com/maintainer/maintainer/internal/table/schema"
	"github.com/maintainer/maintainer/policies"
)

// These are the reasons for which a bin stays as it is, in any format.
const (
	OutputChanged = "a later commit has changed or replaced its new files"
	HoldsDeleted  = "its old files hold deleted rows, which the rewrite has purged"
	InputIsBack   = "a later commit has brought back one of its old files"
	LacksRowIDs   = "its old files have no row ids, which the table now requires"
	holdsDropped  = "its old files hold a dropped column"
	rowsDiffer    = "its old files no longer read as its new ones do"
)

// A Bin is files that one commit replaced, and those that took their place.
type Bin struct {
	Version         int64
	Partition       string
	Inputs, Outputs []*table.File

	// WhyNot is "" while nothing speaks against undoing the bin.
	WhyNot string

	// checkedUnder is the table's definition under which the files were last found to be fit.
	checkedUnder string
}

// Leave keeps the bin as it is, for the first reason that was given.
func (b *Bin) Leave(why string) { b.WhyNot = cmp.Or(b.WhyNot, why) }

// Open returns the bins that nothing speaks against yet.
func Open(bins []*Bin) []*Bin {
	return slices.DeleteFunc(slices.Clone(bins), func(bin *Bin) bool { return bin.WhyNot != "" })
}

// Group puts one commit's files in their bins. Without a list of those, each partition is one.
func Group(columns *schema.Schema, version int64, inputs, outputs []*table.File, list string) []*Bin {
	all := slices.Concat(inputs, outputs)
	paths := make([]string, len(all))
	for i, file := range all {
		paths[i] = file.Path()
	}
	listed := binlist.Decode(list, paths)

	type key struct{ partition, listed string }
	byKey := map[key]*Bin{}
	var bins []*Bin
	for i, file := range all {
		k := key{columns.PartitionKey(file.Partition()), listed[paths[i]]}
		if byKey[k] == nil {
			byKey[k] = &Bin{Version: version, Partition: columns.PartitionLabel(file.Partition())}
			bins = append(bins, byKey[k])
		}
		if i < len(inputs) {
			byKey[k].Inputs = append(byKey[k].Inputs, file)
		} else {
			byKey[k].Outputs = append(byKey[k].Outputs, file)
		}
	}
	for _, bin := range bins {
		bin.checkCounts()
	}
	slices.SortStableFunc(bins, func(a, b *Bin) int { return cmp.Compare(a.Partition, b.Partition) })
	return bins
}

func (b *Bin) checkCounts() {
	read, isInputCounted := storedRows(b.Inputs)
	written, isOutputCounted := storedRows(b.Outputs)
	isCounted := isInputCounted && isOutputCounted
	switch {
	case slices.ContainsFunc(b.Inputs, func(file *table.File) bool { return file.DeletedRows() > 0 }), isCounted && read > written:
		b.Leave(HoldsDeleted)
	case len(b.Outputs) == 0:
		b.Leave("its old files had no rows")
	case len(b.Inputs) == 0, isCounted && read < written:
		b.Leave(rowsDiffer)
	}
}

func storedRows(files []*table.File) (rows int64, isCounted bool) {
	for _, file := range files {
		if file.Rows() <= 0 {
			return 0, false
		}
		rows += file.Rows()
	}
	return rows, true
}

// A Check says how closely the files of bins are looked at.
type Check struct {
	Table     table.Snapshot
	Policy    policies.Policy
	Resources rewrite.Options

	// Definition changes whenever files may have to be read in another way. It is never "".
	Definition string

	// ComparesRows asks to read both sides, and not only the footers of the old files.
	ComparesRows bool
}

// Run leaves the bins whose old files must not come back. It reads each only once for a definition.
func (c Check) Run(ctx context.Context, bins []*Bin) error {
	bins = slices.DeleteFunc(Open(bins), func(bin *Bin) bool { return bin.checkedUnder == c.Definition })
	if len(bins) == 0 {
		return nil
	}
	rewriter, err := planned.RewriterFor(c.Table, c.Policy, c.Resources)
	if err != nil {
		return err
	}
	for _, bin := range bins {
		if err := c.checkBin(ctx, rewriter, bin); err != nil {
			return err
		}
		bin.checkedUnder = c.Definition
	}
	return nil
}

func (c Check) checkBin(ctx context.Context, rewriter *engine.Rewriter, bin *Bin) error {
	withDropped, err := rewriter.WithDroppedColumns(ctx, bin.Inputs)
	if err != nil {
		return err
	}
	if len(withDropped) > 0 {
		bin.Leave(holdsDropped)
		return nil
	}
	if !c.ComparesRows {
		return nil
	}
	same, err := rewriter.HoldSameRows(ctx, bin.Inputs, bin.Outputs)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		bin.Leave("its files cannot be compared: " + err.Error())
	case !same:
		bin.Leave(rowsDiffer)
	}
	return nil
}

// LeaveMissing leaves the bins that have an old file which is gone, or has another size.
func LeaveMissing(ctx context.Context, finder present.Finder, bins []*Bin) error {
	var paths []string
	for _, bin := range bins {
		for _, file := range bin.Inputs {
			paths = append(paths, file.Path())
		}
	}
	findings, err := finder.Find(ctx, paths)
	if err != nil {
		return err
	}
	for _, bin := range bins {
		for _, file := range bin.Inputs {
			found := findings[0]
			findings = findings[1:]
			switch {
			case found.Err != nil:
				return found.Err
			case found.Missing:
				bin.Leave("its old file " + finder.Label(file.Path()) + " has been deleted")
			case found.Size != file.Size():
				bin.Leave("its old file " + finder.Label(file.Path()) + " does not have the size on record")
			}
		}
	}
	return nil
}
