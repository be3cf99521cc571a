// Package logpath translates between the URIs in the log and the names of files.
package logpath

import (
	"bytes"
	"fmt"
	"path"
	"strconv"
	"strings"

	"github.com/maintainer/maintainer/internal/store/address"
)

// Decode undoes percent-encoding, once. A percent sign that begins no escape
// stands for itself, as some writers leave it.
func Decode(uri string) string {
	if !strings.Contains(uri, "%") {
		return uri
	}
	name := make([]byte, 0, len(uri))
	for i := 0; i < len(uri); i++ {
		if uri[i] == '%' && i+2 < len(uri) {
			if c, err := strconv.ParseUint(uri[i+1:i+3], 16, 8); err == nil {
				name = append(name, byte(c))
				i += 2
				continue
			}
		}
		name = append(name, uri[i])
	}
	return string(name)
}

// Encode spells a file's name as a relative URI. It escapes no more than
// delta-rs does, which respells a path when it removes the file and then matches
// by spelling: any other escape would keep that file's old rows alive.
func Encode(name string) string {
	return escape(name, func(c byte) bool {
		return !isLetter(c) && !isDigit(c) && !strings.ContainsRune("-_.~/=!$&'()+,;@", rune(c))
	})
}

// PartitionFolder names one level of a partition's folder as Hive and Spark do.
// An empty value is null.
func PartitionFolder(column, value string) string {
	hiveEscapes := func(c byte) bool { return c < ' ' || strings.IndexByte("\"#%'*/:=?\\\x7f{[]^", c) >= 0 }
	if value == "" {
		value = "__HIVE_DEFAULT_PARTITION__"
	}
	return escape(column, hiveEscapes) + "=" + escape(value, hiveEscapes)
}

func escape(text string, needsEscape func(byte) bool) string {
	var out []byte
	for _, c := range []byte(text) {
		if needsEscape(c) {
			out = fmt.Appendf(out, "%%%02X", c)
		} else {
			out = append(out, c)
		}
	}
	return string(out)
}

func isLetter(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' }
func isDigit(c byte) bool  { return c >= '0' && c <= '9' }

// IsPlain reports that a URI is relative, and spells a file's name as it is.
func IsPlain(uri []byte) bool {
	if bytes.IndexByte(uri, '%') >= 0 || bytes.IndexByte(uri, ':') >= 0 {
		return false
	}
	for len(uri) > 0 {
		mayNeedCleaning := uri[0] == '/' || uri[0] == '.'
		if mayNeedCleaning {
			return false
		}
		slash := bytes.IndexByte(uri, '/')
		if slash < 0 {
			break
		}
		uri = uri[slash+1:]
	}
	return true
}

// Canonical decodes a URI, and gives one spelling to the several that an
// absolute local path has. Two actions with the same result name one file.
func Canonical(uri string) string {
	name := Decode(uri)
	if strings.HasPrefix(uri, "/") {
		return "file://" + name
	}
	if address.IsFileURI(uri) {
		// Hadoop writes file:/path, where others write file:///path.
		afterScheme := name[len("file:"):]
		if !strings.HasPrefix(afterScheme, "//") {
			return "file://" + afterScheme
		}
	}
	return name
}

// Resolve finds the file that a URI names in the table at root. Outside the
// table it returns the file's location, which is not percent-encoded.
func Resolve(root, uri string) (name string, inside bool) {
	root = strings.TrimSuffix(root, "/")
	name = Canonical(uri)
	isRelative := address.SchemeOf(uri) == "" && !strings.HasPrefix(uri, "/")
	if isRelative {
		name = path.Clean(name)
		leavesRoot := name == ".." || strings.HasPrefix(name, "../") || name[0] == '/'
		if !leavesRoot {
			return name, true
		}
		name = root + "/" + name
	}
	name = address.Clean(name)
	if relative, ok := strings.CutPrefix(name, root+"/"); ok {
		return relative, true
	}
	return name, false
}

// Split cuts a location from Resolve into its folder, spelt so that a store can
// be opened there, and its name.
func Split(location string) (folder, name string) {
	folder, name = path.Split(location)
	if local, ok := address.LocalPath(folder); ok {
		return address.FileURI(local), name
	}
	return strings.TrimSuffix(folder, "/"), name
}
