package admin

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/transport/httpx"
)

// eventWriteTimeout is how long a reader may leave an event unread before it is disconnected.
const eventWriteTimeout = 5 * time.Second

// streamEvents sends server-sent events.
func (a *admin) streamEvents(r *request) error {
	out := &httpx.StreamWriter{Response: r.w, Timeout: eventWriteTimeout}
	after := cmp.Or(r.Header.Get("Last-Event-ID"), r.query("after"))
	started := false
	err := a.service.Events(r.Context(), after, func(batch []api.Event) error {
		if !started {
			started = true
			httpx.BeginStream(r.Request)
			r.w.Header().Set("Content-Type", "text/event-stream")
			r.w.Header().Set("X-Accel-Buffering", "no")
		}
		if r.Method == http.MethodHead {
			return io.EOF // Only the headers are wanted.
		}
		if _, err := out.Write(encodeEvents(batch)); err != nil {
			return err
		}
		return http.NewResponseController(r.w).Flush()
	})
	if started {
		return nil // The reader reconnects, and then gets any error that persists.
	}
	return err
}

func encodeEvents(batch []api.Event) []byte {
	if len(batch) == 0 {
		return []byte(": heartbeat\n\n")
	}
	var text []byte
	for _, event := range batch {
		text = fmt.Appendf(text, "id: %s\nevent: %s\ndata: %s\n\n", event.ID, event.Name, event.Data)
	}
	return text
}
