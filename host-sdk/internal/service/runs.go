package service

import (
	"cmp"
	"context"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/app/egress"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/effect"
	"github.com/tierhost/tierhost/host-sdk/internal/run"
	"github.com/tierhost/tierhost/records/canon"
	"github.com/tierhost/tierhost/records/runs"
)

// StartRun stores a background run for a host to execute.
func (s *Service) StartRun(ctx context.Context, request api.StartRequest) (api.Started, error) {
	if request.Op == "" {
		return api.Started{}, errcode.BadRequest(`the body names no op; send {"op": ...}`)
	}
	return s.start(ctx, s.startRequest(request))
}

// StartFor is like [Service.InvokeOn], for an op that runs in the background.
func (s *Service) StartFor(ctx context.Context, state *app.State, request api.CallRequest) (api.Started, error) {
	if err := run.CheckCaller(request.Member); err != nil {
		return api.Started{}, err
	}
	return s.start(ctx, run.StartRequest{State: state, Op: request.Op, Member: request.Member, Input: request.Input, Cause: runs.ToolCause})
}

func (s *Service) start(ctx context.Context, job run.StartRequest) (started api.Started, err error) {
	job.OnSkip = func() { started.Skipped = true }
	started.ID, err = s.config.Engine.Start(ctx, job)
	return started, errcode.Add(err)
}

// Launch stores a background run and returns it as queued. A guest executes the run itself instead, and returns
// when the run ends or suspends. An error means that no run was stored.
func (s *Service) Launch(ctx context.Context, request api.StartRequest) (run.Result, error) {
	job := s.startRequest(request)
	job.Reserved = s.config.Guest
	started, err := s.start(ctx, job)
	if err != nil {
		return run.Result{}, err
	}
	result := run.Result{
		ID: started.ID, Skipped: started.Skipped, Op: job.Op, Member: job.Member, Trigger: runs.Background, Status: runs.Queued,
	}
	// A run that fails is queued again for its undos, so it may need several activations.
	for s.config.Guest && result.Status == runs.Queued && !result.Held && ctx.Err() == nil {
		next := s.config.Engine.Activate(ctx, started.ID)
		if next.ID == "" {
			break
		}
		next.Logs, next.Skipped = result.Logs+next.Logs, started.Skipped
		result = next
	}
	return result, nil
}

func (s *Service) startRequest(request api.StartRequest) run.StartRequest {
	return run.StartRequest{
		State:  s.CurrentState(),
		Op:     request.Op,
		Member: cmp.Or(request.Member, DefaultMember),
		Input:  request.Input,
		Key:    run.Key{Scope: "api", Name: request.IdempotencyKey},
	}
}

// Run returns the full record of a run.
func (s *Service) Run(id string) (api.Run, error) {
	run, err := s.config.History.Show(id)
	return run, errcode.Add(err)
}

// CancelRun tells a background run to stop and run its undos.
func (s *Service) CancelRun(ctx context.Context, id string) error {
	return errcode.Add(s.config.Engine.Cancel(ctx, id))
}

// CancelRunWithoutUndos ends a held run whose undos cannot begin.
func (s *Service) CancelRunWithoutUndos(ctx context.Context, id string) error {
	return errcode.Add(s.config.Engine.CancelWithoutUndos(ctx, id))
}

// SignalRun sends a signal to a durable run.
func (s *Service) SignalRun(ctx context.Context, id, name string, request api.SignalRequest) error {
	payload, err := s.canonical("payload", request.Payload)
	if err != nil {
		return err
	}
	return errcode.Add(s.config.Engine.Signal(ctx, id, name, payload))
}

// ResolveRun records what happened to a write that holds a run in review.
func (s *Service) ResolveRun(ctx context.Context, id string, request api.ResolveRequest) error {
	response, err := s.canonical("response", request.Response)
	if err != nil {
		return err
	}
	resolution := effect.Resolution{Applied: request.Outcome == runs.Applied, AnswerIsDefault: canon.IsNull(response)}
	switch {
	case !resolution.Applied && request.Outcome != runs.NotApplied:
		return errcode.BadRequest("the outcome must be %q or %q, not %.50q", runs.Applied, runs.NotApplied, request.Outcome)
	case !resolution.Applied && !resolution.AnswerIsDefault:
		return errcode.BadRequest("a request that was not applied is sent again, and gets its own response; leave response out")
	}
	if resolution.Answer, err = egress.ResolvedAnswer(response, s.config.Secrets.Masker()); err != nil {
		return err
	}
	return errcode.Add(s.config.Engine.Resolve(ctx, id, request.Write, resolution))
}
