package commit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/deltalog/manifest"
	"github.com/maintainer/maintainer/internal/version"
)

// maxPlans is how many races a change may lose before it gives up.
const maxPlans = 10

// ErrOvertaken means that a change lost every race, and was not made.
var ErrOvertaken = errors.New("other writers committed first")

// A Change is a commit that holds only for the very version that it was planned on. With no actions it changes nothing.
type Change struct {
	Operation  string
	Parameters map[string]any
	Metrics    Metrics

	// Actions are all but the removes, which are made from Removed.
	Actions []Action
	Removed []*delta.File

	// KeepsRows means that the added files hold exactly the rows of the removed ones.
	KeepsRows bool
}

// RefuseAppendOnly returns delta.ErrRefused where no row may be removed.
func RefuseAppendOnly(state *delta.State) error {
	if state.Metadata.Flag("delta.appendOnly", false) {
		return fmt.Errorf("%w: the table is append-only, and this would remove rows; "+
			"if they should go, set its property delta.appendOnly to false first", delta.ErrRefused)
	}
	return nil
}

// Apply commits what plan returns, unless that is nil, and has it plan again
// after each lost race. It moves the snapshot on. Where it reports a commit,
// the snapshot is at that version, whatever the error. From notAfter on, unless
// that is zero, it sends no commit.
func Apply(ctx context.Context, snapshot *delta.Snapshot, notAfter time.Time, plan func() (*Change, error)) (committed bool, _ error) {
	deadline := Deadline{Clock: snapshot.Table.Clock, NotAfter: notAfter}
	for range maxPlans {
		change, err := plan()
		if err != nil || change == nil {
			return false, err
		}
		outcome := change.try(ctx, snapshot, deadline)
		if outcome.Fate == Landed {
			return true, finish(context.WithoutCancel(ctx), snapshot, outcome.Commits[0])
		}
		if outcome.Fate != Lost {
			return false, explain(outcome)
		}
		if err := snapshot.Refresh(ctx); err != nil {
			return false, err
		}
	}
	return false, fmt.Errorf("%w %d times, so nothing was changed; stop them for a moment, and try again", ErrOvertaken, maxPlans)
}

// try commits the change as the version after the snapshot's.
func (c *Change) try(ctx context.Context, snapshot *delta.Snapshot, deadline Deadline) Outcome {
	info := c.info(snapshot)
	now := info.Timestamp
	// This fails on a log that was cleaned meanwhile too, which is only a lost race.
	followErr := info.Follow(ctx, &snapshot.State, snapshot.Version, nil)
	lines, err := c.encode(info, now)
	if err != nil {
		return Outcome{Fate: NotSent, Err: err}
	}
	if err := snapshot.Table.Permit(ctx, nil); err != nil {
		return Outcome{Fate: NotSent, Err: err}
	}
	// The log is read last, so that the put comes right after it.
	tail := snapshot.Tail()
	winners, err := tail.Next(ctx)
	if len(winners) > 0 || errors.Is(err, delta.ErrStale) {
		return Outcome{Fate: Lost, Version: snapshot.Version + 1, Commits: winners}
	}
	if err := cmp.Or(err, followErr); err != nil {
		return Outcome{Fate: NotSent, Err: err}
	}
	// A change cannot be made in batches, so it has no time limit. The stores give up on a put that stalls.
	proposal := Proposal{
		Store:    snapshot.Table.Store,
		Tail:     tail,
		TxnID:    info.TxnID,
		Lines:    lines,
		Deadline: deadline,
	}
	return proposal.Put(ctx)
}

func (c *Change) info(snapshot *delta.Snapshot) *Info {
	return &Info{
		Timestamp:      snapshot.Table.Clock.Now().UnixMilli(),
		Operation:      c.Operation,
		Parameters:     c.Parameters,
		Metrics:        c.Metrics,
		ReadVersion:    snapshot.Version,
		IsolationLevel: "Serializable",
		DataChange:     len(c.Actions)+len(c.Removed) > 0 && !c.KeepsRows,
		EngineInfo:     version.EngineInfo(),
		TxnID:          uuid.NewString(),
	}
}

func (c *Change) encode(info *Info, now int64) ([]byte, error) {
	actions := append([]Action{{Info: info}}, c.Actions...)
	for _, file := range c.Removed {
		remove := Removal(file, file.DeletionVector(), now)
		remove.DataChange = !c.KeepsRows
		actions = append(actions, Action{Remove: remove})
	}
	return Lines(actions...)
}

// explain is the error for a change that neither landed nor was lost.
func explain(outcome Outcome) error {
	switch {
	case outcome.Fate == Unknown:
		// The cause is not wrapped, or a caller might take a closed window or an interrupt to mean that nothing was changed.
		return fmt.Errorf("%w: version %d may or may not hold the change, so look at `maintainer history` before you try again; "+
			"the table is sound either way: %s", ErrOutcomeUnknown, outcome.Version, outcome.Err.Error())
	case errors.Is(outcome.Err, ErrWindowClosed):
		return fmt.Errorf("%w: %w, so nothing was changed; try again when it opens", delta.ErrRefused, ErrWindowClosed)
	default:
		return outcome.Err
	}
}

// finish does what every writer owes a table after its commit.
func finish(ctx context.Context, snapshot *delta.Snapshot, ours *delta.Commit) error {
	if err := snapshot.Apply(ours); err != nil {
		return err
	}
	WriteChecksum(ctx, snapshot, ours.Info)
	if !manifest.Enabled(&snapshot.State) {
		return nil
	}
	// Updating moves a snapshot on, so the manifests get their own.
	latest, err := snapshot.Table.Snapshot(ctx)
	if err != nil {
		return err
	}
	return manifest.Update(ctx, latest, nil)
}
