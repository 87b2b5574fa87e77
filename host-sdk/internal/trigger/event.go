package trigger

import (
	"fmt"
	"slices"

	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/run"
	"github.com/tierhost/tierhost/host-sdk/internal/run/executor"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/canon"
	"github.com/tierhost/tierhost/records/database"
)

// maxEventDepth stops events that start each other endlessly.
const maxEventDepth = 16

// An Event is what an op emits.
type Event struct {
	Name    string
	Payload []byte
	Member  string
	Run     string // The run that emits it.
	Depth   int    // Of that run.
	OnSkip  func() // As in [run.StartRequest].
}

// Emit starts a run of each op that listens for an event, within the caller's transaction.
func Emit(tx database.Tx, engine *run.Engine, event Event) (ids []string, err error) {
	if err := executor.CheckName("an event's name", event.Name); err != nil {
		return nil, err
	}
	if event.Depth >= maxEventDepth {
		return nil, errcode.BadRequest(
			"this run is %d events deep, so %q is not emitted; look for events that start each other", event.Depth, event.Name)
	}
	state := engine.Workspace.Last()
	if schema := state.Manifest.Events[event.Name]; schema != nil {
		if canon.IsNull(event.Payload) {
			event.Payload = []byte("{}")
		}
		if _, err := executor.CheckValue("payload", event.Payload, schema, &state.Settings.Limits, plugin.CodeBadRequest); err != nil {
			return nil, err
		}
	}
	listeners := state.Manifest.Listeners[event.Name]
	ids = make([]string, len(listeners))
	// A start may lock its op's concurrency slot. The order by name is the same for every event and
	// every version of the app, which keeps two events from deadlocking.
	for _, op := range slices.Sorted(slices.Values(listeners)) {
		ids[slices.Index(listeners, op)], err = engine.StartIn(tx, run.StartRequest{
			State: state, Op: op, Member: event.Member, Input: event.Payload,
			Cause: cause("event", "event", event.Name), Parent: event.Run, Depth: event.Depth + 1, OnSkip: event.OnSkip,
		})
		if err != nil {
			return nil, fmt.Errorf("starting %s: %w", op, err)
		}
	}
	return ids, nil
}
