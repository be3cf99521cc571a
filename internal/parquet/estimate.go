package parquet

import "github.com/parquet-go/parquet-go/format"

// An Estimator tells which of several orders of a column's rows compresses best.
// It leaves out the dictionary, which is the same for all. Its zero value is ready.
type Estimator struct {
	encoder pageEncoder
	plain   Vector
}

// Bytes tries only the cheapest forms that show what an order gains or loses.
func (e *Estimator) Bytes(v *Vector, leaf *Node, style Style) (int, error) {
	form := pageForm{encoding: format.Plain}
	if v.Dict != nil {
		form = pageForm{encoding: format.RLEDictionary, isAligned: true}
	}
	size, err := e.sizeIn(form, v, leaf, style.Codec)
	isInteger := leaf.Type.Physical == format.Int32 || leaf.Type.Physical == format.Int64
	if err != nil || !isInteger {
		return size, err
	}
	// Integers that grow with the rows are smaller without their dictionary.
	e.plain.Reset(leaf.Type.Width())
	e.plain.AppendPlain(v)
	form = pageForm{encoding: format.Plain}
	if style.Deltas.has(format.DeltaBinaryPacked) {
		form.encoding = format.DeltaBinaryPacked
	}
	without, err := e.sizeIn(form, &e.plain, leaf, style.Codec)
	return min(size, without), err
}

func (e *Estimator) sizeIn(form pageForm, v *Vector, leaf *Node, codec Codec) (int, error) {
	c := getCompressor()
	defer putCompressor(c)
	compressed, err := c.compress(codec, e.encoder.encode(v, leaf, codec, form).data)
	return len(compressed), err
}
