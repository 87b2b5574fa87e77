package worker

import (
	"context"
	"sync"
)

// Limits on the pieces of one stream that were sent to the worker and not acknowledged yet.
const (
	windowPieces = 64
	windowBytes  = 256 << 10 // A piece that is alone may be larger.
)

// A window is the flow control of one stream. It lets a harness read every frame as it comes, with bounded
// buffers, so a stream that the op is not reading never holds up the channel.
type window struct {
	mu       sync.Mutex
	sizes    []int // Of the unacknowledged pieces, oldest first.
	bytes    int   // Their sum.
	released chan struct{}
}

func newWindow() window { return window{released: make(chan struct{}, 1)} }

// reserve waits until there is room for a piece of that size, and takes it.
func (w *window) reserve(ctx context.Context, size int) error {
	for !w.tryReserve(size) {
		select {
		case <-w.released:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

func (w *window) tryReserve(size int) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.sizes) == windowPieces || len(w.sizes) > 0 && w.bytes+size > windowBytes {
		return false
	}
	w.sizes = append(w.sizes, size)
	w.bytes += size
	return true
}

// release frees the room of the oldest piece, if there is one.
func (w *window) release() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.sizes) == 0 {
		return
	}
	w.bytes -= w.sizes[0]
	w.sizes = w.sizes[1:]
	select {
	case w.released <- struct{}{}:
	default:
	}
}
