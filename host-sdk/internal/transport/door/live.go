package door

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/service/live"
	"github.com/tierhost/tierhost/host-sdk/internal/transport/httpx"
)

// heartbeatInterval is the longest silence of a watcher's connection, which keeps proxies from closing it.
const heartbeatInterval = 15 * time.Second

var errSilence = errors.New("no update has come")

// relay sends a feed's updates until ctx ends, a send fails, or the watcher must be identified again.
// For a heartbeat, send gets nil.
func (d *door) relay(ctx context.Context, feed *live.Feed, send func(watch int64, body []byte) error) {
	ctx, cancel := context.WithTimeout(ctx, d.service.Limits().LiveConnection.Duration())
	defer cancel()
	for err := error(nil); err == nil && ctx.Err() == nil; {
		var update live.Update
		waiting, stopWaiting := context.WithTimeoutCause(ctx, heartbeatInterval, errSilence)
		update, err = feed.Next(waiting)
		stopWaiting()
		switch {
		case errors.Is(err, errSilence):
			err = send(0, nil)
		case err != nil:
		case update.Err != nil:
			err = send(update.Watch, httpx.EncodeError(d.publicError(update.Err, update.RunID)))
		default:
			err = send(update.Watch, encodeResult(update.Result))
		}
	}
}

func acceptsEvents(r *http.Request) bool {
	return strings.Contains(strings.ToLower(strings.Join(r.Header.Values("Accept"), ",")), "text/event-stream")
}

// streamEvents sends a feed's updates as server-sent events, and closes it.
func (d *door) streamEvents(w http.ResponseWriter, r *http.Request, feed *live.Feed) {
	defer feed.Close()
	header := w.Header()
	header.Set("Content-Type", "text/event-stream")
	header.Set("Cache-Control", "no-store")
	header.Set("X-Accel-Buffering", "no")
	out := &httpx.StreamWriter{Response: w, Timeout: httpx.TransferTimeout}
	d.relay(r.Context(), feed, func(_ int64, body []byte) error {
		event := []byte(": heartbeat\n\n")
		if body != nil {
			event = slices.Concat([]byte("data: "), body, []byte("\n\n"))
		}
		defer httpx.BeginStream(r) // The first result is a call like any other.
		if _, err := out.Write(event); err != nil {
			return err
		}
		return http.NewResponseController(w).Flush()
	})
}
