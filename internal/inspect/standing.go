package inspect

import (
	"context"
	"time"

	"github.com/maintainer/maintainer/internal/pass"
	"github.com/maintainer/maintainer/internal/units"
	"github.com/maintainer/maintainer/policies"
)

func (i *inspection) describeStanding(ctx context.Context) {
	s, err := pass.StandingOf(ctx, i.snapshot.Table, i.policy)
	i.standing, i.Pause, i.Failures, i.LastError, i.RetryAt = s, s.Pause, s.Failures, s.LastError, s.RetryAt
	// A job on demand ignores both of these, so a pasted command would overrule whoever set them.
	switch {
	case err != nil:
		i.withhold(err, "the table may be paused")
	case s.Pause != nil:
		i.Withheld = "the table is paused"
	case i.policy.Mode == policies.Off:
		i.Withheld = "the policy says to leave the table alone"
	}
	i.Erasure = &Erasure{WithinSeconds: int64(i.policy.Purge.EraseWithin / time.Second), Deadline: s.ErasureDeadline}
	i.Erasure.Status, i.Erasure.Reason = i.judgeErasure()
}

func (i *inspection) judgeErasure() (_ ErasureStatus, why string) {
	s, purge := i.standing, i.policy.Purge
	// Passes that keep their schedule never touch this reserve.
	reserve := min(units.Day, purge.EraseWithin/10)
	switch left := s.ErasureDeadline.Sub(i.now); {
	case purge.EraseWithin == 0:
		return NoErasure, ""
	case s.ErasureDeadline.IsZero():
		return NotStarted, "no pass has run under this policy"
	case left < 0:
		return Missed, "the deadline passed " + units.Duration(-left) + " ago"
	case purge.Every <= 0:
		return AtRisk, "the policy cannot meet it"
	case i.policy.Mode != policies.Apply:
		return AtRisk, "the table's mode is " + string(i.policy.Mode)
	case i.refuses(pass.Purge):
		return AtRisk, "purge refuses the table"
	case s.Pause != nil && s.Pause.Until.After(s.ErasureDeadline.Add(-reserve)):
		return AtRisk, "the pause leaves no time"
	case !s.RetryAt.IsZero():
		return AtRisk, "passes keep failing"
	case left < reserve:
		return AtRisk, "only " + units.Duration(left) + " to go"
	case i.now.Sub(s.LastPurge) > purge.Every+reserve:
		return AtRisk, "a purge is overdue"
	default:
		return Met, ""
	}
}
