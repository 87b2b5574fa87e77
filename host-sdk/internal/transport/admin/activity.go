package admin

import (
	"cmp"
	"strings"
	"time"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/base/duration"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
)

func (a *admin) listRuns(r *request) (any, error) {
	since, sinceErr := r.time("since")
	until, untilErr := r.time("until")
	if err := cmp.Or(sinceErr, untilErr); err != nil {
		return nil, err
	}
	return a.service.Runs(r.Context(), api.RunQuery{
		Op:     r.query("op"),
		Status: api.Status(r.query("status")),
		Member: r.query("member"),
		Parent: r.query("parent"),
		Since:  since,
		Until:  until,
		Text:   r.query("q"),
		After:  api.Cursor(r.query("after")),
		Limit:  r.limit(),
	})
}

// time returns the zero time if the query has none.
func (r *request) time(name string) (time.Time, error) {
	text := strings.ReplaceAll(r.query(name), " ", "+") // An offset's + that was not escaped has become a space.
	if text == "" {
		return time.Time{}, nil
	}
	parsed, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return parsed, errcode.BadRequest("%s must be a time such as 2030-01-02T15:04:05Z, not %.50q", name, r.query(name))
	}
	return parsed, nil
}

func (a *admin) listLogs(r *request) (any, error) {
	return a.service.Logs(r.Context(), api.LogQuery{
		Op:     r.query("op"),
		Member: r.query("member"),
		Text:   r.query("q"),
		After:  api.Cursor(r.query("after")),
		Limit:  r.limit(),
	})
}

func (a *admin) showStats(r *request) (any, error) {
	window, ok := duration.ParseText(cmp.Or(r.query("window"), "0s"))
	if !ok {
		window = -1 // The service's message gives the range.
	}
	return a.service.Stats(window)
}
