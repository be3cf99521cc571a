package advisor

import (
	"context"

	"github.com/maintainer/maintainer/internal/rewrite/cube"
	"github.com/maintainer/maintainer/internal/rewrite/engine"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/internal/text/units"
	"github.com/maintainer/maintainer/planner"
)

// A trial encodes one byte in so many, within these limits.
const (
	bytesPerTried   = 64
	leastTriedBytes = 64 * units.KiB
	maxTriedBytes   = 4 * units.MiB
	maxTriedFiles   = 16
)

// findShrink encodes some rows to find how much smaller other writers' files become, which decides how many files
// a sort makes. A short trial compresses worse than a whole file does, so it is believed only where it shrinks.
// It gives 1 after an error, which the sample then meets and reports.
func findShrink(ctx context.Context, rewriter *engine.Rewriter, bins []planner.Bin, sortableBytes int64) float64 {
	triedBytes := min(max(sortableBytes/bytesPerTried, leastTriedBytes), maxTriedBytes, rewriter.TargetBytes)
	files := filesToTry(bins, triedBytes)
	if len(files) == 0 {
		return 1
	}
	share, err := rewriter.TryShuffled(ctx, files, triedBytes)
	if err != nil {
		return 1
	}
	// A trial leaves out the footer, which has about this much for each column.
	const footerBytesPerColumn = 200
	footerShare := float64(footerBytesPerColumn*len(rewriter.Schema().Fields)) / float64(rewriter.TargetBytes)
	return min(share*(1+footerShare), 1)
}

// filesToTry takes the first unsorted files of the bin that has the most bytes in such files.
func filesToTry(bins []planner.Bin, triedBytes int64) (chosen []*table.File) {
	var mostBytes int64
	for _, bin := range bins {
		var files []*table.File
		var unsortedBytes int64
		for _, f := range bin.Files {
			if id, _ := cube.Of(f); id != "" {
				continue
			}
			if unsortedBytes < triedBytes && len(files) < maxTriedFiles {
				files = append(files, f)
			}
			unsortedBytes += f.Size()
		}
		if unsortedBytes > mostBytes {
			mostBytes = unsortedBytes
			chosen = files
		}
	}
	return chosen
}
