package parquet

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/parquet-go/bitpack/unsafecast"
)

// lengthBytes is the size of the length that PLAIN puts before a byte array.
const lengthBytes = 4

var errShortValues = errors.New("a page holds fewer values than it claims")

// Values is a sequence of values of one type, laid out as PLAIN lays them out,
// so that they pass from page to page by one copy. Booleans take a byte each.
type Values struct {
	// Width is the size of each value, or 0 for byte arrays.
	Width int

	// Data holds the values. Each byte array follows its length.
	Data []byte

	// Offsets says where in Data each byte array's length starts, and then
	// where the last one ends.
	Offsets []uint32
}

// Len is the number of values.
func (v *Values) Len() int {
	if v.Width > 0 {
		return len(v.Data) / v.Width
	}
	return max(len(v.Offsets)-1, 0)
}

// At returns one value.
func (v *Values) At(i int) []byte {
	if v.Width > 0 {
		return v.Data[i*v.Width : (i+1)*v.Width]
	}
	return v.Data[v.Offsets[i]+lengthBytes : v.Offsets[i+1]]
}

// longestFrom is the size of the longest value from the i-th on.
func (v *Values) longestFrom(i int) int {
	longest := v.Width
	for ; v.Width == 0 && i+1 < len(v.Offsets); i++ {
		longest = max(longest, int(v.Offsets[i+1]-v.Offsets[i])-lengthBytes)
	}
	return longest
}

// Plain returns the values' bytes.
func (v *Values) Plain() []byte {
	switch {
	case v.Width > 0:
		return v.Data
	case len(v.Offsets) == 0:
		return nil
	default:
		return v.Data[v.Offsets[0]:v.Offsets[len(v.Offsets)-1]]
	}
}

// Slice returns a view of some of the values.
func (v *Values) Slice(from, to int) Values {
	switch {
	case v.Width > 0:
		return Values{Width: v.Width, Data: v.Data[from*v.Width : to*v.Width]}
	case from == to:
		return Values{}
	default:
		return Values{Data: v.Data, Offsets: v.Offsets[from : to+1]}
	}
}

// Reset empties the values and keeps their memory.
func (v *Values) Reset(width int) {
	v.Width = width
	v.Data = v.Data[:0]
	v.Offsets = append(v.Offsets[:0], 0)
}

// Append adds one value.
func (v *Values) Append(value []byte) {
	if v.Width > 0 {
		v.Data = append(v.Data, value...)
		return
	}
	checkSize(len(v.Data) + lengthBytes + len(value))
	data := withRoom(v.Data, lengthBytes+len(value))
	v.Data = append(binary.LittleEndian.AppendUint32(data, uint32(len(value))), value...)
	v.Offsets = append(v.Offsets, uint32(len(v.Data)))
}

// AppendAll adds values of the same type.
func (v *Values) AppendAll(src *Values) {
	if v.Width == 0 && len(src.Offsets) > 0 {
		checkSize(len(v.Data) + len(src.Plain()))
		shift := uint32(len(v.Data)) - src.Offsets[0]
		at := len(v.Offsets)
		v.Offsets = extended(v.Offsets, len(src.Offsets)-1)
		ends := v.Offsets[at:]
		for i, end := range src.Offsets[1:] {
			ends[i] = end + shift
		}
	}
	v.Data = append(withRoom(v.Data, len(src.Plain())), src.Plain()...)
}

// AppendPicked adds the values of src at the given positions.
func (v *Values) AppendPicked(src *Values, picks []int32) {
	at := len(v.Data)
	switch v.Width {
	case 0:
		v.appendPickedArrays(src, picks)
	case 4:
		v.Data = extended(v.Data, 4*len(picks))
		pick(As[uint32](v.Data[at:]), As[uint32](src.Data), picks)
	case 8:
		v.Data = extended(v.Data, 8*len(picks))
		pick(As[uint64](v.Data[at:]), As[uint64](src.Data), picks)
	case 1:
		v.Data = extended(v.Data, len(picks))
		pick(v.Data[at:], src.Data, picks)
	default:
		for _, i := range picks {
			v.Data = append(v.Data, src.At(int(i))...)
		}
	}
}

// shortArray is how many bytes are copied whatever a value's length, since the next one overwrites the surplus.
const shortArray = 48

// copyShort moves 16 bytes at a time. For more, the compiler would go by way of the stack, in case the two overlap.
func copyShort(dst, src *[shortArray]byte) {
	*(*[16]byte)(dst[:]) = [16]byte(src[:])
	*(*[16]byte)(dst[16:]) = [16]byte(src[16:])
	*(*[16]byte)(dst[32:]) = [16]byte(src[32:])
}

// appendPickedArrays measures first and copies second: two tight loops miss
// the cache less often than one.
func (v *Values) appendPickedArrays(src *Values, picks []int32) {
	first := len(v.Offsets)
	offsets := src.Offsets
	data := src.Data
	v.Offsets = extended(v.Offsets, len(picks))
	ends := v.Offsets[first:]
	size := len(v.Data)
	for n, i := range picks {
		size += int(offsets[i+1] - offsets[i])
		ends[n] = uint32(size)
	}
	checkSize(size)
	at := uint32(len(v.Data))
	out := extended(v.Data, size-len(v.Data)+shortArray)
	for n, i := range picks {
		if n%touchAhead == 0 && len(data) > cachedBytes {
			touch(data, offsets, picks[n:min(n+touchAhead, len(picks))])
		}
		from := data[offsets[i]:]
		if ends[n]-at <= shortArray && len(from) >= shortArray {
			copyShort((*[shortArray]byte)(out[at:]), (*[shortArray]byte)(from))
		} else {
			copy(out[at:ends[n]], from)
		}
		at = ends[n]
	}
	v.Data = out[:size]
}

// ShortStride is the size that every byte array has with its length, or 0 if they differ or are over shortArray.
func (v *Values) ShortStride() int {
	if v.Width > 0 || v.Len() == 0 {
		return 0
	}
	stride := v.Offsets[1] - v.Offsets[0]
	if stride > shortArray || len(v.Plain()) != int(stride)*v.Len() {
		return 0
	}
	next := v.Offsets[0]
	for _, offset := range v.Offsets {
		if offset != next {
			return 0
		}
		next += stride
	}
	return int(stride)
}

// appendStrided is appendPickedArrays for data with a ShortStride, such as ids. It needs no offsets, and so misses the cache less often.
func (v *Values) appendStrided(data []byte, stride int, picks []int32) {
	at := len(v.Data)
	size := at + stride*len(picks)
	checkSize(size)
	first := len(v.Offsets)
	v.Offsets = extended(v.Offsets, len(picks))
	ends := v.Offsets[first:][:len(picks)]
	out := extended(v.Data, size-at+shortArray)
	for n, i := range picks {
		from := int(i) * stride
		if from+shortArray <= len(data) {
			copyShort((*[shortArray]byte)(out[at:at+shortArray]), (*[shortArray]byte)(data[from:from+shortArray]))
		} else {
			copy(out[at:at+stride], data[from:])
		}
		at += stride
		ends[n] = uint32(at)
	}
	v.Data = out[:size]
}

const (
	// cachedBytes is how much data is taken to be in the cache without a touch.
	cachedBytes = 256 << 10

	// touchAhead is how many values are touched at a time.
	touchAhead = 128
)

// touch brings byte arrays into the cache. Go has no prefetch, but a loop of
// loads alone waits for many of them at once, where one that copies cannot.
//
//go:noinline
func touch(data []byte, offsets []uint32, picks []int32) (sum byte) {
	for _, i := range picks {
		sum += data[offsets[i]] + data[offsets[i+1]-1]
	}
	return sum
}

var errTooLarge = errors.New("more than 4 GiB of one column's values in one batch")

// checkSize fails the job before an offset wraps round, and so points at another value.
func checkSize(size int) {
	if size > math.MaxUint32 {
		panic(errTooLarge)
	}
}

func pick[T any](dst, src []T, picks []int32) {
	dst = dst[:len(picks)]
	for n, i := range picks {
		dst[n] = src[i]
	}
}

// View makes v a view of the first n PLAIN values in data.
func (v *Values) View(width int, data []byte, n int) error {
	if n > len(data)/max(width, 1) {
		return errShortValues
	}
	v.Width = width
	if width > 0 {
		v.Data = data[:n*width]
		return nil
	}
	v.Offsets = resized(v.Offsets, n+1)
	done, at := findEqualArrays(v.Offsets[:n], data)
	offsets := v.Offsets[done:n]
	for i := range offsets {
		if at > len(data)-lengthBytes {
			return errShortValues
		}
		offsets[i] = uint32(at)
		at += lengthBytes + int(binary.LittleEndian.Uint32(data[at:]))
	}
	if at > len(data) {
		return errShortValues
	}
	v.Offsets[n] = uint32(at)
	v.Data = data[:at]
	return nil
}

// findEqualArrays fills in offsets for as long as the byte arrays have the first one's length,
// and returns how many did and where they end. It need not wait for a length to find the next.
func findEqualArrays(offsets []uint32, data []byte) (count, end int) {
	if len(data) < lengthBytes {
		return 0, 0
	}
	length := binary.LittleEndian.Uint32(data)
	for count < len(offsets) && end <= len(data)-lengthBytes && binary.LittleEndian.Uint32(data[end:]) == length {
		offsets[count] = uint32(end)
		end += lengthBytes + int(length)
		count++
	}
	return count, end
}

// As views bytes as numbers. Like PLAIN, every machine we build for is little-endian.
func As[T int32 | int64 | uint32 | uint64 | float32 | float64](data []byte) []T {
	return unsafecast.Slice[T](data)
}

// withRoom returns s with room for n more elements. It grows by larger steps
// than append, whose leftovers are four times the slice and too small to use again.
func withRoom[T any](s []T, n int) []T {
	if cap(s)-len(s) < n {
		return slices.Grow(s, max(n, len(s)/2, min(len(s), maxDoubledElements)))
	}
	return s
}

const maxDoubledElements = 256 << 10

// extended returns s with n more elements, whose contents are arbitrary.
func extended[T any](s []T, n int) []T { return withRoom(s, n)[:len(s)+n] }
