package cli

import (
	"os"
	"runtime"
	"runtime/debug"

	"github.com/maintainer/maintainer/internal/text/units"
)

const (
	// programBytes is for the binary's own pages, which the collector does not count.
	programBytes = 40 * units.MiB

	// The runtime, the codecs and every pool of buffers keep memory for each core.
	bytesPerCore = 32 * units.MiB
	leastCores   = 2
)

// A pace says how far the heap may grow between two collections: by a percentage of
// what is live, and of a ballast. Without that, a small heap would be collected all the time.
type pace struct {
	percent      int
	ballastBytes int
}

var (
	// usualPace trades a little time for much less memory: the heap is mostly
	// large buffers, which cost the collector nothing to scan.
	usualPace = pace{percent: 25, ballastBytes: 32 * units.MiB}

	// leanPace saves more memory where the heap has few pointers, as in one compaction or vacuum.
	// At this pace, a pass over many tables would take half as long again.
	leanPace = pace{percent: 12, ballastBytes: 24 * units.MiB}
)

func paceOf(command string) pace {
	if command == "compact" || command == "vacuum" {
		return leanPace
	}
	return usualPace
}

// ballast is never touched, so it takes no memory.
var ballast []byte

// tuneCollector fits the cores and the garbage collector to the memory budget.
// GOGC and GOMEMLIMIT overrule it, as in any Go program.
func tuneCollector(budgetBytes int64, chosen pace) {
	cores := int(max(budgetBytes/bytesPerCore, leastCores))
	if cores < runtime.GOMAXPROCS(0) {
		runtime.GOMAXPROCS(cores)
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(chosen.percent)
	}
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	if ballast == nil {
		ballast = make([]byte, chosen.ballastBytes)
	}
	debug.SetMemoryLimit(heapLimit(budgetBytes) + int64(len(ballast)))
}

// heapLimit leaves room for the program itself. In a small budget, that room
// comes partly from the quarter by which the process may exceed it.
func heapLimit(budgetBytes int64) int64 {
	inSmallBudget := min(budgetBytes*3/4, budgetBytes*5/4-programBytes)
	return max(budgetBytes-programBytes, inSmallBudget, budgetBytes/2)
}
