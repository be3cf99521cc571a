package table

// Only one spelling of a UUID is read here, in lower case and with dashes,
// since a path must come back exactly as it was.

const (
	uuidBytes     = 16
	uuidTextBytes = 36
	hexDigits     = "0123456789abcdef"
	notHex        = 0xff
)

// uuidPlaces says where in the text each byte's two digits are.
var uuidPlaces = [uuidBytes]uint8{0, 2, 4, 6, 9, 11, 14, 16, 19, 21, 24, 26, 28, 30, 32, 34}

var hexValues = func() (values [256]byte) {
	for c := range values {
		values[c] = notHex
	}
	for value, digit := range []byte(hexDigits) {
		values[digit] = byte(value)
	}
	return values
}()

// hasUUIDDashes reports whether text begins with something of a UUID's shape.
func hasUUIDDashes(text []byte) bool {
	return len(text) >= uuidTextBytes && text[8] == '-' && text[13] == '-' && text[18] == '-' && text[23] == '-'
}

// parseUUID reads the start of a text that has the dashes.
func parseUUID(text []byte) (id [uuidBytes]byte, ok bool) {
	var seen byte
	for i, at := range uuidPlaces {
		high, low := hexValues[text[at]], hexValues[text[at+1]]
		id[i] = high<<4 | low
		seen |= high | low
	}
	return id, seen != notHex
}

func appendUUID(dst []byte, id [uuidBytes]byte) []byte {
	dst = append(dst, "00000000-0000-0000-0000-000000000000"...)
	text := dst[len(dst)-uuidTextBytes:]
	for i, at := range uuidPlaces {
		text[at] = hexDigits[id[i]>>4]
		text[at+1] = hexDigits[id[i]&0xf]
	}
	return dst
}
