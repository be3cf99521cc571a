package checkpoint

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/deltalog/logdir"
	"github.com/maintainer/maintainer/internal/deltalog/record"
	"github.com/maintainer/maintainer/internal/parquet"
)

// notedCommits is how many commits a checkpoint notes the size of. A verification looks back as far.
const notedCommits = 100

type checkpointMetadata struct {
	Version int64          `json:"version"`
	Tags    checkpointTags `json:"tags,omitzero"`
}

type checkpointTags struct {
	// These three are the protocol's.
	SidecarActions int64 `json:"sidecarNumActions,string"`
	SidecarBytes   int64 `json:"sidecarSizeInBytes,string"`
	Adds           int64 `json:"numOfAddFiles,string"`

	// Layout is the fingerprint of the sidecars' columns and codec.
	Layout string `json:"maintainer.layout"`

	// CommitSizes are those of the last commits up to the checkpoint, newest first and with commas between.
	CommitSizes string `json:"maintainer.commitSizes"`
}

// A previous checkpoint is the one that a state was read from.
type previous struct {
	table    *delta.Table
	version  int64
	rows     int64
	tags     checkpointTags
	sidecars sidecars
}

// readPrevious fails unless that checkpoint has the classic name, as ours do.
func readPrevious(ctx context.Context, state *delta.State) (*previous, error) {
	p := &previous{table: state.Table, version: state.CheckpointVersion}
	return p, withParquet(ctx, state.Table.Store, logdir.CheckpointName(p.version), p.read)
}

func (p *previous) read(file *parquet.File) error {
	p.rows = file.Rows
	metadataColumn := file.Schema.Root.Child("checkpointMetadata")
	sidecarColumn := file.Schema.Root.Child("sidecar")
	r := record.NewReader(file, metadataColumn, sidecarColumn)
	for {
		rows, err := r.Next()
		if err != nil || rows == 0 {
			return err
		}
		if !r.AnyPresent(metadataColumn) && !r.AnyPresent(sidecarColumn) {
			continue
		}
		for range rows {
			if raw, ok := r.AppendJSON(nil, metadataColumn); ok {
				var metadata checkpointMetadata
				err = errors.Join(err, json.Unmarshal(raw, &metadata))
				p.tags = metadata.Tags
			}
			if raw, ok := r.AppendJSON(nil, sidecarColumn); ok {
				var s sidecar
				err = errors.Join(err, json.Unmarshal(raw, &s))
				p.sidecars = append(p.sidecars, s)
			}
		}
		if err != nil {
			return err
		}
	}
}

// checkCounts finds a checkpoint that has lost actions since it was written.
func (p *previous) checkCounts(ctx context.Context) error {
	sum := p.sidecars.totals()
	if sum.actions != p.tags.SidecarActions || sum.bytes != p.tags.SidecarBytes || sum.adds != p.tags.Adds {
		return errors.New("its sidecars do not add up to its own counts")
	}
	hint, ok := logdir.ReadHint(ctx, p.table.Store)
	if ok && hint.Version == p.version && (hint.Size > p.rows+sum.actions || hint.NumOfAddFiles > sum.adds) {
		return errors.New("the hint counts more than it has")
	}
	return nil
}

// checkCommits finds a commit that was overwritten, or put back from a backup, after the checkpoint
// was made from it. It also fails for a checkpoint that a clean-up might delete before the next is in place.
func (p *previous) checkCommits(ctx context.Context, state *delta.State) error {
	commits, err := recentCommits(ctx, p.table, p.version)
	if err != nil {
		return err
	}
	retention, err := state.Metadata.LogRetention()
	if err != nil {
		return err
	}
	if len(commits) == 0 || p.table.Clock.Now().Sub(commits[0].time) >= retention/2 {
		return errors.New("it is near the end of the log's retention")
	}
	// A clean-up may have taken the oldest since.
	if !strings.HasPrefix(p.tags.CommitSizes+",", commitSizesOf(commits)+",") {
		return errors.New("its commits have changed")
	}
	return nil
}

// stillNames reports whether the checkpoint is there, and so keeps every clean-up from some sidecars.
func (p *previous) stillNames(ctx context.Context, wanted sidecars) bool {
	named, err := p.table.Sidecars(ctx, logdir.CheckpointName(p.version))
	return err == nil && !slices.ContainsFunc(wanted, func(s sidecar) bool { return !slices.Contains(named, s.name()) })
}

type sizedCommit struct {
	size int64
	time time.Time
}

// recentCommits returns those up to a version, newest first.
func recentCommits(ctx context.Context, table *delta.Table, version int64) ([]sizedCommit, error) {
	listing, err := logdir.List(ctx, table.Store, max(version+1-notedCommits, 0))
	if err != nil {
		return nil, err
	}
	var commits []sizedCommit
	for _, commit := range slices.Backward(listing.Commits(version)) {
		info, err := commit.Info()
		if errors.Is(err, fs.ErrNotExist) {
			break
		}
		if err != nil {
			return nil, err
		}
		commits = append(commits, sizedCommit{size: info.Size(), time: info.ModTime()})
	}
	return commits, nil
}

func commitSizesOf(commits []sizedCommit) string {
	var sizes []string
	for _, commit := range commits {
		sizes = append(sizes, strconv.FormatInt(commit.size, 10))
	}
	return strings.Join(sizes, ",")
}
