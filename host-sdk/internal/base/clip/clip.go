// Package clip keeps the start and the end of output that may have no end.
package clip

import (
	"fmt"
	"strings"
	"sync"
)

// A Buffer keeps at most its limit of what is written to it. It is safe for concurrent use.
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

// String returns what was kept as valid UTF-8, with a line in place of what was not.
func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	gap := ""
	if b.total > b.limit {
		gap = fmt.Sprintf("\n[... %d bytes left out ...]\n", b.total-b.limit)
	}
	return strings.ToValidUTF8(string(b.head)+gap+string(b.tail[max(0, len(b.tail)-b.tailLimit()):]), "\uFFFD")
}

// Total counts the bytes that were written.
func (b *Buffer) Total() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.total
}

// Kept counts the bytes that were not left out.
func (b *Buffer) Kept() int { return min(b.Total(), b.limit) }

// Cut reports whether anything was left out.
func (b *Buffer) Cut() bool { return b.Total() > b.limit }

// Text clips one string.
func Text(text string, limit int) string {
	b := New(limit)
	_, _ = b.Write([]byte(text))
	return b.String()
}
