package querylog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/maintainer/maintainer/internal/text/units"
)

// maxBlockBytes is the most that a damaged or hostile file can make a decompressor hold.
const maxBlockBytes = 32 * units.MiB

var errDamaged = errors.New("its compressed data is damaged")

// unreadable has the files that people bring and we cannot read, by their first bytes.
var unreadable = map[string]string{
	"PK\x03\x04":       "it is a zip archive or a workbook; unpack it, or save it as CSV",
	"\xd0\xcf\x11\xe0": "it is a workbook; save it as CSV",
	"PAR1":             "it is Parquet; export the history as CSV or JSON lines",
	"ZV\x01":           "it is compressed with LZF; set spark.eventLog.compression.codec to zstd, lz4 or snappy",
}

// decompress goes by a file's first bytes. It returns nil for a file that is not compressed.
func (r *fileReader) decompress(start []byte, stored io.Reader) (io.Reader, error) {
	has := func(magic string) bool { return bytes.HasPrefix(start, []byte(magic)) }
	for magic, why := range unreadable {
		if has(magic) {
			return nil, errors.New(why)
		}
	}
	switch {
	case has("\x28\xb5\x2f\xfd"):
		return r.zstd, r.zstd.Reset(stored)
	case has("\x1f\x8b"):
		return gzip.NewReader(stored)
	case has("LZ4Block"):
		return &blockReader{input: stored, nextBlock: nextLZ4Block}, nil
	case has(snappyMagic):
		return &blockReader{input: stored, nextBlock: nextSnappyBlock}, nil
	default:
		return nil, nil
	}
}

func newZstd() *zstd.Decoder {
	// These options are valid.
	decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(maxBlockBytes))
	return decoder
}

// A blockReader reads the streams of Java's LZ4 and Snappy libraries, whose framing is their own.
type blockReader struct {
	input     io.Reader
	nextBlock func(io.Reader) ([]byte, error)
	block     []byte
}

func (b *blockReader) Read(dst []byte) (_ int, err error) {
	for len(b.block) == 0 {
		b.block, err = b.nextBlock(b.input)
		if err != nil {
			return 0, err
		}
	}
	n := copy(dst, b.block)
	b.block = b.block[n:]
	return n, nil
}

func readBytes(input io.Reader, count uint32) ([]byte, error) {
	if count > maxBlockBytes {
		return nil, errDamaged
	}
	data := make([]byte, count)
	if _, err := io.ReadFull(input, data); err != nil {
		return nil, err
	}
	return data, nil
}

func nextLZ4Block(input io.Reader) ([]byte, error) {
	const storedAsIs = 0x10
	var header struct {
		Magic                             [8]byte
		Method                            byte
		StoredBytes, PlainBytes, Checksum uint32
	}
	if err := binary.Read(input, binary.LittleEndian, &header); err != nil {
		return nil, err
	}
	if string(header.Magic[:]) != "LZ4Block" || header.PlainBytes > maxBlockBytes {
		return nil, errDamaged
	}
	stored, err := readBytes(input, header.StoredBytes)
	if err != nil || header.Method&0xf0 == storedAsIs {
		return stored, err
	}
	plain := make([]byte, header.PlainBytes)
	if _, err := lz4.UncompressBlock(stored, plain); err != nil {
		return nil, errDamaged
	}
	return plain, nil
}

const snappyMagic = "\x82SNAPPY\x00"

// nextSnappyBlock returns no bytes for the stream's header, which comes again where streams were joined.
func nextSnappyBlock(input io.Reader) ([]byte, error) {
	const headerBytes, lengthBytes = 16, 4
	length, err := readBytes(input, lengthBytes)
	if err != nil {
		return nil, err
	}
	if string(length) == snappyMagic[:lengthBytes] {
		_, err := readBytes(input, headerBytes-lengthBytes)
		return nil, err
	}
	stored, err := readBytes(input, binary.BigEndian.Uint32(length))
	if err != nil {
		return nil, err
	}
	if size, err := snappy.DecodedLen(stored); err != nil || size > maxBlockBytes {
		return nil, errDamaged
	}
	plain, err := snappy.Decode(nil, stored)
	if err != nil {
		return nil, errDamaged
	}
	return plain, nil
}
