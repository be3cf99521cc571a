package lake

import (
	"cmp"
	"math"
	"time"

	"github.com/maintainer/maintainer/internal/observe/reports"
)

// doublingTime is how long a table waits for its work to count twice.
const doublingTime = time.Hour

// compareNeeds puts first the table that should go first. Urgent work overtakes any
// priority, or a busy table of high priority would starve the others for good.
func compareNeeds(a, b reports.Need) int {
	switch {
	case a.Urgent && b.Urgent:
		return cmp.Or(cmp.Compare(b.Waited, a.Waited), cmp.Compare(b.Priority, a.Priority))
	case a.Urgent:
		return -1
	case b.Urgent:
		return 1
	default:
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(saving(b), saving(a)), cmp.Compare(worth(b), worth(a)), cmp.Compare(b.Waited, a.Waited))
	}
}

// saving is the logarithm of what readers would save, with waiting counted. Where no queries
// tell, that is minus infinity, and worth decides. Work that rewrites nothing still comes first.
func saving(need reports.Need) float64 {
	if need.Bytes == 0 {
		return math.Inf(1)
	}
	return math.Log2(float64(need.SavedBytes)) + float64(need.Waited)/float64(doublingTime)
}

// worth is the logarithm of the gain for each byte, with waiting counted.
// Work that rewrites nothing is worth the most.
func worth(need reports.Need) float64 {
	if need.Bytes == 0 {
		return math.Inf(1)
	}
	// Without a least gain, waiting could count for nothing.
	const leastGain = 0.01
	gainPerByte := max(need.Gain, leastGain) / float64(need.Bytes)
	return math.Log2(gainPerByte) + float64(need.Waited)/float64(doublingTime)
}
