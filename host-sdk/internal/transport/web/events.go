package web

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tierhost/tierhost/host-sdk/internal/service/events"
	"github.com/tierhost/tierhost/plugin"
)

const (
	maxStreams        = 32
	heartbeatInterval = 10 * time.Second
	// readerPatience is how long a reader may leave an event untaken before it is dropped.
	readerPatience = 5 * time.Second
)

func (a *Admin) eventStream() endpoint {
	hub := &events.Hub{Recorder: a.Jobs.Recorder, Topics: map[string]func() (any, error){
		"app":       a.describeApp,
		"tiers":     func() (any, error) { return a.Tiers.Statuses(), nil },
		"calls":     func() (any, error) { return a.Samples(), nil },
		"approvals": func() (any, error) { return a.Jobs.Recorder.ApprovalIDs(a.Jobs.Now()) },
		"secrets":   func() (any, error) { return a.Jobs.Masks.Secrets.Names() },
	}}
	streams := semaphore.NewWeighted(maxStreams)
	return func(w http.ResponseWriter, r *http.Request) error {
		if !streams.TryAcquire(1) {
			return plugin.Errorf(plugin.CodeRateLimited, "%d event streams are open already; close some consoles", maxStreams)
		}
		defer streams.Release(1)
		last := cmp.Or(r.Header.Get("Last-Event-ID"), r.URL.Query().Get("after"))
		pending, err := hub.After(last)
		if err != nil {
			return err
		}
		w.Header().Set("Content-Type", "text/event-stream")
		w.Header().Set("X-Accel-Buffering", "no")
		out := paced{w: w, patience: readerPatience}
		ticker := time.NewTicker(events.Interval)
		defer ticker.Stop()
		for sentAt := (time.Time{}); err == nil && r.Method != http.MethodHead; pending, err = hub.After(last) {
			var text []byte
			for _, event := range pending {
				text, last = fmt.Appendf(text, "id: %s\nevent: %s\ndata: %s\n\n", event.ID, event.Name, event.Data), event.ID
			}
			if text == nil && time.Since(sentAt) >= heartbeatInterval {
				text = []byte(": heartbeat\n\n")
			}
			if text != nil {
				if _, err := out.Write(text); err != nil || http.NewResponseController(w).Flush() != nil {
					break
				}
				sentAt = time.Now()
			}
			select {
			case <-ticker.C:
			case <-r.Context().Done():
				return nil
			case <-a.Closing:
				return nil
			}
		}
		return nil // The reader connects again, and then hears of any lasting fault.
	}
}
