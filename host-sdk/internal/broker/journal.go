package broker

import (
	"context"

	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/base/jsonobject"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/canon"
	"github.com/tierhost/tierhost/records/database"
)

// JournalCalls are a durable op's bookkeeping. They count towards no limit, and are not recorded as host calls.
var JournalCalls = []string{"step_begin", "step_end", "sleep", "wait", "settle"}

// ErrStopping refuses what a run may no longer begin.
var ErrStopping = plugin.Errorf(plugin.CodeConflict, "the run is stopping, and starts nothing new")

// NotApproved is in the message of every denial.
const NotApproved = "was not approved"

// An Effect changes something in a transaction, and returns the answer.
type Effect func(database.Tx) ([]byte, error)

// A Journal makes the decisions of one activation of a durable run.
type Journal interface {
	// Call answers one of JournalCalls.
	Call(ctx context.Context, name string, args jsonobject.Object) ([]byte, error)
	// StepOf names the running step or undo that a host call comes from, or refuses the call.
	StepOf(args jsonobject.Object) (string, error)
	// Once has the effect happen once for its step, however many attempts that takes.
	Once(ctx context.Context, name string, args jsonobject.Object, effect Effect) ([]byte, error)
	// Deny keeps a step from being retried, as the denial that it is replaying did.
	Deny(args jsonobject.Object)
	// Write sends a step's request, unless an earlier attempt has, or a person must decide first.
	Write(ctx context.Context, args jsonobject.Object, request *Outgoing) ([]byte, error)
}

func (s *Session) journalCall(ctx context.Context, name string, args []byte) ([]byte, error) {
	if s.Journal == nil {
		return nil, errcode.BadRequest(`steps, sleeps and waits need a durable op; declare %q with "durable": true`, s.Op)
	}
	// A step's value takes up to three levels for each of its own, to keep its types.
	args, err := canon.Normalize(args, 3*s.limits.JSONDepth+3)
	if err != nil {
		return nil, errcode.BadRequest("the arguments are refused: %v", err)
	}
	answer, err := s.Journal.Call(ctx, name, args)
	return answer, errcode.Add(err)
}

func (s *Session) stepOf(args jsonobject.Object) (string, error) {
	if s.Journal == nil {
		return "", nil
	}
	return s.Journal.StepOf(args)
}

func (s *Session) once(ctx context.Context, name string, args jsonobject.Object, effect Effect) (answer []byte, err error) {
	if s.Journal != nil {
		return s.Journal.Once(ctx, name, args, effect)
	}
	err = s.DB.Write(ctx, func(tx database.Tx) (err error) {
		answer, err = effect(tx)
		return err
	})
	return answer, err
}
