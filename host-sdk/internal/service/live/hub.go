// Package live keeps the results of live ops current for those who watch them.
//
// Watches of the same op, input and member share one result (result.go). An announcement of a topic that the op has
// read makes the result repeat the reads, and only a changed answer makes it run the op. Each reader has a feed
// (feed.go), in which a newer outcome replaces one that it has not taken yet. So nobody ever waits for a reader.
package live

import (
	"context"
	"sync"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/run"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/database"
)

const (
	// maxRefreshing is how many results are refreshed at once, so that they cannot crowd out ordinary calls.
	// One op gets only some of these turns, so that a slow one does not hold up the others.
	maxRefreshing, maxRefreshingOfOp = 8, 4
	// recheckSample bounds the work of looking for changes whose announcement was lost.
	recheckSample = 100
)

// A Hub holds the live results of one app on one host.
type Hub struct {
	engine  *run.Engine
	closing context.Context
	turns   turns
	pinTurn turns // For a run that holds a snapshot, and so a connection to the database.
	loops   sync.WaitGroup

	mu            sync.Mutex // Guards these, and the shared fields of every result and feed.
	results       map[key]*result
	byTopic       map[database.Topic]map[*result]bool
	opTurns       map[string]turns
	feeds         int
	feedsByMember map[string]int
	watches       int
	byMember      map[string]int // Their watches.
	bytes         int64
}

// A key is equal for the watches that share a result.
type key struct{ op, member, input string }

// NewHub returns a hub that stops when closing ends. It has no goroutine while nobody watches.
func NewHub(closing context.Context, engine *run.Engine) *Hub {
	return &Hub{
		engine: engine, closing: closing, turns: make(turns, maxRefreshing), pinTurn: make(turns, 1),
		opTurns: map[string]turns{}, feedsByMember: map[string]int{},
		results: map[key]*result{}, byTopic: map[database.Topic]map[*result]bool{}, byMember: map[string]int{},
	}
}

// DataChanged has the results that have read a topic check their reads. It never blocks.
func (h *Hub) DataChanged(topic database.Topic) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if topic == database.AnyTopic {
		for _, r := range h.results {
			r.wake()
		}
	}
	for r := range h.byTopic[topic] {
		r.wake()
	}
}

// Recheck has some results check their reads, in case an announcement was lost. A map's order picks them at random.
func (h *Hub) Recheck() {
	h.mu.Lock()
	defer h.mu.Unlock()
	woken := 0
	for _, r := range h.results {
		if woken++; woken > recheckSample {
			return
		}
		r.wake()
	}
}

// AppChanged has the results run again if the app has a new version, or if they have failed.
func (h *Hub) AppChanged() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, r := range h.results {
		r.appChanged = true
		r.wake()
	}
}

// Wait returns once the hub has stopped.
func (h *Hub) Wait() {
	h.mu.Lock() // No result starts after this.
	h.results = nil
	h.mu.Unlock()
	h.loops.Wait()
}

func (h *Hub) state() *app.State { return h.engine.Workspace.Last() }

// resize changes the memory that a result is charged for, unless growth would pass the limit. The caller holds the lock.
func (h *Hub) resize(r *result, bytes int64) error {
	if limit := h.state().Settings.Limits.LiveBytes; bytes > r.bytes && h.bytes-r.bytes+bytes > limit {
		return plugin.Errorf(plugin.CodeRateLimited,
			"this host's live results would take over %d bytes (limits.live_bytes); make them smaller, or raise the limit", limit)
	}
	h.bytes, r.bytes = h.bytes-r.bytes+bytes, bytes
	return nil
}

// subscribe has a topic wake a result. The caller holds the lock.
func (h *Hub) subscribe(r *result, topic database.Topic) {
	if h.byTopic[topic] == nil {
		h.byTopic[topic] = map[*result]bool{}
	}
	h.byTopic[topic][r], r.topics[topic] = true, true
}

// keepTopics ends a result's subscriptions to all other topics. The caller holds the lock.
func (h *Hub) keepTopics(r *result, kept map[database.Topic]bool) {
	for topic := range r.topics {
		if kept[topic] {
			continue
		}
		delete(r.topics, topic)
		if delete(h.byTopic[topic], r); len(h.byTopic[topic]) == 0 {
			delete(h.byTopic, topic)
		}
	}
}

// turns is a semaphore.
type turns chan struct{}

// run calls fn in its turn, unless ctx ends first.
func (t turns) run(ctx context.Context, fn func()) {
	select {
	case t <- struct{}{}:
		defer func() { <-t }()
		fn()
	case <-ctx.Done():
	}
}
