package engine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"github.com/maintainer/maintainer/internal/parquet"
)

// chooseCodec keeps the codec that most input bytes have, so that whoever could
// read the inputs can read the outputs. Small files beyond the first window are
// taken to be like those in it, which saves fetching them twice.
func (b *Bin) chooseCodec(ctx context.Context) (parquet.Codec, error) {
	if b.Compression != "" {
		codec, ok := parquet.CodecByName(b.Compression)
		if !ok {
			return 0, fmt.Errorf("unknown compression %q", b.Compression)
		}
		return codec, nil
	}
	counts := b.queue.openedCodecs()
	for _, file := range b.queue.unopened {
		isSmall := b.isSmall(file.Size())
		if isSmall && counts.smallSeen > 0 {
			counts.smallUnseen += float64(file.Size())
			continue
		}
		in, err := b.openFooter(ctx, file, false)
		if err != nil {
			return 0, err
		}
		counts.add(in, isSmall)
		in.close()
	}
	return counts.commonest(), nil
}

func (q *queue) openedCodecs() *codecCounts {
	counts := &codecCounts{large: map[parquet.Codec]float64{}, small: map[parquet.Codec]float64{}}
	for _, in := range q.opened {
		counts.add(in, q.bin.isSmall(in.entry.Size()))
	}
	return counts
}

// codecCounts are the input bytes in each codec.
type codecCounts struct {
	large, small map[parquet.Codec]float64

	// These are the bytes of the small files whose codec was looked at, and of the others.
	smallSeen, smallUnseen float64
}

func (c *codecCounts) add(in *input, isSmall bool) {
	size := float64(in.entry.Size())
	if isSmall {
		c.small[in.codec()] += size
		c.smallSeen += size
	} else {
		c.large[in.codec()] += size
	}
}

// commonest counts uncompressed bytes as Snappy's, which every reader knows.
func (c *codecCounts) commonest() parquet.Codec {
	bytes := maps.Clone(c.large)
	for codec, size := range c.small {
		bytes[codec] += size * (c.smallSeen + c.smallUnseen) / max(c.smallSeen, 1)
	}
	bytes[format.Snappy] += bytes[format.Uncompressed]
	delete(bytes, format.Uncompressed)
	codecs := slices.Sorted(maps.Keys(bytes))
	return slices.MaxFunc(codecs, func(a, b parquet.Codec) int { return cmp.Compare(bytes[a], bytes[b]) })
}

// codec is that of the file's largest chunk in its first row group.
func (in *input) codec() parquet.Codec {
	if len(in.RowGroups) == 0 || len(in.RowGroups[0].Chunks) == 0 {
		return format.Uncompressed
	}
	largest := slices.MaxFunc(in.RowGroups[0].Chunks, func(a, b parquet.Chunk) int { return cmp.Compare(a.Bytes, b.Bytes) })
	return largest.Codec
}
