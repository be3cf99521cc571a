package engine

import (
	"context"
	"slices"

	"github.com/maintainer/maintainer/internal/parquet"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/internal/table/schema"
)

// AsksForSettings reports whether any file could be Outdated.
func (r *Rewriter) AsksForSettings() bool { return r.Compression != "" || len(r.bloom) > 0 }

// BloomColumns names the columns that get Bloom filters, by the policy or by the table's own word.
func (r *Rewriter) BloomColumns() string { return schema.List(r.bloom) }

// Outdated returns the files that lack the codec or a Bloom filter that a rewrite would give
// them. It reads only footers. A bad file is returned too, and the rewrite then names its fault.
func (r *Rewriter) Outdated(ctx context.Context, files []*table.File) (map[*table.File]bool, error) {
	return r.filesWhere(ctx, files, func(in *input, to *layout) (bool, error) {
		if r.lacksCodec(in) {
			return true, nil
		}
		for _, leaf := range to.Leaves {
			// A column that the file lacks would hold only nulls, and get no filter.
			from := &in.mapping.sources[leaf.Column]
			if !leaf.Bloom || !from.hasValues() {
				continue
			}
			if lacks, err := in.LacksBloomFilter(from.stored); lacks || err != nil {
				return lacks, err
			}
		}
		return false, nil
	})
}

func (r *Rewriter) lacksCodec(in *input) bool {
	if r.Compression == "" {
		return false
	}
	codec, _ := parquet.CodecByName(r.Compression)
	return slices.ContainsFunc(in.RowGroups, func(group parquet.RowGroup) bool {
		return group.Rows > 0 && slices.ContainsFunc(group.Chunks, func(chunk parquet.Chunk) bool { return chunk.Codec != codec })
	})
}
