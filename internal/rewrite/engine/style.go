package engine

import "github.com/maintainer/maintainer/internal/parquet"

// style is what the bin's next pages may look like. Whoever reads the table reads
// the inputs too, so a delta encoding that one of them has is safe for the outputs.
func (b *Bin) style() parquet.Style {
	style := parquet.Style{Codec: b.codec, Effort: b.effort}
	switch {
	case b.effort == parquet.Fast || b.rules.OnlyV1Pages:
	case b.effort == parquet.Smallest || b.rules.AllowsDeltaEncodings:
		style.Deltas = parquet.DeltaEncodings
	default:
		style.Deltas = b.inputEncodings & parquet.DeltaEncodings
	}
	return style
}
