package checkpoint

import (
	"context"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"time"

	"github.com/google/uuid"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/deltalog/logdir"
	"github.com/maintainer/maintainer/internal/parallel"
	"github.com/maintainer/maintainer/storage"
)

// sidecarActions is the most that a sidecar holds, and so what a change to one file costs.
var sidecarActions int64 = 50_000

// discardGrace is how long a checkpoint that was interrupted may take to delete its sidecars.
const discardGrace = 5 * time.Second

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A sidecar is the action that names one. Ours hold either adds or removes,
// so that an expired tombstone makes no live file be written again.
type sidecar struct {
	Path             string      `json:"path"`
	SizeInBytes      int64       `json:"sizeInBytes"`
	ModificationTime int64       `json:"modificationTime"`
	Tags             sidecarTags `json:"tags"`
}

// sidecarTags let the next checkpoint take a sidecar over without decoding it.
type sidecarTags struct {
	Checksum uint32 `json:"maintainer.crc32c,string"`
	Adds     int64  `json:"maintainer.adds,string"`
	Removes  int64  `json:"maintainer.removes,string"`

	// LiveBytes is the size of the added files.
	LiveBytes int64 `json:"maintainer.liveBytes,string"`

	// OldestRemoval is in milliseconds, and means nothing without removes.
	OldestRemoval int64 `json:"maintainer.oldestRemoval,string"`
}

func (s sidecar) name() string   { return logdir.Sidecars + "/" + s.Path }
func (s sidecar) actions() int64 { return s.Tags.Adds + s.Tags.Removes }

func (t *sidecarTags) count(a *delta.FileAction) {
	if a.Kind == delta.Add {
		t.Adds++
		t.LiveBytes += a.Size
		return
	}
	if t.Removes == 0 || removalTime(a) < t.OldestRemoval {
		t.OldestRemoval = removalTime(a)
	}
	t.Removes++
}

// sidecars are some of one checkpoint's.
type sidecars []sidecar

func (all sidecars) names() []string {
	var names []string
	for _, s := range all {
		names = append(names, s.name())
	}
	return names
}

type sidecarTotals struct{ actions, adds, bytes, liveBytes int64 }

func (all sidecars) totals() (sum sidecarTotals) {
	for _, s := range all {
		sum.actions += s.actions()
		sum.adds += s.Tags.Adds
		sum.bytes += s.SizeInBytes
		sum.liveBytes += s.Tags.LiveBytes
	}
	return sum
}

// A sidecarWriter cuts file actions into new sidecars.
type sidecarWriter struct {
	state  *delta.State
	layout *layout
	dryRun bool

	// open has the sidecar that is being filled for each kind of action, or nil.
	open    [delta.Remove + 1]*openSidecar
	written sidecars
}

type openSidecar struct {
	sidecar
	file     storage.Writer
	rows     *rowWriter
	checksum hash.Hash32
}

func (w *sidecarWriter) write(ctx context.Context, a *delta.FileAction) (err error) {
	if w.open[a.Kind] == nil {
		w.open[a.Kind], err = w.begin(ctx)
		if err != nil {
			return err
		}
	}
	s := w.open[a.Kind]
	s.Tags.count(a)
	if err := s.rows.writeFile(a); err != nil {
		return fmt.Errorf("write %s: %w", s.name(), err)
	}
	if s.actions() < sidecarActions {
		return nil
	}
	return w.end(a.Kind)
}

func (w *sidecarWriter) begin(ctx context.Context) (_ *openSidecar, err error) {
	s := &openSidecar{file: nowhere{io.Discard}, checksum: crc32.New(castagnoli)}
	// As with Spark's, the name tells which version a sidecar is from, even once its checkpoint has gone.
	// A clean-up goes by that to find a checkpoint that is on its way.
	s.Path = fmt.Sprintf("%020d.checkpoint.%s.parquet", w.state.Version, uuid.NewString())
	if !w.dryRun {
		s.file, err = w.state.Table.Store.Create(ctx, s.name())
		if err != nil {
			return nil, fmt.Errorf("write %s: %w", s.name(), err)
		}
	}
	s.rows = newRowWriter(io.MultiWriter(s.file, s.checksum), w.layout)
	return s, nil
}

func (w *sidecarWriter) end(kind delta.FileKind) (err error) {
	s := w.open[kind]
	if s == nil {
		return nil
	}
	s.SizeInBytes, err = s.rows.close()
	if err == nil {
		err = s.file.Commit()
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", s.name(), err)
	}
	s.ModificationTime = w.state.Table.Clock.Now().UnixMilli()
	s.Tags.Checksum = s.checksum.Sum32()
	w.written = append(w.written, s.sidecar)
	w.open[kind] = nil
	return nil
}

func (w *sidecarWriter) close() error {
	if err := w.end(delta.Add); err != nil {
		return err
	}
	return w.end(delta.Remove)
}

// discard may be called only where no checkpoint names the new sidecars, or ever will.
func (w *sidecarWriter) discard(ctx context.Context) {
	for _, s := range w.open {
		if s != nil {
			s.rows.abandon()
			s.file.Abort()
		}
	}
	if w.dryRun || len(w.written) == 0 {
		return
	}
	ctx, cancel := parallel.Outlast(ctx, discardGrace)
	defer cancel()
	// What stays is collected by a log clean-up.
	_ = w.state.Table.Store.Delete(ctx, w.written.names())
}

// nowhere is a dry run's file.
type nowhere struct{ io.Writer }

func (nowhere) Commit() error { return nil }
func (nowhere) Abort()        {}
