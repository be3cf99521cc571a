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

	// gcPercent trades a little time for much less memory: the heap is mostly
	// large buffers, which cost the collector nothing to scan.
	gcPercent = 12

	// The runtime, the codecs and every pool of buffers keep memory for each core.
	bytesPerCore = 32 * units.MiB
	leastCores   = 2
)

// ballast is never touched, so it takes no memory. Counted as live, it lets a
// small heap grow by 4 MiB, where it would otherwise be collected all the time.
var ballast []byte

// tuneCollector fits the cores and the garbage collector to the memory budget.
// GOGC and GOMEMLIMIT overrule it, as in any Go program.
func tuneCollector(budgetBytes int64) {
	cores := int(max(budgetBytes/bytesPerCore, leastCores))
	if cores < runtime.GOMAXPROCS(0) {
		runtime.GOMAXPROCS(cores)
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	if ballast == nil {
		ballast = make([]byte, 32*units.MiB)
	}
	debug.SetMemoryLimit(heapLimit(budgetBytes) + int64(len(ballast)))
}

// heapLimit leaves room for the program itself. In a small budget, that room
// comes partly from the quarter by which the process may exceed it.
func heapLimit(budgetBytes int64) int64 {
	inSmallBudget := min(budgetBytes*3/4, budgetBytes*5/4-programBytes)
	return max(budgetBytes-programBytes, inSmallBudget, budgetBytes/2)
}
