package pass

import (
	"fmt"
	"sync"

	"github.com/maintainer/maintainer/internal/schedule/jobrunner"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/internal/text/units"
	"github.com/maintainer/maintainer/planner"
)

// A Budget is the bytes that the turns of one pass may rewrite between them. Nil is no limit.
type Budget struct {
	total int64

	mu   sync.Mutex
	left int64
}

// NewBudget returns nil for 0.
func NewBudget(bytes int64) *Budget {
	if bytes == 0 {
		return nil
	}
	return &Budget{total: bytes, left: bytes}
}

// capCube keeps a sort from planning cubes that cannot be paid for.
func (b *Budget) capCube(bytes int64) int64 {
	if b == nil {
		return bytes
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.left == 0 {
		// Nothing will be sorted, so the report may as well show the real plan.
		return bytes
	}
	return min(bytes, b.left)
}

// takeOutTooLarge takes out of a plan what not even a whole budget could pay for, so that it holds back nothing else.
func (b *Budget) takeOutTooLarge(plan *planner.Rewrite) jobrunner.Backlog {
	if b == nil {
		return jobrunner.Backlog{}
	}
	var kept, tooLarge []planner.Bin
	for _, bin := range plan.Bins {
		fitting := bin
		fitting.Files = nil
		var oversized planner.Bin
		for _, file := range bin.Files {
			if file.Size() > b.total {
				oversized.Files = append(oversized.Files, file)
			} else {
				fitting.Files = append(fitting.Files, file)
			}
		}
		if b.canStart(*plan, fitting) {
			kept = append(kept, fitting)
			tooLarge = append(tooLarge, oversized)
		} else {
			tooLarge = append(tooLarge, bin)
		}
	}
	plan.Bins = kept
	return jobrunner.BacklogOf(tooLarge, fmt.Sprintf("some files are too large for limits.rewrite_per_run of %s", units.Size(b.total)))
}

// canStart reports whether a whole budget pays for a part of a bin that is worth rewriting.
func (b *Budget) canStart(plan planner.Rewrite, bin planner.Bin) bool {
	if len(bin.Files) == 0 || !bin.Wants(bin.Files) {
		return false
	}
	plan.Bins = []planner.Bin{bin}
	affordable, _ := plan.Within(b.total)
	return len(affordable.Bins) > 0
}

// warningOf words what takeOutTooLarge took out. It is "" if that is nothing.
func (b *Budget) warningOf(tooLarge jobrunner.Backlog) string {
	if tooLarge.Files == 0 {
		return ""
	}
	return fmt.Sprintf("%s in %s can never be rewritten, since a pass may rewrite only %s; raise limits.rewrite_per_run, which shards divide between them",
		units.Size(tooLarge.Bytes), units.Count(tooLarge.Files, "file"), units.Size(b.total))
}

// claim cuts a plan down to what is left of the budget, and returns the rest.
func (b *Budget) claim(plan *planner.Rewrite) jobrunner.Backlog {
	if b == nil {
		return jobrunner.Backlog{}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	affordable, rest := plan.Within(b.left)
	*plan = affordable
	_, bytes := affordable.Files()
	b.left -= bytes

	reason := fmt.Sprintf("the rest does not fit in limits.rewrite_per_run of %s", units.Size(b.total))
	if len(affordable.Bins) == 0 {
		reason = fmt.Sprintf("limits.rewrite_per_run of %s has only %s left", units.Size(b.total), units.Size(b.left))
	}
	backlog := jobrunner.BacklogOf(rest.Bins, reason)
	backlog.OverBudget = backlog.Files > 0
	return backlog
}

// claimFiles pays for as many files as it can, in their order, and says why it leaves any.
func (b *Budget) claimFiles(files []*table.File) (paid []*table.File, reason string) {
	if b == nil {
		return files, ""
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, file := range files {
		switch {
		case file.Size() <= b.left:
			b.left -= file.Size()
			paid = append(paid, file)
		case file.Size() > b.total:
			reason = fmt.Sprintf("some files are too large for limits.rewrite_per_run of %s", units.Size(b.total))
		case reason == "":
			reason = fmt.Sprintf("the rest does not fit in limits.rewrite_per_run of %s", units.Size(b.total))
		}
	}
	return paid, reason
}
