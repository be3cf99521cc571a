package table

import "math"

// A PackedPath leaves out the start and the end that a path shares with a
// model. As a rule those are its folder and its extension, which are half of
// it. Most of the rest is a UUID, which it keeps in binary.
//
// Its first three bytes are the lengths of that start and that end, and the
// place of the UUID in what follows.
type PackedPath string

const (
	packedHeaderBytes = 3
	noUUID            = math.MaxUint8
)

// PackPath packs a path against a model.
func PackPath(path, model string) PackedPath {
	return PackedPath(appendPacked(nil, []byte(path), model))
}

func appendPacked(dst, path []byte, model string) []byte {
	start, end := sharedEnds(path, model)
	// A UUID may begin or end like the model's. Where most of it does, its text is the shorter form.
	first := max(start-uuidBytes, 0)
	last := min(len(path)-end-uuidBytes, start+noUUID-1)
	for at := first; at <= last; at++ {
		if !hasUUIDDashes(path[at:]) {
			continue
		}
		id, isUUID := parseUUID(path[at:])
		if !isUUID {
			continue
		}
		start = min(start, at)
		end = min(end, len(path)-at-uuidTextBytes)
		dst = append(dst, byte(start), byte(end), byte(at-start))
		dst = append(dst, path[start:at]...)
		dst = append(dst, id[:]...)
		return append(dst, path[at+uuidTextBytes:len(path)-end]...)
	}
	dst = append(dst, byte(start), byte(end), noUUID)
	return append(dst, path[start:len(path)-end]...)
}

// sharedEnds returns lengths that do not overlap in the path, and that each fit in a byte.
func sharedEnds(path []byte, model string) (start, end int) {
	// Comparing a word takes no longer than comparing a byte.
	const wordBytes = 8
	maxStart := min(len(path), len(model), math.MaxUint8)
	for start+wordBytes <= maxStart && string(path[start:start+wordBytes]) == model[start:start+wordBytes] {
		start += wordBytes
	}
	for start < maxStart && path[start] == model[start] {
		start++
	}
	maxEnd := min(len(path)-start, len(model), math.MaxUint8)
	for end+wordBytes <= maxEnd && string(path[len(path)-end-wordBytes:][:wordBytes]) == model[len(model)-end-wordBytes:][:wordBytes] {
		end += wordBytes
	}
	for end < maxEnd && path[len(path)-1-end] == model[len(model)-1-end] {
		end++
	}
	return start, end
}

// Unpack takes the model that the path was packed against.
func (p PackedPath) Unpack(model string) string {
	var room [usualPathBytes]byte
	return string(appendUnpacked(room[:0], []byte(p), model))
}

// usualPathBytes is the room on the stack in which a path is put together.
const usualPathBytes = 256

func appendUnpacked(dst, packed []byte, model string) []byte {
	start, end, uuidAt := int(packed[0]), int(packed[1]), int(packed[2])
	middle := packed[packedHeaderBytes:]
	dst = append(dst, model[:start]...)
	if uuidAt != noUUID {
		dst = append(dst, middle[:uuidAt]...)
		dst = appendUUID(dst, [uuidBytes]byte(middle[uuidAt:]))
		middle = middle[uuidAt+uuidBytes:]
	}
	dst = append(dst, middle...)
	return append(dst, model[len(model)-end:]...)
}
