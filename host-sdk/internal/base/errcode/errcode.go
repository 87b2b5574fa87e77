// Package errcode gives the errors of the storage packages their API codes, and converts errors
// to and from the form in which runs store them.
package errcode

import (
	"encoding/json"
	"errors"

	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/runs"
)

var codes = map[records.Reason]plugin.Code{
	records.Invalid:         plugin.CodeBadRequest,
	records.NotFound:        plugin.CodeNotFound,
	records.TooLarge:        plugin.CodePayloadTooLarge,
	records.VersionConflict: plugin.CodeVersionConflict,
	records.Conflict:        plugin.CodeConflict,
	records.OverQuota:       plugin.CodeQuotaExceeded,
}

// An outage has the code server_unavailable, and still matches [database.ErrUnavailable].
type outage struct{ error }

func (o outage) Unwrap() []error { return []error{plugin.Errorf(plugin.CodeUnavailable, ""), o.error} }

// Add attaches a code to a store's refusal or to a database outage. It returns other errors unchanged.
func Add(err error) error {
	if errors.Is(err, database.ErrUnavailable) {
		return outage{err}
	}
	if errors.Is(err, runs.ErrLeaseLost) {
		return plugin.Errorf(plugin.CodeConflict, "%v", err)
	}
	if refusal, ok := errors.AsType[*records.Refusal](err); ok {
		return &plugin.Error{Code: codes[refusal.Reason], Message: err.Error()}
	}
	return err
}

// ErrBadCursor refuses a cursor that no page has given.
var ErrBadCursor = BadRequest("after is not a cursor; pass the next_cursor of the page before")

// BadRequest returns an error with the code bad_request.
func BadRequest(format string, args ...any) error {
	return plugin.Errorf(plugin.CodeBadRequest, format, args...)
}

// Encode returns an error as the JSON that a run stores, or "" for nil.
func Encode(err *plugin.Error) string {
	if err == nil {
		return ""
	}
	text, _ := json.Marshal(err) // Two strings always encode.
	return string(text)
}

// Decode is the reverse of [Encode].
func Decode(text string) (err *plugin.Error) {
	if text != "" && json.Unmarshal([]byte(text), &err) != nil {
		return plugin.Errorf(plugin.CodeInternal, "the stored error is unreadable: %.200q", text)
	}
	return err
}
