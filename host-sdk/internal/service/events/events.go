// Package events tells its readers what has changed. It finds that out by looking, as often as
// Interval and only while it has a reader. So a burst comes as one event, no call ever waits
// for a reader, and what another host has written shows too.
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

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/run/history"
	"github.com/tierhost/tierhost/records/runs"
)

const (
	// Interval is the least time between two looks.
	Interval = 200 * time.Millisecond
	// The events that are kept for readers to catch up on.
	maxKeptEvents = 512
	maxKeptBytes  = 4 << 20
	// pageRuns is how many runs a snapshot has. If more change at once, a snapshot takes their place.
	pageRuns = 200
	// lateCommit is how long after its time a change may become visible.
	lateCommit = time.Second
)

// An Event is one message of a stream. Its data is one line of JSON.
type Event struct {
	ID, Name string
	Data     []byte
}

// A Hub keeps the latest events of one host.
type Hub struct {
	// Topics give the parts of the state that are sent whole whenever they change.
	Topics   map[string]func() (any, error)
	Recorder *history.Recorder

	mu       sync.Mutex
	epoch    string // Tells this host's ids from those of one that ran before.
	seq      int
	kept     []Event // The last has the number seq.
	bytes    int
	lookedAt time.Time
	state    map[string]json.RawMessage
	since    int64             // When the last look at the runs was, by the database's clock.
	recent   map[string]string // The runs that it found, as they were then.
}

// After returns the events that follow the one with an id. For an id that it cannot go on from, it returns a snapshot.
func (h *Hub) After(id string) ([]Event, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.epoch == "" {
		h.epoch, h.state = strings.ToLower(rand.Text()[:8]), map[string]json.RawMessage{}
	}
	if time.Since(h.lookedAt) >= Interval {
		if err := h.look(); err != nil {
			return nil, err
		}
		h.lookedAt = time.Now()
	}
	number, ours := strings.CutPrefix(id, h.epoch+"-")
	if seq, err := strconv.Atoi(number); ours && err == nil && seq <= h.seq && h.seq-seq <= len(h.kept) {
		return slices.Clone(h.kept[len(h.kept)-(h.seq-seq):]), nil
	}
	snapshot, err := h.snapshot()
	return []Event{{h.id(), "snapshot", snapshot}}, err
}

func (h *Hub) id() string { return fmt.Sprintf("%s-%d", h.epoch, h.seq) }

func (h *Hub) snapshot() ([]byte, error) {
	page, _, err := h.Recorder.List(runs.Filter{Limit: pageRuns})
	if err != nil {
		return nil, err
	}
	all := map[string]any{"runs": page}
	for name, value := range h.state {
		all[name] = value
	}
	return json.Marshal(all)
}

func (h *Hub) look() error {
	for _, name := range slices.Sorted(maps.Keys(h.Topics)) {
		value, err := h.Topics[name]()
		if err != nil {
			return err
		}
		text, err := json.Marshal(value)
		if err != nil {
			return err
		}
		if !bytes.Equal(text, h.state[name]) {
			h.state[name] = text
			h.add(name, text)
		}
	}
	return h.lookAtRuns()
}

func (h *Hub) lookAtRuns() error {
	changed, now, err := h.Recorder.Changed(h.since-lateCommit.Milliseconds(), pageRuns+len(h.recent)+1)
	if err != nil {
		return err
	}
	recent, fresh := map[string]string{}, []api.RunSummary{}
	for _, run := range changed {
		if recent[run.ID] = fmt.Sprint(run.ChangedAt, run.Status, run.Stopping); recent[run.ID] != h.recent[run.ID] {
			fresh = append(fresh, run)
		}
	}
	name, text := "runs", []byte(nil)
	switch {
	case len(fresh) > pageRuns:
		name = "snapshot"
		text, err = h.snapshot()
	case len(fresh) > 0:
		text, err = json.Marshal(fresh)
	}
	if err != nil {
		return err
	}
	if h.since, h.recent = now, recent; text != nil {
		h.add(name, text)
	}
	return nil
}

func (h *Hub) add(name string, data []byte) {
	h.seq++
	h.kept, h.bytes = append(h.kept, Event{h.id(), name, data}), h.bytes+len(data)
	for len(h.kept) > maxKeptEvents || h.bytes > maxKeptBytes {
		h.bytes -= len(h.kept[0].Data)
		h.kept = slices.Delete(h.kept, 0, 1)
	}
}
