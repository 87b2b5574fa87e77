package client

import (
	"bufio"
	"context"
	"iter"
	"net/http"
	"strings"

	"github.com/tierhost/tierhost/host-sdk/api"
)

// maxEventBytes bounds one event. The largest is a snapshot, which includes the app's schemas.
const maxEventBytes = 64 << 20

// Events yields the events that follow the one with the id after. If the host cannot continue from that id, or it
// is empty, the first event is a snapshot.
//
// The sequence ends without an error when the host ends the stream, as it does when shutting down. To reconnect,
// call Events again with the last id.
func (c *Client) Events(ctx context.Context, after string) iter.Seq2[api.Event, error] {
	return func(yield func(api.Event, error) bool) {
		stream, err := c.open(ctx, http.MethodGet, params{"after": after}.addTo("/api/events"), nil)
		if err != nil {
			yield(api.Event{}, err)
			return
		}
		defer stream.Close()
		lines := bufio.NewScanner(stream)
		lines.Buffer(nil, maxEventBytes)
		var event api.Event
		for lines.Scan() {
			field, value, _ := strings.Cut(lines.Text(), ": ")
			switch field {
			case "id":
				event.ID = value
			case "event":
				event.Name = value
			case "data":
				event.Data = []byte(value)
			case "": // A blank line ends an event. A heartbeat is a comment, which has no field either.
				if event.Name != "" && !yield(event, nil) {
					return
				}
				event = api.Event{}
			}
		}
		if err := lines.Err(); err != nil {
			yield(api.Event{}, c.noAnswer(ctx, err))
		}
	}
}
