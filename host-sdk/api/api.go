// Package api defines the requests and answers of a host's admin API. Package client sends them.
//
// A value that belongs to the app, such as an input, a result or a record's data, is a [json.RawMessage], so that
// its numbers and key order are kept exactly. A stored value that is damaged is null, and the rest of the answer
// is unaffected.
package api

import (
	"encoding/json"

	"github.com/tierhost/tierhost/plugin"
)

// A Cursor says where the next page of a list begins. It is empty, and null in JSON, on the last page.
type Cursor string

// MarshalJSON encodes an empty cursor as null.
func (c Cursor) MarshalJSON() ([]byte, error) {
	if c == "" {
		return []byte("null"), nil
	}
	return json.Marshal(string(c))
}

// A Failure is the body of every HTTP error.
type Failure struct {
	Error *plugin.Error `json:"error"`
}

// Health is the answer to a health or readiness check that passed.
type Health struct {
	Status string `json:"status"`
}

// An Index lists the paths of the admin API.
type Index struct {
	Routes []string `json:"routes"`
}

// An Event is one message of the event stream.
type Event struct {
	ID   string          // Pass it when reconnecting, to continue after this event.
	Name string          // snapshot, runs, app, tiers, secrets, connections, approvals, questions, attention or calls.
	Data json.RawMessage // One line of JSON.
}
