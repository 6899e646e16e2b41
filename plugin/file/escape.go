package file

import (
	"net/url"
	"strings"
)

// hiveNull names the folder of NULL.
const hiveNull = "__HIVE_DEFAULT_PARTITION__"

// appendEscapedName appends text as Hive escapes it, and so as one harmless element of a path.
func appendEscapedName(dst, text []byte) []byte {
	for i, c := range text {
		if c < ' ' || c == 0x7F || strings.IndexByte(`"#%'*/:=?\{[]^<>|`, c) >= 0 || i == 0 && string(text) == hiveNull {
			dst = append(dst, '%', "0123456789ABCDEF"[c>>4], "0123456789ABCDEF"[c&15])
		} else {
			dst = append(dst, c)
		}
	}
	return dst
}

// escapeName is appendEscapedName for the start of an element, where a dot would hide it.
func escapeName(name string) string {
	escaped := string(appendEscapedName(nil, []byte(name)))
	if rest, hidden := strings.CutPrefix(escaped, "."); hidden {
		return "%2E" + rest
	}
	return escaped
}

func unescapeName(name string) string {
	if plain, err := url.PathUnescape(name); err == nil {
		return plain
	}
	return name
}
