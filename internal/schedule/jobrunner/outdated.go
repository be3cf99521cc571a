package jobrunner

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/maintainer/maintainer/internal/planned"
	"github.com/maintainer/maintainer/internal/rewrite/cube"
	"github.com/maintainer/maintainer/internal/schedule/tablestate"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/planner"
)

// A pass stops looking once it has found or read so many files, and the next one goes on.
const (
	outdatedPerPass = 2000
	footersPerPass  = 20_000
)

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
	check := s.Terms.Supervisor.FooterCheck()
	before := countBefore(files, check.NextMillis)
	check = check.Continued(settings, before, len(files)-before, request.Now)
	unread := files[check.Passed:]

	outdated := map[*table.File]bool{}
	for read := 0; read < len(unread); {
		batch := unread[read:min(read+outdatedPerPass, len(unread))]
		found, err := rewriter.Outdated(ctx, batch)
		if err != nil {
			return nil, err
		}
		maps.Copy(outdated, found)
		read += len(batch)
		check = advanced(check, files, unread[read:], outdated, request.Now)
		s.Terms.Supervisor.RecordFooterCheck(check)
		// Many files can share one time, and a pass that stopped among them would read them again.
		hasReadEnough := read >= footersPerPass && check.NextMillis > unread[0].ModificationTime()
		if request.Pass && (len(outdated) >= outdatedPerPass || hasReadEnough) {
			break
		}
	}
	s.Terms.Supervisor.RecordFooterCheck(check)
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

func countBefore(oldestFirst []*table.File, millis int64) int {
	return sort.Search(len(oldestFirst), func(i int) bool { return oldestFirst[i].ModificationTime() >= millis })
}

// advanced moves a check on to the oldest file that is unread or outdated, since the budget may
// leave that for a later pass. It never passes the present, whatever time a writer gave a file.
func advanced(check tablestate.FooterCheck, files, unread []*table.File, outdated map[*table.File]bool, now time.Time) tablestate.FooterCheck {
	check.NextMillis = min(files[len(files)-1].ModificationTime(), now.UnixMilli()) + 1
	if len(unread) > 0 {
		check.NextMillis = min(check.NextMillis, unread[0].ModificationTime())
	}
	for f := range outdated {
		check.NextMillis = min(check.NextMillis, f.ModificationTime())
	}
	check.Passed = countBefore(files, check.NextMillis)
	check.HasFinished = check.HasFinished || len(unread) == 0
	return check
}
