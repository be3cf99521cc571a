package parquet

import (
	"math"

	"github.com/parquet-go/parquet-go/format"
)

// A trial encodes and compresses a sample in each form that it may take. It
// goes by sizes and never by a clock, so a busy machine chooses as well as an idle one.

// trialTerms are what an effort spends on a trial, and asks of a slower form.
type trialTerms struct {
	// sampleBytes is about the most that is tried of a page.
	sampleBytes int

	// search is the level at which the codec looks for matches.
	search method

	// Each of these is the share that a form must save, for the time that it costs writers or readers.
	forSearch, forPreviousValue, forAlignment, forDeltas, forNoDictionary float64
}

var termsOf = [...]trialTerms{
	Balanced: {
		sampleBytes: 32 << 10, search: defaultLevel,
		forSearch: 0.04, forPreviousValue: 0.04, forAlignment: 0.03, forDeltas: 0.05, forNoDictionary: 0.05,
	},
	Smallest: {
		sampleBytes: 256 << 10, search: higherLevel,
		forSearch: 0.005, forPreviousValue: 0.002, forAlignment: 0.002, forDeltas: 0.01, forNoDictionary: 0.01,
	},
}

// A page under this size has too little to gain from a trial.
const leastTrialBytes = 512

// leastDeltaValues keeps the delta encodings from pages of a few values, where they save nothing.
// Iceberg 1.11's vectorized reader also fails on such a page of nulls alone.
const leastDeltaValues = miniblockValues

// A verdict is the best form for some entries.
type verdict struct {
	form pageForm

	// bytesPerEntry is what the sample took in that form, and sampled counts its entries.
	bytesPerEntry float64
	sampled       int
}

// A trial is about one column's pages.
type trial struct {
	Style
	leaf    *Node
	encoder *pageEncoder
}

// sampleStretches is how many places a sample is taken from, since rows often change as they go on.
const sampleStretches = 4

// sampleOf returns about as many entries as take sampleBytes, if all take the given bytes.
// With isPlain, their values are written out in full. The result is valid until the next call.
func (t trial) sampleOf(v *Vector, bytes int, isPlain bool) *Vector {
	sample := &t.encoder.sample
	sample.Reset(t.leaf.Type.Width())
	step := (v.Entries + sampleStretches - 1) / sampleStretches
	share := min(float64(termsOf[t.Effort].sampleBytes)/float64(max(bytes, 1)), 1)
	firstValue := 0
	for from := 0; from < v.Entries; from += step {
		end := min(from+step, v.Entries)
		to := from + max(int(share*float64(end-from)), 1)
		values := v.ValuesIn(from, to, t.leaf.Def)
		// Some values may be far longer than the others.
		if fitting := v.valuesThatFit(firstValue, values); fitting < values {
			to = v.entryOfValue(from, fitting, t.leaf.Def)
			values = fitting
		}
		var stretch Vector
		v.slice(&stretch, from, to, firstValue, firstValue+values)
		switch {
		case values == 1 && len(stretch.Value(0)) > batchBytes:
		case isPlain:
			sample.AppendPlain(&stretch)
		default:
			sample.AppendRaw(&stretch)
		}
		firstValue += v.ValuesIn(from, end, t.leaf.Def)
	}
	return sample
}

// best tries a sample of a page.
func (t trial) best(page *Vector) verdict {
	// An index is taken for about the bytes that it is packed in.
	const bytesPerIndex = 2
	bytes := len(page.Values.Plain()) + bytesPerIndex*len(page.Indexes) + len(page.Def)/8
	sample := t.sampleOf(page, bytes, false)
	if sample.Entries == 0 {
		// Its values are all too large to copy, and the next page gets a trial of its own.
		return verdict{form: t.untried(page)}
	}
	return t.bestFor(sample)
}

// bestFor passes over a form that fails to compress, since the page itself will then report it.
func (t trial) bestFor(sample *Vector) verdict {
	c := getCompressor()
	defer putCompressor(c)
	best := verdict{form: t.untried(sample), sampled: sample.Entries}
	leastCost := math.Inf(1)
	for i, form := range t.encodingsFor(sample) {
		body := t.encoder.encode(sample, t.leaf, t.Codec, form)
		if i == 0 && len(body.data) < leastTrialBytes {
			best.bytesPerEntry = float64(len(body.data)) / float64(max(sample.Entries, 1))
			return best
		}
		for _, form.method = range t.methodsFor(form) {
			compressed, err := c.compressBody(t.Codec, form.method, body, t.leaf.Type)
			cost := float64(len(compressed)) * t.handicap(form)
			if err == nil && cost < leastCost {
				leastCost = cost
				best.form = form
				best.bytesPerEntry = float64(len(compressed)) / float64(sample.Entries)
			}
		}
	}
	return best
}

// untried is a form that suits any page.
func (t trial) untried(page *Vector) pageForm {
	form := pageForm{encoding: format.Plain, method: termsOf[t.Effort].search}
	if page.Dict != nil {
		form.encoding = format.RLEDictionary
	}
	return form
}

// encodingsFor lists the forms to try, without their methods.
func (t trial) encodingsFor(sample *Vector) []pageForm {
	if sample.Dict != nil {
		forms := []pageForm{{encoding: format.RLEDictionary}}
		if width := widthOf(sample.Indexes); alignedWidth(width) != width {
			forms = append(forms, pageForm{encoding: format.RLEDictionary, isAligned: true})
		}
		return forms
	}
	var deltas []pageForm
	switch t.leaf.Type.Physical {
	case format.Int32, format.Int64:
		deltas = []pageForm{{encoding: format.DeltaBinaryPacked}}
	case format.ByteArray:
		deltas = []pageForm{{encoding: format.DeltaByteArray}, {encoding: format.DeltaByteArray, sharesPrefixes: true}}
	default:
	}
	forms := []pageForm{{encoding: format.Plain}}
	for _, form := range deltas {
		if t.Deltas.has(form.encoding) && sample.Count() >= leastDeltaValues {
			aligned := form
			aligned.isAligned = true
			forms = append(forms, form, aligned)
		}
	}
	return forms
}

func (t trial) methodsFor(form pageForm) []method {
	search := termsOf[t.Effort].search
	switch {
	case t.Codec == format.Snappy:
		return []method{fastestLevel, search}
	case t.Codec != format.Zstd:
		return []method{fastestLevel}
	case form.encoding == format.Plain && t.leaf.Type.Physical == format.Double:
		return []method{huffmanOnly, uniformValues, previousValue, sameLowBytes, search}
	case form.encoding == format.Plain && t.leaf.Type.Physical != format.Boolean:
		return []method{huffmanOnly, uniformValues, previousValue, search}
	default:
		return []method{huffmanOnly, search}
	}
}

// handicap is what a form's size is multiplied by before it is compared.
func (t trial) handicap(form pageForm) float64 {
	terms := &termsOf[t.Effort]
	handicap := 1.0
	if form.method == terms.search {
		handicap += terms.forSearch
	}
	if form.method == previousValue || form.method == sameLowBytes {
		handicap += terms.forPreviousValue
	}
	if form.isAligned {
		handicap += terms.forAlignment
	}
	if DeltaEncodings.has(form.encoding) {
		handicap += terms.forDeltas
	}
	return handicap
}
