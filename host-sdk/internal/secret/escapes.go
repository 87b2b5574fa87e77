package secret

import (
	"bytes"
	"encoding/hex"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// An escaping is a scheme of escape sequences, such as percent-encoding. Encoders differ in which characters they
// escape, so the masker decodes the text instead of searching for every encoding of a value.
type escaping struct {
	lead byte
	// read decodes the escape at the start of text, and appends the result to plain. It returns size 0 if there is no
	// valid escape.
	read func(plain, text []byte) (extended []byte, size int)
}

var (
	jsonEscaping = escaping{'\\', readBackslash}
	escapings    = []escaping{{'%', readPercent}, jsonEscaping}
)

// decode replaces the escapes in text. origins holds the offset in text of each decoded byte, followed by len(text).
// Both results are nil if text has no escapes.
func (e escaping) decode(text []byte) (plain []byte, origins []int32) {
	if bytes.IndexByte(text, e.lead) < 0 {
		return nil, nil
	}
	plain, origins = make([]byte, 0, len(text)), make([]int32, 0, len(text)+1)
	for at := 0; at < len(text); {
		size := 0
		if text[at] == e.lead {
			plain, size = e.read(plain, text[at:])
		}
		if size == 0 {
			plain, size = append(plain, text[at]), 1
		}
		for len(origins) < len(plain) {
			origins = append(origins, int32(at))
		}
		at += size
	}
	if len(plain) == len(text) {
		return nil, nil
	}
	return plain, append(origins, int32(len(text)))
}

func readPercent(plain, text []byte) ([]byte, int) {
	var b [1]byte
	if len(text) < 3 || !readHex(b[:], text[1:3]) {
		return plain, 0
	}
	return append(plain, b[0]), 3
}

func readBackslash(plain, text []byte) ([]byte, int) {
	if first, ok := readCodeUnit(text); ok {
		if second, ok := readCodeUnit(text[6:]); ok && utf16.DecodeRune(first, second) != utf8.RuneError {
			return utf8.AppendRune(plain, utf16.DecodeRune(first, second)), 12
		}
		return utf8.AppendRune(plain, first), 6
	}
	if len(text) > 1 {
		if i := strings.IndexByte(`"\/bfnrt`, text[1]); i >= 0 {
			return append(plain, "\"\\/\b\f\n\r\t"[i]), 2
		}
	}
	return plain, 0
}

func readCodeUnit(text []byte) (rune, bool) {
	var b [2]byte
	ok := len(text) >= 6 && text[0] == '\\' && text[1] == 'u' && readHex(b[:], text[2:6])
	return rune(b[0])<<8 | rune(b[1]), ok
}

func readHex(into, digits []byte) bool {
	_, err := hex.Decode(into, digits)
	return err == nil
}
