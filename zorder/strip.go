package zorder

import (
	"slices"

	"github.com/maintainer/maintainer/internal/parquet"
)

// Ids and paths often have one length and begin alike. They are spilled as one
// prefix and their endings, which is several times as fast as a compressor, and smaller.

const (
	// The prefix follows its own size and that of a value, in a byte each.
	stripHeaderBytes = 2

	// An ending is moved as so many bytes whatever its size, since the next one overwrites the surplus.
	maxEndingBytes = 16
)

// appendStripped returns false, and dst as it was, unless the byte arrays have one length and differ only in a short ending.
func appendStripped(dst []byte, values *parquet.Values) ([]byte, bool) {
	data := values.Plain()
	stride := values.ShortStride()
	if stride == 0 {
		return dst, false
	}
	least := stride - min(maxEndingBytes, stride/2)
	prefix := data[:stride]
	for at := stride; at < len(data) && len(prefix) >= least; at += stride {
		if string(data[at:at+len(prefix)]) != string(prefix) {
			prefix = parquet.SharedPrefix(prefix, data[at:])
		}
	}
	if len(prefix) < least {
		return dst, false
	}
	dst = append(dst, byte(len(prefix)), byte(stride))
	dst = append(dst, prefix...)

	ending := stride - len(prefix)
	to := len(dst)
	dst = slices.Grow(dst, ending*values.Len()+maxEndingBytes)
	dst = dst[:cap(dst)]
	for from := len(prefix); from < len(data); from += stride {
		if from+maxEndingBytes <= len(data) {
			*(*[maxEndingBytes]byte)(dst[to:]) = [maxEndingBytes]byte(data[from:])
		} else {
			copy(dst[to:], data[from:from+ending])
		}
		to += ending
	}
	return dst[:to], true
}

// restoreStripped is the reverse of appendStripped, in the memory of dst.
func restoreStripped(dst, stored []byte, count int) []byte {
	prefix := stored[stripHeaderBytes:][:stored[0]]
	stride := int(stored[1])
	endings := stored[stripHeaderBytes+len(prefix):]
	ending := stride - len(prefix)

	dst = resize(dst, count*stride+maxEndingBytes)
	for to, from := 0, 0; to < count*stride; to, from = to+stride, from+ending {
		copy(dst[to:], prefix)
		if from+maxEndingBytes <= len(endings) {
			*(*[maxEndingBytes]byte)(dst[to+len(prefix):]) = [maxEndingBytes]byte(endings[from:])
		} else {
			copy(dst[to+len(prefix):], endings[from:from+ending])
		}
	}
	return dst[:count*stride]
}
