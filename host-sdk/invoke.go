package hostsdk

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/jobs"
	"github.com/tierhost/tierhost/host-sdk/internal/runner"
	"github.com/tierhost/tierhost/records/runs"
)

// A Request asks for one call.
type Request struct {
	Op     string
	Input  json.RawMessage // The default is null, or {} for a background run.
	Member string          // The default is "dev".
	// IdempotencyKey makes [Host.Start] give the same run for the same request, for 30 days.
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
	run := publicRun(h.runner.Invoke(ctx, h.workspace.Current(), runner.Request{
		Op: request.Op, Input: request.Input, Member: cmp.Or(request.Member, runner.DefaultMember),
	}))
	if run.Err != nil {
		return run, run.Err
	}
	return run, nil
}

// Start stores a background run, and returns it as queued. The admin handler
// shows, signals and cancels it. A guest executes the run itself, and returns
// once that ends or suspends. The error says only that no run was stored.
func (h *Host) Start(ctx context.Context, request Request) (Run, error) {
	member := cmp.Or(request.Member, runner.DefaultMember)
	id, err := h.jobs.Start(ctx, jobs.Request{Op: request.Op, Member: member, Input: request.Input, Key: request.IdempotencyKey, Own: h.options.Guest})
	if err != nil {
		return Run{}, err
	}
	run := runner.Run{ID: id, Op: request.Op, Member: member, Trigger: runs.Background, Status: runs.Queued}
	// A run that fails is queued again for its undos.
	for h.options.Guest && run.Status == runs.Queued && ctx.Err() == nil {
		next := h.jobs.Activate(ctx, id)
		if next.ID == "" {
			break
		}
		next.Logs = run.Logs + next.Logs
		run = next
	}
	return publicRun(run), nil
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
