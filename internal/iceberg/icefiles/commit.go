package icefiles

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/apache/iceberg-go"

	"github.com/maintainer/maintainer/internal/catalog"
	"github.com/maintainer/maintainer/internal/iceberg/deletes"
	"github.com/maintainer/maintainer/internal/iceberg/draft"
	"github.com/maintainer/maintainer/internal/iceberg/icetable"
	"github.com/maintainer/maintainer/internal/iceberg/manifests"
	"github.com/maintainer/maintainer/internal/iceberg/metadata"
	"github.com/maintainer/maintainer/internal/iceberg/partitions"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/internal/table/binlist"
	"github.com/maintainer/maintainer/internal/table/schema"
)

// These keys of a snapshot's summary say what a rewrite of ours sorted by, and which partitions it was given.
const (
	SortedByKey  = "maintainer.zorder-by"
	PredicateKey = "maintainer.where"
)

// PlannedOnKey in a snapshot's summary is the same for all the commits of one plan.
const PlannedOnKey = "maintainer.planned-on"

// maxBinListBytes keeps the list of bins from swelling the metadata file, which has every summary.
const maxBinListBytes = 4 << 10

// A commit offers some bins to one version after another.
type commit struct {
	*txn
	outcome table.Outcome

	// bins are those that are neither lost nor committed.
	bins []*bin

	// draft is nil until it is needed, and again once it no longer fits. It drops the delete files in dropped.
	draft   *draft.Draft
	dropped []*deletes.File

	// sent has the ids of all the drafts so far.
	sent []int64

	// mayHaveLanded means that a draft which seemed to lose may be in the table, so that no output can be deleted.
	mayHaveLanded bool
}

func (t *txn) Commit(ctx context.Context) (table.Outcome, error) {
	c := &commit{txn: t, bins: t.waiting}
	t.waiting = nil
	err := c.run(ctx)
	if errors.Is(err, table.ErrOutcomeUnknown) {
		c.outcome.Status = table.Unknown
		return c.outcome, err
	}
	c.closeDraft(ctx)
	c.discardUnused(ctx, c.bins)
	return c.outcome, err
}

func (c *commit) run(ctx context.Context) error {
	for _, b := range c.bins {
		if b.err != nil {
			return b.err
		}
	}
	for {
		if err := c.catchUp(ctx); err != nil || c.outcome.Status == table.Landed {
			return err
		}
		if err := c.loseToDeletes(ctx, c.bins); err != nil {
			return err
		}
		c.giveUp(ctx, c.isLost)
		spent := c.spentDeleteFiles(c.snapshot.current.Load(), c.bins)
		if len(c.bins) == 0 && (len(spent) == 0 || c.Lost(nil)) {
			return nil
		}
		latest, err := c.offer(ctx, spent)
		switch {
		case err == nil:
			c.noteLanded(c.draft.SnapshotID())
			return c.moveTo(ctx, latest)
		case errors.Is(err, table.ErrOutcomeUnknown):
			return err
		case errors.Is(err, draft.ErrGone) || errors.Is(err, draft.ErrTooLate):
			c.giveUp(ctx, everyBin)
			return nil
		case !errors.Is(err, catalog.ErrConflict):
			return err
		}
		c.outcome.Races++
		if c.outcome.Races == draft.MaxRaces {
			c.giveUp(ctx, everyBin)
			return nil
		}
		if err := draft.Pause(ctx, c.snapshot.Clock(), c.outcome.Races); err != nil {
			return err
		}
	}
}

func everyBin(*bin) bool { return true }

// catchUp also looks for our own snapshots, since a catalog may have shown an old version just after it took one.
func (c *commit) catchUp(ctx context.Context) error {
	latest, err := c.snapshot.State().Reload(ctx)
	if err != nil {
		return err
	}
	for _, id := range c.sent {
		if latest.Snapshot(id) != nil {
			// The draft believes that it was lost, and would delete the snapshot's manifests.
			c.draft = nil
			c.noteLanded(id)
		}
	}
	return c.moveTo(ctx, latest)
}

func (c *commit) noteLanded(snapshotID int64) {
	c.outcome.Status = table.Landed
	c.outcome.Version = snapshotID
	for _, b := range c.bins {
		c.outcome.Committed = append(c.outcome.Committed, b.Replacement)
	}
	c.bins = nil
}

// giveUp drops the bins that are lost, and deletes their outputs.
func (c *commit) giveUp(ctx context.Context, isLost func(*bin) bool) {
	var kept, lost []*bin
	for _, b := range c.bins {
		if isLost(b) {
			lost = append(lost, b)
			c.outcome.GivenUp = append(c.outcome.GivenUp, b.Replacement)
		} else {
			kept = append(kept, b)
		}
	}
	if len(lost) == 0 {
		return
	}
	c.bins = kept
	c.closeDraft(ctx)
	c.discardUnused(ctx, lost)
}

func (c *commit) discardUnused(ctx context.Context, bins []*bin) {
	if !c.mayHaveLanded {
		c.discard(ctx, bins)
	}
}

func (c *commit) closeDraft(ctx context.Context) {
	if c.draft != nil {
		c.draft.Close(ctx)
		c.draft = nil
	}
}

// offer tries to commit the bins on the version that the snapshot is at.
func (c *commit) offer(ctx context.Context, spent []*deletes.File) (*icetable.State, error) {
	parent := c.snapshot.current.Load()
	if err := parent.checkRewrite(); err != nil {
		// The error is not wrapped, since a refusal would promise an untouched table.
		return nil, errors.New("the table changed during the job: " + err.Error())
	}
	// A draft that still fits keeps the manifests that it has written.
	if !slices.Equal(spent, c.dropped) {
		c.closeDraft(ctx)
	}
	if c.draft == nil {
		c.draft = c.newDraft(parent)
		c.dropped = spent
		c.sent = append(c.sent, c.draft.SnapshotID())
		for _, file := range spent {
			c.draft.Remove(file.Key())
		}
	}
	c.draft.MayHold = mayHold(parent, c.bins)
	c.draft.Known = parent.heldEntries()
	if err := c.checkOutputs(ctx, c.bins); err != nil {
		return nil, err
	}
	latest, err := c.draft.Commit(ctx, parent.state)
	c.mayHaveLanded = c.mayHaveLanded || c.draft.IsUnsettled()
	return latest, err
}

func isOfDeletes(manifest manifests.Manifest) bool {
	return manifest.ManifestContent() == iceberg.ManifestContentDeletes
}

func (c *commit) newDraft(parent *listing) *draft.Draft {
	d := draft.New(parent.state, metadata.Replace)
	d.NotAfter = c.operation.NotAfter
	sequenceNumber := c.planned.state.Current().SequenceNumber
	changed := map[string]bool{}
	for _, b := range c.bins {
		changed[partitions.KeyOf(b.Partition)] = true
		for _, input := range b.Inputs {
			d.Remove(manifests.Key{Path: input.Path()})
		}
		for _, entry := range b.entries {
			d.AddAt(entry, sequenceNumber)
		}
	}
	d.Summary["changed-partition-count"] = strconv.Itoa(len(changed))
	d.Summary[PlannedOnKey] = strconv.FormatInt(c.planned.state.Version(), 10)
	if list := binList(c.bins); list != "" && len(list) <= maxBinListBytes {
		d.Summary[binlist.Key] = list
	}
	if keys := c.operation.SortKeys; len(keys) > 0 {
		d.Summary[SortedByKey] = schema.List(keys)
	}
	if c.operation.Predicate != "" {
		d.Summary[PredicateKey] = c.operation.Predicate
	}
	return d
}

func binList(bins []*bin) string {
	listed := make([]binlist.Bin, len(bins))
	for i, b := range bins {
		listed[i].Partition = b.Partition
		for _, input := range b.Inputs {
			listed[i].Paths = append(listed[i].Paths, input.Path())
		}
		for _, output := range b.Outputs {
			listed[i].Paths = append(listed[i].Paths, output.Name)
		}
	}
	return binlist.Encode(listed)
}

// mayHold goes by paths alone, so that the draft also meets an input that is listed twice.
func mayHold(parent *listing, bins []*bin) func(manifests.Manifest) bool {
	isInput := inputPaths(bins)
	var path []byte
	holdsInput := map[string]bool{}
	for _, p := range parent.parts {
		holdsInput[p.manifest.FilePath()] = slices.ContainsFunc(p.files, func(file *table.File) bool {
			path = table.AppendPath(path[:0], file)
			return isInput[string(path)]
		})
	}
	return func(manifest manifests.Manifest) bool {
		return isOfDeletes(manifest) || holdsInput[manifest.FilePath()]
	}
}

func inputPaths(bins []*bin) map[string]bool {
	isInput := map[string]bool{}
	for _, b := range bins {
		for _, input := range b.Inputs {
			isInput[input.Path()] = true
		}
	}
	return isInput
}
