// Package secret provides an app's secrets to the host, and masks their values in text, even if they are encoded.
package secret

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/tierhost/tierhost/records/canon"
)

const (
	// MinBytes is the minimum length of a masked value. A shorter one would match too much unrelated text.
	MinBytes = 8
	// maxLayers is how many nested layers of escaping are decoded. An example of two is a URL within JSON.
	maxLayers = 3
)

// A Masker replaces the values of a set of secrets with markers. The zero value masks nothing.
type Masker struct {
	needles []needle
	// alphabet has the bytes of the needles and of escapes. However a secret is escaped, it consists of these.
	alphabet [256]bool
}

type needle struct {
	text []byte
	name string
}

// A span is the range of a text that contains the secret called name.
type span struct {
	start, end int
	name       string
}

// Marker returns the text that replaces a secret.
func Marker(name string) string { return "[masked:" + name + "]" }

// NewMasker returns a masker for the values that are at least MinBytes long, and for those named in always.
func NewMasker(values map[string]string, always ...string) (m Masker) {
	for name, value := range values {
		if len(value) < MinBytes && !slices.Contains(always, name) {
			continue
		}
		// These are the forms in which the host sends the value: in a header, a form, a URL and JSON.
		inForm, quoted := url.QueryEscape(value), canon.AppendString(nil, value)
		sent := []string{
			value, strings.TrimSpace(value), inForm, strings.ReplaceAll(inForm, "+", "%20"),
			string(quoted[1 : len(quoted)-1]),
		}
		forms := []string{value, strings.TrimSpace(value), strings.ReplaceAll(value, " ", "+")}
		for _, form := range slices.Compact(sent) {
			forms = slices.Concat(forms, base64Forms(base64.StdEncoding, form), base64Forms(base64.URLEncoding, form))
		}
		slices.Sort(forms)
		for _, form := range slices.Compact(forms) {
			if form != "" {
				m.add(needle{[]byte(form), name})
			}
		}
	}
	return m
}

func (m *Masker) add(n needle) {
	m.needles = append(m.needles, n)
	for _, b := range append([]byte(escapeAlphabet), n.text...) {
		m.alphabet[b] = true
	}
}

// runStart returns where the run of the alphabet's bytes that ends at an offset begins.
func (m *Masker) runStart(text []byte, end int) int {
	for end > 0 && m.alphabet[text[end-1]] {
		end--
	}
	return end
}

// With returns a masker that also masks one more value, however short it is.
func (m Masker) With(name, value string) Masker {
	m.needles = slices.Clip(m.needles)
	for _, n := range NewMasker(map[string]string{name: value}, name).needles {
		m.add(n)
	}
	return m
}

// base64Forms returns the ways in which value can appear in base64. Besides its own encoding, it can be part of a
// longer input, at any of three alignments. For each of those, the result has the characters that do not depend on
// the surrounding bytes.
func base64Forms(encoding *base64.Encoding, value string) []string {
	whole := encoding.EncodeToString([]byte(value))
	forms := []string{whole, strings.TrimRight(whole, "=")}
	for offset := 0; offset < 3 && len(value) > 3; offset++ {
		shifted := encoding.EncodeToString(append(make([]byte, offset), value...))
		forms = append(forms, shifted[(8*offset+5)/6:8*(offset+len(value))/6])
	}
	return forms
}

func (m *Masker) find(text []byte, layersLeft int) (found []span) {
	for _, n := range m.needles {
		for from := 0; ; {
			at := bytes.Index(text[from:], n.text)
			if at < 0 {
				break
			}
			from += at + len(n.text)
			found = append(found, span{from - len(n.text), from, n.name})
		}
	}
	if layersLeft == 0 || len(m.needles) == 0 {
		return found
	}
	for _, e := range escapings {
		// Only the runs around escapes are decoded, which in binary data are few and short.
		for end := 0; ; {
			skipped := bytes.IndexByte(text[end:], e.lead)
			if skipped < 0 {
				break
			}
			start := m.runStart(text, end+skipped)
			for end += skipped; end < len(text) && m.alphabet[text[end]]; {
				end++
			}
			if plain, origins := e.decode(text[start:end]); plain != nil {
				for _, s := range m.find(plain, layersLeft-1) {
					found = append(found, span{start + origins.of(s.start), start + origins.of(s.end), s.name})
				}
			}
		}
	}
	return found
}

// Prefix returns text[:end] with secrets masked, including any that starts before end and extends past it.
func (m Masker) Prefix(text []byte, end int) []byte {
	return replace(text, end, m.find(text, maxLayers))
}

// replace returns text[:end] with a marker in place of each span.
func replace(text []byte, end int, found []span) []byte {
	if len(found) == 0 {
		return text[:end]
	}
	slices.SortFunc(found, func(a, b span) int {
		return cmp.Or(a.start-b.start, b.end-a.end, strings.Compare(a.name, b.name))
	})
	var masked []byte
	done := 0
	for _, s := range found {
		if s.start >= done && s.start < end {
			masked = append(append(masked, text[done:s.start]...), Marker(s.name)...)
		} else if s.start >= end {
			break
		}
		done = max(done, s.end)
	}
	return append(masked, text[min(done, end):end]...)
}

// Text returns text with its secrets masked.
func (m Masker) Text(text string) string { return string(m.Prefix([]byte(text), len(text))) }

var stringOrNumber = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*`)

// JSON masks a JSON text, and leaves it valid.
func (m Masker) JSON(text []byte) []byte {
	if len(m.find(text, maxLayers)) == 0 {
		return text
	}
	return stringOrNumber.ReplaceAllFunc(text, func(token []byte) []byte {
		plain := token
		if token[0] == '"' {
			plain, _ = jsonEscaping.decode(token[1 : len(token)-1])
			if plain == nil {
				plain = token[1 : len(token)-1]
			}
		}
		if masked := m.Prefix(plain, len(plain)); !bytes.Equal(masked, plain) {
			return canon.AppendString(nil, strings.ToValidUTF8(string(masked), "\uFFFD"))
		}
		return token
	})
}
