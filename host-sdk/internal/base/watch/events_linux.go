package watch

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"

	"github.com/fsnotify/fsnotify"
)

// sharedHub serves every Watcher of the process, because a user may have only 128 inotify instances by default.
var sharedHub = newHub()

// A hub distributes the events of one fsnotify watcher. That is open only while there is something to watch.
type hub struct {
	// open and add are fields so that tests can simulate inotify's limits.
	open func() (*fsnotify.Watcher, error)
	add  func(*fsnotify.Watcher, string) error

	// updating serializes calls to fsnotify. dispatch must not need it, as fsnotify sends errors with its lock held.
	updating   sync.Mutex
	source     *fsnotify.Watcher
	dispatcher sync.WaitGroup
	watched    map[string]identity // The file that each path referred to when its watch was added.

	mu          sync.Mutex
	subscribers map[string]map[*subscription]bool // By watched path.
}

func newHub() *hub {
	return &hub{
		open: fsnotify.NewWatcher, add: (*fsnotify.Watcher).Add,
		watched: map[string]identity{}, subscribers: map[string]map[*subscription]bool{},
	}
}

// A subscription is one Watcher's share of a hub.
type subscription struct {
	hub  *hub
	hint func()
	plan *plan // Guarded by hub.mu.
}

func newSubscription(hint func()) *subscription {
	return &subscription{hub: sharedHub, hint: hint, plan: &plan{}}
}

// update subscribes to the paths of the sets instead of the previous ones, and reports whether events cover them all.
func (s *subscription) update(sets []*Set) (complete bool) {
	h, next := s.hub, newPlan(sets)
	complete = true
	for path := range next.targets {
		complete = complete && isLocal(path) // Elsewhere, only the changes made by this machine send events.
	}

	h.updating.Lock()
	defer h.updating.Unlock()
	// Remove first, because inotify would give a renamed folder the watch of its old path.
	for _, path := range h.replacePlan(s, next) {
		h.unwatch(path)
	}
	for path := range next.targets {
		if err := h.watch(path, s); errors.Is(err, fs.ErrNotExist) {
			s.hint() // The plan is already out of date.
		} else if err != nil && !errors.Is(err, fs.ErrPermission) { // A folder that is off limits is not worth polling.
			complete = false
		}
	}
	// An entry that appeared before its folder was watched has sent no event.
	if slices.ContainsFunc(next.absent, func(path string) bool { return kindOf(path) != missing }) {
		s.hint()
	}
	if len(h.watched) == 0 && h.source != nil {
		_ = h.source.Close() // The descriptor is released even if this fails.
		h.dispatcher.Wait()
		h.source = nil
	}
	return complete
}

// replacePlan returns the paths that no longer have a subscriber.
func (h *hub) replacePlan(s *subscription, next *plan) (unused []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for path := range next.targets {
		if h.subscribers[path] == nil {
			h.subscribers[path] = map[*subscription]bool{}
		}
		h.subscribers[path][s] = true
	}
	for path := range s.plan.targets {
		if !next.targets[path] {
			delete(h.subscribers[path], s)
		}
		if len(h.subscribers[path]) == 0 {
			delete(h.subscribers, path)
			unused = append(unused, path)
		}
	}
	s.plan = next
	return unused
}

// watch adds a path even if it was added before, since a folder that is deleted and recreated can reuse its inode.
func (h *hub) watch(path string, by *subscription) error {
	if h.source == nil {
		source, err := h.open()
		if err != nil {
			return err
		}
		h.source = source
		h.dispatcher.Go(func() { h.dispatch(source) })
	}
	current := StampOf(path).identity
	if before, ok := h.watched[path]; ok && before != current {
		h.unwatch(path)
		// Removing the watch discards events that the other subscribers have not seen.
		h.deliver(path, fsnotify.Remove, by)
	}
	if err := h.add(h.source, path); err != nil {
		return err
	}
	h.watched[path] = current
	return nil
}

func (h *hub) unwatch(path string) {
	if _, ok := h.watched[path]; ok {
		delete(h.watched, path)
		_ = h.source.Remove(path) // The watch of a deleted or renamed path is already gone.
	}
}

func (h *hub) dispatch(source *fsnotify.Watcher) {
	for {
		select {
		case event, open := <-source.Events:
			if !open {
				return
			}
			h.deliver(filepath.Clean(event.Name), event.Op, nil)
		case _, open := <-source.Errors:
			if !open {
				return
			}
			h.hintAll() // Events may have been lost, as when the queue overflows.
		}
	}
}

func (h *hub) deliver(path string, op fsnotify.Op, except *subscription) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, target := range [...]string{path, filepath.Dir(path)} {
		for s := range h.subscribers[target] {
			if s != except && s.plan.matches(path, op) {
				s.hint()
			}
		}
	}
}

func (h *hub) hintAll() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, subscribers := range h.subscribers {
		for s := range subscribers {
			s.hint()
		}
	}
}
