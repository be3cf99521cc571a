package checkpoint

import (
	"context"
	"io"
	"math"
	"slices"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/deltalog/erasing"
	"github.com/maintainer/maintainer/internal/deltalog/logdir"
)

// A draft is one try at a checkpoint.
type draft struct {
	state  *delta.State
	layout *layout

	// keptFrom is the time in milliseconds before which tombstones have expired.
	keptFrom int64

	// sidecars is nil where the file actions are inline, and reuse where no sidecar is taken over.
	sidecars *sidecarWriter
	reuse    *reuse
	tags     checkpointTags

	// hint counts what the checkpoint holds so far.
	hint logdir.Hint
}

func newDraft(ctx context.Context, state *delta.State) (*draft, error) {
	layout, err := newLayout(ctx, state)
	if err != nil {
		return nil, err
	}
	keptFrom := expiry(state, state.Metadata.FileRetention)
	if erasing.IsOn(ctx) {
		keptFrom = math.MaxInt64
	}
	return &draft{
		state:    state,
		layout:   layout,
		keptFrom: keptFrom,
		hint:     logdir.Hint{Version: state.Version},
	}, nil
}

// useSidecars puts the file actions in sidecars, and finds those that need not be written again.
func (d *draft) useSidecars(ctx context.Context, dryRun bool) error {
	layout, err := d.layout.forSidecars()
	if err != nil {
		return err
	}
	commits, err := recentCommits(ctx, d.state.Table, d.state.Version)
	if err != nil {
		return err
	}
	d.sidecars = &sidecarWriter{state: d.state, layout: layout, dryRun: dryRun}
	d.tags = checkpointTags{Layout: layout.fingerprint(), Commits: stampsOf(commits)}
	if erasing.IsOn(ctx) {
		// An old sidecar may have what an erasure is to get rid of.
		return nil
	}
	// Whatever is in the way of reuse, writing it all is right. That verifies the table, and meets any real fault again.
	d.reuse, _ = findReuse(ctx, d.state, d.tags.Layout, d.keptFrom)
	return nil
}

func (d *draft) reused() sidecars {
	if d.reuse == nil {
		return nil
	}
	return d.reuse.sidecars
}

// encode writes any new sidecars to the store, and the checkpoint's own file to out.
func (d *draft) encode(ctx context.Context, out io.Writer) error {
	rows := newRowWriter(out, d.layout)
	defer rows.abandon()
	others := otherActions(d.state)
	if d.sidecars != nil {
		named, err := d.writeSidecars(ctx)
		if err != nil {
			return err
		}
		others = append(others, named...)
	} else if d.layout.v2 {
		others = append(others, action{"checkpointMetadata", checkpointMetadata{Version: d.state.Version}})
	}
	for _, action := range others {
		if err := rows.writeOther(action); err != nil {
			return err
		}
		d.hint.Size++
	}
	if d.sidecars == nil {
		if err := d.writeInline(ctx, rows); err != nil {
			return err
		}
	}
	bytes, err := rows.close()
	d.hint.SizeInBytes += bytes
	return err
}

func (d *draft) writeInline(ctx context.Context, rows *rowWriter) error {
	return d.eachFileAction(ctx, func(a *delta.FileAction) error {
		d.hint.Size++
		if a.Kind == delta.Add {
			d.hint.NumOfAddFiles++
		}
		return rows.writeFile(a)
	})
}

// writeSidecars returns the actions that describe all the checkpoint's sidecars.
func (d *draft) writeSidecars(ctx context.Context) ([]action, error) {
	if err := d.eachFileAction(ctx, func(a *delta.FileAction) error { return d.sidecars.write(ctx, a) }); err != nil {
		return nil, err
	}
	if err := d.sidecars.close(); err != nil {
		return nil, err
	}
	all := slices.Concat(d.reused(), d.sidecars.written)
	sum := all.totals()
	// As Spark's does, the hint counts the sidecars' actions and bytes too.
	d.hint.Size += sum.actions
	d.hint.SizeInBytes += sum.bytes
	d.hint.NumOfAddFiles = sum.adds
	d.tags.SidecarActions = sum.actions
	d.tags.SidecarBytes = sum.bytes
	d.tags.Adds = sum.adds
	content, err := contentOf(d.state, all)
	if err != nil {
		return nil, err
	}
	d.tags.Content = content

	actions := []action{{"checkpointMetadata", checkpointMetadata{Version: d.state.Version, Tags: d.tags}}}
	for _, s := range all {
		actions = append(actions, action{"sidecar", s})
	}
	return actions, nil
}

// eachFileAction visits the live files and the tombstones that have not expired, but for those in reused sidecars.
func (d *draft) eachFileAction(ctx context.Context, visit func(*delta.FileAction) error) error {
	source := d.state
	if d.reuse != nil {
		source = d.reuse.rest
	}
	return source.Replay(ctx, delta.Tombstones|delta.Details, func(a *delta.FileAction) error {
		if hasExpired(a, d.keptFrom) {
			return nil
		}
		return visit(a)
	})
}

func hasExpired(a *delta.FileAction, keptFrom int64) bool {
	return a.Kind == delta.Remove && removalTime(a) < keptFrom
}

// removalTime makes a tombstone without a time as old as can be.
func removalTime(a *delta.FileAction) int64 { return max(a.DeletionTimestamp, 0) }

// outcome is valid after encode.
func (d *draft) outcome() outcome {
	return outcome{hint: d.hint, bytesWritten: d.hint.SizeInBytes - d.reused().totals().bytes}
}

// discard is for a draft that is not published, and never will be.
func (d *draft) discard(ctx context.Context) {
	if d.sidecars != nil {
		d.sidecars.discard(ctx)
	}
}

// discardIfUnnamed is for a draft that found its name taken. That may have been by
// itself, where the store's answer was lost and the write was tried again.
func (d *draft) discardIfUnnamed(ctx context.Context) {
	if d.sidecars == nil || len(d.sidecars.written) == 0 {
		return
	}
	named, err := d.state.Table.Sidecars(ctx, logdir.CheckpointName(d.state.Version))
	if err == nil && !slices.Contains(named, d.sidecars.written[0].name()) {
		d.discard(ctx)
	}
}
