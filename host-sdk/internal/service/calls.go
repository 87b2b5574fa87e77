package service

import (
	"cmp"
	"context"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/run"
)

// DefaultMember is the caller of a request that names no member.
const DefaultMember = run.DefaultMember

// Call makes a synchronous call. It returns an error only if the request was refused before it became a run; the
// op's own failure is part of the result.
func (s *Service) Call(ctx context.Context, request api.CallRequest) (api.CallResult, error) {
	run := s.Invoke(ctx, request)
	if run.ID == "" {
		return api.CallResult{}, run.Err
	}
	return api.CallResult{
		ID:         run.ID,
		Status:     api.Status(run.Status),
		Result:     run.Result,
		Error:      run.Err,
		Logs:       run.Logs,
		DurationMS: run.Duration.Seconds() * 1000,
	}, nil
}

// Invoke is like [Service.Call], but describes a refused request as an outcome too.
func (s *Service) Invoke(ctx context.Context, request api.CallRequest) run.Result {
	request.Member = cmp.Or(request.Member, DefaultMember)
	return s.InvokeOn(ctx, s.CurrentState(), request)
}

// InvokeOn is like [Service.Invoke], for a caller that has already read the app's state and identified the member.
// It refuses an empty member, so that a failure to identify someone never grants the default member's data.
func (s *Service) InvokeOn(ctx context.Context, state *app.State, request api.CallRequest) run.Result {
	return s.config.Engine.Call(ctx, state, run.CallRequest{
		Op:       request.Op,
		Member:   request.Member,
		Input:    request.Input,
		Detached: !request.Cancellable,
	})
}
