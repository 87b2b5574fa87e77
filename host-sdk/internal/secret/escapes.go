package secret

import (
	"bytes"
	"encoding/hex"
	"regexp"
	"slices"
	"sort"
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
	// unfinished matches the end of a text if more bytes could make it an escape, or change the one that it is.
	unfinished *regexp.Regexp
}

// escapeAlphabet has every byte that an escape can have.
const escapeAlphabet = `%\"/nrtuU0123456789abcdefABCDEF`

var (
	jsonEscaping = escaping{'\\', readBackslash, regexp.MustCompile(`(?i)(\\ud[89ab][0-9a-f]{2}\\?|\\+)(u[0-9a-f]{0,3})?$`)}
	escapings    = []escaping{{'%', readPercent, regexp.MustCompile(`(?i)%[0-9a-f]?$`)}, jsonEscaping}
)

// origins map the offsets in a decoded text back to the text. Each element is one escape.
type origins []struct{ plainStart, plainEnd, start, end int }

func (o origins) of(plainOffset int) int {
	next := sort.Search(len(o), func(i int) bool { return o[i].plainStart > plainOffset })
	if next == 0 {
		return plainOffset
	}
	escape := o[next-1]
	if plainOffset < escape.plainEnd {
		return escape.start
	}
	return escape.end + plainOffset - escape.plainEnd
}

// decode replaces the escapes in text. Both results are nil if it has none.
func (e escaping) decode(text []byte) (plain []byte, found origins) {
	copied := 0
	for at := 0; ; at++ {
		skipped := bytes.IndexByte(text[at:], e.lead)
		if skipped < 0 {
			break
		}
		at += skipped
		var buffer [utf8.UTFMax]byte
		decoded, size := e.read(buffer[:0], text[at:])
		if size == 0 {
			continue
		}
		plain = append(slices.Grow(plain, len(text)-len(plain)), text[copied:at]...)
		found = append(found, origins{{len(plain), len(plain) + len(decoded), at, at + size}}...)
		plain, copied, at = append(plain, decoded...), at+size, at+size-1
	}
	if found == nil {
		return nil, nil
	}
	return append(plain, text[copied:]...), found
}

// finished returns text without an escape that is unfinished at its end.
func (e escaping) finished(text []byte) []byte {
	const longest = 32 // Two \uXXXX, or a run of backslashes.
	tail := text[max(0, len(text)-longest):]
	if bytes.IndexByte(tail, e.lead) < 0 {
		return text
	}
	return text[:len(text)-len(e.unfinished.Find(tail))]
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
