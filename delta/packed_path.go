package delta

import "math"

// A packedPath leaves out the start and the end that a path shares with a
// model: as a rule its folder and its extension, which are half of it. Its
// first two bytes are their lengths.
type packedPath string

func appendPacked(dst, path []byte, model string) []byte {
	start, end := 0, 0
	for most := min(len(path), len(model), math.MaxUint8); start < most && path[start] == model[start]; {
		start++
	}
	for most := min(len(path)-start, len(model), math.MaxUint8); end < most && path[len(path)-1-end] == model[len(model)-1-end]; {
		end++
	}
	return append(append(dst, byte(start), byte(end)), path[start:len(path)-end]...)
}

func (p packedPath) parts(model string) (start, middle, end string) {
	return model[:p[0]], string(p[2:]), model[len(model)-int(p[1]):]
}

func (p packedPath) unpack(model string) string {
	start, middle, end := p.parts(model)
	return start + middle + end
}

func (p packedPath) appendTo(dst []byte, model string) []byte {
	start, middle, end := p.parts(model)
	return append(append(append(dst, start...), middle...), end...)
}
