package watch

import (
	"sync"

	"golang.org/x/sys/unix"

	"github.com/tierhost/tierhost/internal/inotify"
)

const gateEvents = unix.IN_MODIFY | unix.IN_ATTRIB | unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE |
	unix.IN_DELETE_SELF | unix.IN_MOVE_SELF

// maxGateReads bounds one drain of the queue.
const maxGateReads = 256

// A gate reports whether anything has happened in some folders, so that a large Set can skip most of its stamps.
// It never misses a finished save.
type gate struct {
	// Both fields are guarded by gates.mu.
	watches   []int32
	triggered bool
}

// gates is the inotify instance that all the gates of the process share. It is open while it has watches.
var gates = gateQueue{byWatch: map[int32]map[*gate]bool{}}

type gateQueue struct {
	mu      sync.Mutex
	fd      int
	byWatch map[int32]map[*gate]bool
}

// canCover reports whether every change to a file sends an event to its folder.
func (*gate) canCover(path string) bool { return kindOf(path) == regularFile }

// add starts to cover a folder, and reports whether it could.
func (g *gate) add(dir string) bool {
	if !isLocal(dir) {
		return false
	}
	gates.mu.Lock()
	defer gates.mu.Unlock()
	if len(gates.byWatch) == 0 {
		fd, err := inotify.Open()
		if err != nil {
			return false
		}
		gates.fd = fd
	}
	number, err := unix.InotifyAddWatch(gates.fd, dir, gateEvents)
	if err != nil {
		gates.closeIfUnused()
		return false
	}
	watch := int32(number)
	if gates.byWatch[watch] == nil {
		gates.byWatch[watch] = map[*gate]bool{}
	}
	if !gates.byWatch[watch][g] {
		gates.byWatch[watch][g] = true
		g.watches = append(g.watches, watch)
	}
	return true
}

// hadEvents reports whether anything has happened since the last call.
func (g *gate) hadEvents() bool {
	gates.mu.Lock()
	defer gates.mu.Unlock()
	if len(g.watches) > 0 && !inotify.Drain(gates.fd, maxGateReads, func(event inotify.Event) { gates.trigger(event.Watch) }) {
		for watch := range gates.byWatch {
			gates.trigger(watch)
		}
	}
	triggered := g.triggered
	g.triggered = false
	return triggered
}

// close may be called more than once.
func (g *gate) close() {
	gates.mu.Lock()
	defer gates.mu.Unlock()
	if len(g.watches) == 0 {
		return
	}
	for _, watch := range g.watches {
		delete(gates.byWatch[watch], g)
		if len(gates.byWatch[watch]) == 0 {
			delete(gates.byWatch, watch)
			_, _ = unix.InotifyRmWatch(gates.fd, uint32(watch)) // The kernel has removed that of a deleted folder.
		}
	}
	g.watches = nil
	gates.closeIfUnused()
}

func (q *gateQueue) trigger(watch int32) {
	for g := range q.byWatch[watch] {
		g.triggered = true
	}
}

func (q *gateQueue) closeIfUnused() {
	if len(q.byWatch) == 0 {
		go unix.Close(q.fd) //nolint:errcheck // The kernel takes milliseconds to close it, and a call may be waiting.
	}
}
