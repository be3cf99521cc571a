package inspect

import (
	"context"
	"slices"
	"strings"

	"github.com/maintainer/maintainer/internal/pass"
	"github.com/maintainer/maintainer/internal/stores"
	"github.com/maintainer/maintainer/policies"
)

// lockless are the families that never take the lock of Spark's S3DynamoDBLogStore.
var lockless = []string{"databricks", "delta-rs", "trino"}

func (i *inspection) describeWriters(ctx context.Context) (err error) {
	i.habits.now = i.now
	if i.Writers, err = pass.WritersOf(ctx, &i.snapshot.State, i.habits.note); err != nil || !stores.IsS3(i.registered.Location) {
		return err
	}
	i.CommitModes = []CommitMode{
		conditionalMode(i.Writers, i.policy.AcceptWriters),
		lockedMode(i.Writers),
		{Mode: policies.Exclusive, Allowed: true, Reason: "if nobody else writes while maintainer does"},
	}
	for n := range i.CommitModes {
		i.CommitModes[n].Declared = i.CommitModes[n].Mode == i.policy.Commit
	}
	return nil
}

func conditionalMode(writers pass.Writers, accepted []string) CommitMode {
	if unsafe := writers.Unconditional(accepted).Families(); len(unsafe) > 0 {
		list := strings.Join(unsafe, ",")
		return CommitMode{Mode: policies.Conditional, Reason: list + " may overwrite a commit; if you know better, add --accept-writers " + list}
	}
	return CommitMode{Mode: policies.Conditional, Allowed: true, Reason: "if idle writers send If-None-Match too, as these do"}
}

func lockedMode(writers pass.Writers) CommitMode {
	mode, families := CommitMode{Mode: policies.DynamoDB}, writers.Families()
	locked := slices.Contains(families, pass.LockFamily)
	switch without := slices.DeleteFunc(families, func(f string) bool { return !slices.Contains(lockless, f) }); {
	case len(without) > 0:
		mode.Reason = strings.Join(without, ",") + " would not take the lock"
	case !locked:
		mode.Reason = "no writer has left a sign of the lock in _delta_log/.tmp"
	default:
		mode.Allowed, mode.Reason = true, "if every writer takes the same lock, with the same scheme"
	}
	return mode
}
