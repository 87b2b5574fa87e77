// Package canon reads and writes JSON in the one form that tierhost stores and
// sends: compact, with keys in UTF-8 byte order, strings escaped as JavaScript
// escapes them, and numbers exactly as they were written.
//
// [Normalize] takes any text. The other functions take canonical text only.
package canon

import (
	"bytes"
	"fmt"
	"slices"
)

// An Error says why a text was refused, and where.
type Error struct {
	Offset int
	Reason string
}

func (e *Error) Error() string { return fmt.Sprintf("%s at byte %d", e.Reason, e.Offset+1) }

// Normalize returns the canonical form of one JSON value. Arrays and objects may
// nest maxDepth deep. If an object repeats a key, the last value is kept.
func Normalize(text []byte, maxDepth int) ([]byte, error) {
	n := normalizer{in: text, out: make([]byte, 0, len(text))}
	if err := n.value(maxDepth); err != nil {
		return nil, err
	}
	n.peek() // Skip trailing white space.
	if n.at < len(text) {
		return nil, n.unexpected("the end")
	}
	return n.out, nil
}

// A normalizer writes its output as it reads the input, without building a tree.
type normalizer struct {
	in      []byte
	at      int
	out     []byte
	members []member // The members of the objects that are still open, innermost last.
}

// A member holds a decoded key, and the range of its `"key":value` text in the output.
type member struct {
	key        []byte
	start, end int
}

func (n *normalizer) fail(reason string) error { return &Error{n.at, reason} }

func (n *normalizer) unexpected(wanted string) error {
	if n.at >= len(n.in) {
		return n.fail("expected " + wanted + " but the text ends")
	}
	return n.fail(fmt.Sprintf("expected %s but found %q", wanted, n.in[n.at:n.at+1]))
}

// peek skips white space and returns the next byte, or 0 at the end.
func (n *normalizer) peek() byte {
	for ; n.at < len(n.in); n.at++ {
		if b := n.in[n.at]; b != ' ' && b != '\n' && b != '\r' && b != '\t' {
			return b
		}
	}
	return 0
}

// accept copies b to the output if it is the next byte after white space, and reports whether it was.
func (n *normalizer) accept(b byte) bool {
	if n.peek() != b {
		return false
	}
	n.copy(1)
	return true
}

func (n *normalizer) copy(size int) {
	n.out = append(n.out, n.in[n.at:n.at+size]...)
	n.at += size
}

func (n *normalizer) value(depth int) error {
	switch b := n.peek(); {
	case (b == '[' || b == '{') && depth <= 0:
		return n.fail("arrays and objects nest deeper than limits.json_depth")
	case b == '[':
		return n.array(depth - 1)
	case b == '{':
		return n.object(depth - 1)
	case b == '"':
		return n.string()
	case b == '-' || isDigit(b):
		return n.number()
	}
	for _, word := range [...]string{"null", "true", "false"} {
		if bytes.HasPrefix(n.in[n.at:], []byte(word)) {
			n.copy(len(word))
			return nil
		}
	}
	return n.unexpected("a value")
}

func (n *normalizer) array(depth int) error {
	n.copy(1)
	for first := true; !n.accept(']'); first = false {
		if !first && !n.accept(',') {
			return n.unexpected(`"," or "]"`)
		}
		if err := n.value(depth); err != nil {
			return err
		}
	}
	return nil
}

func (n *normalizer) object(depth int) error {
	n.copy(1)
	base, sorted := len(n.members), true
	for n.peek() != '}' {
		if len(n.members) > base && !n.accept(',') {
			return n.unexpected(`"," or "}"`)
		}
		m, err := n.member(depth)
		if err != nil {
			return err
		}
		sorted = sorted && (len(n.members) == base || bytes.Compare(n.members[len(n.members)-1].key, m.key) < 0)
		n.members = append(n.members, m)
	}
	if !sorted {
		n.reorder(n.members[base:])
	}
	n.members = n.members[:base]
	n.copy(1)
	return nil
}

func (n *normalizer) member(depth int) (member, error) {
	if n.peek() != '"' {
		return member{}, n.unexpected("a key in double quotes")
	}
	m, keyStart := member{start: len(n.out)}, n.at
	if err := n.string(); err != nil {
		return m, err
	}
	m.key = unquote(n.in[keyStart:n.at])
	if !n.accept(':') {
		return m, n.unexpected(`":"`)
	}
	err := n.value(depth)
	m.end = len(n.out)
	return m, err
}

// reorder sorts the members at the end of the output by key, and keeps only the last of any duplicates.
func (n *normalizer) reorder(members []member) {
	start := members[0].start
	written := bytes.Clone(n.out[start:])
	slices.SortStableFunc(members, func(a, b member) int { return bytes.Compare(a.key, b.key) })
	n.out = n.out[:start]
	for i, m := range members {
		if i+1 == len(members) || !bytes.Equal(m.key, members[i+1].key) {
			n.out = append(append(n.out, written[m.start-start:m.end-start]...), ',')
		}
	}
	n.out = n.out[:len(n.out)-1]
}
