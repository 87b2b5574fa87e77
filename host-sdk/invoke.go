package hostsdk

import (
	"context"
	"encoding/json"
	"time"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/runner"
)

// A Request asks for one call.
type Request struct {
	Op     string
	Input  json.RawMessage // The default is null, or {} for a background run.
	Member string          // The default is "dev".
	// IdempotencyKey makes [Host.Start] return the same run for the same request, for 30 days.
	IdempotencyKey string
}

// A Run is the outcome of a call.
type Run struct {
	ID         string // Empty if the request was refused before it became a run.
	Op, Member string
	Trigger    string          // sync or background.
	Status     string          // For a background run, as its activation left it.
	Result     json.RawMessage // nil unless it completed.
	Err        *Error          // nil if it succeeded.
	Logs       string          // What the op printed. Like Op and Err, it may hold terminal escapes.
	Duration   time.Duration
}

// Invoke calls an op by the same rules as the door. The error is the run's Err.
// If ctx ends, the op's process is killed.
func (h *Host) Invoke(ctx context.Context, request Request) (Run, error) {
	run := publicRun(h.service.Invoke(ctx, api.CallRequest{
		Op:          request.Op,
		Input:       request.Input,
		Member:      request.Member,
		Cancellable: true,
	}))
	if run.Err != nil {
		return run, run.Err
	}
	return run, nil
}

// Start stores a background run, and returns it as queued. Use [Host.Client] to show, signal or cancel it.
// A guest executes the run itself, and returns when it ends or suspends. An error means that no run was stored.
func (h *Host) Start(ctx context.Context, request Request) (Run, error) {
	run, err := h.service.Launch(ctx, api.StartRequest{
		Op:             request.Op,
		Input:          request.Input,
		Member:         request.Member,
		IdempotencyKey: request.IdempotencyKey,
	})
	return publicRun(run), err
}

func (h *Host) observe(run runner.Run) {
	h.metrics.Observe(run)
	h.jobs.RunFinished()
	if h.options.OnRun != nil {
		h.options.OnRun(publicRun(run))
	}
}

func publicRun(run runner.Run) Run {
	return Run{
		ID: run.ID, Op: run.Op, Member: run.Member, Trigger: run.Trigger, Status: string(run.Status),
		Result: run.Result, Err: run.Err, Logs: run.Logs, Duration: run.Duration,
	}
}
