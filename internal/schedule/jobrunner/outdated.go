package jobrunner

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/maintainer/maintainer/internal/planned"
	"github.com/maintainer/maintainer/internal/rewrite/cube"
	"github.com/maintainer/maintainer/internal/schedule/tablestate"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/planner"
)

// A pass stops looking once it has found so many outdated files, and the next one goes on.
const outdatedPerPass = 2000

// findOutdated reads the footers of the files that may lack the policy's codec or Bloom filters.
func (s *Session) findOutdated(ctx context.Context, request planner.Request) (map[*table.File]bool, error) {
	rewriter, err := planned.NewRewriter(request, s.resources())
	if err != nil || !rewriter.AsksForSettings() {
		return nil, err
	}
	files, err := filesInReach(request)
	if err != nil || len(files) == 0 {
		return nil, err
	}
	compaction := request.Policy.Compact
	settings := fmt.Sprintf("%s; %s; %s", compaction.Compression, rewriter.BloomColumns(), compaction.Where)
	newest := files[len(files)-1].ModificationTime()
	check := s.Terms.Supervisor.FooterCheck().Continued(settings, newest, request.Now)
	files = slices.DeleteFunc(files, func(f *table.File) bool { return f.ModificationTime() < check.NextMillis })

	outdated := map[*table.File]bool{}
	for batch := range slices.Chunk(files, outdatedPerPass) {
		found, err := rewriter.Outdated(ctx, batch)
		if err != nil {
			return nil, err
		}
		maps.Copy(outdated, found)
		if request.Pass && len(outdated) >= outdatedPerPass {
			break
		}
	}
	s.Terms.Supervisor.RecordFooterCheck(advanced(check, newest, outdated))
	return outdated, nil
}

// filesInReach are those that the request may rewrite, oldest first.
func filesInReach(request planner.Request) ([]*table.File, error) {
	request.Full = true
	all, err := planner.Compact(request)
	files := slices.DeleteFunc(filesOf(all), cube.IsAnothers)
	slices.SortStableFunc(files, func(a, b *table.File) int { return cmp.Compare(a.ModificationTime(), b.ModificationTime()) })
	return files, err
}

// advanced moves a check on to the oldest outdated file, since the budget may leave that for a later pass.
func advanced(check tablestate.FooterCheck, newest int64, outdated map[*table.File]bool) tablestate.FooterCheck {
	check.NextMillis = newest + 1
	for f := range outdated {
		check.NextMillis = min(check.NextMillis, f.ModificationTime())
	}
	return check
}
