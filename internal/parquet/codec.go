package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"

	"github.com/maintainer/maintainer/internal/parquet/zstdframe"
)

// A Codec compresses pages.
type Codec = format.CompressionCodec

var codecNames = map[Codec]string{
	format.Uncompressed: "none",
	format.Snappy:       "snappy",
	format.Gzip:         "gzip",
	format.Zstd:         "zstd",
	format.Lz4Raw:       "lz4_raw",
	format.Lz4:          "lz4",
	format.Brotli:       "brotli",
}

// CodecName is the codec's name in policies and file names.
func CodecName(codec Codec) string { return codecNames[codec] }

// CodecByName is the reverse of CodecName. It also knows "uncompressed".
func CodecByName(name string) (Codec, bool) {
	for codec, known := range codecNames {
		if name == known {
			return codec, true
		}
	}
	return format.Uncompressed, name == "uncompressed"
}

// decodeSlack is spare room behind a decompressed page, which lets the
// decompressors and bit unpackers use their wide loads and stores.
const decodeSlack = 64

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true))
})

// maxExpansion bounds what a codec can make of one byte, so that a damaged
// size fails before memory is set aside for it.
func maxExpansion(codec Codec) int {
	switch codec {
	case format.Snappy:
		return 32
	case format.Lz4, format.Lz4Raw:
		return 256
	case format.Gzip:
		return 1040
	case format.Zstd:
		return 1 << 15
	default:
		return 1 << 20
	}
}

func canExpand(codec Codec, from, to int) bool { return to/maxExpansion(codec) <= from }

// decompress returns the size bytes that src holds, in *buf unless they are stored raw.
func decompress(codec Codec, src []byte, size int, buf *[]byte) (data []byte, err error) {
	switch {
	case size == 0:
		return nil, nil
	case codec == format.Uncompressed:
		data = src
	case !canExpand(codec, len(src), size):
		return nil, fmt.Errorf("a page of %d bytes claims to hold %d", len(src), size)
	default:
		*buf = resized(*buf, size+decodeSlack)
		data, err = decompressInto(codec, (*buf)[:size], src)
		if err != nil {
			return nil, fmt.Errorf("decompress %s: %w", codec, err)
		}
	}
	if len(data) != size {
		return nil, fmt.Errorf("a page holds %d bytes and claims %d", len(data), size)
	}
	return data, nil
}

func decompressInto(codec Codec, dst, src []byte) ([]byte, error) {
	switch codec {
	case format.Snappy:
		if n, err := s2.DecodedLen(src); err != nil || n != len(dst) {
			return nil, s2.ErrCorrupt
		}
		return s2.Decode(dst, src)
	case format.Zstd:
		decoder, err := zstdDecoder()
		if err != nil {
			return nil, err
		}
		return decoder.DecodeAll(src, dst[:0])
	case format.Gzip:
		stream, err := gzip.NewReader(bytes.NewReader(src))
		if err != nil {
			return nil, err
		}
		return dst, readExactly(stream, dst)
	case format.Brotli:
		return dst, readExactly(brotli.NewReader(bytes.NewReader(src)), dst)
	case format.Lz4, format.Lz4Raw:
		// Writers disagree on whether LZ4 means Hadoop's frames or a bare block.
		if codec == format.Lz4 && decodeHadoopLz4(dst, src) {
			return dst, nil
		}
		n, err := lz4.UncompressBlock(src, dst)
		return dst[:max(n, 0)], err
	default:
		return nil, errors.ErrUnsupported
	}
}

// readExactly reads on to the stream's end, where its checksum is tested.
func readExactly(stream io.Reader, dst []byte) error {
	if _, err := io.ReadFull(stream, dst); err != nil {
		return err
	}
	extra, err := io.CopyN(io.Discard, stream, 1)
	if extra > 0 {
		return errors.New("more data than the header says")
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

// decodeHadoopLz4 reads frames that each give their size, then sized blocks.
func decodeHadoopLz4(dst, src []byte) bool {
	for len(src) >= 4 {
		frame := int(binary.BigEndian.Uint32(src))
		src = src[4:]
		if frame > len(dst) {
			return false
		}
		for frame > 0 {
			if len(src) < 4 || int(binary.BigEndian.Uint32(src)) > len(src)-4 {
				return false
			}
			end := 4 + int(binary.BigEndian.Uint32(src))
			n, err := lz4.UncompressBlock(src[4:end], dst[:frame])
			if err != nil {
				return false
			}
			src = src[end:]
			dst = dst[n:]
			frame -= n
		}
	}
	return len(src) == 0 && len(dst) == 0
}

// hadoopFrameBytes keeps a frame inside the buffer of Hadoop's decompressor.
const hadoopFrameBytes = 128 << 10

// compressor holds the codecs' working memory, which is costly to set up.
type compressor struct {
	zstd [higherLevel + 1]*zstd.Encoder
	gzip *gzip.Writer
	lz4  *lz4.Compressor
	out  []byte

	frames zstdframe.Encoder
}

// A pool alone would make more compressors than run at once, since it keeps one
// apart for each core, and would drop them at every other collection.
var (
	keptCompressors  = make(chan *compressor, runtime.GOMAXPROCS(0))
	spareCompressors = sync.Pool{New: func() any { return new(compressor) }}
)

func getCompressor() *compressor {
	select {
	case c := <-keptCompressors:
		return c
	default:
		return spareCompressors.Get().(*compressor)
	}
}

func putCompressor(c *compressor) {
	select {
	case keptCompressors <- c:
	default:
		spareCompressors.Put(c)
	}
}

// maxCompressedBytes is enough for any codec's output, even of random bytes.
func maxCompressedBytes(codec Codec, size int) int {
	if codec == format.Snappy {
		return max(s2.MaxEncodedLen(size), 0)
	}
	return size + size/64
}

var (
	zstdLevels   = [...]zstd.EncoderLevel{zstd.SpeedFastest, zstd.SpeedDefault, zstd.SpeedBetterCompression}
	snappyLevels = [...]func(dst, src []byte) []byte{s2.EncodeSnappy, s2.EncodeSnappyBetter, s2.EncodeSnappyBetter}
)

// compress returns bytes that are valid until its next call.
func (c *compressor) compress(codec Codec, src []byte) ([]byte, error) {
	return c.compressAt(fastestLevel, codec, src)
}

// compressAt heeds the level for zstd and Snappy.
func (c *compressor) compressAt(level method, codec Codec, src []byte) (_ []byte, err error) {
	switch codec {
	case format.Uncompressed:
		return src, nil
	case format.Snappy:
		c.out = snappyLevels[level](resized(c.out, maxCompressedBytes(codec, len(src))), src)
	case format.Zstd:
		return c.compressZstd(level, src)
	case format.Gzip:
		out := bytes.NewBuffer(c.out[:0])
		if c.gzip == nil {
			c.gzip = gzip.NewWriter(out)
		}
		c.gzip.Reset(out)
		err = writeAll(c.gzip, src)
		c.out = out.Bytes()
	case format.Brotli:
		out := bytes.NewBuffer(c.out[:0])
		err = writeAll(brotli.NewWriterLevel(out, 1), src)
		c.out = out.Bytes()
	case format.Lz4Raw:
		c.out, err = c.appendLz4(c.out[:0], src)
	case format.Lz4:
		c.out, err = c.appendHadoopLz4(c.out[:0], src)
	default:
		err = fmt.Errorf("compress with %s: %w", codec, errors.ErrUnsupported)
	}
	return c.out, err
}

func (c *compressor) compressZstd(level method, src []byte) (_ []byte, err error) {
	if c.zstd[level] == nil {
		c.zstd[level], err = zstd.NewWriter(nil,
			zstd.WithEncoderLevel(zstdLevels[level]),
			// Entropy-coding pages that have no matches makes numbers a fifth smaller.
			zstd.WithAllLitEntropyCompression(true),
			zstd.WithEncoderConcurrency(1),
			zstd.WithEncoderCRC(false),
			zstd.WithWindowSize(1<<20),
			zstd.WithZeroFrames(true))
		if err != nil {
			return nil, err
		}
	}
	c.out = c.zstd[level].EncodeAll(src, c.out[:0])
	return c.out, nil
}

// appendHadoopLz4 writes frames of one block, each after its plain and its compressed size.
func (c *compressor) appendHadoopLz4(dst, src []byte) (_ []byte, err error) {
	for frame := range slices.Chunk(src, hadoopFrameBytes) {
		dst = binary.BigEndian.AppendUint32(dst, uint32(len(frame)))
		// The compressed size is filled in below.
		dst = binary.BigEndian.AppendUint32(dst, 0)
		start := len(dst)
		dst, err = c.appendLz4(dst, frame)
		if err != nil {
			return dst, err
		}
		binary.BigEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
	}
	return dst, nil
}

func (c *compressor) appendLz4(dst, src []byte) ([]byte, error) {
	if c.lz4 == nil {
		c.lz4 = new(lz4.Compressor)
	}
	at := len(dst)
	dst = extended(dst, lz4.CompressBlockBound(len(src)))
	n, err := c.lz4.CompressBlock(src, dst[at:])
	return dst[:at+n], err
}

func writeAll(w io.WriteCloser, data []byte) error {
	_, err := w.Write(data)
	return errors.Join(err, w.Close())
}
