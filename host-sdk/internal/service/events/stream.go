package events

import (
	"context"
	"time"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/plugin"
)

const (
	maxStreams = 32
	// heartbeatInterval is the longest that a stream stays silent. A heartbeat also refreshes the state, which
	// finds changes that nobody announced, such as the expiry of an approval.
	heartbeatInterval = 10 * time.Second
)

// Stream calls send with each batch of events that follows the one with the id lastID, until ctx ends, closing is
// closed or send fails. An empty batch is a heartbeat. The first batch is sent at once.
func (h *Hub) Stream(ctx context.Context, closing <-chan struct{}, lastID string, send func([]api.Event) error) error {
	if !h.streams.TryAcquire(1) {
		return plugin.Errorf(plugin.CodeRateLimited, "%d event streams are open already; close some consoles", maxStreams)
	}
	defer h.streams.Release(1)

	// wait reports whether the stream should continue.
	wait := func(changed <-chan struct{}, limit time.Duration) bool {
		select {
		case <-changed:
		case <-time.After(limit):
		case <-ctx.Done():
			return false
		case <-closing:
			return false
		}
		return true
	}
	var sentAt time.Time
	for {
		heartbeatDue := time.Since(sentAt) >= heartbeatInterval
		batch, changed, err := h.after(lastID, heartbeatDue)
		if err != nil {
			return err
		}
		if len(batch) > 0 {
			lastID = batch[len(batch)-1].ID
		}
		if len(batch) > 0 || heartbeatDue {
			if err := send(batch); err != nil {
				return err
			}
			sentAt = time.Now()
		}
		// The first wait gathers a burst of changes into one refresh.
		if !wait(nil, refreshInterval) || !wait(changed, heartbeatInterval-time.Since(sentAt)) {
			return nil
		}
	}
}
