// Package rowset encodes and decodes the bitmap of a deletion vector, which Delta and Iceberg store alike.
package rowset

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/maintainer/maintainer/internal/parallel"
)

const (
	// PortableMagic begins a bitmap in the layout that engines write.
	PortableMagic = 1681511377

	// nativeMagic marks an earlier layout, which Spark still reads.
	nativeMagic = 1681511376
)

// ErrShort marks a vector that ends too early.
var ErrShort = errors.New("it is cut short")

// Parse reads a bitmap of 64-bit rows. Only the first 2^32 rows can be deleted,
// which is more than any engine puts in a file.
func Parse(data []byte) (_ *roaring.Bitmap, err error) {
	defer parallel.Recover(&err)
	if len(data) < 8 {
		return nil, ErrShort
	}
	var buckets uint64
	magic := binary.LittleEndian.Uint32(data)
	switch {
	case magic == PortableMagic && len(data) >= 12:
		buckets = binary.LittleEndian.Uint64(data[4:])
		data = data[12:]
	case magic == nativeMagic:
		buckets = uint64(binary.LittleEndian.Uint32(data[4:]))
		data = data[8:]
		if len(data) >= 4 {
			// This layout has a size where the other has the bucket's key, which is 0 for the first.
			data = append(make([]byte, 4), data[4:]...)
		}
	default:
		return nil, errors.New("it is in an unknown format")
	}
	deleted := roaring.New()
	switch {
	case buckets == 0:
		return deleted, nil
	case len(data) < 4:
		return nil, ErrShort
	case buckets > 1 || binary.LittleEndian.Uint32(data) != 0:
		return nil, errors.New("it deletes rows past the limit of 2^32 in a file")
	}
	if _, err := deleted.ReadFrom(bytes.NewReader(data[4:])); err != nil {
		return nil, fmt.Errorf("its bitmap is damaged: %w", err)
	}
	return rebuild(deleted)
}

// rebuild shows whether a bitmap's counts and order are true. The library's own
// check would also reject valid bitmaps that are not as small as they could be.
func rebuild(deleted *roaring.Bitmap) (*roaring.Bitmap, error) {
	rebuilt := roaring.New()
	rows := deleted.ManyIterator()
	buffer := make([]uint32, 4096)
	previous := int64(-1)
	for {
		batch := buffer[:rows.NextMany(buffer)]
		if len(batch) == 0 {
			break
		}
		for _, row := range batch {
			// A run that passes its container's end gives rows that a lookup does not find.
			if int64(row) <= previous || !deleted.Contains(row) {
				return nil, errors.New("its bitmap is damaged: its rows are out of order, or out of range")
			}
			previous = int64(row)
		}
		rebuilt.AddMany(batch)
	}
	if rebuilt.GetCardinality() != deleted.GetCardinality() {
		return nil, errors.New("its bitmap is damaged: its rows and their count disagree")
	}
	return rebuilt, nil
}

// FrameBytes is what the size before a stored bitmap and the checksum after it take.
const FrameBytes = 8

// AppendFramed appends a bitmap as a file stores it: in the portable layout, with a single bucket for the lowest 2^32 rows.
func AppendFramed(dst []byte, rows *roaring.Bitmap) ([]byte, error) {
	const buckets, bucketKey = 1, 0
	rows.RunOptimize()
	bitmap, err := rows.ToBytes()
	if err != nil {
		return nil, err
	}
	body := binary.LittleEndian.AppendUint32(nil, PortableMagic)
	body = binary.LittleEndian.AppendUint64(body, buckets)
	body = binary.LittleEndian.AppendUint32(body, bucketKey)
	body = append(body, bitmap...)

	dst = binary.BigEndian.AppendUint32(dst, uint32(len(body)))
	dst = append(dst, body...)
	return binary.BigEndian.AppendUint32(dst, crc32.ChecksumIEEE(body)), nil
}
