// Package events turns changes of an app's state into a stream of events.
//
// When a change is announced, the hub reads the state and compares it with what it read before. It does so only
// while a stream is open. So a burst of changes becomes one event, and no writer ever waits for a reader.
package events

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/base/notify"
	"github.com/tierhost/tierhost/records/runs"
)

const (
	// refreshInterval is the shortest time between two reads of the state.
	refreshInterval = 200 * time.Millisecond

	// These bound the events that are kept for readers that reconnect.
	maxKeptEvents = 512
	maxKeptBytes  = 4 << 20

	// snapshotRuns is how many runs a snapshot has. If more change at once, a snapshot is sent in their place.
	snapshotRuns = 200
	// commitDelay is how long after its timestamp a change may become visible.
	commitDelay = time.Second
)

// Topics map an event's name to a function that reads its value. The whole value is sent whenever it changes.
type Topics map[string]func() (any, error)

// History is where a hub reads runs.
type History interface {
	List(filter runs.Filter) (page []api.RunSummary, next string, err error)
	Changed(since int64, limit int) (changed []api.RunSummary, now int64, err error)
}

// A Hub keeps the latest events of one app.
type Hub struct {
	history History
	topics  Topics
	changes *notify.Signal
	streams *semaphore.Weighted
	epoch   string // Distinguishes this hub's ids from those of an earlier host.

	mu        sync.Mutex
	seq       int         // The number of the last event.
	kept      []api.Event // The latest events, oldest first.
	keptBytes int

	refreshedAt time.Time
	stale       <-chan struct{} // Closed by the first change since the last refresh began.
	values      map[string]json.RawMessage
	runsReadAt  int64             // By the database's clock.
	recentRuns  map[string]string // The state of each run that the last refresh found.
}

// NewHub returns a hub that reads the runs and the topics after changes is notified.
func NewHub(history History, topics Topics, changes *notify.Signal) *Hub {
	return &Hub{
		history: history,
		topics:  topics,
		changes: changes,
		streams: semaphore.NewWeighted(maxStreams),
		epoch:   strings.ToLower(rand.Text()[:8]),
		values:  map[string]json.RawMessage{},
	}
}

// after returns the events that follow the one with the given id, or a snapshot if it cannot continue from there.
// The channel is closed when there may be more, which may already be so.
//
// It first refreshes the state if a change was announced or force is set, unless the last refresh was too recent.
func (h *Hub) after(id string, force bool) ([]api.Event, <-chan struct{}, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if (force || isClosed(h.stale)) && time.Since(h.refreshedAt) >= refreshInterval {
		if err := h.refresh(); err != nil {
			return nil, nil, err
		}
	}
	number, ours := strings.CutPrefix(id, h.epoch+"-")
	seq, err := strconv.Atoi(number)
	if ours && err == nil && seq <= h.seq && seq >= h.seq-len(h.kept) {
		missed := h.seq - seq
		return slices.Clone(h.kept[len(h.kept)-missed:]), h.stale, nil
	}
	snapshot, err := h.snapshot()
	return []api.Event{{ID: h.lastID(), Name: "snapshot", Data: snapshot}}, h.stale, err
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

func (h *Hub) lastID() string { return fmt.Sprintf("%s-%d", h.epoch, h.seq) }

func (h *Hub) snapshot() ([]byte, error) {
	page, _, err := h.history.List(runs.Filter{Limit: snapshotRuns})
	if err != nil {
		return nil, err
	}
	all := map[string]any{"runs": page}
	for name, value := range h.values {
		all[name] = value
	}
	return json.Marshal(all)
}

// refresh reads the state, and adds an event for each part that has changed.
func (h *Hub) refresh() error {
	stale := h.changes.Next() // Taken before reading, so that a change during the read causes another refresh.
	if err := h.refreshTopics(); err != nil {
		return err
	}
	if err := h.refreshRuns(); err != nil {
		return err
	}
	h.stale = stale
	h.refreshedAt = time.Now()
	return nil
}

func (h *Hub) refreshTopics() error {
	for _, name := range slices.Sorted(maps.Keys(h.topics)) {
		value, err := h.topics[name]()
		if err != nil {
			return err
		}
		text, err := json.Marshal(value)
		if err != nil {
			return err
		}
		if !bytes.Equal(text, h.values[name]) {
			h.values[name] = text
			h.add(name, text)
		}
	}
	return nil
}

func (h *Hub) refreshRuns() error {
	since := h.runsReadAt - commitDelay.Milliseconds()
	found, now, err := h.history.Changed(since, snapshotRuns+len(h.recentRuns)+1)
	if err != nil {
		return err
	}
	recent := map[string]string{}
	var changed []api.RunSummary
	for _, run := range found {
		recent[run.ID] = fmt.Sprint(run.ChangedAt, run.Status, run.Stopping)
		if recent[run.ID] != h.recentRuns[run.ID] {
			changed = append(changed, run)
		}
	}
	if err := h.addRuns(changed); err != nil {
		return err
	}
	h.runsReadAt = now
	h.recentRuns = recent
	return nil
}

func (h *Hub) addRuns(changed []api.RunSummary) error {
	switch {
	case len(changed) > snapshotRuns:
		text, err := h.snapshot()
		if err != nil {
			return err
		}
		h.add("snapshot", text)
	case len(changed) > 0:
		text, err := json.Marshal(changed)
		if err != nil {
			return err
		}
		h.add("runs", text)
	}
	return nil
}

func (h *Hub) add(name string, data []byte) {
	h.seq++
	h.kept = append(h.kept, api.Event{ID: h.lastID(), Name: name, Data: data})
	h.keptBytes += len(data)
	for len(h.kept) > maxKeptEvents || h.keptBytes > maxKeptBytes {
		h.keptBytes -= len(h.kept[0].Data)
		h.kept = slices.Delete(h.kept, 0, 1)
	}
}
