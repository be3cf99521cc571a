package checkpoint

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/deltalog/logdir"
	"github.com/maintainer/maintainer/internal/deltalog/ratified"
	"github.com/maintainer/maintainer/internal/deltalog/record"
	"github.com/maintainer/maintainer/internal/parquet"
)

// notedCommits is how many commits a checkpoint notes. A verification looks back as far.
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

	// Commits has the stamps of the last commits up to the checkpoint, newest first and with commas between.
	Commits string `json:"maintainer.commits"`

	// Content is the fingerprint of what the checkpoint's own file says of the table.
	Content string `json:"maintainer.content"`
}

// contentOf covers all that a verification would compare with the commits, but for what is inside the sidecars.
func contentOf(state *delta.State, all sidecars) (string, error) {
	hash := sha256.New()
	err := json.NewEncoder(hash).Encode([]any{state.Version, state.Protocol, state.Metadata, all})
	return hex.EncodeToString(hash.Sum(nil)[:16]), err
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

// checkContent finds a checkpoint that no longer reads as it was written, or that is under another version's name.
func (p *previous) checkContent(ctx context.Context) error {
	stated, err := p.table.StateAt(ctx, p.version)
	if err != nil {
		return err
	}
	content, err := contentOf(stated, p.sidecars)
	if err == nil && content != p.tags.Content {
		err = errors.New("it has changed since it was written")
	}
	return err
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
	if !strings.HasPrefix(p.tags.Commits+",", stampsOf(commits)+",") {
		return errors.New("its commits have changed")
	}
	return nil
}

// stillNames reports whether the checkpoint is there, and so keeps every clean-up from some sidecars.
func (p *previous) stillNames(ctx context.Context, wanted sidecars) (bool, error) {
	named, err := p.table.Sidecars(ctx, logdir.CheckpointName(p.version))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil && !slices.ContainsFunc(wanted, func(s sidecar) bool { return !slices.Contains(named, s.name()) }), err
}

type stampedCommit struct {
	// stamp changes when the commit's file is written again.
	stamp string
	time  time.Time
}

// recentCommits returns those up to a version, newest first.
func recentCommits(ctx context.Context, table *delta.Table, version int64) ([]stampedCommit, error) {
	listing, err := logdir.List(ctx, table.Store, max(version+1-notedCommits, 0))
	if err != nil {
		return nil, err
	}
	var commits []stampedCommit
	for _, commit := range slices.Backward(listing.Commits(version)) {
		info, err := commit.Info()
		if errors.Is(err, fs.ErrNotExist) {
			break
		}
		if err != nil {
			return nil, err
		}
		commits = append(commits, stampedCommit{stamp: stampOf(table, info), time: info.ModTime()})
	}
	return commits, nil
}

// stampOf has the time as well as the size, since two appends are often as long as each other.
func stampOf(table *delta.Table, commit fs.FileInfo) string {
	size := strconv.FormatInt(commit.Size(), 10)
	if ratified.Of(table.Store).Ratifies() {
		// Publishing gives a commit another time, and the catalog keeps writers from overwriting it.
		return size
	}
	return size + "@" + strconv.FormatInt(commit.ModTime().UnixMilli(), 10)
}

func stampsOf(commits []stampedCommit) string {
	var stamps []string
	for _, commit := range commits {
		stamps = append(stamps, commit.stamp)
	}
	return strings.Join(stamps, ",")
}
