package broker

import (
	"context"
	"slices"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/base/jsonobject"
	"github.com/tierhost/tierhost/host-sdk/internal/effect"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/canon"
)

// journalCalls are a durable op's bookkeeping. They count towards no limit, and are not recorded as host calls.
var journalCalls = []string{"step_begin", "step_end", "step_turn", "sleep", "wait", "jobs_wait", "ask", "settle"}

func isJournalCall(name string) bool { return slices.Contains(journalCalls, name) }

// A Journal keeps the steps of a durable run. Package run/journal implements it.
type Journal interface {
	// Call answers one of the bookkeeping calls.
	Call(ctx context.Context, name string, args jsonobject.Object) ([]byte, error)
	// StepOf returns the running step or undo that a host call comes from, or refuses the call.
	StepOf(args jsonobject.Object) (Step, error)
	// Fail fails the run in a way that the op cannot catch, and returns the reason.
	Fail(reason *plugin.Error) error
}

// A Step is one attempt at a step or an undo.
type Step interface {
	effect.Scope
	// Label is the step's name, after "undo " for an undo.
	Label() string
	// Seq is its place in the journal.
	Seq() int
	// Postpone sets the least time before the next attempt, if this one fails.
	Postpone(time.Duration)
	// Deny tells the step of a final error. It is not retried if it throws that, or fails in any way after a person's refusal.
	Deny(*plugin.Error)
	// Reserve is as [Call.Reserve].
	Reserve(kind string) (name string, recorded []byte)
}

func (s *Session) journalCall(ctx context.Context, name string, args []byte) ([]byte, error) {
	if s.journal == nil {
		return nil, errcode.BadRequest(
			`steps, sleeps and waits need a durable op; declare %q with "durable": true`, s.caller.Op)
	}
	// A step's value needs up to three levels of JSON for each of its own, to keep its types.
	args, err := canon.Normalize(args, 3*s.caller.Settings.Limits.JSONDepth+3)
	if err != nil {
		return nil, errcode.BadRequest("the arguments are refused: %v", err)
	}
	answer, err := s.journal.Call(ctx, name, args)
	return answer, errcode.Add(err)
}
