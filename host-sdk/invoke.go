package hostsdk

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/runner"
)

// A Request asks for one call.
type Request struct {
	Op     string
	Input  json.RawMessage // The default is null.
	Member string          // The default is "dev".
}

// A Run is the outcome of a call.
type Run struct {
	ID         string // Empty if the request was refused before it became a run.
	Op, Member string
	Result     json.RawMessage // nil if it failed.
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

func (h *Host) observe(run runner.Run) {
	h.metrics.Observe(run)
	if h.options.OnRun != nil {
		h.options.OnRun(publicRun(run))
	}
}

func publicRun(run runner.Run) Run {
	return Run{ID: run.ID, Op: run.Op, Member: run.Member, Result: run.Result, Err: run.Err, Logs: run.Logs, Duration: run.Duration}
}
