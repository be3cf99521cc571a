package parquet

import "github.com/parquet-go/parquet-go/format"

// An Effort is how much time goes into making pages small.
type Effort uint8

const (
	// Fast tries nothing out: it keeps a dictionary until that grows large, and uses the codec's fastest level.
	Fast Effort = iota

	// Balanced tries samples, and takes a slower way only where that saves a few percent.
	Balanced

	// Smallest tries whole pages and a higher level, and takes nearly any saving.
	Smallest
)

// Encodings is a set, with a bit for each encoding.
type Encodings uint16

// DeltaEncodings are those that we write and some readers lack.
//
// DELTA_LENGTH_BYTE_ARRAY is never written, nor copied. Spark's vectorized reader cut
// its values at the wrong places until SPARK-52240, often without an error.
const DeltaEncodings Encodings = 1<<format.DeltaBinaryPacked | 1<<format.DeltaByteArray

// portableEncodings are those that every engine reads.
const portableEncodings Encodings = 1<<format.Plain | 1<<plainDictionary | 1<<format.RLE |
	1<<format.BitPacked | 1<<format.RLEDictionary

func (e Encodings) has(encoding format.Encoding) bool { return e&(1<<encoding) != 0 }

// list returns the encodings in the order of their numbers.
func (e Encodings) list() []format.Encoding {
	var all []format.Encoding
	for encoding := range format.ByteStreamSplit {
		if e.has(encoding) {
			all = append(all, encoding)
		}
	}
	return all
}

// A Style is what the pages of a file may look like.
type Style struct {
	Codec  Codec
	Effort Effort

	// Deltas are those of the DeltaEncodings that the file's readers know.
	Deltas Encodings
}
