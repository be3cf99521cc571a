package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/maintainer/maintainer/internal/operate/inspect"
	"github.com/maintainer/maintainer/internal/text/units"
)

func (p *Page) savings(found *inspect.Findings) {
	savings := found.Savings
	switch {
	case savings == nil:
	case savings.Error != "":
		p.fact("Rewritten", "no estimate: "+savings.Error)
	default:
		p.fact("Rewritten", fmt.Sprintf("estimated from %s, which are %s now", units.Size(savings.SampledBytes), savings.Compression))
		p.details(estimateLines(savings.Estimates)...)
	}
}

// estimateLines gives each codec a line, with its efforts side by side.
func estimateLines(estimates []inspect.Estimate) (lines []string) {
	const efforts = 3
	for ofCodec := range slices.Chunk(estimates, efforts) {
		var cells []string
		for _, e := range ofCodec {
			cells = append(cells, fmt.Sprintf("%s %s (%+.0f%%)", e.Effort, units.Size(e.Bytes), -100*e.Saving))
		}
		lines = append(lines, ofCodec[0].Compression+": "+strings.Join(cells, ", "))
	}
	return lines
}
