// Package clip keeps the start and the end of output of unbounded length.
package clip

import (
	"fmt"
	"strings"
	"sync"
)

// A Buffer keeps a limited number of the bytes that are written to it. It is safe for concurrent use.
type Buffer struct {
	mu         sync.Mutex
	limit      int
	head, tail []byte
	total      int
}

// New returns a buffer that keeps limit bytes, half from each end.
func New(limit int) *Buffer { return &Buffer{limit: limit} }

func (b *Buffer) tailLimit() int { return b.limit - b.limit/2 }

// Write never fails.
func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.total += len(p)
	room := min(len(p), b.limit/2-len(b.head))
	b.head, b.tail = append(b.head, p[:room]...), append(b.tail, p[room:]...)
	// Trimming only at twice the limit keeps small writes cheap.
	if keep := b.tailLimit(); len(b.tail) > 2*keep {
		b.tail = append(b.tail[:0], b.tail[len(b.tail)-keep:]...)
	}
	return len(p), nil
}

// String returns what was kept as valid UTF-8, with a note in place of the omitted middle.
func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	gap := ""
	if b.total > b.limit {
		gap = fmt.Sprintf("\n[... %d bytes left out ...]\n", b.total-b.limit)
	}
	tail := b.tail[max(0, len(b.tail)-b.tailLimit()):]
	return strings.ToValidUTF8(string(b.head)+gap+string(tail), "\uFFFD")
}

// Total returns the number of bytes that were written.
func (b *Buffer) Total() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.total
}

// Kept returns the number of bytes that were kept.
func (b *Buffer) Kept() int { return min(b.Total(), b.limit) }

// Cut reports whether anything was omitted.
func (b *Buffer) Cut() bool { return b.Total() > b.limit }

// Text shortens a string in the same way as a [Buffer].
func Text(text string, limit int) string {
	b := New(limit)
	_, _ = b.Write([]byte(text))
	return b.String()
}
