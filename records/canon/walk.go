package canon

import (
	"bytes"
	"iter"
)

// Kind is the type of a JSON value.
type Kind int

// The kinds. KindAbsent is the kind of empty input, which [Member] returns for a missing key.
const (
	KindAbsent Kind = iota
	KindNull
	KindBool
	KindNumber
	KindString
	KindArray
	KindObject
)

// KindOf returns the type of value.
func KindOf(value []byte) Kind {
	if len(value) == 0 {
		return KindAbsent
	}
	switch value[0] {
	case 'n':
		return KindNull
	case 't', 'f':
		return KindBool
	case '"':
		return KindString
	case '[':
		return KindArray
	case '{':
		return KindObject
	}
	return KindNumber
}

// IsNull reports whether value is null or absent.
func IsNull(value []byte) bool { return KindOf(value) <= KindNull }

// Elements yields the elements of an array, and nothing for any other value.
func Elements(array []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for at := 1; KindOf(array) == KindArray && at < len(array)-1; {
			end := valueEnd(array, at)
			if !yield(array[at:end:end]) {
				return
			}
			at = end + 1
		}
	}
}

// Members yields the decoded keys and the values of an object, in order, and nothing for any other value.
func Members(object []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func([]byte, []byte) bool) {
		for at := 1; KindOf(object) == KindObject && at < len(object)-1; {
			colon := stringEnd(object, at)
			end := valueEnd(object, colon+1)
			if !yield(unquote(object[at:colon]), object[colon+1:end:end]) {
				return
			}
			at = end + 1
		}
	}
}

// Member returns the value of key in an object, or nil if there is none.
func Member(object []byte, key string) []byte {
	for name, value := range Members(object) {
		if string(name) == key {
			return value
		}
		if string(name) > key {
			break
		}
	}
	return nil
}

// valueEnd returns the index of the comma or bracket that follows the value at text[at].
func valueEnd(text []byte, at int) int {
	for depth := 0; ; at++ {
		switch b := text[at]; {
		case b == '"':
			at = stringEnd(text, at) - 1
		case b == '[' || b == '{':
			depth++
		case depth == 0 && (b == ',' || b == ']' || b == '}'):
			return at
		case b == ']' || b == '}':
			depth--
		}
	}
}

// stringEnd returns the index of the byte after the string at text[at].
func stringEnd(text []byte, at int) int {
	for {
		at += 1 + bytes.IndexByte(text[at+1:], '"')
		backslashes := 0
		for text[at-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return at + 1
		}
	}
}
