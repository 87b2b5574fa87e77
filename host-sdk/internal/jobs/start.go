package jobs

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/broker"
	"github.com/tierhost/tierhost/host-sdk/internal/runner"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/canon"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/runs"
)

const (
	keyLife      = 30 * 24 * time.Hour
	maxNameBytes = 200
	// maxEventDepth cuts events that start each other without end.
	maxEventDepth = 16
)

// A Request asks for a background run.
type Request struct {
	Op, Member string
	Input      []byte // JSON; nil or null is {}.
	Key        string // Empty for none.
	ID         string // Empty for a new one.
	Cause      string // Canonical JSON; empty for a manual start.
	// Own keeps the run from other hosts for a moment, so that the caller can activate it.
	Own bool

	keyScope string
	// anyInput has a key answer for any request, as a redelivery need not be the same.
	anyInput bool
	depth    int
}

func checkName(what, name string) error {
	if name == "" || len(name) > maxNameBytes || !canon.Storable(canon.AppendString(nil, name)) {
		return plugin.Errorf(plugin.CodeBadRequest, "%s is 1 to %d bytes with no NUL, not %.70q", what, maxNameBytes, name)
	}
	return nil
}

// cause makes a ctx.cause that has one detail.
func cause(kind, detail, value string) string {
	text, _ := canon.Normalize(fmt.Appendf(nil, `{"kind":%q,%q:%s}`, kind, detail, canon.AppendString(nil, value)), 1) // It is well formed.
	return string(text)
}

// Start stores a run that someone asked for by hand, and returns its id.
func (e *Engine) Start(ctx context.Context, request Request) (string, error) {
	request.keyScope, request.Cause = "api", cmp.Or(request.Cause, `{"kind":"manual"}`)
	return e.startAlone(ctx, e.Workspace.Current(), request)
}

func (e *Engine) startAlone(ctx context.Context, state *app.State, request Request) (id string, err error) {
	err = e.write(ctx, func(tx database.Tx) (err error) {
		id, err = e.start(tx, state, request)
		return err
	})
	return id, err
}

// StartJob is ctx.jobs.start. Each member has its own keys.
func (e *Engine) StartJob(tx database.Tx, by broker.Authority, op, member, key string, input []byte) (string, error) {
	return e.start(tx, e.Workspace.Last(), Request{Op: op, Member: member, Input: input, Key: key, keyScope: "member:" + by.Member, Cause: `{"kind":"job"}`, depth: by.Depth})
}

// Emit is ctx.emit.
func (e *Engine) Emit(tx database.Tx, by broker.Authority, event string, payload []byte) (ids []string, err error) {
	if err := checkName("an event's name", event); err != nil {
		return nil, err
	}
	if by.Depth >= maxEventDepth {
		return nil, plugin.Errorf(plugin.CodeBadRequest, "this run is %d events deep, so %q is not emitted; look for events that start each other", by.Depth, event)
	}
	state := e.Workspace.Last()
	for _, op := range state.Manifest.Listeners[event] {
		id, err := e.start(tx, state, Request{Op: op, Member: by.Member, Input: payload, Cause: cause("event", "event", event), depth: by.Depth + 1})
		if err != nil {
			return nil, fmt.Errorf("starting %s: %w", op, err)
		}
		ids = append(ids, id)
	}
	return ids, nil
}

func (e *Engine) start(tx database.Tx, state *app.State, request Request) (id string, err error) {
	op, err := runner.FindOp(state, request.Op, request.Member)
	if err != nil {
		return "", err
	}
	input := request.Input
	if input == nil || string(bytes.Trim(input, " \t\r\n")) == "null" {
		input = []byte("{}")
	}
	if input, err = runner.CheckValue("input", input, op.Input, &state.Settings.Limits, plugin.CodeBadRequest); err != nil {
		return "", err
	}
	if request.Key == "" {
		return e.create(tx, state, request, input)
	}

	if err := checkName("an idempotency key or delivery id", request.Key); err != nil {
		return "", err
	}
	key := runs.Key{Scope: request.keyScope, Name: request.Key, ExpiresAt: e.Now().Add(keyLife).UnixMilli()}
	key.Fingerprint = fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%s %s %s", request.Op, request.Member, input)))
	switch earlier, err := runs.FindKey(tx, key.Scope, key.Name, e.now()); {
	case err != nil:
		return "", err
	case earlier != nil && earlier.Fingerprint != key.Fingerprint && !request.anyInput:
		return "", plugin.Errorf(plugin.CodeConflict, "the idempotency key %q started run %s with another op, member or input; use a new key", key.Name, earlier.RunID)
	case earlier != nil:
		return earlier.RunID, nil
	}
	if key.RunID, err = e.create(tx, state, request, input); err != nil {
		return "", err
	}
	return key.RunID, runs.PutKey(tx, key)
}

// create stores a run, unless its op's concurrency says to skip it. Then it gives the run that is in the way.
func (e *Engine) create(tx database.Tx, state *app.State, request Request, input []byte) (string, error) {
	if state.Program.Err != nil {
		return "", state.Program.Err
	}
	op := state.Manifest.Ops[request.Op]
	run := &runs.Run{
		ID: cmp.Or(request.ID, runs.NewID()), Op: request.Op, Member: request.Member, Trigger: runs.Background, Cause: request.Cause, Depth: request.depth,
		Durable: op.Durable, ProgramVersion: state.ID(), CreatedAt: e.now(), Status: runs.Queued,
	}
	if limit := op.Concurrency.Limit; limit > 0 {
		run.SlotKey = slotKey(input, op.Concurrency.Key)
		holders, err := runs.InSlot(tx, run.Op, run.SlotKey, false, limit)
		if run.Blocked = len(holders) == limit; err != nil {
			return "", err
		}
		if run.Blocked && op.Concurrency.Skip {
			return holders[0].ID, nil
		}
	}
	if request.Own && !run.Blocked {
		run.DueAt = e.leaseEnd(tx)
	} else if !run.Blocked {
		if err := e.giveJob(tx, run); err != nil {
			return "", err
		}
	}
	if err := runs.PutProgram(tx, run.ProgramVersion, state.Files); err != nil {
		return "", err
	}
	if err := runs.PutDetail(tx, run.ID, runs.Input, runs.Detail{Data: input}); err != nil {
		return "", err
	}
	return run.ID, runs.Insert(tx, run)
}

func slotKey(input []byte, field string) string {
	var value []byte
	if field != "" {
		value = canon.Member(input, field)
	}
	if canon.KindOf(value) == canon.KindNumber {
		value = []byte(canon.ParseNumber(value).String())
	}
	return fmt.Sprintf("%x", sha256.Sum256(value))
}
