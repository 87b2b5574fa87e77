package canon

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// The escapes that JavaScript writes with a letter, and what they stand for.
const (
	escapeLetters = `"\bfnrt`
	escapeValues  = "\"\\\b\f\n\r\t"
)

func (n *normalizer) string() error {
	n.copy(1)
	for {
		plain := n.at
		for plain < len(n.in) && n.in[plain] >= ' ' && n.in[plain] != '"' && n.in[plain] != '\\' {
			plain++
		}
		if !utf8.Valid(n.in[n.at:plain]) {
			return n.fail("a string is not UTF-8")
		}
		n.copy(plain - n.at)
		switch {
		case n.at == len(n.in):
			return n.unexpected("a closing quote")
		case n.in[n.at] == '"':
			n.copy(1)
			return nil
		case n.in[n.at] != '\\':
			return n.fail("a string holds a control character that is not escaped")
		}
		r, size := readEscape(n.in[n.at:])
		if size == 0 {
			return n.fail("a string holds a bad escape")
		}
		n.out, n.at = appendRune(n.out, r), n.at+size
	}
}

// readEscape decodes the escape, or the surrogate pair of escapes, at the start of text. It returns size 0 if the
// escape is malformed.
func readEscape(text []byte) (r rune, size int) {
	if len(text) < 2 {
		return 0, 0
	}
	if i := strings.IndexByte(escapeLetters+"/", text[1]); i >= 0 {
		return rune((escapeValues + "/")[i]), 2
	}
	r, ok := readCodeUnit(text)
	if !ok {
		return 0, 0
	}
	if low, ok := readCodeUnit(text[6:]); ok {
		if pair := utf16.DecodeRune(r, low); pair != utf8.RuneError {
			return pair, 12
		}
	}
	return r, 6
}

func readCodeUnit(text []byte) (rune, bool) {
	if len(text) < 6 || text[0] != '\\' || text[1] != 'u' {
		return 0, false
	}
	unit, err := strconv.ParseUint(string(text[2:6]), 16, 16)
	return rune(unit), err == nil
}

func appendRune(out []byte, r rune) []byte {
	if i := strings.IndexRune(escapeValues, r); i >= 0 {
		return append(out, '\\', escapeLetters[i])
	}
	if r < ' ' || utf16.IsSurrogate(r) {
		return fmt.Appendf(out, `\u%04x`, r)
	}
	return utf8.AppendRune(out, r)
}

// AppendString appends text, which is UTF-8, as a JSON string.
func AppendString(out []byte, text string) []byte {
	out = append(out, '"')
	for _, r := range text {
		if r >= ' ' && r != '"' && r != '\\' {
			out = utf8.AppendRune(out, r)
		} else {
			out = appendRune(out, r)
		}
	}
	return append(out, '"')
}

// String decodes value. It reports false if value is not a string, or contains a lone surrogate.
func String(value []byte) (string, bool) {
	if KindOf(value) != KindString {
		return "", false
	}
	text := unquote(value)
	return string(text), utf8.Valid(text)
}

// unquote decodes a well-formed string. A lone surrogate is encoded in three bytes as if it were a valid code point,
// so that it stays distinct and has its own place in byte order.
func unquote(literal []byte) []byte {
	rest := literal[1 : len(literal)-1]
	var text []byte
	for {
		i := bytes.IndexByte(rest, '\\')
		if i < 0 && text == nil {
			return rest
		}
		if i < 0 {
			return append(text, rest...)
		}
		r, size := readEscape(rest[i:])
		text, rest = append(text, rest[:i]...), rest[i+size:]
		if utf16.IsSurrogate(r) {
			text = append(text, 0xE0|byte(r>>12), 0x80|byte(r>>6)&0x3F, 0x80|byte(r)&0x3F)
		} else {
			text = utf8.AppendRune(text, r)
		}
	}
}

// Storable reports whether value is free of U+0000 and of lone surrogates,
// neither of which PostgreSQL's jsonb can hold.
func Storable(value []byte) bool {
	for {
		i := bytes.IndexByte(value, '\\')
		if i < 0 {
			return true
		}
		r, size := readEscape(value[i:])
		if r == 0 || utf16.IsSurrogate(r) {
			return false
		}
		value = value[i+size:]
	}
}
