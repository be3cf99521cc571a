package parquet

import (
	"errors"

	"github.com/parquet-go/parquet-go/format"
)

// A method is one way to make a codec's output. Readers cannot tell them apart.
type method uint8

const (
	fastestLevel method = iota
	defaultLevel
	higherLevel

	// The others are only for zstd, and search for no matches.
	huffmanOnly
	previousValue

	// uniformValues falls back on previousValue, for a page whose values turn out to have no bytes in common.
	uniformValues

	// sameLowBytes is for doubles.
	sameLowBytes
)

// A pageForm is how a page's values are encoded and then compressed.
type pageForm struct {
	encoding format.Encoding

	// isAligned means that packed numbers have an alignedWidth.
	isAligned bool

	// sharesPrefixes is for DELTA_BYTE_ARRAY. Unsorted values compress better whole.
	sharesPrefixes bool
	method         method
}

// A pageBody is a page before compression.
type pageBody struct {
	data []byte

	// valuesAt is where the bytes begin that are unlike the levels and lengths before them.
	valuesAt int
}

// A pageEncoder makes pages of vectors, keeping its memory between them. Its zero value is ready.
type pageEncoder struct {
	packer Packer
	deltas deltaWriter
	data   []byte

	// sample is for trials.
	sample Vector
}

// encode returns a body that is valid until its next call. The form must be RLEDictionary exactly if the vector has a dictionary.
func (e *pageEncoder) encode(v *Vector, leaf *Node, codec Codec, form pageForm) pageBody {
	e.packer.HasLongRuns = codec == format.Zstd
	data := e.packer.appendAllLevels(e.data[:0], v, leaf)
	valuesAt := len(data)
	switch {
	case form.encoding == format.RLEDictionary:
		data = e.packer.appendIndexes(data, v, form.isAligned)
	case form.encoding == format.DeltaBinaryPacked && v.Values.Width == 4:
		data = appendDeltas(data, As[int32](v.Values.Data), form.isAligned)
	case form.encoding == format.DeltaBinaryPacked:
		data = appendDeltas(data, As[int64](v.Values.Data), form.isAligned)
	case form.encoding == format.DeltaByteArray:
		data = e.deltas.appendLengths(data, &v.Values, form.sharesPrefixes, form.isAligned)
		valuesAt = len(data)
		data = e.deltas.appendSuffixes(data, &v.Values)
	case leaf.Type.Physical == format.Boolean:
		data = appendBooleans(data, v.Values.Data)
	default:
		data = append(data, v.Values.Plain()...)
	}
	e.data = data
	return pageBody{data: data, valuesAt: valuesAt}
}

func appendBooleans(dst, values []byte) []byte {
	whole := len(values) &^ (groupValues - 1)
	dst = appendPackedLevels(dst, values[:whole], 1)
	if whole < len(values) {
		var last [groupValues]byte
		copy(last[:], values[whole:])
		dst = appendPackedLevels(dst, last[:], 1)
	}
	return dst
}

var errPageTooLarge = errors.New("a page would be over Parquet's limit of 2 GiB")

// compressBody returns bytes that are valid until the compressor's next call.
func (c *compressor) compressBody(codec Codec, by method, body pageBody, t Type) ([]byte, error) {
	if len(body.data) > maxPageBytes {
		return nil, errPageTooLarge
	}
	switch by {
	case huffmanOnly:
		c.out = c.frames.AppendHuffman(c.out[:0], body.data, body.valuesAt)
	case uniformValues:
		frame, isUniform := c.frames.AppendUniform(c.out[:0], body.data, body.valuesAt, t.Width())
		if !isUniform {
			return c.compressBody(codec, previousValue, body, t)
		}
		c.out = frame
	case sameLowBytes:
		c.out = c.frames.AppendByLowBytes(c.out[:0], body.data, body.valuesAt)
	case previousValue:
		c.out = c.frames.AppendByPrevious(c.out[:0], body.data, body.valuesAt, t.Width())
	default:
		return c.compressAt(by, codec, body.data)
	}
	return c.out, nil
}
