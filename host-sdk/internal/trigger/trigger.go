// Package trigger starts background runs for the triggers in a manifest, with one file for each kind.
// A trigger turns something that happened into a [run.StartRequest], whose key or transaction makes
// sure that it starts one run however many hosts see it.
//
// To add a kind: parse it in package app's table of triggers, and add a file here. Then call it from where
// its cause appears: the service for a request, a capability for a host call, or the server's sweep for a time.
package trigger

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/app/config"
	"github.com/tierhost/tierhost/host-sdk/internal/parity"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/runs"

	"github.com/tierhost/tierhost/records/canon"
)

// NextDue returns when the first of a manifest's schedules and polls is due, in Unix milliseconds, or
// [math.MaxInt64] for never. A schedule that has no slot yet is due, since it must be given one.
func NextDue(tx database.Tx, manifest *app.Manifest, settings *config.Settings, now time.Time) (int64, error) {
	due := int64(math.MaxInt64)
	if len(manifest.Schedules)+len(manifest.Polls) == 0 {
		return due, nil
	}
	slots, slotsErr := runs.NextSlots(tx)
	for name, schedule := range manifest.Schedules {
		if slots[name] > 0 || !schedule.Next(now).IsZero() {
			due = min(due, slots[name])
		}
	}
	polls, pollsErr := runs.Polls(tx)
	for name, poll := range manifest.Polls {
		if parity.Of(settings).AllowsPolls() {
			due = min(due, NextPoll(poll, polls[name]))
		}
	}
	return due, errors.Join(slotsErr, pollsErr)
}

// cause returns a ctx.cause that has one detail.
func cause(kind, detail, value string) string {
	text := fmt.Appendf(nil, `{"kind":%q,%q:%s}`, kind, detail, canon.AppendString(nil, value))
	text, _ = canon.Normalize(text, 1) // This sorts the keys of JSON that is known to be valid.
	return string(text)
}
