package secret

import (
	"bytes"
	"slices"
)

// maxHeldBytes bounds what a [Stream] holds back. It is many times the longest secret.
const maxHeldBytes = 1 << 20

// A Stream masks a text that arrives in chunks. It holds back only an ending that could be the start of a secret,
// so that each event of a streamed answer is passed on when it arrives.
type Stream struct {
	Masker Masker
	held   []byte
}

// Next takes a chunk, and returns the text that is ready. That may share memory with the chunk.
func (s *Stream) Next(chunk []byte, isLast bool) []byte {
	text := chunk
	if len(s.held) > 0 {
		text = append(s.held, chunk...)
	}
	found, end := s.Masker.find(text, maxLayers), len(text)
	if !isLast && len(s.Masker.needles) > 0 {
		end = s.Masker.runStart(text, len(text))
		end += s.Masker.possibleStart(text[end:], maxLayers)
		slices.SortFunc(found, func(a, b span) int { return b.start - a.start })
		for _, secret := range found {
			if secret.start < end && end < secret.end {
				end = secret.start
			}
		}
	}
	if len(text)-end > maxHeldBytes {
		end = len(text)
	}
	s.held = bytes.Clone(text[end:])
	return replace(text, end, found)
}

// possibleStart returns the offset of the longest ending of text that more bytes could turn into a secret.
func (m *Masker) possibleStart(text []byte, layersLeft int) int {
	start := len(text)
	for _, n := range m.needles {
		for at := max(0, len(text)-len(n.text)+1); at < start; at++ {
			if text[at] == n.text[0] && bytes.HasPrefix(n.text, text[at:]) {
				start = at
			}
		}
	}
	if layersLeft == 0 {
		return start
	}
	for _, e := range escapings {
		finished := e.finished(text)
		if plain, origins := e.decode(finished); plain != nil {
			start = min(start, origins.of(m.possibleStart(plain, layersLeft-1)))
		} else if len(finished) < len(text) {
			start = min(start, m.possibleStart(finished, layersLeft-1))
		}
	}
	return start
}
