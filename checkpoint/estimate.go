package checkpoint

import (
	"context"
	"errors"
	"io"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/text/units"
)

// A dry run encodes only a sample of the files where their list would take
// estimateFromBytes of memory, which is from about a million on.
var (
	estimateFromBytes int64 = 200 * units.MiB
	sampleFiles       int64 = 100_000
)

var errSampled = errors.New("the sample is complete")

func (d *draft) isTooLargeToTry() bool {
	return d.reuse == nil && d.state.MemoryForFiles() >= estimateFromBytes
}

// estimate counts the live files, and works out their size in a checkpoint from that of the first ones.
func (d *draft) estimate(ctx context.Context) error {
	rows := newRowWriter(io.Discard, d.layout)
	defer rows.abandon()
	var sampled int64
	err := d.state.Replay(ctx, delta.Details, func(a *delta.FileAction) error {
		if sampled == sampleFiles {
			return errSampled
		}
		sampled++
		return rows.writeFile(a)
	})
	if err != nil && !errors.Is(err, errSampled) || sampled == 0 {
		return err
	}
	bytes, err := rows.close()
	if err != nil {
		return err
	}
	d.hint.NumOfAddFiles, err = d.state.CountFiles(ctx)
	d.hint.SizeInBytes = bytes * d.hint.NumOfAddFiles / sampled
	return err
}
